//! Multifrontal LU and LDL, with pivoting inside the diagonal tiles of each front.
//!
//! Both factorize the matrix as L Rᴴ, where L is the *left* factor and R the *right*. For LU, R's panels and the
//! adjoints of the blocks' upper triangles lie in a second arena, at the same offsets as L's. LDL stores no R, which
//! [follows](Kind::right_entry) from L and the pivots. The diagonal tiles hold the inverses that [`invert_tile`] leaves
//! in them.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

use super::assemble::{add_entries, for_each_front, panel_view};
use super::dense::{Workers, for_each_row_chunk, subtract_lower};
use super::inspect::value_at;
use super::pivot_tile::{Panels, PivotRule, invert_tile};
use super::schedule::TaskSchedule;
use crate::Result;
use crate::cpu::kernels::{Operand, multiply_in_place};
use crate::cpu::parallel::Shared;
use crate::numeric::{Element, Kind};
use crate::progress::Monitor;
use crate::symbolic::{Plan, TILE};

/// Tiles up to this size get work arrays of this size: clearing whole ones would cost more than their arithmetic.
const SMALL_TILE: usize = 16;

/// The length of the arena for R.
pub fn right_len(plan: &Plan, kind: Kind) -> usize {
    if kind == Kind::Lu { plan.layout.arena } else { 0 }
}

/// Some columns of R, as an operand and the pivots whose signs multiply its columns. There are none of those unless the
/// kind is Hermitian. `stored` holds the columns of R for LU, and otherwise those of L.
#[inline]
pub fn right_factor<'a, T: Element>(kind: Kind, stored: MatRef<'a, T>, pivots: &'a [T]) -> (Operand<'a, T>, &'a [T]) {
    (Operand { stored, conjugated: kind == Kind::Symmetric }, if kind == Kind::Hermitian { pivots } else { &[] })
}

/// Fills the arenas with L and R, and `pivots` with the pivots in the order of elimination, for the fronts of these
/// levels.
pub fn factorize<T: Element>(
    (plan, schedule): (&Plan, &TaskSchedule),
    levels: Range<usize>,
    rule: PivotRule<'_>,
    values: &[T],
    arenas: [&mut [T]; 2],
    pivots: &mut [T],
    monitor: &Monitor,
) -> Result<()> {
    let pivots = Shared::new(pivots);
    for_each_front((plan, schedule), levels, arenas, monitor, &|index, [left, right], workers| {
        let front = plan.front(index);
        // SAFETY: each front is visited once, and has pivots of its own.
        let pivots = unsafe { pivots.write(front.first as usize, front.pivots as usize) };
        left.children.assemble_panel(front, left.panel, workers);
        add_entries(plan, front, left.panel, |entry| value_at(values, entry.lower));
        let mut upper = (rule.kind == Kind::Lu).then(|| {
            right.children.assemble_panel(front, right.panel, workers);
            add_entries(plan, front, right.panel, |entry| value_at(values, entry.upper).conjugate());
            panel_view(front, right.panel)
        });
        let mut lower = panel_view(front, left.panel);
        factor_panels(rule.after(front.first as usize), (lower.rb_mut(), upper.rb_mut()), pivots, workers);
        let (operand, signs) = right_factor(rule.kind, upper.rb().unwrap_or(lower.rb()), pivots);
        left.children.update_block(front, left.block, (lower.rb(), operand, signs), workers);
        if let Some(upper) = upper {
            right.children.update_block(front, right.block, (upper.rb(), lower.rb().into(), &[]), workers);
        }
    })
}

/// Factorizes a front's panels by recursive halving, down to single columns of tiles.
pub(super) fn factor_panels<T: Element>(
    rule: PivotRule<'_>,
    (mut left, mut right): Panels<'_, T>,
    pivots: &mut [T],
    workers: Workers<'_>,
) {
    if workers.monitor.check().is_err() || pivots.is_empty() {
        return;
    } else if pivots.len() <= TILE {
        return factor_tiles(rule, (left, right), pivots, workers);
    }
    let half = (pivots.len() / 2).next_multiple_of(TILE);
    let (first, rest) = pivots.split_at_mut(half);
    let first_columns = (left.rb_mut().subcols_mut(0, half), right.rb_mut().map(|right| right.subcols_mut(0, half)));
    factor_panels(rule, first_columns, first, workers);
    let (_, _, left_done, mut left) = left.split_at_mut(half, half);
    let (right_done, mut right) =
        right.map(|right| right.split_at_mut(half, half)).map(|(.., done, rest)| (done, rest)).unzip();
    let (operand, signs) = right_factor(rule.kind, right_done.rb().unwrap_or(left_done.rb()), first);
    subtract_lower(left.rb_mut(), left_done.rb(), operand, signs, workers);
    if let Some((right, right_done)) = right.rb_mut().zip(right_done.rb()) {
        subtract_lower(right, right_done, left_done.rb().into(), &[], workers);
    }
    factor_panels(rule.after(half), (left, right), rest, workers);
}

/// Factorizes panels that are one tile wide.
fn factor_tiles<T: Element>(rule: PivotRule<'_>, (left, right): Panels<'_, T>, pivots: &mut [T], workers: Workers<'_>) {
    let order = pivots.len();
    let (mut left_tile, left) = left.split_at_row_mut(order);
    let (mut right_tile, right) = right.map(|right| right.split_at_row_mut(order)).unzip();
    let invert = if order <= SMALL_TILE { invert_tile::<T, SMALL_TILE> } else { invert_tile::<T, TILE> };
    invert(rule, (left_tile.rb_mut(), right_tile.rb_mut()), pivots);
    let divide = |below: MatMut<'_, T>, inverse: MatRef<'_, T>| {
        for_each_row_chunk(below, order * order, workers, &|rows, _, _| multiply_in_place(rows, inverse.into()))
    };
    divide(left, left_tile.rb());
    right.zip(right_tile.rb()).into_iter().for_each(|(right, tile)| divide(right, tile));
}
