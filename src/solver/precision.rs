//! Leaving factors in single precision when a call needs more than refined answers from them.
//!
//! A caller who never asked for single precision must not notice it. So whatever uses factors without refining its result
//! calls [`Core::end_automatic_precision`] first, and gets the factors that a solver in double precision would have had.

use super::Core;
use super::core::State;
use super::placement::Variant;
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
