//! Vibration modes by shift and invert: `cargo run --example modes [auto|cpu|cuda]`.
//!
//! A rectangular membrane of bilinear elements, fixed on its edge, has modes K x = λ M x, where K is the stiffness
//! matrix and M the mass matrix. By Sylvester's law of inertia, K − σ M has as many negative eigenvalues as there are
//! modes with λ below the shift σ. Bisection on that count isolates each mode in a narrow interval, so none is missed.
//! Inverse iteration with the last factors of the bisection then converges in a few solves.

use std::f64::consts::PI;

use approx::{abs_diff_eq, assert_abs_diff_eq};
use sparsefront::{Device, MatrixView, Method, Options, Result, Solver, SparseContext};

/// The lengths of the membrane's sides, chosen so that no two of the first modes share a frequency.
const SIDES: [f64; 2] = [1.0, 0.73];

/// The modes up to this λ are wanted.
const LIMIT: f64 = 110.0;

/// The entries of K and M, which have the same pattern.
#[derive(Default)]
struct Membrane {
    rows: Vec<usize>,
    cols: Vec<usize>,
    stiffness: Vec<f64>,
    mass: Vec<f64>,
}

impl Membrane {
    fn new(cells: usize) -> Self {
        let (mut membrane, side) = (Self::default(), cells - 1);
        // The entries for a line of elements, as (row, column, stiffness, mass). K and M are tensor products of two
        // lines.
        let line =
            |length: f64| {
                let width = length / cells as f64;
                let pairs = (0..side).flat_map(move |i| (i.saturating_sub(1)..side.min(i + 2)).map(move |j| (i, j)));
                pairs.map(move |(i, j)| {
                    if i == j { (i, j, 2.0 / width, width * 4.0 / 6.0) } else { (i, j, -1.0 / width, width / 6.0) }
                })
            };
        for (i, j, k, m) in line(SIDES[0]) {
            for (p, q, other_k, other_m) in line(SIDES[1]) {
                membrane.rows.push(i * side + p);
                membrane.cols.push(j * side + q);
                membrane.stiffness.push(k * other_m + m * other_k);
                membrane.mass.push(m * other_m);
            }
        }
        membrane
    }

    /// Factorizes K − σ M, and counts the modes below σ.
    fn modes_below(&self, solver: &mut Solver<f64>, shift: f64) -> Result<usize> {
        solver.refactor(&self.stiffness.iter().zip(&self.mass).map(|(k, m)| k - shift * m).collect::<Vec<_>>())?;
        Ok(solver.inertia()?.negative)
    }
}

/// The exact eigenvalues of the mesh up to `LIMIT`. Each is a sum of eigenvalues of the two lines of elements.
fn known(cells: usize) -> Vec<f64> {
    let line = |length: f64| {
        let cosines = (1..cells).map(move |k| (PI * k as f64 / cells as f64).cos());
        cosines.map(move |c| 6.0 * (1.0 - c) / (2.0 + c) * (cells as f64 / length).powi(2))
    };
    let mut all: Vec<_> =
        line(SIDES[0]).flat_map(|x| line(SIDES[1]).map(move |y| x + y)).filter(|&l| l < LIMIT).collect();
    all.sort_by(f64::total_cmp);
    all
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Finds the eigenvalues up to `LIMIT` on a mesh of `cells` × `cells` elements, and checks them against the exact
/// ones.
pub fn run(context: &SparseContext, cells: usize) -> Result<Vec<f64>> {
    let (membrane, size, known) = (Membrane::new(cells), (cells - 1).pow(2), known(cells));
    let mass = context.upload(MatrixView::triplets(size, size, &membrane.rows, &membrane.cols, &membrane.mass))?;
    // The shifted matrices are indefinite, so they need LDL. M supplies their pattern, and `refactor` their values.
    let mut solver = Solver::with_options(context, &mass, Options::new().method(Method::Ldl))?;
    let count = membrane.modes_below(&mut solver, LIMIT)?;
    assert_eq!(count, known.len(), "the inertia miscounts the modes");

    let mut found = Vec::new();
    for (mode, known) in known.into_iter().enumerate() {
        // Bisection leaves the solver with the factors for a shift close to this mode.
        let (mut low, mut high, mut shift) = (found.last().copied().unwrap_or(0.0), LIMIT, 0.0);
        while high - low > 0.5 {
            shift = (low + high) / 2.0;
            if membrane.modes_below(&mut solver, shift)? > mode {
                high = shift;
            } else {
                low = shift;
            }
        }
        // Inverse iteration, with the Rayleigh quotient as the estimate of λ.
        let (mut x, mut value) = ((0..size).map(|k| ((k * k + 1) as f64).sin()).collect::<Vec<_>>(), f64::NAN);
        for _ in 0..50 {
            let b = mass.multiply(&x)?;
            let y = solver.solve(&b)?;
            let square = dot(&y, &mass.multiply(&y)?);
            let previous = std::mem::replace(&mut value, shift + dot(&y, &b) / square);
            x = y.iter().map(|y| y / square.sqrt()).collect();
            if abs_diff_eq!(value, previous, epsilon = 1e-12 * value) {
                break;
            }
        }
        assert_abs_diff_eq!(value, known, epsilon = 1e-10 * known);
        found.push(value);
    }
    Ok(found)
}

fn main() -> Result<()> {
    let device = std::env::args().nth(1).map_or(Ok(Device::Auto), |name| name.parse())?;
    for (mode, value) in run(&SparseContext::builder().device(device).build()?, 40)?.into_iter().enumerate() {
        println!("mode {mode}: angular frequency {:.6}, as known", value.sqrt());
    }
    Ok(())
}
