//! The progress of an iteration, as the share of the digits that its tolerance asks for.

use crate::Result;
use crate::progress::{Monitor, Phase};

/// Reports an iteration's progress to the callback.
pub struct Pace {
    monitor: Monitor,
    tolerance: f64,
    share: f64,
}

impl Pace {
    pub fn new(monitor: &Monitor, tolerance: f64) -> Self {
        Self { monitor: monitor.clone(), tolerance, share: 0.0 }
    }

    /// Notes a residual that is this many times the one to stop at.
    pub fn note(&mut self, excess: f64) {
        self.share = self.share.max(1.0 + excess.ln() / self.tolerance.ln()).min(0.99);
    }

    /// Gives the callback its turn before a step.
    pub fn step(&self) -> Result<()> {
        Ok(self.monitor.reach(Phase::Iterating, self.share)?)
    }

    pub fn finish(&self) -> Result<()> {
        Ok(self.monitor.finish(Phase::Iterating)?)
    }
}
