//! The default precision, on cards that are slow in double precision and on those that are not.

use sparsefront::{Device, Krylov, MemoryManager, Places, Recovery, SparseContext, UpdatedSolver};

use super::placement::{LARGE, filling};
use super::{Scenario, add, gpu, in_child};
use crate::harness::heap::ALLOCATIONS;
use crate::support::*;

pub const SCENARIOS: &[Scenario] = &[
    ("fast_card", fast_card),
    ("slow_card", slow_card),
    ("unrefined_results", unrefined_results),
    ("many_solves", many_solves),
    ("no_room_for_double", no_room_for_double),
    ("double_is_for_the_cpu", double_is_for_the_cpu),
];

pub fn register(suite: &mut Suite) {
    for (&(name, _), ratio) in SCENARIOS.iter().zip(["2", "32", "64", "64", "64", "16"]) {
        add(suite, &format!("default_precision::{name}"), move || {
            in_child(name, &[("EMULATOR_DOUBLE_RATIO", ratio.as_ref())])
        });
    }
}

/// The size of a dense factor that gains by single precision on the emulated card, at a ratio of 64.
const GAINS: usize = 450;

fn is_mixed(target: &Target, size: usize, change: fn(Options) -> Options) -> Outcome<bool> {
    let (a, options) = filling(size);
    let mut solver = target.solver_with(&a, change(options))?;
    check_recovers(&mut solver, sparsefront::Operation::Plain, &a)?;
    assert!(!solver.report().rungs.double_precision);
    Ok(solver.report().mixed_precision)
}

fn fast_card() -> Outcome {
    assert!(!is_mixed(&gpu(), 570, |options| options)?);
    Ok(())
}

fn slow_card() -> Outcome {
    let target = gpu();
    assert!(is_mixed(&target, 570, |options| options)?);
    assert!(!is_mixed(&target, 100, |options| options)?);
    assert!(!is_mixed(&target, 570, |options| options.mixed_precision(false))?);
    assert!(!is_mixed(&target, 570, |options| options.allow_singular(true))?);
    assert!(!is_mixed(&target, 570, |options| options.best_effort(Recovery::Refinement))?);
    assert!(!is_mixed(&target, 570, |options| options.tolerance(1e-6).refine_above(1e-6))?);
    assert!(!is_mixed(&Target::new(Device::Cpu, false), 570, |options| options)?);
    Ok(())
}

type Call<'a> = &'a dyn Fn(&mut Solver<f64>) -> sparsefront::Result<Vec<f64>>;

/// Each call gives the bits that it gives in double precision, whether it comes after an analysis or after a solve.
fn unrefined_results() -> Outcome {
    let (target, (a, options)) = (gpu(), filling(GAINS));
    let (context, b) = (target.context(), known_solution(&a, 1).1);
    let (uploaded, on_gpu) = (context.upload(&a)?, context.buffer(&b)?);
    let mut saved = Vec::new();
    target.solver_with(&a, options.clone())?.save_factors(&mut saved)?;
    let calls: [Call<'_>; 7] = [
        &|solver| solver.determinant().map(|found| vec![found.log_modulus]),
        &|solver| solver.inverse(Places::At(&[(GAINS - 1, GAINS - 1)])),
        &|solver| solver.share()?.solve(&b),
        &|solver| solver.load_factors(&saved[..]).and_then(|()| solver.solve(&b)),
        &|solver| solver.enqueue_refactor(&a.values)?.wait().and_then(|()| solver.solve(&b)),
        &|solver| {
            let mut x = vec![0.0; GAINS];
            solver.enqueue_solve(&b, &mut x, 0)?.wait().map(|()| x)
        },
        &|solver| {
            let mut x = context.zeros(GAINS);
            Krylov::conjugate_gradients().tolerance(1e-13).max_steps(1).solve(&uploaded, solver, &on_gpu, &mut x)?;
            x.to_vec()
        },
    ];
    let mut double = target.solver_with(&a, options.clone().mixed_precision(false))?;
    for (number, call) in calls.into_iter().enumerate() {
        let mut solver = target.solver_with(&a, options.clone())?;
        solver.analyse()?;
        let has_factors = ![0, 3].contains(&number);
        if has_factors {
            solver.factorize()?;
            assert!(solver.report().mixed_precision);
        }
        assert_eq!(bits(&call(&mut solver)?), bits(&call(&mut double)?), "call {number}");
        let report = solver.report();
        assert_eq!((report.mixed_precision, report.rungs.double_precision), (false, has_factors), "call {number}");
    }

    let mut updated = UpdatedSolver::new(target.solver_with(&a, options)?)?;
    updated.solve(&b)?;
    updated.add(sparsefront::MatrixView::triplets(GAINS, 1, &[0], &[0], &[0.5]))?;
    updated.solve(&b)?;
    assert!(!updated.solver()?.report().mixed_precision);
    Ok(())
}

/// Solves alone end single precision once they have cost a factorization, and it does not return.
fn many_solves() -> Outcome {
    let (target, (a, options)) = (gpu(), filling(GAINS));
    let (mut solver, b) = (target.solver_with(&a, options)?, known_solution(&a, 1).1);
    let mut solves = 0;
    while solver.solve(&b).map(|_| solver.report().mixed_precision)? {
        solves += 1;
        assert!(solves < 20);
    }
    solver.refactor(&a.values)?;
    assert!(solves > 2 && !solver.report().mixed_precision && solver.report().rungs.double_precision);
    Ok(())
}

/// However many solves there are, factors that work are not given up for ones that would not fit.
fn no_room_for_double() -> Outcome {
    let (target, (a, options)) = (gpu(), filling(GAINS));
    let (mut solver, b) = (target.solver_with(&a, options)?, known_solution(&a, 1).1);
    solver.solve(&b)?;
    let memory = MemoryManager::of_gpu(0);
    memory.set_limit(Some(memory.used() + 4096));
    let mut x = b.clone();
    let [first, later] = [(); 2].map(|()| {
        let before = ALLOCATIONS.get();
        (0..20).try_for_each(|_| solver.solve_into(&b, &mut x)).map(|()| ALLOCATIONS.get() - before)
    });
    first?;
    assert_eq!((later?, solver.report().mixed_precision, solver.report().factorizations), (0, true, 1));
    Ok(())
}

/// Nor are they given up for ones that the automatic device would put on the CPU.
fn double_is_for_the_cpu() -> Outcome {
    let (context, (a, options)) = (SparseContext::new()?, filling(LARGE));
    let (uploaded, b) = (context.upload(&a)?, known_solution(&a, 1).1);
    for (options, device) in [(options.clone().mixed_precision(false), Device::Cpu), (options, Device::Cuda(0))] {
        let mut solver = Solver::with_options(&context, &uploaded, options)?;
        (0..50).try_for_each(|_| solver.solve(&b).map(drop))?;
        assert_eq!((solver.report().device, solver.report().factorizations), (device, 1));
    }
    Ok(())
}
