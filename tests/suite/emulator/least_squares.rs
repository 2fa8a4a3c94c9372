//! QR and the cuSOLVER engine, when calls fail or routines are missing.

use super::lifetime::{each_call_fails_in_turn, with_retry};
use super::placement::{LIBRARIES, libraries};
use super::{Scenario, add, gpu, in_child};
use crate::least_squares::rectangle;
use crate::support::*;

pub const SCENARIOS: &[Scenario] = &[
    ("each_call_of_qr_fails", || each_call_fails_in_turn(|errors| whole_life(&gpu(), "1 .; 1 1; 1 2", errors))),
    ("each_call_of_csrqr_fails", || {
        each_call_fails_in_turn(|errors| whole_life(&gpu().with_cusolver(), "1 .; 1 1; 1 2", errors))
    }),
    ("each_call_of_csrchol_fails", || {
        each_call_fails_in_turn(|errors| whole_life(&gpu().with_cusolver(), "4 1; 1 3", errors))
    }),
    ("deprecated_routines_are_gone", deprecated_routines_are_gone),
];

pub fn register(suite: &mut Suite) {
    for (name, _) in &SCENARIOS[..3] {
        add(suite, name, || in_child(name, &[]));
    }
    add(suite, "deprecated_routines_are_gone", || {
        let folder =
            libraries(LIBRARIES.map(|name| (name, name)).into_iter().chain([("libcusolver-future", "libcusolver")]))?;
        in_child("deprecated_routines_are_gone", &[("LD_LIBRARY_PATH", folder.path().as_os_str())])
    });
}

/// With the check off, nothing but the handling of a fault stands between it and a wrong answer.
fn whole_life(engine: &Engine, matrix: &str, errors: &mut usize) -> Outcome {
    let (a, context) = (rectangle::<f64>(matrix), with_retry(errors, || engine.builder().build())?);
    let uploaded = with_retry(errors, || context.upload(&mapped(&a, |_, _, value| value * 2.0)))?;
    let (mut solver, b) =
        (Solver::with_options(&context, &uploaded, engine.options().check(false))?, product(&a, &[2.0, 4.0]));
    assert_close(&with_retry(errors, || solver.solve(&b))?, &[1.0, 2.0]);
    with_retry(errors, || solver.refactor(&a.values))?;
    assert_close(&with_retry(errors, || solver.solve(&b))?, &[2.0, 4.0]);
    Ok(())
}

fn deprecated_routines_are_gone() -> Outcome {
    for (matrix, routine) in [("4 1; 1 3", "cusolverSpXcsrcholAnalysis"), ("1; 1", "cusolverSpXcsrqrAnalysis")] {
        let refused = gpu().with_cusolver().solver(&rectangle::<f64>(matrix))?.factorize();
        assert_refused!(refused, Error::Unavailable(cause) if cause.contains(routine) && cause.contains("deprecated"));
        gpu().solver(&rectangle::<f64>(matrix))?.factorize()?;
    }
    Ok(())
}
