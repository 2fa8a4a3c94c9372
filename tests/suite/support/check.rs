//! Products, residuals and solutions in complex double precision.

use std::fmt::Debug;

use approx::AbsDiffEq;
use nalgebra::DMatrix;

use super::*;

/// The largest magnitude. Unlike a fold with `f64::max`, it returns NaN if there is one.
pub fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

fn norm(values: &[Complex64]) -> f64 {
    largest(values.iter().map(|value| value.norm()))
}

/// |z|. `hypot` would take most of a check's time, so it is used only when the square overflows or underflows.
pub fn modulus(z: Complex64) -> f64 {
    let square = z.re * z.re + z.im * z.im;
    if square.is_normal() { square.sqrt() } else { z.norm() }
}

/// A X, for any number of columns.
pub fn product<T: Element>(a: &Triplets<T>, x: &[T]) -> Vec<T> {
    let times = |x: &[Complex64]| {
        let mut y = vec![Complex64::ZERO; a.rows];
        each_entry(a, |row, col, value| y[row] += value * x[col]);
        y
    };
    widened(x).chunks(a.cols).flat_map(times).map(T::from_complex).collect()
}

/// A random solution of `cols` columns, and its right-hand side.
pub fn known_solution<T: Element>(a: &Triplets<T>, cols: usize) -> (Vec<T>, Vec<T>) {
    let x = Random((a.rows + cols) as u64).vector(a.rows * cols);
    let b = product(a, &x);
    (x, b)
}

/// A \ B by nalgebra's LU.
pub fn dense_solve(a: &Triplets<Complex64>, b: &[Complex64]) -> Vec<Complex64> {
    let b = DMatrix::from_column_slice(a.rows, b.len() / a.rows, b);
    Dense::new(a).0.lu().solve(&b).expect("the matrix is regular").as_slice().to_vec()
}

/// Backward errors, each the worst of the columns.
#[derive(Debug)]
pub struct Backward {
    /// The strict measure, |r| / (|A| |x| + |b|).
    pub componentwise: f64,
    /// ‖r‖ / (‖A‖ ‖x‖ + ‖b‖).
    pub normwise: f64,
    /// The relaxed measure, which the tolerance bounds. It is the componentwise error, but with the larger denominator
    /// of Arioli, Demmel and Duff (1989) in rows where b is zero or underflows and the usual denominator is nearly
    /// zero.
    pub relaxed: f64,
}

pub fn backward_error<T: Element>(a: &Triplets<T>, x: &[T], b: &[T]) -> Backward {
    assert_eq!(x.len(), b.len());
    let ratio = |error: f64, bound: f64| if error == 0.0 { 0.0 } else { error / bound };
    let (mut componentwise, mut normwise, mut relaxed) = (Vec::new(), Vec::new(), Vec::new());
    // The sum and the largest of each row's magnitudes are found along with the first column.
    let [mut sums, mut peaks] = [(); 2].map(|()| vec![0.0; a.rows]);
    for (column, (x, b)) in widened(x).chunks(a.rows).zip(widened(b).chunks(a.rows)).enumerate() {
        let (mut residual, x_sizes): (_, Vec<_>) = (b.to_vec(), x.iter().map(|&x| modulus(x)).collect());
        let mut bounds = vec![0.0; a.rows];
        each_entry(a, |row, col, value| {
            let size = modulus(value);
            residual[row] -= value * x[col];
            bounds[row] += size * x_sizes[col];
            if column == 0 {
                sums[row] += size;
                peaks[row] = size.max(peaks[row]);
            }
        });
        let x_norm = norm(x);
        for row in 0..a.rows {
            let (error, b, reach) = (modulus(residual[row]), modulus(b[row]), peaks[row] * x_norm);
            let zero = b <= by_precision::<T>(1e-36, 1e-292) * (1.0 + sums[row]);
            let empty = zero && bounds[row] + b <= 1000.0 * a.rows as f64 * T::EPSILON * (reach + b);
            componentwise.push(ratio(error, bounds[row] + b));
            relaxed.push(ratio(error, bounds[row] + if empty { reach.max(b) } else { b }));
        }
        normwise.push(ratio(norm(&residual), largest(sums.iter().copied()) * x_norm + norm(b)));
    }
    let [componentwise, normwise, relaxed] = [componentwise, normwise, relaxed].map(|all| largest(all.into_iter()));
    Backward { componentwise, normwise, relaxed }
}

/// The backward error above which a solver with the default options refines.
pub fn refinement_threshold<T: Element>() -> f64 {
    by_precision::<T>(1e-5, 1e-13)
}

/// The backward error that `Ok` promises by default, and the forward error allowed on well-conditioned systems.
pub fn tolerance<T: Element>() -> f64 {
    by_precision::<T>(1e-4, 1e-12)
}

/// A complex number that approx compares by the modulus of the difference. Its own comparison of complex numbers takes
/// each part alone, which allows √2 times the tolerance.
#[derive(Debug, PartialEq)]
pub struct ByModulus(pub Complex64);

impl AbsDiffEq for ByModulus {
    type Epsilon = f64;

    fn default_epsilon() -> f64 {
        0.0
    }

    fn abs_diff_eq(&self, other: &Self, epsilon: f64) -> bool {
        modulus(self.0 - other.0) <= epsilon
    }
}

/// Asserts [`assert_within`] with the element type's [`tolerance`].
#[track_caller]
pub fn assert_close<T: Element>(found: &[T], expected: &[T]) {
    assert_within(&widened(found), &widened(expected), tolerance::<T>());
}

/// Asserts that no element is further from the expected one than `relative` times the largest expected element.
#[track_caller]
pub fn assert_within(found: &[Complex64], expected: &[Complex64], relative: f64) {
    assert_eq!(found.len(), expected.len());
    let limit = relative * norm(expected);
    for (at, (&found, &expected)) in found.iter().zip(expected).enumerate() {
        let close = abs_diff_eq!(ByModulus(found), ByModulus(expected), epsilon = limit);
        assert!(close, "element {at} is {found}, not {expected}");
    }
}

/// Checks the last solve of a well-conditioned system. Refinement or recovery would hide a wrong kernel, so neither may
/// have run.
#[track_caller]
pub fn assert_solved<T: Element>(solver: &Solver<T>, a: &Triplets<T>, found: &[T], (x, b): &(Vec<T>, Vec<T>)) {
    assert_close(found, x);
    let error = backward_error(a, found, b);
    assert!(error.componentwise <= refinement_threshold::<T>(), "{error:?}");
    assert_no_recovery(solver);
    assert_eq!(solver.report().refinement_steps, 0, "refinement steps");
}

/// Asserts that the first factorization was good enough, with no perturbed pivot and no step of recovery.
#[track_caller]
pub fn assert_no_recovery<T: Element>(solver: &Solver<T>) {
    let rungs = solver.report().rungs;
    let other_pivots = rungs.delayed_pivots || rungs.rematching || rungs.threshold_pivoting;
    assert!(!(rungs.perturbation || rungs.fgmres || other_pivots), "{rungs:?}");
}

/// Solves for `cols` columns with a known solution, and checks that the solver holds the factors of `a`.
#[track_caller]
pub fn check_solves<T: Element>(solver: &mut Solver<T>, a: &Triplets<T>, cols: usize) -> Outcome {
    check_solves_as(solver, Operation::Plain, a, cols)
}

/// Like [`check_solves`], with A, its transpose or its adjoint.
#[track_caller]
pub fn check_solves_as<T: Element>(
    solver: &mut Solver<T>,
    operation: Operation,
    a: &Triplets<T>,
    cols: usize,
) -> Outcome {
    let a = &operated(a, operation);
    let known = known_solution(a, cols);
    let found = solver.solve_as(operation, Columns::new(&known.1, a.rows, cols))?;
    assert_solved(solver, a, &found, &known);
    Ok(())
}

/// Like [`check_solves_as`], but the solver may refine and may take any step of recovery.
#[track_caller]
pub fn check_recovers<T: Element>(solver: &mut Solver<T>, operation: Operation, a: &Triplets<T>) -> Outcome {
    let a = operated(a, operation);
    let (x, b) = known_solution(&a, 1);
    let found = solver.solve_as(operation, &b)?;
    let error = backward_error(&a, &found, &b);
    assert!(error.componentwise <= tolerance::<T>(), "{error:?}");
    assert_within(&widened(&found), &widened(&x), 100.0 * tolerance::<T>());
    Ok(())
}

/// Solves a small system whose answer is written out.
#[track_caller]
pub fn check_gives<T: Element>(solver: &mut Solver<T>, b: &[f64], x: &[f64]) -> Outcome {
    assert_close(&solver.solve(&reals::<T>(b))?, &reals(x));
    assert_eq!(solver.report().refinement_steps, 0, "refinement steps");
    Ok(())
}

/// Asserts that the caller's input was refused with a message that holds `words`.
#[track_caller]
pub fn assert_bad_input<R>(result: sparsefront::Result<R>, words: &str) {
    let Err(error) = result else { panic!("expected an error that says '{words}'") };
    assert_eq!(error.kind(), sparsefront::ErrorKind::Input, "{error}");
    assert!(error.to_string().contains(words), "'{error}' does not say '{words}'");
}

/// Runs one of a test's many cases, and names it if it fails.
pub fn case(name: impl Debug, run: impl FnOnce() -> Outcome) -> Outcome {
    run_case(&name, Box::new(run))
}

/// The part of [`case`] that is compiled only once.
fn run_case(name: &dyn Debug, run: Box<dyn FnOnce() -> Outcome + '_>) -> Outcome {
    use crate::harness::Stop::Failed;
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)) {
        Ok(Err(Failed(cause))) => Err(Failed(format!("{name:?}: {cause}"))),
        Ok(outcome) => outcome,
        Err(panic) => Err(Failed(format!("{name:?}: {}", panic.downcast_ref::<String>().map_or("panicked", |s| s)))),
    }
}
