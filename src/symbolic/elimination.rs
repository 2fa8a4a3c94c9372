//! The elimination tree and the column counts that an order gives.

use super::{counts::column_counts, etree::elimination_tree, postorder::postorder};
use crate::matrix::{Index, NONE};
use crate::order::{Graph, Pairs, lists_per_task, map_in_parallel, positions, tabulate};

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
        let places = positions(requested);
        // A vertex that comes just after its twin adds nothing to the tree or the counts, so its list is not read.
        let follows = |k: usize| k > 0 && graph.are_twins(requested[k - 1], requested[k]);
        let repeats = map_in_parallel(requested.len(), lists_per_task(graph.mean_degree()), follows);
        let tree = elimination_tree(graph, requested, &places, &repeats);
        let renumbered = postorder(&tree);
        let olds = positions(&renumbered);
        let order = tabulate(olds.len(), |new| requested[olds[new] as usize]);
        let parent = tabulate(olds.len(), |new| *renumbered.get(tree[olds[new] as usize] as usize).unwrap_or(&NONE));
        let position = positions(&order);
        let mut counts = column_counts(graph, &order, &position, &parent, |column| repeats[olds[column] as usize]);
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

    /// Whether a column may have rows that the column before it does not pass on to it.
    #[inline]
    pub fn adds_rows(&self, column: usize) -> bool {
        let inherits =
            |child: usize| self.parent[child] as usize == column && self.counts[child] == self.counts[column] + 1;
        // The count of a pair's first column is not its own.
        let paired = self.ends_pair[column] || self.ends_pair.get(column + 1) == Some(&true);
        column == 0 || paired || !inherits(column - 1)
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
