//! What a matrix must satisfy before it is written or expanded.

use crate::matrix::{Index, check_size, try_with_capacity};
use crate::{Complex64, Element, Error, Result, Symmetry, Triplets, ensure};

/// Why `value` cannot be on the diagonal of a matrix with this symmetry, if it cannot.
#[inline]
pub fn diagonal_fault(symmetry: Option<Symmetry>, value: Complex64) -> Option<&'static str> {
    match symmetry? {
        Symmetry::SkewSymmetric if value != Complex64::ZERO => {
            Some("the diagonal of a skew-symmetric matrix must be zero")
        }
        Symmetry::Hermitian if value.im != 0.0 => {
            Some("the diagonal of a Hermitian matrix must have no imaginary part")
        }
        _ => None,
    }
}

/// Fails unless the entries are in range and agree with the symmetry.
pub fn check_triplets<T: Element>(matrix: &Triplets<T>) -> Result<()> {
    let &Triplets { rows, cols, symmetry, .. } = matrix;
    check_shape(rows, cols, symmetry)?;
    check_size("the number of entries", matrix.values.len())?;
    Error::check_length("row indices", matrix.values.len(), matrix.row_indices.len())?;
    Error::check_length("column indices", matrix.values.len(), matrix.col_indices.len())?;
    for (row, col, value) in matrix.iter() {
        ensure!(row < rows && col < cols, "entry ({row}, {col}) is outside the {rows} by {cols} matrix");
        if row == col {
            check_diagonal(symmetry, row, value.to_complex())?;
        }
    }
    if symmetry.is_some() { check_one_triangle(&matrix.row_indices, &matrix.col_indices) } else { Ok(()) }
}

/// Fails unless `values` are the columns of a matrix of this size and symmetry.
pub fn check_dense<T: Element>(rows: usize, cols: usize, values: &[T], symmetry: Option<Symmetry>) -> Result<()> {
    check_shape(rows, cols, symmetry)?;
    Error::check_length("values", rows.saturating_mul(cols), values.len())?;
    check_size("the number of values", values.len())?;
    let Some(symmetry) = symmetry else { return Ok(()) };
    let same = |a: f64, b: f64| a == b || (a.is_nan() && b.is_nan());
    for col in 0..cols {
        check_diagonal(Some(symmetry), col, values[col * rows + col].to_complex())?;
        for row in col + 1..rows {
            let mirror = symmetry.mirror(values[col * rows + row]).to_complex();
            let upper = values[row * rows + col].to_complex();
            let mirrors = same(mirror.re, upper.re) && same(mirror.im, upper.im);
            ensure!(mirrors, "entry ({col}, {row}) does not mirror entry ({row}, {col})");
        }
    }
    Ok(())
}

fn check_shape(rows: usize, cols: usize, symmetry: Option<Symmetry>) -> Result<()> {
    check_size("the number of rows", rows)?;
    check_size("the number of columns", cols)?;
    ensure!(symmetry.is_none() || rows == cols, "a matrix with a symmetry must be square, not {rows} by {cols}");
    Ok(())
}

fn check_diagonal(symmetry: Option<Symmetry>, index: usize, value: Complex64) -> Result<()> {
    let Some(fault) = diagonal_fault(symmetry, value) else { return Ok(()) };
    Err(Error::Invalid(format!("entry ({index}, {index}): {fault}")))
}

/// Entries may lie on both sides of the diagonal, but one given with its mirror image would count twice.
fn check_one_triangle(rows: &[Index], cols: &[Index]) -> Result<()> {
    let places = || rows.iter().zip(cols).map(|(&row, &col)| (row, col));
    let upper = || places().filter(|(row, col)| row < col);
    let mut lower = places().filter(|(row, col)| row > col).peekable();
    if lower.peek().is_none() {
        return Ok(());
    }
    let mut mirrors = try_with_capacity(upper().count())?;
    mirrors.extend(upper().map(|(row, col)| (col, row)));
    mirrors.sort_unstable();
    let Some((row, col)) = lower.find(|place| mirrors.binary_search(place).is_ok()) else { return Ok(()) };
    Err(Error::BothTriangles { row: row as usize, col: col as usize })
}
