//! Multifrontal Cholesky, level by level.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};

use super::dense::{cholesky, subtract_gram};
use super::inspect::value_at;
use super::level::for_each_front;
use crate::matrix::Element;
use crate::symbolic::{Front, Plan};

/// The elements of a front that one thread assembles at a time: few enough to stay in its cache.
const ASSEMBLY_GRAIN: usize = 1 << 16;

/// Fills the arena's panels with L. It stops after the first level that has a pivot which is not positive.
pub fn factorize<T: Element>(plan: &Plan, values: &[T], arena: &mut [T]) {
    let mut previous = 0..0;
    for level in &plan.levels {
        let [panels, blocks, below] = arena
            .get_disjoint_mut([level.panels.clone(), level.blocks.clone(), previous.clone()])
            .expect("a plan keeps these ranges apart");
        let children = Children { plan, blocks: below, origin: previous.start };
        let fronts = &plan.fronts[level.fronts.clone()];
        let parts = [&mut panels[fronts[0].panel - level.panels.start..], blocks];
        let failed = AtomicBool::new(false);
        for_each_front(fronts, parts, &|front| [front.panel, front.block], &|front, [panel, block]| {
            if !factor_front(&children, values, front, panel, block) {
                failed.store(true, Relaxed);
            }
        });
        if failed.into_inner() {
            return;
        }
        previous = level.blocks.clone();
    }
}

fn factor_front<T: Element>(
    children: &Children<'_, T>,
    values: &[T],
    front: &Front,
    panel: &mut [T],
    block: &mut [T],
) -> bool {
    let (size, pivots, stride) = (front.size(), front.pivots as usize, front.panel_stride as usize);
    children.assemble(front, 0..pivots, panel, 0, stride);
    for (j, column) in front.columns().enumerate() {
        for entry in children.plan.column(column) {
            panel[entry.row as usize + j * stride] += value_at(values, entry.lower);
        }
    }
    let mut panel = MatMut::from_column_major_slice_with_stride_mut(panel, size, pivots, stride);
    if !cholesky(panel.rb_mut()) {
        return false;
    }
    for strip in front.strips() {
        let (top, width, block) = (pivots + strip.columns.start, strip.columns.len(), &mut block[strip.offset..]);
        children.assemble(front, top..top + width, block, top, strip.stride);
        let strip = MatMut::from_column_major_slice_with_stride_mut(block, size - top, width, strip.stride);
        subtract_gram(strip, panel.rb().split_at_row(top).1);
    }
    true
}

/// The contribution blocks of the level below, which start at `origin` in the arena.
struct Children<'a, T> {
    plan: &'a Plan,
    blocks: &'a [T],
    origin: usize,
}

impl<T: Element> Children<'_, T> {
    /// Sets some columns of a front to the sum of its children, on and below the diagonal. `to` holds these columns
    /// from the front's row `top` down.
    fn assemble(&self, front: &Front, columns: Range<usize>, to: &mut [T], top: usize, stride: usize) {
        if columns.len() > 1 && columns.len() * stride > ASSEMBLY_GRAIN {
            let middle = columns.start + columns.len() / 2;
            let (left, right) = to.split_at_mut(columns.len() / 2 * stride);
            rayon::join(
                || self.assemble(front, columns.start..middle, left, top, stride),
                || self.assemble(front, middle..columns.end, right, top, stride),
            );
            return;
        }
        for (j, column) in columns.clone().zip(to.chunks_mut(stride)) {
            column[j - top..front.size() - top].fill(T::default());
        }
        for child in self.plan.children(front) {
            let rows = &self.plan.parent_rows[child.update_rows()];
            let landing_from = |column| rows.partition_point(|&row| (row as usize) < column);
            let landing = landing_from(columns.start)..landing_from(columns.end);
            for strip in child.strips() {
                for j in landing.start.max(strip.columns.start)..landing.end.min(strip.columns.end) {
                    let diagonal = (j - strip.columns.start) * (strip.stride + 1);
                    let from = &self.blocks[child.block - self.origin + strip.offset + diagonal..];
                    let column = &mut to[(rows[j] as usize - columns.start) * stride..];
                    rows[j..].iter().zip(from).for_each(|(&row, &value)| column[row as usize - top] += value);
                }
            }
        }
    }
}
