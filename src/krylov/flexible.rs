//! A cycle of flexible GMRES on the weighted rows.

use std::cell::RefCell;

use super::{Cycle, Space};
use crate::Result;
use crate::device::Buffer;
use crate::numeric::{Element, Operation};
use crate::solver::fgmres;
use crate::vector::Term;

impl<T: Element> Cycle<'_, T> {
    /// Returns the number of steps.
    pub fn flexible(self, restart: usize) -> Result<usize> {
        let Self { algebra, a, solver, space, pace, target, most_steps, read_every } = self;
        space.reserve(1);
        let Space { residual, candidate, scalars: [scalar, ..], weights, results, vectors, .. } = space;
        algebra.copy(residual, &mut vectors[0])?;
        algebra.weigh(&mut vectors[0], weights, false)?;
        let (pace, terms) = (RefCell::new(pace), [Term::real(1.0), Term::real(0.0)]);
        // The residual has been copied, so its vector can hold each basis vector without its weights.
        let mut expand = |v: &Buffer<T>, z: &mut Buffer<T>, w: &mut Buffer<T>| {
            pace.borrow().step()?;
            algebra.copy(v, residual)?;
            algebra.weigh(residual, weights, true)?;
            solver.precondition((&*residual).into(), (&mut *z).into())?;
            algebra.multiply(terms, (a, Operation::Plain), (&*z).into(), (&mut *w).into())?;
            algebra.weigh(w, weights, false)
        };
        let mut is_enough = |left: f64| {
            pace.borrow_mut().note(left / target);
            left <= target
        };
        let most_steps = restart.min(most_steps).min(a.rows());
        let cycle = fgmres::Cycle { algebra, vectors, columns: results, scalar, most_steps, read_every };
        cycle.run(&mut expand, &mut is_enough, candidate)
    }
}
