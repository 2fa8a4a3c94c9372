//! What every back end shares, on either device.

pub mod batch;
mod border;
mod call_log;
mod findings;
mod gather;
pub mod qr;

use std::sync::Arc;

pub use border::{Border, Coupling};
pub use call_log::{Fault, Ledger, Rule};
pub use findings::Findings;
pub use gather::{DeviceGather, GatherArgument, ValueGather};

use crate::numeric::Kind;
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::symbolic::Plan;

/// What an engine is built for.
#[derive(Clone)]
pub struct Setup {
    pub plan: Arc<Plan>,
    pub kind: Kind,
    /// `None` for Cholesky, whose result no scaling would change.
    pub scaling: Option<Arc<Scaling>>,
    pub monitor: Monitor,
}

/// The most right-hand sides in one pass, which bounds the work space.
pub const MOST_COLUMNS: usize = 32;

/// Which pass over a set of right-hand sides.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// x = A \ b, with no measures.
    Unchecked,
    /// x = A \ b, measured.
    First,
    /// x += A \ r, for the residual r of the pass before, measured.
    Refine,
}

impl Pass {
    /// The measured pass that ends this many steps of refinement.
    pub fn checked(steps: u32) -> Self {
        if steps == 0 { Self::First } else { Self::Refine }
    }
}
