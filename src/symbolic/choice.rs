//! Finding the order that was asked for, or choosing one by its predicted cost.

use super::amalgamation::amalgamate;
use super::{elimination::Elimination, supernodes::Supernodes};
use crate::Result;
use crate::matrix::{Index, NONE};
use crate::order::{Graph, MOST_TIERS, Ordering, Pairs, checked_order};
use crate::progress::{Monitor, Phase};

/// Up to this many unknowns any sensible order factorizes in moments. An estimate.
const SMALL_GRAPH: usize = 1000;

/// Under this many flops for each entry of the matrix there is too little fill for dissection to win back its own time.
/// An estimate, meant to lie above circuits and below large meshes.
const CHEAP_FLOPS_PER_ENTRY: f64 = 500.0;

/// A tree is deep if its critical path takes over this many microseconds. An estimate.
const DEEP_PATH: f64 = 1000.0;

/// The microseconds that a GPU spends on each pivot of the critical path. An estimate.
const PIVOT_TIME: f64 = 0.4;

/// The microseconds that a GPU spends on the launches of one level. An estimate.
pub const LEVEL_TIME: f64 = 30.0;

/// The flops worth one microsecond of critical path. One plan serves a GPU (about 2e7) and a CPU (about 1e5), so this
/// is near their geometric mean.
pub const FLOPS_PER_MICROSECOND: f64 = 1e6;

/// An order with its elimination tree and its fronts, which is enough to predict its cost.
pub struct Candidate {
    pub elimination: Elimination,
    pub fronts: Supernodes,
}

impl Candidate {
    fn new(graph: &Graph, order: Vec<Index>, pairs: Pairs) -> Self {
        let elimination = Elimination::new(graph, &pairs.join(order), pairs);
        let fronts = amalgamate(&Supernodes::fundamental(&elimination));
        Self { elimination, fronts }
    }

    /// The microseconds along the slowest path from a leaf to a root, which no parallelism shortens. If `tier_of` gives
    /// the unknowns tiers, their paths add up.
    fn critical_path(&self, tier_of: &[Index]) -> f64 {
        let (mut start, mut tiers) = (vec![0.0_f64; self.fronts.nodes.len()], vec![0; self.fronts.nodes.len()]);
        for (&tier, &column) in tier_of.iter().zip(&self.elimination.position) {
            tiers[self.fronts.of_column[column as usize] as usize] = tier;
        }
        let mut longest = [0.0_f64; MOST_TIERS + 1];
        for (front, (node, tier)) in self.fronts.nodes.iter().zip(tiers).enumerate() {
            let end = start[front] + LEVEL_TIME + PIVOT_TIME * f64::from(node.pivots);
            let next = if node.parent == NONE { &mut longest[tier as usize] } else { &mut start[node.parent as usize] };
            *next = next.max(end);
        }
        longest.iter().sum()
    }

    /// The predicted microseconds of a factorization, in these tiers if there are any.
    pub fn cost(&self, tier_of: &[Index]) -> f64 {
        self.fronts.flops() / FLOPS_PER_MICROSECOND + self.critical_path(tier_of)
    }
}

/// The fronts that an ordering gives, and the ordering that was used, which is never `Auto`.
///
/// It tells the monitor that ordering has ended and that planning has begun.
pub fn choose(graph: &Graph, ordering: &Ordering, pairs: Pairs, monitor: &Monitor) -> Result<(Candidate, Ordering)> {
    let chosen = find(graph, ordering, pairs, monitor)?;
    start_planning(monitor).map(|()| chosen)
}

/// Tells the monitor that ordering has ended and that planning has begun.
pub fn start_planning(monitor: &Monitor) -> Result<()> {
    monitor.finish(Phase::Ordering)?;
    Ok(monitor.reach(Phase::Planning, 0.0)?)
}

/// As [`choose`], while ordering goes on.
pub fn find(graph: &Graph, ordering: &Ordering, pairs: Pairs, monitor: &Monitor) -> Result<(Candidate, Ordering)> {
    monitor.poll()?;
    let order = match ordering {
        Ordering::Auto => return automatic(graph, pairs, monitor),
        Ordering::MinimumDegree => pairs.reduce(graph)?.minimum_degree()?,
        Ordering::NestedDissection => pairs.reduce(graph)?.dissection(monitor)?,
        Ordering::Natural => (0..graph.vertices() as Index).collect(),
        Ordering::Given(given) => checked_order(given, graph.vertices())?,
    };
    Ok((Candidate::new(graph, order, pairs), ordering.clone()))
}

/// Dissects a large mesh at once. Any other graph gets minimum degree, and also dissection if minimum degree leaves
/// much fill or a deep tree. The cheaper of the two wins.
fn automatic(graph: &Graph, pairs: Pairs, monitor: &Monitor) -> Result<(Candidate, Ordering)> {
    let reduced = pairs.reduce(graph)?;
    monitor.poll()?;
    if graph.vertices() > SMALL_GRAPH
        && let Some(order) = reduced.mesh_dissection(monitor)?
    {
        return Ok((Candidate::new(graph, order, pairs), Ordering::NestedDissection));
    }
    let by_degree = Candidate::new(graph, reduced.minimum_degree()?, pairs);
    let entries = (graph.vertices() + 2 * graph.edges()) as f64;
    let good_enough = graph.vertices() <= SMALL_GRAPH
        || (by_degree.elimination.flops() <= CHEAP_FLOPS_PER_ENTRY * entries
            && by_degree.critical_path(&[]) <= DEEP_PATH);
    if !good_enough {
        let dissected = Candidate::new(graph, reduced.dissection(monitor)?, pairs);
        if dissected.cost(&[]) < by_degree.cost(&[]) {
            return Ok((dissected, Ordering::NestedDissection));
        }
    }
    Ok((by_degree, Ordering::MinimumDegree))
}
