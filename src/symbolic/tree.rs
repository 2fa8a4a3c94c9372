//! The assembly tree of a multifrontal factorization: its fronts and their index maps, with no memory offsets.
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
//! A [`Layout`](super::Layout) gives the panels and blocks their places in memory.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Slack, Tiers};
use crate::matrix::{Index, held};

/// The most children that a front has. More children than this are summed through intermediate fronts that have no
/// pivots, which keeps assembly parallel and its index maps linear in the size of the fronts.
pub const MAX_CHILDREN: usize = 8;

/// The shape of one dense front, and its position in the tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Front {
    /// The first pivot. The pivots of consecutive fronts are consecutive.
    pub first: Index,
    /// The number of pivots, which is 0 for a front that only sums its children.
    pub pivots: Index,
    /// The number of update rows. In a whole tree it is 0 for a root and only for a root. The root of a subtree keeps
    /// the update rows that it had.
    pub updates: Index,
    /// The children, which are consecutive fronts, in the order in which they are added.
    pub children: Range<Index>,
    /// Where the front's part of [`Tree::rows`] and [`Tree::parent_rows`] starts. The parts of consecutive fronts are
    /// contiguous.
    pub rows_at: usize,
}

impl Front {
    /// The number of rows.
    #[inline]
    pub fn size(&self) -> usize {
        (self.pivots + self.updates) as usize
    }

    /// The real flops of its Cholesky factorization, roughly.
    pub fn flops(&self) -> f64 {
        ((self.size() as f64).powi(3) - f64::from(self.updates).powi(3)) / 3.0
    }

    /// The unknowns that the front eliminates.
    #[inline]
    pub fn columns(&self) -> Range<usize> {
        self.first as usize..(self.first + self.pivots) as usize
    }

    /// The front's part of [`Tree::rows`] and [`Tree::parent_rows`].
    #[inline]
    pub fn update_rows(&self) -> Range<usize> {
        self.rows_at..self.rows_at + self.updates as usize
    }

    /// The indices of the children in [`Tree::fronts`].
    #[inline]
    pub fn child_indices(&self) -> Range<usize> {
        self.children.start as usize..self.children.end as usize
    }
}

/// The fronts at one depth of the tree. They do not depend on each other, so they can be factorized in parallel.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Level {
    pub fronts: Range<usize>,
}

/// An entry of the matrix in a pivot column, together with its mirror image across the diagonal. A slot is `NONE` if
/// that entry is not stored.
///
/// Slots are those of the caller's pattern, whatever the order of the rows.
/// Mirrors `Entry` in `kernels/common/front.cuh`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Entry {
    /// The row within the front.
    pub row: Index,
    /// The slot of the entry that is on or below the diagonal after reordering.
    pub lower: Index,
    /// The slot of the mirror image of that entry. On the diagonal it equals `lower`.
    pub upper: Index,
}

/// The fronts of one pattern and their index maps.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Tree {
    /// `order[k]` is the caller's unknown that is eliminated `k`-th.
    pub order: Vec<Index>,
    /// `row_order[k]` is the caller's row that is eliminated `k`-th. It equals `order` unless the pivots are matched.
    pub row_order: Vec<Index>,
    /// The postorder that the fronts were formed from. It has the fill of `order`, and gives this very tree again.
    pub postorder: Vec<Index>,
    /// All fronts, level by level.
    pub fronts: Vec<Front>,
    /// The levels, from the deepest leaves to the roots, of one tier after another if there are tiers. None is empty.
    pub levels: Vec<Level>,
    /// The update rows of each front, ascending.
    pub rows: Vec<Index>,
    /// For each of `rows`, the row of the parent front that it is added to. These ascend too.
    pub parent_rows: Vec<Index>,
    /// Where each pivot column's part of `entries` starts, followed by the number of entries.
    pub entry_offsets: Vec<Index>,
    /// The entries of each pivot column by ascending row. The diagonal comes first, stored or not.
    pub entries: Vec<Entry>,
    /// The structural entries of L, diagonal included, without the zeros that merging fronts adds. With tiers,
    /// half of the couplings count as L's.
    pub factor_entries: u64,
    /// The real floating-point operations of a Cholesky factorization on these fronts.
    pub flops: f64,
    /// The number of unknowns in the *border*: a last front that is left uneliminated when the factorization serves a
    /// Schur complement. Otherwise it is 0.
    pub border: usize,
    /// The rest of the matrix, if the fronts hold only its diagonal blocks. Such a tree serves only LU.
    pub tiers: Option<Tiers>,
    /// The spare rows, if the fronts have any for delayed pivots. Only a GPU factorizes such a tree.
    pub slack: Option<Slack>,
}

impl Tree {
    /// The number of unknowns.
    pub fn size(&self) -> usize {
        self.order.len()
    }

    /// The number of pivots of its fronts. It is less than its size only for a [part](super::division::Part) of a tree.
    pub fn pivots(&self) -> usize {
        self.fronts.last().map_or(0, |front| front.columns().end)
    }

    /// The bytes of host memory that the tree holds.
    pub fn bytes(&self) -> u64 {
        let lists = [&self.order, &self.row_order, &self.postorder, &self.rows, &self.parent_rows, &self.entry_offsets];
        let tiers = self.tiers.as_ref().map_or(0, Tiers::bytes);
        lists.map(held).iter().sum::<u64>() + held(&self.fronts) + held(&self.levels) + held(&self.entries) + tiers
    }

    /// The number of torn unknowns. Their Schur complement takes the square of this many slots after the matrix's.
    pub fn torn(&self) -> usize {
        self.tiers.as_ref().map_or(0, |tiers| tiers.torn.columns.len())
    }

    /// The entries of the matrix in one pivot column.
    #[inline]
    pub fn column(&self, column: usize) -> &[Entry] {
        &self.entries[self.entry_offsets[column] as usize..self.entry_offsets[column + 1] as usize]
    }

    /// The most update rows that the fronts of one level have together.
    pub fn widest_level(&self) -> usize {
        let rows = |level: &Level| {
            self.fronts[level.fronts.end - 1].update_rows().end - self.fronts[level.fronts.start].rows_at
        };
        self.levels.iter().map(rows).max().unwrap_or(0)
    }

    /// Whether a front is the one that holds the border's unknowns.
    #[inline]
    pub fn is_border(&self, front: &Front) -> bool {
        front.columns().end > self.size() - self.border
    }

    /// The front that eliminates this column.
    pub fn front_of(&self, column: Index) -> usize {
        self.fronts.partition_point(|front| front.first + front.pivots <= column)
    }

    /// The parent of a front in a tree without tiers, or `None` for a root.
    pub fn parent(&self, front: usize) -> Option<usize> {
        Some(self.fronts.partition_point(|parent| parent.children.end as usize <= front))
            .filter(|&parent| parent < self.fronts.len())
    }

    /// The row within a front of a row that is not before the front's first pivot, if the front has it.
    pub fn row_within(&self, front: &Front, row: Index) -> Option<Index> {
        if row < front.first + front.pivots {
            return Some(row - front.first);
        }
        self.rows[front.update_rows()].binary_search(&row).ok().map(|at| front.pivots + at as Index)
    }

    /// The fronts on the paths from these columns to the roots, ascending.
    pub fn paths(&self, columns: impl Iterator<Item = Index>) -> Vec<usize> {
        let mut fronts = BTreeSet::new();
        for column in columns {
            let mut next = Some(self.front_of(column));
            while let Some(front) = next.filter(|&front| fronts.insert(front)) {
                next = self.parent(front);
            }
        }
        fronts.into_iter().collect()
    }

    /// The children of a front.
    #[inline]
    pub fn children(&self, front: &Front) -> &[Front] {
        &self.fronts[front.child_indices()]
    }
}
