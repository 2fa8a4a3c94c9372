//! The cuSOLVER engine: the tests that it shares with the native engine, and those of its own behaviour.

use sparsefront::{BatchSolver, MatrixType, Schur};

use crate::least_squares::rectangle;
use crate::support::*;

/// The tests that cuSOLVER is spared, since they solve for fewer equations than unknowns, rely on how the native
/// engine sets up, or need batches, pivots or its scaling.
const NOT_SHARED: &[&str] = &[
    "analysis_sets_up",
    "batch_of_cavities",
    "batch_of_periodic_bands",
    "damped_matrix_has_no_inertia",
    "decaying_right_sides",
    "empty_fits",
    "inertia_of_free_truss",
    "mesh_in_wild_units",
    "misleading_pivots",
    "queries_of_exactly_singular",
    "random_ranks",
    "rank_tolerance",
    "very_wide_and_deficient",
];

pub fn register(suite: &mut Suite) {
    suite.on_cusolver(NOT_SHARED, |suite| {
        let topics = [
            crate::reported_cases::register,
            crate::upload::register,
            crate::refactor::register,
            crate::refusals::register,
            crate::accuracy::register,
            crate::columns::register,
            crate::report::register,
            crate::shapes::register,
            crate::teardown::register,
            crate::least_squares::register,
            crate::rank::register,
            crate::hard_fits::register,
            crate::public_fits::register,
            crate::growth::register,
            crate::null_spaces::register,
        ];
        topics.into_iter().for_each(|register| register(suite));
        each_type!(suite.on_gpu: moves_on_to_qr, every_kernel);
        suite.on_gpu("f64::what_it_lacks", &[], what_it_lacks);
    });
}

fn moves_on_to_qr<T: Element>(target: &Target) -> Outcome {
    for (values, b) in [([1.0, 3.0, 3.0, 1.0], [7.0, 5.0]), ([4.0, 1.0, 2.0, 3.0], [6.0, 8.0])] {
        let mut solver = target.solver(&parse::<T>("5 2; 2 3"))?;
        check_gives(&mut solver, &[9.0, 8.0], &[1.0, 2.0])?;
        let report = solver.report();
        assert_eq!(
            (report.engine, report.method, report.device),
            (sparsefront::Engine::Cusolver, Method::Cholesky, target.device)
        );
        assert_abs_diff_eq!(solver.determinant()?.log_modulus, 11.0_f64.ln(), epsilon = tolerance::<T>());

        solver.refactor(&target.context().buffer(&reals::<T>(&values))?)?;
        assert_close(&solver.solve(&reals(&b))?, &reals(&[1.0, 2.0]));
        let report = solver.report();
        assert_eq!(
            (report.engine, report.method, report.device),
            (sparsefront::Engine::Cusolver, Method::Qr, target.device)
        );
        assert_eq!((report.analyses, report.factorizations), (2, 3));
    }
    let declared = Options::new().matrix_type(MatrixType::PositiveDefinite);
    assert_refused!(
        target.solver_with(&parse::<T>("1 3; 3 1"), declared)?.factorize(),
        Error::NotPositiveDefinite { .. }
    );
    Ok(())
}

fn every_kernel<T: Element>(target: &Target) -> Outcome {
    let a = definite::<T>(&patterns::grid(5, 2), 1);
    check_solves_as(&mut target.solver(&a)?, Operation::Transpose, &a, 3)?;
    let a = incidence::<T>(&patterns::grid(5, 2), 1);
    check_fits(&mut target.solver(&a)?, Operation::Plain, &a, 3)
}

fn what_it_lacks(target: &Target) -> Outcome {
    let a = parse::<f64>("5 2; 2 3");
    for method in [Method::Ldl, Method::Lu] {
        assert_bad_input(target.solver_with(&a, Options::new().method(method)), "only Cholesky and QR");
    }
    assert_bad_input(target.solver(&rectangle::<f64>("1 1 1; . 1 2"))?.solve(&[6.0, 8.0]), "has 2 for 3");
    let (context, options) = (target.context(), Options::new().engine(sparsefront::Engine::Cusolver));
    let a = context.upload(&a)?;
    assert_bad_input(BatchSolver::with_options(context, &a, options.clone()), "needs the default engine");
    assert_bad_input(Schur::with_options(context, &a, &[0], options), "needs the default engine");
    Ok(())
}
