//! The update rows of each front, and the rows of its parent that they are added to.

use std::ops::Range;

use super::bottom_up::{BottomUp, open};
use super::{Front, elimination::Elimination, supernodes::Buckets, supernodes::Supernodes};
use crate::Result;
use crate::matrix::{Index, NONE, reserve};
use crate::order::{Graph, ITEMS_PER_TASK, filled_in_parallel, for_each_in_parallel, split};

/// The fewest fronts in a parallel task. An estimate.
pub const FRONTS_PER_TASK: usize = 32;

/// A front before it has its final number. Its ranges point into the lists of the [`FrontTree`].
pub struct Node {
    pub pivots: Index,
    pub rows: Range<usize>,
    pub children: Range<usize>,
}

/// Fronts with their update rows, which are columns of the [`Elimination`].
///
/// Front `k` is supernode `k`, and any summing fronts, which have no pivots, come after all the supernodes.
pub struct FrontTree {
    pub nodes: Vec<Node>,
    pub rows: Vec<Index>,
    pub children: Vec<Index>,
    /// The pivot columns of each supernode.
    pub columns: Buckets,
}

impl FrontTree {
    /// A front's update rows are those of its children and of its columns of A that lie beyond its last pivot.
    pub fn new(graph: &Graph, elimination: &Elimination, supernodes: &Supernodes) -> Result<Self> {
        let (children, columns) = (supernodes.children(), supernodes.columns());
        let (mut nodes, mut rows_at, mut children_at) = (Vec::with_capacity(supernodes.nodes.len()), 0_usize, 0);
        for (front, node) in supernodes.nodes.iter().enumerate() {
            let rows = rows_at..rows_at.saturating_add(node.updates as usize);
            let family = children_at..children_at + children.of(front).len();
            (rows_at, children_at) = (rows.end, family.end);
            nodes.push(Node { pivots: node.pivots, rows, children: family });
        }
        let mut all_rows = filled_in_parallel(0, rows_at)?;

        let first_child = |front: usize| children.of(front).first().map_or(front as Index, |&child| child);
        let start = |front: usize| nodes.get(front).map_or(rows_at, |node| node.rows.start);
        let pass = BottomUp::new(nodes.len(), 4 * ITEMS_PER_TASK / FRONTS_PER_TASK, first_child);
        pass.run(&mut all_rows, start, |fronts, parts, all| {
            let first = start(fronts.start);
            let part = |front: usize| nodes[front].rows.start - first..nodes[front].rows.end - first;
            let (mut seen, mut rows) = (vec![0_u64; graph.vertices().div_ceil(64)], Vec::new());
            for front in open(parts) {
                let last_pivot = columns.of(front)[nodes[front].pivots as usize - 1];
                let mut add = |row: Index| {
                    let (word, bit) = (&mut seen[row as usize / 64], 1 << (row % 64));
                    if row > last_pivot && *word & bit == 0 {
                        *word |= bit;
                        rows.push(row);
                    }
                };
                for &child in children.of(front) {
                    all[part(child as usize)].iter().for_each(|&row| add(row));
                }
                for &column in columns.of(front).iter().filter(|&&column| elimination.adds_rows(column as usize)) {
                    for &neighbour in graph.neighbours(elimination.order[column as usize]) {
                        add(elimination.position[neighbour as usize]);
                    }
                }
                // The stable sort finds the children's ascending runs and merges them.
                rows.sort();
                all[part(front)].copy_from_slice(&rows);
                rows.drain(..).for_each(|row| seen[row as usize / 64] = 0);
            }
        });
        Ok(Self { nodes, rows: all_rows, children: children.items, columns })
    }

    /// Adds a summing front that has no rows yet, and returns its number.
    pub fn push(&mut self, children: &[Index]) -> Index {
        let children_at = self.children.len();
        self.children.extend_from_slice(children);
        self.nodes.push(Node { pivots: 0, rows: 0..0, children: children_at..self.children.len() });
        self.nodes.len() as Index - 1
    }

    pub fn set_rows(&mut self, front: Index, rows: &[Index]) -> Result<()> {
        // Under a poor order the rows can far outgrow the matrix, so their allocation may fail.
        reserve(&mut self.rows, rows.len())?;
        self.nodes[front as usize].rows = self.rows.len()..self.rows.len() + rows.len();
        self.rows.extend_from_slice(rows);
        Ok(())
    }

    pub fn rows_of(&self, front: Index) -> &[Index] {
        &self.rows[self.nodes[front as usize].rows.clone()]
    }

    pub fn children_of(&self, front: Index) -> &[Index] {
        &self.children[self.nodes[front as usize].children.clone()]
    }
}

/// For each update row, its row within the parent front. Both lists ascend, so one pass over the parent serves a child.
///
/// A row that the parent lacks gets `NONE`, which only a tree from a file can have.
pub fn parent_rows(fronts: &[Front], rows: &[Index]) -> Result<Vec<Index>> {
    let mut parent_rows = filled_in_parallel(0, rows.len())?;
    // The children of consecutive fronts are consecutive.
    let children = |parent: &Front| &fronts[parent.child_indices()];
    let length = |parents: &[Front]| parents.iter().flat_map(children).map(|child| child.updates as usize).sum();
    let mut parts = split(&mut parent_rows, fronts.chunks(FRONTS_PER_TASK).map(length));
    for_each_in_parallel(&mut parts, 1, |task, part| {
        let mut targets = part.iter_mut();
        for parent in fronts[task * FRONTS_PER_TASK..].iter().take(FRONTS_PER_TASK) {
            let updates = &rows[parent.update_rows()];
            for child in children(parent) {
                let mut passed = 0;
                for (&row, target) in rows[child.update_rows()].iter().zip(&mut targets) {
                    *target = if row < parent.first + parent.pivots {
                        row.checked_sub(parent.first).unwrap_or(NONE)
                    } else {
                        while updates.get(passed).is_some_and(|&update| update < row) {
                            passed += 1;
                        }
                        if updates.get(passed) == Some(&row) { parent.pivots + passed as Index } else { NONE }
                    };
                }
            }
        }
    });
    Ok(parent_rows)
}
