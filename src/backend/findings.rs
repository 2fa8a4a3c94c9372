//! What a factorization shows about the values that it was given.

use crate::matrix::Index;

/// The faults found, each at its first place. Columns are in the order of elimination.
#[derive(Debug, Clone, Copy, Default)]
pub struct Findings {
    /// A slot that holds NaN or infinity.
    pub not_finite: Option<Index>,
    /// A slot that does not mirror the one across the diagonal.
    pub not_symmetric: Option<Index>,
    /// Some mirror entries differ by more than rounding, so symmetric factors are only near the matrix.
    pub inexact: bool,
    /// A column whose pivot is not positive, for Cholesky, or is zero, under threshold pivoting.
    pub breakdown: Option<Index>,
    /// The smallest pivot and its column: relative to its diagonal entry for Cholesky, and else that of the scaled
    /// matrix before any perturbation. One that is not finite counts as 0.
    pub weakest: Option<(f64, Index)>,
    /// The factors are in single precision, and the values overflowed it or the factors failed their trial.
    pub imprecise: bool,
}
