//! The choice between fronts and left-looking LU.

use std::{fmt, str::FromStr};

use super::engine::Engine;
use super::factorization::Factorization;
use super::{Analysis, placement};
use crate::device::Device;
use crate::numeric::{Element, Kind};
use crate::{Error, Result};

/// Up to this many flops for each entry of L, fronts are too small for dense kernels to repay their assembly. An
/// estimate, meant to lie above circuits and below all but small meshes.
const SPARSE_FLOPS_PER_ENTRY: f64 = 40.0;

/// How the elimination is organized. As text it is `auto`, `fronts` or `left-looking`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Route {
    /// Left-looking for an LU factorization on the CPU that has little dense structure, and otherwise fronts.
    #[default]
    Auto,
    /// Dense fronts, on the GPU or on the CPU's threads.
    Fronts,
    /// Sparse LU of each block of the block triangular form, on the calling thread, whatever method and device are
    /// named. New values keep the pivots for as long as those serve. It suits circuits.
    ///
    /// An [`Ordering`](crate::Ordering) orders the unknowns within each block, and the automatic one is minimum degree.
    /// Pivoting orders the equations.
    LeftLooking,
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Auto => "auto",
            Self::Fronts => "fronts",
            Self::LeftLooking => "left-looking",
        })
    }
}

impl FromStr for Route {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "fronts" => Ok(Self::Fronts),
            "left-looking" => Ok(Self::LeftLooking),
            _ => Err(Error::Invalid(format!("unknown route '{text}': expected auto, fronts or left-looking"))),
        }
    }
}

impl<T: Element> Factorization<T> {
    /// Whether the options and the device leave the left-looking route open.
    pub(super) fn may_look_left(&self, kind: Kind) -> bool {
        match self.options.route {
            Route::Auto => kind == Kind::Lu && self.context.named_gpu().is_none(),
            route => route == Route::LeftLooking,
        }
    }

    /// Whether the fill that an analysis predicts leaves it open too.
    pub(super) fn sparse_enough(&self, analysis: &Analysis) -> bool {
        self.options.route == Route::LeftLooking
            || analysis.flops() <= SPARSE_FLOPS_PER_ENTRY * analysis.factor_entries() as f64
    }

    /// Takes it from now on, if fronts were chosen only for a GPU and the last values had to leave that.
    pub(super) fn give_up_fronts(&mut self) {
        let left_gpu = |engine: &Engine<T>| engine.device != Device::Cpu && self.may_look_left(engine.setup.kind);
        let open = self.fallback.is_some()
            && self.engine.as_ref().is_some_and(left_gpu)
            && self.options.analysis.as_ref().is_some_and(|analysis| self.sparse_enough(analysis));
        if open {
            (self.options.route, self.engine) = (Route::LeftLooking, None);
        }
    }

    /// Whether to take it. Fronts are planned here only if a GPU could gain by them.
    pub(super) fn looks_left(&self, kind: Kind, analysis: &Analysis) -> Result<bool> {
        if !(self.may_look_left(kind) && self.sparse_enough(analysis)) {
            return Ok(false);
        }
        let automatic = self.options.route == Route::Auto && self.context.device() == Device::Auto;
        let seconds = placement::left_looking_seconds::<T>(analysis, self.matrix.rows());
        let no_gpu = || self.context.gpu().is_none();
        if !automatic || seconds < placement::LEAST_FOR_GPU || (seconds > placement::COSTLY_PLAN && no_gpu()) {
            return Ok(true);
        }
        let setup = self.setup(analysis, kind, None)?;
        Ok(seconds <= placement::seconds_on_gpu(&setup) || no_gpu())
    }
}
