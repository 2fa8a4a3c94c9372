//! Systems on which the relaxed measure, the size of a pivot, or a scaling made for earlier values could mislead the
//! solver.

use sparsefront::Device;

use crate::random_systems::solve_in_batch;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.on_routes("f64::huge_unknown_hides_nothing", &[], huge_unknown_hides_nothing);
    suite.on_routes("f64::units_hide_nothing", &[], units_hide_nothing);
    suite.on_routes("f64::floating_mesh_with_a_stiff_corner", &[], floating_mesh_with_a_stiff_corner);
    suite.on_routes("f64::decaying_right_side", &[], decaying_right_side);
    suite.on_devices("f64::huge_unknown_in_a_batch", &[], huge_unknown_in_a_batch);
    suite.on_routes("f64::ignored_asymmetry", &[], ignored_asymmetry);
    suite.on_routes("f64::stale_scaling", &[], stale_scaling);
    suite.on_routes("f32::nearly_repeated_unknowns", &[], nearly_repeated_unknowns);
    suite.on_routes("f32::overflow_keeps_the_factors", &[], overflow_keeps_the_factors);
}

/// The edges of a square grid.
fn edges(side: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..side * side).flat_map(move |k| {
        let (right, below) = ((k + 1) % side > 0, k + side < side * side);
        right.then_some((k, k + 1)).into_iter().chain(below.then_some((k, k + side)))
    })
}

fn tridiagonal<T: Element>(size: usize, diagonal: f64) -> Triplets<T> {
    let mut a = Triplets::new(size, size);
    for k in 0..size {
        a.push(k, k, real(diagonal));
        if k > 0 {
            a.push(k, k - 1, real(-1.0));
            a.push(k - 1, k, real(-1.0));
        }
    }
    a
}

/// Pivots chosen for earlier values give inaccurate factors, and a separate equation makes one unknown 1e30. The other
/// unknowns must still be right.
fn huge_unknown_hides_nothing(target: &Target) -> Outcome {
    let n = 14 * 14;
    let grid = |diagonal: f64| {
        let (mut a, mut random) = (Triplets::new(n + 1, n + 1), Random(3));
        for (i, j) in edges(14) {
            let value = random.between(0.5, 1.5);
            a.push(i, j, value);
            a.push(j, i, value);
        }
        (0..n).for_each(|k| a.push(k, k, -diagonal * random.between(1.0, 2.0)));
        a.push(n, n, 1e-30);
        a
    };
    let (a, mut x) = (grid(1e-12), Random(4).vector::<f64>(n + 1));
    x[n] = 1e30;
    for method in [Method::Ldl, Method::Lu] {
        let mut solver = target.solver_with(&grid(8.0), Options::new().method(method))?;
        solver.factorize()?;
        solver.refactor(&a.values)?;
        assert_within(&widened(&solver.solve(&product(&a, &x))?[..n]), &widened(&x[..n]), 1e-8);
        target.assert_route(&solver);
    }
    Ok(())
}

/// The unknowns have very different units. The graph is bipartite, so equilibration cannot tell how the units on one
/// side compare with those on the other, and the 2 × 2 pivots mix the two sides.
fn units_hide_nothing(target: &Target) -> Outcome {
    let (mut unscaled, mut random) = (Triplets::new(8, 8), Random(1));
    for (i, j) in [(0, 3), (0, 6), (1, 6), (2, 5), (3, 5), (4, 7)] {
        let value = random.element::<f64>();
        unscaled.push(i, j, value);
        unscaled.push(j, i, value);
    }
    let units = [-70, 17, 40, 54, -90, 17, 61, 71].map(|octaves| 2_f64.powi(octaves));
    let scaled = |v: &[f64]| v.iter().zip(units).map(|(v, unit)| v * unit).collect::<Vec<_>>();
    let a = mapped(&unscaled, |row, col, value| value * units[row] * units[col]);
    let mut solver = target.solver_with(&a, Options::new().ordering(Ordering::Natural))?;
    let mut in_equal_units = target.solver_with(&unscaled, Options::new().ordering(Ordering::Natural))?;
    let [mut answered, mut answered_in_equal_units] = <[Tally; 2]>::default();
    // An enqueued solve cannot recover, so it may refuse. If it answers, x must be right in every unit.
    let enqueued = |solver: &mut Solver<f64>, b: &[f64], exact: &[Complex64], units: &[f64; 8]| -> Outcome<bool> {
        let mut x = [0.0; 8];
        let outcome = solver.enqueue_solve(b, &mut x, 2)?.wait();
        match &outcome {
            Ok(()) => assert_within(&std::array::from_fn::<_, 8, _>(|k| (x[k] * units[k]).into()), exact, 1e-11),
            refused => assert_refused!(refused.clone(), Error::Enqueued { .. }),
        }
        Ok(outcome.is_ok())
    };
    // The bits say where b is not zero.
    for bits in (1..256).chain([255]) {
        let b: Vec<f64> = (0..8).map(|k| f64::from(bits >> k & 1) * random.element::<f64>()).collect();
        let exact = dense_solve(&unscaled.clone().cast(), &widened(&b));
        answered_in_equal_units.record(enqueued(&mut in_equal_units, &b, &exact, &[1.0; 8])?);
        let b = scaled(&b);
        assert_within(&widened(&scaled(&solver.solve(&b)?)), &exact, 1e-11);
        assert_within(&widened(&scaled(&solve_in_batch(target, &a, &b)?)), &exact, 1e-11);
        answered.record(enqueued(&mut solver, &b, &exact, &units)?);
    }
    assert_eq!(solver.report().factorizations, 1);
    target.assert_route(&solver);
    answered_in_equal_units.assert_share(1.0, "enqueued solves in equal units were answered");
    // On fronts the count depends on rounding: it is 79 of 256 on the CPU, and 26 in the emulator.
    let on_fronts = if target.device == Device::Cpu { 0.25 } else { 0.08 };
    answered.assert_share(if target.is_left_looking() { 1.0 } else { on_fronts }, "enqueued solves were answered");
    Ok(())
}

/// The matrix is singular, but rounding in the stiff corner makes the last pivot large beside its own diagonal entry.
fn floating_mesh_with_a_stiff_corner(target: &Target) -> Outcome {
    for (seed, contrast) in (0..).zip([1e6, 1e8, 1e8, 1e10]) {
        let (mut a, mut random) = (Triplets::new(900, 900), Random(seed));
        for (i, j) in edges(30) {
            let weight = random.between(0.5, 1.5) * if j < 150 && j % 30 < 5 { contrast } else { 1.0 };
            [(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)]
                .into_iter()
                .for_each(|e| a.push(e.0, e.1, e.2));
        }
        for method in [Method::Auto, Method::Lu] {
            let mut solver = target.solver_with(&a, Options::new().method(method))?;
            match solver.solve(&[1.0; 900]) {
                Ok(_) => assert!(solver.report().near_singular.is_some(), "{contrast:e} {method}"),
                refused => assert_refused!(refused, Error::Singular { .. }),
            }
            target.assert_route(&solver);
        }
    }
    Ok(())
}

/// The asymmetry is small beside the first diagonal entry, so Cholesky may stay, but it changes the determinant's sign.
fn ignored_asymmetry(target: &Target) -> Outcome {
    let mut solver = target.solver_with(&parse::<f64>("4 1; 1 3"), Options::new().ordering(Ordering::Natural))?;
    solver.factorize()?;
    solver.refactor(&parse::<f64>("1e10 140; 10 1e-7").values)?;
    let determinant = solver.determinant()?;
    assert_abs_diff_eq!(determinant.sign * determinant.log_modulus.exp(), -400.0, epsilon = 1e-9);
    assert_refused!(solver.inertia(), Error::NotSymmetric { .. });
    target.assert_route(&solver);
    Ok(())
}

fn stale_scaling(target: &Target) -> Outcome {
    let a = tridiagonal::<f64>(3000, -4.0);
    let scale = |k| if k == 7 { 1e-12 } else { 1.0 };
    let mut solver = target.solver(&a)?;
    solver.factorize()?;
    solver.refactor(&mapped(&a, |i, j, value| value * scale(i) * scale(j)).values)?;
    assert_eq!(solver.report().near_singular, None);
    assert_eq!(solver.inertia()?, Inertia { positive: 0, negative: 3000, zero: 0 });
    assert!(solver.reciprocal_condition()? > 0.1);
    target.assert_route(&solver);
    Ok(())
}

/// The eigenvalue 1e-4 is far under n ε, and its eigenvector is orthogonal to all ones.
fn nearly_repeated_unknowns(target: &Target) -> Outcome {
    let mut a = Triplets::<f32>::new(4000, 4000);
    (0..4000).for_each(|k| a.push(k, k, 1.0));
    a.push(0, 1, 0.9999);
    a.push(1, 0, 0.9999);
    let mut solver = target.solver(&a)?;
    assert_eq!(solver.inertia()?, Inertia { positive: 4000, negative: 0, zero: 0 });
    assert!((4.9e-5..5.1e-5).contains(&solver.reciprocal_condition()?));
    target.assert_route(&solver);
    Ok(())
}

fn overflow_keeps_the_factors(target: &Target) -> Outcome {
    let mut solver = target.solver(&tridiagonal::<f32>(100, 2.0))?;
    assert_refused!(solver.solve(&[1e37; 100]), Error::OutOfRange { col: 0 });
    let report = solver.report();
    assert_eq!(
        (report.method, report.device, report.factorizations),
        (target.method(Method::Cholesky), target.device, 1)
    );
    target.assert_route(&solver);
    Ok(())
}

/// A Gaussian's tails pass through every magnitude down to zero, subnormal numbers included.
fn decaying_right_side(target: &Target) -> Outcome {
    let a = tridiagonal::<f64>(1200, 40.0);
    let b: Vec<f64> = (0..1200).map(|k| (-f64::from(k * k) / 1500.0).exp()).collect();
    for method in [Method::Cholesky, Method::Ldl, Method::Lu] {
        let mut solver = target.solver_with(&a, Options::new().method(method))?;
        assert!(backward_error(&a, &solver.solve(&b)?, &b).relaxed <= tolerance::<f64>());
        target.assert_route(&solver);
        assert_eq!(solver.report().factorizations, 1);
    }
    Ok(())
}

/// The first instance's pivots are very bad for the second, whose huge last unknown would hide the error in a norm.
fn huge_unknown_in_a_batch(target: &Target) -> Outcome {
    let first = parse::<f64>("30 3 5 .; 7 30 2 .; 9 8 30 .; . . . 1");
    let second = parse::<f64>("1e-17 3 5 .; 7 1e-17 2 .; 9 8 1e-17 .; . . . 1");
    let mut batch = sparsefront::BatchSolver::new(target.context(), &target.context().upload(&first)?)?;
    batch.refactor(Columns::new(&[first.values, second.values].concat(), 10, 2))?;
    let x = batch.solve(Columns::new(&[51.0, 73.0, 115.0, 1e15, 21.0, 13.0, 25.0, 1e15], 4, 2))?;
    assert_close(&x[..3], &[1.0, 2.0, 3.0]);
    assert_close(&x[4..7], &[1.0, 2.0, 3.0]);
    // The relaxed measure applies in rows where b is zero, and must not accept a wrong x there.
    let x = batch.solve(Columns::new(&[0.0, 0.0, 271.0, 1e30, 0.0, 0.0, 271.0, 1e30], 4, 2))?;
    assert_close(&x[4..7], &[6.0, 35.0, -21.0].map(|x| x * 271.0 / 334.0));
    Ok(())
}
