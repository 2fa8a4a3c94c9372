//! Multifrontal Cholesky.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use faer::reborrow::{Reborrow, ReborrowMut};

use super::assemble::{Side, add_entries, for_each_front, panel_view};
use super::dense::cholesky;
use super::inspect::value_at;
use super::schedule::TaskSchedule;
use crate::Result;
use crate::numeric::Element;
use crate::progress::Monitor;
use crate::symbolic::Plan;

/// Fills the panels of these levels with L, up to the first pivot that is not positive.
pub fn factorize<T: Element>(
    (plan, schedule): (&Plan, &TaskSchedule),
    levels: Range<usize>,
    values: &[T],
    arena: &mut [T],
    monitor: &Monitor,
) -> Result<()> {
    // The fronts before a failure still run, so the first failure is the same in whatever order the tasks run.
    let first_failure = AtomicUsize::new(usize::MAX);
    for_each_front((plan, schedule), levels, [arena, &mut []], monitor, &|index, [side, _], workers| {
        if index > first_failure.load(Relaxed) {
            return;
        }
        let (front, Side { children, panel, block }) = (plan.front(index), side);
        children.assemble_panel(front, panel, workers);
        add_entries(plan, front, panel, |entry| value_at(values, entry.lower));
        let mut panel = panel_view(front, panel);
        if cholesky(panel.rb_mut(), workers) {
            children.update_block(front, block, (panel.rb(), panel.rb().into(), &[]), workers);
        } else {
            first_failure.fetch_min(index, Relaxed);
        }
    })
}

/// The diagonal of L: the square roots of the pivots. Whatever follows an entry that is not positive is meaningless.
pub fn roots<'a, T: Element>(plan: &'a Plan, arena: &'a [T]) -> impl Iterator<Item = f64> + 'a {
    roots_of(plan, 0..plan.fronts.len(), arena)
}

/// The same for some of the fronts.
pub fn roots_of<'a, T: Element>(
    plan: &'a Plan,
    fronts: Range<usize>,
    arena: &'a [T],
) -> impl Iterator<Item = f64> + 'a {
    plan.placed(fronts).flat_map(move |front| {
        (0..front.pivots as usize)
            .map(move |j| arena[front.place.panel + j * (front.place.panel_stride as usize + 1)].real_part())
    })
}
