//! Fronts of every size class, and on both sides of each boundary between classes.

use sparsefront::Report;
use sparsefront::testing::{Tuning, tuned};

use crate::support::{patterns::Graph, *};

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_devices, all: small_fronts, tiled_fronts, fronts_in_strips, fronts_of_many_pivots, mesh_fronts);
    each_class!(suite.on_devices, pivoted: matched_fronts);
    each_class!(suite.on_gpu, all: forced_tiles, forced_library, reserved_nan);
    suite.on_devices("f64::singular_with_large_pivots", &[], singular_with_large_pivots);
}

/// Cuts every front into tiles, and makes triangular solves use many narrow inverses of diagonal blocks.
pub fn all_tiled() -> Tuning {
    Tuning { small_front: 0, small_solve: 0, inverse_tiles: 2, ..Tuning::default() }
}

/// Makes three or more right-hand sides use the kernels for groups of columns, however small the system.
pub fn wide(options: Options) -> Options {
    tuned(options, Tuning { narrow_entries: 0, ..Tuning::default() })
}

/// Makes every level of the tree use the kernels for levels with many fronts.
pub fn crowded() -> Tuning {
    Tuning { few_fronts: 0, busy_threads: 0, ..Tuning::default() }
}

/// For Cholesky, sends the update of each large front's contribution block to cuBLAS.
pub fn all_library() -> Tuning {
    Tuning { library_work: 1, library_rank: 1, always_library: true, ..Tuning::default() }
}

/// Factorizes twice, so that the second run starts from a used arena. It solves with A and with its transpose or
/// adjoint, for one column and for three.
fn check_twice<T: Element>(target: &Target, [first, second]: &[Triplets<T>; 2], options: Options) -> Outcome<Report> {
    let mut solver = target.solver_with(first, options)?;
    check_solves(&mut solver, first, 1)?;
    check_solves_as(&mut solver, Operation::Transpose, first, 1)?;
    solver.refactor(&second.values)?;
    check_solves(&mut solver, second, 3)?;
    if solver.report().method != Method::Cholesky {
        check_solves_as(&mut solver, Operation::Adjoint, second, 3)?;
    }
    let report = solver.report().clone();
    assert_eq!((report.device, report.analyses, report.factorizations), (target.device, 1, 2));
    Ok(report)
}

pub fn check_tuned<T: Element>(
    target: &Target,
    class: Class,
    graph: &Graph,
    ordering: Ordering,
    tuning: Tuning,
) -> Outcome {
    // The method is forced, since the smallest matrices would otherwise pass for those of a cheaper class.
    let options = class.options().ordering(ordering);
    let report = check_twice(
        target,
        &[1, 2].map(|seed| class.matrix::<T>(graph, seed)),
        tuned(options, Tuning { narrow_entries: 0, ..tuning }),
    )?;
    assert!(!report.rungs.matching, "matching may have changed the fronts");
    Ok(())
}

/// Each shape is the number of pivots and of update rows of a front.
fn check_fronts<T: Element>(target: &Target, class: Class, shapes: &[(usize, usize)], tuning: Tuning) -> Outcome {
    // On the emulator the element types share the shapes of the pivoted classes between them. Only two types can be
    // complex symmetric, and those kernels differ from the Hermitian ones in no index.
    let ways = if class == Class::Definite { 1 } else { target.size(4, 1) };
    let turn = by_precision::<T>(1.0, 0.0) as usize + 2 * usize::from(T::IS_COMPLEX);
    let turn = turn % ways.min(shapes.len());
    shapes.iter().skip(turn).step_by(ways).try_for_each(|&(pivots, updates)| {
        case(format!("{pivots} pivots, {updates} update rows"), || {
            check_tuned::<T>(target, class, &patterns::front(pivots, updates), Ordering::Natural, tuning)
        })
    })
}

/// Fronts one row under, at and over each boundary: as a root, with few update rows, and with many.
fn around(edges: &[usize]) -> Vec<(usize, usize)> {
    let sizes = edges.iter().flat_map(|&edge| edge - 1..=edge + 1);
    sizes.flat_map(|size| [0, 1 + size / 16, size * 2 / 3].map(|updates| (size - updates, updates))).collect()
}

/// The emulator takes every fourth shape, which still meets each boundary, each side of one and each kind of front.
fn thinned(target: &Target, shapes: Vec<(usize, usize)>) -> Vec<(usize, usize)> {
    shapes.into_iter().step_by(target.size(4, 1)).collect()
}

/// The CPU runs the same code for every element type, so one type is enough for the largest shapes.
fn shape_count<T: Element>(target: &Target, [emulated, quick, all]: [usize; 3]) -> usize {
    let plain_double = !T::IS_COMPLEX && T::EPSILON == f64::EPSILON;
    target.size(emulated, if target.name() == "cpu" && !plain_double { quick } else { all })
}

fn small_fronts<T: Element>(target: &Target, class: Class) -> Outcome {
    let shapes =
        [vec![(1, 1), (1, 15), (1, 32), (2, 62), (16, 33), (64, 3), (65, 3)], around(&[16, 32, 48, 64, 96])].concat();
    check_fronts::<T>(target, class, &shapes, Tuning::default())?;
    // The kernels for crowded levels, which differ from 17 to 48 rows.
    let shapes: Vec<_> =
        shapes.into_iter().filter(|(pivots, updates)| (17..=48).contains(&(pivots + updates))).collect();
    check_fronts::<T>(target, class, &shapes, crowded())
}

fn tiled_fronts<T: Element>(target: &Target, class: Class) -> Outcome {
    // Pivots and update rows that fill whole tiles or just miss.
    let mut shapes = vec![(64, 64), (63, 65), (65, 63), (128, 1), (129, 128)];
    // The two limits of a solve by one block: the panel's elements, and 320 rows and pivots together.
    let elements = Tuning::default().small_solve;
    let thin = elements / 320;
    for (pivots, updates) in [(32, elements / 32 - 32), (thin, 320 - 2 * thin)] {
        shapes.extend([(pivots, updates), (pivots, updates + 1)]);
    }
    shapes.extend(thinned(target, [around(&[128]), around(&[256]), around(&[320])].concat()));
    check_fronts::<T>(target, class, &shapes, Tuning::default())
}

/// A block of more than 512 update rows is stored in strips.
fn fronts_in_strips<T: Element>(target: &Target, class: Class) -> Outcome {
    let shapes = [(70, 513), (70, 512), (70, 511), (130, 600), (200, 1030)];
    check_fronts::<T>(target, class, &shapes[..shape_count::<T>(target, [1, 3, 5])], Tuning::default())
}

/// With more than 512 pivots, a triangular solve uses more than one inverted diagonal block.
fn fronts_of_many_pivots<T: Element>(target: &Target, class: Class) -> Outcome {
    let shapes = [(513, 0), (512, 0), (511, 3), (513, 70), (600, 130), (1100, 40)];
    check_fronts::<T>(target, class, &shapes[..shape_count::<T>(target, [1, 4, 6])], Tuning::default())
}

/// A mesh has levels that mix the size classes, and is large enough to fill a real GPU.
fn mesh_fronts<T: Element>(target: &Target, class: Class) -> Outcome {
    let side = if target.name() == "cuda" { 44 } else { target.size(10, 20) };
    check_tuned::<T>(target, class, &patterns::grid(side, 3), Ordering::NestedDissection, Tuning::default())
}

/// Most of the diagonal is missing, and for LU the rows are shuffled too.
fn matched_fronts<T: Element>(target: &Target, class: Class) -> Outcome {
    let fronts =
        [(9, 0), (20, 9), (63, 30), (65, 0), (131, 40)].map(|(p, u)| (patterns::front(p, u), Ordering::Natural));
    let mesh = (patterns::grid(target.size(7, 20), 3), Ordering::NestedDissection);
    for (graph, ordering) in fronts.into_iter().chain([mesh]) {
        let mut matrices = [1, 2].map(|seed| class.hollow::<T>(&graph, seed));
        if class == Class::General {
            let shuffle = Random(1).permutation(graph.size);
            matrices.iter_mut().flat_map(|a| &mut a.row_indices).for_each(|row| *row = shuffle[*row as usize] as _);
        }
        case(graph.size, || {
            let report = check_twice(target, &matrices, wide(Options::new().ordering(ordering)))?;
            assert!(report.rungs.matching && report.method == class.method(), "{report:?}");
            Ok(())
        })?;
    }
    Ok(())
}

fn forced_tiles<T: Element>(target: &Target, class: Class) -> Outcome {
    let mut shapes = vec![(1, 0), (2, 1), (17, 16), (64, 64), (129, 65), (193, 3), (257, 0)];
    shapes.extend(thinned(target, around(&[32, 64, 128])));
    check_fronts::<T>(target, class, &shapes, all_tiled())?;
    check_tuned::<T>(target, class, &patterns::family(11, 20, 3), Ordering::Natural, all_tiled())?;
    check_tuned::<T>(target, class, &patterns::grid(target.size(6, 20), 3), Ordering::NestedDissection, all_tiled())
}

fn forced_library<T: Element>(target: &Target, class: Class) -> Outcome {
    let shapes = [(97, 0), (64, 64), (65, 63), (129, 1), (200, 70), (70, 513), (513, 70), (200, 1030)];
    check_fronts::<T>(target, class, &shapes[..target.size(6, 8)], all_library())?;
    // More heavy fronts in a level than there are chains, some of them with no pivots.
    check_tuned::<T>(target, class, &patterns::family(11, 30, 100), Ordering::Natural, all_library())?;
    let everything = Tuning { small_front: 0, ..all_library() };
    check_tuned::<T>(target, class, &patterns::grid(target.size(6, 20), 3), Ordering::NestedDissection, everything)
}

/// A narrow solve waits for entries that have the bits of one NaN, so that NaN must never come out of a product.
fn reserved_nan<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = class.matrix::<T>(&patterns::grid(12, 2), 1);
    let reserved: T = bytemuck::pod_read_unaligned(&[0xff; 16][..size_of::<T>()]);
    let mut b = known_solution(&a, 1).1;
    b[5] = reserved;
    for tuning in [Tuning::default(), all_tiled()] {
        let mut solver = target.solver_with(&a, tuned(class.options(), tuning))?;
        assert_refused!(solver.solve(&b), Error::NotFinite { operand: "right-hand side", row: 5, col: 0 });
        check_solves(&mut solver, &a, 1)?;
    }
    Ok(())
}

/// L Lᵀ, for an L with ones on its diagonal and −2 under that, has pivots of 1 in their order and no large multiplier. Yet
/// its smallest eigenvalue is about 4⁻⁴⁰.
fn singular_with_large_pivots(target: &Target) -> Outcome {
    let pattern = whole(&definite::<f64>(&patterns::dense(40), 0));
    let a = mapped(&pattern, |row, col, _| match row.abs_diff(col) {
        0 if row == 0 => 1.0.into(),
        0 => 5.0.into(),
        1 => (-2.0).into(),
        _ => 0.0.into(),
    });
    let options = Class::Indefinite.options().ordering(Ordering::Natural);
    for tuning in [Tuning::default(), all_tiled()] {
        let mut solver = target.solver_with(&a, tuned(options.clone(), tuning))?;
        match solver.factorize() {
            Ok(()) => assert!(solver.report().near_singular.is_some(), "{:?}", solver.report()),
            refused => assert_refused!(refused, Error::Singular { .. }),
        }
    }
    Ok(())
}
