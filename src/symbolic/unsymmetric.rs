//! The plan for LU: of the whole matrix, or in [tiers](super::tiers) where that saves much fill.

use super::asymmetry::Asymmetry;
use super::choice::{self, Candidate, LEVEL_TIME};
use super::{Elimination, Plan, Tiers, Tree, graph_and_pairs};
use crate::Result;
use crate::matrix::{Index, Pattern};
use crate::order::{Digraph, Graph, MOST_TIERS, Ordering, Pairs, Pivots, Request, Tearing, check_memory};
use crate::progress::{Monitor, Phase};

/// Tiers run one after another, so they are taken only if the factors of the whole matrix are this many times as
/// large. An estimate.
const LEAST_SAVING: u64 = 3;

/// Such a saving is worth this many microseconds on a GPU. An estimate.
const SAVING_TIME: f64 = 2000.0;

/// A saving of this factor is taken whatever the tiers cost, since the whole matrix would soon fit no memory. It lies
/// above that of an upwind scheme on a 2D mesh, whose many tiers are slower than its fronts.
const DECISIVE_SAVING: u64 = 20;

/// Tiers of small blocks are taken without a comparison up to this cost, which is that of two levels in each.
const HARMLESS_COST: f64 = 2.0 * MOST_TIERS as f64 * LEVEL_TIME;

/// Factors with fewer entries than this are too small for a saving to matter. An estimate.
const SMALL_FACTORS: u64 = 2000;

/// As [`analyse`](super::analyse), for LU alone. The plan may have tiers.
pub fn analyse_lu(
    pattern: &Pattern,
    request: &Request,
    pivots: &Pivots,
    monitor: &Monitor,
) -> Result<(Plan, Ordering)> {
    monitor.reach(Phase::Ordering, 0.0)?;
    check_memory(pattern)?;
    let (graph, pairs) = graph_and_pairs(pattern, pivots)?;
    let asymmetry = Asymmetry::new(&graph, pattern.entries().saturating_sub(pattern.rows));
    // Matching makes the symmetric pattern of a saddle point look unsymmetric, but seldom makes it reducible.
    let unsymmetric = asymmetry.is_unsymmetric() && !matches!(pivots, Pivots::Paired(_)) && !pattern.is_symmetric();
    let weighs_tiers = request.ordering.reduces_fill() && unsymmetric;
    let search = Search { digraph: Digraph { pattern, pivots }, asymmetry, request, monitor };
    let untorn = weighs_tiers.then(|| Tearing::none(search.digraph)).transpose()?;
    if let Some(untorn) = untorn.as_ref().filter(|_| asymmetry.is_large())
        && let Some(tiered) = search.obvious(untorn)?
    {
        return tiered.plan(search);
    }
    let (whole, used) = choice::find(&graph, request, pairs, monitor)?;
    if let Some(untorn) = &untorn
        && let Some(tiered) = search.better_than(untorn, &whole)?
    {
        return tiered.plan(search);
    }
    choice::start_planning(monitor)?;
    Ok((super::plan(pattern, pivots, &graph, &whole, 0, monitor)?, used))
}

/// The search for tiers that are worth taking.
#[derive(Clone, Copy)]
struct Search<'a> {
    digraph: Digraph<'a>,
    asymmetry: Asymmetry,
    request: &'a Request,
    monitor: &'a Monitor,
}

impl Search<'_> {
    /// Tiers of small blocks that cost little, and have enough couplings to fill the whole matrix.
    fn obvious(self, untorn: &Tearing) -> Result<Option<Tiered>> {
        let (entries, tears) = (self.digraph.pattern.entries() as u64, self.asymmetry.tears_first());
        let torn =
            (tears && !untorn.has_only_small_blocks()).then(|| untorn.refined(self.digraph, entries, self.monitor));
        let torn = torn.transpose()?.flatten();
        let tearing = torn.as_ref().unwrap_or(untorn);
        let split = tearing.has_only_small_blocks().then(|| self.split(tearing)).transpose()?;
        let coupled = split.filter(|split| 2 * split.couplings >= self.digraph.vertices());
        let tiered = coupled.map(|split| self.order(split)).transpose()?;
        Ok(tiered.filter(|tiered| tiered.cost() <= HARMLESS_COST))
    }

    /// Tiers, with torn unknowns or else without, that save much fill over the whole matrix and cost little more.
    fn better_than(self, untorn: &Tearing, whole: &Candidate) -> Result<Option<Tiered>> {
        let (pattern, lower) = (self.digraph.pattern, whole.elimination.factor_entries());
        let entries = 2 * lower - pattern.rows as u64;
        if entries < SMALL_FACTORS.max(LEAST_SAVING * pattern.entries() as u64) {
            return Ok(None);
        }
        let torn =
            if self.asymmetry.tears_beside(lower) { untorn.refined(self.digraph, lower, self.monitor)? } else { None };
        for tearing in torn.iter().chain([untorn]).filter(|tearing| tearing.blocks.sizes.len() > 1) {
            let split = self.split(tearing)?;
            // The whole matrix's order shows cheaply whether an order of their own is worth finding for the tiers.
            let rough = Elimination::new(&split.graph, &whole.elimination.order, Pairs::default()).factor_entries();
            if LEAST_SAVING * rough > 2 * lower {
                continue;
            }
            let tiered = self.order(split)?;
            let (saving, quick) = (entries / tiered.entries(), tiered.cost() <= whole.cost(&[]) + SAVING_TIME);
            if saving >= if quick { LEAST_SAVING } else { DECISIVE_SAVING } {
                return Ok(Some(tiered));
            }
        }
        Ok(None)
    }

    fn split(self, tearing: &Tearing) -> Result<Split> {
        let tier_of = tearing.tiers(self.digraph)?;
        let leaving = |(from, tier): (Index, &Index)| {
            self.digraph.successors(from).iter().filter(|&&to| tier_of[to as usize] != *tier).count()
        };
        let (couplings, torn) = ((0..).zip(&tier_of).map(leaving).sum(), tearing.torn.len());
        Ok(Split { graph: tearing.graph_of_tiers(self.digraph, &tier_of)?, tier_of, torn, couplings })
    }

    fn order(self, split: Split) -> Result<Tiered> {
        let request = Request { earlier: None, ..self.request.clone() };
        let (candidate, used) = choice::find(&split.graph, &request, Pairs::default(), &self.monitor.nested())?;
        Ok(Tiered { split, candidate, used })
    }
}

/// The unknowns divided among tiers.
struct Split {
    tier_of: Vec<Index>,
    /// The graph of the entries inside the tiers.
    graph: Graph,
    torn: usize,
    /// The number of entries between tiers.
    couplings: usize,
}

/// Tiers with their order and their fronts.
struct Tiered {
    split: Split,
    candidate: Candidate,
    used: Ordering,
}

impl Tiered {
    /// The entries of the factors and the couplings.
    fn entries(&self) -> u64 {
        2 * self.candidate.elimination.factor_entries() + self.split.couplings as u64 - self.split.tier_of.len() as u64
    }

    /// The operations of the solves that compute the Schur complement of the torn unknowns, counted as for Cholesky.
    fn complement_flops(&self) -> f64 {
        self.split.torn as f64 * self.entries() as f64
    }

    fn cost(&self) -> f64 {
        self.candidate.cost(&self.split.tier_of) + self.complement_flops() / choice::FLOPS_PER_MICROSECOND
    }

    fn plan(self, Search { digraph, monitor, .. }: Search<'_>) -> Result<(Plan, Ordering)> {
        choice::start_planning(monitor)?;
        let Split { tier_of, graph, torn, couplings } = &self.split;
        let mut tree = super::tree(digraph, graph, &self.candidate, tier_of, monitor)?;
        let tiers = Some(Tiers::new(digraph, tier_of, *torn, &mut tree)?);
        let (factor_entries, flops) =
            (tree.factor_entries + couplings.div_ceil(2) as u64, tree.flops + self.complement_flops());
        Ok((super::lay_out(Tree { tiers, factor_entries, flops, ..tree }, monitor)?, self.used))
    }
}
