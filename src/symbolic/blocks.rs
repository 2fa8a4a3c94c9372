//! The analysis for the left-looking LU: the block triangular form, and the better of two orders within its blocks.

use super::asymmetry::Asymmetry;
use super::elimination::Elimination;
use crate::Result;
use crate::matrix::{Index, Pattern};
use crate::order::{Blocks, Components, Digraph, Graph, Pairs, Pivots, Request, Tearing, check_memory};
use crate::progress::{Monitor, Phase};

/// A tearing is taken without a comparison if its rows, once full, hold at most this many times the entries of the
/// matrix. An estimate.
const HARMLESS_FILL: usize = 4;

/// Ordered blocks, and the fill that they predict if the pivots stay where they are expected.
pub struct BlockAnalysis {
    pub blocks: Blocks,
    /// The graph of the entries that cause fill, in the caller's numbering of the unknowns.
    pub graph: Graph,
    /// The elimination on that graph, with the rows of the torn unknowns counted as full.
    pub elimination: Elimination,
}

impl BlockAnalysis {
    /// Finds the diagonal blocks of a square matrix and orders each as requested, where `Auto` means minimum degree.
    /// It tears blocks that are nearly triangular, if that halves the fill.
    pub fn new(pattern: &Pattern, pivots: &Pivots, request: &Request, monitor: &Monitor) -> Result<Self> {
        monitor.reach(Phase::Ordering, 0.0)?;
        check_memory(pattern)?;
        let analysis = Self::choose(Digraph { pattern, pivots }, request, monitor)?;
        Ok(monitor.finish(Phase::Ordering).map(|()| analysis)?)
    }

    fn choose(digraph: Digraph<'_>, request: &Request, monitor: &Monitor) -> Result<Self> {
        let (size, untorn) = (digraph.vertices(), Tearing::none(digraph)?);
        let inside = digraph.within(&untorn.blocks.of_vertex)?;
        let graph = Graph::new(&inside)?;
        let asymmetry = Asymmetry::new(&graph, inside.entries());
        drop(inside);
        let order_torn = |tearing: Tearing| {
            let graph = Graph::new(&digraph.within(&tearing.blocks.of_vertex)?)?;
            Self::order(digraph, &untorn.blocks, (&tearing, graph), request, &monitor.nested())
        };
        if request.ordering.reduces_fill() && asymmetry.tears_first() {
            let entries = digraph.pattern.entries();
            let harmless = |tearing: &Tearing| {
                tearing.has_only_small_blocks() && tearing.torn.len() <= HARMLESS_FILL * entries / size
            };
            if let Some(tearing) = untorn.refined(digraph, entries as u64, monitor)?.filter(harmless) {
                return order_torn(tearing);
            }
        }
        let symmetric = Self::order(digraph, &untorn.blocks, (&untorn, graph), request, monitor)?;
        let entries = symmetric.elimination.factor_entries();
        if !(request.ordering.reduces_fill() && asymmetry.tears_beside(entries)) {
            return Ok(symmetric);
        }
        let torn = untorn.refined(digraph, entries, monitor)?.map(order_torn).transpose()?;
        Ok(torn.filter(|torn| 2 * torn.elimination.factor_entries() <= entries).unwrap_or(symmetric))
    }

    fn order(
        digraph: Digraph<'_>,
        components: &Components,
        (tearing, graph): (&Tearing, Graph),
        request: &Request,
        monitor: &Monitor,
    ) -> Result<Self> {
        let blocks = Blocks::new(digraph, components, (tearing, &graph), request, monitor)?;
        let mut elimination = Elimination::new(&graph, &blocks.order, Pairs::default());
        for ends in blocks.starts.windows(2) {
            let mut torn_later: Index = 0;
            for &unknown in blocks.order[ends[0] as usize..ends[1] as usize].iter().rev() {
                elimination.counts[elimination.position[unknown as usize] as usize] += torn_later;
                torn_later += Index::from(tearing.is_torn[unknown as usize]);
            }
        }
        Ok(Self { blocks, graph, elimination })
    }
}
