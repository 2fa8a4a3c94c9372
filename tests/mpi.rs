//! `DistributedSolver` and `sparsefront solve` under a real MPI: `cargo test --features mpi --test mpi`.
//!
//! This program starts itself under `mpirun`. Started that way, it runs the suite's cases on the device that its argument
//! names, which is the CPU by default.

#![allow(dead_code, unused_imports, unused_macros, reason = "it uses only a part of the suite's support")]

#[macro_use]
#[path = "suite/harness/mod.rs"]
mod harness;
#[path = "suite/ranks/cases.rs"]
mod cases;
#[path = "suite/support/mod.rs"]
mod support;

use std::process::{Command, ExitCode, Output};
use std::{env, fs};

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;
use sparsefront::{Device, Ranks, SparseContext, market, model, mpi};

const COMMAND: &str = env!("CARGO_BIN_EXE_sparsefront");

fn main() -> ExitCode {
    if env::var_os("OMPI_COMM_WORLD_SIZE").or(env::var_os("PMI_SIZE")).is_some() {
        run_cases();
        return ExitCode::SUCCESS;
    }
    let trial = |name: String, test: Box<dyn FnOnce() + Send>| {
        Trial::test(name, move || {
            test();
            Ok(())
        })
    };
    let mut trials = vec![
        trial("command_fails_once".into(), Box::new(command_fails_once)),
        trial("command_refuses_different_arguments".into(), Box::new(command_refuses_different_arguments)),
    ];
    for count in [1, 2, 3, 5] {
        let cases = move || _ = succeeded(mpirun(count, &[&env::current_exe().unwrap().to_string_lossy()]));
        trials.push(trial(format!("cases_on_{count}"), Box::new(cases)));
        trials.push(trial(format!("command_on_{count}"), Box::new(move || command_solves(count))));
    }
    // Waiting ranks spin, so two runs at once would starve each other.
    libtest_mimic::run(&Arguments { test_threads: Some(1), ..Arguments::from_args() }, trials).exit_code()
}

fn run_cases() {
    let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
    let device = env::args().nth(1).map_or(Device::Cpu, |name| name.parse().unwrap());
    let context = SparseContext::builder().device(device).threads(1).build().unwrap();
    let rank = cases::Rank { ranks: Ranks::of_mpi(&universe.world()), context, size: 14 };
    for (name, case) in cases::CASES {
        // Unwinding would finalize MPI, which waits for the other ranks.
        if !std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| case(&rank).is_ok())).unwrap_or(false) {
            eprintln!("{name} failed on rank {}", rank.ranks.rank());
            std::process::abort();
        }
    }
}

/// The variables let Open MPI run in a container, with more ranks than cores. The time limit ends a hang.
fn mpirun(count: usize, program: &[&str]) -> Output {
    let open_mpi = ["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "OMPI_MCA_rmaps_base_oversubscribe"];
    let mut command = Command::new("mpirun");
    command.envs(open_mpi.map(|name| (name, "1"))).env("MPIEXEC_TIMEOUT", "300").args(["-n", &count.to_string()]);
    command.args(program).output().expect("mpirun is installed")
}

fn succeeded(output: Output) -> Vec<u8> {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn command_solves(count: usize) {
    let folder = tempfile::tempdir().unwrap();
    let [a, x] = ["a.mtx", "x.mtx"].map(|name| folder.path().join(name).to_string_lossy().into_owned());
    for (name, flag) in [("stokes-7", "--keep-zeros"), ("helmholtz-10", "--adjoint")] {
        succeeded(Command::new(COMMAND).args(["generate", name, &a]).output().unwrap());
        let arguments = [COMMAND, "solve", &a, "--device", "cpu", "--json", "--out", &x, flag];
        let alone: Value =
            serde_json::from_slice(&succeeded(Command::new(COMMAND).args(&arguments[1..]).output().unwrap())).unwrap();
        fs::remove_file(&x).unwrap();
        let shared: Value = serde_json::from_slice(&succeeded(mpirun(count, &arguments))).unwrap();
        assert_eq!(
            (&shared["ranks"], shared["memory_bytes_per_rank"].as_array().unwrap().len()),
            (&count.into(), count)
        );
        ["rows", "entries", "method", "inertia"]
            .into_iter()
            .for_each(|key| assert_eq!(shared[key], alone[key], "{key}"));
        let found = market::read(&x).unwrap().into_triplets::<sparsefront::Complex64>().unwrap().to_dense().unwrap();
        assert_eq!(shared["rows"], found.len());
        assert!(found.iter().enumerate().all(|(i, x)| (x - (1.0 + (i % 7) as f64 / 7.0)).norm() < 1e-9));
    }
}

/// Each failure has the message and the status that it has without MPI.
fn command_fails_once() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.mtx").to_string_lossy().into_owned();
    for (entries, status, words) in
        [("1 1 1\n2 2 -1", 1, "column 2 is not positive"), ("1 1 1\n2 2 nan", 2, "NaN"), ("1 1 1\n2 x 1", 2, "line 4")]
    {
        fs::write(&path, format!("%%MatrixMarket matrix coordinate real general\n2 2 2\n{entries}\n")).unwrap();
        let output = mpirun(3, &[COMMAND, "solve", &path, "--device", "cpu", "--method", "cholesky"]);
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), message.matches(words).count()), (Some(status), 1), "{message}");
    }
}

fn command_refuses_different_arguments() {
    let output = mpirun(1, &[COMMAND, "solve", "a.mtx", ":", "-n", "1", COMMAND, "solve", "b.mtx"]);
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!((output.status.code(), message.matches("different arguments").count()), (Some(2), 1), "{message}");
}
