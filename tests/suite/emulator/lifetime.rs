//! Everything made on the device is destroyed.

use sparsefront::testing::tuned;

use super::{Scenario, add, gpu, in_child};
use crate::fronts::all_library;
use crate::harness::probes::*;
use crate::support::*;

pub const SCENARIOS: &[Scenario] = &[
    ("contexts_share_the_primary", contexts_share_the_primary),
    ("nothing_outlives_its_owner", nothing_outlives_its_owner),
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
    let target = gpu();
    let a = definite::<f64>(&patterns::front(70, 40), 1);
    let uploaded = target.context().upload(&a)?;
    let (x, b) = known_solution(&a, 1);
    assert_close(&uploaded.multiply(&x)?, &b);
    let mut solver = Solver::with_options(target.context(), &uploaded, tuned(Options::new(), all_library()))?;
    solver.refactor(&a.values)?;
    [1, 2, 9, 33].into_iter().try_for_each(|cols| check_solves(&mut solver, &a, cols))?;
    assert!(emulator_live_objects() > 0);
    drop((target, uploaded, solver));
    assert_nothing_live();
    Ok(())
}
