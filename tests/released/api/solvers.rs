//! `Solver`, its options, and the tools built on it. The generic tests use only what `Element` promises.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sparsefront::{Analysis, BatchSolver, Columns, ColumnsMut, Complex32, Complex64, Determinant, Device, Element};
use sparsefront::{Engine, Error, ErrorKind, Inertia, Krylov, MatrixType, MatrixView, Method, Operation, Options};
use sparsefront::{Ordering, Route, Schur, Solver, SparseContext, SparseMatrix};

use super::{Outcome, Test, assert_close, cpu, elements};

pub fn tests() -> Vec<Test> {
    tests![
        options::<f32>,
        options::<f64>,
        options::<Complex32>,
        options::<Complex64>,
        refactoring::<f32>,
        refactoring::<f64>,
        refactoring::<Complex32>,
        refactoring::<Complex64>,
        analysis,
        transposes,
        least_squares,
        inertia_determinant_and_condition,
        refusals,
        cancellation,
        enqueued_calls,
        batch::<f64>,
        batch::<Complex32>,
        schur::<f64>,
        schur::<Complex32>,
        krylov,
    ]
}

/// The positive definite A = [4 2; 2 5] row by row, and the vectors of A x = b.
const A: [f64; 4] = [4.0, 2.0, 2.0, 5.0];
const X: [f64; 2] = [1.0, 2.0];
const B: [f64; 2] = [8.0, 12.0];

/// 2 A, whose solution is x / 2.
const TWICE_A: [f64; 4] = [8.0, 4.0, 4.0, 10.0];
const HALF_X: [f64; 2] = [0.5, 1.0];

/// Its eigenvalues are 3 and −1.
const INDEFINITE: [f64; 4] = [1.0, 2.0, 2.0, 1.0];

/// A full 2 × 2 matrix on the CPU, from its rows.
fn upload<T: Element>(values: &[T]) -> Outcome<(SparseContext, SparseMatrix<T>)> {
    let context = cpu()?;
    let a = context.upload(MatrixView::csr(2, 2, &[0, 2, 4], &[0, 1, 0, 1], values))?;
    Ok((context, a))
}

fn solver<T: Element>(values: &[T], options: Options) -> Outcome<Solver<T>> {
    let (context, a) = upload(values)?;
    Ok(Solver::with_options(&context, &a, options)?)
}

fn options<T: Element>() -> Outcome {
    let solve = |options| -> Outcome<_> {
        let mut solver = solver(&elements::<T>(&A), options)?;
        assert_close(&solver.solve(&elements::<T>(&B))?, &X);
        Ok(solver.report().clone())
    };
    let report = solve(Options::default())?;
    let tolerance = if T::EPSILON > f64::EPSILON { 1e-4 } else { 1e-12 };
    assert!(report.backward_error.is_some_and(|error| error <= tolerance), "{report:?}");
    assert!(report.normwise_backward_error.is_some_and(|error| error <= tolerance), "{report:?}");
    assert!(report.factor_entries > 0 && report.factorizations > 0, "{report:?}");
    assert_eq!((report.device, report.moved_to_cpu, report.near_singular), (Device::Cpu, None, None));

    for method in [Method::Cholesky, Method::Ldl, Method::Lu, Method::Qr] {
        assert_eq!(solve(Options::new().method(method))?.method, method);
    }
    for route in [Route::Fronts, Route::LeftLooking] {
        assert_eq!(solve(Options::new().method(Method::Lu).route(route))?.route, route);
    }
    for declared in [
        MatrixType::Unknown,
        MatrixType::General,
        MatrixType::Symmetric,
        MatrixType::Hermitian,
        MatrixType::PositiveDefinite,
    ] {
        solve(Options::new().matrix_type(declared))?;
    }
    assert_eq!(solve(Options::new().engine(Engine::Native).stay_on_gpu(true))?.engine, Engine::Native);
    assert!(solve(Options::new().tolerance(1e-3).refine_above(0.0))?.backward_error.is_some_and(|error| error <= 1e-3));
    assert!(solve(Options::new().mixed_precision(true))?.backward_error.is_some_and(|error| error <= tolerance));
    assert_eq!(solve(Options::new().check(false))?.backward_error, None);
    Ok(())
}

fn refactoring<T: Element>() -> Outcome {
    let (context, a) = upload(&elements::<T>(&A))?;
    let mut solver = Solver::new(&context, &a)?;
    solver.factorize()?;
    let (b, mut x) = (context.buffer(&elements::<T>(&B))?, context.zeros::<T>(2));
    solver.solve_into(&b, &mut x)?;
    assert_close(x.as_slice()?, &X);

    // Two columns, with an element between them that is left alone.
    solver.refactor(&elements::<T>(&TWICE_A))?;
    let (b, mut x) = (elements::<T>(&[8.0, 12.0, 9.0, 16.0, 24.0]), elements::<T>(&[7.0; 5]));
    solver.solve_into(Columns::new(&b, 2, 2).with_stride(3), ColumnsMut::new(&mut x, 2, 2).with_stride(3))?;
    assert_close(&x, &[0.5, 1.0, 7.0, 1.0, 2.0]);
    assert_eq!(solver.report().analyses, 1);
    Ok(())
}

fn analysis() -> Outcome {
    let (context, a) = upload(&A)?;
    for ordering in
        [Ordering::MinimumDegree, Ordering::NestedDissection, Ordering::Natural, Ordering::Given(vec![1, 0])]
    {
        let analysis = Analysis::new(&context, &a, &ordering)?;
        assert_eq!(analysis.ordering(), &ordering);
        assert!(analysis.factor_entries() > 0 && analysis.flops() > 0.0);
        for permutation in [analysis.permutation(), analysis.row_permutation()] {
            assert!(permutation == [0, 1] || permutation == [1, 0], "{permutation:?}");
        }
        let mut reusing = solver(&A, Options::new().analysis(&analysis))?;
        assert_close(&reusing.solve(&B)?, &X);
        assert_eq!(reusing.report().analyses, 0);
        assert_eq!(solver(&A, Options::new().ordering(ordering.clone()))?.analyse()?.ordering(), &ordering);
    }
    assert_ne!(Analysis::new(&context, &a, &Ordering::Auto)?.ordering(), &Ordering::Auto);

    let estimate = solver(&A, Options::new().method(Method::Ldl).route(Route::Fronts))?.estimate(1)?;
    assert_eq!((estimate.method, estimate.route), (Method::Ldl, Route::Fronts));
    assert!(estimate.factor_entries > 0 && estimate.cpu_bytes > 0 && estimate.gpu_bytes > 0, "{estimate:?}");
    Ok(())
}

fn transposes() -> Outcome {
    let (zero, one, i) = (Complex64::new(0.0, 0.0), Complex64::new(1.0, 0.0), Complex64::new(0.0, 1.0));
    let (mut solver, mut x) = (solver(&[one, i, zero, one], Options::new())?, [zero; 2]);
    for (operation, expected) in [
        (Operation::Plain, [one - i, one]),
        (Operation::Transpose, [one, one - i]),
        (Operation::Adjoint, [one, one + i]),
    ] {
        assert_close(&solver.solve_as(operation, &[one, one])?, &expected);
        solver.solve_into_as(operation, &[one, one], &mut x)?;
        assert_close(&x, &expected);
    }
    Ok(())
}

fn least_squares() -> Outcome {
    // The best fit to x = 1 and x = 3, and the shortest solution of x + y = 4.
    let context = cpu()?;
    let mut tall = Solver::new(&context, &context.upload(MatrixView::triplets(2, 1, &[0, 1], &[0, 0], &[1.0; 2]))?)?;
    assert_close(&tall.solve(&[1.0, 3.0])?, &[2.0]);
    assert_close(tall.report().residual_norm.as_slice(), &[2.0_f64.sqrt()]);
    assert_eq!(tall.report().rank, Some(1));
    assert_close(&tall.solve_as(Operation::Transpose, &[4.0])?, &[2.0, 2.0]);

    for (tolerance, rank) in [(1e-3, 1), (1e-10, 2)] {
        let mut solver =
            solver(&[1.0, 1.0, 1.0, 1.000001], Options::new().method(Method::Qr).rank_tolerance(tolerance))?;
        solver.factorize()?;
        assert_eq!(solver.report().rank, Some(rank));
    }
    Ok(())
}

fn inertia_determinant_and_condition() -> Outcome {
    let mut solver = solver(&INDEFINITE, Options::new())?;
    assert_eq!(solver.inertia()?, Inertia { positive: 1, negative: 1, zero: 0 });
    let Determinant { sign, log_modulus } = solver.determinant()?;
    assert_close(&[sign, log_modulus], &[-1.0, 3.0_f64.ln()]);
    // It is an estimate of 1/3.
    assert!((0.03..=1.0).contains(&solver.reciprocal_condition()?));
    Ok(())
}

/// No release can answer these.
fn refusals() -> Outcome {
    let refusal = |values: &[f64], method, b: &[f64]| -> Outcome<Error> {
        let mut solver = solver(&A, Options::new().method(method))?;
        Ok(solver.refactor(values).and_then(|()| solver.solve(b)).unwrap_err())
    };
    assert!(matches!(refusal(&A, Method::Auto, &[1.0; 3])?, Error::Length { expected: 2, found: 3, .. }));
    assert!(matches!(refusal(&A, Method::Auto, &[1.0, f64::NAN])?, Error::NotFinite { row: 1, col: 0, .. }));
    assert!(matches!(refusal(&[4.0, 2.0, 2.0, f64::NAN], Method::Auto, &B)?, Error::NotFinite { row: 1, col: 1, .. }));
    assert!(matches!(refusal(&INDEFINITE, Method::Cholesky, &B)?, Error::NotPositiveDefinite { .. }));
    assert!(matches!(refusal(&[4.0, 1.0, 2.0, 5.0], Method::Cholesky, &B)?, Error::NotSymmetric { .. }));
    // The second equation is 0 = 12.
    assert_eq!(refusal(&[1.0, 0.0, 0.0, 0.0], Method::Lu, &B)?.kind(), ErrorKind::Numerical);
    Ok(())
}

fn cancellation() -> Outcome {
    let stop = Arc::new(AtomicBool::new(true));
    let seen = Arc::clone(&stop);
    let options = Options::new().progress(move |progress| {
        assert!((0.0..=1.0).contains(&progress.share) && !progress.phase.to_string().is_empty());
        if seen.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let mut solver = solver(&A, options)?;
    assert!(matches!(solver.solve(&B), Err(Error::Cancelled)));
    stop.store(false, Relaxed);
    assert_close(&solver.solve(&B)?, &X);
    Ok(())
}

fn enqueued_calls() -> Outcome {
    let (mut solver, mut x) = (solver(&A, Options::new())?, [0.0; 2]);
    solver.factorize()?;
    assert_eq!(solver.enqueue_refactor(&TWICE_A)?.call(), 0);
    let pending = solver.enqueue_solve(&B, &mut x, 2)?;
    assert_eq!(pending.call(), 1);
    pending.wait()?;
    assert_close(&x, &HALF_X);

    solver.enqueue_solve(&[f64::NAN, 1.0], &mut x, 2)?;
    assert!(matches!(solver.wait(), Err(Error::Enqueued { call: 0, .. })));
    Ok(())
}

fn batch<T: Element>() -> Outcome {
    let (context, a) = upload(&elements::<T>(&A))?;
    let (b, mut x) = (elements::<T>(&[B, B].concat()), vec![T::default(); 4]);
    for mut batch in
        [BatchSolver::new(&context, &a)?, BatchSolver::with_options(&context, &a, Options::new().tolerance(1e-4))?]
    {
        batch.refactor(Columns::new(&elements::<T>(&[A, TWICE_A].concat()), 4, 2))?;
        assert_close(&batch.solve(Columns::new(&b, 2, 2))?, &[X, HALF_X].concat());
        assert_eq!((batch.report().instances, batch.report().device), (2, Device::Cpu));

        // An instance that fails leaves the other its answer.
        batch.refactor(Columns::new(&elements::<T>(&[A, [f64::NAN; 4]].concat()), 4, 2))?;
        let result = batch.solve_into(Columns::new(&b, 2, 2), ColumnsMut::new(&mut x, 2, 2));
        assert!(matches!(result, Err(Error::Instances { failed: 1, first: 1, .. })), "{result:?}");
        assert!(
            matches!(batch.results(), [Ok(solved), Err(_)] if solved.backward_error.is_some_and(|error| error <= 1e-4))
        );
        assert_close(&x[..2], &X);
        assert!(x[2].to_complex().is_nan());
    }
    Ok(())
}

fn schur<T: Element>() -> Outcome {
    let (context, a) = upload(&elements::<T>(&A))?;
    let (mut schur, b) = (Schur::new(&context, &a, &[1])?, elements::<T>(&B));
    assert_close(schur.complement()?, &[4.0]);
    assert_close(&schur.condense(&b)?, &[8.0]);
    assert_close(&schur.expand(&b, &elements::<T>(&X[1..]))?, &X);
    assert!(!schur.took_solves());

    let mut schur = Schur::with_options(&context, &a, &[1], Options::new().method(Method::Lu))?;
    let (mut s, mut g, mut x) = ([T::default()], [T::default()], [T::default(); 2]);
    schur.refactor(&elements::<T>(&TWICE_A))?;
    schur.complement_into(&mut s)?;
    schur.condense_into(&b, &mut g)?;
    schur.expand_into(&b, &elements::<T>(&HALF_X[1..]), &mut x)?;
    assert_close(&[s[0], g[0]], &[8.0, 8.0]);
    assert_close(&x, &HALF_X);
    assert_eq!(schur.report().method, Method::Lu);
    Ok(())
}

fn krylov() -> Outcome {
    let (context, a) = upload(&A)?;
    let (mut old_factors, b) = (solver(&[5.0, 2.0, 2.0, 5.0], Options::new())?, context.buffer(&B)?);
    for krylov in [Krylov::conjugate_gradients(), Krylov::fgmres(5)] {
        let (mut krylov, mut x) = (krylov.tolerance(1e-12).max_steps(20).read_every(1), context.zeros(2));
        let convergence = krylov.solve(&a, &mut old_factors, &b, &mut x)?;
        assert!((1..=20).contains(&convergence.steps) && convergence.residual <= 1e-12, "{convergence:?}");
        assert_close(x.as_slice()?, &X);

        let result = krylov.max_steps(1).solve(&a, &mut old_factors, &b, &mut context.zeros(2));
        assert!(matches!(result, Err(Error::NotConverged { steps: 1, .. })), "{result:?}");
    }
    Ok(())
}
