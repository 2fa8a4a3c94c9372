//! Enqueued calls, and the log that keeps their outcome until the caller waits for them.
//!
//! `kernels/check/call_log.cuh` keeps the same log on a GPU.

use super::Findings;
use crate::device::{Columns, ColumnsMut, DeviceBuffer};
use crate::numeric::{Accuracy, Measures, Operation, larger};
use crate::{Error, Result};

/// What a back end offers if it can work without the host waiting. Calls are numbered from 1.
pub trait Queue<T> {
    /// Queues a factorization of the current values. A pivot of at most `weak` marks the call as needing a probe.
    fn queue_factorization(&mut self, call: u64, weak: f64) -> Result<()>;

    /// Queues a solve, its refinement and its check. It waits only if x is on the host.
    fn queue_solve(&mut self, rule: Rule, b: Columns<'_, T>, x: &mut ColumnsMut<'_, T>) -> Result<()>;

    /// Queues x = op(A) \ b with no check, and then y = −op(A) x, for the single columns `[b, x, y]`.
    fn queue_solve_and_product(&mut self, operation: Operation, vectors: [&mut DeviceBuffer<T>; 3]) -> Result<()>;

    /// Waits, and gives the log of the calls since the last time. They had this tolerance.
    fn take_log(&mut self, tolerance: f64) -> Result<CallLog>;
}

/// Why an enqueued call failed.
#[derive(Debug, Clone)]
pub enum Fault {
    /// The factorization found this.
    Factors(Findings),
    /// [`Accuracy::check`] refused the answer.
    Answer(Error),
    /// The residual is no smaller than b.
    LargeResidual,
}

/// How a GPU is to refine and check one set of right-hand sides. Mirrors `Rule` in `kernels/check/call_log.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rule {
    pub call: u64,
    pub tolerance: f64,
    pub refine_above: f64,
    /// An answer whose strict error is above this passes only by the relaxed measure.
    pub limit: f64,
    pub large_residual: f64,
    pub size: u32,
    pub first_col: u32,
    pub count: u32,
    pub least_steps: u32,
    pub most_steps: u32,
    /// Whether the factors are other than Cholesky's.
    pub pivoted: u16,
    /// Whether they are in single precision for a system in double.
    pub mixed: u16,
}

/// The outcome of some enqueued calls, which are numbered from 1.
#[derive(Debug, Clone, Default)]
pub struct CallLog {
    /// The first call that failed.
    pub failed: Option<(u64, Fault)>,
    /// The first call after which a synchronous one would have probed the factors.
    pub needs_probe: Option<u64>,
    /// The last factorization.
    pub refactored: Option<(u64, Findings)>,
    /// Whether any answer passed only by the relaxed measure, with factors that are not stable under every scaling.
    pub used_relaxed_measure: bool,
    pub worst_error: f64,
    pub worst_normwise: f64,
    pub most_steps: u32,
    /// The fewest refinement steps of any solve that left a residual.
    pub least_steps: Option<u32>,
}

impl CallLog {
    /// Records a factorization. A pivot of at most `weak` marks it as needing a probe.
    pub fn record_factors(&mut self, call: u64, weak: f64, found: Findings) {
        self.refactored = Some((call, found));
        if found.imprecise || found.not_finite.or(found.not_symmetric).or(found.breakdown).is_some() {
            self.failed.get_or_insert((call, Fault::Factors(found)));
        } else if found.weakest.is_some_and(|(weakest, _)| weakest <= weak) {
            self.needs_probe.get_or_insert(call);
        }
    }

    /// Records a solve that took so many steps. `stable` is whether its factors are stable under every scaling.
    pub fn record_solve(&mut self, rule: &Rule, accuracy: &Accuracy, stable: bool, steps: u32, all: &[Measures]) {
        self.most_steps = self.most_steps.max(steps);
        for (col, measures) in (rule.first_col as usize..).zip(all) {
            self.worst_error = larger(self.worst_error, measures.error);
            self.worst_normwise = larger(self.worst_normwise, measures.normwise);
            if measures.error > 0.0 {
                self.least_steps = Some(self.least_steps.map_or(steps, |least| least.min(steps)));
            }
            let relaxed = !stable && accuracy.needs_relaxed_measure(measures);
            self.used_relaxed_measure |= relaxed;
            if relaxed || measures.relative_residual > accuracy.large_residual() {
                self.needs_probe.get_or_insert(rule.call);
            }
            let fault = accuracy.check(measures, col).err().map(Fault::Answer);
            if let Some(fault) = fault.or((measures.relative_residual >= 1.0).then_some(Fault::LargeResidual)) {
                self.failed.get_or_insert((rule.call, fault));
            }
        }
    }
}
