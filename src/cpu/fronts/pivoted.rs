//! Multifrontal LU and LDL, level by level, with pivoting inside the diagonal tiles of each front.
//!
//! Both factorize the matrix as L Rᴴ, where L is the *left* factor and R the *right*. R's panels, and for LU the
//! adjoints of the blocks' upper triangles, lie in a second arena at the same offsets as L's. The diagonal tiles hold
//! the inverses that [`invert_tile`] leaves in them.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef, Par};

use super::assemble::{panel_view, split_arena};
use super::dense::subtract_lower;
use super::inspect::value_at;
use super::pivot_tile::{Panels, PivotRule, invert_tile};
use crate::cpu::level::for_each_front;
use crate::numeric::{Element, Kind};
use crate::order::in_parallel;
use crate::progress::Monitor;
use crate::symbolic::{PlacedFront, Plan, TILE};

/// Tiles up to this size get work arrays of this size: clearing whole ones would cost more than their arithmetic.
const SMALL_TILE: usize = 16;

/// The rows of a panel that one thread multiplies by a tile's inverse at a time. An estimate.
const DIVIDE_GRAIN: usize = 1024;

/// The length of the arena for R. Only LU has contribution blocks in it.
pub fn right_len(plan: &Plan, kind: Kind) -> usize {
    match kind {
        Kind::Cholesky => 0,
        Kind::Lu => plan.layout.arena,
        _ => plan.layout.panels_end(),
    }
}

/// Fills the two arenas with L and R, and `pivots` with the pivots in the order of elimination, for the fronts of
/// these levels.
pub fn factorize<T: Element>(
    plan: &Plan,
    levels: Range<usize>,
    rule: PivotRule<'_>,
    values: &[T],
    [left, right]: [&mut [T]; 2],
    pivots: &mut [T],
    monitor: &Monitor,
) {
    let lu = rule.kind == Kind::Lu;
    for (number, level) in levels.clone().zip(&plan.levels[levels]) {
        let (left_children, [left_panels, left_blocks]) = split_arena(plan, number, left, true);
        let (right_children, [right_panels, right_blocks]) = split_arena(plan, number, right, lu);
        let (fronts, first_pivot) = (level.fronts.clone(), plan.fronts[level.fronts.start].first as usize);
        let parts = [left_panels, left_blocks, right_panels, right_blocks, &mut pivots[first_pivot..]];
        let starts = |f: PlacedFront<'_>| {
            [f.place.panel, f.place.block, f.place.panel, if lu { f.place.block } else { 0 }, f.first as usize]
        };
        for_each_front(plan, fronts, parts, &starts, &|front, [left, left_block, right, right_block, pivots]| {
            if plan.is_border(&front) || monitor.check().is_err() {
                return;
            }
            left_children.assemble_panel(front, left, |entry| value_at(values, entry.lower));
            if lu {
                right_children.assemble_panel(front, right, |entry| value_at(values, entry.upper).conjugate());
            }
            let (mut left, mut right) = (panel_view(front, left), panel_view(front, right));
            let rule = rule.after(front.first as usize);
            factor_panels(rule, [left.rb_mut(), right.rb_mut()], &mut pivots[..front.pivots as usize], monitor);
            left_children.update_block(front, left_block, [left.rb(), right.rb()], monitor);
            if lu {
                right_children.update_block(front, right_block, [right.rb(), left.rb()], monitor);
            }
        });
    }
}

/// Factorizes a front's two panels by recursive halving, down to single columns of tiles.
pub(super) fn factor_panels<T: Element>(
    rule: PivotRule<'_>,
    [mut left, mut right]: Panels<'_, T>,
    pivots: &mut [T],
    monitor: &Monitor,
) {
    if monitor.check().is_err() {
        return;
    } else if pivots.len() <= SMALL_TILE {
        return factor_tiles::<T, SMALL_TILE>(rule, [left, right], pivots);
    } else if pivots.len() <= TILE {
        return factor_tiles::<T, TILE>(rule, [left, right], pivots);
    }
    let half = (pivots.len() / 2).next_multiple_of(TILE);
    let (first, rest) = pivots.split_at_mut(half);
    factor_panels(rule, [left.rb_mut().subcols_mut(0, half), right.rb_mut().subcols_mut(0, half)], first, monitor);
    let (_, _, left_done, mut left) = left.split_at_mut(half, half);
    let (_, _, right_done, mut right) = right.split_at_mut(half, half);
    subtract_lower(left.rb_mut(), left_done.rb(), right_done.rb(), monitor);
    if rule.kind == Kind::Lu {
        subtract_lower(right.rb_mut(), right_done.rb(), left_done.rb(), monitor);
    }
    factor_panels(rule.after(half), [left, right], rest, monitor);
}

/// Factorizes panels of at most `N` columns.
fn factor_tiles<T: Element, const N: usize>(rule: PivotRule<'_>, [left, right]: Panels<'_, T>, pivots: &mut [T]) {
    let (mut left_tile, mut left) = left.split_at_row_mut(pivots.len());
    let (mut right_tile, mut right) = right.split_at_row_mut(pivots.len());
    invert_tile::<T, N>(rule, [left_tile.rb_mut(), right_tile.rb_mut()], pivots);
    multiply_in_place::<T, N>(left.rb_mut(), left_tile.rb());
    if rule.kind == Kind::Lu {
        return multiply_in_place::<T, N>(right, right_tile.rb());
    }
    for (j, &pivot) in pivots.iter().enumerate() {
        let rows = right.rb_mut().col_mut(j).iter_mut().zip(left.rb().col(j).iter());
        rows.for_each(|(right, &left)| *right = rule.kind.right_entry(left, pivot));
    }
}

/// X = X G, for a tile G of at most `N` rows.
fn multiply_in_place<T: Element, const N: usize>(mut x: MatMut<'_, T>, g: MatRef<'_, T>) {
    let (rows, cols) = x.shape();
    if rows > DIVIDE_GRAIN {
        let (top, bottom) = x.split_at_row_mut(rows / 2);
        in_parallel(|| multiply_in_place::<T, N>(top, g), || multiply_in_place::<T, N>(bottom, g));
        return;
    }
    let mut copy = [[T::default(); N]; N];
    for top in (0..rows).step_by(N) {
        let part = x.rb_mut().subrows_mut(top, N.min(rows - top));
        let mut copy = MatMut::from_column_major_slice_with_stride_mut(copy.as_flattened_mut(), part.nrows(), cols, N);
        copy.copy_from(part.rb());
        matmul(part, Accum::Replace, copy.rb(), g, T::from_complex(1.0.into()), Par::Seq);
    }
}
