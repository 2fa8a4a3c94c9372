//! The `sparsefront` command. docs/guide/command-line.md is its reference.
//!
//! The Python package compiles this module too, so its files name each other by `super`.

mod bench;
mod description;
mod devices;
mod diagnosis;
mod entries;
mod factor;
mod facts;
mod failure;
mod files;
mod fill;
mod forecast;
mod generate;
mod info;
mod inverse;
mod measure;
mod measure_batch;
mod measure_sequence;
mod outcome;
#[path = "../../matrix/market/output.rs"]
mod output;
mod picture;
mod right_side;
mod self_check;
mod shape;
mod solve;
#[cfg(feature = "mpi")]
mod solve_on_ranks;
mod solver_arguments;
mod spy;
mod terminal;
mod timing;
mod upload;

use std::ffi::OsString;

use clap::Parser;
use failure::Failure;
use solver_arguments::SolverArguments;

/// Solves sparse linear systems from Matrix Market, Harwell-Boeing and SciPy files, on an NVIDIA GPU or the CPU.
#[derive(Parser)]
#[command(
    name = "sparsefront",
    version,
    after_help = "Exit status: 0 done, 1 refused for a numerical reason, 2 bad usage or input, 3 device or memory failure."
)]
enum Command {
    /// Solve A X = B, by least squares if A is not square, and check the answer
    Solve(solve::Arguments),
    /// Factorize a square matrix, and save the factors for later solves
    Factor(factor::Arguments),
    /// Write the entries of the inverse on the matrix's pattern, or its diagonal
    Inverse(inverse::Arguments),
    /// Describe a matrix, predict its method, fill and memory, and draw it
    Info(info::Arguments),
    /// Write a model problem
    Generate(generate::Arguments),
    /// Time each phase of the solver, and print a tab-separated table
    Bench(bench::Arguments),
    /// List the CPU, the GPUs and NVIDIA's libraries, and say why any cannot be used
    Devices(devices::Arguments),
}

/// Runs the command, and gives its exit status. The first argument is the program's name.
pub fn run(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let succeeded = |()| 0;
    let outcome = match Command::parse_from(arguments) {
        #[cfg(feature = "mpi")]
        Command::Solve(arguments) if solve::is_launched() => solve_on_ranks::run(&arguments),
        Command::Solve(arguments) => solve::run(&arguments).map(succeeded),
        Command::Factor(arguments) => factor::run(&arguments).map(succeeded).map_err(Failure::of_regular_only),
        Command::Inverse(arguments) => inverse::run(&arguments).map(succeeded).map_err(Failure::of_regular_only),
        Command::Info(arguments) => info::run(&arguments).map(succeeded),
        Command::Generate(arguments) => generate::run(&arguments).map(succeeded),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Devices(arguments) => devices::run(&arguments),
    };
    outcome.unwrap_or_else(failure::Failure::report)
}
