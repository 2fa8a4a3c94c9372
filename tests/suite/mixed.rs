//! Factors in single precision, answers in double, and double factors when that fails.

use sparsefront::Route;

use crate::harness::heap::ALLOCATIONS;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    for class in Class::all::<f64>() {
        let name = format!("f64::every_kernel_mixed::{}", class.name());
        suite.on_devices(&name, &[], move |target| refines::<f64>(target, class, 4, [1, 2, 3]));
        let name = format!("f64::mixed_refines_many::{}", class.name());
        suite.on_devices(&name, &[], move |e| refines::<f64>(e, class, e.size(3, 40), [35, 2, 9]));
    }
    for class in Class::all::<Complex64>() {
        let name = format!("c64::every_kernel_mixed::{}", class.name());
        suite.on_devices(&name, &[], move |target| refines::<Complex64>(target, class, 4, [1, 2, 1]));
    }
    suite.on_devices("f32::mixed_changes_nothing", &[], changes_nothing);
    suite.on_devices("f64::mixed_saves_memory", &[], saves_memory);
    suite.on_devices("f64::mixed_takes_any_right_side", &[], any_right_side);
    suite.on_devices("f64::mixed_keeps_to_a_loose_tolerance", &[], loose_tolerance);
    suite.on_devices("f64::mixed_takes_a_point_source", &[], point_source);
    suite.on_devices("f64::mixed_gives_way_to_range", &[], gives_way_to_range);
    suite.on_devices("f64::mixed_leaves_singularity_to_double", &[], leaves_singularity_to_double);
    suite.on_devices("f64::mixed_finds_later_values_singular", &[], finds_later_values_singular);
    suite.on_gpu("f64::mixed_test_solve_joins_a_solve", &[], test_joins_a_solve);
    suite.on_devices("f64::mixed_survives_bad_values", &[], survives_bad_values);
    suite.on_devices("f64::mixed_queries_use_double", &[], queries_use_double);
}

fn mixed() -> Options {
    Options::new().mixed_precision(true)
}

#[track_caller]
fn assert_precision<T: Element>(solver: &Solver<T>, mixed: bool) {
    let report = solver.report();
    assert_eq!((report.mixed_precision, report.rungs.double_precision), (mixed, !mixed), "{report:?}");
}

fn refines<T: Element>(target: &Target, class: Class, side: usize, columns: [usize; 3]) -> Outcome {
    let graph = patterns::grid(side, 2);
    let [first, a] = [1, 2].map(|seed| scattered(&class.matrix::<T>(&graph, seed)));
    let mut solver = target.solver_with(&first, class.options().mixed_precision(true))?;
    solver.factorize()?;
    solver.refactor(&a.values)?;
    for (operation, cols) in OPERATIONS.into_iter().zip(columns) {
        let a = operated(&a, operation);
        let (x, b) = known_solution(&a, cols);
        let found = solver.solve_as(operation, Columns::new(&b, a.rows, cols))?;
        assert_close(&found, &x);
        assert!(backward_error(&a, &found, &b).componentwise <= refinement_threshold::<T>());
        assert!((1..=3).contains(&solver.report().refinement_steps), "{:?}", solver.report());
    }
    assert_precision(&solver, true);
    assert_eq!(solver.report().factorizations, 2);
    Ok(())
}

fn changes_nothing(target: &Target) -> Outcome {
    let a = definite::<f32>(&patterns::grid(4, 2), 1);
    let (mut solver, b) = (target.solver_with(&a, mixed())?, known_solution(&a, 1).1);
    assert_eq!(bits(&solver.solve(&b)?), bits(&target.solver(&a)?.solve(&b)?));
    assert!(!solver.report().mixed_precision && !solver.report().rungs.double_precision);

    let a = definite::<f64>(&patterns::grid(4, 2), 1);
    for options in [mixed().check(false).route(Route::Fronts), mixed().route(Route::LeftLooking)] {
        let mut solver = Solver::with_options(target.context(), &target.context().upload(&a)?, options)?;
        check_solves(&mut solver, &a, 1)?;
        assert!(!solver.report().mixed_precision);
    }
    Ok(())
}

/// The first row and column fill the whole factor.
fn saves_memory(target: &Target) -> Outcome {
    let a = definite::<f64>(&patterns::arrow(200, 1), 1);
    let [single, double] = [true, false].map(|mixed| -> Outcome<u64> {
        let mut solver = target.solver_with(&a, cholesky().ordering(Ordering::Natural).mixed_precision(mixed))?;
        solver.factorize()?;
        Ok(solver.report().memory_bytes)
    });
    assert!((single? as f64) < 0.6 * double? as f64);
    Ok(())
}

/// The unrefined x meets this tolerance, but its relative residual is large enough to suggest a singular matrix. One
/// step of refinement must settle that, without giving up single precision.
fn loose_tolerance(target: &Target) -> Outcome {
    let (a, b) = (springs(4, 0.01, 1), [1.0; 16]);
    let mut solver = target.solver_with(&a, mixed().tolerance(1e-5).refine_above(1e-5))?;
    let (x, mut enqueued) = (solver.solve(&b)?, [0.0; 16]);
    assert_precision(&solver, true);
    solver.enqueue_solve(&b, &mut enqueued, 3)?.wait()?;
    assert_eq!((bits(&enqueued), solver.report().refinement_steps), (bits(&x), 1));
    Ok(())
}

/// x falls below the range of single precision within a few nodes, as it does in a short time step from a point source.
fn point_source(target: &Target) -> Outcome {
    let a = springs(target.size(6, 12), 1e6, 1);
    let (mut solver, b) =
        (target.solver_with(&a, mixed())?, (0..a.rows).map(|k| f64::from(k == 0)).collect::<Vec<_>>());
    assert!(backward_error(&a, &solver.solve(&b)?, &b).relaxed <= refinement_threshold::<f64>());
    assert_precision(&solver, true);
    Ok(solver.enqueue_solve(&b, &mut vec![0.0; a.rows], 4)?.wait()?)
}

fn any_right_side(target: &Target) -> Outcome {
    let a = Class::Indefinite.hollow::<f64>(&patterns::grid(4, 2), 1);
    let (mut solver, (x, b)) = (target.solver_with(&a, mixed())?, known_solution(&a, 1));
    let scaled = |v: &[f64]| [1e-200, 0.0, 1e200].map(|scale| v.iter().map(|v| v * scale).collect::<Vec<_>>());
    let found = solver.solve(Columns::new(&scaled(&b).concat(), a.rows, 3))?;
    found.chunks(a.rows).zip(scaled(&x)).for_each(|(found, x)| assert_close(found, &x));
    assert_refused!(solver.solve(&[f64::NAN; 16]), Error::NotFinite { row: 0, .. });
    assert_precision(&solver, true);
    Ok(())
}

fn gives_way_to_range(target: &Target) -> Outcome {
    for (class, scale) in Class::all::<f64>().flat_map(|class| [(class, 1e60), (class, 1e-60)]) {
        case((class, scale), || {
            let a = class.matrix::<f64>(&patterns::grid(3, 2), 1);
            let (far, mut solver) = (mapped(&a, |_, _, value| value * scale), target.solver_with(&a, mixed())?);
            check_recovers(&mut solver, Operation::Plain, &a)?;
            assert_precision(&solver, true);
            for a in [&far, &a] {
                solver.refactor(&a.values)?;
                check_recovers(&mut solver, Operation::Plain, a)?;
                assert_precision(&solver, false);
                assert_eq!(solver.report().method, class.method());
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// A grid of springs of random stiffness, each node tied to the ground by `ground`.
pub fn springs(side: usize, ground: f64, seed: u64) -> Triplets<f64> {
    let (graph, mut random) = (patterns::grid(side, 2), Random(seed));
    let mut a = Triplets::new(graph.size, graph.size);
    (0..graph.size).for_each(|node| a.push(node, node, ground));
    for (i, j) in graph.edges {
        let k = random.between(0.5, 1.0);
        [(i, i, k), (j, j, k), (i, j, -k), (j, i, -k)].into_iter().for_each(|(row, col, k)| a.push(row, col, k));
    }
    a
}

/// The matrices are barely definite, singular and barely indefinite, and single precision cannot tell them apart. Each
/// b is in the range of its matrix, so refinement alone would pass all three. The outcome must be that of double
/// precision.
fn leaves_singularity_to_double(target: &Target) -> Outcome {
    for (seed, ground) in (0..target.size(1, 12) as u64).flat_map(|seed| [1e-10, 0.0, -1e-10].map(|g| (seed, g))) {
        for options in [cholesky(), Options::new(), Class::General.options()] {
            let a = springs(target.size(3, 12), ground, seed);
            let verdict = |options| -> Outcome<_> {
                let mut solver = target.solver_with(&a, options)?;
                let x = solver.solve(&known_solution(&a, 1).1).map(drop).map_err(|error| error.to_string());
                assert!(!solver.report().mixed_precision, "{seed} {ground}");
                Ok((x, solver.report().method, solver.report().near_singular))
            };
            let (from_mixed, from_double) = (verdict(options.clone().mixed_precision(true))?, verdict(options)?);
            assert_eq!(from_mixed, from_double, "{seed} {ground}");
            // Double precision solves both regular matrices, except that Cholesky refuses the indefinite one.
            let (outcome, method, _) = from_double;
            let solvable = ground > 0.0 || method != Method::Cholesky;
            assert!(ground == 0.0 || outcome.is_ok() == solvable, "{seed} {ground}: {outcome:?} by {method}");
        }
    }
    Ok(())
}

/// The first values are regular, and one pair of unknowns gives them a pivot so small that single precision's rounding on a
/// floating grid need not lower the weakest. b is in the range of each matrix.
fn finds_later_values_singular(target: &Target) -> Outcome {
    let matrix = |ground| {
        let mut a = springs(target.size(12, 40), ground, 1);
        let n = a.rows;
        (a.rows, a.cols) = (n + 2, n + 2);
        let pair = [(0, 0, 1.0), (1, 1, 1.0 + 0.5_f64.powi(17)), (0, 1, 1.0), (1, 0, 1.0)];
        pair.into_iter().for_each(|(row, col, value)| a.push(n + row, n + col, value));
        a
    };
    let (regular, found_by_solve) = (matrix(0.1), std::cell::Cell::new(0));
    for (ground, columns) in [(0.0, 1), (1e-10, 1), (-1e-10, 1), (0.0, 3), (6e-8, 1), (2e-7, 1), (2e-7, 3)] {
        let a = matrix(ground);
        let verdict = |mixed| -> Outcome<_> {
            let mut solver = target.solver_with(&regular, Options::new().mixed_precision(mixed))?;
            solver.solve(&known_solution(&regular, 1).1)?;
            assert_eq!(solver.report().mixed_precision, mixed);
            let b = known_solution(&a, columns).1;
            let refactored = solver.refactor(&a.values);
            let was_mixed = solver.report().mixed_precision;
            let x = refactored.and_then(|()| solver.solve(Columns::new(&b, a.rows, columns)));
            found_by_solve.set(found_by_solve.get() + usize::from(was_mixed && !solver.report().mixed_precision));
            assert!(ground > 1e-9 || !solver.report().mixed_precision, "{ground}");
            Ok((x.map(drop).map_err(|error| error.to_string()), solver.report().near_singular.is_some()))
        };
        assert_eq!(verdict(true)?, verdict(false)?, "{ground}");
    }
    // On a real GPU, which cases come to the postponed test depends on its rounding.
    assert!(found_by_solve.get() >= target.size(1, 0));
    Ok(())
}

/// Each pass ends with one read of its measures, so the reads count the passes.
fn test_joins_a_solve(target: &Target) -> Outcome {
    let (a, context) = (springs(6, 0.1, 1), target.builder().build()?);
    let (values, b) = (context.buffer(&a.values)?, context.buffer(&known_solution(&a, 1).1)?);
    let (uploaded, mut x) = (context.upload(&a)?, context.zeros(a.rows));
    for (options, postpones) in [(mixed(), true), (cholesky().mixed_precision(true), false)] {
        let mut solver = Solver::with_options(&context, &uploaded, options)?;
        solver.refactor(&values)?;
        solver.solve_into(&b, &mut x)?;
        let (expected, allocations, start) = (x.to_vec()?, ALLOCATIONS.get(), context.counters());
        solver.refactor(&values)?;
        let refactored = context.counters();
        solver.solve_into(&b, &mut x)?;
        assert_eq!(refactored.since(start).downloads == 1, postpones);
        assert_eq!(context.counters().since(refactored).downloads, u64::from(solver.report().refinement_steps) + 1);
        assert_eq!(ALLOCATIONS.get(), allocations);
        assert_close(&x.to_vec()?, &expected);
        solver.refactor(&values)?;
        solver.enqueue_solve(&b, &mut x, 3)?.wait()?;
        assert_precision(&solver, true);
    }
    Ok(())
}

/// Bad values are judged in double precision, and refusing them does not make the solver give up single precision.
fn survives_bad_values(target: &Target) -> Outcome {
    let a = parse::<f64>("4 1; 1 3");
    let mut solver = target.solver_with(&a, cholesky().mixed_precision(true))?;
    solver.factorize()?;
    assert_refused!(solver.refactor(&[4.0, 1.0, 1.0, f64::NAN]), Error::NotFinite { row: 1, col: 1, .. });
    assert_refused!(solver.refactor(&[4.0, 1.0, 1.000001, 3.0]), Error::NotSymmetric { .. });
    solver.refactor(&a.values)?;
    check_recovers(&mut solver, Operation::Plain, &a)?;
    assert_precision(&solver, true);
    assert_eq!(target.solver_with(&parse::<f64>(""), mixed())?.solve(&[])?, []);
    Ok(())
}

fn queries_use_double(target: &Target) -> Outcome {
    let a = Class::Indefinite.matrix::<f64>(&patterns::grid(4, 2), 1);
    let solver = || target.solver_with(&a, mixed());
    assert_eq!(solver()?.inertia()?, Dense::new(&a).inertia());
    assert_eq!(solver()?.reciprocal_condition()?, target.solver(&a)?.reciprocal_condition()?);
    let mut solver = solver()?;
    assert_determinant(solver.determinant()?, Dense::new(&a).determinant(), 1e-12);
    assert_precision(&solver, false);
    check_solves(&mut solver, &a, 1)
}
