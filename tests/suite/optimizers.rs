//! What interior-point methods use: expected signs, best-effort answers, and an inertia that costs next to nothing.

use std::{fs, path::Path};

use sparsefront::{BatchSolver, Device, Recovery, Route, Schur, market};

use crate::recovery::{natural, needs_threshold_pivoting};
use crate::support::*;

#[allow(dead_code, reason = "the example's main function is not called")]
#[path = "../../examples/interior_point.rs"]
mod example;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: quasi_definite, wrong_signs, zero_block_is_regularized, queries_stay_on_the_device);
    each_type!(suite.on_devices: best_effort, best_effort_for_singular);
    suite.on_devices("f64::bad_signs_are_refused", &[], bad_signs_are_refused);
    suite.on_devices("f64::interior_point_example", &[], |target| {
        assert!(example::run(target.context(), target.size(2, 30))?.iter().any(|&height| height < 1e-6));
        Ok(())
    });
    let folder = suite.machine.matrices.join("kkt");
    suite.on_devices("public_kkt_systems", &[Need::Matrices], move |target| public_kkt_systems(target, &folder));
}

/// A quasi-definite matrix on a graph, and the signs of its pivots.
fn signed<T: Element>(graph: &patterns::Graph, seed: u64) -> (Triplets<T>, Vec<i8>) {
    let signs: Vec<i8> = (0..graph.size).map(|k| if k * k % 5 == 1 { -1 } else { 1 }).collect();
    let flip = |row: usize, col: usize, value: Complex64| if signs[row] + signs[col] < 0 { -value } else { value };
    (mapped(&definite(graph, seed), flip), signs)
}

/// A solver for each route that the target's device has.
fn on_each_route<T: Element>(target: &Target, a: &Triplets<T>, options: Options) -> Outcome<Vec<(Route, Solver<T>)>> {
    let routes = [Route::Fronts, Route::Simplicial].into_iter().take(1 + usize::from(target.device == Device::Cpu));
    let a = target.context().upload(a)?;
    routes.map(|route| Ok((route, Solver::with_options(target.context(), &a, options.clone().route(route))?))).collect()
}

fn quasi_definite<T: Element>(target: &Target) -> Outcome {
    for graph in [patterns::grid(7, 2), patterns::family(2, 30, 70), patterns::diagonal(0)] {
        let ((a, signs), (next, _)) = (signed::<T>(&graph, 1), signed::<T>(&graph, 2));
        for (route, mut solver) in on_each_route(target, &a, Options::new().quasi_definite(&signs, 1e-6))? {
            solver.factorize()?;
            solver.refactor(&next.values)?;
            let negative = signs.iter().filter(|&&sign| sign < 0).count();
            assert_eq!(solver.inertia()?, Inertia { positive: graph.size - negative, negative, zero: 0 });
            let report = solver.report();
            assert_eq!((report.method, report.route, report.device), (Method::Ldl, route, target.device));
            assert_eq!((report.replaced_pivots, report.regularized, report.rungs.names().count()), (0, false, 0));
            if graph.size > 0 {
                OPERATIONS.into_iter().try_for_each(|operation| check_solves_as(&mut solver, operation, &next, 3))?;
                assert_determinant(solver.determinant()?, Dense::new(&next).determinant(), 100.0 * tolerance::<T>());
                let (row, col, _) = next.iter().nth(5).expect("there are more entries");
                assert_refused!(
                    solver.refactor(&with_entry(&next, (row, col), f64::NAN.into()).values),
                    Error::NotFinite { .. }
                );
                solver.refactor(&a.values)?;
                check_solves(&mut solver, &a, 1)?;
            }
        }
    }
    Ok(())
}

/// The pivots are 4, 2 and 5, but the second is expected to be negative. Its replacement makes the third 5.5 + 2.
fn wrong_signs<T: Element>(target: &Target) -> Outcome {
    let a = parse::<T>("4 2 .; 2 3 1; . 1 5.5");
    let options = Options::new().quasi_definite(&[1, -1, 1], 0.5).ordering(Ordering::Natural);
    for (_, mut solver) in on_each_route(target, &a, options.clone())? {
        assert_eq!(solver.inertia()?, Inertia { positive: 2, negative: 1, zero: 0 });
        assert_determinant(
            solver.determinant()?,
            Determinant { sign: -Complex64::ONE, log_modulus: 15_f64.ln() },
            tolerance::<T>(),
        );
        assert_eq!((solver.report().replaced_pivots, solver.report().regularized), (1, true));
        // The answer is still that of the matrix itself.
        check_recovers(&mut solver, Operation::Plain, &a)?;
    }
    for (_, mut solver) in
        on_each_route(target, &parse::<T>("4 2; 1 -3"), Options::new().quasi_definite(&[1, -1], 1e-6))?
    {
        assert_refused!(solver.factorize(), Error::NotSymmetric { .. });
    }
    let context = target.context();
    let mut batch = BatchSolver::with_options(context, &context.upload(&a)?, options)?;
    batch.refactor(&a.values)?;
    assert_close(&batch.solve(&reals::<T>(&[6.0, 6.0, 6.5]))?, &reals(&[1.0; 3]));
    Ok(())
}

/// The constraint comes first, and its diagonal is not even stored.
fn zero_block_is_regularized<T: Element>(target: &Target) -> Outcome {
    let (a, size) = (parse::<T>(". 1 1; 1 2 .; 1 . 3"), T::EPSILON.sqrt());
    for (_, mut solver) in
        on_each_route(target, &a, Options::new().quasi_definite(&[-1, 1, 1], size).ordering(Ordering::Natural))?
    {
        check_recovers(&mut solver, Operation::Plain, &a)?;
        let report = solver.report();
        assert_eq!((report.replaced_pivots, report.factorizations, report.rungs.refinement), (1, 1, true));
    }
    Ok(())
}

fn bad_signs_are_refused(target: &Target) -> Outcome {
    let (a, signs) = (parse::<f64>("1 .; . -1"), |signs: &[i8], size| Options::new().quasi_definite(signs, size));
    assert_bad_input(target.solver_with(&a, signs(&[1], 1e-8)), "expected signs: expected 2, found 1");
    assert_bad_input(target.solver_with(&a, signs(&[1, 0], 1e-8)), "sign 1 is 0");
    assert_bad_input(target.solver_with(&a, signs(&[1, -1], f64::NAN)), "the regularization is NaN");
    assert_bad_input(target.solver_with(&a, signs(&[1, -1], 1e-8).method(Method::Lu)), "LDL");
    let (context, a) = (target.context(), target.context().upload(&a)?);
    assert_bad_input(Solver::with_options(context, &a, Options::new().route(Route::Simplicial)), "quasi-definite");
    assert_bad_input(Schur::with_options(context, &a, &[0], signs(&[1, -1], 1e-8)), "quasi_definite");
    Ok(())
}

/// After healthy factors, nothing of the size of the matrix is read back, and nothing is factorized.
fn queries_stay_on_the_device<T: Element>(target: &Target) -> Outcome {
    let graph = patterns::grid(target.size(16, 70), 2);
    for a in [definite::<T>(&graph, 1), signed(&graph, 1).0] {
        let context = target.builder().build()?;
        let mut solver = Solver::new(&context, &context.upload(&a)?)?;
        solver.refactor(&context.buffer(&a.values)?)?;
        let (before, report) = (context.counters(), solver.report().clone());
        let (inertia, determinant) = (solver.inertia()?, solver.determinant()?);
        let negative = a.iter().filter(|(row, col, value)| row == col && value.to_complex().re < 0.0).count();
        assert_eq!((inertia.negative, determinant.sign), (negative, real((-1_f64).powi(negative as i32))));
        assert!(context.counters().downloaded_bytes - before.downloaded_bytes <= 200_u64);
        assert_eq!(*solver.report(), report);
    }
    Ok(())
}

fn best_effort<T: Element>(target: &Target) -> Outcome {
    let a = needs_threshold_pivoting::<T>(Class::Indefinite);
    let (b, mut errors) = (Random(1).vector::<T>(a.rows), Vec::new());
    for limit in [Recovery::Refinement, Recovery::Fgmres, Recovery::Full] {
        let mut solver = target.solver_with(&a, natural(Class::Indefinite).best_effort(limit))?;
        let (x, full) = (solver.solve(&b)?, limit == Recovery::Full);
        let (report, error) = (solver.report(), backward_error(&a, &x, &b).relaxed);
        assert_eq!((report.rungs.fgmres && !full, report.rungs.threshold_pivoting), (limit == Recovery::Fgmres, full));
        assert_eq!((report.factorizations == 1, report.regularized), (!full, !full));
        // The mark is on every answer that fails, and the reported error is that of the x returned.
        assert!(if full { !report.best_effort } else { report.best_effort || limit == Recovery::Fgmres }, "{report:?}");
        assert!(report.best_effort || error <= tolerance::<T>());
        assert_abs_diff_eq!(report.backward_error.unwrap(), error, epsilon = 0.01 * error + T::EPSILON);
        errors.push(error);
    }
    assert!(errors[1] <= 1.01 * errors[0], "{errors:?}");

    // Refinement diverges with a pivot of the wrong sign, so the best answer is an early one.
    let (a, b) = (parse::<T>("4 2; 2 3"), reals::<T>(&[6.0, 5.0]));
    let options = Options::new().quasi_definite(&[1, -1], 0.5).ordering(Ordering::Natural);
    let first = target.solver_with(&a, options.clone().check(false))?.solve(&b)?;
    let mut solver = target.solver_with(&a, options.best_effort(Recovery::Refinement))?;
    let best = solver.solve(&b)?;
    assert!(
        backward_error(&a, &best, &b).relaxed <= backward_error(&a, &first, &b).relaxed && solver.report().best_effort
    );
    assert_refused!(solver.solve(&reals::<T>(&[f64::NAN, 1.0])), Error::NotFinite { .. });
    Ok(())
}

fn best_effort_for_singular<T: Element>(target: &Target) -> Outcome {
    let a = parse::<T>("1 2; 2 4");
    let mut solver = target.solver_with(&a, Options::new().best_effort(Recovery::Full))?;
    for (b, marked) in [([3.0, 0.0], true), ([3.0, 6.0], false)] {
        let x = solver.solve(&reals::<T>(&b))?;
        assert_eq!((solver.report().best_effort, solver.report().near_singular.is_some()), (marked, true));
        assert!(marked || backward_error(&a, &x, &reals(&b)).relaxed <= tolerance::<T>());
    }
    Ok(())
}

/// Steps of real interior-point runs, against the residuals and inertias of MUMPS and SSIDS.
fn public_kkt_systems(target: &Target, folder: &Path) -> Outcome {
    let manifest = fs::read_to_string(folder.join("MANIFEST.tsv"))?;
    let rows: Vec<Vec<&str>> = manifest.lines().skip(1).map(|line| line.split('\t').collect()).collect();
    assert_eq!(rows.len(), 31);
    for row in rows.iter().step_by(target.size(2, 1)) {
        case(row[0], || {
            let a = market::read(folder.join(format!("{}.mtx.gz", row[0])))?.into_triplets::<f64>()?;
            let b = market::read_columns(folder.join(format!("{}.rhs.gz", row[0])), a.rows)?
                .into_triplets::<f64>()?
                .to_dense()?;
            let mut solver = target.solver(&a)?;
            let left = product(&a, &solver.solve(&b)?).into_iter().zip(&b).map(|(ax, b)| (ax - b).powi(2));
            let residual = (left.sum::<f64>() / b.iter().map(|b| b * b).sum::<f64>()).sqrt();
            assert!(residual <= (100.0 * row[3].parse::<f64>()?).max(1e-10), "the residual is {residual:e}");

            let Inertia { positive, negative, zero } = solver.inertia()?;
            let agrees = |theirs: &&str| {
                let theirs: Vec<usize> = theirs.split(',').flat_map(str::parse).collect();
                // An eigenvalue at the level of rounding may have any sign in theirs.
                (positive..=positive + zero).contains(&theirs[0]) && (negative..=negative + zero).contains(&theirs[1])
            };
            assert!(row[1..3].iter().any(agrees), "the inertia is {positive}, {negative}, {zero}");
            assert!(zero == 0 || (zero == 1 && solver.reciprocal_condition()? <= 16.0 * f64::EPSILON));
            Ok(())
        })?;
    }
    Ok(())
}
