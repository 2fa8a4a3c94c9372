//! Where the automatic device puts a problem, and what happens when the GPU cannot be used.

use std::fs;

use sparsefront::{Device, SparseContext};

use super::{Scenario, add, gpu, in_child};
use crate::support::*;

pub const SCENARIOS: &[Scenario] = &[
    ("small", || solves_on(10, Device::Cpu)),
    ("large", || solves_on(LARGE, Device::Cuda(0))),
    ("one_off", one_off),
    ("short_of_memory", short_of_memory),
];

pub fn register(suite: &mut Suite) {
    add(suite, "small_problem_never_starts_cuda", || starts_cuda("small", false));
    add(suite, "large_problem_uses_the_gpu", || starts_cuda("large", true));
    add(suite, "one_small_solve_never_starts_cuda", || starts_cuda("one_off", false));
    add(suite, "short_of_memory", || in_child("short_of_memory", &[("EMULATOR_MEMORY", "2000000".as_ref())]));
    add(suite, "absent_ordinal", || {
        let context = SparseContext::builder().device(Device::Cuda(7)).build();
        assert_refused!(context, Error::Unavailable(cause) if cause.contains("there is no cuda:7"));
        Ok(())
    });
}

/// The size of a dense factor for which the automatic device prefers a GPU to one CPU thread.
pub const LARGE: usize = 1100;

/// A small matrix whose factor is dense.
pub fn filling(size: usize) -> (Triplets<f64>, Options) {
    (definite(&patterns::arrow(size, 1), 1), Options::new().ordering(Ordering::Natural).expected_factorizations(1000))
}

pub fn solves_on(size: usize, expected: Device) -> Outcome {
    let ((a, options), context) = (filling(size), SparseContext::builder().threads(1).build()?);
    let uploaded = context.upload(&a)?;
    let (x, b) = known_solution(&a, 1);
    assert_close(&uploaded.multiply(&x)?, &b);
    let mut solver = Solver::with_options(&context, &uploaded, options)?;
    solver.refactor(&context.buffer(&a.values)?)?;
    check_solves(&mut solver, &a, 1)?;
    assert_eq!(solver.report().device, expected);

    // Buffers follow the solver.
    let (b, mut found) = (context.buffer(&b)?, context.zeros(size));
    solver.solve_into(&b, &mut found)?;
    assert_eq!([b.is_on_gpu(), found.is_on_gpu()], [expected != Device::Cpu; 2]);
    assert_close(found.as_slice()?, &x);

    // And operations follow the buffers.
    let mut image = context.zeros(size);
    context.multiply(1.0, &uploaded, Operation::Plain, &found, 0.0, &mut image)?;
    assert_eq!(image.is_on_gpu(), expected != Device::Cpu);
    assert_close(image.as_slice()?, b.as_slice()?);
    Ok(())
}

/// A GPU is faster for these, but not by enough to repay its start in a few calls.
fn one_off() -> Outcome {
    let mesh = definite::<f64>(&patterns::grid(70, 2), 1);
    let circuit = mapped(&whole(&definite::<f64>(&patterns::chain(20_000), 1)), |row, col, value| {
        value / if row < col { 2.0 } else { 1.0 }
    });
    for a in [mesh, circuit, blocks(1, [160, 90, 0], 1)] {
        let context = SparseContext::new()?;
        let mut solver = Solver::new(&context, &context.upload(&a)?)?;
        solver.refactor(&a.values)?;
        solver.solve(&vec![1.0; a.rows])?;
        assert_eq!((solver.report().device, solver.report().moved_to_gpu), (Device::Cpu, false));
    }
    Ok(())
}

fn starts_cuda(scenario: &str, expected: bool) -> Outcome {
    let log = tempfile::NamedTempFile::new()?;
    in_child(scenario, &[("EMULATOR_LOG", log.path().as_os_str())])?;
    assert_eq!(fs::read_to_string(&log)?.contains("cuInit"), expected);
    Ok(())
}

fn short_of_memory() -> Outcome {
    solves_on(LARGE, Device::Cpu)?;
    let (target, (a, options)) = (gpu(), filling(LARGE));
    assert_refused!(target.solver_with(&a, options)?.factorize(), Error::OutOfMemory { memory: Memory::Device, .. });
    check_gives(&mut target.solver(&parse::<f64>("4"))?, &[2.0], &[0.5])
}
