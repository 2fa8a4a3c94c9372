//! Running the fronts of a level in parallel, each with its own part of some arrays.

use crate::symbolic::Front;

/// Fronts are split between threads while they have more rows than this in all: a few microseconds of work.
const GRAIN_ROWS: usize = 256;

/// A level with fewer panel elements than this is not worth waking threads for.
const PARALLEL_PANELS: usize = 1 << 15;

/// Calls `work` on every front. `parts` start where the first front's do, at the offsets that `starts` gives, and
/// each front gets them from its own start up to the next front's.
pub fn for_each_front<T: Send, const N: usize>(
    fronts: &[Front],
    parts: [&mut [T]; N],
    starts: &(impl Fn(&Front) -> [usize; N] + Sync),
    work: &(impl Fn(&Front, [&mut [T]; N]) + Sync),
) {
    let (first, last) = (&fronts[0], &fronts[fronts.len() - 1]);
    split(fronts, parts, last.panel + last.size() * last.pivots as usize - first.panel > PARALLEL_PANELS, starts, work);
}

fn split<T: Send, const N: usize>(
    fronts: &[Front],
    parts: [&mut [T]; N],
    parallel: bool,
    starts: &(impl Fn(&Front) -> [usize; N] + Sync),
    work: &(impl Fn(&Front, [&mut [T]; N]) + Sync),
) {
    if let [front] = fronts {
        return work(front, parts);
    }
    let (left, right) = fronts.split_at(fronts.len() / 2);
    let (from, to, last) = (starts(&left[0]), starts(&right[0]), &right[right.len() - 1]);
    let mut halves = parts.into_iter().enumerate().map(|(k, part)| part.split_at_mut(to[k] - from[k]));
    let mut right_parts: [&mut [T]; N] = std::array::from_fn(|_| Default::default());
    let left_parts = std::array::from_fn(|k| {
        let left;
        (left, right_parts[k]) = halves.next().unwrap_or_default();
        left
    });
    let rows = last.update_rows().end - left[0].rows_at + last.columns().end - left[0].first as usize;
    let parallel = parallel && rows > GRAIN_ROWS;
    join_if(
        parallel,
        || split(left, left_parts, parallel, starts, work),
        || split(right, right_parts, parallel, starts, work),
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
