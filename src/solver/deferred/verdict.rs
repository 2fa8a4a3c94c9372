//! The verdict on enqueued calls, from the log that they left.
//!
//! Where a synchronous call would have probed the factors, the log only says so. The probe runs now, if those factors
//! are still there.

use crate::backend::{CallLog, Fault};
use crate::numeric::{Element, Kind, larger};
use crate::solver::Core;
use crate::solver::core::State;
use crate::solver::recovery::doubt_enqueued;
use crate::{Error, Result};

impl<T: Element> Core<T> {
    /// Waits for the calls in flight, and keeps their verdict for the next `wait`. Anything that may replace the back
    /// end does this first.
    pub(in crate::solver) fn collect_enqueued(&mut self) -> Result<()> {
        self.options().monitor.rest();
        if !std::mem::take(&mut self.enqueued.in_flight) {
            return Ok(());
        }
        let judged = self.take_log().and_then(|log| Ok((self.first_failure(&log)?, log.refactored.is_some())));
        self.describe();
        let (failure, refactored) = match &judged {
            Ok((None, _)) => return Ok(()),
            Ok((Some((call, cause)), refactored)) => {
                (Error::Enqueued { call: call - 1, cause: Box::new(cause.clone()) }, *refactored)
            }
            Err(error) => (error.clone(), true),
        };
        self.enqueued.failure.get_or_insert(failure);
        // Recovery has not seen the latest values, so the next call factorizes them again.
        if refactored && matches!(self.state, State::Ready) {
            self.state = State::Unfactorized;
        }
        judged.map(drop)
    }

    fn take_log(&mut self) -> Result<CallLog> {
        let (on_host, tolerance) = (std::mem::take(&mut self.enqueued.log), self.policy.accuracy.tolerance);
        let log = self.backends.active().queue().map_or(Ok(on_host), |queue| queue.take_log(tolerance))?;
        let (enqueued, [error, normwise]) = (&mut self.enqueued, [log.worst_error, log.worst_normwise]);
        enqueued.most_steps = enqueued.most_steps.max(log.most_steps);
        enqueued.worst = [larger(enqueued.worst[0], error), larger(enqueued.worst[1], normwise)];
        log.refactored.into_iter().for_each(|(_, findings)| self.record_factors(findings));
        Ok(log)
    }

    /// The first call that failed or cannot be vouched for, and why.
    fn first_failure(&mut self, log: &CallLog) -> Result<Option<(u64, Error)>> {
        let suspect = [log.needs_probe, self.enqueued.needs_probe.take()].into_iter().flatten().min();
        if let Some(call) = suspect.filter(|call| log.failed.as_ref().is_none_or(|(failed, _)| call < failed)) {
            let cause = if log.refactored.is_some_and(|(later, _)| later > call) {
                Some("its factors needed a probe, but were replaced before the wait")
            } else {
                if self.evidence.factors.pivoting.is_left_looking() {
                    self.estimate_growth();
                }
                let probe = self.probe()?;
                doubt_enqueued(&self.policy, &self.attempt, &self.evidence, &probe, log)
            };
            if let Some(cause) = cause {
                return Ok(Some((call, Error::Doubtful { cause })));
            }
        }
        Ok(log.failed.as_ref().map(|(call, fault)| (*call, self.explain(fault))))
    }

    fn explain(&self, fault: &Fault) -> Error {
        let (factors, doubtful) = (self.evidence.factors, |cause| Error::Doubtful { cause });
        match fault {
            Fault::Factors(found) => self.bad_values(*found).unwrap_or_else(|| match found.breakdown {
                _ if factors.single_precision => doubtful("the values need factors in double precision"),
                Some(col) if factors.kind == Kind::Cholesky => Error::NotPositiveDefinite { col: col as usize },
                _ => doubtful("the values need new pivots"),
            }),
            Fault::Answer(Error::OutOfRange { .. }) if factors.single_precision => {
                doubtful("x is out of the reach of single precision")
            }
            Fault::Answer(error) => error.clone(),
            Fault::LargeResidual => doubtful("x explains b no better than zero does"),
        }
    }
}
