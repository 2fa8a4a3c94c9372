//! Matrix Market files (Boisvert, Pozo and Remington, 1996), read and written.
//!
//! Both layouts (coordinate and array), all four fields, all four symmetries and gzip are supported. The readers also take
//! Harwell-Boeing and Rutherford-Boeing files, SciPy's `.npz`, NumPy's `.npy` and Octave's text, and
//! [`read_columns`] also takes right-hand sides as plain columns of numbers.
//!
//! ```
//! use sparsefront::market;
//!
//! let text = "%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 1 4\n2 1 -1.5\n";
//! let a = market::read_from(text.as_bytes())?.into_triplets::<f64>()?;
//! assert_eq!(a.to_dense()?, [4.0, -1.5, -1.5, 0.0]);
//!
//! let mut written = Vec::new();
//! market::Format::new().write_to(&mut written, &a)?;
//! assert_eq!(written, text.as_bytes());
//! # Ok::<(), sparsefront::Error>(())
//! ```

mod columns;
mod diagonal;
mod foreign;
mod fortran;
mod harwell_boeing;
mod header;
mod number;
mod numpy;
mod octave;
pub(crate) mod output;
mod read;
mod scanner;
mod scipy;
mod source;
#[cfg(test)]
mod tests;
mod write;

pub use columns::{read_columns, read_columns_from, read_columns_with_warning};
pub use header::Field;
pub use numpy::write_npy;
pub use read::{read, read_from, read_with_field};
pub use write::{Format, write, write_dense};

use crate::{Complex64, Element, Error, Result, Triplets};

/// A row, a column and a value.
type Entry = (usize, usize, Complex64);

/// What a file holds.
struct Contents {
    matrix: Matrix,
    field: Field,
    /// Another way in which the file may have been meant.
    warning: Option<String>,
}

impl Contents {
    fn new(matrix: Matrix, field: Field) -> Self {
        Self { matrix, field, warning: None }
    }
}

/// A matrix whose element type is known only at run time.
#[derive(Debug, Clone, PartialEq)]
pub enum Matrix {
    /// A matrix of the real, integer or pattern field. The entries of a pattern are 1.
    Real(Triplets<f64>),
    /// A matrix of the complex field.
    Complex(Triplets<Complex64>),
}

impl Matrix {
    /// The number of rows.
    pub fn rows(&self) -> usize {
        match self {
            Self::Real(matrix) => matrix.rows,
            Self::Complex(matrix) => matrix.rows,
        }
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        match self {
            Self::Real(matrix) => matrix.cols,
            Self::Complex(matrix) => matrix.cols,
        }
    }

    /// The entries, rounded to the element type `T`.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the matrix is complex and `T` is real, or if a value is too large for `T`.
    pub fn into_triplets<T: Element>(self) -> Result<Triplets<T>> {
        match self {
            Self::Real(matrix) => convert(matrix),
            Self::Complex(matrix) if T::IS_COMPLEX => convert(matrix),
            Self::Complex(_) => Err(Error::Invalid("the matrix is complex, but the element type is real".into())),
        }
    }
}

fn convert<S: Element, T: Element>(matrix: Triplets<S>) -> Result<Triplets<T>> {
    let overflows = |value: Complex64| value.is_finite() && !T::from_complex(value).to_complex().is_finite();
    match matrix.values.iter().find(|value| overflows(value.to_complex())) {
        Some(value) => Err(Error::Invalid(format!("the value {value:?} is too large for single precision"))),
        None => Ok(matrix.cast()),
    }
}
