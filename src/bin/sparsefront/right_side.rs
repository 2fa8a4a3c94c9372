//! Right-hand sides: from a file, or made from a known solution.

use std::mem;

use sparsefront::market::Matrix;
use sparsefront::{Complex64, Element, Error, MAX_SIZE, Operation, Result, SparseContext, SparseMatrix, Triplets};

/// The most right-hand sides that have no entry, and the most values in them. Empty columns take no space in a
/// coordinate file, but are stored and solved like any other.
const MOST_EMPTY_COLUMNS: u64 = 1 << 16;
const MOST_EMPTY_VALUES: u64 = 1 << 26;

/// The solution from which [`manufactured`] makes its right-hand side, as messages state it.
pub const KNOWN_SOLUTION: &str = "x[i] = 1 + (i mod 7)/7";

/// A dense matrix, column by column.
pub struct Dense<T> {
    pub rows: usize,
    pub cols: usize,
    pub values: Vec<T>,
}

/// Element `i` of the [`KNOWN_SOLUTION`].
pub fn known(i: usize) -> f64 {
    1.0 + (i % 7) as f64 / 7.0
}

/// b = A x for the [`KNOWN_SOLUTION`].
pub fn manufactured<T: Element>(a: &SparseMatrix<T>) -> Result<Dense<T>> {
    let x: Vec<T> = (0..a.cols()).map(|i| T::from_complex(known(i).into())).collect();
    Ok(Dense { rows: a.rows(), cols: 1, values: a.multiply(&x)? })
}

/// As [`manufactured`], with the transpose or the adjoint of `a` as `operation` says.
pub fn manufactured_transposed<T: Element>(
    context: &SparseContext,
    mut a: Triplets<T>,
    operation: Operation,
) -> Result<Dense<T>> {
    mem::swap(&mut a.row_indices, &mut a.col_indices);
    mem::swap(&mut a.rows, &mut a.cols);
    let mut b = manufactured(&context.upload(&a)?)?;
    if operation == Operation::Adjoint {
        // x is real, so conjugating the product conjugates the matrix.
        b.values.iter_mut().for_each(|value| *value = T::from_complex(value.to_complex().conj()));
    }
    Ok(b)
}

/// The number of values that the file of these right-hand sides held.
pub fn values_held(b: &Matrix) -> usize {
    match b {
        Matrix::Real(b) => b.values.len(),
        Matrix::Complex(b) => b.values.len(),
    }
}

/// The right-hand sides as dense columns, if they are finite and within the limits on their size.
pub fn densified<T: Element>(b: Matrix) -> Result<Dense<T>> {
    let b = b.into_triplets::<T>()?;
    check_size(&b)?;
    let values = b.to_dense()?;
    // The solver would find these too, but only after factorizing.
    match values.iter().position(|value| !value.to_complex().is_finite()) {
        Some(at) => Err(Error::NotFinite { operand: "right-hand side", row: at % b.rows, col: at / b.rows }),
        None => Ok(Dense { rows: b.rows, cols: b.cols, values }),
    }
}

fn check_size<T>(b: &Triplets<T>) -> Result<()> {
    let reached = b.values.len() * if b.symmetry.is_some() { 2 } else { 1 };
    let (rows, empty) = (b.rows as u64, b.cols.saturating_sub(reached) as u64);
    let limits = [
        ("the number of values in the right-hand side", rows * b.cols as u64, MAX_SIZE as u64),
        ("the number of values in empty columns of the right-hand side", rows * empty, MOST_EMPTY_VALUES),
        ("the number of empty columns in the right-hand side", empty, MOST_EMPTY_COLUMNS),
    ];
    match limits.into_iter().find(|(_, size, limit)| size > limit) {
        Some((what, size, limit)) => Err(Error::TooLarge { what, size, limit }),
        None => Ok(()),
    }
}

impl Dense<Complex64> {
    /// Each column as two: its real part, then its imaginary part.
    pub fn into_parts(self) -> Dense<f64> {
        let columns = self.values.chunks(self.rows.max(1));
        let values = columns.flat_map(|column| column.iter().map(|z| z.re).chain(column.iter().map(|z| z.im)));
        Dense { rows: self.rows, cols: 2 * self.cols, values: values.collect() }
    }

    /// The inverse of [`Self::into_parts`].
    pub fn from_parts(parts: Dense<f64>) -> Self {
        let pairs = parts.values.chunks(2 * parts.rows.max(1)).map(|pair| pair.split_at(parts.rows));
        let values = pairs.flat_map(|(re, im)| re.iter().zip(im).map(|(&re, &im)| Complex64::new(re, im)));
        Self { rows: parts.rows, cols: parts.cols / 2, values: values.collect() }
    }
}
