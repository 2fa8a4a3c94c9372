//! The [measures](crate::numeric::Measures) of a block of rows, from the sums over their entries.
//!
//! A circuit's rows are so short that measuring a row costs as much as summing it. So the rows of a block are measured
//! side by side in vector registers, and only the few that may be nearly empty are looked at alone.

use super::kernels::vectorized;
use crate::numeric::{MEASURES, larger, ratio};

/// The rows in a block.
pub const BLOCK: usize = 64;

/// The maxima over the rows, in the order of [`Measures::from_array`](crate::numeric::Measures::from_array).
pub type Maxima = [f64; MEASURES];

/// What depends only on the matrix.
pub struct RowSums {
    /// The sum of the moduli of each row's entries.
    pub sum: [f64; BLOCK],
    /// Each row's scale or, until [`Self::scale_by_diagonal`], the modulus of its diagonal entry.
    pub scale: [f64; BLOCK],
}

impl RowSums {
    pub const ZERO: Self = Self { sum: [0.0; BLOCK], scale: [0.0; BLOCK] };

    /// Turns the moduli of the diagonal entries, which stand in the place of the scales, into those scales.
    pub fn scale_by_diagonal(&mut self) {
        vectorized!(|_simd| for (scale, &sum) in self.scale.iter_mut().zip(&self.sum) {
            *scale = if *scale == 0.0 { sum } else { *scale }.sqrt().recip();
        })
    }
}

/// |r|, |b| and |A| |x| for one right-hand side.
pub struct RowSizes {
    pub error: [f64; BLOCK],
    pub right_side: [f64; BLOCK],
    pub bound: [f64; BLOCK],
}

impl RowSizes {
    pub const ZERO: Self = Self { error: [0.0; BLOCK], right_side: [0.0; BLOCK], bound: [0.0; BLOCK] };
}

/// The limits for one element type and size of matrix.
#[derive(Clone, Copy)]
pub struct RowLimits {
    /// The size at which the terms of a row of zeros [underflow](crate::numeric::underflow).
    pub underflow: f64,
    pub nearly_empty: f64,
}

impl RowLimits {
    #[inline(always)]
    fn least(self, sum: f64) -> f64 {
        self.underflow * (1.0 + sum)
    }

    /// Whether a row's denominator is nearly empty, if `reach` is its largest entry times ‖x‖.
    #[inline(always)]
    fn is_empty(self, bound: f64, right_side: f64, reach: f64) -> bool {
        bound + right_side <= self.nearly_empty * (reach + right_side)
    }

    /// Whether the relaxed measure may apply to a row. Its sum bounds its largest entry.
    #[inline(always)]
    fn may_relax(self, bound: f64, right_side: f64, sum: f64, solution: f64) -> bool {
        (right_side <= self.least(sum)) & self.is_empty(bound, right_side, sum * solution)
    }
}

/// Raises the maxima by the first `count` rows of a block. `largest_entry` gives that of a row.
pub fn raise(
    maxima: &mut Maxima,
    count: usize,
    (sums, sizes): (&RowSums, &RowSizes),
    limits: RowLimits,
    largest_entry: &dyn Fn(usize) -> f64,
) {
    let [worst_relaxed, worst_strict, norms @ .., solution] = maxima;
    let (count, solution) = (count.min(BLOCK), *solution);
    let (largest, any_may_relax) = vectorized!(|_simd| {
        // As integers, the bits of nonnegative floats are ordered as the floats are, with NaN last.
        let (mut largest, mut any_may_relax) = ([0; 6], 0);
        for k in 0..count {
            let (error, right_side, bound, sum) = (sizes.error[k], sizes.right_side[k], sizes.bound[k], sums.sum[k]);
            let may_relax = limits.may_relax(bound, right_side, sum, solution);
            let strict = if may_relax { 0.0 } else { ratio(error, bound + right_side) };
            let row = [strict, error, right_side, error * sums.scale[k], right_side * sums.scale[k], sum];
            for m in 0..row.len() {
                largest[m] = row[m].abs().to_bits().max(largest[m]);
            }
            any_may_relax |= u64::from(may_relax);
        }
        (largest, any_may_relax != 0)
    });
    // In a row that cannot be relaxed, both measures are the same.
    let [strict, own_norms @ ..] = largest.map(f64::from_bits);
    (*worst_relaxed, *worst_strict) = (larger(*worst_relaxed, strict), larger(*worst_strict, strict));
    norms.iter_mut().zip(own_norms).for_each(|(norm, own)| *norm = larger(*norm, own));

    for k in 0..if any_may_relax { count } else { 0 } {
        let (error, right_side, bound, sum) = (sizes.error[k], sizes.right_side[k], sizes.bound[k], sums.sum[k]);
        if error != 0.0 && limits.may_relax(bound, right_side, sum, solution) {
            let reach = Some(largest_entry(k) * solution).filter(|&reach| limits.is_empty(bound, right_side, reach));
            let relative = |more: f64| ratio(error, bound + more);
            let strict = relative(reach.map_or(right_side, |reach| reach.min(limits.least(sum)).max(right_side)));
            let relaxed = reach.map_or(strict, |reach| relative(reach.max(right_side)));
            (*worst_relaxed, *worst_strict) = (larger(*worst_relaxed, relaxed), larger(*worst_strict, strict));
        }
    }
}
