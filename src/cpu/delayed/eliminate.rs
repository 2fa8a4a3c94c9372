//! The search for pivots in a front, and the updates that follow them.
//!
//! The latest pivots are *pending*: their columns of L and rows of U are known, but the rest of the front has not had
//! their update. A candidate column is brought up to date in a copy, so one that fails leaves nothing to undo.

use faer::reborrow::Reborrow;
use faer::{MatMut, MatRef};

use super::front::Frontal;
use crate::Result;
use crate::cpu::fronts::dense::{subtract_counted, subtract_product};
use crate::matrix::{Index, filled};
use crate::numeric::{Element, Kind};
use crate::order::join_if;
use crate::progress::Monitor;

/// No entry of L exceeds the inverse of this. On a 3D saddle point the customary 0.1 left a backward error
/// of 7e-13, and this 4e-16 for 7% more fill.
const THRESHOLD: f64 = 0.3;

/// A root can delay nothing, so a stricter test costs it no fill. Under ½, the largest entry off the diagonal always
/// gives a pivot that passes.
const ROOT_THRESHOLD: f64 = 0.4;

/// Pending pivots are applied once there are this many. An estimate: enough for a matrix product to run near its peak
/// rate, and few enough that the columns of L that each candidate reads stay in cache.
const PANEL: usize = 32;

/// Up to this order a triangle is updated as a square. An estimate of where a product's overhead outweighs the waste.
const SQUARE: usize = 32;

/// Above this many multiply-adds, the halves of a triangle go to two threads. An estimate: about 0.1 ms.
const PARALLEL: usize = 1 << 21;

impl<T: Element> Frontal<T> {
    /// Eliminates what it can of the fully summed rows and columns. The postponed ones wait for the end of a root.
    pub fn eliminate_except(&mut self, postponed: &[[Index; 2]], monitor: &Monitor) -> Result<()> {
        let (summed, mut ends) = (self.summed, [self.summed; 2]);
        for &[row, col] in postponed {
            if let Some(at) = self.rows[..ends[0]].iter().position(|&own| own == row) {
                ends[0] -= 1;
                if self.kind == Kind::Lu { self.swap_rows(at, ends[0]) } else { self.interchange(at, ends[0]) }
            }
            if let Some(at) = self.cols[..ends[1]].iter().position(|&own| own == col && self.kind == Kind::Lu) {
                ends[1] -= 1;
                self.swap_columns(at, ends[1]);
            }
        }
        self.summed = ends[0].min(ends[1]);
        self.eliminate(monitor)?;
        let left_out = std::mem::replace(&mut self.summed, summed) < summed;
        if left_out && summed == self.size { self.eliminate(monitor) } else { Ok(()) }
    }

    /// Eliminates until no fully summed column holds a pivot, and leaves the Schur complement in the rest.
    fn eliminate(&mut self, monitor: &Monitor) -> Result<()> {
        let (size, summed) = (self.size, self.summed);
        let threshold = if summed == size { ROOT_THRESHOLD } else { THRESHOLD };
        let mut scratch = filled(T::default(), 2 * size)?;
        let (first, second) = scratch.split_at_mut(size);
        // Candidates take turns, so one that fails is tried again only after all the others have had their chance.
        let (mut candidate, mut failures) = (0, 0);
        while failures < summed - self.done() {
            monitor.poll()?;
            if !(self.done()..summed).contains(&candidate) {
                candidate = self.done();
            }
            let found = match self.kind {
                Kind::Lu => self.try_lu(candidate, threshold, first, second),
                _ => self.try_ldl(candidate, threshold, first, second),
            };
            (candidate, failures) = (candidate + 1, if found { 0 } else { failures + 1 });
            if self.done() - self.applied >= PANEL {
                self.apply_pending(monitor);
            }
        }
        self.apply_pending(monitor);
        monitor.check()?;
        if self.kind == Kind::Lu || summed == size {
            self.drop_empty_pairs();
        }
        // No pivot test reads the block of the update rows, so it is updated once, by all the pivots together.
        let (kind, done) = (self.kind, self.done());
        let (_, u, l, block) = self.matrix().split_at_mut(summed, summed);
        subtract(kind, block, l.rb().subcols(0, done), u.rb().subrows(0, done), monitor);
        Ok(monitor.check()?)
    }

    /// Applies the pending updates to `column`, a copy of column `col`, in the rows that are not eliminated.
    pub fn update_copy(&mut self, col: usize, column: &mut [T]) {
        let (done, applied, rest) = (self.done(), self.applied, self.size - self.done());
        if done > applied {
            let a = self.matrix();
            subtract_product(
                MatMut::from_column_major_slice_mut(&mut column[done..], rest, 1),
                a.rb().submatrix(done, applied, rest, done - applied),
                a.rb().submatrix(applied, col, done - applied, 1),
            );
        }
    }

    /// Eliminates the next row and column, whose entries are all negligible, with a zero pivot.
    pub fn push_zero(&mut self) {
        let (k, size) = (self.done(), self.size);
        for i in k..size {
            self.values[i + k * size] = T::default();
            self.values[k + i * size] = T::default();
        }
        self.diagonal.push(T::default());
    }

    /// Applies the pending updates to the fully summed rows and columns.
    fn apply_pending(&mut self, monitor: &Monitor) {
        let (kind, done, applied, left) = (self.kind, self.done(), self.applied, self.summed - self.done());
        self.applied = done;
        let (_, u, l, rest) = self.matrix().split_at_mut(done, done);
        let (l, u) = (l.rb().split_at_col(applied).1, u.rb().split_at_row(applied).1);
        let ((columns, beyond), (u_columns, u_beyond)) = (rest.split_at_col_mut(left), u.split_at_col(left));
        subtract(kind, columns, l, u_columns, monitor);
        if kind == Kind::Lu {
            subtract(kind, beyond.subrows_mut(0, left), l.subrows(0, left), u_beyond, monitor);
        }
    }
}

/// C −= L U. The symmetric kinds need it only on and below the diagonal, and may leave anything above.
fn subtract<T: Element>(kind: Kind, c: MatMut<'_, T>, l: MatRef<'_, T>, u: MatRef<'_, T>, monitor: &Monitor) {
    let (m, n) = c.shape();
    if n == 0 || m == 0 || l.ncols() == 0 {
        return;
    }
    if kind == Kind::Lu || n <= SQUARE {
        return subtract_counted(c, l, u, monitor);
    }
    let half = (n / 2).next_multiple_of(SQUARE / 2);
    let (corner, _, below, right) = c.split_at_mut(half, half);
    let ((l_top, l_bottom), (u_left, u_right)) = (l.split_at_row(half), u.split_at_col(half));
    join_if(
        m * n * l.ncols() > PARALLEL,
        || {
            subtract(kind, corner, l_top, u_left, monitor);
            subtract_counted(below, l_bottom, u_left, monitor);
        },
        || subtract(kind, right, l_bottom, u_right, monitor),
    );
}
