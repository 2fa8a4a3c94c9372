//! Small instances of faults that users of other solvers have reported.

use sparsefront::MatrixView;

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices:
        tiny_systems, one_triangle, new_values_for_one_triangle, use_after_a_failure, wrong_count_of_values,
        unsorted_indices, fill, callers_ordering, several_right_sides, solves_on_buffers, penalty,
    );
    each_type!(suite.on_routes: singular_then_mended, unit_right_sides, floating_mesh);
    suite.on_routes("f64::bad_scaling", &[], bad_scaling::<f64>);
    suite.on_routes("c64::bad_scaling", &[], bad_scaling::<Complex64>);
}

fn triangle<T: Element>(text: &str) -> Triplets<T> {
    let mut a = parse(text);
    a.symmetry = Some(Symmetry::Symmetric);
    a
}

fn tiny_systems<T: Element>(target: &Target) -> Outcome {
    check_gives(&mut target.solver(&parse::<T>("4"))?, &[2.0], &[0.5])?;
    check_gives(&mut target.solver(&parse::<T>("2 1; 1 3"))?, &[4.0, 7.0], &[1.0, 2.0])?;
    let mut empty = target.solver(&Triplets::<T>::new(0, 0))?;
    check_gives(&mut empty, &[], &[])?;
    empty.refactor(&reals::<T>(&[]))?;
    assert_eq!(empty.solve(Columns::new(&reals::<T>(&[]), 0, 3))?, []);
    Ok(())
}

fn one_triangle<T: Element>(target: &Target) -> Outcome {
    for a in [triangle::<T>("5 .; 2 3"), triangle("5 2; . 3"), parse("5 2; 2 3")] {
        check_gives(&mut target.solver(&a)?, &[9.0, 8.0], &[1.0, 2.0])?;
    }
    Ok(())
}

fn new_values_for_one_triangle<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&triangle::<T>("4 .; 1 3"))?;
    check_gives(&mut solver, &[6.0, 7.0], &[1.0, 2.0])?;
    solver.refactor(&reals(&[2.0, -1.0, 5.0]))?;
    check_gives(&mut solver, &[0.0, 9.0], &[1.0, 2.0])?;
    assert_eq!(solver.report().analyses, 1);
    Ok(())
}

fn use_after_a_failure<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver_with(&parse::<T>("1 3; 3 1"), cholesky())?;
    assert_refused!(solver.factorize(), Error::NotPositiveDefinite { .. });
    assert_refused!(solver.solve(&reals(&[16.0, 5.0])), Error::NotPositiveDefinite { .. });
    solver.refactor(&reals(&[10.0, 3.0, 3.0, 1.0]))?;
    check_gives(&mut solver, &[16.0, 5.0], &[1.0, 2.0])?;

    // Nor may the last good factors answer for values that were refused.
    assert_refused!(solver.refactor(&reals(&[1.0, 3.0, 3.0, 1.0])), Error::NotPositiveDefinite { .. });
    assert_refused!(solver.solve(&reals(&[16.0, 5.0])), Error::NotPositiveDefinite { .. });
    Ok(())
}

fn wrong_count_of_values<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<T>("5 2; 2 3"))?;
    for count in [5, 3] {
        let values = vec![real::<T>(1.0); count];
        assert_refused!(solver.refactor(&values), Error::Length { expected: 4, found, .. } if found == count);
        let buffer = target.context().buffer(&values)?;
        assert_refused!(solver.refactor(&buffer), Error::Length { expected: 4, found, .. } if found == count);
        check_gives(&mut solver, &[9.0, 8.0], &[1.0, 2.0])?;
    }
    Ok(())
}

fn unsorted_indices<T: Element>(target: &Target) -> Outcome {
    let (offsets, cols) = ([0, 2, 4], [1, 0, 1, 0]);
    let values = reals::<T>(&[1.0, 4.0, 3.0, 2.0]);
    let mut solver = target.solver(MatrixView::csr(2, 2, &offsets, &cols, &values))?;
    check_gives(&mut solver, &[6.0, 8.0], &[1.0, 2.0])?;
    solver.refactor(&reals(&[1.0, 4.0, 3.0, 1.0]))?;
    check_gives(&mut solver, &[6.0, 7.0], &[1.0, 2.0])
}

fn fill<T: Element>(target: &Target) -> Outcome {
    let a = parse::<T>("5 1 1 1 1; 1 2 . . .; 1 . 2 . .; 1 . . 2 .; 1 . . . 2");
    for (ordering, entries) in [(Ordering::Auto, 9), (Ordering::Natural, 15)] {
        let mut solver = target.solver_with(&a, Options::new().ordering(ordering))?;
        check_gives(&mut solver, &[9.0, 3.0, 3.0, 3.0, 3.0], &[1.0; 5])?;
        assert_eq!(solver.report().factor_entries, entries);
    }
    Ok(())
}

fn callers_ordering<T: Element>(target: &Target) -> Outcome {
    let a = parse::<T>("4 1 1; 1 3 .; 1 . 2");
    let given = |order: &[usize]| target.solver_with(&a, Options::new().ordering(Ordering::Given(order.to_vec())));
    check_gives(&mut given(&[2, 0, 1])?, &[9.0, 7.0, 7.0], &[1.0, 2.0, 3.0])?;
    let factorize = |order| given(order)?.factorize();
    assert_bad_input(factorize(&[1, 2, 3]), "position 2 holds 3");
    assert_bad_input(factorize(&[0, 0, 1]), "unknown 0 is repeated");
    assert_bad_input(factorize(&[0, 1]), "expected 3, found 2");
    Ok(())
}

fn several_right_sides<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<T>("2 1; . 4"))?;
    let x = solver.solve(Columns::new(&reals(&[4.0, 8.0, 10.0, 16.0, 0.0, 0.0]), 2, 3))?;
    assert_close(&x, &reals(&[1.0, 2.0, 3.0, 4.0, 0.0, 0.0]));
    assert_eq!(x[4..], reals(&[0.0, 0.0]));
    assert_eq!(solver.report().refinement_steps, 0);
    check_gives(&mut solver, &[0.0, 0.0], &[0.0, 0.0])?;
    assert_eq!(solver.report().backward_error, Some(0.0));
    Ok(())
}

/// Solves D A D (D⁻¹ x) = D b for a badly scaled D. Each unknown must be right on its own scale.
fn bad_scaling<T: Element>(target: &Target) -> Outcome {
    for graph in [patterns::chain(3), patterns::grid(9, 2), patterns::dense(130)] {
        let a = definite::<T>(&graph, 1);
        let (x, b) = known_solution(&a, 1);
        let scale = |at: usize| [1e-30, 1.0, 1e30][at % 3];
        let rescaled = |v: &[T]| (0..).zip(v).map(|(at, &v)| v * real::<T>(scale(at))).collect::<Vec<_>>();
        let mut solver = target.solver(&mapped(&a, |row, col, value| value * scale(row) * scale(col)))?;
        assert_close(&rescaled(&solver.solve(&rescaled(&b))?), &x);
        assert_eq!((solver.report().refinement_steps, solver.report().near_singular), (0, None));
        target.assert_route(&solver);
    }
    Ok(())
}

fn singular_then_mended<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<T>("1 2; 2 4"))?;
    assert_refused!(solver.solve(&reals(&[6.0, 12.0])), Error::Singular { .. });
    solver.refactor(&reals(&[2.0, 2.0, 2.0, 5.0]))?;
    target.assert_route(&solver);
    check_gives(&mut solver, &[6.0, 12.0], &[1.0, 2.0])
}

/// Along the chain the solution decays until it underflows, where a plain componentwise error stays at 1.
fn unit_right_sides<T: Element>(target: &Target) -> Outcome {
    for graph in [patterns::chain(900), patterns::grid(12, 2).beside(patterns::chain(5))] {
        let a = definite::<T>(&graph, 2);
        let mut solver = target.solver(&a)?;
        for row in [0, a.rows - 1] {
            let mut b = vec![real::<T>(0.0); a.rows];
            b[row] = real(1.0);
            let error = backward_error(&a, &solver.solve(&b)?, &b);
            assert!(error.normwise <= refinement_threshold::<T>(), "{error:?}");
        }
        assert_eq!(solver.report().factorizations, 1);
        target.assert_route(&solver);
    }
    Ok(())
}

fn solves_on_buffers<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<T>("2 -1 .; -1 2 -1; . -1 2"))?;
    let b = target.context().buffer(&reals::<T>(&[0.0, 0.0, 4.0]))?;
    let mut x = target.context().buffer(&reals::<T>(&[0.0; 3]))?;
    for _ in 0..1000 {
        x.write(&reals(&[f64::NAN; 3]))?;
        solver.solve_into(&b, &mut x)?;
        assert_close(&x.to_vec()?, &reals(&[1.0, 2.0, 3.0]));
    }
    assert_eq!((solver.report().factorizations, solver.report().refinement_steps), (1, 0));
    assert_eq!(b.to_vec()?, reals(&[0.0, 0.0, 4.0]));
    Ok(())
}

fn penalty<T: Element>(target: &Target) -> Outcome {
    let a = parse::<T>("1e30 -1 .; -1 2 -1; . -1 2");
    let mut solver = target.solver(&a)?;
    check_gives(&mut solver, &[1e30, 0.0, 4.0], &[1.0, 2.0, 3.0])?;

    // The factors of one triangle leave an error in the other rows that is tiny beside 1e30. The check must still see
    // it.
    let a = with_entry(&a, (1, 2), (by_precision::<T>(2e-4, 1e-9) - 1.0).into());
    let b = reals(&[1e30, 0.0, 4.0]);
    solver.refactor(&a.values)?;
    let error = backward_error(&a, &solver.solve(&b)?, &b);
    assert!(solver.report().refinement_steps > 0 && error.componentwise <= refinement_threshold::<T>(), "{error:?}");
    Ok(())
}

fn floating_mesh<T: Element>(target: &Target) -> Outcome {
    let graph = patterns::grid(30, 2);
    // Rounding decides the sign of the last pivot, so several seeds are needed to meet both.
    for seed in 0..8 {
        let (mut a, mut random) = (Triplets::<T>::new(graph.size, graph.size), Random(seed));
        for &(i, j) in &graph.edges {
            let weight = real::<T>(random.between(0.5, 1.5));
            for (row, col, value) in [(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)] {
                a.push(row, col, value);
            }
        }
        let method = [Method::Auto, Method::Auto, Method::Ldl, Method::Lu]
            [seed as usize % if target.is_cusolver() { 1 } else { 4 }];
        let mut solver = target.solver_with(&a, Options::new().method(method))?;
        match solver.solve(&vec![real(1.0); graph.size]) {
            Ok(_) => assert!(solver.report().near_singular.is_some(), "seed {seed} is a plain success"),
            refused => assert_refused!(refused, Error::Singular { .. }),
        }
        target.assert_route(&solver);
    }
    Ok(())
}
