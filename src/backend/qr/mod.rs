//! Multifrontal Householder QR, and the two problems that it solves.
//!
//! For M with full column rank, both are the augmented system (Björck, 1967)
//!
//! ```text
//!   r + M x = b        with c = 0, x is the least-squares solution of M x ≈ b, and r its residual;
//!   Mᴴ r    = c        with b = 0, r is the solution of Mᴴ r = c that has the least norm.
//! ```
//!
//! So one solve, one check and one refinement serve both. Vectors hold the part for M's rows, then that for its columns.

mod fit;
mod full_rank;
mod scale;
mod stretched;

pub use fit::{FITS, Fit, ignored_shares};
pub use full_rank::{FullRank, NOISE, QrFactors, RankTest, no_pivots};
pub use scale::{Equilibration, Inspection, power_below};
pub use stretched::factors_for;

use super::{Pass, Request};
use crate::numeric::Operation;

/// The columns of a panel. It mirrors `kernels/qr/front.cuh`.
pub const PANEL: usize = 32;

/// Which of the two problems a solve is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Problem {
    pub least_norm: bool,
    /// Conjugate the right-hand side before, and the solution after.
    pub conjugate: bool,
    /// Refinement has done what it can, so the check allows for the rounding that it leaves in rows of tiny terms.
    pub last: bool,
}

impl Problem {
    /// The problem that serves a request, for factors of the matrix itself or, if `adjoint`, of its adjoint.
    pub fn new<T>(&Request { operation, last, .. }: &Request<'_, T>, adjoint: bool) -> Self {
        Self {
            least_norm: adjoint == (operation == Operation::Plain),
            conjugate: operation == Operation::Transpose,
            last,
        }
    }

    /// Whether a pass has a right-hand side for M's rows, and whether it has one for M's columns.
    pub fn parts(self, pass: Pass) -> [bool; 2] {
        [!self.least_norm, self.least_norm].map(|given| given || pass == Pass::Refine)
    }
}

/// A step of inverse iteration on a back end's vector v, which starts out random.
#[derive(Debug, Clone, Copy)]
pub struct Inversion {
    pub restart: bool,
    /// v is multiplied by this first.
    pub factor: f64,
    /// v = Rᴴ \ v, and otherwise v = R \ v.
    pub adjoint: bool,
}

/// An upper bound on the smallest singular value of R, which is close if that is near or under `threshold`.
///
/// `invert` takes a step and gives ‖v‖. Two steps come within n^¼ or so of the value, and more are taken only if that
/// could hide one under the threshold.
pub fn smallest_singular_value(
    threshold: f64,
    mut invert: impl FnMut(Inversion) -> crate::Result<f64>,
) -> crate::Result<f64> {
    const MOST_STEPS: usize = 10;
    const MARGIN: f64 = 4096.0;
    let mut norm = invert(Inversion { restart: true, factor: 1.0, adjoint: true })?;
    for step in 1..MOST_STEPS {
        if !norm.is_finite() {
            break;
        }
        norm = invert(Inversion { restart: false, factor: norm.recip(), adjoint: step % 2 == 0 })?;
        if step % 2 == 1 && !(threshold..=MARGIN * threshold).contains(&norm.recip()) {
            break;
        }
    }
    Ok(if norm.is_nan() { 0.0 } else { norm.recip() })
}
