//! Each step of recovery, on a matrix that is built to need it.

use sparsefront::testing::{Tuning, tuned};
use sparsefront::{Device, Report};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_devices, pivoted:
        perturbation, rematching, threshold_pivoting, stay_on_gpu, same_bits,
    );
    each_class!(suite.on_routes, pivoted: permuted_magnitudes, rescaled_values, rescaled_unknowns);
    // In single precision, a matrix that is near enough to singular for refinement to fail counts as near singular.
    for class in Class::pivoted::<f64>() {
        suite.on_devices(&format!("f64::fgmres::{}", class.name()), &[], move |e| fgmres::<f64>(e, class));
    }
    for class in Class::pivoted::<Complex64>() {
        suite.on_devices(&format!("c64::fgmres::{}", class.name()), &[], move |e| fgmres::<Complex64>(e, class));
        let name = format!("c64::found_pivots_are_kept::{}", class.name());
        suite.on_devices(&name, &[], move |target| found_pivots_are_kept(target, class));
    }
}

/// A regular matrix that is one front in natural order, and whose first tile is singular.
///
/// For each coupling c it holds the block [1 1 0; 1 1 c; 0 c 1], with its last row beyond that tile. The condition
/// number is about 1 / c², and no scaling or matching improves it.
pub fn singular_tile<T: Element>(class: Class, couplings: &[f64]) -> Triplets<T> {
    const TILE: usize = 64;
    let pattern = whole(&definite::<T>(&patterns::dense(TILE + couplings.len()), 0));
    let entry = |row: usize, col: usize| match (row.max(col), row.min(col)) {
        (i, j) if i == j || (i / 2 == j / 2 && i < 2 * couplings.len()) => 1.0,
        (i, j) if i >= TILE && j == 2 * (i - TILE) + 1 => couplings[i - TILE],
        _ => 0.0,
    };
    // Multiplying by these units is exact, so the tile stays singular.
    let unit = |at: usize| if T::IS_COMPLEX { Complex64::I } else { -Complex64::ONE }.powu(at as u32);
    mapped(&pattern, |row, col, _| {
        let right = match class {
            Class::General => unit(col / 2),
            Class::ComplexSymmetric => unit(col),
            _ => unit(col).conj(),
        };
        unit(row) * entry(row, col) * right
    })
}

/// A [`singular_tile`] whose couplings are so small and so varied that no iteration makes up for the perturbed pivots.
/// The matrix is still regular to working precision.
pub fn needs_threshold_pivoting<T: Element>(class: Class) -> Triplets<T> {
    let (largest, smallest) = (by_precision::<T>(2e-2, 1e-4), by_precision::<T>(3e-3, 1e-7));
    singular_tile(class, &(0..32).map(|k| largest * (smallest / largest).powf(k as f64 / 31.0)).collect::<Vec<_>>())
}

pub fn natural(class: Class) -> Options {
    class.options().ordering(Ordering::Natural)
}

/// Keeps a GPU from delaying pivots, so that it reaches the later steps as it does for fronts that can have no slack.
pub fn without_delays(options: Options) -> Options {
    tuned(options, Tuning { delays: false, ..Tuning::default() })
}

/// Solves with A, its transpose and its adjoint, with b and x on the host and in buffers. Each solve has a new solver,
/// whose report must be as `expected`.
fn check_recovery<T: Element>(
    target: &Target,
    a: &Triplets<T>,
    new_solver: &dyn Fn() -> Outcome<Solver<T>>,
    expected: &dyn Fn(&Report) -> bool,
) -> Outcome {
    for (operation, cols) in OPERATIONS.into_iter().zip([1, 3, 2]) {
        let (n, a) = (a.rows, operated(a, operation));
        let b = known_solution(&a, cols).1;
        let mut solver = new_solver()?;
        let x = solver.solve_as(operation, Columns::new(&b, n, cols))?;
        let error = backward_error(&a, &x, &b);
        assert!(error.relaxed <= tolerance::<T>(), "{operation:?}: {error:?}");
        assert!(expected(solver.report()), "{operation:?}: {:?}", solver.report());

        let (b_buffer, mut x_buffer) = (target.context().buffer(&b)?, target.context().buffer(&b)?);
        let mut solver = new_solver()?;
        solver.solve_into_as(operation, Columns::new(&b_buffer, n, cols), ColumnsMut::new(&mut x_buffer, n, cols))?;
        assert_eq!((x_buffer.to_vec()?, b_buffer.to_vec()?), (x, b));
        assert!(expected(solver.report()), "{operation:?} in buffers: {:?}", solver.report());
    }
    Ok(())
}

fn took(report: &Report, rungs: &[&str]) -> bool {
    report.rungs.names().eq(rungs.iter().copied())
}

fn perturbation<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = singular_tile::<T>(class, &[1.0, 0.75, 0.5]);
    check_recovery(target, &a, &|| Ok(target.solver_with(&a, natural(class))?), &|report| {
        took(report, &["scaling", "perturbation", "refinement"])
            && (report.device, report.factorizations, report.near_singular) == (target.device, 1, None)
    })
}

/// The perturbations, of 2⁻²⁶, are larger than c², so refinement diverges.
fn fgmres<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = singular_tile::<T>(class, &[6e-5, 4e-5, 2e-5]);
    check_recovery(target, &a, &|| Ok(target.solver_with(&a, without_delays(natural(class)))?), &|report| {
        took(report, &["scaling", "perturbation", "refinement", "fgmres"])
            && (report.device, report.factorizations) == (target.device, 1)
    })
}

/// Under the old scaling the new values look singular.
fn rematching<T: Element>(target: &Target, class: Class) -> Outcome {
    let graph = (0..30).fold(patterns::Graph::default(), |all, _| all.beside(patterns::dense(2)));
    let old = mapped(&whole(&definite::<T>(&graph, 0)), |row, col, _| if row == col { 2.0 } else { 1.0 }.into());
    let new = mapped(&old, |row, col, _| match (row % 2, col % 2) {
        (0, 0) => 0.0.into(),
        (1, 1) => 1.0.into(),
        _ => (by_precision::<T>(1e-8, 1e-20) / (1 + row / 2).pow(2) as f64).into(),
    });
    let new_solver = || -> Outcome<_> {
        let mut solver = target.solver_with(&old, class.options())?;
        solver.factorize()?;
        solver.refactor(&target.context().buffer(&new.values)?)?;
        Ok(solver)
    };
    check_recovery(target, &new, &new_solver, &|report| {
        let rungs = report.rungs;
        rungs.rematching && rungs.matching && !rungs.threshold_pivoting && report.near_singular.is_none()
    })?;
    let mut solver = new_solver()?;
    solver.refactor(&new.values)?;
    assert_no_recovery(&solver);
    assert_eq!((solver.report().device, solver.report().factorizations), (target.device, 4));
    Ok(())
}

/// Only the first of such values pay for threshold pivoting. Later ones follow the order that it found.
fn found_pivots_are_kept(target: &Target, class: Class) -> Outcome {
    let couplings: Vec<f64> = (0..32).map(|k| 3e-4 * 0.9_f64.powi(k)).collect();
    let a = singular_tile::<Complex64>(class, &couplings);
    let mut solver = target.solver_with(&a, without_delays(natural(class)))?;
    solver.factorize()?;
    let first = solver.report().clone();
    assert!(first.rungs.threshold_pivoting && first.near_singular.is_none(), "{first:?}");
    for round in 1..3 {
        let next = mapped(&a, |_, _, value| value * (1 + round) as f64);
        solver.refactor(&next.values)?;
        let b = known_solution(&next, 1).1;
        assert!(backward_error(&next, &solver.solve(&b)?, &b).relaxed <= tolerance::<f64>());
        assert_no_recovery(&solver);
        let Report { device, analyses, factorizations, .. } = *solver.report();
        assert_eq!(
            (device, analyses, factorizations),
            (target.device, first.analyses + 1, first.factorizations + round)
        );
        assert_determinant(solver.determinant()?, Dense::new(&next).determinant(), 1e-4);
    }
    Ok(())
}

fn threshold_pivoting<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = needs_threshold_pivoting::<T>(class);
    check_recovery(target, &a, &|| Ok(target.solver_with(&a, without_delays(natural(class)))?), &|report| {
        report.rungs.threshold_pivoting && (report.device, report.method) == (Device::Cpu, class.method())
    })?;

    // Easier values go back to the device.
    let mut solver = target.solver_with(&a, without_delays(natural(class)))?;
    solver.factorize()?;
    let easy = mapped(&a, |row, col, value| if row == col { 4.0 * value } else { value });
    solver.refactor(&target.context().buffer(&easy.values)?)?;
    check_solves(&mut solver, &easy, 1)?;
    assert_eq!(solver.report().device, target.device);
    Ok(())
}

/// `stay_on_gpu` forbids threshold pivoting to a solver on a GPU, and changes nothing for one on the CPU.
fn stay_on_gpu<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = needs_threshold_pivoting::<T>(class);
    let mut solver = target.solver_with(&a, without_delays(natural(class)).stay_on_gpu(true))?;
    let b = Random(1).vector::<T>(a.rows);
    match solver.solve(&b) {
        Ok(x) => {
            assert!(backward_error(&a, &x, &b).relaxed <= tolerance::<T>());
            assert!(target.device == Device::Cpu || solver.report().near_singular.is_some());
        }
        refused => assert_refused!(refused, Error::NeedsCpu { .. } if target.device != Device::Cpu),
    }
    let report = solver.report();
    assert_eq!((report.device, report.rungs.threshold_pivoting), (target.device, target.device == Device::Cpu));

    let mut solver = target.solver_with(&parse::<T>("1 1; 1 1"), natural(class).stay_on_gpu(true))?;
    let outcome = solver.solve(&reals(&[1.0, 0.0]));
    match target.device {
        Device::Cpu => assert_refused!(outcome, Error::Singular { .. }),
        _ => assert_refused!(outcome, Error::NeedsCpu { .. } | Error::Singular { .. }),
    }
    assert_eq!(solver.report().device, target.device);
    solver.refactor(&reals(&[1.0, 1.0, 1.0, -1.0]))?;
    check_gives(&mut solver, &[3.0, -1.0], &[1.0, 2.0])
}

/// Refactorizes with values far from the old ones, which may take recovery. A second refactorization with the same
/// values must then need none.
fn check_far_values<T: Element>(solver: &mut Solver<T>, new: &Triplets<T>) -> Outcome {
    solver.refactor(&new.values)?;
    check_recovers(solver, Operation::Plain, new)?;
    check_recovers(solver, Operation::Adjoint, new)?;
    let before = solver.report().clone();
    solver.refactor(&new.values)?;
    check_recovers(solver, Operation::Plain, new)?;
    // Perturbed pivots may stay for as long as refinement makes up for them.
    let after = solver.report();
    assert!(!(after.rungs.fgmres || after.rungs.rematching || after.rungs.threshold_pivoting), "{after:?}");
    assert_eq!((after.analyses, after.factorizations), (before.analyses, before.factorizations + 1));
    assert_eq!(after.near_singular, None);
    Ok(())
}

/// The large entries move from the diagonal to other tiles.
fn permuted_magnitudes<T: Element>(target: &Target, class: Class) -> Outcome {
    let n = 140;
    let old = whole(&class.matrix::<T>(&patterns::dense(n), 1));
    let old = mapped(&whole(&definite::<T>(&patterns::dense(n), 0)), {
        let dense = Dense::new(&old);
        move |row, col, _| dense.0[(row, col)]
    });
    for small in [1e-3, 1e-10, 1e-30, 0.0] {
        let new = mapped(&old, |row, col, value| if row + col == n - 1 { 100.0.into() } else { value * small });
        case(small, || {
            let mut solver = target.solver_with(&old, natural(class))?;
            solver.factorize()?;
            check_far_values(&mut solver, &new)?;
            target.assert_route(&solver);
            Ok(())
        })?;
    }
    Ok(())
}

fn rescaled_values<T: Element>(target: &Target, class: Class) -> Outcome {
    let old = class.hollow::<T>(&patterns::grid(12, 2), 2);
    let mut solver = target.solver(&old)?;
    solver.factorize()?;
    for factor in [1e30, 1e-30] {
        let new = mapped(&old, |_, _, value| value * factor);
        solver.refactor(&new.values)?;
        check_solves(&mut solver, &new, 1)?;
    }
    target.assert_route(&solver);
    Ok(())
}

/// Each unknown gets a scale of its own after the analysis, and must be right on it.
fn rescaled_unknowns<T: Element>(target: &Target, class: Class) -> Outcome {
    let old = class.hollow::<T>(&patterns::grid(12, 2), 2);
    let mut solver = target.solver(&old)?;
    solver.factorize()?;
    let (wild, mut random) = (by_precision::<T>(8.0, 30.0), Random(2));
    let scales: Vec<_> = (0..old.rows).map(|_| 10_f64.powf(random.between(-wild, wild))).collect();
    let rescaled = |v: &[T]| v.iter().zip(&scales).map(|(&v, &scale)| v * real::<T>(scale)).collect::<Vec<_>>();
    let (new, (x, b)) = (mapped(&old, |row, col, value| value * scales[row] * scales[col]), known_solution(&old, 1));
    for _ in 0..2 {
        solver.refactor(&new.values)?;
        assert_close(&rescaled(&solver.solve(&rescaled(&b))?), &x);
    }
    assert_no_recovery(&solver);
    target.assert_route(&solver);
    Ok(())
}

fn same_bits<T: Element>(target: &Target, class: Class) -> Outcome {
    let mesh = class.hollow::<T>(&patterns::grid(target.size(6, 14), 3), 3);
    for (a, options) in [
        (mesh, Options::new()),
        (singular_tile(class, &[0.5, by_precision::<T>(1e-2, 6e-5)]), natural(class)),
        (needs_threshold_pivoting(class), natural(class)),
    ] {
        let b = known_solution(&a, 3).1;
        let run = || -> Outcome<_> {
            let mut solver = target.solver_with(&a, options.clone())?;
            let first = solver.solve(Columns::new(&b, a.rows, 3))?;
            solver.refactor(&a.values)?;
            let alone = solver.solve(&b[..a.rows])?;
            solver.solve(Columns::new(&b[..2 * a.rows], a.rows, 2))?;
            assert!(bits(&solver.solve(&b[..a.rows])?) == bits(&alone), "a solve for two columns has changed the bits");
            Ok([first, solver.solve_as(Operation::Adjoint, &b[..a.rows])?].concat())
        };
        let first = run()?;
        for _ in 0..target.size(1, 3) {
            assert!(bits(&run()?) == bits(&first), "{} rows", a.rows);
        }
    }
    Ok(())
}
