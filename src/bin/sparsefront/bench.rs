//! `sparsefront bench`.

use std::path::{Path, PathBuf};

use clap::Args;
use sparsefront::market::Matrix;
use sparsefront::{Device, Element, Engine, Error, MAX_SIZE, SparseContext, Triplets};

use super::failure::{Blame, Failure};
use super::measure::{HostMemory, Measurement, measure};
use super::measure_sequence::Sequence;
use super::terminal::{note, print};
use super::{SolverArguments, files, measure_batch};

const HEADER: &str =
    "solver\tworkload\tanalyse_ms\tfactor_ms\trefactor_ms\tsolve_ms\tsolve32_ms\tfactor_entries\tbackward_error";

/// The default for `--factorizations`, which repays any ordering and the start of CUDA.
const MANY_FACTORIZATIONS: u64 = u64::MAX;

#[derive(Args)]
pub struct Arguments {
    /// The matrices, in any format that `solve` reads
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Time a batch of N copies of each matrix, with every entry changed by up to 3%
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_SIZE as i64))]
    batch: Option<u32>,
    /// Run one solver over all the files, which share a pattern, and time one refactorization with the inertia and one solve for each
    #[arg(long, conflicts_with = "batch")]
    sequence: bool,
    /// Keep the values, b and x in the host's memory, so that the times include their transfers
    #[arg(long, value_name = "MEMORY", value_enum, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "pageable", conflicts_with_all = ["batch", "sequence"])]
    host: Option<HostMemory>,
    #[command(flatten)]
    solver: SolverArguments,
}

/// Goes on past a file that fails, and gives the status of the first that did.
pub fn run(arguments: &Arguments) -> Result<u8, Failure> {
    let context = arguments.solver.context()?;
    print(HEADER)?;
    let (mut status, mut sequence) = (None, None);
    for file in &arguments.files {
        let name = workload(file) + &arguments.batch.map(|count| format!("*{count}")).unwrap_or_default();
        let measured = files::read_system(file, &arguments.solver).and_then(|matrix| match arguments.sequence {
            true => measure_step(&context, matrix, &arguments.solver, &mut sequence),
            false => measure_matrix(&context, matrix, arguments),
        });
        match measured.blame(file).map(|measured| print_row(&name, measured, arguments.host)) {
            Ok(Ok(())) => {}
            // Nobody would see the remaining rows.
            Ok(Err(unprinted)) => return Ok(status.unwrap_or(unprinted.report())),
            Err(failure) => status = status.or(Some(failure.report())),
        }
    }
    Ok(status.unwrap_or(0))
}

fn measure_matrix(context: &SparseContext, matrix: Matrix, arguments: &Arguments) -> Result<Measurement, Error> {
    let solver = &arguments.solver;
    match (matrix, arguments.batch) {
        (Matrix::Real(a), None) => measure(context, &a, solver.options(&a, MANY_FACTORIZATIONS), arguments.host),
        (Matrix::Complex(a), None) => measure(context, &a, solver.options(&a, MANY_FACTORIZATIONS), arguments.host),
        (Matrix::Real(a), Some(count)) => {
            measure_batch::measure(context, &a, count as usize, solver.options(&a, MANY_FACTORIZATIONS))
        }
        (Matrix::Complex(a), Some(count)) => {
            measure_batch::measure(context, &a, count as usize, solver.options(&a, MANY_FACTORIZATIONS))
        }
    }
}

/// Measures the next matrix of a sequence.
type Step = Box<dyn FnMut(Matrix) -> Result<Measurement, Error>>;

/// Measures a matrix of a sequence, which the first one starts.
fn measure_step(
    context: &SparseContext,
    matrix: Matrix,
    solver: &SolverArguments,
    step: &mut Option<Step>,
) -> Result<Measurement, Error> {
    fn start<T: Element>(
        context: &SparseContext,
        first: &Triplets<T>,
        solver: &SolverArguments,
    ) -> Result<Step, Error> {
        let mut sequence = Sequence::new(context, first.clone(), solver.options(first, MANY_FACTORIZATIONS))?;
        Ok(Box::new(move |matrix| sequence.measure_next(matrix)))
    }
    let step = match (step, &matrix) {
        (Some(step), _) => step,
        (none, Matrix::Real(first)) => none.insert(start(context, first, solver)?),
        (none, Matrix::Complex(first)) => none.insert(start(context, first, solver)?),
    };
    step(matrix)
}

fn print_row(workload: &str, measurement: Measurement, host: Option<HostMemory>) -> Result<(), Failure> {
    let Measurement { times, backward_error, factor_entries, device, engine, notes } = measurement;
    notes.iter().for_each(|line| note(format_args!("{workload}: {line}")));
    let solver = match (device, engine) {
        (Device::Cpu, _) => "sparsefront-cpu",
        (_, Engine::Cusolver) => "sparsefront-cusolver",
        _ => "sparsefront",
    };
    let suffix = match host.filter(|_| device != Device::Cpu) {
        Some(HostMemory::Pageable) => "-host",
        Some(HostMemory::Pinned) => "-pinned",
        None => "",
    };
    let times = times.map(|time| format!("{time:.4}").to_lowercase()).join("\t");
    print(format_args!("{solver}{suffix}\t{workload}\t{times}\t{factor_entries}\t{backward_error:.1e}"))
}

/// The file's name without `.gz`, `.mtx` and `.npz`. Other dots belong to the name.
fn workload(file: &Path) -> String {
    let mut name = Path::new(file.file_name().unwrap_or_default());
    for ending in ["gz", "mtx", "npz"] {
        if name.extension().is_some_and(|found| found.eq_ignore_ascii_case(ending)) {
            name = Path::new(name.file_stem().unwrap_or_default());
        }
    }
    // A tab or a line end would break the table.
    name.to_string_lossy().replace(char::is_control, " ")
}
