//! Choosing a sequence of pivots from values alone, as a batch does.

use super::search::search;
use super::threshold::Threshold;
use crate::Result;
use crate::matrix::Pattern;
use crate::numeric::{Element, size};
use crate::order::{Ordering, balance, weigh_diagonal};
use crate::progress::Monitor;
use crate::symbolic::{BlockAnalysis, Sequence};

/// Scales, matches, orders and factorizes these finite values, slot by slot, and returns the pivots. Each passes
/// the [sparing](Threshold::Sparing) `threshold` in its column of the scaled matrix. They are `None` if growth defeats them.
pub fn choose_sequence<T: Element>(
    pattern: &Pattern,
    values: &[T],
    threshold: f64,
    monitor: &Monitor,
) -> Result<Option<Sequence>> {
    let mut magnitudes: Vec<f64> = values.iter().map(|&value| size(value)).collect();
    weigh_diagonal(pattern, values, &mut magnitudes)?;
    let balanced = balance(pattern, &magnitudes, false, false, monitor)?;
    balanced.defect.map_or(Ok(()), |defect| Err(defect.error()))?;
    let blocks = BlockAnalysis::new(pattern, &balanced.pivots, &Ordering::Auto.into(), monitor)?.blocks;
    search(pattern, values, &balanced.scaling, &blocks, Threshold::Sparing(threshold), monitor)
}
