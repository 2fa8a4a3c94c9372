//! Block triangular form, with an order for each diagonal block.

use super::{Components, Digraph, Graph, Ordering, Reduced, Request, Tearing, checked_order};
use crate::Result;
use crate::matrix::{Index, accumulate, filled};
use crate::progress::Monitor;

/// Orders under which A(`row_order`, `order`) is block upper triangular, with the expected pivots on its diagonal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Blocks {
    pub row_order: Vec<Index>,
    pub order: Vec<Index>,
    /// Where each diagonal block starts, followed by the size of the matrix.
    pub starts: Vec<Index>,
}

impl Blocks {
    /// Orders the matrix by its strong `components`. Within each, the blocks of the tearing come in their triangular
    /// order, and the torn unknowns last. Those blocks, whose entries are in `graph`, are ordered as requested, where
    /// `Auto` means minimum degree.
    pub fn new(
        digraph: Digraph<'_>,
        components: &Components,
        (tearing, graph): (&Tearing, &Graph),
        Request { ordering, workload, .. }: &Request,
        monitor: &Monitor,
    ) -> Result<Self> {
        monitor.poll()?;
        // No edge joins two blocks, so one ordering of the whole graph orders each of them.
        let mut order = match ordering {
            Ordering::Auto | Ordering::Derived | Ordering::MinimumDegree => Reduced::new(graph).minimum_degree()?,
            Ordering::NestedDissection => Reduced::new(graph).dissection(*workload, monitor)?,
            Ordering::Natural => (0..digraph.vertices() as Index).collect(),
            Ordering::Given(given) => checked_order(given, digraph.vertices())?,
        };
        let key = |col: usize| (tearing.is_torn[col], tearing.blocks.of_vertex[col]);
        if !tearing.torn.is_empty() {
            order.sort_by_cached_key(|&col| key(col as usize));
        }

        let mut starts = filled(0, components.sizes.len() + 1)?;
        starts[1..].copy_from_slice(&components.sizes);
        accumulate(&mut starts);
        let mut next = starts.clone();
        for col in order.clone() {
            let next = &mut next[components.of_vertex[col as usize] as usize];
            order[*next as usize] = col;
            *next += 1;
        }
        Ok(Self { row_order: order.iter().map(|&col| digraph.pivots.row_of(col)).collect(), order, starts })
    }
}
