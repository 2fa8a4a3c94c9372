//! What a factorization shows about the values that it was given.

use crate::matrix::Index;

/// The faults that a factorization found, each at its first place.
///
/// A back end returns its columns as the caller's unknowns. Until then they may be in the order of elimination.
#[derive(Debug, Clone, Copy, Default)]
pub struct Findings {
    /// A slot that holds NaN or infinity.
    pub not_finite: Option<Index>,
    /// A slot that does not mirror the one across the diagonal.
    pub not_symmetric: Option<Index>,
    /// Some mirror entries differ by more than rounding, so symmetric factors are only near the matrix.
    pub inexact: bool,
    /// A column at which the method broke down. For Cholesky its pivot is not positive, under threshold pivoting it is
    /// zero, and replayed pivots no longer suit the values. For QR the rank is not full, and only column pivoting can
    /// name a column.
    pub breakdown: Option<Index>,
    /// The smallest pivot and its column. For Cholesky the pivot is relative to its diagonal entry, and otherwise it is
    /// that of the scaled matrix before any perturbation. A pivot that is not finite counts as 0.
    pub weakest: Option<(f64, Index)>,
    /// The factors are in single precision, and the values overflowed it or the factors failed their test solve.
    pub imprecise: bool,
}

impl Findings {
    /// Turns columns in the order of elimination into the unknowns that `order` eliminates there.
    pub fn renumbered(self, order: &[Index]) -> Self {
        let (breakdown, weakest) = (self.breakdown.map(|column| order[column as usize]), self.weakest);
        Self { breakdown, weakest: weakest.map(|(size, column)| (size, order[column as usize])), ..self }
    }
}
