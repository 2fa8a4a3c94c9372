//! The elimination tree and the column counts that an order gives.

use super::{counts::column_counts, etree::elimination_tree, postorder::postorder};
use crate::matrix::{Index, NONE};
use crate::order::{Graph, Pairs, positions, tabulate};

/// An elimination tree with its column counts. Columns are numbered in postorder, which leaves the fill unchanged.
pub struct Elimination {
    /// The vertex of each column.
    pub order: Vec<Index>,
    /// The column of each vertex.
    pub position: Vec<Index>,
    /// The parent of each column, or `NONE`.
    pub parent: Vec<Index>,
    /// The entries in each column of L, diagonal included.
    pub counts: Vec<Index>,
    /// Whether each column makes a 2 × 2 pivot with the one before it.
    pub ends_pair: Vec<bool>,
}

impl Elimination {
    /// The two partners of a 2 × 2 pivot must be adjacent, both in the graph and in `requested`. The first is then the
    /// last child of the second, so the postorder keeps them together.
    pub fn new(graph: &Graph, requested: &[Index], pairs: Pairs) -> Self {
        let tree = elimination_tree(graph, requested, &positions(requested));
        let renumbered = postorder(&tree);
        let olds = positions(&renumbered);
        let order = tabulate(olds.len(), |new| requested[olds[new] as usize]);
        let parent = tabulate(olds.len(), |new| *renumbered.get(tree[olds[new] as usize] as usize).unwrap_or(&NONE));
        let position = positions(&order);
        let mut counts = column_counts(graph, &order, &position, &parent);
        let mut ends_pair = vec![false; order.len()];
        for column in 1..order.len() {
            if pairs.partner(order[column]) == Some(order[column - 1]) && parent[column - 1] as usize == column {
                ends_pair[column] = true;
                // A 2 × 2 pivot mixes its columns, so both have the rows of either.
                counts[column - 1] = counts[column] + 1;
            }
        }
        Self { order, position, parent, counts, ends_pair }
    }

    /// The structural entries of L.
    pub fn factor_entries(&self) -> u64 {
        self.counts.iter().map(|&count| u64::from(count)).sum()
    }

    /// The operations of a Cholesky factorization that stores no zeros.
    pub fn flops(&self) -> f64 {
        self.counts.iter().map(|&count| f64::from(count) * f64::from(count)).sum()
    }
}
