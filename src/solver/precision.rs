//! Leaving factors in single precision when a call needs more than refined answers from them.
//!
//! A caller who never asked for single precision must get the results of double. So whatever uses factors without refining its result
//! calls [`Core::end_automatic_precision`] first, and gets the factors that a solver in double precision would have had.

use super::Core;
use super::core::State;
use super::placement::{Variant, estimates};
use super::recovery::Step;
use crate::Result;
use crate::numeric::Element;

impl<T: Element> Core<T> {
    /// Keeps to double precision from now on, unless the caller asked for single. It leaves the factorization to the
    /// next call that needs factors.
    pub(crate) fn end_automatic_precision(&mut self) -> Result<()> {
        if self.options().mixed == Some(true) {
            return Ok(());
        }
        self.planner.options.mixed = Some(false);
        if self.backends.usual().is_some_and(|usual| usual.single_precision) {
            if matches!(self.state, State::Ready) {
                self.state = State::Unfactorized;
            }
            self.attempt.record(&Step::UseDouble, &self.evidence);
            let recipe = self.backends.recipe().clone();
            self.backends.replace(&self.planner.options, recipe, Variant::Planned, &mut self.values)?;
        }
        Ok(())
    }

    /// Goes over to double precision once the solves with one set of factors have lost as much time as that costs, unless
    /// factors in double would not fit the GPU with this many right-hand sides. That estimate allocates, so it is made once.
    pub(super) fn use_double_when_due(&mut self, columns: usize) -> Result<()> {
        if !self.backends.tradeoff().is_some_and(|tradeoff| tradeoff.is_spent()) {
            return Ok(());
        }
        let double = self.options().clone().mixed_precision(false);
        let need = estimates::planned_on_gpu(&double, self.backends.recipe(), &self.values, columns)?.0.device;
        let held = self.backends.active().summary().bytes + self.values.device_bytes();
        if need <= held + self.gpu().map_or(Ok(0), |gpu| gpu.free_bytes())? {
            return self.end_automatic_precision();
        }
        self.backends.drop_tradeoff();
        Ok(())
    }

    /// Prepares for solves that recovery does not judge, such as enqueued ones and those of a preconditioner. Factors that
    /// stay in single precision take their test solve at once from now on, since no checked solve may come to carry it.
    pub(crate) fn expect_unjudged_solves(&mut self) -> Result<()> {
        self.end_automatic_precision()?;
        self.policy.postpones_test = false;
        if self.evidence.untested && matches!(self.state, State::Ready) {
            self.attempt.answer = None;
            self.recover(Step::TestSolve, None)?;
        }
        Ok(())
    }
}
