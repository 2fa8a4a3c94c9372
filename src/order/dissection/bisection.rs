//! The search for one separator.

use rayon::prelude::*;

use super::coarsening::{Coarse, coarsen};
use super::separator::{SEPARATOR, Separator};
use super::{PARALLEL_ENTRIES, join, level_sets, piece::Piece, refinement::Refiner, weighted::Weighted};
use crate::matrix::Index;
use crate::progress::Monitor;

/// A piece with more than one in this many of all vertices gets a thorough search. Those decide most of the flops.
const THOROUGH_SHARE: usize = 24;

/// The regions that a thorough search grows in the coarsest graph, and those of any other.
const THOROUGH_SEEDS: usize = 8;
const SEEDS: usize = 2;

/// In a piece of fewer vertices, coarsening finds little that level sets miss.
const SMALL_PIECE: usize = 500;

/// Once level sets lead by this ratio, even a thorough search takes a level that costs what is expected. On seven-point
/// grids that saves 40% of the time, and adds up to 7% to the flops.
const CLEAR_LEAD: f64 = 0.9;

/// The most that a separator is expected to cost, over the one before. Halving a plane mesh gives √2.
const EXPECTED_GROWTH: f64 = 1.6;

/// Coarsening stops at this many vertices.
const COARSEST: usize = 30;

/// Separators are sought to this depth, which only a graph built for the purpose reaches. Then pieces are just halved.
const MAX_DEPTH: usize = 64;

/// What a piece inherits from those that it was cut from.
#[derive(Clone, Copy)]
pub struct Search {
    /// The size above which a search is thorough.
    thorough: usize,
    depth: usize,
    /// A running mean of the cost by level sets over that by coarsening. A quick search tries only the winner.
    ratio: f64,
    /// The cost of the latest separator.
    cost: f64,
}

impl Search {
    pub fn new(vertices: usize) -> Self {
        Self { thorough: vertices / THOROUGH_SHARE, depth: 0, ratio: 1.0, cost: 0.0 }
    }

    /// A separator that is not empty, and the search for the pieces that it leaves, unless it is stopped.
    pub fn bisect(mut self, piece: &Piece, monitor: &Monitor) -> Option<(Separator, Self)> {
        self.depth += 1;
        let found = if self.depth <= MAX_DEPTH { self.find(piece, monitor) } else { None };
        self.cost = found.as_ref().map_or(0.0, Separator::cost);
        monitor.check().ok().map(|()| (found.unwrap_or_else(|| busier_half(&piece.graph)), self))
    }

    fn find(&mut self, piece: &Piece, monitor: &Monitor) -> Option<Separator> {
        let graph = &piece.graph;
        let two_sided = |separator: Separator| separator.cost().is_finite().then_some(separator);
        if graph.vertices() <= self.thorough {
            let by_levels = self.ratio < 1.0 || graph.vertices() < SMALL_PIECE;
            let level = by_levels.then(|| level_sets::separator(piece)).and_then(two_sided);
            return level.or_else(|| two_sided(multilevel(graph, SEEDS, monitor)?));
        }
        let coarsened = || multilevel(graph, THOROUGH_SEEDS, monitor);
        let (coarsened, level) = if self.ratio < CLEAR_LEAD && graph.adjacent.len() >= PARALLEL_ENTRIES {
            let level = level_sets::separator(piece);
            if level.cost() <= EXPECTED_GROWTH * self.cost {
                return Some(level);
            }
            (coarsened(), level)
        } else {
            join(graph.adjacent.len(), coarsened, || level_sets::separator(piece))
        };
        let coarsened = coarsened?;
        if (level.cost() + coarsened.cost()).is_finite() {
            self.ratio = (self.ratio * level.cost() / coarsened.cost()).sqrt();
        }
        two_sided(coarsened.better(level))
    }
}

/// Coarsens the graph, grows regions from several seeds, and refines their separators on the way back. Each finer graph
/// gets the better half of them.
fn multilevel(graph: &Weighted, seeds: usize, monitor: &Monitor) -> Option<Separator> {
    let limit = (graph.total / COARSEST as Index * 2).max(2);
    let mut levels: Vec<Coarse> = Vec::new();
    let coarsest = loop {
        monitor.poll().ok()?;
        let finer = levels.last().map_or(graph, |level| &level.graph);
        let coarse = (finer.vertices() > COARSEST).then(|| coarsen(finer, limit));
        // A step that merges little would not end in linear time.
        match coarse.filter(|coarse| coarse.graph.vertices() < finer.vertices() - finer.vertices() / 10) {
            Some(coarse) => levels.push(coarse),
            None => break finer,
        }
    };

    let seed = |k: usize| (k * (coarsest.vertices() - 1) / (seeds - 1)) as Index;
    let mut candidates = refined(coarsest, seeds, |refiner, k| refiner.grow(seed(k)));
    while let Some(Coarse { clusters, .. }) = levels.pop() {
        monitor.poll().ok()?;
        let finer = levels.last().map_or(graph, |level| &level.graph);
        candidates.dedup_by_key(|candidate| candidate.weights);
        candidates = refined(finer, (candidates.len() / 2).max(1), |_, k| candidates[k].project(&clusters));
    }
    Some(candidates.swap_remove(0))
}

/// Refines `count` separators that `start` makes, and sorts them by cost.
fn refined(graph: &Weighted, count: usize, start: impl Fn(&mut Refiner, usize) -> Separator + Sync) -> Vec<Separator> {
    let refine = |refiner: &mut Refiner, k: usize| {
        let mut separator = start(refiner, k);
        refiner.refine(&mut separator);
        separator
    };
    let mut separators: Vec<_> = if count > 1 && graph.adjacent.len() >= PARALLEL_ENTRIES {
        (0..count).into_par_iter().map(|k| refine(&mut Refiner::new(graph), k)).collect()
    } else {
        let mut refiner = Refiner::new(graph);
        (0..count).map(|k| refine(&mut refiner, k)).collect()
    };
    separators.sort_by(|a, b| a.cost().total_cmp(&b.cost()));
    separators
}

/// The half of the vertices with the most neighbours, to stand in for a separator in what is nearly a clique.
fn busier_half(graph: &Weighted) -> Separator {
    let mut members: Vec<Index> = (0..graph.vertices() as Index).collect();
    members.sort_by_key(|&vertex| graph.slots(vertex).len());
    members.drain(..graph.vertices() / 2);
    let mut sides = vec![0; graph.vertices()];
    members.iter().for_each(|&vertex| sides[vertex as usize] = SEPARATOR);
    let weight = members.iter().map(|&vertex| graph.weights[vertex as usize]).sum();
    Separator { sides, members, weights: [graph.total - weight, 0, weight] }
}
