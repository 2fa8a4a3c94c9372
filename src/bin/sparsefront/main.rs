//! The `sparsefront` command. docs/guide/command-line.md is its reference.

mod bench;
mod description;
mod devices;
mod diagnosis;
mod entries;
mod facts;
mod failure;
mod files;
mod fill;
mod forecast;
mod generate;
mod info;
mod measure;
mod measure_batch;
mod outcome;
#[path = "../../matrix/market/output.rs"]
mod output;
mod picture;
mod right_side;
mod shape;
mod solve;
mod spy;
mod terminal;
mod timing;

use std::process::ExitCode;

use clap::{Args, Parser};
use sparsefront::{Device, Engine, Method, Options, Route, SparseContext};

/// Solves sparse linear systems from Matrix Market files, on an NVIDIA GPU or the CPU.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 done, 1 refused for a numerical reason, 2 bad usage or input, 3 device or memory failure."
)]
enum Command {
    /// Solve A X = B, by least squares if A is not square, and check the answer
    Solve(solve::Arguments),
    /// Describe a matrix, predict its method, fill and memory, and draw it
    Info(info::Arguments),
    /// Write a model problem
    Generate(generate::Arguments),
    /// Time each phase of the solver, and print a tab-separated table
    Bench(bench::Arguments),
    /// List the CPU and the GPUs
    Devices,
}

/// The options of the commands that run a solver.
#[derive(Args)]
struct SolverArguments {
    /// The factorization: auto, cholesky, ldl, lu or qr
    #[arg(long, default_value_t)]
    method: Method,
    /// How to eliminate: auto, fronts, or left-looking (LU on the CPU, for circuits)
    #[arg(long, default_value_t)]
    route: Route,
    /// Where to run: auto, cpu, cuda or cuda:N
    #[arg(long, default_value_t)]
    device: Device,
    /// Whose factorization: native, or cusolver (NVIDIA's deprecated sparse Cholesky and QR)
    #[arg(long, default_value_t)]
    engine: Engine,
    /// For QR, count singular values up to TOL times the largest column's norm (row's, if wide) as zero
    #[arg(long, value_name = "TOL", allow_negative_numbers = true)]
    rank_tolerance: Option<f64>,
    /// Refuse a matrix that the GPU's pivoting cannot handle, instead of finishing on the CPU
    #[arg(long)]
    stay_on_gpu: bool,
}

impl SolverArguments {
    fn context(&self) -> sparsefront::Result<SparseContext> {
        terminal::phase("opening the device", || SparseContext::builder().device(self.device).build())
    }

    fn options(&self) -> Options {
        let options = Options::new().method(self.method).route(self.route).engine(self.engine);
        self.rank_tolerance.into_iter().fold(options.stay_on_gpu(self.stay_on_gpu), Options::rank_tolerance)
    }
}

fn main() -> ExitCode {
    let succeeded = |()| ExitCode::SUCCESS;
    let outcome = match Command::parse() {
        Command::Solve(arguments) => solve::run(&arguments).map(succeeded),
        Command::Info(arguments) => info::run(&arguments).map(succeeded),
        Command::Generate(arguments) => generate::run(&arguments).map(succeeded),
        Command::Bench(arguments) => bench::run(&arguments),
        Command::Devices => devices::run().map(succeeded),
    };
    outcome.unwrap_or_else(failure::Failure::report)
}
