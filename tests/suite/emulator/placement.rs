//! Where the automatic device puts a problem, and what happens when the GPU cannot be used.

use std::{env, fs};

use sparsefront::{Device, SparseContext};

use super::{Scenario, add, gpu, in_child};
use crate::harness::{Stop, probes::library_is_present};
use crate::least_squares::rectangle;
use crate::support::*;

const LIBRARIES: [&str; 4] = ["libcuda", "libnvrtc", "libcublas", "libcusparse"];

/// Tells the child which library it lacks.
const LEFT_OUT: &str = "SPARSEFRONT_TEST_LEFT_OUT";

pub const SCENARIOS: &[Scenario] = &[
    ("small", || solves_on(10, Device::Cpu)),
    ("large", || solves_on(LARGE, Device::Cuda(0))),
    ("one_off", one_off),
    ("short_of_memory", short_of_memory),
    ("library_left_out", library_left_out),
    ("deprecated_routines_are_gone", deprecated_routines_are_gone),
];

pub fn register(suite: &mut Suite) {
    add(suite, "small_problem_never_starts_cuda", || starts_cuda("small", false));
    add(suite, "large_problem_uses_the_gpu", || starts_cuda("large", true));
    add(suite, "one_small_solve_never_starts_cuda", || starts_cuda("one_off", false));
    add(suite, "short_of_memory", || in_child("short_of_memory", &[("EMULATOR_MEMORY", "2000000".as_ref())]));
    for library in LIBRARIES {
        add(suite, &format!("without_{library}"), move || without(library));
    }
    add(suite, "deprecated_routines_are_gone", || {
        let folder =
            libraries(LIBRARIES.map(|name| (name, name)).into_iter().chain([("libcusolver-future", "libcusolver")]))?;
        in_child("deprecated_routines_are_gone", &[("LD_LIBRARY_PATH", folder.path().as_os_str())])
    });
    add(suite, "absent_ordinal", || {
        let context = SparseContext::builder().device(Device::Cuda(7)).build();
        assert_refused!(context, Error::Unavailable(cause) if cause.contains("there is no cuda:7"));
        Ok(())
    });
}

/// The size of a dense factor for which the automatic device prefers a GPU to one CPU thread.
const LARGE: usize = 1100;

/// A small matrix whose factor is dense.
fn filling(size: usize) -> (Triplets<f64>, Options) {
    (definite(&patterns::arrow(size, 1), 1), Options::new().ordering(Ordering::Natural).expected_factorizations(1000))
}

fn solves_on(size: usize, expected: Device) -> Outcome {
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

/// A folder with copies of the emulator's libraries, each from one name to another.
fn libraries<'a>(names: impl IntoIterator<Item = (&'a str, &'a str)>) -> Outcome<tempfile::TempDir> {
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let emulator = env::split_paths(&search_path).find(|folder| folder.join("libcuda.so").exists());
    let (emulator, folder) = (emulator.expect("the emulator is on LD_LIBRARY_PATH"), tempfile::tempdir()?);
    for (from, to) in names {
        fs::copy(emulator.join(format!("{from}.so")), folder.path().join(format!("{to}.so")))?;
    }
    Ok(folder)
}

fn without(library: &str) -> Outcome {
    let kept = LIBRARIES.into_iter().filter(|&other| other != library && library != "libcuda");
    let folder = libraries(kept.map(|name| (name, name)))?;
    in_child("library_left_out", &[("LD_LIBRARY_PATH", folder.path().as_os_str()), (LEFT_OUT, library.as_ref())])
}

fn library_left_out() -> Outcome {
    let library = env::var(LEFT_OUT)?;
    if library_is_present(&library) {
        return Err(Stop::Ignored(format!("a real {library} is installed")));
    }
    solves_on(LARGE, Device::Cpu)?;
    assert_refused!(gpu().builder().build(), Error::Unavailable(cause) if cause.contains(&library));
    Ok(())
}

fn deprecated_routines_are_gone() -> Outcome {
    for (matrix, routine) in [("4 1; 1 3", "cusolverSpXcsrcholAnalysis"), ("1; 1", "cusolverSpXcsrqrAnalysis")] {
        let refused = gpu().with_cusolver().solver(&rectangle::<f64>(matrix))?.factorize();
        assert_refused!(refused, Error::Unavailable(cause) if cause.contains(routine) && cause.contains("deprecated"));
        gpu().solver(&rectangle::<f64>(matrix))?.factorize()?;
    }
    Ok(())
}
