//! Products with Q and solves with R, in place on one vector. They leave garbage if the factors' monitor stops them.

use super::factors::Factors;
use super::front::{dot, reflect};
use crate::numeric::{Element, convert};
use crate::symbolic::qr::QrFront;

/// A solve with a front of fewer elements takes little longer than polling the monitor, which reads the clock. An
/// estimate.
const WORTH_POLLING: usize = 4096;

impl<T: Element> Factors<T> {
    /// Solves the augmented system r + M x = b, Mᴴ r = c, replacing (b, c) by (r, x). `parts` says which of b and c may
    /// be nonzero. As for the other solves, `work` needs an element for each row of the tallest front.
    pub fn solve(&self, v: &mut [T], parts: [bool; 2], work: &mut [T]) {
        let (rows, cols) = v.split_at_mut(self.plan.rows());
        if parts[0] {
            self.fronts().for_each(|front| self.reflect(front, true, rows, work));
        }
        if parts[1] {
            self.forward(cols, work);
        }
        // With d = Qᴴ b and h = Rᴴ \ c:  x = R \ (d₁ − h)  and  r = Q (h, d₂).
        for (h, &row) in cols.iter_mut().zip(&self.plan.pivot_rows) {
            *h = std::mem::replace(&mut rows[row as usize], *h) - *h;
        }
        self.backward(cols, work);
        self.fronts().rev().for_each(|front| self.reflect(front, false, rows, work));
    }

    /// All the fronts, except that large ones are skipped once the monitor has stopped the work.
    fn fronts(&self) -> impl DoubleEndedIterator<Item = &QrFront> {
        self.plan.fronts.iter().filter(|front| front.elements().len() < WORTH_POLLING || self.monitor.poll().is_ok())
    }

    fn column(&self, front: &QrFront, j: usize) -> &[T] {
        &self.arena[front.offset as usize + j * front.rows as usize..][..front.rows as usize]
    }

    /// Applies a front's part of Qᴴ if `adjoint`, and otherwise of Q.
    fn reflect(&self, front: &QrFront, adjoint: bool, v: &mut [T], work: &mut [T]) {
        let (ids, swaps) = (&self.plan.row_ids[front.row_list()], self.swaps.get(front.col_list()));
        let (stairs, taus) = (&self.plan.stairs[front.col_list()], &self.taus[front.col_list()]);
        work.iter_mut().zip(ids).for_each(|(work, &id)| *work = v[id as usize]);
        for step in 0..front.reflectors() {
            let j = if adjoint { step } else { front.reflectors() - 1 - step };
            if let (Some(swaps), true) = (swaps, adjoint) {
                work.swap(j, swaps[j] as usize);
            }
            if taus[j] != 0.0 {
                reflect(&self.column(front, j)[j + 1..stairs[j] as usize], taus[j], &mut work[j..]);
            }
            if let (Some(swaps), false) = (swaps, adjoint) {
                work.swap(j, swaps[j] as usize);
            }
        }
        work.iter().zip(ids).for_each(|(&work, &id)| v[id as usize] = work);
    }

    /// v = Rᴴ \ v.
    pub fn forward(&self, v: &mut [T], solved: &mut [T]) {
        for front in self.fronts().filter(|front| front.pivots > 0) {
            for (j, &col) in self.plan.columns[front.col_list()].iter().enumerate() {
                let (r, v) = (self.column(front, j), &mut v[col as usize]);
                *v -= convert::<_, T>(dot(&r[..j.min(front.pivots as usize)], solved));
                if j < front.pivots as usize {
                    *v = divide(*v, r[j].conjugate());
                    solved[j] = *v;
                }
            }
        }
    }

    /// v = R \ v.
    pub fn backward(&self, v: &mut [T], known: &mut [T]) {
        for front in self.fronts().rev().filter(|front| front.pivots > 0) {
            let (pivots, columns) = (front.pivots as usize, &self.plan.columns[front.col_list()]);
            known[..pivots].fill(T::default());
            for (j, &col) in columns.iter().enumerate().rev() {
                let (r, v) = (self.column(front, j), &mut v[col as usize]);
                if j < pivots {
                    *v = divide(*v - known[j], r[j]);
                }
                known[..j.min(pivots)].iter_mut().zip(r).for_each(|(known, &r)| *known += r * *v);
            }
        }
    }
}

/// a / b, without overflow in the squares of a complex division.
pub fn divide<T: Element>(a: T, b: T) -> T {
    if T::IS_COMPLEX { convert(a.to_complex().fdiv(b.to_complex())) } else { convert(a.real_part() / b.real_part()) }
}
