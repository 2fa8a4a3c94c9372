//! Which elements of an array a view covers.

use std::ops::Range;

use crate::matrix::check_size;
use crate::{Error, Result};

/// Which elements of an array a view covers.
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

    /// A single column never takes its stride, so one of any size passes the check. It must not reach a product.
    pub(super) fn with_stride(self, stride: usize) -> Self {
        Self { stride: if self.cols > 1 { stride } else { stride.min(self.rows) }, exact: false, ..self }
    }

    pub fn column(self, col: usize) -> Range<usize> {
        self.start + col * self.stride..self.start + col * self.stride + self.rows
    }

    pub fn part(self, cols: Range<usize>) -> Self {
        Self { cols: cols.len(), start: self.column(cols.start).start, exact: false, ..self }
    }

    /// The number of elements, provided that it is at most `len`.
    pub(super) fn packed_within(self, len: usize) -> Result<usize> {
        let expected = self.rows * self.cols;
        if expected <= len {
            Ok(expected)
        } else {
            Err(Error::Length { what: "staged elements", expected, found: len })
        }
    }

    /// The contiguous runs that make up a range of the elements as if packed: each one's packed position and its place.
    pub(super) fn runs(self, packed: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        (packed.start / self.rows..packed.end.div_ceil(self.rows)).map(move |col| {
            let (top, place) = (col * self.rows, self.column(col).start);
            let (from, to) = (packed.start.max(top), packed.end.min(top + self.rows));
            (from, place + from - top..place + to - top)
        })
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
