//! The measures of an answer, which both devices compute in the same way.

use super::Element;

/// The number of maxima over the rows from which [`Measures`] are made.
pub const MEASURES: usize = 8;

/// How good the answer x to one right-hand side b is, with r = b − A x. NaN in any row makes a measure NaN.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measures {
    /// The backward error that the tolerance bounds. For a square system it is the *relaxed measure* of Arioli, Demmel
    /// and Duff (1989): the largest |r| / (|A| |x| + |b|), except that a row whose denominator is
    /// [nearly empty](nearly_empty), and where b is zero or [underflows](underflow), divides by
    /// |A| |x| + (its largest entry) ‖x‖ instead.
    pub error: f64,
    /// The *strict measure*, which divides by |A| |x| + |b| in every row that does not underflow. It need not be small
    /// if b has zeros, but it does not depend on the units of the unknowns, so a small unknown cannot hide an error.
    pub strict: f64,
    /// ‖r‖ / (‖A‖ ‖x‖ + ‖b‖), in infinity norms.
    pub normwise: f64,
    /// ‖r‖ / ‖b‖, with the rows scaled as those of the equilibrated matrix. With good factors it is about ε times the
    /// condition number. It is 0 for least squares, where a large residual is no fault.
    pub relative_residual: f64,
    /// ‖r‖ / ‖b‖ in the caller's units.
    pub unscaled_residual: f64,
    /// The most that elimination leaves of b in the row of a null pivot, over ‖b‖. It is 0 for a b in the range of A,
    /// and for factors that know of no null pivot.
    pub imbalance: f64,
    /// ‖b‖, with the rows scaled as those of the equilibrated matrix.
    pub scaled_right_side: f64,
    /// The 2-norm of r. Only least squares computes it.
    pub residual_norm: f64,
    /// Set if b holds NaN or infinity. A back end sets it to 0, and the solver then looks for the row.
    pub not_finite: Option<usize>,
    /// Whether x overflowed, or underflowed to zero.
    pub out_of_range: bool,
}

impl Measures {
    /// The measures of a square system from the maxima over its rows, in the order in which the kernels store them.
    pub fn from_array(maxima: [f64; MEASURES]) -> Self {
        let [error, strict, residual, right_side, scaled_residual, scaled_right_side, matrix, solution] = maxima;
        Self {
            error,
            strict,
            normwise: if residual == 0.0 { 0.0 } else { residual / (matrix * solution + right_side) },
            relative_residual: if scaled_residual == 0.0 { 0.0 } else { scaled_residual / scaled_right_side },
            unscaled_residual: ratio(residual, right_side),
            imbalance: 0.0,
            scaled_right_side,
            residual_norm: 0.0,
            not_finite: (!right_side.is_finite()).then_some(0),
            out_of_range: !(solution.is_finite() && residual.is_finite()) || (solution == 0.0 && right_side > 0.0),
        }
    }
}

/// The size at which the terms of a row lose digits to underflow, given the sum of the moduli of its entries.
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

/// The 2-norm, without overflow in the squares.
pub fn norm<T: Element>(v: &[T]) -> f64 {
    let largest = v.iter().map(|v| v.modulus()).fold(f64::MIN_POSITIVE, f64::max);
    largest * v.iter().map(|v| (v.modulus() / largest).powi(2)).sum::<f64>().sqrt()
}

/// The backward error of a row: its residual over its bound. A bound that overflows counts as the largest number.
#[inline]
pub fn ratio(residual: f64, bound: f64) -> f64 {
    if residual == 0.0 { 0.0 } else { residual / bound.min(f64::MAX) }
}

/// How far mirror entries may differ, relative to their column's diagonal or to themselves. Assembly in floating point
/// leaves far less, and refinement on the caller's matrix removes what it leaves.
pub fn allowed_asymmetry<T: Element>() -> f64 {
    T::EPSILON.sqrt()
}

/// How far mirror entries differ if they are the same sum taken in two orders.
pub fn rounding_asymmetry<T: Element>() -> f64 {
    64.0 * T::EPSILON
}
