//! Running the fronts of a level in parallel, each with its own part of some arrays.

use std::ops::Range;

use crate::order::join_if;
use crate::symbolic::{PlacedFront, Plan};

/// Fronts are split between threads while they have more rows than this in all. An estimate: a few microseconds of
/// work.
const GRAIN_ROWS: usize = 256;

/// A level with fewer panel elements than this is not worth waking threads for. An estimate.
const PARALLEL_PANELS: usize = 1 << 15;

/// Calls `work` on each of the `fronts` of one level, with that front's share of each array in `parts`.
///
/// `starts` gives a front's offset in each array, and its share runs from there up to the next front's offset. Each of
/// `parts` must already begin at the first front's offset.
pub fn for_each_front<T: Send, const N: usize>(
    plan: &Plan,
    fronts: Range<usize>,
    parts: [&mut [T]; N],
    starts: &(impl Fn(PlacedFront<'_>) -> [usize; N] + Sync),
    work: &(impl Fn(PlacedFront<'_>, [&mut [T]; N]) + Sync),
) {
    let (first, last) = (plan.front(fronts.start), plan.front(fronts.end - 1));
    let panels = last.place.panel + last.size() * last.pivots as usize - first.place.panel;
    split(plan, fronts, parts, panels > PARALLEL_PANELS, starts, work);
}

fn split<T: Send, const N: usize>(
    plan: &Plan,
    fronts: Range<usize>,
    mut parts: [&mut [T]; N],
    parallel: bool,
    starts: &(impl Fn(PlacedFront<'_>) -> [usize; N] + Sync),
    work: &(impl Fn(PlacedFront<'_>, [&mut [T]; N]) + Sync),
) {
    let first = plan.front(fronts.start);
    if fronts.len() == 1 {
        return work(first, parts);
    }
    let middle = fronts.start + fronts.len() / 2;
    let (from, to, last) = (starts(first), starts(plan.front(middle)), &plan.fronts[fronts.end - 1]);
    let left = std::array::from_fn(|k| parts[k].split_off_mut(..to[k] - from[k]).expect("the parts hold every front"));
    let rows = last.update_rows().end - first.rows_at + last.columns().end - first.first as usize;
    let parallel = parallel && rows > GRAIN_ROWS;
    join_if(
        parallel,
        || split(plan, fronts.start..middle, left, parallel, starts, work),
        || split(plan, middle..fronts.end, parts, parallel, starts, work),
    );
}
