//! Least-squares problems with stiff weights, ill conditioning, gaps in the data, or dense rows.

use sparsefront::Device;

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: stiff_weights, dependent_heavy_rows, stretched_rows, least_norm_fits);
    suite.on_devices("f64::stiff_and_deficient", &[], stiff_and_deficient);
    suite.on_devices("f64::stiff_dense_block", &[], stiff_dense_block);
    suite.on_devices("f64::polynomial_fits", &[], polynomials);
    suite.on_devices("f64::splines_with_gaps", &[], splines::<f64>);
    suite.on_devices("c32::splines_with_gaps", &[], splines::<sparsefront::Complex32>);
    suite.on_devices("f64::stretched_rows_on_buffers", &[], stretched_on_buffers);
}

fn push_row<T: Element>(a: &mut Triplets<T>, entries: impl IntoIterator<Item = (usize, T)>) {
    let row = a.rows;
    a.rows += 1;
    entries.into_iter().for_each(|(col, value)| a.push(row, col, value));
}

/// The identity over second differences with a weight.
fn smoother<T: Element>(size: usize, weight: f64) -> Triplets<T> {
    let mut a = Triplets::new(0, size);
    (0..size).for_each(|col| push_row(&mut a, [(col, real(1.0))]));
    (2..size).for_each(|col| push_row(&mut a, (col - 2..).zip(reals(&[weight, -2.0 * weight, weight]))));
    a
}

/// The straight line that fits values at equal steps.
fn line_through(y: &[Complex64]) -> Vec<Complex64> {
    let centred = |k: usize| k as f64 - (y.len() - 1) as f64 / 2.0;
    let mean = y.iter().sum::<Complex64>() / y.len() as f64;
    let moment: Complex64 = y.iter().enumerate().map(|(k, y)| y * centred(k)).sum();
    let slope = moment / (0..y.len()).map(|k| centred(k).powi(2)).sum::<f64>();
    (0..y.len()).map(|k| mean + slope * centred(k)).collect()
}

/// Under a huge penalty on its curvature, the smoothed curve is a straight line.
fn stiff_weights<T: Element>(target: &Target) -> Outcome {
    let size = 30;
    let y: Vec<T> = Random(1).vector::<T>(size).into_iter().map(|y| y + real::<T>(2.0)).collect();
    let b = [y.clone(), vec![T::default(); size - 2]].concat();
    for weight in [1e7, 1e9, 1e15, 1e25].map(|weight: f64| weight.powf(by_precision::<T>(1.0, 1.7))) {
        let mut solver = target.solver(&smoother::<T>(size, weight))?;
        assert_within(&widened(&solver.solve(&b)?), &line_through(&widened(&y)), by_precision::<T>(1e-3, 1e-9));
        assert_eq!((solver.report().rank, solver.report().near_singular), (Some(size), None), "{weight:e}");
    }
    Ok(())
}

/// Under a huge penalty on its slopes, a smoothed surface is level. The slopes around each cell depend on each other.
fn dependent_heavy_rows<T: Element>(target: &Target) -> Outcome {
    let (graph, mut random) = (patterns::grid(target.size(5, 14), 2), Random(1));
    let y: Vec<T> = (0..graph.size).map(|_| random.element::<T>() + real::<T>(2.0)).collect();
    let mean = widened(&y).iter().sum::<Complex64>() / graph.size as f64;
    for weight in [1e7, 1e9, 1e20].map(|weight: f64| weight.powf(by_precision::<T>(1.0, 2.1))) {
        let mut a = Triplets::<T>::new(0, graph.size);
        (0..graph.size).for_each(|col| push_row(&mut a, [(col, real(1.0))]));
        for &(i, j) in &graph.edges {
            let slope = random.element::<T>() * real::<T>(weight);
            push_row(&mut a, [(i, slope), (j, -slope)]);
        }
        let mut solver = target.solver(&a)?;
        let x = solver.solve(&[y.clone(), vec![T::default(); graph.edges.len()]].concat())?;
        assert!(solver.report().near_singular.is_some(), "{weight:e}");
        assert_within(&widened(&x), &vec![mean; graph.size], by_precision::<T>(1e-3, 1e-9));
    }
    Ok(())
}

/// The smoother's last unknown comes twice, which costs the rank one and no more.
fn stiff_and_deficient(target: &Target) -> Outcome {
    let (size, weight) = (30, 1e20);
    let mut a = smoother::<f64>(size, weight);
    a.cols += 1;
    [(size - 1, 1.0), (a.rows - 1, weight)].into_iter().for_each(|(row, value)| a.push(row, size, value));
    let (y, mut solver) = (Random(1).vector::<f64>(size), target.solver(&a)?);
    let mut x = solver.solve(&[y.clone(), vec![0.0; size - 2]].concat())?;
    assert_eq!(solver.report().rank, Some(size));
    x[size - 1] += x[size];
    assert_within(&widened(&x[..size]), &line_through(&widened(&y)), 1e-9);
    Ok(())
}

/// One front of several panels, whose few heavy rows come last. A moderate weight hides the rank only
/// if two columns are nearly equal as well.
fn stiff_dense_block(target: &Target) -> Outcome {
    let dense = blocks::<f64>(1, [130, 90, 0], 1);
    for (weight, apart) in [(1e30, 1.0), (1e6, 1e-9)] {
        let a = mapped(&dense, |row, col, value| {
            let value = if col == 1 { value * apart + dense.values[row * dense.cols] } else { value };
            value * if row < 110 { 1.0 } else { weight }
        });
        let (x, mut solver) = (Random(2).vector::<f64>(a.cols), target.solver(&a)?);
        assert_within(&widened(&solver.solve(&product(&a, &x))?), &widened(&x), 1e-12 / apart);
        assert_eq!((solver.report().rank, solver.report().rungs.column_pivoting), (Some(a.cols), true));
    }
    Ok(())
}

/// The coefficients are huge, and the row of t = 0 has only one of them.
fn polynomials(target: &Target) -> Outcome {
    let points = 50;
    for (terms, seed) in (15..22).flat_map(|terms| (0..target.size(1, 12) as u64).map(move |seed| (terms, seed))) {
        let (mut a, t) = (Triplets::<f64>::new(0, terms), |k: usize| k as f64 / (points - 1) as f64);
        (0..points).for_each(|k| push_row(&mut a, (0..terms).map(|col| (col, t(k).powi((terms - 1 - col) as i32)))));
        let noise = Random(seed).vector::<f64>(points);
        let b: Vec<f64> = (0..points).map(|k| (6.0 * t(k)).sin() + 0.01 * noise[k]).collect();
        let (x, b, svd) = (widened(&target.solver(&a)?.solve(&b)?), widened(&b), Svd::new(&a));
        let least = length(&residual(&a, &svd.solve(Operation::Plain, svd.rank(1e-11), &b), &b));
        assert!(length(&residual(&a, &x, &b)) <= 1.1 * least, "{terms} terms, seed {seed}");
    }
    Ok(())
}

/// Cubic splines through random points. Their singular values have no gap.
fn splines<T: Element>(target: &Target) -> Outcome {
    let size = target.size(200, 3000);
    for points in [size * 5 / 4, size * 9 / 10].into_iter().filter(|&points| points > size || !target.is_cusolver()) {
        let (mut a, mut random) = (Triplets::<T>::new(0, size), Random(points as u64));
        for _ in 0..points {
            let (knot, u) = (random.below(size - 3), random.below(1 << 20) as f64 / f64::from(1 << 20));
            let inner = |u: f64| 3.0 * u.powi(3) - 6.0 * u * u + 4.0;
            push_row(&mut a, (knot..).zip(reals(&[(1.0 - u).powi(3), inner(u), inner(1.0 - u), u.powi(3)])));
        }
        let exact = random.vector::<T>(size);
        let b = product(&a, &exact);
        for least_norm in [false, true] {
            let mut solver = target.solver_with(&a, Options::new().least_norm(least_norm))?;
            let (x, b) = (widened(&solver.solve(&b)?), widened(&b));
            assert!(length(&residual(&a, &x, &b)) <= by_precision::<T>(1e-3, 1e-9) * length(&b));
            assert!(solver.report().rank < Some(size.min(points)));
            assert!(!least_norm || length(&x) <= length(&widened(&exact)));
        }
    }
    Ok(())
}

/// The columns have unequal norms, since the least norm is that in the caller's units.
fn least_norm_fits<T: Element>(target: &Target) -> Outcome {
    let (graph, mut random) = (patterns::grid(4, 2), Random(1));
    let mut a = Triplets::<T>::new(0, graph.size + 2);
    for &(i, j) in &graph.edges {
        let (weight, unit) = (random.element::<T>(), |col: usize| real::<T>(f64::from(1 << (col % 4))));
        push_row(
            &mut a,
            [(i, weight * unit(i)), (j, -weight * unit(j)), (graph.size, real(1.0)), (graph.size + 1, real(4.0))],
        );
    }
    let (svd, rank) = (Svd::new(&a), graph.size);
    let mut solver = target.solver_with(&a, Options::new().least_norm(true))?;
    for operation in OPERATIONS.into_iter().filter(|&operation| operation == Operation::Plain || !target.is_cusolver())
    {
        let len = if operation == Operation::Plain { a.rows } else { a.cols };
        let b = random.vector::<T>(2 * len);
        let expected: Vec<_> = widened(&b).chunks(len).flat_map(|b| svd.solve(operation, rank, b)).collect();
        let x = solver.solve_as(operation, Columns::new(&b, len, 2))?;
        assert_within(&widened(&x), &expected, by_precision::<T>(1e-3, 1e-10));
        assert_eq!(solver.report().rank, Some(rank));
    }
    Ok(())
}

/// The slopes of a grid, which leave its height free, under a row of means and two other dense rows.
fn under_dense_rows<T: Element>(side: usize) -> Triplets<T> {
    let (graph, mut random) = (patterns::grid(side, 2), Random(1));
    let mut a = Triplets::new(0, graph.size);
    push_row(&mut a, (0..graph.size).map(|col| (col, real(1.0 / side as f64))));
    graph.edges.iter().for_each(|&(i, j)| push_row(&mut a, [(i, real(1.0)), (j, real(-1.0))]));
    for step in [1, 3] {
        push_row(&mut a, (0..graph.size).step_by(step).map(|col| (col, random.element::<T>() * real::<T>(0.1))));
    }
    a
}

fn stretched_rows<T: Element>(target: &Target) -> Outcome {
    let a = under_dense_rows::<T>(target.size(17, 30));
    let mut solver = target.solver(&a)?;
    check_fits(&mut solver, Operation::Plain, &a, 2)?;
    assert_eq!(solver.report().device, target.device);
    assert!(solver.report().factor_entries < 50 * a.cols as u64, "{}", solver.report().factor_entries);
    assert_eq!(solver.analyse()?.permutation().len(), a.cols);
    if !target.is_cusolver() {
        check_fits(&mut solver, Operation::Transpose, &a, 1)?;
        let wide = adjoint(&a);
        check_fits(&mut target.solver(&wide)?, Operation::Plain, &wide, 1)?;
    }
    Ok(())
}

/// New values make the dense rows heavy, then take the rank away, and then are not finite.
fn stretched_on_buffers(target: &Target) -> Outcome {
    let (a, context) = (under_dense_rows::<f64>(17), target.context());
    let (x, mut solver) = (Random(2).vector::<f64>(a.cols), target.solver(&a)?);
    let weighted =
        |weight: f64| mapped(&a, |row, _, value| value * if row == 0 || row + 2 >= a.rows { weight } else { 1.0 });
    let mut found = context.buffer(&vec![0.0; a.cols])?;
    for (weight, rank, device) in
        [(2.0, a.cols, target.device), (1e20, a.cols, Device::Cpu), (0.0, a.cols - 1, Device::Cpu)]
    {
        let a = weighted(weight);
        solver.refactor(&context.buffer(&a.values)?)?;
        solver.solve_into(&context.buffer(&product(&a, &x))?, &mut found)?;
        assert_eq!((solver.report().rank, solver.report().device), (Some(rank), device));
        let level = solver.report().near_singular.map_or(0.0, |unknown| x[unknown]);
        assert_within(&widened(&found.to_vec()?), &widened(&x.iter().map(|x| x - level).collect::<Vec<_>>()), 1e-9);
    }
    assert_refused!(
        solver.refactor(&weighted(f64::NAN).values),
        Error::NotFinite { operand: "matrix", row: 0, col: 0 }
    );
    Ok(())
}
