//! The product of the pivots and the count of their signs, from which the determinant and the inertia follow.

use bytemuck::{Pod, Zeroable};
use num_complex::Complex64;

use crate::order::Scaling;

/// The product of some pivots, as (`re` + i `im`) 2^`exponent`, which cannot overflow.
///
/// Mirrors `PivotProduct` in `kernels/factor/pivot_product.cuh`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PivotProduct {
    re: f64,
    im: f64,
    exponent: i64,
    /// The largest real or imaginary part of a pivot.
    pub largest: f64,
    /// The number of pivots with a negative real part.
    pub negative: u32,
    pub zero: u32,
}

/// A number as a part near 1 and a power of two.
#[inline]
fn split(z: Complex64) -> (Complex64, i64) {
    let biased = (z.re.abs().max(z.im.abs()).to_bits() >> 52).clamp(1, 2045);
    (z * f64::from_bits((2046 - biased) << 52), biased as i64 - 1023)
}

impl PivotProduct {
    /// The product of no pivots.
    pub const EMPTY: Self = Self { re: 1.0, im: 0.0, exponent: 0, largest: 0.0, negative: 0, zero: 0 };

    #[inline]
    pub fn of(pivots: impl Iterator<Item = Complex64>) -> Self {
        pivots.fold(Self::EMPTY, |product, pivot| {
            let (Complex64 { re, im }, exponent) = split(pivot);
            let (negative, zero) = ((pivot.re < 0.0).into(), (pivot == Complex64::ZERO).into());
            product.times(Self { re, im, exponent, largest: pivot.re.abs().max(pivot.im.abs()), negative, zero })
        })
    }

    #[inline]
    pub fn times(self, other: Self) -> Self {
        let (Complex64 { re, im }, shift) =
            split(Complex64::new(self.re, self.im) * Complex64::new(other.re, other.im));
        let (exponent, largest) = (self.exponent + other.exponent + shift, self.largest.max(other.largest));
        Self { re, im, exponent, largest, negative: self.negative + other.negative, zero: self.zero + other.zero }
    }

    /// The product for the matrix before it was scaled, which was by powers of two.
    pub fn unscaled(self, Scaling { rows, cols }: &Scaling) -> Self {
        let powers = rows.iter().chain(cols).map(|scale| (scale.to_bits() >> 52) as i64 - 1023);
        Self { exponent: self.exponent - powers.sum::<i64>(), ..self }
    }

    /// The product for the matrix before its rows and columns were permuted, in all by an `odd` number of exchanges.
    pub fn unpermuted(self, odd: bool) -> Self {
        if odd { Self { re: -self.re, im: -self.im, ..self } } else { self }
    }

    /// The product as a number of modulus 1 or 0, and the natural logarithm of its modulus.
    pub fn sign_and_logarithm(self) -> (Complex64, f64) {
        let part = Complex64::new(self.re, self.im);
        let sign = if self.zero > 0 { Complex64::ZERO } else { part / part.norm() };
        (sign, part.norm().ln() + self.exponent as f64 * std::f64::consts::LN_2)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn the_product_spans_the_whole_range_many_times() {
        let pivots = [-f64::MAX, f64::MAX, -5e-324, 3.0, -1e-300, 1e-300, 1e-300];
        let product = PivotProduct::of(pivots.into_iter().map(Complex64::from));
        let (sign, logarithm) = product.sign_and_logarithm();
        assert_eq!((product.negative, product.zero, product.largest, sign.re), (3, 0, f64::MAX, -1.0));
        assert_relative_eq!(logarithm, pivots.iter().map(|pivot| pivot.abs().ln()).sum::<f64>(), max_relative = 1e-14);
        let singular = product.times(PivotProduct::of([Complex64::ZERO].into_iter()));
        assert_eq!(singular.sign_and_logarithm(), (Complex64::ZERO, f64::NEG_INFINITY));
    }
}
