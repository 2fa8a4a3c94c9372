//! The check of an answer against the caller's matrix.

use rayon::prelude::*;

use crate::matrix::{Element, Number, Pattern};

/// The rows that one thread checks at a time.
const GRAIN: usize = 1 << 13;

/// Maxima over the rows for one right-hand side, with r = b − A x. NaN in any row makes the maximum NaN.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measures {
    /// The backward error of Arioli, Demmel and Duff (1989): |r| / (|A| |x| + |b|), except that a row where this
    /// denominator is [nearly empty](nearly_empty) has |A| |x| + (its largest entry) ‖x‖ instead.
    pub componentwise: f64,
    /// ‖r‖.
    pub residual: f64,
    /// ‖b‖.
    pub right_side: f64,
    /// ‖r‖ with each row divided by its largest entry.
    pub scaled_residual: f64,
    /// ‖b‖ likewise.
    pub scaled_right_side: f64,
    /// ‖A‖.
    pub matrix: f64,
    /// ‖x‖.
    pub solution: f64,
}

impl Measures {
    /// The measures in the order of the fields.
    pub fn from_array(all: [f64; 7]) -> Self {
        let [componentwise, residual, right_side, scaled_residual, scaled_right_side, matrix, solution] = all;
        Self { componentwise, residual, right_side, scaled_residual, scaled_right_side, matrix, solution }
    }

    /// ‖r‖ / (‖A‖ ‖x‖ + ‖b‖).
    pub fn normwise(&self) -> f64 {
        if self.residual == 0.0 { 0.0 } else { self.residual / (self.matrix * self.solution + self.right_side) }
    }
}

/// A row's denominator is nearly empty up to this multiple of (its largest entry) ‖x‖ + |b|. It is the paper's value.
pub fn nearly_empty<T: Element>(size: usize) -> f64 {
    1000.0 * size as f64 * T::EPSILON
}

/// The larger magnitude. Unlike `f64::max`, it keeps NaN.
#[inline]
fn larger(a: f64, b: f64) -> f64 {
    f64::from_bits(a.abs().to_bits().max(b.abs().to_bits()))
}

/// Sets `residual` to b − A x, summed in double precision, and measures it.
pub fn measure<T: Element>(pattern: &Pattern, values: &[T], b: &[T], x: &[T], residual: &mut [T]) -> Measures {
    let solution = x.iter().fold(0.0, |norm, x| larger(norm, x.modulus()));
    let threshold = nearly_empty::<T>(pattern.rows);
    let check_row = |row: usize, residual: &mut T| {
        let (mut product, mut bound, mut sum, mut largest) = (T::Wide::default(), 0.0, 0.0, 0.0_f64);
        for (&col, value) in pattern.row(row).iter().zip(&values[pattern.slots(row)]) {
            let (known, size) = (x[col as usize], value.modulus());
            product += value.widen() * known.widen();
            bound += size * known.modulus();
            sum += size;
            largest = largest.max(size);
        }
        let left = b[row].widen() - product;
        *residual = T::from_complex(left.to_complex());
        let (error, right_side, reach) = (left.modulus(), b[row].modulus(), largest * solution);
        let empty = bound + right_side <= threshold * (reach + right_side);
        let bound = bound + if empty { reach.max(right_side) } else { right_side };
        let componentwise = if error == 0.0 { 0.0 } else { error / bound.min(f64::MAX) };
        [componentwise, error, right_side, error / largest, right_side / largest, sum, solution]
    };
    let merge = |a: [f64; 7], b: [f64; 7]| std::array::from_fn(|m| larger(a[m], b[m]));
    let check_chunk = |(chunk, residual): (usize, &mut [T])| {
        (chunk * GRAIN..).zip(residual).map(|(row, residual)| check_row(row, residual)).fold([0.0; 7], merge)
    };
    Measures::from_array(residual.par_chunks_mut(GRAIN).enumerate().map(check_chunk).reduce(|| [0.0; 7], merge))
}
