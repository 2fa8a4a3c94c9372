//! The update rows of each front, and where they land in its parent.

use std::ops::Range;

use super::{Front, elimination::Elimination, supernodes::Supernodes};
use crate::matrix::{Index, NONE, filled};
use crate::order::Graph;
use crate::{Error, Result};

/// A front before it has its final number. Its ranges point into the lists of its [`FrontTree`].
pub struct Node {
    pub pivots: Index,
    pub rows: Range<usize>,
    pub children: Range<usize>,
}

/// Fronts with their update rows, which are columns of the [`Elimination`].
///
/// Front `k` is supernode `k`, and any fronts without pivots follow those.
pub struct FrontTree {
    pub nodes: Vec<Node>,
    pub rows: Vec<Index>,
    pub children: Vec<Index>,
}

impl FrontTree {
    /// A front's update rows are those of its children and of its columns of A that lie beyond its last pivot.
    pub fn new(graph: &Graph, elimination: &Elimination, supernodes: &Supernodes) -> Result<Self> {
        let (children, columns) = (supernodes.children(), supernodes.columns());
        let count = supernodes.nodes.len();
        let mut tree = Self { nodes: Vec::with_capacity(count), rows: Vec::new(), children: Vec::with_capacity(count) };
        tree.reserve_rows(supernodes.nodes.iter().fold(0, |sum, node| sum.saturating_add(node.updates as usize)))?;

        let mut seen_in = vec![NONE; graph.vertices()];
        let mut rows = Vec::new();
        for (front, node) in supernodes.nodes.iter().enumerate() {
            let last_pivot = columns.of(front)[node.pivots as usize - 1];
            let mut add = |row: Index| {
                if row > last_pivot && std::mem::replace(&mut seen_in[row as usize], front as Index) != front as Index {
                    rows.push(row);
                }
            };
            for &child in children.of(front) {
                tree.rows_of(child).iter().for_each(|&row| add(row));
            }
            for &column in columns.of(front) {
                for &neighbour in graph.neighbours(elimination.order[column as usize]) {
                    add(elimination.position[neighbour as usize]);
                }
            }
            debug_assert_eq!(rows.len(), node.updates as usize);
            // The stable sort finds the children's ascending runs and merges them.
            rows.sort();
            tree.push(node.pivots, &rows, children.of(front))?;
            rows.clear();
        }
        Ok(tree)
    }

    /// Adds a front and returns its number.
    pub fn push(&mut self, pivots: Index, rows: &[Index], children: &[Index]) -> Result<Index> {
        self.reserve_rows(rows.len())?;
        let (rows_at, children_at) = (self.rows.len(), self.children.len());
        self.rows.extend_from_slice(rows);
        self.children.extend_from_slice(children);
        self.nodes.push(Node { pivots, rows: rows_at..self.rows.len(), children: children_at..self.children.len() });
        Ok(self.nodes.len() as Index - 1)
    }

    pub fn rows_of(&self, front: Index) -> &[Index] {
        &self.rows[self.nodes[front as usize].rows.clone()]
    }

    pub fn children_of(&self, front: Index) -> &[Index] {
        &self.children[self.nodes[front as usize].children.clone()]
    }

    /// Under a poor order the rows can far outgrow the matrix, so their allocation may fail.
    fn reserve_rows(&mut self, more: usize) -> Result<()> {
        let bytes = (self.rows.len().saturating_add(more) as u64).saturating_mul(size_of::<Index>() as u64);
        self.rows.try_reserve(more).map_err(|_| Error::OutOfMemory { memory: "host", bytes })
    }
}

/// For each update row, its row within the parent front. Both lists ascend, so one pass over the parent serves a child.
pub fn parent_rows(fronts: &[Front], rows: &[Index]) -> Result<Vec<Index>> {
    let mut parent_rows = filled(0, rows.len())?;
    for parent in fronts {
        let updates = &rows[parent.update_rows()];
        for child in &fronts[parent.children.start as usize..parent.children.end as usize] {
            let mut passed = 0;
            for (target, &row) in parent_rows[child.update_rows()].iter_mut().zip(&rows[child.update_rows()]) {
                *target = if row < parent.first + parent.pivots {
                    row - parent.first
                } else {
                    while updates[passed] < row {
                        passed += 1;
                    }
                    parent.pivots + passed as Index
                };
            }
        }
    }
    Ok(parent_rows)
}
