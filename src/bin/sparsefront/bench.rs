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
        let (name, solver) = (workload(file), &arguments.solver);
        let row = match arguments.batch {
            Some(count) => batch_row(&context, file, &format!("{name}*{count}"), count as usize, solver),
            None => measure_file(&context, file, solver).map(|measured| single_row(&name, context.device(), &measured)),
        };
        match row.blame(file).map(print) {
            Ok(Ok(())) => {}
            // Nobody would see the remaining rows.
            Ok(Err(unprinted)) => return Ok(status.unwrap_or(unprinted.report())),
            Err(failure) => status = status.or(Some(failure.report())),
        }
    }
    Ok(status.unwrap_or(ExitCode::SUCCESS))
}

fn measure_file(context: &SparseContext, file: &Path, solver: &SolverArguments) -> Result<Measurement, Error> {
    match files::read_system(file, solver.method)? {
        Matrix::Real(a) => measure(context, &a, solver.options()),
        Matrix::Complex(a) => measure(context, &a, solver.options()),
    }
}

fn single_row(workload: &str, asked: Device, measurement: &Measurement) -> String {
    let Measurement { times, backward_error, report, factor_bytes, rungs } = measurement;
    let (device, memory) = (report.device, report.memory_bytes);
    let ratio = match factor_bytes {
        0 => String::new(),
        _ => format!(", {:.2} times the factor's size", memory as f64 / *factor_bytes as f64),
    };
    note(format_args!("{workload}: device {device}, memory_bytes {memory}{ratio}"));
    if !rungs.is_empty() {
        note(format_args!("{workload}: rungs {}", rungs.join(", ")));
    }
    if asked != Device::Cpu && rungs.iter().any(|rung| rung.ends_with("_pivoting")) {
        note(format_args!("{workload}: pivoting ran on the CPU, so these are not a GPU's times"));
    }
    row(workload, (device, report.engine), times, report.factor_entries, *backward_error)
}

fn batch_row(
    context: &SparseContext,
    file: &Path,
    workload: &str,
    count: usize,
    solver: &SolverArguments,
) -> Result<String, Error> {
    let measured = match files::read_system(file, solver.method)? {
        Matrix::Real(a) => measure_batch::measure(context, &a, count, solver.options()),
        Matrix::Complex(a) => measure_batch::measure(context, &a, count, solver.options()),
    };
    let measure_batch::Measurement { times, backward_error, device, report, regrouped, alone } = measured?;
    note(format_args!("{workload}: device {device}, memory_bytes {}, chunks {}", report.memory_bytes, report.chunks));
    note(format_args!("{workload}: {regrouped} regrouped, {alone} solved alone"));
    Ok(row(workload, (device, Engine::Native), &times, report.factor_entries, backward_error))
}

fn row(workload: &str, place: (Device, Engine), times: &[f64; 5], factor_entries: u64, backward_error: f64) -> String {
    let solver = match place {
        (Device::Cpu, _) => "sparsefront-cpu",
        (_, Engine::Cusolver) => "sparsefront-cusolver",
        _ => "sparsefront",
    };
    let times = times.map(|time| format!("{time:.4}").to_lowercase()).join("\t");
    format!("{solver}\t{workload}\t{times}\t{factor_entries}\t{backward_error:.1e}")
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
