//! Pivots for LU: the largest entry of a column in any fully summed row.

use faer::reborrow::Reborrow;
use faer::{MatMut, MatRef};

use super::front::Frontal;
use super::pivot::{Divisor, largest, magnitude, negligible};
use crate::cpu::fronts::dense::subtract_product;
use crate::numeric::Element;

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
        self.bring_forward(best, col);
        column.swap(k, best);
        let divisor = Divisor::new(column[k]);
        (k + 1..size).for_each(|i| self.values[i + k * size] = divisor.divide(column[i]));
        self.update_pivot_row(row, &mut column[..k]);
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
        let (k, size) = (self.done(), self.size);
        if row != k {
            self.rows.swap(k, row);
            self.values.chunks_exact_mut(size).for_each(|column| column.swap(k, row));
        }
        if col != k {
            self.cols.swap(k, col);
            let (before, after) = self.values.split_at_mut(col * size);
            before[k * size..][..size].swap_with_slice(&mut after[..size]);
        }
    }

    /// Applies the pending updates to the next pivot's row, which makes it a row of U. The product runs on contiguous
    /// copies of the row's two parts.
    fn update_pivot_row(&mut self, row: &mut [T], multipliers: &mut [T]) {
        let (k, size, applied) = (self.done(), self.size, self.applied);
        let (pending, rest) = (k - applied, size - k - 1);
        if pending == 0 || rest == 0 {
            return;
        }
        (applied..k).for_each(|j| multipliers[j] = self.values[k + j * size]);
        (k + 1..size).for_each(|j| row[j] = self.values[k + j * size]);
        subtract_product(
            MatMut::from_column_major_slice_mut(&mut row[k + 1..], rest, 1),
            self.matrix().rb().submatrix(applied, k + 1, pending, rest).transpose(),
            MatRef::from_column_major_slice(&multipliers[applied..], pending, 1),
        );
        (k + 1..size).for_each(|j| self.values[k + j * size] = row[j]);
    }
}
