//! Ever coarser graphs of a piece, which the pieces cut from it inherit (after Zarebavani and others).
//!
//! A cluster that a separator cuts belongs to both sides, and keeps its edges. So an inherited graph may join clusters
//! whose vertices are no longer joined, but a separator of it still separates the vertices.

use super::coarsening::{Coarse, coarsen};
use super::{piece::select, weighted::Weighted};
use crate::matrix::Index;
use crate::order::tabulate;
use crate::progress::Monitor;

/// Coarsening stops at this many vertices.
const COARSEST: usize = 30;

/// The coarser graphs, from the finest to the coarsest.
pub struct Hierarchy(pub Vec<Coarse>);

impl Hierarchy {
    /// Coarsens a graph, or gives `None` if the monitor stops the work. The finest level that is kept comes from
    /// `first_steps` steps, since the graphs before it cost much and improve a separator little.
    pub fn new(graph: &Weighted, first_steps: usize, monitor: &Monitor) -> Option<Self> {
        let limit = (graph.total / COARSEST as Index * 2).max(2);
        let (mut levels, mut steps) = (Vec::<Coarse>::new(), 0);
        loop {
            monitor.poll().ok()?;
            let finer = levels.last().map_or(graph, |level| &level.graph);
            let coarse = (finer.vertices() > COARSEST).then(|| coarsen(finer, limit));
            // A step that merges little would not end in linear time.
            let shrinks = |coarse: &Coarse| coarse.graph.vertices() < finer.vertices() - finer.vertices() / 10;
            let Some(mut coarse) = coarse.filter(shrinks) else { return Some(Self(levels)) };
            if steps < first_steps
                && let Some(Coarse { clusters, .. }) = levels.pop()
            {
                coarse.clusters = tabulate(clusters.len(), |vertex| coarse.clusters[clusters[vertex] as usize]);
            }
            steps += 1;
            levels.push(coarse);
        }
    }

    /// The hierarchy of the subgraph on these vertices, which have these weights.
    pub fn restricted(&self, vertices: &[Index], weights: &[Index]) -> Self {
        let (mut levels, mut kept) = (Vec::<Coarse>::new(), None::<Vec<Index>>);
        for Coarse { graph, clusters } in &self.0 {
            let vertices = kept.as_deref().unwrap_or(vertices);
            let weights = levels.last().map_or(weights, |finer| &finer.graph.weights);
            if vertices.len() <= COARSEST {
                break;
            }
            let mut sums = vec![0; graph.vertices()];
            vertices
                .iter()
                .zip(weights)
                .for_each(|(&vertex, weight)| sums[clusters[vertex as usize] as usize] += weight);
            let (present, labels) = select(sums.len(), |cluster| sums[cluster] > 0);
            let weights = tabulate(present.len(), |k| sums[present[k] as usize]);
            let clusters = tabulate(vertices.len(), |k| labels[clusters[vertices[k] as usize] as usize]);
            levels.push(Coarse { graph: Weighted::subgraph(graph.lists(), &present, &labels, weights), clusters });
            kept = Some(present);
        }
        Self(levels)
    }
}
