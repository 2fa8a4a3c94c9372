//! The graphs that separators are sought in.

use std::ops::Range;

use crate::matrix::{Index, NONE, accumulate};
use crate::order::{for_each_in_parallel, map_in_parallel, prefetch, split};

/// The list entries that one task copies into a subgraph. An estimate.
const TASK_ENTRIES: usize = 100_000;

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
    /// The subgraph on some vertices of the graph with these offsets and lists. `labels` has the position of each of them
    /// in `vertices`, and `NONE` for their other neighbours.
    pub fn subgraph(lists: (&[Index], &[Index]), vertices: &[Index], labels: &[Index], weights: Vec<Index>) -> Self {
        let neighbours = |at: usize| {
            let offset = |vertex: &Index| lists.0[*vertex as usize] as usize;
            vertices.get(at + 6).into_iter().for_each(|later| prefetch(lists.1, offset(later)));
            &lists.1[offset(&vertices[at])..offset(&(vertices[at] + 1))]
        };
        let per_task = (TASK_ENTRIES / (1 + lists.1.len() / lists.0.len())).max(1);
        let mut offsets = vec![0; vertices.len() + 1];
        // To avoid a branch every label is stored, and is overwritten if it is `NONE`.
        let copy = |first: usize, start: Index, ends: &mut [Index], adjacent: &mut [Index]| {
            let mut length = 0;
            for (at, end) in (first..).zip(ends) {
                for &other in neighbours(at) {
                    let label = labels[other as usize];
                    adjacent.get_mut(length).into_iter().for_each(|place| *place = label);
                    length += usize::from(label != NONE);
                }
                *end = start + length as Index;
            }
        };
        let mut adjacent;
        if vertices.len() <= 2 * per_task {
            let most: Index =
                vertices.iter().map(|&vertex| lists.0[vertex as usize + 1] - lists.0[vertex as usize]).sum();
            adjacent = vec![0; most as usize];
            copy(0, 0, &mut offsets[1..], &mut adjacent);
            adjacent.truncate(offsets[vertices.len()] as usize);
        } else {
            let count = |task: usize| {
                let own = (task * per_task..vertices.len()).take(per_task).map(neighbours);
                own.map(|list| list.iter().filter(|&&other| labels[other as usize] != NONE).count() as Index).sum()
            };
            let mut starts = vec![0];
            starts.extend(map_in_parallel::<Index>(vertices.len().div_ceil(per_task), 1, count));
            accumulate(&mut starts);
            adjacent = vec![0; starts[starts.len() - 1] as usize];
            let parts = split(&mut adjacent, starts.windows(2).map(|ends| (ends[1] - ends[0]) as usize));
            let mut tasks: Vec<_> = offsets[1..].chunks_mut(per_task).zip(parts).collect();
            for_each_in_parallel(&mut tasks, 1, |task, (ends, part)| copy(task * per_task, starts[task], ends, part));
        }
        Self { offsets, adjacent, strengths: Vec::new(), total: weights.iter().sum(), weights }
    }

    /// The offsets and the lists.
    pub fn lists(&self) -> (&[Index], &[Index]) {
        (&self.offsets, &self.adjacent)
    }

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
