//! Answers that pass only by the second denominator.
//!
//! That denominator measures a row against the largest unknown. It *excuses* the rounding left in unknowns that should
//! be zero, but would just as well excuse a small unknown that is wrong. The strict measure has no such blind spot.

use super::accuracy::Accuracy;
use super::factorization::Factorization;
use crate::Result;
use crate::device::{Columns, ColumnsMut};
use crate::numeric::{Element, Kind, Maxima, Operation};

impl<T: Element> Factorization<T> {
    /// Whether what the factors in use leave, after so many steps of refinement, can only be harmless rounding.
    pub(super) fn deserves_excuse(&mut self, steps: u32) -> Result<bool> {
        // Pivoting mixes rows, and so leaks the rounding of large unknowns into small ones.
        let pivoted = self.active().0.setup.kind != Kind::Cholesky;
        if pivoted && self.is_mixed() {
            return Ok(false);
        }
        let (probed, rungs) = (self.probed()?, self.report.rungs);
        let rough = !probed.solved::<T>() || probed.effort.fgmres || (rungs.perturbation && !rungs.threshold_pivoting);
        Ok(!rough && (!pivoted || probed.comparable::<T>(steps)))
    }

    /// Works on x until it needs no excuse. Where that fails, the strict measure becomes the one that counts.
    pub(super) fn withdraw_excuse(
        &mut self,
        accuracy: &Accuracy,
        operation: Operation,
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Maxima],
    ) -> Result<()> {
        // Factors in double precision serve better than iterations on those in single.
        if !self.is_mixed() {
            self.report.rungs.fgmres = true;
            accuracy.iterate(self.active().0, operation, b, x, measures, Accuracy::excuses)?;
            // Next to a null vector the rest of x is rounding, and the report says so already.
            if self.report.near_singular.is_some() {
                return Ok(());
            }
        }
        measures.iter_mut().for_each(|measures| measures.componentwise = measures.strict);
        Ok(())
    }
}
