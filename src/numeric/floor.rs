//! What becomes of a pivot that is too small to divide by.

use num_complex::Complex64;

use super::{Element, perturbed_pivot, size, tiny_pivot};

/// A quasi-definite matrix's pivot is kept down to this share of the regularization. Callers often put the
/// regularization itself on the diagonal, and pivots of that size must not count as replaced.
const KEPT_SHARE: f64 = 1.0 / 1024.0;

/// The least size of a pivot, and the size of the one that replaces a smaller pivot.
///
/// Factors record a replaced pivot as a number under `tiny`, with the sign of its replacement.
/// Mirrors `PivotFloor` in `kernels/common/front.cuh`.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct PivotFloor {
    pub tiny: f64,
    pub replacement: f64,
}

impl PivotFloor {
    /// The floor of a factorization that replaces no pivot.
    pub const NONE: Self = Self { tiny: 0.0, replacement: 0.0 };

    /// The floor for a matrix that is scaled to entries of about 1.
    pub fn scaled<T: Element>() -> Self {
        Self { tiny: tiny_pivot::<T>(), replacement: perturbed_pivot::<T>() }
    }

    /// The same for pivots that are tested against their columns. Those do no harm however small they are, so one is
    /// replaced only if it may be the rounding of a zero. A singular matrix then gets the verdict of threshold pivoting.
    pub fn tested<T: Element>() -> Self {
        Self { tiny: 16.0 * T::EPSILON, ..Self::scaled::<T>() }
    }

    /// The floor for a quasi-definite matrix, in the caller's units.
    pub fn regularizing(regularization: f64) -> Self {
        Self { tiny: KEPT_SHARE * regularization, replacement: regularization }
    }

    #[inline]
    pub fn keeps<T: Element>(self, pivot: T) -> bool {
        size(pivot) >= self.tiny
    }

    /// The pivot or, if it is tiny, its replacement.
    #[inline]
    pub fn usable<T: Element>(self, pivot: T) -> Complex64 {
        match self.keeps(pivot) {
            true => pivot.to_complex(),
            false => if pivot.real_part() < 0.0 { -self.replacement } else { self.replacement }.into(),
        }
    }

    /// A real pivot if it is large enough and has the expected sign, and otherwise a tiny one with that sign.
    #[inline]
    pub fn with_sign(self, pivot: f64, negative: bool) -> f64 {
        let sign = if negative { -1.0 } else { 1.0 };
        if sign * pivot >= self.tiny { pivot } else { sign * self.tiny / 2.0 }
    }
}
