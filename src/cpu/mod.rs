//! Runs a plan on the CPU, with faer and rayon. It is also the reference that the GPU's kernels follow.

mod assemble;
mod border;
mod cholesky;
mod circuit;
mod delayed;
mod dense;
mod engine;
mod inspect;
mod kind;
mod ledger;
mod level;
mod mixed;
pub mod need;
mod pivoted;
pub mod qr;
pub mod replay;
mod residual;
mod scale;
mod solve;
mod sweep;
mod triangle;
mod triangles;

pub use border::{Border, Coupling};
pub use circuit::{Circuit, Fill, Sequence, choose_sequence, search};
use delayed::Delayed;
pub use engine::{Engine, Setup};
pub use inspect::{Findings, allowed_asymmetry, rounding_asymmetry};
pub use kind::{Kind, Operation, Orientation, tiny_pivot};
pub use ledger::{Fault, Ledger, Rule};
pub use mixed::{TRIAL_STEPS, convert, leftover, random};
pub use residual::{MEASURES, Measures, System, nearly_empty};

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
