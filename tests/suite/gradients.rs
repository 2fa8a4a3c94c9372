//! Gradients, against central differences of dense arithmetic.

use nalgebra::DMatrix;
use sparsefront::{BatchSolver, Gradient, RaggedBatch};

use crate::support::{patterns::*, *};

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_devices, all: every_kernel_of_gradients);
    each_type!(suite.on_devices: gradient_of_a_skew_triangle, gradient_of_least_squares, gradients_of_batches);
    suite.on_routes("f64::gradient_refused", &[], refusals);
}

/// The loss Re ⟨weights, A⁺ b⟩, whose gradient with respect to x is the weights.
fn loss(a: &Triplets<Complex64>, b: &[Complex64], weights: &[Complex64]) -> f64 {
    let (a, b) = (Dense::new(a).0, DMatrix::from_column_slice(a.rows, b.len() / a.rows, b));
    let x = match a.nrows() >= a.ncols() {
        true => (a.adjoint() * &a).lu().solve(&(a.adjoint() * b)),
        false => (&a * a.adjoint()).lu().solve(&b).map(|y| a.adjoint() * y),
    };
    x.expect("the rank is full").iter().zip(weights).map(|(x, weight)| (weight.conj() * x).re).sum()
}

/// Compares a gradient with the change of a function along random directions.
#[track_caller]
fn check_slopes<T: Element>(gradient: &[T], at: &[T], function: impl Fn(Vec<Complex64>) -> f64) {
    const STEP: f64 = 1e-5;
    assert_eq!(gradient.len(), at.len());
    for seed in 0..3 {
        let direction = widened(&Random(seed).vector::<T>(at.len()));
        let value = |step: f64| function(widened(at).iter().zip(&direction).map(|(at, way)| at + way * step).collect());
        let terms: Vec<f64> =
            widened(gradient).iter().zip(&direction).map(|(slope, way)| (slope.conj() * way).re).collect();
        let allowed = by_precision::<T>(1e-4, 1e-7) * terms.iter().map(|term| term.abs()).sum::<f64>();
        assert_abs_diff_eq!(terms.iter().sum::<f64>(), (value(STEP) - value(-STEP)) / (2.0 * STEP), epsilon = allowed);
    }
}

fn with_values<T: Element>(a: &Triplets<T>, values: Vec<Complex64>) -> Triplets<Complex64> {
    let mut changed = a.clone().cast::<Complex64>();
    changed.values = values;
    changed
}

#[track_caller]
fn check_gradient<T: Element>(a: &Triplets<T>, [b, weights]: [&[T]; 2], [dvalues, db]: [&[T]; 2]) {
    check_slopes(dvalues, &a.values, |values| loss(&with_values(a, values), &widened(b), &widened(weights)));
    check_slopes(db, b, |b| loss(&a.clone().cast(), &b, &widened(weights)));
}

#[track_caller]
fn check_determinant_gradient<T: Element>(a: &Triplets<T>, gradient: &[T]) {
    check_slopes(gradient, &a.values, |values| Dense::new(&with_values(a, values)).determinant().log_modulus);
}

/// Checks the gradient of a solve on the host, and that buffers give the same.
fn check_solve<T: Element>(target: &Target, solver: &mut Solver<T>, a: &Triplets<T>) -> Outcome {
    let (b, weights) = (Random(5).vector::<T>(2 * a.rows), Random(6).vector::<T>(2 * a.cols));
    let x = solver.solve(Columns::new(&b, a.rows, 2))?;
    let found =
        solver.gradient(Columns::new(&b, a.rows, 2), Columns::new(&x, a.cols, 2), Columns::new(&weights, a.cols, 2))?;
    check_gradient(a, [&b, &weights], [&found.values, &found.b]);
    let (mut dvalues, mut db, x) =
        (target.context().zeros(a.values.len()), target.context().zeros(b.len()), target.context().buffer(&x)?);
    let given = [Columns::new(&b, a.rows, 2), Columns::new(&x, a.cols, 2), Columns::new(&weights, a.cols, 2)];
    solver.gradient_into(given[0], given[1], given[2], &mut dvalues, &mut db)?;
    assert_close(dvalues.as_slice()?, &found.values);
    assert_close(db.as_slice()?, &found.b);
    Ok(())
}

/// The entries come shuffled and with duplicates, as a triangle and as a whole matrix.
fn every_kernel_of_gradients<T: Element>(target: &Target, class: Class) -> Outcome {
    let given = class.hollow::<T>(&grid(4, 2), 1);
    for a in [scattered(&given), whole(&given)] {
        let mut solver = target.solver(&a)?;
        check_solve(target, &mut solver, &a)?;
        check_determinant_gradient(&a, &solver.log_determinant_gradient()?);
    }
    Ok(())
}

fn gradient_of_a_skew_triangle<T: Element>(target: &Target) -> Outcome {
    let mut a = parse::<T>(". . . .; 3 . . .; 1 1 . .; . 1 4 .");
    a.symmetry = Some(Symmetry::SkewSymmetric);
    let mut solver = target.solver(&a)?;
    check_solve(target, &mut solver, &a)?;
    check_determinant_gradient(&a, &solver.log_determinant_gradient()?);
    Ok(())
}

fn gradient_of_least_squares<T: Element>(target: &Target) -> Outcome {
    let tall = scattered(&incidence::<T>(&grid(3, 2), 1));
    for a in [adjoint(&tall), tall] {
        let mut solver = target.solver(&mapped(&a, |_, _, value| 2.0 * value))?;
        solver.refactor(&a.values)?;
        check_solve(target, &mut solver, &a)?;
    }
    Ok(())
}

fn gradients_of_batches<T: Element>(target: &Target) -> Outcome {
    let (context, weights, b) = (target.context(), Random(1).vector::<T>(54), Random(2).vector::<T>(54));
    for class in [Class::Indefinite, Class::General] {
        let all = [1, 2, 3].map(|seed| scattered(&class.matrix::<T>(&grid(3, 2), seed)));
        let (len, values) = (all[0].values.len(), all.iter().flat_map(|a| a.values.clone()).collect::<Vec<_>>());
        let (mut batch, values) =
            (BatchSolver::new(context, &context.upload(&all[0])?)?, Columns::new(&values, len, 3));
        batch.refactor(values)?;
        let x = batch.solve(Columns::new(&b, 9, 6))?;
        let Gradient { values: dvalues, b: db, .. } =
            batch.gradient(values, Columns::new(&x, 9, 6), Columns::new(&weights, 9, 6))?;
        let (determinants, slopes) = (batch.determinants(values)?, batch.log_determinant_gradient(values)?);
        for (k, a) in all.iter().enumerate() {
            let (own, entries) = (18 * k..18 * (k + 1), len * k..len * (k + 1));
            check_gradient(a, [&b[own.clone()], &weights[own.clone()]], [&dvalues[entries.clone()], &db[own]]);
            check_determinant_gradient(a, &slopes[entries]);
            assert_determinant(determinants[k].clone()?, Dense::new(a).determinant(), by_precision::<T>(1e-4, 1e-11));
        }
    }

    let all = [Class::General.hollow::<T>(&grid(4, 2), 1), scattered(&definite(&chain(38), 2))];
    let mut batch = RaggedBatch::new(context, &all)?;
    let x = batch.solve(&b)?;
    let (found, slopes) = (batch.gradient(&x, &weights)?, batch.log_determinant_gradient()?);
    for (k, a) in all.iter().enumerate() {
        let (own, entries) = (batch.rows_of(k), batch.values_of(k));
        check_gradient(a, [&b[own.clone()], &weights[own.clone()]], [&found.values[entries.clone()], &found.b[own]]);
        check_determinant_gradient(a, &slopes[entries]);
    }
    Ok(())
}

fn refusals(target: &Target) -> Outcome {
    let spring = parse::<f64>("1 -1; -1 1");
    let mut solver = target.solver_with(&spring, Options::new().allow_singular(true))?;
    assert_bad_input(solver.gradient(&[1.0, -1.0], &[1.0, 0.0], &[1.0, -1.0]), "deficient rank of 1");
    assert_bad_input(solver.gradient(&[1.0, -1.0], &[1.0], &[1.0, -1.0]), "the solution has 1 rows");
    Ok(())
}
