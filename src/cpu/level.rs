//! Running the fronts of a level in parallel, each with its own part of some arrays.

use std::ops::Range;

use crate::symbolic::{PlacedFront, Plan};

/// Fronts are split between threads while they have more rows than this in all: a few microseconds of work.
const GRAIN_ROWS: usize = 256;

/// A level with fewer panel elements than this is not worth waking threads for.
const PARALLEL_PANELS: usize = 1 << 15;

/// Calls `work` on every front. `parts` start where the first front's do, at the offsets that `starts` gives, and
/// each front gets them from its own start up to the next front's.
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
    parts: [&mut [T]; N],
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
    let mut halves = parts.into_iter().enumerate().map(|(k, part)| part.split_at_mut(to[k] - from[k]));
    let mut right_parts: [&mut [T]; N] = std::array::from_fn(|_| Default::default());
    let left_parts = std::array::from_fn(|k| {
        let left;
        (left, right_parts[k]) = halves.next().unwrap_or_default();
        left
    });
    let rows = last.update_rows().end - first.rows_at + last.columns().end - first.first as usize;
    let parallel = parallel && rows > GRAIN_ROWS;
    join_if(
        parallel,
        || split(plan, fronts.start..middle, left_parts, parallel, starts, work),
        || split(plan, middle..fronts.end, right_parts, parallel, starts, work),
    );
}

/// Runs both, on two threads if `parallel`.
pub fn join_if(parallel: bool, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    if parallel {
        rayon::join(first, second);
    } else {
        first();
        second();
    }
}
