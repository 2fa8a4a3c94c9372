//! Assigning the rows of M to fronts.

use std::ops::Range;

use super::QrPlan;
use crate::Result;
use crate::matrix::{Index, NONE, check_size};
use crate::symbolic::{Plan, levels::breadth_first};

/// A front takes at most this many rows of M, or twice its columns if that is more. On a GPU one block of threads walks
/// down a front's rows, so a taller stack is cut up and reduced by a tree of fronts without pivots (Demmel and others,
/// 2012).
const MOST_ROWS: usize = 512;

/// The most parts that a stack is cut into at a time.
const PARTS: usize = 4;

/// A front of the QR factorization, before its staircase is known.
pub struct Node {
    /// The front with the same columns in the Cholesky plan of Mᴴ M.
    pub front: usize,
    /// Whether this node has no pivots, and only reduces some of the rows of `front` to a triangle.
    pub reduces: bool,
    /// The node's rows of M, as a range of [`RowTree::rows`].
    pub rows: Range<usize>,
    pub parent: Index,
    pub children: Range<usize>,
}

/// The fronts in breadth-first order from the roots.
pub struct RowTree {
    pub nodes: Vec<Node>,
    pub depths: Vec<Range<usize>>,
    /// The rows of M by their first column, without the empty and the spare ones.
    pub rows: Vec<Index>,
}

impl RowTree {
    pub fn new(columns: &Plan, plan: &QrPlan) -> Result<Self> {
        let first = |row: Index| plan.matrix.row(row as usize)[0] as usize;
        let filled = |&row: &Index| !plan.matrix.row(row as usize).is_empty();
        let mut rows: Vec<Index> = (0..plan.given_rows() as Index).filter(filled).collect();
        rows.sort_by_key(|&row| first(row));
        let whole = |front: usize, parent: Index| {
            let Range { start, end } = columns.fronts[front].columns();
            let [start, end] = [start, end].map(|col| rows.partition_point(|&row| first(row) < col));
            Node { front, reduces: false, rows: start..end, parent, children: 0..0 }
        };

        let roots = columns.levels.last().map_or(0..0, |level| level.fronts.clone());
        let mut nodes: Vec<Node> = roots.map(|front| whole(front, NONE)).collect();
        let depths = breadth_first(&mut nodes, |nodes, at| {
            let (front, stack, start) = (nodes[at].front, nodes[at].rows.clone(), nodes.len());
            let parent = at as Index;
            if !nodes[at].reduces {
                nodes.extend(columns.fronts[front].children.clone().map(|child| whole(child as usize, parent)));
            }
            let parts = stack.len().div_ceil(MOST_ROWS.max(2 * columns.fronts[front].size())).min(PARTS);
            if parts > 1 {
                let cut = |part: usize| stack.start + stack.len() * part / parts;
                let part = |k| Node { front, reduces: true, rows: cut(k)..cut(k + 1), parent, children: 0..0 };
                nodes.extend((0..parts).map(part));
                nodes[at].rows = 0..0;
            }
            nodes[at].children = start..nodes.len();
        });
        check_size("the number of fronts", nodes.len())?;
        Ok(Self { nodes, depths, rows })
    }
}
