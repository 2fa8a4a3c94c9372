//! A solver's factors as the preconditioner of an iteration.

use super::Solver;
use super::accuracy::Accuracy;
use crate::Result;
use crate::backend::{MOST_COLUMNS, Pass};
use crate::device::{Columns, ColumnsMut, Device};
use crate::numeric::{Element, Maxima, Operation};

impl<T: Element> Solver<T> {
    /// Sets x to what the factors make of b, with no check and no refinement. It factorizes first unless that is done.
    ///
    /// With the factors and x on a GPU it only queues work on the solver's stream, and after the first call it
    /// allocates nothing. Otherwise x is ready when it returns.
    pub(crate) fn precondition<'a>(
        &mut self,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        let (b, x) = (b.into(), x.into());
        self.check_system(b, &x)?;
        self.factorize()?;
        self.apply_factors(b, x)
    }

    /// Likewise for checked views, with the factors as they are.
    pub(super) fn apply_factors(&mut self, b: Columns<'_, T>, x: ColumnsMut<'_, T>) -> Result<()> {
        let (b, mut x) = (b.on(self.gpu())?, x.on(self.gpu())?);
        self.factors.options.monitor.rest();
        let unchecked = Accuracy { unchecked: true, ..self.accuracy };
        if let Some(qr) = &mut self.least_squares {
            return qr.solve(&unchecked, Operation::Plain, b, x);
        }
        let engine = self.factors.active().0;
        let cols = if b.shape.rows == 0 { 0 } else { b.shape.cols };
        for first in (0..cols).step_by(MOST_COLUMNS) {
            let part = first..cols.min(first + MOST_COLUMNS);
            let measures = &mut [Maxima::default(); MOST_COLUMNS][..part.len()];
            let (b, x) = (b.part(part.clone()), &mut x.part(part));
            if engine.device == Device::Cpu || x.shared().is_on_host() {
                unchecked.solve(engine, Operation::Plain, b, x, measures)?;
            } else {
                engine.solve((Operation::Plain, Pass::Unchecked), b, x, measures)?;
            }
        }
        Ok(())
    }
}
