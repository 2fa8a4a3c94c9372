//! A directed graph with a length on each edge, for the searches for shortest paths.

use crate::Result;
use crate::matrix::{Index, accumulate, filled};
use crate::order::filled_in_parallel;

/// The edges of a graph, grouped by the vertex that they leave.
pub struct Edges<L> {
    offsets: Vec<Index>,
    edges: Vec<(Index, L)>,
}

impl<L: Copy + Default + Send + Sync> Edges<L> {
    /// `all` gives the tail, the head and the length of every edge. It is called twice.
    pub fn new<I: Iterator<Item = (usize, usize, L)>>(vertices: usize, all: impl Fn() -> I) -> Result<Self> {
        let mut offsets: Vec<Index> = filled(0, vertices + 1)?;
        all().for_each(|(tail, _, _)| offsets[tail] += 1);
        accumulate(&mut offsets);
        let mut edges = filled_in_parallel((0, L::default()), offsets[vertices] as usize)?;
        all().for_each(|(tail, head, length)| {
            offsets[tail] -= 1;
            edges[offsets[tail] as usize] = (head as Index, length);
        });
        Ok(Self { offsets, edges })
    }

    /// The head and the length of each edge that leaves a vertex.
    #[inline]
    pub fn leaving(&self, tail: usize) -> &[(Index, L)] {
        &self.edges[self.offsets[tail] as usize..self.offsets[tail + 1] as usize]
    }
}
