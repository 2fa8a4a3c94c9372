//! Mixed precision, enqueued calls and Schur complements on the seeded systems of `random_systems`.

use std::cell::OnceCell;

use nalgebra::DMatrix;
use sparsefront::{ErrorKind, Schur};

use crate::random_systems::draw;
use crate::schur::reference;
use crate::support::*;

/// Seeds that always run. In the first and the last, single precision spoils the small unknowns. In the second, the
/// scaling hides an error in one column of the Schur complement.
const HARD_SEEDS: [u64; 3] = [214, 946, 2416];

pub fn register(suite: &mut Suite) {
    suite.on_routes("f64::random_systems_mixed", &[], |target| check_seeds(target, mixed, 0.8));
    suite.on_routes("f64::random_systems_enqueued", &[], |target| {
        check_seeds(target, enqueued, if target.is_left_looking() { 0.74 } else { 0.88 })
    });
    // A Schur complement always takes fronts.
    suite.on_devices("f64::random_systems_schur", &[], |target| check_seeds(target, schur, 0.82));
}

/// How the feature under test dealt with one system.
#[derive(PartialEq)]
enum Handled {
    /// The feature itself gave the answer.
    Directly,
    /// The answer came from its fallback: double precision, a synchronous solve, or a complement by solves.
    ByFallback,
    /// There was an error or a warning, which only an ill-conditioned system may cause.
    Refused,
}

/// Checks each seed, and that about `direct_share` of the answers did not come from the fallback.
fn check_seeds(target: &Target, check: fn(&Target, &System) -> Outcome<Handled>, direct_share: f64) -> Outcome {
    let [mut answered, mut direct] = <[Tally; 2]>::default();
    for seed in 0..seeds(target.size(16, 200))? {
        case(seed, || {
            let handled = check(target, &System::new(seed))?;
            answered.record(handled != Handled::Refused);
            if handled != Handled::Refused {
                direct.record(handled == Handled::Directly);
            }
            Ok(())
        })?;
    }
    answered.assert_share(0.69, "systems were answered");
    direct.assert_share(direct_share, "answers came without the fallback");
    HARD_SEEDS.into_iter().try_for_each(|seed| case(seed, || check(target, &System::new(seed)).map(drop)))
}

/// `a` is `unscaled` with its rows and columns scaled by powers of two.
struct System {
    seed: u64,
    unscaled: Triplets<f64>,
    singular: bool,
    scales: [Vec<f64>; 2],
    a: Triplets<f64>,
    b: Vec<f64>,
    reciprocal_condition: OnceCell<f64>,
}

impl System {
    fn new(seed: u64) -> Self {
        let (class, random) = ([Class::Indefinite, Class::General][seed as usize % 2], &mut Random(seed));
        let (unscaled, singular) = draw(class, false, random);
        let (unscaled, octaves) = (unscaled.cast::<f64>(), [0.0, 10.0, 40.0][random.below(3)]);
        let mut scales =
            || (0..unscaled.rows).map(|_| random.between(-octaves, octaves).round().exp2()).collect::<Vec<_>>();
        let rows = scales();
        let cols = if class == Class::General { scales() } else { rows.clone() };
        let a = mapped(&unscaled, |row, col, value| value * rows[row] * cols[col]);
        let sparse = (0..a.rows).map(|_| f64::from(random.below(3) == 0)).collect();
        let b = if random.below(2) == 0 { known_solution(&unscaled, 1).1 } else { sparse };
        let b = b.iter().zip(&rows).map(|(b, row)| b * row).collect();
        Self { seed, unscaled, singular, scales: [rows, cols], a, b, reciprocal_condition: OnceCell::new() }
    }

    /// The reciprocal condition number before scaling. It takes a dense inverse, so it is found at most once.
    fn reciprocal_condition(&self) -> f64 {
        *self.reciprocal_condition.get_or_init(|| Dense::new(&self.unscaled).reciprocal_condition())
    }

    fn is_well_conditioned(&self) -> bool {
        self.reciprocal_condition() >= 1e-8
    }

    /// Asserts that the system gives cause for this error.
    #[track_caller]
    fn check_refusal(&self, error: &Error) -> Handled {
        assert!(!self.is_well_conditioned() && error.kind() == ErrorKind::Numerical, "{error}");
        Handled::Refused
    }

    /// Asserts that the system gives cause for a warning that it is nearly singular.
    #[track_caller]
    fn check_warning(&self) -> Handled {
        assert!(!self.is_well_conditioned(), "a warning about a well-conditioned system");
        Handled::Refused
    }

    /// An answer that came with no warning meets the tolerance, and solves the system as it was before scaling too.
    fn check_answer(&self, x: &[f64]) {
        assert!(!self.singular, "singular, but a plain success");
        assert!(backward_error(&self.a, x, &self.b).relaxed <= 1e-12);
        let x: Vec<_> = x.iter().zip(&self.scales[1]).map(|(x, col)| x * col).collect();
        let b: Vec<_> = self.b.iter().zip(&self.scales[0]).map(|(b, row)| b / row).collect();
        let error = backward_error(&self.unscaled, &x, &b).normwise;
        assert!(error <= 1e-10 || !self.is_well_conditioned(), "unscaled error {error:e}");
    }
}

/// The left-looking route has no single-precision factors, so there the option must change nothing.
fn mixed(target: &Target, system: &System) -> Outcome<Handled> {
    let mut solver = target.solver_with(&system.a, Options::new().mixed_precision(true))?;
    let x = match solver.solve(&system.b) {
        Ok(x) => x,
        Err(error) => return Ok(system.check_refusal(&error)),
    };
    target.assert_route(&solver);
    let report = solver.report();
    if report.near_singular.is_some() {
        assert!(!report.mixed_precision, "a warning from single precision");
        return Ok(system.check_warning());
    }
    system.check_answer(&x);
    assert_eq!(report.mixed_precision, !(target.is_left_looking() || report.rungs.double_precision));
    Ok(if report.rungs.double_precision { Handled::ByFallback } else { Handled::Directly })
}

/// The solver has first factorized other values, in one precision or the other.
fn enqueued(target: &Target, system: &System) -> Outcome<Handled> {
    let first = mapped(&system.a, |row, col, value| value * (1.0 + ((row * col) % 7) as f64 / 3.0));
    let mut solver = target.solver_with(&first, Options::new().mixed_precision(system.seed % 4 < 2))?;
    if let Err(error) = solver.factorize() {
        assert_eq!(error.kind(), ErrorKind::Numerical, "{error}");
        return Ok(Handled::Refused);
    }
    let mut x = vec![0.0; first.rows];
    solver.enqueue_refactor(&system.a.values)?;
    let outcome = solver.enqueue_solve(&system.b, &mut x, 4)?.wait();
    target.assert_route(&solver);
    let Err(error) = outcome else {
        system.check_answer(&x);
        return Ok(Handled::Directly);
    };
    assert!(matches!(error, Error::Enqueued { .. }) && error.kind() == ErrorKind::Numerical, "{error}");
    Ok(match solver.solve(&system.b) {
        Ok(_) if solver.report().near_singular.is_some() => system.check_warning(),
        Ok(x) => {
            system.check_answer(&x);
            Handled::ByFallback
        }
        Err(error) => system.check_refusal(&error),
    })
}

/// The system is the interior block, which is bordered by two to five more unknowns.
fn schur(target: &Target, system: &System) -> Outcome<Handled> {
    let (n, random, [rows, cols]) = (system.a.rows, &mut Random(system.seed), &system.scales);
    let (mut unscaled, chosen) = (system.unscaled.clone(), (n..n + 2 + random.below(4)).rev().collect::<Vec<_>>());
    (unscaled.rows, unscaled.cols) = (n + chosen.len(), n + chosen.len());
    for &row in chosen.iter().chain(&chosen) {
        let (col, value) = (random.below(n), random.element());
        unscaled.push(row, col, value);
        unscaled.push(if system.seed.is_multiple_of(2) { col } else { random.below(n) }, row, value);
    }
    let scale = |scales: &[f64], at: usize| scales.get(at).copied().unwrap_or(1.0);
    let a = mapped(&unscaled, |row, col, value| value * scale(rows, row) * scale(cols, col));
    let mut schur = Schur::new(target.context(), &target.context().upload(&a)?, &chosen)?;
    match schur.complement() {
        Ok(found) if system.is_well_conditioned() => {
            let expected = reference(Dense::new(&unscaled), &chosen);
            let error = (DMatrix::from_vec(chosen.len(), chosen.len(), widened(found)) - &expected).norm();
            let allowed = 1e-12 / system.reciprocal_condition() * (1.0 + expected.norm());
            assert!(error <= allowed, "the error is {error:e}, above {allowed:e}");
        }
        Ok(_) => assert!(!system.singular, "the complement of a singular interior"),
        Err(error) => return Ok(system.check_refusal(&error)),
    }
    Ok(if schur.took_solves() { Handled::ByFallback } else { Handled::Directly })
}
