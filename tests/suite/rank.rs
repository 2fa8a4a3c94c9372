//! Matrices whose rank is deficient, or nearly so.

use sparsefront::Device;

use crate::least_squares::rectangle;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: deficient_then_mended);
    suite.on_devices("f64::random_ranks", &[], random_ranks::<f64>);
    suite.on_devices("c32::random_ranks", &[], random_ranks::<sparsefront::Complex32>);
    suite.on_devices("f64::hidden_deficiency", &[], hidden);
    suite.on_devices("f64::rank_tolerance", &[], tolerances);
    suite.on_devices("f64::very_wide_and_deficient", &[], very_wide);
    suite.on_devices("f64::many_small_singular_values", &[], many_small);
    suite.on_devices("f64::misleading_pivots", &[], pivots_mislead);
    suite.on_devices("f64::floating_surface", &[], floating_surface);
}

/// Asserts that the solver gives a basic solution, whose residual is as short as that of the SVD's.
#[track_caller]
pub fn check_basic<T: Element>(
    solver: &mut Solver<T>,
    a: &Triplets<T>,
    (svd, rank): (&Svd, usize),
    operation: Operation,
    b: &[T],
) -> Outcome {
    let (a, x, b) = (operated(a, operation), widened(&solver.solve_as(operation, b)?), widened(b));
    let report = solver.report();
    assert_eq!((report.rank, report.near_singular.is_some()), (Some(rank), true), "{operation:?}");
    assert!(x.iter().filter(|&&x| x != Complex64::ZERO).count() <= rank, "the solution is not basic");
    let least = length(&residual(&a, &svd.solve(operation, rank, &b), &b));
    for found in [length(&residual(&a, &x, &b)), report.residual_norm.unwrap()] {
        let close = abs_diff_eq!(found, least, epsilon = by_precision::<T>(1e-3, 1e-9) * length(&b));
        assert!(close, "{operation:?}: {found} is not {least}");
    }
    Ok(())
}

pub fn deficient_then_mended<T: Element>(target: &Target) -> Outcome {
    let a = rectangle::<T>("1 2; 2 4; 3 6");
    let (mut solver, b) = (target.solver(&a)?, target.context().buffer(&reals::<T>(&[1.0, 2.0, 17.0]))?);
    let mut x = target.context().buffer(&reals::<T>(&[9.0; 2]))?;
    for _ in 0..2 {
        solver.refactor(&a.values)?;
        solver.solve_into(&b, &mut x)?;
        let (found, report) = (x.to_vec()?, solver.report());
        assert_close(&found, &reals(if report.near_singular == Some(1) { &[4.0, 0.0] } else { &[0.0, 2.0] }));
        assert_eq!((report.rank, report.device, report.rungs.column_pivoting), (Some(1), Device::Cpu, true));
        assert_eq!(solver.reciprocal_condition()?, 0.0);

        solver.refactor(&reals(&[1.0, 0.0, 0.0, 1.0, 1.0, 8.0]))?;
        solver.solve_into(&b, &mut x)?;
        assert_close(&x.to_vec()?, &reals(&[1.0, 2.0]));
        let report = solver.report();
        assert_eq!((report.rank, report.device, report.rungs.column_pivoting), (Some(2), target.device, false));
    }
    let staying = target.solver_with(&a, Options::new().stay_on_gpu(true))?.factorize();
    assert_eq!(matches!(staying, Err(Error::RankNeedsCpu)), target.device != Device::Cpu, "{staying:?}");
    Ok(())
}

/// Products of two sparse matrices of small integers, which are exact in every element type.
fn random_ranks<T: Element>(target: &Target) -> Outcome {
    let [mut solved, mut deficient, mut full] = <[Tally; 3]>::default();
    for seed in 0..seeds(target.size(6, 150))? {
        let mut random = Random(seed);
        let [rows, inner, cols] = [(); 3].map(|()| 1 + random.below(if seed % 5 == 4 { 120 } else { 30 }));
        let mut small =
            || Complex64::new(random.below(7) as f64 - 3.0, if T::IS_COMPLEX { random.below(3) as f64 } else { 0.0 });
        let (mut a, mut places) = (Triplets::<T>::new(rows, cols), Random(!seed));
        for _ in 0..inner {
            let [left, right] = [rows, cols]
                .map(|len| (0..1 + places.below(4)).map(|_| (places.below(len), small())).collect::<Vec<_>>());
            left.iter()
                .for_each(|&(row, l)| right.iter().for_each(|&(col, r)| a.push(row, col, T::from_complex(l * r))));
        }
        let svd = Svd::new(&a);
        let rank = svd.rank(1e-13);
        let rank_is_clear = svd.rank(by_precision::<T>(1e-3, 1e-7)) == rank;
        solved.record(rank_is_clear);
        if !rank_is_clear {
            continue;
        }
        deficient.record(rank < rows.min(cols));
        full.record(rank == rows.min(cols));
        let mut solver = target.solver_with(&a, Options::new().method(Method::Qr))?;
        case(seed, || {
            OPERATIONS.into_iter().try_for_each(|operation| {
                let b = random.vector::<T>(if operation == Operation::Plain { rows } else { cols });
                if rank < rows.min(cols) {
                    return check_basic(&mut solver, &a, (&svd, rank), operation, &b);
                }
                let expected = svd.solve(operation, rank, &widened(&b));
                assert_within(&widened(&solver.solve_as(operation, &b)?), &expected, by_precision::<T>(1e-2, 1e-8));
                Ok(())
            })
        })?;
    }
    solved.assert_share(0.98, "matrices had a rank clear enough to test");
    deficient.assert_share(0.45, "matrices were rank deficient");
    full.assert_share(0.46, "matrices had full rank");
    Ok(())
}

/// In a bidiagonal matrix of 1 and −2, R's diagonal is all ones while the smallest singular value halves with each row.
fn hidden(target: &Target) -> Outcome {
    for (size, copies, deficient) in [(30, 2, false), (70, 1, true), (60, 3, true), (target.size(0, 1100), 1, true)] {
        let mut a = Triplets::<f64>::new(copies * size + 1, copies * size);
        (0..a.cols).for_each(|k| a.push(k, k, 1.0));
        (0..a.cols).filter(|k| k % size > 0).for_each(|k| a.push(k - 1, k, -2.0));
        let (mut solver, b) =
            (target.solver_with(&a, Options::new().ordering(Ordering::Natural))?, Random(1).vector(a.rows));
        solver.solve(&b)?;
        assert_eq!(solver.report().rank, Some(a.cols - if deficient { copies.min(size) } else { 0 }), "{size}");
        if deficient && (1..100).contains(&size) {
            check_basic(&mut solver, &a, (&Svd::new(&a), a.cols - copies), Operation::Plain, &b)?;
        }
    }
    // Two singular values are small but above the tolerance, and one is below it.
    let a = rectangle::<f64>("1 1 1 2 .; . 1e-8 . 1e-8 .; . . 1e-9 . .; . . . . 1; . . . . 1; . . . . .");
    let mut solver = target.solver(&a)?;
    solver.solve(&[1.0, 1.0, 1.0, 1.0, 3.0, 0.0])?;
    assert_eq!(solver.report().rank, Some(4));
    assert_abs_diff_eq!(solver.report().residual_norm.unwrap(), 2.0_f64.sqrt(), epsilon = 1e-6);
    Ok(())
}

fn tolerances(target: &Target) -> Outcome {
    let a = rectangle::<f64>("300 . .; . 3e-2 .; . . 3e-28; . . .");
    for (tolerance, rank) in
        [(None, 3), (Some(0.0), 3), (Some(1e-12), 2), (Some(0.9e-4), 2), (Some(1.1e-4), 1), (Some(0.9), 1)]
    {
        for a in [a.clone(), adjoint(&a)] {
            let mut solver =
                target.solver_with(&a, tolerance.into_iter().fold(Options::new(), Options::rank_tolerance))?;
            let x = solver.solve(&product(&a, &vec![1.0; a.cols]))?;
            assert_eq!(solver.report().rank, Some(rank), "{tolerance:?}");
            assert_close(&x, &(0..a.cols).map(|col| f64::from(col < rank)).collect::<Vec<_>>());
        }
    }
    Ok(())
}

/// Slopes alone leave a surface's height free.
fn floating_surface(target: &Target) -> Outcome {
    let graph = patterns::grid(target.size(7, 70), 2);
    let mut a = Triplets::<f64>::new(graph.edges.len(), graph.size);
    graph
        .edges
        .iter()
        .enumerate()
        .for_each(|(row, &(i, j))| [(i, 1.0), (j, -1.0)].into_iter().for_each(|(col, sign)| a.push(row, col, sign)));
    let (heights, mut solver) = (Random(1).vector::<f64>(a.cols), target.solver(&a)?);
    let x = solver.solve(&product(&a, &heights))?;
    assert_eq!(solver.report().rank, Some(a.cols - 1));
    let level = heights[solver.report().near_singular.unwrap()];
    assert_close(&x, &heights.iter().map(|height| height - level).collect::<Vec<_>>());
    Ok(())
}

/// Any few columns of these are far closer to dependent than all of them together.
fn very_wide(target: &Target) -> Outcome {
    let full = |rows: usize, cols: usize, value: &dyn Fn(usize, usize) -> f64| {
        let mut a = Triplets::<f64>::new(rows, cols);
        (0..rows * cols).for_each(|at| a.push(at / cols, at % cols, value(at / cols, at % cols)));
        a
    };
    let ones = full(2, 200, &|_, _| 1.0);
    let mut solver = target.solver_with(&ones, Options::new().rank_tolerance(0.1))?;
    check_basic(&mut solver, &ones, (&Svd::new(&ones), 1), Operation::Plain, &[1.0, 3.0])?;

    let close = full(3, 1000, &|row, col| if row == 1 { 1.0 + [3e-11, -3e-11][col % 2] } else { 1.0 });
    let mut solver = target.solver(&close)?;
    solver.solve(&[1.0, 2.0, 1.0])?;
    assert_eq!(solver.report().rank, Some(2));
    assert!(solver.report().residual_norm.unwrap() <= 1e-4);

    let repeated = full(3, target.size(600, 50_000), &|row, col| (1 + col * (1 + row % 2) % 7) as f64);
    let mut solver = target.solver(&repeated)?;
    for _ in 0..2 {
        solver.refactor(&repeated.values)?;
        let x = solver.solve(&[1.0, 5.0, 3.0])?;
        assert_close(&product(&repeated, &x), &[2.0, 5.0, 2.0]);
        assert_eq!((solver.report().rank, x.iter().filter(|&&x| x != 0.0).count()), (Some(2), 2));
        assert!(solver.report().factor_entries <= 2 * repeated.cols as u64);
    }
    assert_eq!(solver.report().analyses, 3);
    Ok(())
}

/// In each block, the last column is nearly in the span of the other two. In some it is exactly in that span, which
/// shows only after the second column has been tested as possibly dependent, and kept.
fn many_small(target: &Target) -> Outcome {
    for (blocks, dependent) in [(target.size(40, 4000), 2), (40, 30)] {
        let mut a = Triplets::<f64>::new(3 * blocks + 1, 3 * blocks);
        for (block, at) in (0..a.cols).step_by(3).enumerate() {
            (0..3).for_each(|col| a.push(at, at + col, 1.0));
            [1, 2].into_iter().for_each(|col| a.push(at + 1, at + col, 1e-7 * col as f64));
            a.push(at + 2, at + 2, if block < dependent { 0.0 } else { 1e-7 });
        }
        let mut solver = target.solver(&a)?;
        solver.solve(&vec![1.0; a.rows])?;
        assert_eq!(solver.report().rank, Some(a.cols - dependent));
        assert_abs_diff_eq!(solver.report().residual_norm.unwrap(), (1.0 + dependent as f64).sqrt(), epsilon = 1e-6);
    }
    Ok(())
}

/// Well-conditioned matrices with an empty row, in which partial pivoting picks the first columns. Their inverse grows
/// by half or more with each row.
fn pivots_mislead(target: &Target) -> Outcome {
    for (size, band) in [(30, 2), (60, 2), (100, 2), (target.size(120, 300), 2), (60, 61), (100, 101)] {
        let mut a = Triplets::<f64>::new(size + 1, size + 2);
        for row in 0..size {
            (row..a.cols.min(row + band + 1)).for_each(|col| a.push(row, col, if col == row { 1.0 } else { -0.9 }));
        }
        let b = Random(1).vector(a.rows);
        for (stored, operation) in [(a.clone(), Operation::Plain), (adjoint(&a), Operation::Adjoint)] {
            for ordering in [Ordering::Auto, Ordering::Natural] {
                let mut solver = target.solver_with(&stored, Options::new().ordering(ordering))?;
                check_basic(&mut solver, &stored, (&Svd::new(&stored), size), operation, &b)?;
            }
        }
    }
    Ok(())
}
