//! The two triangular solves of a factorization, each on its own.

use crate::Result;
use crate::matrix::Index;

/// The most columns in one call.
pub const MOST_SUBSTITUTED: usize = 8;

/// What factors L Rᴴ of the scaled matrix offer, so that their pivots can be checked. Pivots are named by their
/// ascending positions in the order of elimination. Columns are packed, and in the caller's units and order.
pub trait Substitution<T> {
    /// The pivots, of which L and R each hold a square root.
    fn pivots(&self) -> Result<Vec<T>>;

    /// L⁻¹ b, with a row for each pivot.
    fn forward(&mut self, b: &[T]) -> Result<Vec<T>>;

    /// The columns of R⁻ᴴ that belong to these pivots.
    fn backward(&mut self, pivots: &[Index]) -> Result<Vec<T>>;
}
