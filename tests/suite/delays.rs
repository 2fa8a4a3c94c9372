//! Pivots that a GPU delays to the parent front, within the slack of its plan.

use sparsefront::testing::{Tuning, tuned};
use sparsefront::{Recovery, Report, market};

use crate::out_of_memory::Limit;
use crate::recovery::{natural, needs_threshold_pivoting, singular_tile};
use crate::support::{patterns::Graph, *};

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_gpu, pivoted: every_kernel_of_delays, delays_in_random_trees, enqueued_calls_with_slack);
    each_type!(suite.on_gpu: every_kernel_of_null_pivots, zeros_among_delayed_pivots);
    suite.on_gpu("f64::redundant_constraints", &[], |target| barrier_steps(target, 1, target.size(20, 200), 0.04));
    suite.on_gpu("f64::independent_constraints", &[], |target| barrier_steps(target, 0, target.size(8, 50), 0.0));
    suite.on_gpu("f64::raised_pivot_is_not_the_zero", &[], raised_pivot_is_not_the_zero);
    suite.alone(|suite| suite.on_gpu("out_of_memory::for_slack", &[], no_memory_for_slack));
}

#[track_caller]
fn assert_delayed(target: &Target, report: &Report) {
    assert!(report.rungs.delayed_pivots && report.device == target.device, "{report:?}");
}

fn check_backward_errors<T: Element>(solver: &mut Solver<T>, a: &Triplets<T>) -> Outcome {
    for (operation, cols) in OPERATIONS.into_iter().zip([1, 9, 2]) {
        let a = operated(a, operation);
        let b = known_solution(&a, cols).1;
        let error = backward_error(&a, &solver.solve_as(operation, Columns::new(&b, a.rows, cols))?, &b);
        assert!(error.relaxed <= tolerance::<T>(), "{operation:?}: {error:?}");
    }
    Ok(())
}

/// Half of the first tile's pivots are zero, which is more than the first slack takes. A milder matrix needs only
/// FGMRES, if recovery may go no further.
fn every_kernel_of_delays<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = needs_threshold_pivoting::<T>(class);
    let mut solver = target.solver_with(&a, natural(class).stay_on_gpu(true))?;
    check_backward_errors(&mut solver, &a)?;
    assert_delayed(target, solver.report());

    // Later values find the slack in place.
    let (before, next) = (solver.report().clone(), mapped(&a, |_, _, value| -3.0 * value));
    solver.refactor(&next.values)?;
    check_backward_errors(&mut solver, &next)?;
    assert_delayed(target, solver.report());
    assert_eq!(
        (solver.report().factorizations, solver.report().analyses),
        (before.factorizations + 1, before.analyses)
    );

    // It goes once some values have not needed it.
    let easy = mapped(&a, |row, col, value| if row == col { 4.0 * value } else { value });
    solver.refactor(&easy.values)?;
    assert_delayed(target, solver.report());
    solver.refactor(&easy.values)?;
    check_solves(&mut solver, &easy, 1)?;

    let mild = singular_tile::<T>(class, &[by_precision::<T>(4e-3, 6e-5)]);
    let mut solver = target
        .solver_with(&mild, natural(class).best_effort(Recovery::Fgmres).tolerance(by_precision::<T>(2e-6, 1e-12)))?;
    let b = Random(1).vector::<T>(mild.rows);
    assert!(backward_error(&mild, &solver.solve(&b)?, &b).relaxed <= tolerance::<T>());
    assert!(solver.report().rungs.fgmres && solver.report().device == target.device, "{:?}", solver.report());
    Ok(())
}

/// A graph whose fronts are of one tile or several, with few children or with more than one front can sum.
fn random_graph(seed: u64) -> Graph {
    let mut random = Random(seed);
    match seed % 4 {
        0 => patterns::grid(8 + 2 * random.below(4), 2),
        1 => patterns::family(10 + random.below(12), 2 * (1 + random.below(4)), 2 * (20 + random.below(30))),
        2 => patterns::front(2 * (10 + random.below(30)), 2 * (5 + random.below(15))),
        _ => patterns::dense(2 * (35 + random.below(40))).beside(patterns::grid(6, 2)),
    }
}

/// A solver that was analysed for a large diagonal, and values of the same pattern whose diagonal is tiny.
fn drifted<T: Element>(target: &Target, class: Class, seed: u64, slack: u32) -> Outcome<(Solver<T>, Triplets<T>)> {
    let graph = &random_graph(seed);
    let old = whole(&definite::<T>(graph, seed));
    // With a stronger link to a second unknown, which lies far from it in a dense front, each has a pivot to be found.
    let mut partners: Vec<usize> = (0..graph.size).collect();
    for &(row, col) in graph.edges.iter().rev() {
        if partners[row] == row && partners[col] == col {
            partners.swap(row, col);
        }
    }
    let new = mapped(&old, |row, col, value| {
        let value = if class == Class::ComplexSymmetric && row < col { value.conj() } else { value };
        let size = match (row == col, partners[row] == col) {
            (_, true) => 8.0,
            (true, _) => 1e-4,
            _ if class == Class::General && row < col => 0.1,
            _ => 0.2,
        };
        value / modulus(value) * size
    });
    let first = mapped(&new, |row, col, value| if row == col { 100.0.into() } else { value });
    let mut solver = target.solver_with(&first, tuned(natural(class), Tuning { slack, ..Tuning::default() }))?;
    solver.factorize()?;
    Ok((solver, new))
}

/// The spare unknowns change neither the solutions, nor the determinant, nor the inertia, even if they run out.
fn delays_in_random_trees<T: Element>(target: &Target, class: Class) -> Outcome {
    for (seed, slack) in (0..seeds(target.size(4, 12))?).flat_map(|seed| [(seed, 1), (seed, u32::MAX)]) {
        case((seed, slack), || {
            let (mut solver, a) = drifted::<T>(target, class, seed, slack)?;
            solver.refactor(&a.values)?;
            let dense = Dense::new(&a);
            assert_determinant(solver.determinant()?, dense.determinant(), by_precision::<T>(1e-2, 1e-9));
            if class == Class::Indefinite {
                assert_eq!(solver.inertia()?, dense.inertia());
            }
            if slack == 1 {
                return check_backward_errors(&mut solver, &a);
            }
            // With all the slack that it can use, the factors need no second try.
            let (x, b) = known_solution(&a, 1);
            assert_close(&solver.solve(&b)?, &x);
            check_backward_errors(&mut solver, &a)?;
            assert_delayed(target, solver.report());
            assert_eq!((solver.report().factorizations, solver.report().rungs.perturbation), (2, false));
            Ok(())
        })?;
    }
    Ok(())
}

fn enqueued_calls_with_slack<T: Element>(target: &Target, class: Class) -> Outcome {
    let hard = needs_threshold_pivoting::<T>(class);
    let mut solver = target.solver_with(&hard, natural(class))?;
    solver.factorize()?;
    assert_delayed(target, solver.report());

    // These values have zero pivots too, and are well conditioned.
    let a = singular_tile::<T>(class, &[0.5; 32]);
    let (expected, b) = known_solution(&a, 1);
    let (b, mut x) = (target.context().buffer(&b)?, target.context().zeros::<T>(a.rows));
    solver.enqueue_refactor(&a.values)?;
    solver.enqueue_solve(&b, &mut x, 2)?;
    solver.wait()?;
    assert_close(&x.to_vec()?, &expected);
    assert_eq!(solver.report().replaced_pivots, 0);
    Ok(())
}

/// A regular matrix that needs delays, beside floating meshes of either sign. Each mesh has one zero eigenvalue.
fn with_floating_meshes<T: Element>(meshes: usize, side: usize, seed: u64) -> (Triplets<T>, Inertia) {
    let (mut a, mut random) = (whole(&singular_tile::<T>(Class::Indefinite, &[0.5; 8])), Random(seed));
    let mut inertia = Inertia { zero: meshes, ..Dense::new(&a).inertia() };
    for mesh in 0..meshes {
        let (graph, first, sign) = (patterns::grid(side, 2), a.rows, if mesh % 2 == 0 { 1.0 } else { -1.0 });
        (a.rows, a.cols) = (first + graph.size, first + graph.size);
        for &(i, j) in &graph.edges {
            let weight = sign * random.between(0.5, 2.0);
            for (row, col, value) in [(i, i, weight), (j, j, weight), (i, j, -weight), (j, i, -weight)] {
                a.push(first + row, first + col, real(value));
            }
        }
        *if sign > 0.0 { &mut inertia.positive } else { &mut inertia.negative } += graph.size - 1;
    }
    (a, inertia)
}

/// Whether the GPU counted the zeros itself. It leaves them to the CPU if it had to replace one.
fn check_zeros<T: Element>(target: &Target, meshes: usize, side: usize, seed: u64) -> Outcome<bool> {
    let (a, inertia) = with_floating_meshes::<T>(meshes, side, seed);
    let mut solver = target.solver_with(&a, natural(Class::Indefinite))?;
    solver.factorize()?;
    let before = solver.report().clone();
    assert_eq!(solver.inertia()?, inertia);
    assert!(before.near_singular.is_some(), "{before:?}");
    Ok(before.rungs.delayed_pivots && solver.report().factorizations == before.factorizations)
}

fn every_kernel_of_null_pivots<T: Element>(target: &Target) -> Outcome {
    // The first mesh whose null pivot is not so small as to be replaced ends the search.
    for seed in 0..12 {
        if check_zeros::<T>(target, 1, 30, seed)? {
            return Ok(());
        }
    }
    panic!("the GPU never counted a zero");
}

fn zeros_among_delayed_pivots<T: Element>(target: &Target) -> Outcome {
    let mut on_gpu = Tally::default();
    for seed in 0..seeds(target.size(2, 8))? {
        case(seed, || check_zeros::<T>(target, 2, target.size(36, 60), seed).map(|counted| on_gpu.record(counted)))?;
    }
    on_gpu.assert_share(0.3, "were counted on the GPU");
    Ok(())
}

/// The lower triangle of [D Bᵀ; B 0]. B has small integers, and `free` independent rows followed by `redundant` sums of
/// those. D comes first among the values, and is the identity.
fn with_redundant_rows(unknowns: usize, [free, redundant]: [usize; 2], random: &mut Random) -> Triplets<f64> {
    let mut rows = vec![vec![0.0; unknowns]; free];
    for (at, row) in rows.iter_mut().enumerate() {
        // No later row has an entry as far left as this row's first.
        let first = at * unknowns / free;
        for col in [0, random.below(30), random.below(30), random.below(30)] {
            row[(first + col).min(unknowns - 1)] = (1 + random.below(8)) as f64 * random.pick(&[-1.0, 1.0]);
        }
    }
    for _ in 0..redundant {
        let (first, second) = (&rows[random.below(free)], &rows[random.below(free)]);
        rows.push(first.iter().zip(second).map(|(first, second)| first + 3.0 * second).collect());
    }
    let mut a = Triplets::new(unknowns + rows.len(), unknowns + rows.len());
    (0..unknowns).for_each(|k| a.push(k, k, 1.0));
    for (row, entries) in (unknowns..).zip(&rows) {
        (0..).zip(entries).filter(|(_, value)| **value != 0.0).for_each(|(col, &value)| a.push(row, col, value));
    }
    a.symmetry = Some(Symmetry::Symmetric);
    a
}

/// A null pivot may be delayed. Its zero then belongs to the spare unknown, and not to the pivot that was raised.
fn raised_pivot_is_not_the_zero(target: &Target) -> Outcome {
    let a = market::read_from(&include_bytes!("../../data/redundant-constraint.mtx")[..])?.into_triplets::<f64>()?;
    let mut solver = target.solver_with(&a, Options::new())?;
    assert_eq!(solver.inertia()?, Inertia { positive: 150, negative: 135, zero: 1 });
    assert_delayed(target, solver.report());
    assert!(solver.report().near_singular.is_some());
    Ok(())
}

/// Interior-point steps with `zero` redundant constraints. At least `share` of them have their inertia counted on the
/// GPU among delayed pivots.
fn barrier_steps(target: &Target, zero: usize, count: usize, share: f64) -> Outcome {
    let mut on_gpu = Tally::default();
    for seed in 0..seeds(count)? {
        case(seed, || {
            let mut random = Random(seed);
            // With more constraints than small entries of D, a regular matrix would be nearly singular too.
            let (positive, negative) = (150, random.pick(if zero > 0 { &[105, 135] } else { &[45, 75] }));
            let mut a = with_redundant_rows(positive, [negative, zero], &mut random);
            let powers: Vec<_> =
                (0..positive).map(|_| random.between(0.5, 1.0) * random.pick(&[-1.0, -1.0, 1.0])).collect();
            let mut solver = target.solver_with(&a, Options::new())?;
            for decades in [12.0, 1.0, 12.0, 3.0] {
                for (value, power) in a.values.iter_mut().zip(&powers) {
                    *value = random.between(0.5, 2.0) * 10_f64.powf(power * decades);
                }
                match solver.refactor(&a.values) {
                    Err(Error::Singular { .. }) if zero > 0 => continue,
                    outcome => outcome?,
                }
                let before = solver.report().clone();
                assert_eq!(solver.inertia()?, Inertia { positive, negative, zero }, "{decades} decades: {before:?}");
                on_gpu.record(before.rungs.delayed_pivots && solver.report().factorizations == before.factorizations);
            }
            Ok(())
        })?;
    }
    on_gpu.assert_share(share, "were counted on the GPU");
    Ok(())
}

fn no_memory_for_slack(target: &Target) -> Outcome {
    let a = needs_threshold_pivoting::<f64>(Class::Indefinite);
    let easy = mapped(&a, |row, col, value| if row == col { 4.0 * value } else { value });
    let mut solver = target.solver_with(&easy, natural(Class::Indefinite))?;
    check_solves(&mut solver, &easy, 1)?;
    let _limit = Limit::leaving(80_000);
    solver.refactor(&a.values)?;
    assert!(solver.report().rungs.threshold_pivoting && !solver.report().rungs.delayed_pivots, "{:?}", solver.report());
    check_backward_errors(&mut solver, &a)
}
