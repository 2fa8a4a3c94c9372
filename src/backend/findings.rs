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
    /// that of the scaled matrix before any perturbation. A pivot that is not finite counts as 0, and one that a GPU
    /// delays counts as the largest entry of its column.
    pub weakest: Option<(f64, Index)>,
    /// The number of pivots that were replaced, because they were tiny or lacked their expected sign.
    pub replaced: usize,
    /// The number of times that a GPU delayed a pivot to a parent front.
    pub delayed: usize,
    /// Under threshold pivoting, the largest pivot over the norm of the scaled matrix.
    pub growth: f64,
    /// The number of [null pivots](super::NullPivots), if the back end looked for them.
    pub nullity: usize,
    /// The factors are in single precision, and the values overflowed it or the factors failed their test solve.
    pub imprecise: bool,
}

impl Findings {
    /// Whether entries that grew by this factor have kept enough digits for a zero pivot to show a singular matrix.
    /// After more growth, it may show only that the small terms were lost. NaN is not modest.
    pub fn is_modest(growth: f64, epsilon: f64) -> bool {
        growth <= epsilon.powf(-0.25).max(1000.0)
    }

    /// Turns columns in the order of elimination into the unknowns that `order` eliminates there.
    pub fn renumbered(self, order: &[Index]) -> Self {
        let (breakdown, weakest) = (self.breakdown.map(|column| order[column as usize]), self.weakest);
        Self { breakdown, weakest: weakest.map(|(size, column)| (size, order[column as usize])), ..self }
    }
}
