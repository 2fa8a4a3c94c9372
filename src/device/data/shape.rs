//! Which elements of an array a view covers.

use std::ops::Range;

use crate::device::driver::Runs;
use crate::matrix::check_size;
use crate::{Error, Result};

/// The dimensions and the position of a column-major matrix within an array.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub cols: usize,
    pub stride: usize,
    /// The position of the first element.
    pub start: usize,
    /// The caller gave no stride, so the array must hold nothing else.
    pub(super) exact: bool,
}

impl Shape {
    pub fn packed(rows: usize, cols: usize) -> Self {
        Self { rows, cols, stride: rows, start: 0, exact: true }
    }

    /// The same dimensions, with the columns one after another in an array of their own.
    pub fn to_packed(self) -> Self {
        Self::packed(self.rows, self.cols)
    }

    /// Sets the stride. For a single column it is clamped: `check` would accept any size, which could then overflow
    /// a product of sizes.
    pub(super) fn with_stride(self, stride: usize) -> Self {
        Self { stride: if self.cols > 1 { stride } else { stride.min(self.rows) }, exact: false, ..self }
    }

    /// The positions of one column in the array.
    pub fn column(self, col: usize) -> Range<usize> {
        self.start + col * self.stride..self.start + col * self.stride + self.rows
    }

    /// The shape of a range of the columns, in the same array.
    pub fn part(self, cols: Range<usize>) -> Self {
        Self { cols: cols.len(), start: self.column(cols.start).start, exact: false, ..self }
    }

    /// The number of elements, provided that it is at most `len`.
    pub(super) fn packed_within(self, len: usize) -> Result<usize> {
        let expected = self.rows * self.cols;
        Error::check_length("staged elements", expected, expected.min(len)).map(|()| expected)
    }

    /// The bytes of the columns, for elements of this size, from the first element on.
    pub(super) fn byte_runs(self, size: usize) -> Runs {
        Runs { len: self.rows * size, stride: self.stride * size, count: self.cols }
    }

    /// Fails unless the view lies within an array of `len` elements.
    pub(super) fn check(self, name: &str, len: usize) -> Result<()> {
        let Self { rows, cols, stride, .. } = self;
        if stride < rows {
            return Err(Error::Invalid(format!("{name} has a stride of {stride}, less than its {rows} rows")));
        }
        let needed = if cols == 0 { 0 } else { stride as u128 * (cols as u128 - 1) + rows as u128 };
        if needed > len as u128 || (self.exact && needed != len as u128) {
            let cause = format!("{name} is {rows} by {cols}, which takes {needed} elements, but its array has {len}");
            return Err(Error::Invalid(cause));
        }
        check_size("the number of columns", cols)
    }
}
