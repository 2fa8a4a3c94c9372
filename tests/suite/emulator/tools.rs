//! Mixed precision, enqueued calls and Schur complements while the driver fails.

use std::env;

use sparsefront::{ErrorKind, Result, Schur};

use super::{Scenario, add, gpu, in_child};
use crate::harness::probes::*;
use crate::support::*;

pub const SCENARIOS: &[Scenario] = &[("tools_outlast_failing_calls", outlast_failing_calls)];

pub fn register(suite: &mut Suite) {
    add(suite, SCENARIOS[0].0, || in_child(SCENARIOS[0].0, &[]));
}

/// Whether a call worked. If not, the device must be to blame.
#[track_caller]
fn worked<R>(result: Result<R>) -> bool {
    result.inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Resource, "{error}")).is_ok()
}

/// It goes on after a failure, and whatever then claims to have worked must be right. It says whether all did.
fn whole_life() -> Result<bool> {
    let context = gpu().builder().build()?;
    let a = context.upload(&parse::<f64>("4 1; 1 3"))?;
    let (mut solver, mut x) =
        (Solver::with_options(&context, &a, Options::new().mixed_precision(true))?, context.zeros(2));
    let mut all = worked(solver.factorize());
    let refactored = worked(solver.enqueue_refactor(&[2.0, -1.0, -1.0, 5.0]));
    if refactored & worked(solver.enqueue_solve(&[0.0, 9.0], &mut x, 2)) & worked(solver.wait()) {
        assert_close(x.as_slice()?, &[1.0, 2.0]);
    } else {
        all = false;
    }
    all &= worked(solver.determinant().map(|found| assert_close(&[found.log_modulus.exp()], &[9.0])));

    let mut schur = Schur::new(&context, &a, &[1])?;
    all &= worked(schur.complement().map(|found| assert_close(found, &[2.75])));
    all &= worked(schur.condense(&[4.0, 3.0]).map(|found| assert_close(&found, &[2.0])));
    Ok(all)
}

fn outlast_failing_calls() -> Outcome {
    assert!(whole_life()?);
    let before = emulator_calls();
    assert!(whole_life()?);
    let (calls, mut failures) = (emulator_calls() - before, 0);
    let tries: i64 = env::var("SPARSEFRONT_SEEDS").map_or(Ok(100), |count| count.parse())?;
    for call in (1..=calls).step_by(((calls / tries.max(1)) | 1) as usize) {
        case(format!("call {call} of {calls}"), || {
            emulator_fail_at(call);
            let life = whole_life();
            failures += usize::from(!(worked(life.clone()) && life.is_ok_and(|all| all)));
            emulator_fail_at(0);
            assert_eq!((emulator_live_objects(), emulator_primary_retains()), (0, 0), "live objects and retains");
            Ok(())
        })?;
    }
    assert!(failures > 0, "no failure was ever reported");
    Ok(())
}
