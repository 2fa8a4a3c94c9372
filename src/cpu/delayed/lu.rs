//! Pivots for LU: the largest entry of a column in any fully summed row, if it is also large in that row.
//!
//! The second test makes this threshold rook pivoting (Gill, Murray and Saunders, 2005). Partial pivoting alone bounds
//! L but not U, whose last columns can double at every step in a periodic band.

use faer::reborrow::Reborrow;
use faer::{MatMut, MatRef};

use super::front::Frontal;
use super::pivot::{Divisor, largest, magnitude, negligible};
use crate::cpu::fronts::dense::subtract_product;
use crate::numeric::Element;

/// No entry of R exceeds the inverse of this. An estimate, laxer than the threshold for L since it costs delays too.
const ROW_THRESHOLD: f64 = 0.1;

impl<T: Element> Frontal<T> {
    /// Eliminates column `col` if it holds a pivot. `column` and `row` are work space.
    pub fn try_lu(&mut self, col: usize, threshold: f64, column: &mut [T], row: &mut [T]) -> bool {
        let (k, size) = (self.done(), self.size);
        column[k..].copy_from_slice(&self.values[col * size..][k..size]);
        self.update_copy(col, column);
        let (best, pivot) = largest(column, k..self.summed);
        if pivot < negligible::<T>() || pivot < threshold * largest(column, self.summed..size).1 {
            return false;
        }
        self.copy_row(best, row, &mut column[..k]);
        row[col] = column[best];
        // After an overflow no pivot is better than another, and taking any lets the factorization end.
        let in_row = largest(row, k..size).1;
        if pivot < ROW_THRESHOLD * in_row && in_row < f64::INFINITY {
            return false;
        }
        self.bring_forward(best, col);
        column.swap(k, best);
        row.swap(k, col);
        let divisor = Divisor::new(column[k]);
        for i in k + 1..size {
            (self.values[i + k * size], self.values[k + i * size]) = (divisor.divide(column[i]), row[i]);
        }
        self.diagonal.push(column[k]);
        true
    }

    /// Gives zero pivots to the *empty* columns, whose entries are all negligible, as long as there are empty rows to
    /// pair them with. No update may be pending.
    ///
    /// The other empty columns are delayed: spending a nonzero row on one could leave a later, independent column
    /// without a pivot. At a root every column that is left is empty, and so is every row.
    pub fn drop_empty_pairs(&mut self) {
        let (size, summed) = (self.size, self.summed);
        let (mut rows, mut cols) = (self.done()..summed, self.done()..summed);
        loop {
            let empty = |start: usize, step: usize| {
                let is_negligible = |i: usize| magnitude(self.values[start + i * step]) < negligible::<T>();
                summed == size || (self.done()..size).all(is_negligible)
            };
            let Some(col) = cols.find(|&col| empty(col * size, 1)) else { return };
            let Some(row) = rows.find(|&row| empty(row, size)) else { return };
            self.bring_forward(row, col);
            self.push_zero();
        }
    }

    /// Swaps rows and columns so that this entry is in the position of the next pivot.
    fn bring_forward(&mut self, row: usize, col: usize) {
        self.swap_rows(self.done(), row);
        self.swap_columns(self.done(), col);
    }

    pub fn swap_rows(&mut self, i: usize, j: usize) {
        if i != j {
            self.rows.swap(i, j);
            self.values.chunks_exact_mut(self.size).for_each(|column| column.swap(i, j));
        }
    }

    /// Swaps columns i ≤ j.
    pub fn swap_columns(&mut self, i: usize, j: usize) {
        if i != j {
            self.cols.swap(i, j);
            let (before, after) = self.values.split_at_mut(j * self.size);
            before[i * self.size..][..self.size].swap_with_slice(&mut after[..self.size]);
        }
    }

    /// Copies the part of row i that is not eliminated, with the pending updates applied. The product runs on a
    /// contiguous copy of the row's multipliers.
    fn copy_row(&mut self, i: usize, row: &mut [T], multipliers: &mut [T]) {
        let (k, size, applied) = (self.done(), self.size, self.applied);
        (k..size).for_each(|j| row[j] = self.values[i + j * size]);
        if k > applied {
            (applied..k).for_each(|j| multipliers[j] = self.values[i + j * size]);
            subtract_product(
                MatMut::from_column_major_slice_mut(&mut row[k..], size - k, 1),
                self.matrix().rb().submatrix(applied, k, k - applied, size - k).transpose(),
                MatRef::from_column_major_slice(&multipliers[applied..], k - applied, 1),
            );
        }
    }
}
