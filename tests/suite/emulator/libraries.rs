//! Where NVIDIA's libraries are found, and what works without each.

use std::path::{Path, PathBuf};
use std::{env, ffi::OsStr, fs};

use sparsefront::{Device, Krylov, Library, runtime};
use tempfile::{TempDir, tempdir};

use super::placement::{LARGE, solves_on};
use super::{Scenario, add, gpu, in_child};
use crate::fronts::all_library;
use crate::harness::Stop;
use crate::least_squares::rectangle;
use crate::support::*;

const DRIVER: &str = "libcuda.so.1";
const NVRTC: &str = "libnvrtc.so.13";

/// Tells the child which file it lacks, or in which it is to find NVRTC.
const FILE: &str = "SPARSEFRONT_TEST_FILE";

pub const SCENARIOS: &[Scenario] = &[
    ("no_gpu_without", no_gpu_without),
    ("own_kernels_stand_in", own_kernels_stand_in),
    ("finds_nvrtc", finds_nvrtc),
    ("program_names_a_folder", program_names_a_folder),
    ("damaged_library", damaged_library),
    ("deprecated_routines_are_gone", deprecated_routines_are_gone),
];

pub fn register(suite: &mut Suite) {
    add(suite, "without_the_driver", || with("no_gpu_without", &holding(&[])?, &[(FILE, DRIVER.as_ref())]));
    add(suite, "without_nvrtc", || with("no_gpu_without", &holding(&[DRIVER])?, &[(FILE, NVRTC.as_ref())]));
    add(suite, "without_cublas_and_cusparse", || with("own_kernels_stand_in", &holding(&[DRIVER, NVRTC])?, &[]));
    add(suite, "cublas_would_emulate", || {
        let folder = holding(&[DRIVER, NVRTC, "libcublas.so.13"])?;
        with("own_kernels_stand_in", &folder, &[("CUBLAS_EMULATE_DOUBLE_PRECISION", "1".as_ref())])
    });
    add(suite, "maths_libraries_are_too_new", || {
        let folder = holding(&[DRIVER, NVRTC, "libcublas.so.13", "libcusparse.so.12"])?;
        with(
            "own_kernels_stand_in",
            &folder,
            &["EMULATOR_DRIVER", "EMULATOR_NVRTC"].map(|name| (name, "12040".as_ref())),
        )
    });
    add(suite, "order_of_places", order_of_places);
    add(suite, "damaged_library", || {
        let folder = holding(&[DRIVER, NVRTC])?;
        fs::write(folder.path().join("libcublas.so.13"), "a text")?;
        with("damaged_library", &folder, &[("SPARSEFRONT_CUDA_PATH", folder.path().as_os_str())])
    });
    add(suite, "deprecated_routines_are_gone", || {
        let folder = holding(&[DRIVER, NVRTC, "libcusparse.so.12"])?;
        install("libcusolver-future.so", &folder.path().join("libcusolver.so.12"))?;
        with("deprecated_routines_are_gone", &folder, &[])
    });
}

/// Copies one of the emulator's libraries.
pub fn install(name: &str, to: &Path) -> Outcome<PathBuf> {
    let search_path = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let from = env::split_paths(&search_path).map(|folder| folder.join(name)).find(|path| path.exists());
    fs::create_dir_all(to.parent().expect("it is a file's path"))?;
    fs::copy(from.expect("the emulator is on LD_LIBRARY_PATH"), to)?;
    Ok(to.to_owned())
}

/// A folder with only these libraries.
fn holding(names: &[&str]) -> Outcome<TempDir> {
    let folder = tempdir()?;
    names.iter().try_for_each(|name| install(name, &folder.path().join(name)).map(drop))?;
    Ok(folder)
}

/// Runs a scenario with this folder as the system's search path, and with no Python environment or toolkit but those that
/// the `variables` name.
fn with(scenario: &str, folder: &TempDir, variables: &[(&str, &OsStr)]) -> Outcome {
    let unset = ["SPARSEFRONT_CUDA_PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"];
    let own = [("LD_LIBRARY_PATH", folder.path().as_os_str())];
    in_child(scenario, &[&unset.map(|name| (name, OsStr::new("")))[..], &own, variables].concat())
}

fn info(library: Library) -> runtime::LibraryInfo {
    runtime::libraries().into_iter().find(|info| info.library == library).expect("every library is listed")
}

/// Why a library cannot be used. The test is ignored if the machine has a real one in a usual place.
fn obstacle(library: Library) -> Outcome<String> {
    info(library).obstacle.ok_or_else(|| Stop::Ignored(format!("a real copy of {library} is installed")))
}

fn no_gpu_without() -> Outcome {
    let file = env::var(FILE)?;
    let cause = obstacle(if file == DRIVER { Library::Driver } else { Library::Nvrtc })?;
    assert!(cause.contains(&format!("({file}) was not found")) && cause.contains("install"), "{cause}");
    assert!(runtime::devices().remove(1).obstacle.is_some_and(|own| own.ends_with(&cause)));
    solves_on(LARGE, Device::Cpu)?;
    assert_refused!(gpu().builder().build(), Error::Unavailable(cause) if cause.contains(&file));
    Ok(())
}

fn own_kernels_stand_in() -> Outcome {
    let (target, a) = (gpu(), definite::<f64>(&patterns::front(70, 40), 1));
    assert!(obstacle(Library::Cusparse)?.contains("pip install nvidia-cusparse"));
    obstacle(Library::Cublas)?;
    for (options, lacks) in
        [(Options::new(), false), (sparsefront::testing::tuned(Options::new(), all_library()), true)]
    {
        let mut solver = target.solver_with(&a, options.ordering(Ordering::Natural))?;
        check_solves(&mut solver, &a, 3)?;
        assert_eq!((solver.report().device, solver.report().without_cublas), (Device::Cuda(0), lacks));
    }
    let (context, (x, b)) = (target.context(), known_solution(&a, 1));
    let (mut found, mut old) = (context.zeros(a.rows), target.solver(&definite::<f64>(&patterns::front(70, 40), 2))?);
    Krylov::fgmres(30).tolerance(1e-14).solve(&context.upload(&a)?, &mut old, &context.buffer(&b)?, &mut found)?;
    assert_close(found.as_slice()?, &x);
    assert_refused!(target.with_cusolver().solver(&a)?.factorize(), Error::Unavailable(cause) if cause.contains("cuS"));
    Ok(())
}

/// Each step adds a copy of NVRTC in a better place than the one before.
fn order_of_places() -> Outcome {
    let (system, other) = (holding(&[DRIVER])?, tempdir()?);
    let [toolkit, conda, python, named, own] = ["cuda", "conda", "venv", "named", "own"].map(|n| other.path().join(n));
    let places = [
        ("CUDA_HOME", &toolkit),
        ("CONDA_PREFIX", &conda),
        ("VIRTUAL_ENV", &python),
        ("SPARSEFRONT_CUDA_PATH", &named),
    ];
    let run = |scenario, path: &Path, more: &[(&str, &OsStr)]| {
        let places = places.map(|(name, folder)| (name, folder.as_os_str()));
        case(path.display(), || with(scenario, &system, &[&places[..], &[(FILE, path.as_os_str())], more].concat()))
    };
    let version_12 = python.join("lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.12");
    for path in [
        system.path().join("libnvrtc.so"),
        toolkit.join("lib64").join(NVRTC),
        conda.join("lib").join(NVRTC),
        version_12.clone(),
        system.path().join(NVRTC),
        named.join("nvidia/cu13/lib").join(NVRTC),
    ] {
        run("finds_nvrtc", &install(NVRTC, &path)?, &[])?;
    }
    // An older driver, or a Volta card, passes over all the copies of version 13.
    run("finds_nvrtc", &version_12, &[("EMULATOR_DRIVER", "12040".as_ref())])?;
    run("finds_nvrtc", &version_12, &[("EMULATOR_CAPABILITY", "70".as_ref())])?;
    run("program_names_a_folder", &install(NVRTC, &own.join(NVRTC))?, &[])?;
    let loaded = toolkit.join("lib64").join(NVRTC);
    run("finds_nvrtc", &loaded, &[("LD_PRELOAD", loaded.as_os_str())])
}

fn finds_nvrtc() -> Outcome {
    let (found, expected) = (info(Library::Nvrtc).path.expect("it has loaded"), PathBuf::from(env::var(FILE)?));
    if !found.starts_with(env::temp_dir()) {
        return Err(Stop::Ignored("a real NVRTC is installed".into()));
    }
    assert_eq!(found, expected);
    Ok(())
}

fn program_names_a_folder() -> Outcome {
    runtime::look_in(Path::new(&env::var(FILE)?).parent().expect("it is a file's path"));
    finds_nvrtc()
}

fn damaged_library() -> Outcome {
    let cause = obstacle(Library::Cublas)?;
    assert!(cause.contains("did not load") && cause.contains("libcublas.so.13: file too short"), "{cause}");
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
