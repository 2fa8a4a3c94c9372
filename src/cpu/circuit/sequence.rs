//! A sequence of pivots, and the structure of the factors that it gives.

use super::search::search;
use crate::cpu::kind::size;
use crate::matrix::{Element, Index, Pattern};
use crate::order::{Blocks, Defect, Ordering, balance};
use crate::progress::Watch;
use crate::{Error, Result};

/// Pivots for any values and element type. B = A(`row_order`, `order`) is block upper triangular, and each diagonal
/// block is L U, with unit L and no further pivoting.
///
/// The structure is closed under elimination: it holds every entry that any values could make nonzero.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sequence {
    pub row_order: Vec<Index>,
    pub order: Vec<Index>,
    /// Where each diagonal block starts, and at last the size of the matrix.
    pub block_starts: Vec<Index>,
    /// The pattern of Lᵀ, without the diagonal.
    pub(super) lower: Pattern,
    /// The pattern of Uᵀ, without the diagonal.
    pub(super) upper: Pattern,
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

/// Scales, matches, orders and factorizes these finite values, slot by slot, and returns the pivots. Each is at least
/// `threshold` times the largest candidate in its column of the scaled matrix.
pub fn choose_sequence<T: Element>(pattern: &Pattern, values: &[T], threshold: f64, watch: &Watch) -> Result<Sequence> {
    let magnitudes: Vec<f64> = values.iter().map(|&value| size(value)).collect();
    let balanced = balance(pattern, &magnitudes, false, false, watch)?;
    match balanced.defect {
        Some(Defect { unknown, structural: true }) => return Err(Error::StructurallySingular { unknown }),
        Some(Defect { unknown, .. }) => return Err(Error::Singular { unknown }),
        None => {}
    }
    let (blocks, _) = Blocks::new(pattern, &balanced.pivots, &Ordering::Auto, watch)?;
    search(pattern, values, &balanced.scaling, &blocks, threshold, watch)
}
