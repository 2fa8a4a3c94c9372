//! What a solver can tell about its matrix, and about its own needs, apart from solutions.

mod condition;
mod estimate;
mod spectrum;

pub use estimate::Estimate;
pub use spectrum::{Determinant, Inertia};

use super::Core;
use super::recovery::Step;
use crate::Result;
use crate::backend::qr::no_pivots;
use crate::numeric::{Element, Kind};
use crate::progress::Phase;

impl<T: Element> Core<T> {
    /// Factorizes unless that is done, and again if the factors are in single precision. Solves with them will follow.
    fn factorize_in_full_precision(&mut self) -> Result<()> {
        self.factorize()?;
        if self.evidence.factors.single_precision {
            self.recover(Step::UseDouble, None)?;
        }
        Ok(self.options().monitor.reach(Phase::Solving, 0.0)?)
    }

    /// Fails if the method is QR, which cannot serve `user`.
    pub(super) fn refuse_qr(&self, user: &str) -> Result<()> {
        if self.kind().unwrap_or(self.policy.kinds[0]) == Kind::Qr { Err(no_pivots(user)) } else { Ok(()) }
    }
}
