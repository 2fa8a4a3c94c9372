//! The check of an answer (r, x) to the augmented system, by its residuals f = b − r − M x and g = c − Mᴴ r.
//!
//! The residual of M x ≈ b itself may be as large as it likes. Nor would a small Mᴴ (b − M x) be enough, since the
//! normal equations achieve that too. With the residual vector r as a further unknown, small f and g
//! show x to be exact for nearby M and b.

use super::Problem;
use crate::numeric::{Measures, larger, ratio};

/// The number of maxima in a [`Fit`].
pub const FITS: usize = 10;

/// Rounding x and r leaves residuals of up to about this many ε of their terms.
const ROUNDING: f64 = 2.0;

/// A product with Q leaves a few ε in the g of a least-squares problem. This many are well clear of that.
const GRADIENT_ROUNDING: f64 = 32.0;

/// The shares of their terms up to which a step of refinement ignores entries of f and of g, given the measures of the
/// pass before. The terms are |M| |x| + |r| + |b| for f. For g, whose sums are long, they are |c| plus the 2-norm of
/// the products.
///
/// Such entries are only rounding errors. Correcting them would move x by that noise times the condition number or its
/// square, and the rounding of so large a step would swamp the rows whose terms are small.
pub fn ignored_shares(problem: Problem, before: &[Measures], epsilon: f64) -> [f64; 2] {
    // What is ignored stays far under the error that is left, so it never keeps a strict tolerance out of reach.
    let error = before.iter().map(|measures| measures.error).fold(0.0, f64::max);
    let most = if problem.least_norm { ROUNDING } else { GRADIENT_ROUNDING };
    [ROUNDING * epsilon, (error / 16.0).clamp(ROUNDING * epsilon, most * epsilon)]
}

/// Maxima over the rows and columns of the scaled system, for one right-hand side. NaN anywhere makes them NaN.
#[derive(Debug, Clone, Copy, Default)]
pub struct Fit {
    /// The largest entry of the caller's right-hand side.
    pub right_side: f64,
    /// The largest entry of the caller's solution.
    pub solution: f64,
    /// The largest entries of r and of x. For least squares, x is in the caller's scale.
    pub r: f64,
    pub x: f64,
    /// The largest of |f| / t and |g| / (|Mᴴ| t + |c|). Here t is |M| |x| + |r| + |b|, or more in a row that
    /// is nearly empty.
    pub componentwise: f64,
    /// The largest |f|, and the largest |M| |x| + |r| + |b|.
    pub f: f64,
    pub terms: f64,
    /// The largest |g| over the norm of its column.
    pub g: f64,
    /// The largest |b − M x| / t, and the largest |b − M x|.
    pub relative_misfit: f64,
    pub misfit: f64,
    /// The 2-norm of the caller's residual. This one is not a maximum.
    pub residual_norm: f64,
}

impl Fit {
    /// Takes the maxima in the order of the fields, which is the order in which the kernels store them.
    pub fn new(maxima: [f64; FITS], residual_norm: f64) -> Self {
        let [right_side, solution, r, x, componentwise, f, terms, g, relative_misfit, misfit] = maxima;
        Self { right_side, solution, r, x, componentwise, f, terms, g, relative_misfit, misfit, residual_norm }
    }

    /// The measures of the answer. A consistent least-squares problem is also solved by x with r = 0, and the better
    /// of the two pairs counts. An x of zero is out of range if its error is above `tolerance`.
    pub fn measures(&self, problem: Problem, tolerance: f64) -> Measures {
        let with_r = larger(ratio(self.f, self.terms), ratio(self.g, self.r));
        let without_r = ratio(self.misfit, self.terms);
        let (error, consistent) = (larger(self.componentwise, with_r), larger(self.relative_misfit, without_r));
        let (error, normwise) =
            if !problem.least_norm && consistent < error { (consistent, without_r) } else { (error, with_r) };
        // Scaling a right-hand side that underflows leaves a system whose solution is zero.
        let vanished = self.solution == 0.0 && self.right_side > 0.0 && (problem.least_norm || error > tolerance);
        Measures {
            error,
            strict: error,
            normwise,
            residual_norm: self.residual_norm,
            not_finite: (!self.right_side.is_finite()).then_some(0),
            out_of_range: vanished || !(self.solution.is_finite() && error.is_finite()),
            ..Measures::default()
        }
    }
}
