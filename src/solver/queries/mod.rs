//! What a solver can tell about its matrix, and about its own needs, apart from solutions.

mod condition;
mod estimate;
mod null_pivots;
mod spectrum;

pub use estimate::Estimate;
pub use spectrum::{Determinant, Inertia, Spectrum};

use super::Core;
use super::recovery::Step;
use crate::backend::qr::no_pivots;
use crate::numeric::{Element, Kind, Operation};
use crate::progress::Phase;
use crate::{Result, ensure};

impl<T: Element> Core<T> {
    /// Factorizes unless that is done, and again if the factors are in single precision. Solves with them will follow.
    fn factorize_in_full_precision(&mut self) -> Result<()> {
        self.end_automatic_precision()?;
        self.factorize()?;
        if self.evidence.factors.single_precision {
            self.recover(Step::UseDouble, None)?;
        }
        Ok(self.options().monitor.reach(Phase::Solving, 0.0)?)
    }

    pub(super) fn null_space(&mut self, operation: Operation) -> Result<Vec<T>> {
        ensure!(self.policy.allows_singular(), "the null space needs the option allow_singular");
        self.factorize()?;
        self.refuse_qr("the null space")
            .or_else(|error| if self.policy.needs_full_rank { Ok(()) } else { Err(error) })?;
        self.options().monitor.reach(Phase::Solving, 0.0)?;
        self.backends.active().null_space(&self.values, operation)
    }

    /// Fails if the method is QR, which cannot serve `user`.
    pub(super) fn refuse_qr(&self, user: &str) -> Result<()> {
        if self.kind().unwrap_or(self.policy.kinds[0]) == Kind::Qr { Err(no_pivots(user)) } else { Ok(()) }
    }
}
