//! The verdict on enqueued calls, from the ledger that they left.
//!
//! Where a synchronous call would have probed the factors, the ledger holds a *doubt*. The probe runs now, if those
//! factors are still there.

use super::accuracy::worst;
use super::factorization::Factorization;
use super::probe::noise;
use super::strategy::{not_finite, not_symmetric};
use super::{Route, Solver};
use crate::backend::{Fault, Ledger};
use crate::numeric::{Element, Kind, tiny_pivot};
use crate::{Error, Result};

/// The calls since the last wait, which count from 1 here.
#[derive(Default)]
pub struct Queue {
    pub calls: u64,
    /// Whether some are not yet collected. Those all went to the active engine.
    pub in_flight: bool,
    /// Theirs, if that engine is on the CPU.
    pub ledger: Ledger,
    /// The first of them whose factors were already in doubt.
    pub doubted: Option<u64>,
    /// Whether any is a checked solve.
    pub measured: bool,
    /// Of the collected ones.
    pub failure: Option<Error>,
    /// Componentwise and normwise.
    pub worst: [f64; 2],
    pub most_steps: u32,
}

impl<T: Element> Solver<T> {
    /// Waits for the calls in flight, and keeps their verdict. Anything that may replace the engine does this first.
    pub(super) fn collect(&mut self) -> Result<()> {
        let factors = &mut self.factors;
        factors.options.monitor.rest();
        if !std::mem::take(&mut factors.queue.in_flight) {
            return Ok(());
        }
        let on_host = std::mem::take(&mut factors.queue.ledger);
        let judged = factors.active().0.gpu().map_or(Ok(on_host), |gpu| gpu.take_ledger()).and_then(|ledger| {
            let queue = &mut factors.queue;
            queue.most_steps = queue.most_steps.max(ledger.most_steps);
            queue.worst = [0, 1].map(|k| worst([queue.worst[k], [ledger.worst, ledger.worst_normwise][k]].into_iter()));
            Ok((factors.first_failure(&ledger, self.accuracy.tolerance)?, ledger.refactored.is_some()))
        });
        factors.describe();
        let (failure, unvetted) = match &judged {
            Ok((None, _)) => return Ok(()),
            Ok((Some((call, cause)), refactored)) => {
                (Error::Enqueued { call: call - 1, cause: Box::new(cause.clone()) }, *refactored)
            }
            Err(error) => (error.clone(), true),
        };
        factors.queue.failure.get_or_insert(failure);
        // The next call takes the engine's values up the ladder.
        if unvetted && matches!(self.outcome, Some(Ok(()))) {
            (self.outcome, factors.unvetted) = (None, true);
        }
        judged.map(drop)
    }
}

impl<T: Element> Factorization<T> {
    fn first_failure(&mut self, ledger: &Ledger, tolerance: f64) -> Result<Option<(u64, Error)>> {
        if let Some((_, findings)) = ledger.refactored {
            self.stable = self.is_stable(findings);
        }
        let doubted = [ledger.doubted, self.queue.doubted.take()].into_iter().flatten().min();
        if let Some(call) = doubted.filter(|&call| ledger.failed.is_none_or(|(failed, _)| call < failed)) {
            let cause = match ledger.refactored {
                Some((later, _)) if later > call => {
                    Some("its factors needed a probe, but were replaced before the wait")
                }
                _ => self.resolve(ledger)?,
            };
            if let Some(cause) = cause {
                return Ok(Some((call, Error::Doubtful { cause })));
            }
        }
        Ok(ledger.failed.map(|(call, fault)| (call, self.explain(fault, tolerance))))
    }

    /// What is wrong with the factors in use, or with the answers that came from them, by the rules of the ladder.
    fn resolve(&mut self, ledger: &Ledger) -> Result<Option<&'static str>> {
        let (size, engine) = (self.matrix.rows(), self.active().0);
        if let Some((weakest, column)) = ledger.refactored.and_then(|(_, findings)| findings.weakest) {
            if engine.setup.kind == Kind::Cholesky {
                let unknown = engine.setup.plan.order[column as usize] as usize;
                self.report.near_singular = (weakest <= noise::<T>(size)).then_some(unknown);
            } else {
                let perturbed = engine.route() == Route::Fronts && weakest < tiny_pivot::<T>();
                self.report.rungs.perturbation = perturbed;
            }
        }
        self.amplified();
        let (probed, rungs) = (self.probed()?, self.report.rungs);
        let perturbed = rungs.perturbation && !rungs.threshold_pivoting;
        let hurried = !self.stable && ledger.least_steps.is_some_and(|steps| steps < probed.effort.refinement_steps);
        Ok(if self.report.near_singular.is_some() || (perturbed && probed.leaves_a_direction(size)) {
            Some("the matrix is singular, or close to it")
        } else if !probed.solved::<T>() || probed.effort.fgmres {
            Some("the factors are too far from the matrix")
        } else if ledger.excused && !self.deserves_excuse(ledger.least_steps.unwrap_or(0))? {
            Some("the smallest unknowns need more work than an enqueued solve can do")
        } else {
            hurried.then_some("the factors need more steps of refinement than were taken")
        })
    }

    fn explain(&mut self, fault: Fault, tolerance: f64) -> Error {
        let (host, mixed) = (self.matrix.host().clone(), self.is_mixed());
        let setup = &self.active().0.setup;
        match fault {
            Fault::Factors(found) => match (found.not_finite, found.not_symmetric, found.breakdown) {
                (Some(slot), ..) => not_finite(&host, slot as usize),
                (_, Some(slot), _) => not_symmetric(&host, slot as usize),
                _ if mixed => Error::Doubtful { cause: "the values need factors in double precision" },
                (.., Some(column)) if setup.kind == Kind::Cholesky => {
                    Error::NotPositiveDefinite { col: setup.plan.order[column as usize] as usize }
                }
                _ => Error::Doubtful { cause: "the values need new pivots" },
            },
            Fault::RightSide { row, col } => Error::NotFinite { operand: "right-hand side", row, col },
            Fault::OutOfRange { .. } if mixed => Error::Doubtful { cause: "x is out of the reach of single precision" },
            Fault::OutOfRange { col } => Error::OutOfRange { col },
            Fault::Inaccurate(backward_error) => Error::Inaccurate { backward_error, tolerance },
            Fault::Unexplained => Error::Doubtful { cause: "x explains b no better than zero does" },
        }
    }
}
