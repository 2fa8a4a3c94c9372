//! The search for one separator.

use super::piece::{Guide, Piece};
use super::separator::{SEPARATOR, Separator};
use super::{PARALLEL_ENTRIES, coarsening::Coarse, effort::Effort, hierarchy::Hierarchy};
use super::{join, level_sets, refinement::Refiner, weighted::Weighted};
use crate::matrix::Index;
use crate::order::map_in_parallel;
use crate::progress::Monitor;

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

/// Separators are sought to this depth, which only a graph built for the purpose reaches. Then pieces are just halved.
const MAX_DEPTH: usize = 64;

/// The state of the search, which a piece inherits from the piece that it was cut from.
#[derive(Clone, Copy)]
pub struct Search {
    effort: Effort,
    /// The size above which a search is thorough.
    thorough: usize,
    depth: usize,
    /// A running geometric mean of the cost by level sets divided by the cost by coarsening. A quick search tries only
    /// the method that has been cheaper.
    ratio: f64,
    /// The cost of the latest separator.
    cost: f64,
}

/// A separator, and what the pieces that it leaves inherit.
pub struct Bisection {
    pub separator: Separator,
    pub search: Search,
    /// The coarser graphs that the search made, if they are worth handing on.
    pub hierarchy: Option<Hierarchy>,
}

impl Search {
    pub fn new(vertices: usize, effort: Effort) -> Self {
        Self { effort, thorough: vertices / effort.thorough_share, depth: 0, ratio: 1.0, cost: 0.0 }
    }

    /// Finds a separator, or gives `None` if the monitor has stopped the work. The separator is empty only between two
    /// parts that nothing joins.
    pub fn bisect(mut self, piece: &Piece, monitor: &Monitor) -> Option<Bisection> {
        self.depth += 1;
        let (graph, mut hierarchy) = (&piece.graph, None);
        let found = match &piece.guide {
            _ if self.depth > MAX_DEPTH => None,
            Guide::Levels(levels) => self.compare(graph, levels, &mut hierarchy, monitor),
            Guide::Inherited(hierarchy) => self.multilevel(graph, hierarchy, monitor),
        };
        let separator = found.filter(|found| found.cost().is_finite()).unwrap_or_else(|| busier_half(graph));
        self.cost = separator.cost();
        let hierarchy = hierarchy.filter(|_| self.ratio >= 1.0 && piece.is_narrow());
        monitor.check().ok().map(|()| Bisection { separator, search: self, hierarchy })
    }

    fn is_thorough(&self, graph: &Weighted) -> bool {
        graph.vertices() > self.thorough
    }

    /// The better of a level set and a separator by coarsening, or just the one that has been better so far. If it
    /// coarsens the graph, it leaves the result in `made`.
    fn compare(
        &mut self,
        graph: &Weighted,
        levels: &[Index],
        made: &mut Option<Hierarchy>,
        monitor: &Monitor,
    ) -> Option<Separator> {
        let Effort { first_steps, passes, .. } = self.effort;
        let mut coarsened =
            || self.multilevel(graph, made.insert(Hierarchy::new(graph, first_steps, monitor)?), monitor);
        let level = || level_sets::separator(graph, levels, passes);
        if !self.is_thorough(graph) {
            let by_levels = self.ratio < 1.0 || graph.vertices() < SMALL_PIECE;
            return by_levels.then(level).filter(|level| level.cost().is_finite()).or_else(coarsened);
        }
        let (coarsened, level) = if self.ratio < CLEAR_LEAD && graph.adjacent.len() >= PARALLEL_ENTRIES {
            let level = level();
            if level.cost() <= EXPECTED_GROWTH * self.cost {
                return Some(level);
            }
            (coarsened(), level)
        } else {
            join(graph.adjacent.len(), coarsened, level)
        };
        let coarsened = coarsened?;
        if (level.cost() + coarsened.cost()).is_finite() {
            self.ratio = (self.ratio * level.cost() / coarsened.cost()).sqrt();
        }
        Some(coarsened.better(level))
    }

    /// Grows regions from several seeds in the coarsest graph, and refines their separators on the way back. Each finer
    /// graph gets the better half of them.
    fn multilevel(&self, graph: &Weighted, Hierarchy(levels): &Hierarchy, monitor: &Monitor) -> Option<Separator> {
        let (seeds, passes) = (if self.is_thorough(graph) { THOROUGH_SEEDS } else { SEEDS }, self.effort.passes);
        let coarsest = levels.last().map_or(graph, |level| &level.graph);
        let seed = |k: usize| (k * (coarsest.vertices() - 1) / (seeds - 1)) as Index;
        let mut candidates = refined(coarsest, seeds, passes, |refiner, k| refiner.grow(seed(k)));
        for (depth, Coarse { clusters, .. }) in levels.iter().enumerate().rev() {
            monitor.poll().ok()?;
            let finer = levels[..depth].last().map_or(graph, |level| &level.graph);
            candidates.dedup_by_key(|candidate| candidate.weights);
            candidates = refined(finer, (candidates.len() / 2).max(1), passes, |_, k| candidates[k].project(clusters));
        }
        Some(candidates.swap_remove(0))
    }
}

/// Refines `count` separators that `start` makes, and sorts them by cost.
fn refined(
    graph: &Weighted,
    count: usize,
    passes: usize,
    start: impl Fn(&mut Refiner, usize) -> Separator + Sync,
) -> Vec<Separator> {
    let refine = |refiner: &mut Refiner, k: usize| {
        let mut separator = start(refiner, k);
        refiner.refine(&mut separator, passes);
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
