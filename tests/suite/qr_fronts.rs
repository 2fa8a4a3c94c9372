//! QR's fronts of every size class, and on both sides of each boundary between classes.

use sparsefront::testing::{Tuning, tuned};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: qr_shapes, qr_meshes);
    each_type!(suite.on_gpu: every_kernel_of_qr);
}

/// Factorizes twice, so that the second run starts from a used arena, and solves both the least-squares and the
/// least-norm problem. The first solves are unchecked, so that refinement cannot make up for wrong factors.
fn check<T: Element>(target: &Target, make: impl Fn(u64) -> Triplets<T>, options: Options) -> Outcome {
    let (first, second, options) = (make(1), make(2), options.method(Method::Qr));
    let mut solver = target.solver_with(&first, options.clone().check(false))?;
    check_fits(&mut solver, Operation::Plain, &first, 1)?;
    solver.refactor(&second.values)?;
    check_fits(&mut solver, Operation::Adjoint, &second, 1)?;

    let (wide, mut solver) = (adjoint(&first), target.solver_with(&adjoint(&first), options)?);
    check_fits(&mut solver, Operation::Plain, &wide, 2)?;
    check_fits(&mut solver, Operation::Transpose, &wide, 1)?;
    let report = solver.report();
    assert_eq!((report.device, report.analyses, report.factorizations), (target.device, 1, 1));
    assert!(
        report.backward_error.is_some_and(|error| error <= refinement_threshold::<T>()) && report.refinement_steps <= 1,
        "{report:?}"
    );
    Ok(())
}

fn natural() -> Options {
    Options::new().ordering(Ordering::Natural)
}

/// Each shape is a number of blocks, and their rows, own columns and shared columns.
fn qr_shapes<T: Element>(target: &Target) -> Outcome {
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
        // More children, and then more rows, than a single front can take.
        (20, [30, 20, 2]),
        (1, [2100, 3, 0]),
        (2, [600, 40, 30]),
        (2, [700, 300, 200]),
        (1, [30_000, 70, 0]),
    ];
    // On the emulator the element types share the shapes between them.
    let turn = by_precision::<T>(1.0, 0.0) as usize + 2 * usize::from(T::IS_COMPLEX);
    let (count, ways) = (if target.name() == "cuda" { 14 } else { target.size(12, 13) }, target.size(4, 1));
    shapes[..count].iter().skip(turn % ways).step_by(ways).try_for_each(|&(count, shape)| {
        case((count, shape), || check::<T>(target, |seed| blocks(count, shape, seed), natural()))
    })
}

/// Meshes have levels that mix the size classes and fronts with a staircase of zeros, and are large enough to fill a
/// real GPU.
fn qr_meshes<T: Element>(target: &Target) -> Outcome {
    let (plane, solid) = if target.name() == "cuda" { (200, 20) } else { (target.size(9, 50), target.size(4, 10)) };
    let dissected = Options::new().ordering(Ordering::NestedDissection);
    for graph in [patterns::grid(plane, 2), patterns::grid(solid, 3), patterns::chain(70).beside(patterns::diagonal(3))]
    {
        case(graph.size, || check::<T>(target, |seed| incidence(&graph, seed), dissected.clone()))?;
    }
    let all_blocked = tuned(dissected, Tuning { small_front: 0, ..Tuning::default() });
    check::<T>(target, |seed| incidence(&patterns::grid(target.size(5, 30), 2), seed), all_blocked)
}

/// Small and large fronts with children, several panels, long columns, and values that a kernel gathers.
fn every_kernel_of_qr<T: Element>(target: &Target) -> Outcome {
    check::<T>(target, |seed| scattered(&incidence(&patterns::arrow(150, 1), seed)), Options::new())?;
    check::<T>(target, |seed| blocks(3, [75, 35, 34], seed), natural())
}
