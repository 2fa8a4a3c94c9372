//! The graphs that separators are sought in.

use std::ops::Range;

use crate::matrix::Index;

/// An undirected graph with weights, in which a vertex or an edge may stand for several of a finer graph. Its lists are
/// in no particular order.
pub struct Weighted {
    pub offsets: Vec<Index>,
    pub adjacent: Vec<Index>,
    /// The weight of each edge in `adjacent`. It is empty if all the weights are 1.
    pub strengths: Vec<Index>,
    /// The weight of each vertex.
    pub weights: Vec<Index>,
    /// The sum of the vertices' weights.
    pub total: Index,
}

impl Weighted {
    pub fn vertices(&self) -> usize {
        self.weights.len()
    }

    #[inline]
    pub fn slots(&self, vertex: Index) -> Range<usize> {
        self.offsets[vertex as usize] as usize..self.offsets[vertex as usize + 1] as usize
    }

    #[inline]
    pub fn neighbours(&self, vertex: Index) -> &[Index] {
        &self.adjacent[self.slots(vertex)]
    }

    /// Visits each neighbour with the weight of the edge to it.
    #[inline(always)]
    pub fn for_each_edge(&self, vertex: Index, mut visit: impl FnMut(Index, Index)) {
        let slots = self.slots(vertex);
        if self.strengths.is_empty() {
            self.adjacent[slots].iter().for_each(|&other| visit(other, 1));
        } else {
            let edges = self.adjacent[slots.clone()].iter().zip(&self.strengths[slots]);
            edges.for_each(|(&other, &strength)| visit(other, strength));
        }
    }
}
