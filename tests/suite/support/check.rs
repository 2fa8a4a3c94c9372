//! Products, residuals and solutions in complex double precision.

use nalgebra::DMatrix;

use super::*;

/// The largest value. Unlike `f64::max`, it keeps NaN.
pub fn largest(values: impl Iterator<Item = f64>) -> f64 {
    values.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}

fn norm(values: &[Complex64]) -> f64 {
    largest(values.iter().map(|value| value.norm()))
}

/// |z|. `hypot` takes most of a check's time, so it is kept for squares that are out of range.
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
    /// |r| / (|A| |x| + |b|).
    pub componentwise: f64,
    /// ‖r‖ / (‖A‖ ‖x‖ + ‖b‖).
    pub normwise: f64,
    /// What the tolerance bounds: the componentwise error, with the second denominator of Arioli, Demmel and Duff (1989)
    /// in rows where the first is nearly empty and b is zero, or underflows.
    pub promised: f64,
}

pub fn backward_error<T: Element>(a: &Triplets<T>, x: &[T], b: &[T]) -> Backward {
    assert_eq!(x.len(), b.len());
    let ratio = |error: f64, bound: f64| if error == 0.0 { 0.0 } else { error / bound };
    let (mut componentwise, mut normwise, mut promised) = (Vec::new(), Vec::new(), Vec::new());
    for (x, b) in widened(x).chunks(a.rows).zip(widened(b).chunks(a.rows)) {
        let (mut residual, x_sizes): (_, Vec<_>) = (b.to_vec(), x.iter().map(|&x| modulus(x)).collect());
        let [mut bounds, mut sums, mut peaks] = [(); 3].map(|()| vec![0.0; a.rows]);
        each_entry(a, |row, col, value| {
            let size = modulus(value);
            residual[row] -= value * x[col];
            bounds[row] += size * x_sizes[col];
            sums[row] += size;
            peaks[row] = size.max(peaks[row]);
        });
        let x_norm = norm(x);
        for row in 0..a.rows {
            let (error, b, reach) = (modulus(residual[row]), modulus(b[row]), peaks[row] * x_norm);
            let zero = b <= by_precision::<T>(1e-36, 1e-292) * (1.0 + sums[row]);
            let empty = zero && bounds[row] + b <= 1000.0 * a.rows as f64 * T::EPSILON * (reach + b);
            componentwise.push(ratio(error, bounds[row] + b));
            promised.push(ratio(error, bounds[row] + if empty { reach.max(b) } else { b }));
        }
        normwise.push(ratio(norm(&residual), largest(sums.into_iter()) * x_norm + norm(b)));
    }
    let [componentwise, normwise, promised] = [componentwise, normwise, promised].map(|all| largest(all.into_iter()));
    Backward { componentwise, normwise, promised }
}

/// The backward error that needs no refinement by default.
pub fn accurate<T: Element>() -> f64 {
    by_precision::<T>(1e-5, 1e-13)
}

/// The backward error that `Ok` promises by default, and the forward error allowed on well-conditioned systems.
pub fn tolerance<T: Element>() -> f64 {
    by_precision::<T>(1e-4, 1e-12)
}

#[track_caller]
pub fn assert_close<T: Element>(found: &[T], expected: &[T]) {
    assert_within(&widened(found), &widened(expected), tolerance::<T>());
}

#[track_caller]
pub fn assert_within(found: &[Complex64], expected: &[Complex64], relative: f64) {
    assert_eq!(found.len(), expected.len());
    let limit = relative * norm(expected);
    for (at, (found, expected)) in found.iter().zip(expected).enumerate() {
        assert!((found - expected).norm() <= limit, "element {at} is {found}, not {expected}");
    }
}

/// Checks the last solve of a well-conditioned system. The ladder would hide a wrong kernel, so it must stay unused.
#[track_caller]
pub fn assert_solved<T: Element>(solver: &Solver<T>, a: &Triplets<T>, found: &[T], (x, b): &(Vec<T>, Vec<T>)) {
    assert_close(found, x);
    let error = backward_error(a, found, b);
    assert!(error.componentwise <= accurate::<T>(), "{error:?}");
    assert_no_recovery(solver);
    assert_eq!(solver.report().refinement_steps, 0, "refinement steps");
}

/// Asserts that the first factors served, as they were.
#[track_caller]
pub fn assert_no_recovery<T: Element>(solver: &Solver<T>) {
    let rungs = solver.report().rungs;
    assert!(!(rungs.perturbation || rungs.fgmres || rungs.rematching || rungs.threshold_pivoting), "{rungs:?}");
}

/// Solves for `cols` columns with a known solution, and checks that the solver holds the factors of `a`.
#[track_caller]
pub fn check_solves<T: Element>(solver: &mut Solver<T>, a: &Triplets<T>, cols: usize) -> Outcome {
    check_solves_as(solver, Operation::Plain, a, cols)
}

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

/// As [`check_solves_as`], by any rung of the ladder.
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
pub fn case(name: impl std::fmt::Debug, run: impl FnOnce() -> Outcome) -> Outcome {
    use crate::harness::Stop::Failed;
    match std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)) {
        Ok(Err(Failed(cause))) => Err(Failed(format!("{name:?}: {cause}"))),
        Ok(outcome) => outcome,
        Err(panic) => Err(Failed(format!("{name:?}: {}", panic.downcast_ref::<String>().map_or("panicked", |s| s)))),
    }
}
