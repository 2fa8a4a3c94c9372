//! The arithmetic of one pivot, safe from overflow and underflow in its squares.

use std::ops::Range;

use num_complex::Complex64;

use crate::numeric::{Element, Kind};

/// Below this an entry counts as zero: its rounding errors underflow, and dividing by it may overflow.
pub fn negligible<T: Element>() -> f64 {
    let least_normal = if T::EPSILON == f64::EPSILON { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() };
    least_normal / T::EPSILON
}

/// |z|, with NaN as infinity, so that what has overflowed is never taken for zero.
#[inline]
pub fn magnitude<T: Element>(value: T) -> f64 {
    let modulus = value.modulus();
    if modulus.is_nan() { f64::INFINITY } else { modulus }
}

/// The first of `rows` with the largest magnitude, and that magnitude, which is 0 if there are no rows.
pub fn largest<T: Element>(column: &[T], rows: Range<usize>) -> (usize, f64) {
    let mut best = (rows.start, 0.0);
    for (row, &value) in rows.clone().zip(&column[rows]) {
        if value != T::default() {
            let size = magnitude(value);
            if size > best.1 {
                best = (row, size);
            }
        }
    }
    best
}

/// The power of two at or below a normal number. Dividing by it is exact.
fn binade(size: f64) -> f64 {
    f64::from_bits(size.to_bits() & f64::INFINITY.to_bits())
}

/// Division by a 1 × 1 pivot d. It gives d / d = 1 exactly, as a reciprocal would not, so that equal rows cancel to
/// zero.
pub struct Divisor {
    /// The conjugate of d, scaled to about 1.
    rotation: Complex64,
    /// d times `rotation`, or for a real type d itself.
    denominator: f64,
}

impl Divisor {
    pub fn new<T: Element>(pivot: T) -> Self {
        let d = pivot.to_complex();
        let rotation = if T::IS_COMPLEX { d.conj() / binade(pivot.modulus()) } else { 1.0.into() };
        Self { rotation, denominator: (d * rotation).re }
    }

    #[inline]
    pub fn divide<T: Element>(&self, value: T) -> T {
        let value = if T::IS_COMPLEX { value.to_complex() * self.rotation } else { value.to_complex() };
        T::from_complex(value / self.denominator)
    }
}

/// A 2 × 2 pivot: `scale` times a block with diagonal a, d and with b below it.
///
/// It is tried only after both its diagonal entries have failed alone. If it then passes at threshold u, its
/// determinant is at least u |b|² and so has not cancelled, which makes a product with the explicit inverse stable.
pub struct Block {
    kind: Kind,
    scale: f64,
    a: Complex64,
    b: Complex64,
    d: Complex64,
    determinant: Complex64,
}

impl Block {
    pub fn new<T: Element>(kind: Kind, a: T, b: T, d: T) -> Self {
        let scale = binade(a.modulus().max(b.modulus()).max(d.modulus()));
        let [a, b, d] = [a, b, d].map(|value| value.to_complex() / scale);
        Self { kind, scale, a, b, d, determinant: a * d - b * kind.mirror(b) }
    }

    /// The inverse, unless the block is singular.
    pub fn inverse<T: Element>(&self) -> Option<Inverse<T>> {
        let Self { kind, scale, a, b, d, determinant } = *self;
        let divisor = Divisor::new(determinant);
        let entry = |cofactor: Complex64| T::from_complex(divisor.divide(cofactor) / scale);
        (determinant.norm() >= negligible::<f64>())
            .then(|| Inverse([[entry(d), entry(-kind.mirror(b))], [entry(-b), entry(a)]]))
    }

    /// Two numbers with the determinant as product and the singular values as magnitudes: if Hermitian, the
    /// eigenvalues. The larger goes to the column with the larger diagonal entry.
    pub fn pivots<T: Element>(&self) -> [T; 2] {
        let Self { kind, scale, a, b, d, determinant } = *self;
        let larger = if kind == Kind::Hermitian {
            dominant_eigenvalue(a.re, b, d.re)
        } else {
            let off_diagonal = a.conj() * b + b.conj() * d;
            dominant_eigenvalue(a.norm_sqr() + b.norm_sqr(), off_diagonal, b.norm_sqr() + d.norm_sqr()).sqrt()
        };
        let [larger, smaller] = [larger.into(), determinant / larger].map(|z: Complex64| T::from_complex(z * scale));
        if a.norm() >= d.norm() { [larger, smaller] } else { [smaller, larger] }
    }
}

/// The eigenvalue of larger magnitude of the Hermitian matrix with diagonal a, d and with b off it.
fn dominant_eigenvalue(a: f64, b: Complex64, d: f64) -> f64 {
    let mean = (a + d) / 2.0;
    mean + ((a - d) / 2.0).hypot(b.norm()).copysign(mean)
}

/// D⁻¹ of a 2 × 2 pivot, row by row.
pub struct Inverse<T>([[T; 2]; 2]);

impl<T: Element> Inverse<T> {
    /// Duff and Reid's test, |D⁻¹| γ ≤ 1 / u, where γ bounds the pivot's two columns outside it.
    pub fn passes(&self, gamma: [f64; 2], threshold: f64) -> bool {
        self.0.iter().all(|row| threshold * (row[0].modulus() * gamma[0] + row[1].modulus() * gamma[1]) <= 1.0)
    }

    /// D⁻¹ x.
    pub fn times_column(&self, [x, y]: [T; 2]) -> [T; 2] {
        self.0.map(|row| row[0] * x + row[1] * y)
    }

    /// xᵀ D⁻¹.
    #[inline]
    pub fn times_row(&self, [x, y]: [T; 2]) -> [T; 2] {
        let [top, bottom] = self.0;
        [x * top[0] + y * bottom[0], x * top[1] + y * bottom[1]]
    }
}
