//! The measures of an answer, which both devices compute in the same way.

use super::Element;

/// The number of fields in [`Maxima`].
pub const MEASURES: usize = 8;

/// Maxima over the rows for one right-hand side, with r = b − A x. NaN in any row makes the maximum NaN.
#[derive(Debug, Clone, Copy, Default)]
pub struct Maxima {
    /// The backward error of Arioli, Demmel and Duff (1989): |r| / (|A| |x| + |b|), except that a row where this
    /// denominator is [nearly empty](nearly_empty), and b is zero or [underflows](underflow), has
    /// |A| |x| + (its largest entry) ‖x‖ instead.
    pub componentwise: f64,
    /// The same with the first denominator in every row, but for underflow. It need not be small if b has zeros, but it
    /// does not depend on the units of the unknowns, so none of them can hide an error from it.
    pub strict: f64,
    /// ‖r‖.
    pub residual: f64,
    /// ‖b‖.
    pub right_side: f64,
    /// ‖r‖ with the rows scaled as those of the equilibrated matrix.
    pub scaled_residual: f64,
    /// ‖b‖ likewise.
    pub scaled_right_side: f64,
    /// ‖A‖.
    pub matrix: f64,
    /// ‖x‖.
    pub solution: f64,
}

impl Maxima {
    /// The measures in the order of the fields.
    pub fn from_array(all: [f64; MEASURES]) -> Self {
        let [componentwise, strict, residual, right_side, scaled_residual, scaled_right_side, matrix, solution] = all;
        Self { componentwise, strict, residual, right_side, scaled_residual, scaled_right_side, matrix, solution }
    }

    /// ‖r‖ / (‖A‖ ‖x‖ + ‖b‖).
    pub fn normwise(&self) -> f64 {
        if self.residual == 0.0 { 0.0 } else { self.residual / (self.matrix * self.solution + self.right_side) }
    }

    /// The share of b that x leaves unexplained. With poor factors it says nothing about the matrix. With good ones it
    /// is about ε times the condition number, whatever the pivots look like.
    pub fn unexplained(&self) -> f64 {
        if self.scaled_residual == 0.0 { 0.0 } else { self.scaled_residual / self.scaled_right_side }
    }

    /// Whether x overflowed, or underflowed to zero.
    pub fn out_of_range(&self) -> bool {
        !(self.solution.is_finite() && self.residual.is_finite()) || (self.solution == 0.0 && self.right_side > 0.0)
    }
}

/// The terms of a row whose entries have this sum lose digits to underflow when they are about this small.
#[inline]
pub fn underflow<T: Element>(sum: f64) -> f64 {
    (if T::EPSILON == f64::EPSILON { 1e-292 } else { 1e-36 }) * (1.0 + sum)
}

/// A row's denominator is nearly empty up to this multiple of (its largest entry) ‖x‖ + |b|. It is the paper's value.
pub fn nearly_empty<T: Element>(size: usize) -> f64 {
    1000.0 * size as f64 * T::EPSILON
}

/// The larger magnitude. Unlike `f64::max`, it keeps NaN.
#[inline]
pub fn larger(a: f64, b: f64) -> f64 {
    f64::from_bits(a.abs().to_bits().max(b.abs().to_bits()))
}

/// The most refinement steps of a trial. Factors that need more gain under 40 times a step, and so would make every
/// solve take about ten.
pub const TEST_SOLVE_STEPS: u32 = 4;

/// The most of b that a solution may leave [unexplained](super::Maxima::unexplained) without raising a doubt.
pub fn large_residual<T: Element>() -> f64 {
    T::EPSILON.sqrt()
}

/// How far mirror entries may differ, relative to their column's diagonal or to themselves. Assembly in floating point
/// leaves far less, and refinement on the caller's matrix removes what it leaves.
pub fn allowed_asymmetry<T: Element>() -> f64 {
    T::EPSILON.sqrt()
}

/// How far they may differ by sums taken in different orders.
pub fn rounding_asymmetry<T: Element>() -> f64 {
    64.0 * T::EPSILON
}
