//! The forms of `refactor` and `solve` that do not wait for the device.

mod verdict;

use super::core::State;
use super::factors::Steps;
use super::solve::parts;
use super::{Core, Rungs};
use crate::backend::{CallLog, Findings, Request, Rule};
use crate::device::{Columns, ColumnsMut};
use crate::numeric::{Element, Kind, MOST_REFINEMENT_STEPS, Measures, Operation};
use crate::{Error, Result};

/// The calls since the last wait, which are numbered from 1 here.
#[derive(Default)]
pub struct Enqueued {
    calls: u64,
    /// Whether some are yet to be collected. Those all went to the back end in use.
    pub in_flight: bool,
    /// Their log, if that back end has no queue and so ran them at once.
    log: CallLog,
    /// The first of them whose factors were already suspect.
    needs_probe: Option<u64>,
    /// Whether any call is a checked solve.
    measured: bool,
    /// The first failure among the calls that have been collected.
    failure: Option<Error>,
    /// The worst componentwise and normwise backward errors among those calls.
    worst: [f64; 2],
    most_steps: u32,
}

impl Enqueued {
    /// Counts a call, and gives its number as the caller sees it, from 0.
    fn issue(&mut self) -> u64 {
        self.calls += 1;
        self.calls - 1
    }
}

impl<T: Element> Core<T> {
    pub(super) fn enqueue_refactor(&mut self, given: Columns<'_, T>) -> Result<u64> {
        if !self.qr_stands_in() {
            self.refuse_qr("an enqueued call")?;
        }
        let given = given.into_values(self.values.assembled().given)?;
        self.move_when_due(given);
        self.end_automatic_precision().inspect_err(|error| self.state = State::Refused(error.clone()))?;
        // Choosing a back end needs the values, and finding a rank needs a probe, so those calls wait.
        if self.backends.usual().is_none() || self.qr_stands_in() || self.policy.allows_singular() {
            return self.refactor(given).map(|()| self.enqueued.issue());
        }
        // The calls in flight must be judged by the back end that they went to.
        if self.backends.has_fallback() {
            self.collect_enqueued().inspect_err(|error| self.state = State::Refused(error.clone()))?;
        }
        self.options().monitor.rest();
        self.start_attempt();
        self.attempt.stale = true;
        let queued = self.receive(given).and_then(|()| self.queue_factorization());
        self.describe();
        if let Some(error) = queued.as_ref().err().filter(|_| self.enqueued.in_flight) {
            // The calls in flight may need a probe of factors that are now half replaced.
            self.enqueued.failure.get_or_insert(error.clone());
        }
        queued?;
        (self.state, self.enqueued.in_flight) = (State::Ready, true);
        Ok(self.enqueued.issue())
    }

    fn queue_factorization(&mut self) -> Result<()> {
        let (call, backend) = (self.enqueued.calls + 1, self.backends.active());
        let weak = self.policy.weak_pivot(backend.properties().pivoting);
        if let Some(queue) = backend.queue() {
            self.report.factorizations += 1;
            // The true findings arrive with the log.
            return queue.queue_factorization(call, weak).map(|()| self.record_factors(Findings::default()));
        }
        self.factorize_active().map(|()| self.enqueued.log.record_factors(call, weak, self.evidence.findings))
    }

    pub(super) fn enqueue_solve(&mut self, b: Columns<'_, T>, x: ColumnsMut<'_, T>, most_steps: u32) -> Result<u64> {
        self.check_system(Operation::Plain, b, &x)?;
        self.move_when_due(b);
        self.expect_unjudged_solves()?;
        if !matches!(self.state, State::Ready) {
            self.factorize()?;
        }
        self.refuse_qr("an enqueued call")?;
        if self.policy.accuracy.checked {
            self.backends.loss().count_solve(&self.values.context, b.shape.cols);
            self.queue_checked_solve(b.on(self.gpu())?, x.on(self.gpu())?, most_steps)?;
        } else {
            self.apply_factors(b, x)?;
        }
        self.enqueued.in_flight = true;
        Ok(self.enqueued.issue())
    }

    fn queue_checked_solve(&mut self, b: Columns<'_, T>, mut x: ColumnsMut<'_, T>, most_steps: u32) -> Result<()> {
        self.options().monitor.rest();
        let (accuracy, evidence, enqueued) = (&self.policy.accuracy, &mut self.evidence, &mut self.enqueued);
        let (call, stable) = (enqueued.calls + 1, evidence.is_stable());
        let (least, took_fgmres) =
            evidence.probe.map_or((0, false), |probe| (probe.refinement_steps, probe.took_fgmres));
        if evidence.near_singular.is_some() || took_fgmres || least > most_steps {
            enqueued.needs_probe.get_or_insert(call);
        }
        let steps =
            Steps { least, most: most_steps.min(MOST_REFINEMENT_STEPS), distrusts_relaxed: !stable, keeps_best: false };
        (enqueued.in_flight, enqueued.measured) = (true, true);
        let mut factors = self.backends.factors(&self.values);
        for part in parts(b, &x) {
            let rule = Rule {
                call,
                tolerance: accuracy.tolerance,
                refine_above: accuracy.target,
                limit: accuracy.attainable(accuracy.tolerance),
                large_residual: accuracy.large_residual(),
                size: b.shape.rows as u32,
                first_col: part.start as u32,
                count: part.len() as u32,
                least_steps: steps.least,
                most_steps: steps.most,
                pivoted: (evidence.factors.kind != Kind::Cholesky).into(),
                mixed: evidence.factors.single_precision.into(),
            };
            evidence.measures.resize(part.len(), Measures::default());
            let job = &mut Request::new(Operation::Plain, b.part(part.clone()), x.part(part), &mut evidence.measures);
            if let Some(queue) = factors.backend.queue() {
                queue.queue_solve(rule, job.b, &mut job.x)?;
                continue;
            }
            let taken = factors.refine(accuracy, steps, job)?;
            enqueued.log.record_solve(&rule, accuracy, stable, taken, &evidence.measures);
        }
        Ok(())
    }

    pub(super) fn wait(&mut self) -> Result<()> {
        let collected = self.collect_enqueued();
        let (enqueued, report) = (std::mem::take(&mut self.enqueued), &mut self.report);
        if enqueued.measured {
            (report.backward_error, report.normwise_backward_error) = enqueued.worst.map(Some).into();
            (report.refinement_steps, report.best_effort) = (enqueued.most_steps, false);
            report.rungs = Rungs { refinement: enqueued.most_steps > 0, fgmres: false, ..report.rungs };
        }
        enqueued.failure.map_or(collected, Err)
    }
}
