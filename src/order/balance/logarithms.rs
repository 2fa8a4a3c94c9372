//! Magnitudes as fixed-point logarithms, in which nothing overflows and ties are exact.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use crate::Result;
use crate::matrix::{Pattern, zeroed};
use crate::order::{ITEMS_PER_TASK, for_each_chunk, map_in_parallel};

/// The number of fixed-point units in an *octave*, a factor of two. One unit is about 1%, far finer than the choice of
/// a pivot needs.
pub const OCTAVE: i64 = 64;

/// Stands for the logarithm of zero.
const ZERO: i32 = i32::MIN;

/// The matrix of log₂(|a| / largest), which multiplying A by a constant does not change.
pub struct Logarithms<'a> {
    pub pattern: &'a Pattern,
    values: Vec<i32>,
    /// log₂ of the largest magnitude, in octaves.
    pub largest: f64,
    /// The logarithm of the ratio of the largest magnitude to the smallest that is not zero, in fixed-point units.
    pub range: i64,
}

impl<'a> Logarithms<'a> {
    pub fn new(pattern: &'a Pattern, magnitudes: &[f64]) -> Result<Self> {
        const TASK: usize = 16 * ITEMS_PER_TASK;
        let finite = |task: usize| {
            let own = magnitudes[task * TASK..].iter().take(TASK);
            own.map(|&magnitude| if magnitude.is_finite() { magnitude } else { 1.0 })
        };
        // As integers, the bits of nonnegative floats are ordered as the floats are, and compare faster.
        let of_tasks =
            map_in_parallel(magnitudes.len().div_ceil(TASK), 1, |task| finite(task).map(|m| m.abs().to_bits()).max());
        let largest = f64::from_bits(of_tasks.into_iter().flatten().max().unwrap_or(0));
        let largest = if largest > 0.0 { largest.log2() } else { 0.0 };
        let (mut values, range) = (zeroed(magnitudes.len())?, AtomicI32::new(0));
        for_each_chunk(&mut values, TASK, 0, &|task, values| {
            let mut deepest = 0;
            for (value, magnitude) in values.iter_mut().zip(finite(task)) {
                let below = (magnitude > 0.0).then(|| ((largest - magnitude.log2()) * OCTAVE as f64 + 0.5) as i32);
                (*value, deepest) = (below.map_or(ZERO, |below| -below), deepest.max(below.unwrap_or(0)));
            }
            range.fetch_max(deepest, Relaxed);
        });
        let range = range.into_inner();
        Ok(Self { pattern, values, largest, range: range.into() })
    }

    pub fn has_zeros(&self) -> bool {
        self.values.contains(&ZERO)
    }

    /// The columns and the logarithms of a row's nonzeros.
    #[inline]
    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, i64)> {
        let entries = self.pattern.row(row).iter().zip(&self.values[self.pattern.slots(row)]);
        entries.filter(|&(_, &value)| value != ZERO).map(|(&col, &value)| (col as usize, value.into()))
    }

    /// The logarithm in a slot, unless it holds a zero.
    #[inline]
    pub fn at(&self, slot: usize) -> Option<i64> {
        (self.values[slot] != ZERO).then_some(self.values[slot].into())
    }
}
