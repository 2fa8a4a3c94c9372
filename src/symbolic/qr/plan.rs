//! The plan of a multifrontal QR factorization.
//!
//! A front stacks the rows of M that start in its pivot columns on the rows that its children pass up. Sorted by their
//! first column they make a *staircase*, under which everything is zero and stays so. The reflector of column j spans
//! the rows from j down to the stair:
//!
//! ```text
//!    pivots
//!   +-------+-----------+
//!   | r r r | r r r r r |      r  rows of R
//!   | h r r | r r r r r |      c  rows that are passed to the parent
//!   | h h r | r r r r r |      h  the reflectors, below their leading 1
//!   |   h h | c c c c c |
//!   |     h | h c c c c |
//!   |       | h h c c c |
//!   +-------+-----------+
//! ```
//!
//! Nothing is summed, so each row of a front stands for one row of M, and Q works in place on a vector.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::{Form, Stretching};
use crate::matrix::{Index, Pattern, held};

/// One dense, column-major front. Mirrors `Front` in `kernels/qr/front.cuh`.
#[derive(Debug, Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct QrFront {
    /// The front's offset in the arena.
    pub offset: u64,
    /// Where the front's part of the plan's per-row lists starts.
    pub rows_at: u64,
    /// Where the front's part of the plan's per-column lists starts.
    pub cols_at: u64,
    pub rows: Index,
    pub cols: Index,
    /// The number of pivots. It is 0 in a front that only reduces a stack of rows to a triangle for its parent.
    pub pivots: Index,
    /// `NONE` for a root.
    pub parent: Index,
    pub first_child: Index,
    pub children: Index,
}

impl QrFront {
    pub fn elements(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.rows as usize * self.cols as usize
    }

    pub fn row_list(&self) -> Range<usize> {
        self.rows_at as usize..self.rows_at as usize + self.rows as usize
    }

    pub fn col_list(&self) -> Range<usize> {
        self.cols_at as usize..self.cols_at as usize + self.cols as usize
    }

    pub fn child_list(&self) -> Range<usize> {
        self.first_child as usize..(self.first_child + self.children) as usize
    }

    /// The number of reflectors, which is also the number of rows that can be nonzero after they are applied.
    pub fn reflectors(&self) -> usize {
        self.rows.min(self.cols) as usize
    }

    /// The rows that the parent gets.
    pub fn passed(&self) -> Range<usize> {
        self.pivots as usize..self.reflectors()
    }
}

/// The fronts of M = Q R. Columns are numbered in the order of elimination.
#[derive(Debug, Default)]
pub struct QrPlan {
    pub form: Form,
    /// If this is set, the rest of the plan takes the stretched matrix for the caller's.
    pub stretching: Option<Arc<Stretching>>,
    /// The caller's number of each column of M.
    pub order: Vec<Index>,
    /// The order that the fronts were formed from, which gives this very plan again.
    pub postorder: Vec<Index>,
    /// The pattern of M.
    pub matrix: Pattern,
    /// The caller's slot of each entry of `matrix`, or `NONE` in a spare row.
    pub slots: Vec<Index>,
    /// The offset in the arena of each entry of `matrix`.
    pub targets: Vec<u64>,
    /// The transpose of `matrix`.
    pub by_column: Pattern,
    /// The position in `matrix` of each entry of `by_column`.
    pub by_column_entries: Vec<Index>,

    /// All fronts, level by level from the leaves. They lie one after another in the arena.
    pub fronts: Vec<QrFront>,
    pub levels: Vec<Range<usize>>,
    /// For each row of each front, the row of M that it stands for.
    pub row_ids: Vec<Index>,
    /// For each row of each front, its row in the parent, or `NONE` if it is not passed up.
    pub parent_rows: Vec<Index>,
    /// For each column of each front, its column in M. They ascend, and the pivots are consecutive.
    pub columns: Vec<Index>,
    /// For each column of each front, its column in the parent, or `NONE` for a pivot.
    pub parent_columns: Vec<Index>,
    /// For each column of each front, the number of rows above the stair.
    pub stairs: Vec<Index>,
    /// The row of M that each row of R stands for.
    pub pivot_rows: Vec<Index>,

    /// Some front has fewer rows than pivots. The rank is then deficient whatever the values, and the plan cannot run.
    pub short: bool,
    /// The number of elements in the array that holds all fronts.
    pub arena: usize,
    /// The structural entries of R.
    pub factor_entries: u64,
    /// The real floating-point operations of one factorization.
    pub flops: f64,
}

impl QrPlan {
    /// The number of rows of M. A vector with an element for each row and each column has those for the rows first.
    pub fn rows(&self) -> usize {
        self.matrix.rows
    }

    pub fn cols(&self) -> usize {
        self.matrix.cols
    }

    /// The lists that have an index for each row, or for each column, of each front.
    pub fn front_lists(&self) -> [&Vec<Index>; 5] {
        [&self.row_ids, &self.parent_rows, &self.columns, &self.parent_columns, &self.stairs]
    }

    /// The bytes of host memory that the plan holds.
    pub fn bytes(&self) -> u64 {
        let lists = [&self.order, &self.postorder, &self.slots, &self.by_column_entries, &self.pivot_rows];
        let lists: u64 = lists.into_iter().chain(self.front_lists()).map(held).sum();
        let patterns =
            self.matrix.bytes() + self.by_column.bytes() + self.stretching.as_deref().map_or(0, Stretching::bytes);
        lists + patterns + held(&self.targets) + held(&self.fronts) + held(&self.levels)
    }

    /// The order of the columns of M, without any that stretching added.
    pub fn given_order(&self) -> &[Index] {
        self.stretching.as_ref().map_or(&self.postorder, |stretching| &stretching.order)
    }

    /// The rows of M that enter the factorization at a front, without the spare ones.
    pub fn own_rows(&self, front: &QrFront) -> impl Iterator<Item = Index> {
        self.row_ids[front.row_list()].iter().copied().filter(|&row| {
            let first = self.targets[self.matrix.slots(row as usize).start] as usize;
            (row as usize) < self.given_rows() && front.elements().contains(&first)
        })
    }

    /// The most rows of a front.
    pub fn tallest_front(&self) -> usize {
        self.fronts.iter().map(|front| front.rows as usize).max().unwrap_or(0)
    }

    /// The number of rows of M that are not spare.
    pub fn given_rows(&self) -> usize {
        self.rows() - if self.form.spares { self.cols() } else { 0 }
    }
}
