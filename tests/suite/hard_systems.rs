//! Mixed precision, enqueued calls and Schur complements on the seeded random systems of `properties`.

use std::env;

use nalgebra::DMatrix;
use sparsefront::{ErrorKind, Schur};

use crate::properties::draw;
use crate::schur::reference;
use crate::support::*;

/// Single precision spoils the small unknowns of the first and last, and the second hides a column of its complement.
const HARD_SEEDS: [u64; 3] = [214, 946, 2416];

pub fn register(suite: &mut Suite) {
    type Check = fn(&Engine, &System) -> Outcome<bool>;
    let checks: [(_, Check); 3] = [("mixed", mixed), ("enqueued", enqueued), ("schur", schur)];
    for (name, check) in checks {
        suite.on_engines(&format!("f64::random_systems_{name}"), &[], move |engine| {
            let seeds = env::var("SPARSEFRONT_SEEDS").map_or(Ok(engine.size(16, 200) as u64), |count| count.parse())?;
            let mut direct = 0;
            for seed in (0..seeds).chain(HARD_SEEDS) {
                case(seed, || check(engine, &System::new(seed)).map(|was| direct += u64::from(was)))?;
            }
            assert!(4 * direct >= seeds, "only {direct} of {seeds} systems took the way under test");
            Ok(())
        });
    }
}

/// `a` is `mild` with its rows and columns scaled by powers of two.
struct System {
    seed: u64,
    mild: Triplets<f64>,
    singular: bool,
    scales: [Vec<f64>; 2],
    a: Triplets<f64>,
    b: Vec<f64>,
}

impl System {
    fn new(seed: u64) -> Self {
        let (class, random) = ([Class::Indefinite, Class::General][seed as usize % 2], &mut Random(seed));
        let (mild, singular) = draw(class, false, random);
        let (mild, octaves) = (mild.cast::<f64>(), [0.0, 10.0, 40.0][random.below(3)]);
        let mut scales =
            || (0..mild.rows).map(|_| random.between(-octaves, octaves).round().exp2()).collect::<Vec<_>>();
        let rows = scales();
        let cols = if class == Class::General { scales() } else { rows.clone() };
        let a = mapped(&mild, |row, col, value| value * rows[row] * cols[col]);
        let sparse = (0..a.rows).map(|_| f64::from(random.below(3) == 0)).collect();
        let b = if random.below(2) == 0 { known_solution(&mild, 1).1 } else { sparse };
        Self { seed, b: b.iter().zip(&rows).map(|(b, row)| b * row).collect(), mild, singular, scales: [rows, cols], a }
    }

    fn is_well_conditioned(&self) -> bool {
        Dense::new(&self.mild).reciprocal_condition() >= 1e-8
    }

    /// An answer that came with no warning meets the tolerance, and solves the system as it was before scaling too.
    fn check_answer(&self, x: &[f64]) {
        assert!(!self.singular, "singular, but a plain success");
        assert!(backward_error(&self.a, x, &self.b).promised <= 1e-12);
        let x: Vec<_> = x.iter().zip(&self.scales[1]).map(|(x, col)| x * col).collect();
        let b: Vec<_> = self.b.iter().zip(&self.scales[0]).map(|(b, row)| b / row).collect();
        let error = backward_error(&self.mild, &x, &b).normwise;
        assert!(error <= 1e-10 || !self.is_well_conditioned(), "unscaled error {error:e}");
    }
}

fn mixed(engine: &Engine, system: &System) -> Outcome<bool> {
    let mut solver = engine.solver_with(&system.a, Options::new().mixed_precision(true))?;
    match solver.solve(&system.b) {
        Ok(x) if solver.report().near_singular.is_none() => system.check_answer(&x),
        Ok(_) => assert!(!solver.report().mixed_precision, "a warning from single precision"),
        Err(error) => assert!(!system.is_well_conditioned() && error.kind() == ErrorKind::Numerical, "{error}"),
    }
    Ok(solver.report().mixed_precision)
}

/// The solver has settled on other values, in one precision or the other.
fn enqueued(engine: &Engine, system: &System) -> Outcome<bool> {
    let first = mapped(&system.a, |row, col, value| value * (1.0 + ((row * col) % 7) as f64 / 3.0));
    let mut solver = engine.solver_with(&first, Options::new().mixed_precision(system.seed % 4 < 2))?;
    if solver.factorize().is_err() {
        return Ok(false);
    }
    let mut x = vec![0.0; first.rows];
    solver.enqueue_refactor(&system.a.values)?;
    match solver.enqueue_solve(&system.b, &mut x, 4)?.wait() {
        Ok(()) => system.check_answer(&x),
        Err(error) => {
            assert!(matches!(error, Error::Enqueued { .. }) && error.kind() == ErrorKind::Numerical, "{error}");
            assert!(solver.solve(&system.b).is_ok() || !system.is_well_conditioned(), "no recovery from {error}");
            return Ok(false);
        }
    }
    Ok(true)
}

/// The system is the interior, below two to five more unknowns.
fn schur(engine: &Engine, system: &System) -> Outcome<bool> {
    let (n, random, [rows, cols]) = (system.a.rows, &mut Random(system.seed), &system.scales);
    let (mut mild, chosen) = (system.mild.clone(), (n..n + 2 + random.below(4)).rev().collect::<Vec<_>>());
    (mild.rows, mild.cols) = (n + chosen.len(), n + chosen.len());
    for &row in chosen.iter().chain(&chosen) {
        let (col, value) = (random.below(n), random.element());
        mild.push(row, col, value);
        mild.push(if system.seed.is_multiple_of(2) { col } else { random.below(n) }, row, value);
    }
    let scale = |scales: &[f64], at: usize| scales.get(at).copied().unwrap_or(1.0);
    let a = mapped(&mild, |row, col, value| value * scale(rows, row) * scale(cols, col));
    let mut schur = Schur::new(engine.context(), &engine.context().upload(&a)?, &chosen)?;
    match schur.complement() {
        Ok(found) if system.is_well_conditioned() => {
            let expected = reference(Dense::new(&mild), &chosen);
            let error = (DMatrix::from_vec(chosen.len(), chosen.len(), widened(found)) - &expected).norm();
            let allowed = 1e-12 / Dense::new(&system.mild).reciprocal_condition() * (1.0 + expected.norm());
            assert!(error <= allowed, "the error is {error:e}, above {allowed:e}");
        }
        Ok(_) => assert!(!system.singular, "the complement of a singular interior"),
        Err(error) => {
            assert!(!system.is_well_conditioned() && error.kind() == ErrorKind::Numerical, "{error}");
            return Ok(false);
        }
    }
    Ok(!schur.took_solves())
}
