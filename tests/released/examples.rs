//! Runs the released examples, which check their own answers.
//!
//! They are modules of this executable, so that it is the only one to link. Each reads the command line and prints, so
//! a test starts the executable again with the example's arguments, and with the example's name in [`VARIABLE`].

use std::env;
use std::process::{Command, ExitCode, Output, Termination};

use sparsefront::runtime;

use crate::api::{Outcome, Test};

pub const VARIABLE: &str = "RELEASED_EXAMPLE";

/// A type for each `println!` in the examples, from the [`key`] of its module and its line.
struct Println<const MODULE: u128, const LINE: u32>;

/// The last name of a module's path as a number, since a string cannot be a const parameter.
const fn key(path: &str) -> u128 {
    let (mut key, mut bytes) = (0, path.as_bytes());
    while let [byte, rest @ ..] = bytes {
        key = if *byte == b':' { 0 } else { key << 8 | *byte as u128 };
        bytes = rest;
    }
    key
}

/// An example's `main` is private to its module, and its file cannot be changed. But a macro expands inside that
/// module, where `main` is visible. So the examples get a `println!` that prints as usual, and also exports `main`.
macro_rules! println {
    ($($arguments:tt)*) => {{
        impl crate::examples::Println<{ crate::examples::key(module_path!()) }, { line!() }> {
            pub fn run_main() -> impl std::process::Termination {
                main()
            }
        }
        std::println!($($arguments)*)
    }};
}

mod circuit;
mod gpu_timings;
mod heat;
mod least_squares;
mod modes;
mod precision;
mod quickstart;
mod time_stepping;

/// Makes this process the example. Each number is the line of its first `println!`.
pub fn run_here(name: &str) -> ExitCode {
    // The outcome is then the same on a machine with a GPU.
    runtime::disable_gpu(0);
    match name {
        "circuit" => Println::<{ key("circuit") }, 95>::run_main().report(),
        "gpu_timings" => Println::<{ key("gpu_timings") }, 13>::run_main().report(),
        "heat" => Println::<{ key("heat") }, 129>::run_main().report(),
        "least_squares" => Println::<{ key("least_squares") }, 38>::run_main().report(),
        "modes" => Println::<{ key("modes") }, 107>::run_main().report(),
        "precision" => Println::<{ key("precision") }, 29>::run_main().report(),
        "quickstart" => Println::<{ key("quickstart") }, 26>::run_main().report(),
        "time_stepping" => Println::<{ key("time_stepping") }, 90>::run_main().report(),
        _ => panic!("no example is named {name}"),
    }
}

pub fn tests() -> Vec<Test> {
    tests![circuit, gpu_timings, heat, least_squares, modes, precision, quickstart, time_stepping]
}

fn run(name: &str, arguments: &[&str]) -> Outcome<Output> {
    Ok(Command::new(env::current_exe()?)
        .args(arguments)
        .env(VARIABLE, name)
        .env("SPARSEFRONT_DEVICE", "cpu")
        .output()?)
}

/// The example must succeed, and print `expected`, which shows that it ran to its end.
fn check(name: &str, arguments: &[&str], expected: &str) -> Outcome {
    let output = run(name, arguments)?;
    assert!(output.status.success() && String::from_utf8_lossy(&output.stdout).contains(expected), "{output:?}");
    Ok(())
}

fn circuit() -> Outcome {
    check("circuit", &["cpu"], "Monte Carlo: 4096 runs")
}

/// It needs a GPU. With none it must return an error, which is status 1, and not panic.
fn gpu_timings() -> Outcome {
    let output = run("gpu_timings", &[])?;
    assert!(output.status.code() == Some(1) && output.stdout.is_empty(), "{output:?}");
    Ok(())
}

fn heat() -> Outcome {
    check("heat", &["cpu"], "1000 steps on cpu gave the known answer")
}

fn least_squares() -> Outcome {
    check("least_squares", &[], "without stations the rank is 3599 of 3600")
}

fn modes() -> Outcome {
    check("modes", &["cpu"], "mode 3: angular frequency")
}

fn precision() -> Outcome {
    check("precision", &["cpu", "poisson2d-12", "convection-4", "helmholtz-4"], "| helmholtz-4, ")
}

fn quickstart() -> Outcome {
    check("quickstart", &[], "the middle moves by 1250.0000")
}

fn time_stepping() -> Outcome {
    check("time_stepping", &["cpu"], "factorizations on cpu")
}
