//! The forms of `refactor` and `solve` that do not wait for the device.

use super::accuracy::{Accuracy, MOST_STEPS};
use super::probe::noise;
use super::{Rungs, Solver};
use crate::Result;
use crate::backend::{MOST_COLUMNS, Rule};
use crate::device::{Columns, ColumnsMut};
use crate::numeric::{Element, Kind, Maxima, Operation, large_residual};

/// A call that [`Solver::enqueue_solve`] or [`Solver::enqueue_refactor`] has put on the solver's stream.
///
/// Dropping or forgetting it neither waits nor cancels: the solver keeps the outcome for the next wait, and a buffer
/// keeps its memory until the work on it is done.
#[derive(Debug)]
pub struct Pending<'a, T: Element> {
    solver: &'a mut Solver<T>,
    call: u64,
}

impl<T: Element> Pending<'_, T> {
    /// The number that [`Error::Enqueued`] would give this call. They count from 0 after each wait.
    ///
    /// [`Error::Enqueued`]: crate::Error::Enqueued
    pub fn call(&self) -> u64 {
        self.call
    }

    /// Waits for this call and the ones before it, as [`Solver::wait`] does.
    pub fn wait(self) -> Result<()> {
        self.solver.wait()
    }
}

impl<T: Element> Solver<T> {
    /// As [`refactor`](Self::refactor), but with the method and the pivot order as they are, and with no recovery.
    /// The values' faults are reported by [`wait`](Self::wait).
    ///
    /// A solver that has no factors yet makes them at once, as `refactor` does.
    pub fn enqueue_refactor<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<Pending<'_, T>> {
        self.refuse_qr("an enqueued call")?;
        let values = values.into().into_values(self.factors.matrix.host().given)?;
        if self.factors.engine.is_none() {
            self.refactor(values)?;
            return Ok(self.issue());
        }
        let (values, factors) = (self.receive(values, self.factors.fallback.is_some())?, &mut self.factors);
        (factors.fallback, factors.probed, factors.rematched, factors.stale) = (None, None, false, true);
        factors.options.monitor.rest();
        factors.report.forget_values();
        factors.report.factorizations += 1;
        let (call, size, engine) = (factors.queue.calls + 1, factors.matrix.rows(), factors.active().0);
        let weak = if engine.setup.kind == Kind::Cholesky { noise::<T>(size) } else { T::EPSILON.sqrt() };
        let found = engine.set_values(values).and_then(|()| match engine.gpu() {
            Some(gpu) => gpu.enqueue_factorization(call, weak).map(|()| None),
            None => engine.factorize(None).map(Some),
        });
        if let Some(error) = found.as_ref().err().filter(|_| factors.queue.in_flight) {
            // The calls in flight may need a probe of factors that are now half replaced.
            factors.queue.failure.get_or_insert(error.clone());
        }
        self.conclude(found.clone().map(drop))?;
        let factors = &mut self.factors;
        if let Some(found) = found? {
            factors.stable = factors.is_stable(found);
            factors.queue.ledger.record_factors(call, weak, found);
        }
        factors.queue.in_flight = true;
        Ok(self.issue())
    }

    /// As [`solve_into`](Self::solve_into), with up to `max_steps` steps of refinement and no other recovery. **x is
    /// provisional until [`wait`](Self::wait) returns `Ok`.**
    ///
    /// With buffers on a GPU it moves nothing over the bus and waits for nothing, after the first call. The device
    /// decides how many of the steps to take. Later work on the solver's stream sees x, and may overwrite b.
    ///
    /// It factorizes first, and waits for that, unless that is done or enqueued. On the CPU, or for an x on the host,
    /// the work is done when it returns, and is reported in the same way.
    ///
    /// ```
    /// use sparsefront::{Solver, SparseContext, model};
    ///
    /// let context = SparseContext::new()?;
    /// let mut solver = Solver::new(&context, &context.upload(&model::poisson2d(10)?)?)?;
    /// let (mut b, mut x) = (context.buffer(&[1.0; 100])?, context.zeros(100));
    /// for _ in 0..20 {
    ///     solver.enqueue_solve(&b, &mut x, 1)?;
    ///     std::mem::swap(&mut b, &mut x);
    /// }
    /// solver.wait()?;
    /// assert!(solver.report().backward_error.is_some_and(|worst| worst <= 1e-12));
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn enqueue_solve<'a>(
        &mut self,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
        max_steps: u32,
    ) -> Result<Pending<'_, T>> {
        let (b, x) = (b.into(), x.into());
        self.check_system(b, &x)?;
        if !matches!(self.outcome, Some(Ok(()))) {
            self.factorize()?;
        }
        self.refuse_qr("an enqueued call")?;
        if self.accuracy.unchecked {
            self.apply_factors(b, x)?;
            self.factors.queue.in_flight = true;
            return Ok(self.issue());
        }
        let (b, mut x, factors) = (b.on(self.gpu())?, x.on(self.gpu())?, &mut self.factors);
        factors.options.monitor.rest();
        let (call, needed) = (factors.queue.calls + 1, factors.probed.map(|probed| probed.effort).unwrap_or_default());
        if factors.report.near_singular.is_some() || needed.fgmres || needed.refinement_steps > max_steps {
            factors.queue.doubted.get_or_insert(call);
        }
        let (stable, most_steps) = (factors.stable, max_steps.min(MOST_STEPS));
        let least_steps = needed.refinement_steps;
        let accuracy = Accuracy { least_steps, most_steps: Some(most_steps), doubtful: !stable, ..self.accuracy };
        let (mixed, pivoted) = (factors.is_mixed().into(), (factors.active().0.setup.kind != Kind::Cholesky).into());
        (factors.queue.in_flight, factors.queue.measured) = (true, true);
        let cols = if b.shape.rows == 0 { 0 } else { b.shape.cols };
        for first in (0..cols).step_by(MOST_COLUMNS) {
            let part = first..cols.min(first + MOST_COLUMNS);
            let rule = Rule {
                call,
                tolerance: accuracy.tolerance,
                refine_above: accuracy.refine_above,
                limit: accuracy.limit(),
                leftover: large_residual::<T>(),
                size: b.shape.rows as u32,
                first_col: first as u32,
                count: part.len() as u32,
                least_steps,
                most_steps,
                pivoted,
                mixed,
            };
            let (b, x, engine) = (b.part(part.clone()), &mut x.part(part), factors.active().0);
            if let Some(gpu) = engine.gpu() {
                gpu.enqueue_solve(rule, b, x)?;
                continue;
            }
            let measures = &mut [Maxima::default(); MOST_COLUMNS][..b.shape.cols];
            let steps = accuracy.solve(engine, Operation::Plain, b, x, measures)?.refinement_steps;
            factors.queue.ledger.record_solve((rule, stable), b, steps, measures)?;
        }
        Ok(self.issue())
    }

    /// Waits for the enqueued calls. `Ok` makes their answers as good as those of [`solve`](Self::solve), and the report
    /// then has their worst backward error and their most refinement steps.
    ///
    /// Otherwise the error is [`Error::Enqueued`], for the first call that failed or that cannot be vouched for. Nothing
    /// is repaired: the answers from that call on are void, and the synchronous calls can make them again.
    ///
    /// [`Error::Enqueued`]: crate::Error::Enqueued
    pub fn wait(&mut self) -> Result<()> {
        let collected = self.collect();
        let (queue, report) = (std::mem::take(&mut self.factors.queue), &mut self.factors.report);
        if queue.measured {
            (report.backward_error, report.normwise_backward_error) = queue.worst.map(Some).into();
            report.refinement_steps = queue.most_steps;
            report.rungs = Rungs { refinement: queue.most_steps > 0, fgmres: false, ..report.rungs };
        }
        queue.failure.map_or(collected, Err)
    }

    fn issue(&mut self) -> Pending<'_, T> {
        self.factors.queue.calls += 1;
        Pending { call: self.factors.queue.calls - 1, solver: self }
    }
}
