//! Pivots for L D Lᴴ and L D Lᵀ: one entry of the diagonal, or a 2 × 2 block.

use std::mem::take;

use super::front::Frontal;
use super::pivot::{Block, Divisor, Inverse, largest, magnitude, negligible};
use crate::numeric::{Element, Kind};

impl<T: Element> Frontal<T> {
    /// Eliminates column `p`, or the fully summed column `q` in whose row `p` has its largest entry, or both as a 2 × 2
    /// pivot, if one of these passes the threshold test. `first` and `second` are work space for the two columns.
    pub fn try_ldl(&mut self, p: usize, threshold: f64, first: &mut [T], second: &mut [T]) -> bool {
        let (k, size) = (self.done(), self.size);
        // After an overflow no pivot is better than another, and taking any lets the factorization end.
        let passes = |pivot: T, column: f64| magnitude(pivot) >= threshold * column || column == f64::INFINITY;

        let a = self.load(p, first);
        let (q, coupling) = largest(first, k..self.summed);
        let column = coupling.max(largest(first, self.summed..size).1);
        if column.max(magnitude(a)) < negligible::<T>() {
            self.interchange(k, p);
            self.push_zero();
            return true;
        }
        if passes(a, column) {
            self.push_single(p, a, first);
            return true;
        }
        if coupling < negligible::<T>() {
            return false;
        }

        let (b, d) = (take(&mut first[q]), self.load(q, second));
        second[p] = T::default();
        let beyond = [largest(first, k..size).1, largest(second, k..size).1];
        if passes(d, coupling.max(beyond[1])) {
            second[p] = self.kind.mirror(b);
            self.push_single(q, d, second);
            return true;
        }
        let block = Block::new(self.kind, a, b, d);
        let Some(inverse) = block.inverse().filter(|inverse| inverse.passes(beyond, threshold)) else { return false };
        // The first interchange moves whatever is at k to p.
        for (to, from) in [(k, p), (k + 1, if q == k { p } else { q })] {
            self.interchange(to, from);
            first.swap(to, from);
            second.swap(to, from);
        }
        self.push_block(&block, inverse, first, second);
        true
    }

    /// Copies column `col` with the pending updates applied, and returns its diagonal entry, which is set to zero in
    /// the copy.
    fn load(&mut self, col: usize, column: &mut [T]) -> T {
        let size = self.size;
        (self.done()..col).for_each(|i| column[i] = self.kind.mirror(self.values[col + i * size]));
        column[col..].copy_from_slice(&self.values[col * size..][col..size]);
        self.update_copy(col, column);
        let diagonal = take(&mut column[col]);
        if self.kind == Kind::Hermitian { T::from_complex(diagonal.real_part().into()) } else { diagonal }
    }

    fn push_single(&mut self, col: usize, pivot: T, column: &mut [T]) {
        let (k, size, divisor) = (self.done(), self.size, Divisor::new(pivot));
        self.interchange(k, col);
        column.swap(k, col);
        for (i, &value) in column.iter().enumerate().skip(k + 1) {
            self.values[i + k * size] = divisor.divide(value);
            self.values[k + i * size] = self.kind.mirror(value);
        }
        self.diagonal.push(pivot);
    }

    fn push_block(&mut self, block: &Block, inverse: Inverse<T>, first: &[T], second: &[T]) {
        let (k, size) = (self.done(), self.size);
        self.values[k + 1 + k * size] = T::default();
        for i in k + 2..size {
            [self.values[i + k * size], self.values[i + (k + 1) * size]] = inverse.times_row([first[i], second[i]]);
            self.values[k + i * size] = self.kind.mirror(first[i]);
            self.values[k + 1 + i * size] = self.kind.mirror(second[i]);
        }
        self.blocks.push((k, inverse));
        self.diagonal.extend(block.pivots::<T>());
    }

    /// Swaps rows and columns i ≤ j, in L, in the pending rows of U and in the lower triangle of the rest.
    pub fn interchange(&mut self, i: usize, j: usize) {
        if i == j {
            return;
        }
        self.rows.swap(i, j);
        self.cols.swap(i, j);
        let (kind, size, pending) = (self.kind, self.size, self.applied..self.done());
        let (a, at) = (&mut self.values, |row: usize, col: usize| row + col * size);
        (0..i).for_each(|col| a.swap(at(i, col), at(j, col)));
        pending.chain(j + 1..size).for_each(|row| a.swap(at(row, i), at(row, j)));
        a.swap(at(i, i), at(j, j));
        a[at(j, i)] = kind.mirror(a[at(j, i)]);
        for between in i + 1..j {
            let (down, across) = (at(between, i), at(j, between));
            (a[down], a[across]) = (kind.mirror(a[across]), kind.mirror(a[down]));
        }
    }
}
