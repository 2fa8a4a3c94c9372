//! The check of an answer (r, x) to the augmented system, by its residuals f = b − r − M x and g = c − Mᴴ r.
//!
//! The residual of M x ≈ b itself may be as large as it likes. Nor would a small Mᴴ (b − M x) be enough, since the
//! normal equations achieve that too. With r as a witness, small f and g show x to be exact for nearby M and b.

use super::Problem;
use crate::numeric::larger;

/// The number of maxima in a [`Fit`].
pub const FITS: usize = 10;

/// Maxima over the rows and columns of the scaled system, for one right-hand side. NaN anywhere makes them NaN.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fit {
    /// Of the caller's right-hand side.
    pub right_side: f64,
    /// Of the caller's solution.
    pub solution: f64,
    /// Of r, and of x. For least squares, x is in the caller's scale.
    pub r: f64,
    pub x: f64,
    /// Of |f| / t and |g| / (|Mᴴ| t + |c|), where t = |M| |x| + |r| + |b|, or more in a row that is nearly empty.
    pub componentwise: f64,
    /// Of |f|, and of |M| |x| + |r| + |b|.
    pub f: f64,
    pub terms: f64,
    /// Of |g| over the norm of its column.
    pub g: f64,
    /// Of |b − M x| / t, and of |b − M x|.
    pub relative_misfit: f64,
    pub misfit: f64,
    /// The 2-norm of the caller's residual. It is no maximum.
    pub residual_norm: f64,
}

#[inline]
pub fn ratio(error: f64, bound: f64) -> f64 {
    if error == 0.0 { 0.0 } else { error / bound.min(f64::MAX) }
}

impl Fit {
    /// The maxima in the order of the fields, which is that of `kernels/qr_check.cuh`.
    pub fn new(maxima: [f64; FITS], residual_norm: f64) -> Self {
        let [right_side, solution, r, x, componentwise, f, terms, g, relative_misfit, misfit] = maxima;
        Self { right_side, solution, r, x, componentwise, f, terms, g, relative_misfit, misfit, residual_norm }
    }

    /// The backward error that the tolerance bounds, and the normwise one. A consistent least-squares problem has a
    /// second witness in r = 0, and the better one counts.
    pub fn errors(&self, problem: Problem) -> (f64, f64) {
        let normwise = larger(ratio(self.f, self.terms), ratio(self.g, self.r));
        let (error, unexplained) = (larger(self.componentwise, normwise), ratio(self.misfit, self.terms));
        let consistent = larger(self.relative_misfit, unexplained);
        if !problem.least_norm && consistent < error { (consistent, unexplained) } else { (error, normwise) }
    }
}
