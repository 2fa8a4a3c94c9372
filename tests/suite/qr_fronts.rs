//! QR's fronts of every kind, and on both sides of each edge between kinds.

use sparsefront::testing::{Tuning, tuned};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_engines: qr_shapes, qr_meshes);
    each_type!(suite.on_gpu: every_kernel_of_qr);
}

/// Factorizes twice, so that the second run starts from a used arena, and solves both problems. The first solves are
/// unchecked, so that no refinement makes up for the factors.
fn check<T: Element>(engine: &Engine, make: impl Fn(u64) -> Triplets<T>, options: Options) -> Outcome {
    let (first, second, options) = (make(1), make(2), options.method(Method::Qr));
    let mut solver = engine.solver_with(&first, options.clone().check(false))?;
    check_fits(&mut solver, Operation::Plain, &first, 1)?;
    solver.refactor(&second.values)?;
    check_fits(&mut solver, Operation::Adjoint, &second, 1)?;

    let (wide, mut solver) = (adjoint(&first), engine.solver_with(&adjoint(&first), options)?);
    check_fits(&mut solver, Operation::Plain, &wide, 2)?;
    check_fits(&mut solver, Operation::Transpose, &wide, 1)?;
    let report = solver.report();
    assert_eq!((report.device, report.analyses, report.factorizations), (engine.device, 1, 1));
    assert!(
        report.backward_error.is_some_and(|error| error <= accurate::<T>()) && report.refinement_steps <= 1,
        "{report:?}"
    );
    Ok(())
}

fn natural() -> Options {
    Options::new().ordering(Ordering::Natural)
}

/// Each shape is a number of blocks, and their rows, own columns and shared columns.
fn qr_shapes<T: Element>(engine: &Engine) -> Outcome {
    let shapes = [
        (1, [2, 1, 0]),
        // The most rows and columns of a small front.
        (1, [128, 64, 0]),
        (1, [129, 5, 0]),
        (1, [100, 65, 0]),
        // Panels that are full, and that just miss.
        (1, [150, 96, 0]),
        (1, [160, 97, 0]),
        // Fronts with fewer rows than columns, and with none to pass up.
        (9, [40, 20, 70]),
        (12, [20, 9, 30]),
        (3, [90, 33, 40]),
        // More children than a front takes, and more rows.
        (20, [30, 20, 2]),
        (1, [2100, 3, 0]),
        (2, [600, 40, 30]),
        (2, [700, 300, 200]),
        (1, [30_000, 70, 0]),
    ];
    // On the emulator the element types share the shapes between them.
    let turn = by_precision::<T>(1.0, 0.0) as usize + 2 * usize::from(T::IS_COMPLEX);
    let (count, ways) = (if engine.name() == "cuda" { 14 } else { engine.size(12, 13) }, engine.size(4, 1));
    shapes[..count].iter().skip(turn % ways).step_by(ways).try_for_each(|&(count, shape)| {
        case((count, shape), || check::<T>(engine, |seed| blocks(count, shape, seed), natural()))
    })
}

/// Levels that mix the kinds, with staircases, and on a real GPU fill it.
fn qr_meshes<T: Element>(engine: &Engine) -> Outcome {
    let (plane, solid) = if engine.name() == "cuda" { (200, 20) } else { (engine.size(9, 50), engine.size(4, 10)) };
    let dissected = Options::new().ordering(Ordering::NestedDissection);
    for graph in [patterns::grid(plane, 2), patterns::grid(solid, 3), patterns::chain(70).beside(patterns::diagonal(3))]
    {
        case(graph.size, || check::<T>(engine, |seed| incidence(&graph, seed), dissected.clone()))?;
    }
    let all_blocked = tuned(dissected, Tuning { small_front: 0, ..Tuning::default() });
    check::<T>(engine, |seed| incidence(&patterns::grid(engine.size(5, 30), 2), seed), all_blocked)
}

/// Small and large fronts with children, several panels, long columns, and values that a kernel gathers.
fn every_kernel_of_qr<T: Element>(engine: &Engine) -> Outcome {
    check::<T>(engine, |seed| scattered(&incidence(&patterns::arrow(150, 1), seed)), Options::new())?;
    check::<T>(engine, |seed| blocks(3, [75, 35, 34], seed), natural())
}
