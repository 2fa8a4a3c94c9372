//! Assembling fronts from their children and from the matrix.

use std::ops::Range;

use faer::{MatMut, MatRef};

use super::dense::subtract_lower;
use crate::numeric::Element;
use crate::order::in_parallel;
use crate::progress::Monitor;
use crate::symbolic::{Entry, PlacedFront, Plan};

/// The elements of a front that one thread assembles at a time. An estimate: few enough to stay in its cache.
const ASSEMBLY_GRAIN: usize = 1 << 16;

/// Splits an arena into the children's blocks, which a level reads, and the panels and the blocks that it writes. Those
/// two slices begin at the level's first front. Without `has_blocks` the arena holds panels only.
pub fn split_arena<'a, T>(
    plan: &'a Plan,
    level: usize,
    arena: &'a mut [T],
    has_blocks: bool,
) -> (Children<'a, T>, [&'a mut [T]; 2]) {
    let blocks =
        |level: Option<usize>| level.filter(|_| has_blocks).map_or(0..0, |at| plan.layout.levels[at].blocks.clone());
    let (own, previous) = (&plan.layout.levels[level], blocks(level.checked_sub(1)));
    let origin = previous.start;
    let [panels, blocks, below] = arena
        .get_disjoint_mut([own.panels.clone(), blocks(Some(level)), previous])
        .expect("a plan keeps these ranges apart");
    let padding = plan.layout.places[plan.levels[level].fronts.start].panel - own.panels.start;
    (Children { plan, blocks: below, origin }, [&mut panels[padding..], blocks])
}

pub fn panel_view<'a, T>(front: PlacedFront<'_>, panel: &'a mut [T]) -> MatMut<'a, T> {
    let (pivots, stride) = (front.pivots as usize, front.place.panel_stride as usize);
    MatMut::from_column_major_slice_with_stride_mut(panel, front.size(), pivots, stride)
}

/// The contribution blocks of the level below, which start at `origin` in the arena.
pub struct Children<'a, T> {
    plan: &'a Plan,
    blocks: &'a [T],
    origin: usize,
}

impl<T: Element> Children<'_, T> {
    /// Sets a panel, on and below its diagonal, to the sum of the children and the matrix's entries.
    pub fn assemble_panel(&self, front: PlacedFront<'_>, panel: &mut [T], value: impl Fn(&Entry) -> T) {
        let stride = front.place.panel_stride as usize;
        self.assemble(front, 0..front.pivots as usize, panel, 0, stride);
        for (j, column) in front.columns().enumerate() {
            self.plan.column(column).iter().for_each(|entry| panel[entry.row as usize + j * stride] += value(entry));
        }
    }

    /// Sets a contribution block to the sum of the children minus L Rᴴ.
    pub fn update_block(
        &self,
        front: PlacedFront<'_>,
        block: &mut [T],
        left: MatRef<'_, T>,
        right: MatRef<'_, T>,
        monitor: &Monitor,
    ) {
        for strip in front.strips().take_while(|_| monitor.check().is_ok()) {
            let (top, width) = (front.pivots as usize + strip.columns.start, strip.columns.len());
            let block = &mut block[strip.offset..];
            self.assemble(front, top..top + width, block, top, strip.stride);
            let strip = MatMut::from_column_major_slice_with_stride_mut(block, front.size() - top, width, strip.stride);
            subtract_lower(strip, left.split_at_row(top).1, right.split_at_row(top).1, monitor);
        }
    }

    /// Sets some columns of a front to the sum of its children, on and below the diagonal. `to` holds these columns
    /// from the front's row `top` down.
    fn assemble(&self, front: PlacedFront<'_>, columns: Range<usize>, to: &mut [T], top: usize, stride: usize) {
        if columns.len() > 1 && columns.len() * stride > ASSEMBLY_GRAIN {
            let middle = columns.start + columns.len() / 2;
            let (left, right) = to.split_at_mut(columns.len() / 2 * stride);
            in_parallel(
                || self.assemble(front, columns.start..middle, left, top, stride),
                || self.assemble(front, middle..columns.end, right, top, stride),
            );
            return;
        }
        for (j, column) in columns.clone().zip(to.chunks_mut(stride)) {
            column[j - top..front.size() - top].fill(T::default());
        }
        for child in self.plan.placed(front.child_indices()) {
            let rows = &self.plan.parent_rows[child.update_rows()];
            let first_added_to = |column| rows.partition_point(|&row| (row as usize) < column);
            let added = first_added_to(columns.start)..first_added_to(columns.end);
            for strip in child.strips() {
                for j in added.start.max(strip.columns.start)..added.end.min(strip.columns.end) {
                    let diagonal = (j - strip.columns.start) * (strip.stride + 1);
                    let from = &self.blocks[child.place.block - self.origin + strip.offset + diagonal..];
                    let column = &mut to[(rows[j] as usize - columns.start) * stride..];
                    rows[j..].iter().zip(from).for_each(|(&row, &value)| column[row as usize - top] += value);
                }
            }
        }
    }
}
