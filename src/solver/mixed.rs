//! Mixed precision on the ladder: factors in single precision pass no verdict, and give way to double ones.

use super::Solver;
use super::accuracy::Accuracy;
use super::factorization::Factorization;
use crate::Result;
use crate::backend::Findings;
use crate::numeric::{Element, Kind, Maxima, large_residual};
use crate::progress::Phase;

impl<T: Element> Factorization<T> {
    /// Whether the factors in use are in single precision, for a system in double.
    pub(super) fn is_mixed(&self) -> bool {
        self.fallback.is_none() && self.engine.as_ref().is_some_and(|engine| engine.is_mixed())
    }

    /// Whether the factors in use, which showed this, are backward stable under any scaling.
    pub(super) fn is_stable(&mut self, findings: Findings) -> bool {
        self.active().0.setup.kind == Kind::Cholesky && !findings.inexact && !self.is_mixed()
    }

    /// Whether an answer from single precision shows anything that only factors in double can mend, or judge.
    pub(super) fn wants_double(&self, accuracy: &Accuracy, measures: &Maxima) -> bool {
        let unsound =
            accuracy.wants_more(measures) || measures.out_of_range() || measures.unexplained() > large_residual::<T>();
        self.is_mixed() && measures.right_side.is_finite() && unsound
    }

    /// Readies factors in double precision, for good. Their kind is chosen afresh, since rounding may have chosen this one.
    pub(super) fn promote(&mut self) -> Result<bool> {
        self.options.mixed = false;
        let changed = self.change_kind(|_| true);
        self.report.rungs.double_precision = !self.is_mixed();
        changed
    }
}

impl<T: Element> Solver<T> {
    /// Factorizes unless that is done, and again if the factors are in single precision. Solves with them follow.
    pub(super) fn factorize_exactly(&mut self) -> Result<()> {
        self.factorize()?;
        if self.factors.is_mixed() {
            let outcome = self.factors.promote().and_then(|_| self.factors.settle());
            self.conclude(outcome)?;
        }
        Ok(self.factors.options.monitor.reach(Phase::Solving, 0.0)?)
    }
}
