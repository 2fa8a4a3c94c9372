//! Running the fronts of a level in parallel, each with its own part of two arrays.

use crate::symbolic::Front;

/// Fronts are split between threads while they have more rows than this in all: a few microseconds of work.
const GRAIN_ROWS: usize = 256;

/// A level with fewer panel elements than this is not worth waking threads for.
const PARALLEL_PANELS: usize = 1 << 15;

/// Calls `work` on every front. `parts` start where the first front's do, at the offsets that `starts` gives, and
/// each front gets them from its own start up to the next front's.
pub fn for_each_front<T: Send>(
    fronts: &[Front],
    parts: [&mut [T]; 2],
    starts: &(impl Fn(&Front) -> [usize; 2] + Sync),
    work: &(impl Fn(&Front, [&mut [T]; 2]) + Sync),
) {
    let (first, last) = (&fronts[0], &fronts[fronts.len() - 1]);
    split(fronts, parts, last.panel + last.size() * last.pivots as usize - first.panel > PARALLEL_PANELS, starts, work);
}

fn split<T: Send>(
    fronts: &[Front],
    [a, b]: [&mut [T]; 2],
    parallel: bool,
    starts: &(impl Fn(&Front) -> [usize; 2] + Sync),
    work: &(impl Fn(&Front, [&mut [T]; 2]) + Sync),
) {
    if let [front] = fronts {
        return work(front, [a, b]);
    }
    let (left, right) = fronts.split_at(fronts.len() / 2);
    let (from, to, last) = (starts(&left[0]), starts(&right[0]), &right[right.len() - 1]);
    let ((a_left, a_right), (b_left, b_right)) = (a.split_at_mut(to[0] - from[0]), b.split_at_mut(to[1] - from[1]));
    let rows = last.update_rows().end - left[0].rows_at + last.columns().end - left[0].first as usize;
    let parallel = parallel && rows > GRAIN_ROWS;
    join_if(
        parallel,
        || split(left, [a_left, b_left], parallel, starts, work),
        || split(right, [a_right, b_right], parallel, starts, work),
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
