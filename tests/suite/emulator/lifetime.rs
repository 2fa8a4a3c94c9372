//! Everything made on the device is destroyed, even when calls fail.

use sparsefront::{ErrorKind, MemoryManager, testing::tuned};

use super::{Scenario, add, gpu, in_child};
use crate::fronts::all_library;
use crate::harness::probes::*;
use crate::support::*;

pub const SCENARIOS: &[Scenario] = &[
    ("contexts_share_the_primary", contexts_share_the_primary),
    ("nothing_outlives_its_owner", nothing_outlives_its_owner),
    ("each_call_fails_in_turn", || each_call_fails_in_turn(whole_life)),
    ("each_call_on_buffers_fails_in_turn", || each_call_fails_in_turn(life_of_buffers)),
];

pub fn register(suite: &mut Suite) {
    for (name, _) in SCENARIOS {
        add(suite, name, || in_child(name, &[]));
    }
}

#[track_caller]
fn assert_nothing_live() {
    assert_eq!((emulator_live_objects(), emulator_primary_retains()), (0, 0), "live objects and retains");
}

fn contexts_share_the_primary() -> Outcome {
    let (first, second) = (gpu().builder().build()?, gpu().builder().build()?);
    assert_eq!(emulator_primary_retains(), 2);
    assert_eq!(first.raw_handles().unwrap().context, second.raw_handles().unwrap().context);
    drop(first.new_stream()?);
    assert_eq!(emulator_primary_retains(), 2);
    let (a, b) = (first.upload(&parse::<f64>("3 1; 1 2"))?, first.buffer(&[5.0, 5.0])?);
    let mut solver = Solver::new(&second, &a)?;
    drop((first, a));
    assert_close(&solver.solve(&b)?, &[1.0, 2.0]);
    drop((second, solver, b));
    assert_nothing_live();
    Ok(())
}

fn nothing_outlives_its_owner() -> Outcome {
    let engine = gpu();
    let a = definite::<f64>(&patterns::front(70, 40), 1);
    let uploaded = engine.context().upload(&a)?;
    let (x, b) = known_solution(&a, 1);
    assert_close(&uploaded.multiply(&x)?, &b);
    let mut solver = Solver::with_options(engine.context(), &uploaded, tuned(Options::new(), all_library()))?;
    solver.refactor(&a.values)?;
    [1, 2, 9, 33].into_iter().try_for_each(|cols| check_solves(&mut solver, &a, cols))?;
    assert!(emulator_live_objects() > 0);
    drop((engine, uploaded, solver));
    assert_nothing_live();
    Ok(())
}

/// Only one call fails in a run, so a step that reports it must work when it is tried again.
#[track_caller]
pub fn with_retry<R>(errors: &mut usize, mut step: impl FnMut() -> sparsefront::Result<R>) -> Outcome<R> {
    match step() {
        Ok(result) => Ok(result),
        Err(error) => {
            assert_eq!(error.kind(), ErrorKind::Resource, "{error}");
            *errors += 1;
            Ok(step()?)
        }
    }
}

fn whole_life(errors: &mut usize) -> Outcome {
    let mut lower = parse::<f64>("4 .; 1 3");
    lower.symmetry = Some(Symmetry::Symmetric);
    let context = with_retry(errors, || gpu().builder().build())?;
    let a = with_retry(errors, || context.upload(&lower))?;
    assert_eq!(with_retry(errors, || a.multiply(&[1.0, 2.0]))?, [6.0, 7.0]);
    // With the check off, nothing but the handling of the fault stands between it and a wrong answer.
    for check in [true, false] {
        let mut solver = Solver::with_options(&context, &a, Options::new().check(check))?;
        with_retry(errors, || solver.factorize())?;
        assert_close(&with_retry(errors, || solver.solve(&[6.0, 7.0]))?, &[1.0, 2.0]);
        with_retry(errors, || solver.refactor(&[2.0, -1.0, 5.0]))?;
        let b = with_retry(errors, || context.buffer(&[0.0, 9.0]))?;
        assert_close(&with_retry(errors, || solver.solve(&b))?, &[1.0, 2.0]);
    }
    Ok(())
}

/// No step changes its own input, so each can be tried again.
fn life_of_buffers(errors: &mut usize) -> Outcome {
    let first = with_retry(errors, || gpu().builder().build())?;
    let (mut second, entries) = (first.clone(), parse::<f64>("0 0; 0 0"));
    second.set_stream(&with_retry(errors, || first.new_stream())?)?;
    let (mut a, mut x) = (with_retry(errors, || first.upload(&entries))?, first.buffer(&[3.0, 4.0])?);
    let (mut y, mut length, values) = (first.zeros(2), first.scalar(), first.buffer(&[1.0, 2.0, 0.0, 1.0])?);
    with_retry(errors, || x.pin())?;
    with_retry(errors, || first.norm(&x, &mut length))?;
    with_retry(errors, || a.set_values(&values))?;
    with_retry(errors, || second.multiply(&length, &a, Operation::Transpose, &x, 0.0, &mut y))?;
    with_retry(errors, || y.resize(3))?;
    assert_eq!(with_retry(errors, || y.to_vec())?, [15.0, 50.0, 0.0]);
    Ok(())
}

pub fn each_call_fails_in_turn(life: fn(&mut usize) -> Outcome) -> Outcome {
    let mut errors = 0;
    // The first run also compiles, which later ones do not.
    life(&mut errors)?;
    let before = emulator_calls();
    life(&mut errors)?;
    let calls = emulator_calls() - before;
    assert_eq!(errors, 0);
    for call in 1..=calls {
        case(format!("call {call} of {calls}"), || {
            emulator_fail_at(call);
            life(&mut errors)?;
            emulator_fail_at(0);
            assert_nothing_live();
            assert_eq!(MemoryManager::of_gpu(0).used(), 0);
            Ok(())
        })?;
    }
    assert!(errors > 0, "no failure was ever reported");
    Ok(())
}
