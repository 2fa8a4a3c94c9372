//! What the report says after each phase.

use std::time::Duration;

use sparsefront::Device;

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: report_follows_the_phases, report_has_the_true_errors);
    suite.alone(|suite| suite.on_devices("f64::analysis_sets_up", &[], analysis_sets_up));
}

fn report_follows_the_phases<T: Element>(target: &Target) -> Outcome {
    let a = definite::<T>(&patterns::dense(20), 1);
    let mut solver = target.solver_with(&a, cholesky())?;
    let new = solver.report();
    assert_eq!((new.analyses, new.factorizations, new.factor_entries, new.memory_bytes), (0, 0, 0, 0));
    assert_eq!((new.device, new.analyse_time, new.backward_error), (Device::Auto, Duration::ZERO, None));

    solver.analyse()?;
    solver.analyse()?;
    let analysed = solver.report().clone();
    assert_eq!((analysed.analyses, analysed.factorizations, analysed.factor_entries), (1, 0, 210));
    assert!(!analysed.analyse_time.is_zero() && analysed.factorize_time.is_zero());

    solver.factorize()?;
    solver.factorize()?;
    let factorized = solver.report().clone();
    assert_eq!((factorized.method, factorized.device, factorized.factorizations), (Method::Cholesky, target.device, 1));
    assert!(factorized.memory_bytes >= 210 * size_of::<T>() as u64);
    assert!(!factorized.factorize_time.is_zero() && factorized.solve_time.is_zero());
    assert_eq!((factorized.backward_error, factorized.near_singular), (None, None));

    check_solves(&mut solver, &a, 1)?;
    let solved = solver.report();
    assert!(solved.backward_error.is_some() && !solved.solve_time.is_zero());
    assert!(solved.memory_bytes >= factorized.memory_bytes);
    assert_eq!((solved.analyse_time, solved.factorize_time), (analysed.analyse_time, factorized.factorize_time));

    assert_refused!(solver.refactor(&mapped(&a, |_, _, value| -value).values), Error::NotPositiveDefinite { .. });
    let refused = solver.report();
    assert_eq!((refused.analyses, refused.factorizations, refused.backward_error), (1, 2, None));
    Ok(())
}

/// One unsymmetric entry leaves a residual far above rounding, so the report's errors must agree with our own. The
/// entry lies first in a short row and then in a long one, and only one column of b is not zero.
fn report_has_the_true_errors<T: Element>(target: &Target) -> Outcome {
    let symmetric = whole(&definite::<T>(&patterns::arrow(300, 1), 2));
    let step = 10.0 * T::EPSILON.sqrt();
    for place in [(299, 0), (0, 299)] {
        let a = mapped(&symmetric, |row, col, value| if (row, col) == place { value + step } else { value });
        let mut solver = target.solver_with(&a, cholesky().tolerance(0.1).refine_above(0.1))?;
        for (cols, loaded) in [(1, 0), (11, 9), (34, 2)] {
            let mut b = vec![real::<T>(0.0); a.rows * cols];
            b[loaded * a.rows..][..a.rows].copy_from_slice(&known_solution(&a, 1).1);
            let ours = backward_error(&a, &solver.solve(Columns::new(&b, a.rows, cols))?, &b);
            let report = solver.report();
            let agree = |theirs: Option<f64>, ours: f64| {
                theirs.is_some_and(|theirs| abs_diff_eq!(theirs / ours, 1.0, epsilon = 0.01))
            };
            assert!(agree(report.backward_error, ours.componentwise), "{report:?} against {ours:?}");
            assert!(agree(report.normwise_backward_error, ours.normwise), "{report:?} against {ours:?}");
        }
    }
    Ok(())
}

/// On a GPU, analysing sets the factors up for the uploaded values. Other values must not be mistaken for those.
fn analysis_sets_up(target: &Target) -> Outcome {
    for class in Class::all::<f64>() {
        let [first, second] = [1, 2].map(|seed| class.hollow::<f64>(&patterns::grid(5, 2), seed));
        let other = Class::General.matrix::<f64>(&patterns::dense(3), 1);
        let symmetric = mapped(&other, |row, col, _| if row == col { 4.0 } else { 1.0 }.into());
        for (uploaded, given) in
            [(&first, None), (&first, Some(&first)), (&first, Some(&second)), (&symmetric, Some(&other))]
        {
            let mut solver = target.solver(uploaded)?;
            solver.analyse()?;
            let (before, unfactorized) = (target.context().counters().uploaded_bytes, solver.report().factorizations);
            given.map_or_else(|| Ok(()), |given| solver.refactor(&given.values))?;
            solver.factorize()?;
            assert!(given.is_some() || target.context().counters().uploaded_bytes == before);
            check_recovers(&mut solver, Operation::Plain, given.unwrap_or(uploaded))?;
            assert_eq!((unfactorized, solver.report().factorizations), (0, 1));
        }
    }
    Ok(())
}
