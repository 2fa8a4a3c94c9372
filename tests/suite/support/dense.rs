//! References from nalgebra's dense algorithms, in complex double precision.

use nalgebra::DMatrix;

use super::*;

pub struct Dense(pub DMatrix<Complex64>);

impl Dense {
    pub fn new<T: Element>(a: &Triplets<T>) -> Self {
        let mut dense = DMatrix::zeros(a.rows, a.cols);
        each_entry(a, |row, col, value| dense[(row, col)] += value);
        Self(dense)
    }

    /// 1 / (‖A‖₁ ‖A⁻¹‖₁).
    pub fn reciprocal_condition(&self) -> f64 {
        let norm = |a: &DMatrix<Complex64>| largest(a.column_iter().map(|col| col.iter().map(|z| z.norm()).sum()));
        let reciprocal =
            self.0.clone().lu().try_inverse().map_or(0.0, |inverse| 1.0 / (norm(&self.0) * norm(&inverse)));
        if reciprocal.is_nan() { 0.0 } else { reciprocal }
    }

    /// The inertia of a Hermitian matrix.
    pub fn inertia(&self) -> Inertia {
        let values = self.0.symmetric_eigenvalues();
        let count = |sign: f64| values.iter().filter(|&&value| sign * value > 0.0).count();
        let (positive, negative) = (count(1.0), count(-1.0));
        Inertia { positive, negative, zero: values.len() - positive - negative }
    }

    pub fn determinant(&self) -> Determinant<Complex64> {
        let lu = self.0.clone().lu();
        let pivots = lu.u().diagonal();
        let sign = pivots.iter().fold(lu.p().determinant::<Complex64>(), |sign, pivot| sign * pivot / pivot.norm());
        Determinant { sign, log_modulus: pivots.iter().map(|pivot| pivot.norm().ln()).sum() }
    }
}

/// Compares the sign and the logarithm of the modulus. An absolute error in either is a relative error in the
/// determinant.
#[track_caller]
pub fn assert_determinant<T: Element>(found: Determinant<T>, expected: Determinant<Complex64>, relative: f64) {
    assert_abs_diff_eq!(ByModulus(found.sign.to_complex()), ByModulus(expected.sign), epsilon = relative);
    assert_abs_diff_eq!(found.log_modulus, expected.log_modulus, epsilon = relative);
}
