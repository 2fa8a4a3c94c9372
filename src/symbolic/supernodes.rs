//! Columns that are eliminated together.

use super::elimination::Elimination;
use crate::matrix::{Index, NONE};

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
    /// The fundamental supernodes (Ashcraft and Grimes, 1989): a column joins its only child if it adds no row.
    /// The second column of a pair always joins the first.
    pub fn fundamental(elimination: &Elimination) -> Self {
        let Elimination { parent, counts, ends_pair, .. } = elimination;
        let mut children: Vec<Index> = vec![0; parent.len()];
        for &above in parent.iter().filter(|&&above| above != NONE) {
            children[above as usize] += 1;
        }

        let mut nodes: Vec<Supernode> = Vec::new();
        let mut of_column = Vec::with_capacity(parent.len());
        for (column, &count) in counts.iter().enumerate() {
            // In postorder an only child comes just before its parent.
            let child = nodes.pop_if(|child| ends_pair[column] || (children[column] == 1 && child.updates == count));
            of_column.push(nodes.len() as Index);
            let pivots = child.map_or(0, |child| child.pivots) + 1;
            nodes.push(Supernode { pivots, updates: count - 1, parent: parent[column] });
        }
        for node in nodes.iter_mut().filter(|node| node.parent != NONE) {
            node.parent = of_column[node.parent as usize];
        }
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
    items: Vec<Index>,
}

impl Buckets {
    /// Sorts items by their keys, which are below `count`. Those whose key is `NONE` are left out.
    fn new(count: usize, keys: impl DoubleEndedIterator<Item = Index> + ExactSizeIterator + Clone) -> Self {
        let mut offsets: Vec<Index> = vec![0; count + 1];
        for key in keys.clone().filter(|&key| key != NONE) {
            offsets[key as usize] += 1;
        }
        for key in 0..count {
            offsets[key + 1] += offsets[key];
        }
        let mut items = vec![0; offsets[count] as usize];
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
