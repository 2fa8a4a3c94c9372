//! A sequence of pivots, and the structure of the factors that it gives.

use crate::matrix::{Index, Pattern};

/// A pivot order for LU that does not depend on the element type. B = A(`row_order`, `order`) is block upper
/// triangular, and each diagonal block is L U, with unit L and no further pivoting.
///
/// The structure is closed under elimination: it holds every entry that any values could make nonzero.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sequence {
    pub row_order: Vec<Index>,
    pub order: Vec<Index>,
    /// Where each diagonal block starts, followed by the size of the matrix.
    pub block_starts: Vec<Index>,
    /// The pattern of Lᵀ, without the diagonal.
    pub lower: Pattern,
    /// The pattern of Uᵀ, without the diagonal.
    pub upper: Pattern,
}

impl Sequence {
    /// The rows of L strictly below the diagonal, ascending, in B's numbering.
    #[inline]
    pub fn lower(&self, col: usize) -> &[Index] {
        self.lower.row(col)
    }

    /// The rows of U strictly above the diagonal and within the column's block, ascending, in B's numbering.
    #[inline]
    pub fn upper(&self, col: usize) -> &[Index] {
        self.upper.row(col)
    }
}
