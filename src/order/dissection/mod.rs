//! Nested dissection (George, 1973): each separator goes after the pieces that it leaves.
//!
//! Work is divided by the sizes of the graphs alone, and no task sees another's progress, so the order does not depend
//! on the number of threads. The constants were chosen by fill and time on grids, Delaunay meshes and public matrices.

mod bisection;
mod breadth_first;
mod chains;
mod coarsening;
mod effort;
mod hierarchy;
mod lattice;
mod leaf;
mod level_sets;
mod piece;
mod queue;
mod refinement;
mod regions;
mod separator;
mod tasks;
#[cfg(test)]
mod tests;
mod weighted;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Graph, PARALLEL_ENTRIES, Workload, copies, join, tabulate};
use crate::Result;
use crate::matrix::{Index, Pattern};
use crate::progress::{Monitor, Phase};
use bisection::Search;
use breadth_first::BreadthFirst;
use chains::Chains;
use effort::Effort;
use lattice::{Lattice, Site};
use piece::Piece;
use tasks::{Tasks, addresses};

/// Under this many list entries minimum degree takes a few milliseconds, and is always worth trying. An estimate.
pub const MESH_ENTRIES: usize = 50_000;

/// A mesh is wide if the cube of the width of its levels is over this many times its entries. A square grid is so from
/// about 100 vertices a side.
const WIDE_CUBE: f64 = 40.0;

/// A circuit's rows have at most this many entries on average, and those of finite elements more. An estimate.
const CIRCUIT_ROW: usize = 10;

/// A graph that is ready to be dissected: its chains of vertices of degree one and two are eliminated, and the rest is
/// either a lattice or is split into connected pieces.
pub struct Dissection<'a> {
    graph: Cow<'a, Graph>,
    weights: Cow<'a, [Index]>,
    /// The chains that were taken out, round after round.
    chains: Vec<Chains>,
    /// The sites of a lattice after its first cut, with the sizes of the two parts. There are then no pieces.
    lattice: Option<(Lattice, Vec<Site>, [usize; 2])>,
    pieces: Vec<Piece>,
}

impl<'a> Dissection<'a> {
    /// `weights` are the vertices' sizes, which are positive and sum to at most `MAX_SIZE`.
    pub fn new(graph: &'a Graph, weights: &'a [Index]) -> Result<Self> {
        let (mut graph, mut weights) = (Cow::Borrowed(graph), Cow::Borrowed(weights));
        let mut chains = Vec::new();
        while let Some((shorter, taken)) = chains::shorten(&graph, &weights)? {
            weights = tabulate(taken.kept.len(), |k| weights[taken.kept[k] as usize]).into();
            graph = Cow::Owned(shorter);
            chains.push(taken);
        }
        let lattice = (graph.adjacent.len() >= MESH_ENTRIES).then(|| Lattice::new(&graph, &weights)).flatten();
        let lattice = lattice.and_then(|(lattice, mut sites)| lattice.cut(&mut sites).map(|cut| (lattice, sites, cut)));
        let pieces = if lattice.is_some() { Vec::new() } else { piece::components(&graph, &weights) };
        Ok(Self { graph, weights, chains, lattice, pieces })
    }

    /// Whether there are large pieces, and the breadth-first levels of each are as narrow as those of a mesh. Such
    /// pieces have small separators, and minimum degree does no better on them than dissection.
    pub fn is_mesh(&self) -> bool {
        let mut large = self.pieces.iter().filter(|piece| piece.graph.adjacent.len() >= MESH_ENTRIES).peekable();
        self.lattice.is_some() || (large.peek().is_some() && large.all(Piece::is_narrow))
    }

    /// The order. If another thread sets `abandoned`, it soon returns a list that means nothing.
    pub fn order(mut self, workload: Workload, abandoned: &AtomicBool, monitor: &Monitor) -> Result<Vec<Index>> {
        let order = self.order_share(0..self.vertices(), workload, abandoned, monitor)?;
        // An abandoned order is no permutation.
        Ok(if abandoned.load(Relaxed) { order } else { self.with_chains(order) })
    }

    /// The number of vertices that are left without the chains.
    pub fn vertices(&self) -> usize {
        self.graph.vertices()
    }

    /// An order of those vertices, of which only this share of the places is sure to be filled. It can be asked for once.
    pub fn order_share(
        &mut self,
        share: Range<usize>,
        workload: Workload,
        abandoned: &AtomicBool,
        monitor: &Monitor,
    ) -> Result<Vec<Index>> {
        let (graph, pieces, mut lattice) = (&*self.graph, std::mem::take(&mut self.pieces), self.lattice.take());
        let (mut order, size) = (copies(0, graph.vertices()), share.len() as f64);
        // Each level of separators passes over all vertices once, and so do the leaves.
        monitor.start(Phase::Ordering, size * (2.0 + (size / leaf::MAX_VERTICES as f64).log2()))?;
        let search = Search::new(graph.vertices(), Effort::new(&pieces, workload));
        let tasks =
            Tasks { graph, weights: &self.weights, search, share: addresses(&order[share]), abandoned, monitor };
        rayon::in_place_scope(|scope| match &mut lattice {
            Some((lattice, sites, sizes)) => tasks.order_parts(scope, *lattice, sites, *sizes, &mut order),
            None => tasks.order_pieces(scope, pieces, &mut order, search),
        });
        Ok(monitor.check().map(|()| order)?)
    }

    /// The order of the whole graph, given that of the vertices without the chains.
    pub fn with_chains(&self, order: Vec<Index>) -> Vec<Index> {
        self.chains.iter().rev().fold(order, |order, chains| chains.restore(&order))
    }
}

/// Whether a square pattern is mostly one mesh that is so wide that it has many flops for each entry of its factors.
/// This takes one breadth-first search along the rows, which passes over dense ones.
pub fn is_wide_mesh(pattern: &Pattern) -> bool {
    if pattern.entries() < MESH_ENTRIES {
        return false;
    }
    let dense: Vec<bool> = (0..pattern.rows).map(|row| pattern.row(row).len().pow(2) > 100 * pattern.rows).collect();
    // Dense rows among short ones are a circuit's supply rails. Its long wires widen its levels, but cause little fill.
    if dense.contains(&true) && pattern.entries() <= CIRCUIT_ROW * pattern.rows {
        return false;
    }
    let mut search = BreadthFirst::new((&pattern.offsets, &pattern.indices), dense);
    let (reached, levels) = search.around(pattern.rows as Index / 2);
    let wide = piece::mean_width(&levels).powi(3) > WIDE_CUBE * pattern.entries() as f64;
    reached.len() > pattern.rows / 2 && wide && piece::are_narrow(&levels)
}
