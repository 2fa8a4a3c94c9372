//! Columns that are eliminated together.

use super::elimination::Elimination;
use crate::matrix::{Index, NONE, accumulate};
use crate::order::{copies, tabulate};

/// A connected piece of the elimination tree. Its update rows are those of its last column.
#[derive(Debug, Clone, Copy)]
pub struct Supernode {
    pub pivots: Index,
    pub updates: Index,
    /// The parent supernode, or `NONE`.
    pub parent: Index,
}

impl Supernode {
    /// The operations of a partial Cholesky factorization: Σ k² over the lengths k of the pivot columns.
    pub fn flops(&self) -> f64 {
        let (p, u) = (f64::from(self.pivots), f64::from(self.updates));
        p * u * (u + p + 1.0) + p * (p + 1.0) * (2.0 * p + 1.0) / 6.0
    }
}

/// A partition of the columns into supernodes, which are numbered in the order of their last columns.
pub struct Supernodes {
    pub nodes: Vec<Supernode>,
    /// The supernode of each column.
    pub of_column: Vec<Index>,
}

impl Supernodes {
    /// The fundamental supernodes (Ashcraft and Grimes, 1989): a column joins its only child if it adds no row. The
    /// second column of a 2 × 2 pivot always joins the first.
    pub fn fundamental(elimination: &Elimination) -> Self {
        let Elimination { parent, counts, ends_pair, .. } = elimination;
        // In postorder the last child comes just before its parent.
        let mut has_others = vec![false; parent.len()];
        for (column, &above) in parent.iter().enumerate().filter(|&(_, &above)| above != NONE) {
            has_others[above as usize] |= above as usize != column + 1;
        }
        let joins = |column: usize| {
            let only_child = parent[column - 1] as usize == column && !has_others[column];
            ends_pair[column] | (only_child & (counts[column - 1] == counts[column] + 1))
        };

        // A column is stored as the last of its supernode until another joins.
        let (mut of_column, mut lasts, mut count) = (copies(0, parent.len()), copies(0, parent.len()), 0);
        for (column, supernode) in of_column.iter_mut().enumerate() {
            count += usize::from(column == 0 || !joins(column));
            (*supernode, lasts[count - 1]) = (count as Index - 1, column as Index);
        }
        let nodes = tabulate(count, |k| Supernode {
            pivots: lasts[k] + 1 - k.checked_sub(1).map_or(0, |before| lasts[before] + 1),
            updates: counts[lasts[k] as usize] - 1,
            parent: of_column.get(parent[lasts[k] as usize] as usize).copied().unwrap_or(NONE),
        });
        Self { nodes, of_column }
    }

    pub fn flops(&self) -> f64 {
        self.nodes.iter().fold(0.0, |sum, node| sum + node.flops())
    }

    /// The children of each supernode.
    pub fn children(&self) -> Buckets {
        Buckets::new(self.nodes.len(), self.nodes.iter().map(|node| node.parent))
    }

    /// The columns of each supernode.
    pub fn columns(&self) -> Buckets {
        Buckets::new(self.nodes.len(), self.of_column.iter().copied())
    }
}

/// The inverse of a map from items to keys.
pub struct Buckets {
    offsets: Vec<Index>,
    /// All the items, key after key.
    pub items: Vec<Index>,
}

impl Buckets {
    /// Sorts items by their keys, which are below `count`. Those whose key is `NONE` are left out.
    fn new(count: usize, keys: impl DoubleEndedIterator<Item = Index> + ExactSizeIterator + Clone) -> Self {
        let mut offsets: Vec<Index> = copies(0, count + 1);
        keys.clone().filter(|&key| key != NONE).for_each(|key| offsets[key as usize] += 1);
        accumulate(&mut offsets);
        let mut items = copies(0, offsets[count] as usize);
        for (item, key) in keys.enumerate().rev().filter(|&(_, key)| key != NONE) {
            offsets[key as usize] -= 1;
            items[offsets[key as usize] as usize] = item as Index;
        }
        Self { offsets, items }
    }

    /// The items with one key, ascending.
    #[inline]
    pub fn of(&self, key: usize) -> &[Index] {
        &self.items[self.offsets[key] as usize..self.offsets[key + 1] as usize]
    }
}
