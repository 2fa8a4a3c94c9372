//! Refinement, its options, and matrices that are hard but solvable.

use nalgebra::{DMatrix, DVector};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: refinement, tolerances, check_off);
    each_type!(suite.on_routes: ill_conditioned, near_singular);
    suite.add("hilbert_matrices_are_solved_with_a_warning", &[], hilbert);
}

/// A matrix that is symmetric enough for Cholesky to accept, but not enough for the factors of one triangle to give an
/// accurate answer without refinement.
fn nearly_symmetric<T: Element>() -> Triplets<T> {
    let asymmetry = by_precision::<T>(8e-4, 1e-10);
    let a = whole(&definite(&patterns::grid(7, 2), 1));
    mapped(&a, |row, col, value| if row < col { value + asymmetry } else { value })
}

fn refinement<T: Element>(target: &Target) -> Outcome {
    let a = nearly_symmetric::<T>();
    let (n, mut solver) = (a.rows, target.solver_with(&a, cholesky())?);
    for cols in [1, 2, 9, 34] {
        let (x, b) = known_solution(&a, cols);
        let b_buffer = target.context().buffer(&b)?;
        for b_view in [Columns::new(&b, n, cols), Columns::new(&b_buffer, n, cols)] {
            let on_host = solver.solve(b_view)?;
            assert!((1..=2).contains(&solver.report().refinement_steps), "{:?}", solver.report());
            assert!(backward_error(&a, &on_host, &b).componentwise <= refinement_threshold::<T>());
            assert_close(&on_host, &x);

            let mut on_device = target.context().buffer(&b)?;
            solver.solve_into(b_view, ColumnsMut::new(&mut on_device, n, cols))?;
            assert_eq!(on_device.to_vec()?, on_host);
        }
    }
    Ok(())
}

fn tolerances<T: Element>(target: &Target) -> Outcome {
    let a = nearly_symmetric::<T>();
    let b = known_solution(&a, 1).1;
    let solve = |options| -> sparsefront::Result<_> {
        let mut solver = target.solver_with(&a, options)?;
        let error = backward_error(&a, &solver.solve(&b)?, &b).componentwise;
        Ok((solver.report().refinement_steps, error))
    };
    let (steps, rough) = solve(cholesky().tolerance(0.01).refine_above(0.01))?;
    assert!(steps == 0 && rough > tolerance::<T>() && rough <= 0.01, "{steps} steps, {rough:e}");
    // Either limit alone still asks for refinement.
    for options in [cholesky().tolerance(0.01), cholesky().refine_above(0.01)] {
        let (steps, error) = solve(options)?;
        assert!(steps == 1 && error <= refinement_threshold::<T>(), "{steps} steps, {error:e}");
    }
    let (steps, error) = solve(cholesky().refine_above(0.0))?;
    assert!(steps > 1 && error <= 4.0 * T::EPSILON, "{steps} steps, {error:e}");
    assert_refused!(
        solve(cholesky().tolerance(1e-25)),
        Error::Inaccurate { backward_error, tolerance: 1e-25, .. } if backward_error > 1e-25
    );
    for bad in [-1e-3, 1.0, f64::NAN, f64::INFINITY] {
        assert_bad_input(solve(cholesky().tolerance(bad)), "the tolerance is");
        assert_bad_input(solve(cholesky().refine_above(bad)), "the error above which to refine is");
    }
    Ok(())
}

fn check_off<T: Element>(target: &Target) -> Outcome {
    let a = definite::<T>(&patterns::grid(7, 2), 2);
    let mut solver = target.solver_with(&a, cholesky().check(false))?;
    for cols in [1, 33] {
        check_solves(&mut solver, &a, cols)?;
        assert_eq!((solver.report().backward_error, solver.report().normwise_backward_error), (None, None));
    }

    let a = nearly_symmetric::<T>();
    let b = known_solution(&a, 1).1;
    let unrefined = target.solver_with(&a, cholesky().check(false))?.solve(&b)?;
    assert!(backward_error(&a, &unrefined, &b).componentwise > tolerance::<T>());
    Ok(())
}

/// Q Λ Qᴴ, where Q comes from the QR factorization of `random` and the eigenvalues are spaced logarithmically. No
/// scaling improves its condition number.
fn with_condition(random: &[Complex64], condition: f64) -> Triplets<Complex64> {
    let n = random.len().isqrt();
    let q = DMatrix::from_column_slice(n, n, random).qr().q();
    let spectrum = DVector::from_fn(n, |at, _| condition.powf(-(at as f64) / (n - 1) as f64).into());
    let dense = &q * DMatrix::from_diagonal(&spectrum) * q.adjoint();
    let mut a = Triplets::new(n, n);
    for row in 0..n {
        (0..row).for_each(|col| a.push(row, col, dense[(row, col)]));
        a.push(row, row, dense[(row, row)].re.into());
    }
    a.symmetry = Some(Symmetry::Hermitian);
    a
}

/// Fourth differences along a clamped beam, with a condition number of about n⁴ / 31.
fn beam(n: usize) -> Triplets<Complex64> {
    let mut a = Triplets::new(n, n);
    for (distance, value) in [(0, 6.0), (1, -4.0), (2, 1.0)] {
        (distance..n).for_each(|row| a.push(row, row - distance, value.into()));
    }
    a.symmetry = Some(Symmetry::Hermitian);
    a
}

fn ill_conditioned<T: Element>(target: &Target) -> Outcome {
    let mut matrices = vec![("beam".to_owned(), beam(by_precision::<T>(30.0, 2000.0) as usize))];
    for n in [12, 60, 200] {
        for condition in [by_precision::<T>(1e3, 1e8), by_precision::<T>(1e5, 1e13)] {
            let random = widened(&Random(3).vector::<T>(n * n));
            matrices.push((format!("{n} rows, condition {condition:e}"), with_condition(&random, condition)));
        }
    }
    for (name, a) in matrices {
        case(name, || {
            // The solution is small for the first column and large for the second.
            let a = a.cast::<T>();
            let b = [known_solution(&a, 1).1, Random(5).vector(a.rows)].concat();
            let mut solver = target.solver(&a)?;
            let error = backward_error(&a, &solver.solve(Columns::new(&b, a.rows, 2))?, &b);
            target.assert_route(&solver);
            assert!(error.componentwise <= tolerance::<T>(), "{error:?}");
            Ok(())
        })?;
    }
    Ok(())
}

fn near_singular<T: Element>(target: &Target) -> Outcome {
    let regular = parse::<T>("1 . 1; . 5 .; 1 . 2");
    let barely = with_entry(&regular, (2, 2), (1.0 + 4.0 * T::EPSILON).into());
    let mut solver = target.solver_with(&barely, Options::new().ordering(Ordering::Given(vec![0, 2, 1])))?;
    solver.factorize()?;
    // Unknowns 0 and 2 are nearly dependent. Fronts name the later pivot, and the left-looking route may name either.
    let named = solver.report().near_singular;
    assert!(named == Some(2) || (target.is_left_looking() && named == Some(0)), "{named:?}");
    solver.refactor(&regular.values)?;
    assert_eq!(solver.report().near_singular, None);
    target.assert_route(&solver);
    Ok(())
}

/// The last pivots of these matrices are all rounding error. If one came out as exactly zero, the matrix would be refused.
fn hilbert() -> Outcome {
    let context = sparsefront::SparseContext::builder().device(sparsefront::Device::Cpu).build()?;
    for size in 13..=32 {
        let mut a = Triplets::new(size, size);
        for (row, col) in (0..size).flat_map(|row| (0..size).map(move |col| (row, col))) {
            a.push(row, col, 1.0 / (row + col + 1) as f64);
        }
        let (b, mut solver) = (product(&a, &vec![1.0; size]), Solver::new(&context, &context.upload(&a)?)?);
        let x = solver.solve(&b).unwrap_or_else(|error| panic!("{size}: {error}"));
        assert!(backward_error(&a, &x, &b).componentwise <= tolerance::<f64>(), "{size}");
        assert!(solver.report().near_singular.is_some(), "{size}: {:?}", solver.report());
    }
    Ok(())
}
