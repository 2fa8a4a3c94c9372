//! The search for one separator.

use super::coarsening::{Coarse, coarsen};
use super::separator::{SEPARATOR, Separator};
use super::{PARALLEL_ENTRIES, join, level_sets, piece::Piece, refinement::Refiner, weighted::Weighted};
use crate::matrix::Index;
use crate::order::map_in_parallel;
use crate::progress::Monitor;

/// A piece with more than one in this many of all vertices gets a thorough search, since the separators of such pieces
/// decide most of the flops. Smaller pieces get a quick search.
const THOROUGH_SHARE: usize = 24;

/// The number of seed vertices from which a thorough search grows separators in the coarsest graph.
const THOROUGH_SEEDS: usize = 8;
/// The number of seed vertices in a quick search.
const SEEDS: usize = 2;

/// In a piece of fewer vertices, coarsening finds little that level sets miss.
const SMALL_PIECE: usize = 500;

/// Once level sets cost less than this fraction of what coarsening finds, even a thorough search accepts a level set
/// without coarsening, provided that its cost is within [`EXPECTED_GROWTH`]. On seven-point grids that saves 40% of the
/// time, and adds up to 7% to the flops.
const CLEAR_LEAD: f64 = 0.9;

/// The most that a separator is expected to cost, as a multiple of the cost of its parent. Halving a plane mesh gives
/// √2.
const EXPECTED_GROWTH: f64 = 1.6;

/// Coarsening stops at this many vertices.
const COARSEST: usize = 30;

/// Separators are sought to this depth, which only a graph built for the purpose reaches. Then pieces are just halved.
const MAX_DEPTH: usize = 64;

/// The state of the search, which a piece inherits from the piece that it was cut from.
#[derive(Clone, Copy)]
pub struct Search {
    /// The size above which a search is thorough.
    thorough: usize,
    depth: usize,
    /// A running geometric mean of the cost by level sets divided by the cost by coarsening. A quick search tries only
    /// the method that has been cheaper.
    ratio: f64,
    /// The cost of the latest separator.
    cost: f64,
}

impl Search {
    pub fn new(vertices: usize) -> Self {
        Self { thorough: vertices / THOROUGH_SHARE, depth: 0, ratio: 1.0, cost: 0.0 }
    }

    /// Returns a separator that is not empty, and the state for the pieces that it leaves, or `None` if the monitor has
    /// stopped the work.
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
        map_in_parallel(count, 1, |k| refine(&mut Refiner::new(graph), k))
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
