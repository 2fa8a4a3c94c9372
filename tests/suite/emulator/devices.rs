//! The runtime's list of usable devices, and two GPUs at once.

use sparsefront::{Device, MemoryManager, SparseContext, runtime};

use super::{Scenario, add, in_child};
use crate::harness::probes::*;
use crate::support::*;

pub const SCENARIOS: &[Scenario] = &[
    ("two_gpus", two_gpus),
    ("one_solver_on_two_gpus", one_solver_on_two_gpus),
    ("tracker", tracker),
    ("variable", variable),
];

pub fn register(suite: &mut Suite) {
    for name in ["two_gpus", "one_solver_on_two_gpus", "tracker"] {
        add(suite, name, move || in_child(name, &[("EMULATOR_DEVICES", "2".as_ref())]));
    }
    add(suite, "device_variable", || {
        ["cpu", "cuda:0", "tpu"].into_iter().try_for_each(|name| in_child("variable", &[(VARIABLE, name.as_ref())]))
    });
}

const VARIABLE: &str = "SPARSEFRONT_DEVICE";

fn on(device: Device) -> sparsefront::Result<SparseContext> {
    SparseContext::builder().device(device).build()
}

fn two_gpus() -> Outcome {
    let (first, second) = (on(Device::Cuda(0))?, on(Device::Cuda(1))?);
    assert_ne!(first.raw_handles().unwrap().context, second.raw_handles().unwrap().context);
    let (a, mut x, mut y) = (first.upload(&parse::<f64>("3 1; 1 2"))?, first.zeros(2), second.zeros(2));
    Solver::new(&first, &a)?.solve_into(&[20.0, 15.0], &mut x)?;
    y.copy_from(&x)?;
    y.device_address()?;
    assert_eq!(MemoryManager::of_gpu(1).used(), 16);
    let mut solver = Solver::new(&second, &a)?;
    solver.solve_into(&y, &mut x)?;
    assert_eq!(solver.report().device, Device::Cuda(1));
    assert_close(x.as_slice()?, &[1.0, 2.0]);

    // The counters agree with what the driver saw.
    let (one, other) = (first.counters(), second.counters());
    assert_eq!(one.uploads + one.downloads + other.uploads + other.downloads, emulator_transfers() as u64);
    assert_eq!(one.synchronizations + other.synchronizations, emulator_waits() as u64);
    Ok(())
}

/// The emulator refuses a copy that is not a peer copy if it touches another GPU's memory.
fn one_solver_on_two_gpus() -> Outcome {
    let context = SparseContext::builder().gpus(&[1, 0]).build()?;
    for class in Class::all::<f64>() {
        let a = class.matrix::<f64>(&patterns::grid(9, 3), 1);
        let mut solver = Solver::new(&context, &context.upload(&a)?)?;
        check_solves(&mut solver, &a, 3)?;
        assert_no_recovery(&solver);
        let (report, used) = (solver.report(), [1, 0].map(|ordinal| MemoryManager::of_gpu(ordinal).used()));
        assert_eq!((report.device, report.memory_bytes_per_part.len()), (Device::Cuda(1), 2));
        assert!(
            report.memory_bytes_per_part.iter().zip(used).all(|(&part, used)| part <= used && used < part + 8192),
            "{used:?}"
        );
    }
    assert_eq!([0, 1].map(|ordinal| MemoryManager::of_gpu(ordinal).used()), [0, 0]);
    Ok(())
}

/// The GPU that an automatic context takes, found by where a buffer is allocated.
fn chosen() -> Outcome<Option<usize>> {
    let buffer = SparseContext::new()?.zeros::<f64>(1);
    buffer.device_address()?;
    Ok((0..2).find(|&ordinal| MemoryManager::of_gpu(ordinal).used() > 0))
}

fn obstacle(ordinal: usize) -> String {
    runtime::devices().swap_remove(1 + ordinal).obstacle.unwrap_or_default()
}

fn tracker() -> Outcome {
    let listed: Vec<_> = runtime::devices().into_iter().map(|status| (status.device, status.obstacle)).collect();
    assert_eq!(listed, [Device::Cpu, Device::Cuda(0), Device::Cuda(1)].map(|device| (device, None)));
    assert_eq!((emulator_primary_retains(), chosen()?), (0, Some(0)));

    runtime::disable_gpu(0);
    assert!(obstacle(0).contains("disabled"));
    assert_refused!(on(Device::Cuda(0)), Error::Unavailable(cause) if cause.contains("disabled"));
    assert_eq!(chosen()?, Some(1));

    // `synchronize` first pushes the context, so its second call to the driver is the wait itself.
    let second = on(Device::Cuda(1))?;
    emulator_fail_at(2);
    assert_refused!(second.synchronize(), Error::Device { .. });
    assert!(obstacle(1).contains("cuStreamSynchronize failed"));
    assert_eq!(chosen()?, None);
    on(Device::Cuda(1))?;
    runtime::enable_gpu(1);
    assert_eq!(chosen()?, Some(1));

    runtime::enable_gpu(0);
    for device in [Device::Cuda(1), Device::Cpu, Device::Auto] {
        runtime::force(device);
        assert_eq!((SparseContext::new()?.device(), on(Device::Cuda(0))?.device()), (device, Device::Cuda(0)));
    }
    Ok(())
}

fn variable() -> Outcome {
    match std::env::var(VARIABLE)?.parse() {
        Ok(device) => assert_eq!(SparseContext::new()?.device(), device),
        Err(_) => assert_bad_input(SparseContext::new(), "SPARSEFRONT_DEVICE names an unknown device 'tpu'"),
    }
    runtime::force(Device::Auto);
    assert_eq!(SparseContext::new()?.device(), Device::Auto);
    Ok(())
}
