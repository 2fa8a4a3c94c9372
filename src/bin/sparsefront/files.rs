//! Reading inputs, and the checks on files that are cheap enough to come before any long work.

use std::fs;
use std::path::{self, Path};

use sparsefront::market::{self, Matrix};
use sparsefront::{Error, Method, Result};

use crate::terminal::phase;
use crate::{SolverArguments, output, shape};

/// Reads a matrix that is to be factorized. It is refused if it has many more than two rows for each entry of its file,
/// so that a size line alone cannot cause a large allocation.
pub fn read_system(path: &Path, solver: &SolverArguments) -> Result<Matrix> {
    let matrix = phase("reading", || market::read(path))?;
    check_shape(&matrix, solver, [0, 0]).map(|()| matrix)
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
