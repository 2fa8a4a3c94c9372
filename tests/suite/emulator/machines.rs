//! Other cards, drivers and versions of NVRTC than the H100's.

use std::{env, ffi::OsStr, fs};

use sparsefront::{Device, Library, LibraryStatus, MemoryManager, SparseContext, gpus, runtime};

use super::placement::{LARGE, filling};
use super::{Scenario, add, gpu, in_child};
use crate::harness::probes::emulator_fail_at;
use crate::support::*;

/// Tells the child what an error is to say.
const MESSAGE: &str = "SPARSEFRONT_TEST_MESSAGE";

pub const SCENARIOS: &[Scenario] = &[
    ("solves", solves),
    ("is_refused", is_refused),
    ("unknown_status", unknown_status),
    ("slow_doubles", slow_doubles),
    ("one_pool", one_pool),
];

pub fn register(suite: &mut Suite) {
    add(suite, "code_for_each_card", code_for_each_card);
    add(suite, "programmatic_edges_need_their_driver", programmatic_edges);
    add(suite, "impossible_versions", impossible_versions);
    add(suite, "unknown_status", || in_child("unknown_status", &[("EMULATOR_FAILURE", "4242".as_ref())]));
    add(suite, "slow_doubles", || in_child("slow_doubles", &[("EMULATOR_DOUBLE_RATIO", "64".as_ref())]));
    add(suite, "integrated_gpu", || {
        in_child("one_pool", &[("EMULATOR_INTEGRATED", "1".as_ref()), ("EMULATOR_MEMORY", "1000000000000".as_ref())])
    });
}

/// Runs a scenario with this compute capability, driver and NVRTC, in the emulator's numbers, and gives the emulator's log.
fn on_machine(scenario: &str, machine: [&str; 3], more: &[(&str, &OsStr)]) -> Outcome<String> {
    let (log, names) = (tempfile::NamedTempFile::new()?, ["EMULATOR_CAPABILITY", "EMULATOR_DRIVER", "EMULATOR_NVRTC"]);
    let mut variables: Vec<_> = names.into_iter().zip(machine.map(OsStr::new)).collect();
    variables.push(("EMULATOR_LOG", log.path().as_os_str()));
    case(format!("{machine:?}"), || in_child(scenario, &[&variables, more].concat()))?;
    Ok(fs::read_to_string(log)?)
}

fn code_for_each_card() -> Outcome {
    let cache = tempfile::tempdir()?;
    let variables = [("SPARSEFRONT_CACHE", cache.path().as_os_str()), ("SPARSEFRONT_TEST_VERSION", "1".as_ref())];
    for (machine, architecture) in [
        (["70", "12000", "12040"], "sm_70"),
        (["89", "12020", "12040"], "sm_89"),
        (["89", "13000", "13000"], "sm_89"),
        (["120", "13000", "13000"], "sm_120"),
        (["120", "12080", "12040"], "compute_90"),
        (["130", "14000", "13000"], "compute_121"),
    ] {
        let log = on_machine("run_program", machine, &variables)?;
        assert!(log.contains(&format!("-arch={architecture}\n")), "{machine:?}: {log}");
    }
    Ok(())
}

fn solves() -> Outcome {
    let a = definite::<f64>(&patterns::grid(12, 2), 1);
    check_solves(&mut gpu().solver(&a)?, &a, 1)
}

fn programmatic_edges() -> Outcome {
    for (driver, expected) in [("12020", false), ("12030", true)] {
        assert_eq!(on_machine("solves", ["90", driver, "12040"], &[])?.contains("programmatic edge"), expected);
    }
    Ok(())
}

fn impossible_versions() -> Outcome {
    for (machine, message) in [
        (["61", "12040", "12040"], "its compute capability is 6.1, and 7.0 is needed"),
        (["80", "11080", "12040"], "the driver is for CUDA 11.8: update it"),
        (["80", "12040", "11080"], "NVRTC 11.8 is older than 12.0: run `pip install nvidia-cuda-nvrtc-cu12`"),
        (["80", "12040", "13000"], "NVRTC 13.0 is too new for a driver for CUDA 12.4: update the driver, or run"),
        (["70", "13000", "13000"], "is 7.0, and NVRTC 13.0 starts at 7.5: run `pip install nvidia-cuda-nvrtc-cu12`"),
        (
            ["100", "12020", "12040"],
            "NVRTC 12.4 has only PTX for compute capability 10.0, which a driver for CUDA 12.2",
        ),
    ] {
        on_machine("is_refused", machine, &[(MESSAGE, message.as_ref())])?;
    }
    Ok(())
}

fn is_refused() -> Outcome {
    let message = env::var(MESSAGE)?;
    assert_refused!(gpu().builder().build(), Error::Unavailable(cause) if cause.contains(&message));
    assert!(runtime::devices().remove(1).obstacle.is_some_and(|cause| cause.contains(&message)));
    assert_eq!(SparseContext::new()?.raw_handles(), None);
    Ok(())
}

fn unknown_status() -> Outcome {
    let context = gpu().builder().build()?;
    emulator_fail_at(2);
    let error = context.synchronize().unwrap_err();
    assert_eq!(error.to_string(), "cuStreamSynchronize failed: status 4242 of the NVIDIA driver");
    assert!(matches!(
        error,
        Error::Device { status: Some(LibraryStatus { library: Library::Driver, code: 4242, .. }), .. }
    ));
    Ok(())
}

/// A dense factor is faster on the CPU in double precision, and on the GPU in single or mixed.
fn slow_doubles() -> Outcome {
    fn device<T: Element>(a: &Triplets<T>, options: Options) -> Outcome<Device> {
        let context = SparseContext::new()?;
        let mut solver = Solver::with_options(&context, &context.upload(a)?, options)?;
        solver.factorize()?;
        Ok(solver.report().device)
    }
    let (a, options) = filling(LARGE);
    assert_eq!(device(&a, options.clone().mixed_precision(false))?, Device::Cpu);
    assert_eq!(device(&a, options.clone())?, Device::Cuda(0));
    assert_eq!(device(&a.cast::<f32>(), options)?, Device::Cuda(0));
    Ok(())
}

/// The driver claims a terabyte, but the GPU has only what the host has, and its need includes the host's.
fn one_pool() -> Outcome {
    assert!(gpus()?[0].integrated);
    let (target, (huge, options)) = (gpu(), filling(400_000));
    let refused = target.solver_with(&huge, options)?.factorize();
    assert_refused!(refused, Error::OutOfMemory { free: Some(free), .. } if free < 900_000_000_000);

    let (a, options) = filling(300);
    let mut solver = target.solver_with(&a, options)?;
    MemoryManager::of_gpu(0).set_limit(Some(100_000));
    let alone = solver.estimate(1)?.gpu_bytes;
    assert_refused!(solver.factorize(), Error::OutOfMemory { needed, .. } if needed > alone);
    Ok(())
}
