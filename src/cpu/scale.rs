//! Scaling the values for a pivoted factorization.

use std::sync::Arc;

use super::parallel::{Shared, for_each_range};
use crate::Result;
use crate::matrix::{Pattern, filled};
use crate::numeric::{Element, Kind, Number, convert, size};
use crate::order::{Scaling, for_each_chunk};

/// The entries that one thread scales at a time. An estimate: some tens of microseconds.
const GRAIN: usize = 1 << 15;

/// Scaled values. The base scaling comes from the values that were analysed, and each factorization corrects its rows
/// by powers of two, so that pivots can be judged against 1 however the values have drifted.
pub struct Scaled<T> {
    base: Arc<Scaling>,
    pub scaling: Scaling,
    pub values: Vec<T>,
    /// The extra scale of a row with one nonzero.
    singleton_weight: f64,
}

/// The exponent of a row's largest size, or 0 if the row is empty.
#[inline]
fn exponent(largest: f64) -> i32 {
    let biased = (largest.to_bits() >> 52) as i32;
    if biased == 0 { 0 } else { (biased - 1023).min(1022) }
}

/// The power of two that brings a row's largest size to between 1 and 2.
#[inline]
pub fn row_correction(largest: f64) -> f64 {
    inverse_power(exponent(largest))
}

/// One over two to this power.
#[inline]
fn inverse_power(exponent: i32) -> f64 {
    f64::from_bits(((1023 - exponent) as u64) << 52)
}

/// Copies a scaling over another of the same size, without allocating.
pub fn copy_scaling(from: &Scaling, to: &mut Scaling) {
    to.rows.copy_from_slice(&from.rows);
    to.cols.copy_from_slice(&from.cols);
}

impl<T: Element> Scaled<T> {
    pub fn new(base: &Arc<Scaling>, slots: usize) -> Result<Self> {
        let scaling = Scaling::clone(base);
        Ok(Self { base: base.clone(), scaling, values: filled(T::default(), slots)?, singleton_weight: 1.0 })
    }

    /// The same, with an extra scale for each row that has one nonzero.
    pub fn with_singleton_weight(self, singleton_weight: f64) -> Self {
        Self { singleton_weight, ..self }
    }

    /// Corrects the scaling for these values, and scales them.
    pub fn update(&mut self, pattern: &Pattern, values: &[T], kind: Kind) {
        self.correct_rows(pattern, values, kind);
        self.scale(pattern, values, kind);
    }

    /// The first half of [`Self::update`], after which the scales of the rows are final.
    pub fn correct_rows(&mut self, pattern: &Pattern, values: &[T], kind: Kind) {
        let (base, weight, grain) = (&*self.base, self.singleton_weight, grain(pattern));
        for_each_chunk(&mut self.scaling.rows, grain, 0, &|chunk, scales| {
            for (row, scale) in (chunk * grain..).zip(scales) {
                let entries = pattern.row(row).iter().zip(&values[pattern.slots(row)]);
                let sizes = entries.map(|(&col, &value)| size(value) * base.rows[row] * base.cols[col as usize]);
                let sizes = sizes.filter(|size| size.is_normal());
                let (largest, count) = sizes.fold((0.0, 0), |(largest, count), size| (size.max(largest), count + 1));
                let exponent = exponent(largest);
                // A symmetric matrix takes half the correction on each side.
                *scale = base.rows[row] * inverse_power(if kind == Kind::Lu { exponent } else { exponent >> 1 });
                if count == 1 && (*scale * weight).is_finite() {
                    *scale *= weight;
                }
            }
        });
    }

    /// The second half.
    pub fn scale(&mut self, pattern: &Pattern, values: &[T], kind: Kind) {
        let (Scaling { rows, cols }, scaled) = (&mut self.scaling, Shared::new(&mut self.values));
        if kind != Kind::Lu {
            for_each_chunk(cols, GRAIN, 0, &|chunk, cols| cols.copy_from_slice(&rows[chunk * GRAIN..][..cols.len()]));
        }
        for_each_range(0..rows.len(), grain(pattern), &|range| {
            for (row, &scale) in range.clone().zip(&rows[range]) {
                let slots = pattern.slots(row);
                // SAFETY: each row is visited once, and has slots of its own.
                let scaled = unsafe { scaled.write(slots.start, slots.len()) };
                for ((scaled, value), &col) in scaled.iter_mut().zip(&values[slots]).zip(pattern.row(row)) {
                    *scaled = convert(value.widen().scaled(scale).scaled(cols[col as usize]));
                }
            }
        });
    }
}

/// The rows that hold about [`GRAIN`] entries.
fn grain(pattern: &Pattern) -> usize {
    (GRAIN * pattern.rows).div_ceil(pattern.entries().max(1)).max(1)
}
