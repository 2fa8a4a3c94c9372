//! Kernels that start before those ahead of them end. Neither the emulator nor a sanitizer runs them that way.

use sparsefront::Complex32;
use sparsefront::testing::{Tuning, tuned};

use crate::harness::Stop;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.on_gpu("f64::overlap_keeps_the_bits", &[], overlap_keeps_the_bits::<f64>);
    suite.on_gpu("c32::overlap_keeps_the_bits", &[], overlap_keeps_the_bits::<Complex32>);
}

/// Successive rounds have different values and right-hand sides, so a kernel that reads too early finds those of
/// another system. The check is off, since refinement would repair that error.
fn overlap_keeps_the_bits<T: Element>(target: &Target) -> Outcome {
    if target.name() != "cuda" || sparsefront::gpus()?[0].capability < (9, 0) {
        return Err(Stop::Ignored("kernels overlap from compute capability 9.0".into()));
    }
    let methods = Class::all::<T>().map(|class| (class, class.method())).chain([(Class::General, Method::Qr)]);
    for (class, method) in methods {
        for graph in [patterns::grid(30, 2), patterns::grid(200, 2), patterns::grid(22, 3)] {
            let matrices = [1, 2].map(|seed| class.matrix::<T>(&graph, seed));
            let [mut early, mut in_turn] = [true, false].map(|overlap| {
                let tuning = Tuning { overlap, narrow_entries: 0, ..Tuning::default() };
                target.solver_with(&matrices[0], tuned(class.options().method(method).check(false), tuning))
            });
            for round in 0..24 {
                let cols = [1, 2, 9][round % 3];
                let b = Random(round as u64).vector::<T>(graph.size * cols);
                let [found, expected] = [&mut early, &mut in_turn].map(|solver| {
                    let solver = solver.as_mut().map_err(|error| error.clone())?;
                    solver.refactor(&matrices[round % 2].values)?;
                    solver.solve(Columns::new(&b, graph.size, cols))
                });
                assert!(bits(&found?) == bits(&expected?), "{method} of {} unknowns, round {round}", graph.size);
            }
        }
    }
    Ok(())
}
