//! The check of an answer against the caller's matrix.

use rayon::prelude::*;

use super::Operation;
use crate::Result;
use crate::matrix::{Assembled, Element, Index, Number, Pattern};

/// The rows that one thread checks at a time.
const GRAIN: usize = 1 << 13;

/// The number of fields in [`Measures`].
pub const MEASURES: usize = 8;

/// Maxima over the rows for one right-hand side, with r = b − A x. NaN in any row makes the maximum NaN.
#[derive(Debug, Clone, Copy, Default)]
pub struct Measures {
    /// The backward error of Arioli, Demmel and Duff (1989): |r| / (|A| |x| + |b|), except that a row where this
    /// denominator is [nearly empty](nearly_empty) has |A| |x| + (its largest entry) ‖x‖ instead.
    pub componentwise: f64,
    /// The same with the first denominator in every row. It need not be small if b has zeros, but no large unknown
    /// can hide an error from it.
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

impl Measures {
    /// The measures in the order of the fields.
    pub fn from_array(all: [f64; MEASURES]) -> Self {
        let [componentwise, strict, residual, right_side, scaled_residual, scaled_right_side, matrix, solution] = all;
        Self { componentwise, strict, residual, right_side, scaled_residual, scaled_right_side, matrix, solution }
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

/// The matrix of the system being solved: the caller's, its transpose or its adjoint.
#[derive(Clone, Copy)]
pub struct System<'a, T> {
    pattern: &'a Pattern,
    /// The slot of each entry of a transpose.
    slots: Option<&'a [Index]>,
    values: &'a [T],
    conjugate: bool,
    /// The scale of each row. Without it, that is one over the root of the diagonal.
    row_scale: Option<&'a [f64]>,
}

impl<'a, T: Element> System<'a, T> {
    pub fn new(
        matrix: &'a Assembled<T>,
        values: &'a [T],
        operation: Operation,
        row_scale: Option<&'a [f64]>,
    ) -> Result<Self> {
        let transposed = (operation != Operation::Plain).then(|| matrix.transposed()).transpose()?;
        let (pattern, slots) = transposed.map_or((&*matrix.pattern, None), |t| (&t.pattern, Some(&t.slots[..])));
        Ok(Self { pattern, slots, values, conjugate: operation == Operation::Adjoint, row_scale })
    }

    /// The columns and values of a row.
    #[inline]
    pub fn row(self, row: usize) -> impl Iterator<Item = (usize, T)> {
        self.pattern.slots(row).zip(self.pattern.row(row)).map(move |(entry, &col)| {
            let value = self.values[self.slots.map_or(entry, |slots| slots[entry] as usize)];
            (col as usize, if self.conjugate { value.conjugate() } else { value })
        })
    }

    /// Sets `residual` to b − A x, summed in double precision, and measures it.
    pub fn measure(self, b: &[T], x: &[T], residual: &mut [T]) -> Measures {
        let solution = x.iter().fold(0.0, |norm, x| larger(norm, x.modulus()));
        let threshold = nearly_empty::<T>(self.pattern.rows);
        let check_row = |row: usize, residual: &mut T| {
            let (mut product, mut bound, mut sum, mut largest) = (T::Wide::default(), 0.0, 0.0, 0.0_f64);
            let mut diagonal = 0.0_f64;
            for (col, value) in self.row(row) {
                let (known, size) = (x[col], value.modulus());
                diagonal = if col == row { size } else { diagonal };
                product += value.widen() * known.widen();
                bound += size * known.modulus();
                sum += size;
                largest = largest.max(size);
            }
            let left = b[row].widen() - product;
            *residual = T::from_complex(left.to_complex());
            let (error, right_side, reach) = (left.modulus(), b[row].modulus(), largest * solution);
            let empty = bound + right_side <= threshold * (reach + right_side);
            let relative = |bound: f64| if error == 0.0 { 0.0 } else { error / bound.min(f64::MAX) };
            let strict = relative(bound + right_side);
            let componentwise = if empty { relative(bound + reach.max(right_side)) } else { strict };
            let scale = self.row_scale.map_or_else(|| diagonal.sqrt().recip(), |scale| scale[row]);
            [componentwise, strict, error, right_side, error * scale, right_side * scale, sum, solution]
        };
        let merge = |a: [f64; MEASURES], b: [f64; MEASURES]| std::array::from_fn(|m| larger(a[m], b[m]));
        let check_chunk = |(chunk, residual): (usize, &mut [T])| {
            (chunk * GRAIN..).zip(residual).map(|(row, residual)| check_row(row, residual)).fold([0.0; MEASURES], merge)
        };
        Measures::from_array(
            residual.par_chunks_mut(GRAIN).enumerate().map(check_chunk).reduce(|| [0.0; MEASURES], merge),
        )
    }
}
