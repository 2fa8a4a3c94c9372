//! Multifrontal Cholesky, level by level.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use faer::reborrow::{Reborrow, ReborrowMut};

use super::assemble::{panel_view, split_arena};
use super::dense::cholesky;
use super::inspect::value_at;
use crate::cpu::level::for_each_front;
use crate::numeric::Element;
use crate::progress::Monitor;
use crate::symbolic::{PlacedFront, Plan};

/// Fills the panels of these levels with L. It stops after the first level that has a pivot which is not positive.
pub fn factorize<T: Element>(plan: &Plan, levels: Range<usize>, values: &[T], arena: &mut [T], monitor: &Monitor) {
    for (number, level) in levels.clone().zip(&plan.levels[levels]) {
        let (children, parts) = split_arena(plan, number, arena, true);
        let (fronts, failed) = (level.fronts.clone(), AtomicBool::new(false));
        let starts = |front: PlacedFront<'_>| [front.place.panel, front.place.block];
        for_each_front(plan, fronts, parts, &starts, &|front, [panel, block]| {
            if plan.is_border(&front) || monitor.check().is_err() {
                return;
            }
            children.assemble_panel(front, panel, |entry| value_at(values, entry.lower));
            let mut panel = panel_view(front, panel);
            if cholesky(panel.rb_mut(), monitor) {
                children.update_block(front, block, [panel.rb(); 2], monitor);
            } else {
                failed.store(true, Relaxed);
            }
        });
        if failed.into_inner() {
            return;
        }
    }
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
