//! What is kept of enqueued calls until somebody waits for them. `kernels/ledger.cuh` keeps the same on a GPU.

use super::Findings;
use crate::Result;
use crate::device::Columns;
use crate::numeric::{Element, Maxima, large_residual, larger};

/// Why a call failed.
#[derive(Debug, Clone, Copy)]
pub enum Fault {
    Factors(Findings),
    RightSide {
        row: usize,
        col: usize,
    },
    OutOfRange {
        col: usize,
    },
    Inaccurate(f64),
    /// x explains b no better than zero does.
    Unexplained,
}

/// How one set of right-hand sides is refined and judged. It mirrors `Rule` in `kernels/ledger.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Rule {
    pub call: u64,
    pub tolerance: f64,
    pub refine_above: f64,
    /// The strict error above which an answer is *excused*: it passes only by the second denominator.
    pub limit: f64,
    pub leftover: f64,
    pub size: u32,
    pub first_col: u32,
    pub count: u32,
    pub least_steps: u32,
    pub most_steps: u32,
    /// Whether the factors are other than Cholesky's.
    pub pivoted: u16,
    /// Whether they are in a lower precision than the system.
    pub mixed: u16,
}

/// Calls count from 1.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ledger {
    pub failed: Option<(u64, Fault)>,
    /// The first call after which a synchronous one would have probed the factors.
    pub doubted: Option<u64>,
    /// The last factorization.
    pub refactored: Option<(u64, Findings)>,
    pub excused: bool,
    pub worst: f64,
    pub worst_normwise: f64,
    pub most_steps: u32,
    /// Of the solves that left a residual.
    pub least_steps: Option<u32>,
}

impl Ledger {
    /// A pivot of at most `weak` raises a doubt.
    pub fn record_factors(&mut self, call: u64, weak: f64, found: Findings) {
        self.refactored = Some((call, found));
        if found.imprecise || found.not_finite.or(found.not_symmetric).or(found.breakdown).is_some() {
            self.failed.get_or_insert((call, Fault::Factors(found)));
        } else if found.weakest.is_some_and(|(weakest, _)| weakest <= weak) {
            self.doubted.get_or_insert(call);
        }
    }

    /// Records the last pass of a solve. `stable` is whether the factors are so under any scaling.
    pub fn record_solve<T: Element>(
        &mut self,
        (rule, stable): (Rule, bool),
        b: Columns<'_, T>,
        steps: u32,
        all: &[Maxima],
    ) -> Result<()> {
        self.most_steps = self.most_steps.max(steps);
        for (own, measures) in all.iter().enumerate() {
            let (col, error) = (rule.first_col as usize + own, measures.componentwise);
            self.worst = larger(self.worst, error);
            self.worst_normwise = larger(self.worst_normwise, measures.normwise());
            if error > 0.0 {
                self.least_steps = Some(self.least_steps.map_or(steps, |least| least.min(steps)));
            }
            let excused = !stable && measures.strict > rule.limit;
            self.excused |= excused;
            if excused || measures.unexplained() > large_residual::<T>() {
                self.doubted.get_or_insert(rule.call);
            }
            let fault = if self.failed.is_some() {
                continue;
            } else if !measures.right_side.is_finite() {
                let b = b.part(own..own + 1).to_vec()?;
                Fault::RightSide { row: b.iter().position(|b| !b.modulus().is_finite()).unwrap_or(0), col }
            } else if measures.out_of_range() {
                Fault::OutOfRange { col }
            } else if error.is_nan() || error > rule.tolerance {
                Fault::Inaccurate(error)
            } else if measures.unexplained() >= 1.0 {
                Fault::Unexplained
            } else {
                continue;
            };
            self.failed = Some((rule.call, fault));
        }
        Ok(())
    }
}
