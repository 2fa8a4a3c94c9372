//! The plan: everything about a multifrontal factorization that is known before any arithmetic.
//!
//! Unknowns are renumbered in the order of elimination. A *front* is a dense matrix whose first rows and columns are
//! its pivots, and whose others, the *update rows*, belong to its ancestors:
//!
//! ```text
//!            pivots  update rows
//!          +--------+
//!   pivots |        |                  the panel stays, as columns of the factor
//!          | panel  +--------+
//!   update |        | block  |         the contribution block is added into the parent, then forgotten
//!     rows |        |        |
//!          +--------+--------+
//! ```
//!
//! Fronts are grouped into levels by their depth in the tree, so every child is in the level just before its parent's.
//! Offsets and sizes count elements, of whatever type.

use std::ops::Range;

use crate::matrix::{Index, held};

/// The most children that a front has. A wider family is summed through fronts that have no pivots, which keeps
/// assembly parallel and its index maps linear in the size of the fronts.
pub const MAX_CHILDREN: usize = 8;

/// One dense front. Its panel and block are column-major.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Front {
    /// The first pivot. The pivots of consecutive fronts are consecutive.
    pub first: Index,
    /// The number of pivots, which is 0 for a front that only sums its children.
    pub pivots: Index,
    /// The number of update rows, which is 0 for a root and only for a root.
    pub updates: Index,
    /// The children, which are consecutive fronts, in the order in which they are added.
    pub children: Range<Index>,
    /// Where the front's part of [`Plan::rows`] and [`Plan::parent_rows`] starts. Consecutive fronts' parts adjoin.
    pub rows_at: usize,
    /// The panel's offset in the arena.
    pub panel: usize,
    /// The panel's leading dimension.
    pub panel_stride: Index,
    /// The contribution block's offset in the arena.
    pub block: usize,
    /// The leading dimension of the block's first strip.
    pub block_stride: Index,
    /// The number of columns in each [`Strip`] of the block but the last.
    pub strip_width: Index,
}

/// Columns of a contribution block, stored from their first diagonal entry down. Cutting a large block into strips
/// leaves out most of its unused upper triangle.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Strip {
    pub columns: Range<usize>,
    /// The offset from the start of the block.
    pub offset: usize,
    pub stride: usize,
}

impl Front {
    /// The number of rows.
    pub fn size(&self) -> usize {
        (self.pivots + self.updates) as usize
    }

    /// The unknowns that the front eliminates.
    pub fn columns(&self) -> Range<usize> {
        self.first as usize..(self.first + self.pivots) as usize
    }

    /// The front's part of [`Plan::rows`] and [`Plan::parent_rows`].
    pub fn update_rows(&self) -> Range<usize> {
        self.rows_at..self.rows_at + self.updates as usize
    }

    /// The strips of the contribution block, which adjoin.
    pub fn strips(&self) -> impl Iterator<Item = Strip> {
        let (updates, width) = (self.updates as usize, self.strip_width as usize);
        (0..updates).step_by(width.max(1)).map(|top| self.strip_at(top))
    }

    /// The strip whose first column is `top`.
    #[inline]
    pub fn strip_at(&self, top: usize) -> Strip {
        let (width, stride) = (self.strip_width as usize, self.block_stride as usize);
        let columns = top..(top + width).min(self.updates as usize);
        Strip { columns, offset: top * stride - top * top.saturating_sub(width) / 2, stride: stride - top }
    }

    /// The number of elements that the contribution block takes.
    pub fn block_len(&self) -> usize {
        self.strips().last().map_or(0, |strip| strip.offset + strip.stride * strip.columns.len())
    }
}

/// Fronts that do not depend on each other. Their panels ascend within `panels`, and their blocks within `blocks`.
///
/// `blocks` is live during this level and the next. It may lie where the panels of later levels will be written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Level {
    pub fronts: Range<usize>,
    pub panels: Range<usize>,
    pub blocks: Range<usize>,
}

/// Where a pair of mirror entries of the matrix lands in a pivot column. A slot is `NONE` if the entry is not stored.
///
/// Slots are those of the caller's pattern, whatever the order of the rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Entry {
    /// The row within the front.
    pub row: Index,
    /// The slot of the entry that is on or below the diagonal after reordering.
    pub lower: Index,
    /// The slot of its mirror image. On the diagonal it equals `lower`.
    pub upper: Index,
}

/// The fronts of one pattern, their index maps and their places in memory.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// `order[k]` is the caller's unknown that is eliminated `k`-th.
    pub order: Vec<Index>,
    /// `row_order[k]` is the caller's row that is eliminated `k`-th. It equals `order` unless the pivots are matched.
    pub row_order: Vec<Index>,
    /// All fronts, level by level.
    pub fronts: Vec<Front>,
    /// The levels, from the deepest leaves to the roots. None is empty.
    pub levels: Vec<Level>,
    /// The update rows of each front, ascending.
    pub rows: Vec<Index>,
    /// For each of `rows`, the row of the parent front that it is added to. These ascend too.
    pub parent_rows: Vec<Index>,
    /// Where each pivot column's part of `entries` starts, and at last their number.
    pub entry_offsets: Vec<Index>,
    /// The entries of each pivot column by ascending row. The diagonal comes first, stored or not.
    pub entries: Vec<Entry>,
    /// The size of the arena that holds panels and blocks.
    pub arena: usize,
    /// The structural entries of L, diagonal included, without the zeros that merging fronts adds.
    pub factor_entries: u64,
    /// The real floating-point operations of a Cholesky factorization on these fronts.
    pub flops: f64,
    /// The number of unknowns in a last front that is not to be factorized: 0 except for a Schur complement.
    pub border: usize,
}

impl Plan {
    /// The number of unknowns.
    pub fn size(&self) -> usize {
        self.order.len()
    }

    /// The memory held.
    pub fn bytes(&self) -> u64 {
        let lists = [&self.order, &self.row_order, &self.rows, &self.parent_rows, &self.entry_offsets];
        lists.map(held).iter().sum::<u64>() + held(&self.fronts) + held(&self.levels) + held(&self.entries)
    }

    /// The entries of the matrix in one pivot column.
    #[inline]
    pub fn column(&self, column: usize) -> &[Entry] {
        &self.entries[self.entry_offsets[column] as usize..self.entry_offsets[column + 1] as usize]
    }

    /// Where the last panel ends. The rest of the arena is idle between factorizations.
    pub fn panels_end(&self) -> usize {
        self.levels.last().map_or(0, |level| level.panels.end)
    }

    /// The most update rows that the fronts of one level have together.
    pub fn widest_level(&self) -> usize {
        let rows = |level: &Level| {
            self.fronts[level.fronts.end - 1].update_rows().end - self.fronts[level.fronts.start].rows_at
        };
        self.levels.iter().map(rows).max().unwrap_or(0)
    }

    /// Whether a front is that of the border.
    #[inline]
    pub fn is_border(&self, front: &Front) -> bool {
        front.columns().end > self.size() - self.border
    }

    /// The children of a front.
    #[inline]
    pub fn children(&self, front: &Front) -> &[Front] {
        &self.fronts[front.children.start as usize..front.children.end as usize]
    }
}
