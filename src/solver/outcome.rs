//! Getting values to the factors of a solver, and keeping what became of them for its solves.

use super::Solver;
use super::factorization::Factorization;
use super::least_squares::LeastSquares;
use crate::device::Columns;
use crate::numeric::Element;
use crate::{Error, ErrorKind, Result};

impl<T: Element> Solver<T> {
    /// Brings new values within the device's reach, and may first `collect` the calls in flight. If the device fails,
    /// no solve may answer for the old values.
    pub(super) fn receive<'a>(&mut self, values: Columns<'a, T>, collect: bool) -> Result<Columns<'a, T>> {
        let collected = if collect { self.collect() } else { Ok(()) };
        collected.and_then(|()| values.on(self.gpu())).inspect_err(|error| {
            if error.kind() == ErrorKind::Resource {
                self.outcome = Some(Err(error.clone()));
            }
        })
    }

    pub(super) fn factorize_values(&mut self, given: Option<Columns<'_, T>>) -> Result<()> {
        if let Some(qr) = &mut self.least_squares {
            return qr.factorize(given);
        }
        match self.factors.factorize(given) {
            Err(error) if self.factors.options.falls_to_qr(&error) => {
                let Factorization { context, matrix, options, report, engine, .. } = &mut self.factors;
                // Values of an enqueued call are only in the engine.
                let kept = engine.take().filter(|_| given.is_none()).map(|engine| engine.values()).transpose()?;
                let qr = self.least_squares.insert(Box::new(LeastSquares::new(context, matrix, options.clone())?));
                (qr.report, qr.initial) = (report.clone(), kept);
                qr.factorize(given)
            }
            outcome => outcome,
        }
    }

    /// Keeps the outcome of a factorization for the solves. One that was cancelled is left for the next call to do.
    pub(super) fn conclude(&mut self, outcome: Result<()>) -> Result<()> {
        self.outcome = Some(outcome.clone());
        if let Err(Error::Cancelled) = outcome {
            self.factors.interrupt();
            self.outcome = None;
        }
        outcome
    }
}
