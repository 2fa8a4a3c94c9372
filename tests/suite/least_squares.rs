//! What a solver promises for a rectangular matrix.

use sparsefront::{Analysis, BatchSolver, Device, SparseContext};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: small_fits, empty_fits);
    suite.on_devices("f64::decaying_right_sides", &[], decaying::<f64>);
    suite.on_devices("f32::decaying_right_sides", &[], decaying::<f32>);
    let tests: [(&str, Body); 10] = [
        ("ill_conditioned_fit", ill_conditioned),
        ("scaled_fits", scaled),
        ("weighted_fits", weighted),
        ("square_by_qr", square),
        ("fits_on_buffers", on_buffers),
        ("refused_fits", refused),
        ("dense_rows", dense_rows),
        ("shared_qr_analysis", shared_analysis),
        ("fits_repeat_their_bits", repeat_bits),
        ("qr_has_no_other_uses", no_other_uses),
    ];
    tests.into_iter().for_each(|(name, test)| suite.on_devices(&format!("f64::{name}"), &[], test));
}

/// Like [`parse`], but with as many columns as the first row has.
pub fn rectangle<T: Element>(text: &str) -> Triplets<T> {
    let mut a = parse(text);
    a.cols = text.split(';').next().map_or(0, |row| row.split_whitespace().count());
    a
}

pub fn small_fits<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&rectangle::<T>("1 .; 1 1; 1 2"))?;
    assert_close(&solver.solve(&reals(&[1.0, 2.0, 4.0]))?, &reals(&[5.0 / 6.0, 1.5]));
    let report = solver.report();
    assert_eq!((report.method, report.rank, report.device), (Method::Qr, Some(2), target.device));
    assert_abs_diff_eq!(report.residual_norm.unwrap(), 6.0_f64.powf(-0.5), epsilon = tolerance::<T>());
    assert_eq!(solver.solve(&reals(&[0.0; 3]))?, reals(&[0.0; 2]));
    // This b is orthogonal to the columns, so x is zero.
    for x in widened(&solver.solve(&reals(&[1.0, -2.0, 1.0]))?) {
        assert_abs_diff_eq!(ByModulus(x), ByModulus(Complex64::ZERO), epsilon = tolerance::<T>());
    }

    solver.refactor(&reals(&[2.0, 1.0, -1.0, 1.0, 1.0]))?;
    assert_close(&solver.solve(&reals(&[2.0, -1.0, 3.0]))?, &reals(&[1.0, 2.0]));
    assert_eq!((solver.report().analyses, solver.report().factorizations), (1, 2));

    let mut wide = target.solver(&rectangle::<T>("1 1 1; . 1 2"))?;
    assert_close(&wide.solve_as(Operation::Transpose, &reals(&[1.0, 2.0, 4.0]))?, &reals(&[5.0 / 6.0, 1.5]));
    if !target.is_cusolver() {
        assert_close(&wide.solve(&reals(&[6.0, 8.0]))?, &reals(&[1.0, 2.0, 3.0]));
    }
    Ok(())
}

fn empty_fits<T: Element>(target: &Target) -> Outcome {
    for (rows, cols) in [(2, 0), (0, 2), (2, 3), (2, 1)] {
        let (mut solver, b) = (target.solver(&Triplets::<T>::new(rows, cols))?, reals(&[3.0, 4.0][..rows]));
        assert_eq!(solver.solve(&b)?, vec![T::default(); cols]);
        assert_eq!((solver.report().rank, solver.report().residual_norm), (Some(0), Some(2.5 * rows as f64)));
        assert_eq!(solver.solve_as(Operation::Adjoint, &vec![real(1.0); cols])?, vec![T::default(); rows]);
    }
    Ok(())
}

/// Läuchli's matrix beside a mesh. Its normal equations are singular in double precision.
pub fn ill_conditioned(target: &Target) -> Outcome {
    const SMALL: f64 = 3e-10;
    let mut a = incidence::<f64>(&patterns::grid(target.size(5, 30), 2), 1);
    let (row, col) = (a.rows, a.cols);
    (a.rows, a.cols) = (row + 10, col + 9);
    (0..9).for_each(|k| {
        [(row, 1.0), (row + 1 + k, SMALL)].into_iter().for_each(|(row, value)| a.push(row, col + k, value))
    });
    let x = Random(1).vector::<f64>(a.cols);
    let mut solver = target.solver(&a)?;
    assert_within(&widened(&solver.solve(&product(&a, &x))?), &widened(&x), 1e10 * f64::EPSILON);
    assert_eq!((solver.report().rank, solver.report().device), (Some(a.cols), target.device));

    // A polynomial of degree 14, whose columns are dense and nearly dependent.
    let mut a = Triplets::<f64>::new(60, 15);
    (0..60 * 15).for_each(|k| a.push(k / 15, k % 15, ((k / 15) as f64 / 59.0).powi(k as i32 % 15)));
    let values = Svd::new(&a).values;
    assert!((1e10..3e10).contains(&(values[0] / values[14])), "{values:?}");
    let (x, mut solver) = (Random(2).vector::<f64>(15), target.solver(&a)?);
    assert_within(&widened(&solver.solve(&product(&a, &x))?), &widened(&x), 3e10 * f64::EPSILON);
    if !target.is_cusolver() {
        let rcond = solver.reciprocal_condition()?;
        assert!((1e-11..1e-9).contains(&rcond), "{rcond:e}");
    }
    Ok(())
}

/// Each unknown must be right on its own scale.
pub fn scaled(target: &Target) -> Outcome {
    let a = incidence::<f64>(&patterns::grid(6, 2), 1);
    let (b, scale) = (Random(2).vector::<f64>(a.rows), |col: usize| [1e-200, 1.0, 1e200][col % 3]);
    let expected = target.solver(&a)?.solve(&b)?;
    let mut solver = target.solver(&mapped(&a, |_, col, value| value * scale(col)))?;
    let x: Vec<f64> = solver.solve(&b)?.iter().enumerate().map(|(col, x)| x * scale(col)).collect();
    assert_close(&x, &expected);
    assert_eq!(solver.report().rank, Some(a.cols));
    assert_refused!(solver.solve(&vec![1e200; a.rows]), Error::OutOfRange { col: 0 });
    Ok(())
}

/// A normwise check would accept anything in the other rows once one has a penalty.
fn weighted(target: &Target) -> Outcome {
    let a = incidence::<f64>(&patterns::grid(6, 2), 1);
    let x = Random(2).vector::<f64>(a.cols);
    // The first two heavy rows have one entry, and the last has two.
    for (heavy, weight) in [(a.rows - 20, 1e30), (a.rows - 1, 1e100), (7, 1e10)] {
        let a = mapped(&a, |row, _, value| value * if row == heavy { weight } else { 1.0 });
        let mut solver = target.solver(&a)?;
        assert_within(&widened(&solver.solve(&product(&a, &x))?), &widened(&x), 1e-11);
    }
    Ok(())
}

pub fn square(target: &Target) -> Outcome {
    let by_qr = |a: &Triplets<f64>| target.solver_with(a, Options::new().method(Method::Qr));
    let a = Class::General.hollow::<f64>(&patterns::grid(6, 2), 1);
    let mut solver = by_qr(&a)?;
    OPERATIONS.into_iter().try_for_each(|operation| check_recovers(&mut solver, operation, &a))?;
    assert_eq!((solver.report().method, solver.report().device), (Method::Qr, target.device));

    // Rows of wild scales, columns of wild scales, a penalty, and one triangle.
    let mut triangle = parse::<f64>("2 . .; 1 3 .; . 1 4");
    triangle.symmetry = Some(Symmetry::Symmetric);
    let matrices = [". 2e-20 1e-20; 3 . 1; 1e20 4e20 .", "1e30 -1 .; -1 2 -1; . -1 2"].map(parse::<f64>);
    for a in matrices.into_iter().chain([triangle]) {
        let mut solver = by_qr(&a)?;
        assert_close(&solver.solve(&product(&a, &[1.0, 2.0, 3.0]))?, &[1.0, 2.0, 3.0]);
        assert_eq!((solver.report().rank, solver.report().device), (Some(3), target.device));
    }
    let x = by_qr(&parse("1e30 1 .; 1e30 . 1; . 1 1"))?.solve(&[3.0, 4.0, 5.0])?;
    assert_close(&[x[0] * 1e30, x[1], x[2]], &[1.0, 2.0, 3.0]);
    Ok(())
}

/// More columns than one pass takes, with gaps between them.
pub fn on_buffers(target: &Target) -> Outcome {
    let (a, context, cols) = (scattered(&incidence::<f64>(&patterns::chain(5), 1)), target.context(), 35);
    let (x, mut solver) = (Random(1).vector::<f64>(a.cols * cols), target.solver(&mapped(&a, |_, _, _| 1.0.into()))?);
    solver.refactor(&context.buffer(&a.values)?)?;
    let gapped =
        |v: &[f64], rows: usize| v.chunks(rows).flat_map(|v| v.iter().copied().chain([7.0])).collect::<Vec<_>>();
    let b = context.buffer(&gapped(&product(&a, &x), a.rows))?;
    let mut found = context.buffer(&vec![7.0; (a.cols + 1) * cols])?;
    let b = Columns::new(&b, a.rows, cols).with_stride(a.rows + 1);
    solver.solve_into(b, ColumnsMut::new(&mut found, a.cols, cols).with_stride(a.cols + 1))?;
    assert_close(&found.to_vec()?, &gapped(&x, a.cols));
    Ok(())
}

pub fn refused(target: &Target) -> Outcome {
    let a = rectangle::<f64>("1 .; 1 1; 1 2");
    let mut solver = target.solver(&a)?;
    assert_refused!(solver.solve(&[1.0, 2.0]), Error::Length { expected: 3, found: 2, .. });
    assert_refused!(solver.solve_as(Operation::Transpose, &[1.0; 3]), Error::Length { expected: 2, found: 3, .. });
    assert_refused!(
        solver.solve(&[1.0, f64::NAN, 4.0]),
        Error::NotFinite { operand: "right-hand side", row: 1, col: 0 }
    );
    assert_refused!(
        solver.refactor(&[1.0, 1.0, 1.0, f64::INFINITY, 2.0]),
        Error::NotFinite { operand: "matrix", row: 2, col: 0 }
    );
    assert_refused!(solver.solve(&[1.0, 2.0, 4.0]), Error::NotFinite { operand: "matrix", .. });
    solver.refactor(&a.values)?;
    assert_close(&solver.solve(&[1.0, 2.0, 4.0])?, &[5.0 / 6.0, 1.5]);

    assert_refused!(target.solver_with(&a, cholesky()), Error::NotSquare { rows: 3, cols: 2 });
    assert_bad_input(target.solver_with(&a, Options::new().rank_tolerance(f64::NAN)), "the rank's tolerance is NaN");
    let a = incidence::<f64>(&patterns::grid(4, 2), 1);
    let exact = target.solver_with(&a, Options::new().tolerance(0.0))?.solve(&Random(1).vector(a.rows));
    assert_refused!(exact, Error::Inaccurate { .. });
    Ok(())
}

fn dense_rows(target: &Target) -> Outcome {
    let with_full_rows = |size: usize| {
        let mut a = incidence::<f64>(&patterns::chain(size), 1);
        (0..size).for_each(|col| a.push(9, col, 1.0));
        (0..size / 2).for_each(|col| a.push(4, col, 1.0));
        a
    };
    // An empty column makes the rank deficient, so the rows cannot stay stretched.
    let mut a = with_full_rows(9000);
    a.cols += 1;
    let error = target.solver(&a)?.factorize().unwrap_err();
    assert!(
        matches!(&error, Error::Dense { lines: "rows", count: 2, first, longest: 9000, .. } if first == &[9, 4]),
        "{error}"
    );
    assert_bad_input::<()>(Err(error.counted_from_one()), "rows 10, 5");
    assert_bad_input(target.solver(&adjoint(&a))?.factorize(), "columns 9, 4");

    // Dense rows are accepted in a small matrix, and a dense column causes no fill at any size.
    let a = with_full_rows(70);
    check_fits(&mut target.solver(&a)?, Operation::Plain, &a, 1)?;
    let a = incidence::<f64>(&patterns::arrow(target.size(100, 20_000), 1), 1);
    let mut solver = target.solver(&a)?;
    check_fits(&mut solver, Operation::Plain, &a, 1)?;
    assert_eq!(solver.report().factor_entries, 2 * a.cols as u64 - 1);
    Ok(())
}

fn shared_analysis(target: &Target) -> Outcome {
    let (context, a) = (target.context(), incidence::<f64>(&patterns::grid(4, 2), 1));
    let analysis = Analysis::new(context, &context.upload(&a)?, &Ordering::MinimumDegree)?;
    assert!(analysis.permutation().len() == a.cols && analysis.flops() > 0.0);
    let other = incidence::<Complex64>(&patterns::grid(4, 2), 2);
    let mut solver = target.solver_with(&other, Options::new().analysis(&analysis))?;
    check_fits(&mut solver, Operation::Plain, &other, 1)?;
    assert_eq!((solver.report().analyses, solver.report().factor_entries), (0, analysis.factor_entries()));

    // An analysis for QR is of no use to the other methods, nor theirs to QR, so the solver makes its own.
    let a = definite::<f64>(&patterns::grid(4, 2), 1);
    for (from, to) in [(Method::Qr, Method::Cholesky), (Method::Cholesky, Method::Qr)] {
        let analysis = target.solver_with(&a, Options::new().method(from))?.analyse()?;
        let mut solver = target.solver_with(&a, Options::new().method(to).analysis(&analysis))?;
        check_recovers(&mut solver, Operation::Plain, &a)?;
        assert_eq!((solver.report().method, solver.report().analyses), (to, 1));
    }
    Ok(())
}

fn repeat_bits(target: &Target) -> Outcome {
    let a = incidence::<f64>(&patterns::grid(target.size(6, 60), 2), 1);
    let solve = |threads: usize| -> Outcome<_> {
        let context = target.builder().threads(threads).build()?;
        let mut solver = Solver::with_options(&context, &context.upload(&a)?, target.options())?;
        Ok((solver.solve(&Random(1).vector(a.rows))?, solver.report().residual_norm))
    };
    assert_eq!(solve(1)?, solve(3)?);
    Ok(())
}

fn no_other_uses(target: &Target) -> Outcome {
    let (a, by_qr) = (parse::<f64>("2 1; 1 3"), Options::new().method(Method::Qr));
    let mut solver = target.solver_with(&a, by_qr.clone())?;
    assert_bad_input(solver.inertia(), "QR");
    assert_bad_input(solver.determinant(), "QR");
    assert_bad_input(solver.enqueue_solve(&[4.0, 7.0], &mut [0.0; 2], 0), "QR");
    assert_bad_input(solver.enqueue_refactor(&a.values), "QR");
    assert_bad_input(BatchSolver::with_options(target.context(), &target.context().upload(&a)?, by_qr), "QR");

    let cpu = SparseContext::builder().device(Device::Cpu).build()?;
    let library = Options::new().engine(sparsefront::Engine::Cusolver);
    assert_bad_input(Solver::with_options(&cpu, &cpu.upload(&a)?, library), "needs a GPU");
    Ok(())
}

/// The entries of b differ hugely in size. Rounding errors from its large entries reach the rows of its tiny ones, and
/// no refinement removes them, so the check must allow for them.
fn decaying<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&rectangle::<T>("2 -2; . 3; -1 1"))?;
    assert_close(&solver.solve(&reals(&[1.0, 2e-30, 2e-30]))?, &reals(&[0.4, 0.0]));
    let mut solved = Tally::default();
    for seed in 0..seeds(target.size(10, 1000))? {
        let mut random = Random(seed);
        let (cols, more) = (2 + random.below(6), 1 + random.below(5));
        let mut a = Triplets::<T>::new(cols + more, cols);
        for _ in 0..a.rows * cols / 2 {
            a.push(random.below(cols + more), random.below(cols), real(random.below(7) as f64 - 3.0));
        }
        let svd = Svd::new(&a);
        let well_conditioned = svd.rank(1e-2) == cols;
        solved.record(well_conditioned);
        if !well_conditioned {
            continue;
        }
        let (mut solver, tiny) = (target.solver(&a)?, 0.1_f64.powi(10 + 5 * random.below(5) as i32));
        case(seed, || {
            [(Operation::Plain, a.rows), (Operation::Adjoint, cols)].into_iter().try_for_each(|(operation, len)| {
                let b: Vec<T> =
                    (0..len).map(|_| real((1 + random.below(3)) as f64 * [1.0, tiny][random.below(2)])).collect();
                let (x, b) = (widened(&solver.solve_as(operation, &b)?), widened(&b));
                let apart: Vec<_> = x.iter().zip(svd.solve(operation, cols, &b)).map(|(x, y)| x - y).collect();
                assert!(length(&apart) <= by_precision::<T>(1e-3, 1e-11) * length(&b), "{operation:?}: {apart:?}");
                Ok(())
            })
        })?;
    }
    solved.assert_share(0.75, "matrices were well enough conditioned to solve with");
    Ok(())
}
