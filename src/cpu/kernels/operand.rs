//! The arguments of the kernels.

use std::ops::Range;

use faer::MatRef;

use crate::numeric::Element;

/// A matrix with any strides, which may stand for its complex conjugate.
#[derive(Clone, Copy)]
pub struct Operand<'a, T> {
    pub stored: MatRef<'a, T>,
    pub conjugated: bool,
}

impl<'a, T> From<MatRef<'a, T>> for Operand<'a, T> {
    #[inline]
    fn from(stored: MatRef<'a, T>) -> Self {
        Self { stored, conjugated: false }
    }
}

impl<T: Element> Operand<'_, T> {
    #[inline]
    pub fn transpose(self) -> Self {
        Self { stored: self.stored.transpose(), ..self }
    }

    #[inline]
    pub fn conjugate(self) -> Self {
        Self { conjugated: T::IS_COMPLEX && !self.conjugated, ..self }
    }

    #[inline]
    pub fn adjoint(self) -> Self {
        self.transpose().conjugate()
    }

    /// The same with its rows and its columns in reverse order, which exchanges its triangles.
    #[inline]
    pub fn reversed(self) -> Self {
        Self { stored: self.stored.reverse_rows_and_cols(), ..self }
    }

    #[inline]
    pub fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        Self { stored: self.stored.submatrix(rows.start, cols.start, rows.len(), cols.len()), ..self }
    }

    #[inline(always)]
    pub fn entry(self, row: usize, col: usize) -> T {
        let value = self.stored[(row, col)];
        if self.conjugated { value.conjugate() } else { value }
    }
}

/// The entries of a result that are wanted. The others may be overwritten with anything.
#[derive(Clone, Copy)]
pub enum Part {
    All,
    /// Those on and below the diagonal of a larger matrix, in which the result's first entry lies this many rows below
    /// the diagonal.
    Lower(isize),
}

impl Part {
    /// The same part, for the block that starts at this row and column.
    #[inline]
    pub fn within(self, row: usize, col: usize) -> Self {
        match self {
            Self::All => self,
            Self::Lower(below) => Self::Lower(below + row as isize - col as isize),
        }
    }

    /// The first row that is wanted in a column.
    #[inline]
    pub fn first_row(self, col: usize) -> usize {
        match self {
            Self::All => 0,
            Self::Lower(below) => col.saturating_add_signed(-below),
        }
    }

    /// The number of columns, out of `cols`, that have a wanted entry in the first `rows` rows.
    #[inline]
    pub fn columns(self, rows: usize, cols: usize) -> usize {
        match self {
            Self::All => cols,
            Self::Lower(below) => rows.saturating_add_signed(below).min(cols),
        }
    }
}
