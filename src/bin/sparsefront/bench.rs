//! `sparsefront bench`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use sparsefront::market::Matrix;
use sparsefront::{Device, Engine, Error, MAX_SIZE, SparseContext};

use crate::failure::{Blame, Failure};
use crate::measure::{Measurement, measure};
use crate::terminal::{note, print};
use crate::{SolverArguments, files, measure_batch};

const HEADER: &str =
    "solver\tworkload\tanalyse_ms\tfactor_ms\trefactor_ms\tsolve_ms\tsolve32_ms\tfactor_entries\tbackward_error";

#[derive(Args)]
pub struct Arguments {
    /// Matrix Market files, plain or gzipped
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Time a batch of N copies of each matrix, with every entry changed by up to 3%
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_SIZE as i64))]
    batch: Option<u32>,
    #[command(flatten)]
    solver: SolverArguments,
}

/// Goes on past a file that fails, and gives the status of the first that did.
pub fn run(arguments: &Arguments) -> Result<ExitCode, Failure> {
    let context = arguments.solver.context()?;
    print(HEADER)?;
    let mut status = None;
    for file in &arguments.files {
        let name = workload(file) + &arguments.batch.map(|count| format!("*{count}")).unwrap_or_default();
        match measure_file(&context, file, arguments).blame(file).map(|measured| print_row(&name, measured)) {
            Ok(Ok(())) => {}
            // Nobody would see the remaining rows.
            Ok(Err(unprinted)) => return Ok(status.unwrap_or(unprinted.report())),
            Err(failure) => status = status.or(Some(failure.report())),
        }
    }
    Ok(status.unwrap_or(ExitCode::SUCCESS))
}

fn measure_file(context: &SparseContext, file: &Path, arguments: &Arguments) -> Result<Measurement, Error> {
    let options = arguments.solver.options();
    match (files::read_system(file, arguments.solver.method)?, arguments.batch) {
        (Matrix::Real(a), None) => measure(context, &a, options),
        (Matrix::Complex(a), None) => measure(context, &a, options),
        (Matrix::Real(a), Some(count)) => measure_batch::measure(context, &a, count as usize, options),
        (Matrix::Complex(a), Some(count)) => measure_batch::measure(context, &a, count as usize, options),
    }
}

fn print_row(workload: &str, measurement: Measurement) -> Result<(), Failure> {
    let Measurement { times, backward_error, factor_entries, device, engine, notes } = measurement;
    notes.iter().for_each(|line| note(format_args!("{workload}: {line}")));
    let solver = match (device, engine) {
        (Device::Cpu, _) => "sparsefront-cpu",
        (_, Engine::Cusolver) => "sparsefront-cusolver",
        _ => "sparsefront",
    };
    let times = times.map(|time| format!("{time:.4}").to_lowercase()).join("\t");
    print(format_args!("{solver}\t{workload}\t{times}\t{factor_entries}\t{backward_error:.1e}"))
}

/// The file's name without `.gz` and `.mtx`. Other dots belong to the name.
fn workload(file: &Path) -> String {
    let mut name = Path::new(file.file_name().unwrap_or_default());
    for ending in ["gz", "mtx"] {
        if name.extension().is_some_and(|found| found.eq_ignore_ascii_case(ending)) {
            name = Path::new(name.file_stem().unwrap_or_default());
        }
    }
    // A tab or a line end would break the table.
    name.to_string_lossy().replace(char::is_control, " ")
}
