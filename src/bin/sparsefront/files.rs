//! Reading inputs and writing arrays, and the checks on files that are cheap enough to come before any long work.

use std::fs;
use std::path::{self, Path};

use sparsefront::market::{self, Matrix};
use sparsefront::{Element, Error, Method, Result};

use super::terminal::{note, phase};
use super::{SolverArguments, output, shape};

/// Reads a matrix that is to be factorized. It is refused if it has many more than two rows for each entry of its file,
/// so that a size line alone cannot cause a large allocation.
pub fn read_system(path: &Path, solver: &SolverArguments) -> Result<Matrix> {
    let matrix = phase("reading", || market::read(path))?;
    check_shape(&matrix, solver, [0, 0]).map(|()| matrix)
}

/// Reads right-hand sides, and passes on any warning about them.
pub fn read_right_sides(path: &Path, equations: usize) -> Result<Matrix> {
    let (b, warning) = phase("reading", || market::read_columns_with_warning(path, equations))?;
    warning.iter().for_each(|warning| note(format_args!("warning: {}: {warning}", path.display())));
    Ok(b)
}

pub fn is_for_numpy(out: &Path) -> bool {
    has_ending(out, "npy")
}

fn has_ending(out: &Path, ending: &str) -> bool {
    out.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending))
}

/// Writes Matrix Market text by `write`, with a warning if the name would make NumPy's users expect otherwise.
pub fn write_text(out: &Path, write: impl FnOnce() -> Result<()>) -> Result<()> {
    phase("writing", write)?;
    if is_for_numpy(out) || has_ending(out, "npz") {
        note(format_args!("warning: {} holds Matrix Market text: read it with `scipy.io.mmread`", out.display()));
    }
    Ok(())
}

/// Writes a vector or a matrix, for NumPy if the name says so and otherwise for Matrix Market.
pub fn write_array<T: Element>(out: &Path, shape: &[usize], values: &[T]) -> Result<()> {
    match is_for_numpy(out) {
        true => phase("writing", || market::write_npy(out, shape, values)),
        false => write_text(out, || market::write_dense(out, shape[0], shape.get(1).copied().unwrap_or(1), values)),
    }
}

/// The check of [`read_system`], where a right-hand side holds values for this many of the rows and of the columns.
pub fn check_shape(matrix: &Matrix, solver: &SolverArguments, backed: [usize; 2]) -> Result<()> {
    // A singular matrix may have as many empty rows as QR allows.
    let method = if solver.allow_singular { Method::Qr } else { solver.method };
    match matrix {
        Matrix::Real(a) => shape::check_backed(a, method, backed),
        Matrix::Complex(a) => shape::check_backed(a, method, backed),
    }
}

/// Fails if `out` cannot be made, or would replace one of the inputs.
pub fn check_output<'a>(out: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    if out.is_dir() || out.to_string_lossy().ends_with(path::is_separator) {
        return Err(Error::Invalid("the output must be a file, not a folder".into()));
    }
    // Pipes and terminals are written to, not replaced, so they may be inputs too.
    let target = fs::canonicalize(out).ok().filter(|target| target.is_file());
    if target.is_some() && inputs.into_iter().any(|input| fs::canonicalize(input).ok() == target) {
        return Err(Error::Invalid("the output is the same file as an input, and would replace it".into()));
    }
    output::draft(out)?;
    Ok(())
}
