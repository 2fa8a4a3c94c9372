//! Faults that users of other solvers have reported with indefinite and unsymmetric matrices.

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_routes:
        bad_scaling_without_diagonal, inertia_with_matching, shift_and_invert, stale_pivots, pivots_kept_while_they_serve,
    );
    each_class!(suite.on_routes, pivoted: penalty_with_pivoting);
    suite.on_routes("c32::frequency_sweep", &[], frequency_sweep::<sparsefront::Complex32>);
    suite.on_routes("c64::frequency_sweep", &[], frequency_sweep::<Complex64>);
}

fn bad_scaling_without_diagonal<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<T>(". 2e-20 1e-20; 3 . 1; 1e20 4e20 ."))?;
    check_gives(&mut solver, &[7e-20, 6.0, 9e20], &[1.0, 2.0, 3.0])?;
    let report = solver.report();
    assert!(report.rungs.scaling && report.rungs.matching && report.near_singular.is_none(), "{report:?}");
    target.assert_route(&solver);
    Ok(())
}

fn inertia_with_matching<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<T>(". 2 .; 2 . .; . . -5"))?;
    assert_eq!(solver.inertia()?, Inertia { positive: 1, negative: 2, zero: 0 });
    assert!(solver.report().rungs.matching);
    target.assert_route(&solver);
    Ok(())
}

fn shift_and_invert<T: Element>(target: &Target) -> Outcome {
    let a = parse::<T>("1 -1 .; -1 1 -1; . -1 1");
    let b = target.context().buffer(&reals::<T>(&[-1.0, -2.0, 1.0]))?;
    let mut x = target.context().buffer(&reals::<T>(&[0.0; 3]))?;
    // The diagonal is positive, so on fronts the automatic method tries Cholesky first, and the report counts that.
    let automatic = if target.is_left_looking() { 1 } else { 2 };
    for (options, factorizations) in [(Options::new().method(Method::Ldl), 1), (Options::new(), automatic)] {
        let mut solver = target.solver_with(&a, options)?;
        for _ in 0..target.size(50, 1000) {
            x.write(&reals(&[f64::NAN; 3]))?;
            solver.solve_into(&b, &mut x)?;
            assert_close(&x.to_vec()?, &reals(&[1.0, 2.0, 3.0]));
        }
        assert_eq!(solver.inertia()?, Inertia { positive: 2, negative: 1, zero: 0 });
        // The pivots of LU do not give the inertia, which then takes a factorization of its own.
        let factorizations = factorizations + u64::from(target.is_left_looking());
        assert_eq!((solver.report().factorizations, solver.report().analyses), (factorizations, 1));
        target.assert_route(&solver);
    }
    Ok(())
}

fn stale_pivots<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<T>("6 2; 3 5"))?;
    solver.factorize()?;
    solver.refactor(&reals(&[1e-18, 2.0, 3.0, 1e-18]))?;
    target.assert_route(&solver);
    check_gives(&mut solver, &[4.0, 3.0], &[1.0, 2.0])
}

fn pivots_kept_while_they_serve<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<T>("6 2; 3 5"))?;
    solver.factorize()?;
    solver.refactor(&reals(&[7.0, 2.0, 3.0, 5.0]))?;
    check_gives(&mut solver, &[11.0, 13.0], &[1.0, 2.0])?;
    assert_no_recovery(&solver);
    assert_eq!((solver.report().analyses, solver.report().factorizations), (1, 2));
    solver.refactor(&reals(&[0.0, 2.0, 3.0, 0.0]))?;
    target.assert_route(&solver);
    check_gives(&mut solver, &[4.0, 3.0], &[1.0, 2.0])
}

/// The matrix is positive definite at rest, and complex symmetric at any other frequency.
fn frequency_sweep<T: Element>(target: &Target) -> Outcome {
    let at_rest = parse::<T>("1 -1; -1 2");
    let mut solver = target.solver(&at_rest)?;
    for frequency in [0.0, 1.0, 2.0] {
        solver.refactor(&with_entry(&at_rest, (0, 0), Complex64::new(1.0, frequency)).values)?;
        let x = [2.0, 1.0].map(|x| T::from_complex(x / Complex64::new(1.0, 2.0 * frequency)));
        assert_close(&solver.solve(&reals(&[1.0, 0.0]))?, &x);
    }
    assert_eq!((solver.report().analyses, solver.report().method), (1, target.method(Method::Ldl)));
    target.assert_route(&solver);
    Ok(())
}

fn penalty_with_pivoting<T: Element>(target: &Target, class: Class) -> Outcome {
    let mut solver = target.solver_with(&parse::<T>("1e30 -1 .; -1 2 -1; . -1 2"), class.options())?;
    check_gives(&mut solver, &[1e30, 0.0, 4.0], &[1.0, 2.0, 3.0])?;
    assert_eq!((solver.report().method, solver.report().near_singular), (target.method(class.method()), None));
    target.assert_route(&solver);

    // The penalties arrive after the analysis.
    let free = class.matrix::<T>(&patterns::grid(9, 2), 1);
    let fixed = mapped(&free, |row, col, value| if row == col && row % 9 == 0 { 1e30.into() } else { value });
    let mut solver = target.solver(&free)?;
    solver.factorize()?;
    solver.refactor(&fixed.values)?;
    check_recovers(&mut solver, Operation::Plain, &fixed)?;
    assert_eq!(solver.report().near_singular, None);
    target.assert_route(&solver);
    Ok(())
}
