//! Grouping the diagonal blocks of a block triangular matrix into *tiers*, each of which depends only on earlier ones.

use super::{Digraph, Graph, Tearing};
use crate::Result;
use crate::matrix::{Index, filled};

/// Each tier costs a GPU a few launches, so consecutive tiers are merged until there are no more than this. That costs
/// little fill, since a merged tier holds a small share of the entries. An estimate.
pub const MOST_TIERS: usize = 128;

impl Tearing {
    /// The tier of each unknown. The numbers may have gaps, and the torn unknowns have the last to themselves.
    pub fn tiers(&self, digraph: Digraph<'_>) -> Result<Vec<Index>> {
        let (size, block_of) = (digraph.vertices(), &self.blocks.of_vertex);
        // The length of the longest chain of blocks that each block depends on.
        let mut depths: Vec<Index> = filled(0, self.blocks.sizes.len())?;
        for vertex in self.untorn_from_last_block() {
            let block = block_of[vertex as usize] as usize;
            for &to in digraph.successors(vertex).iter().filter(|&&to| !self.is_torn[to as usize]) {
                let other = block_of[to as usize] as usize;
                depths[block] = depths[block].max(depths[other] + Index::from(other != block));
            }
        }

        let mut counts: Vec<usize> = filled(0, depths.iter().max().map_or(0, |&deepest| deepest as usize + 1))?;
        depths.iter().zip(&self.blocks.sizes).for_each(|(&depth, &size)| counts[depth as usize] += size as usize);
        let (merges, mut earlier) = (counts.len() > MOST_TIERS, 0);
        let tier_at = |(depth, &count): (usize, &usize)| {
            earlier += count;
            if merges { (earlier - count) * MOST_TIERS / size } else { depth }
        };
        let tier_of_depth: Vec<usize> = counts.iter().enumerate().map(tier_at).collect();
        let tier = |(&block, &torn): (&Index, &bool)| match torn {
            true => MOST_TIERS as Index,
            false => tier_of_depth[depths[block as usize] as usize] as Index,
        };
        Ok(block_of.iter().zip(&self.is_torn).map(tier).collect())
    }

    /// The graph of the entries inside the tiers. The torn unknowns are all joined, as their Schur complement is dense.
    pub fn graph_of_tiers(&self, digraph: Digraph<'_>, tier_of: &[Index]) -> Result<Graph> {
        let inside = Graph::new(&digraph.within(tier_of)?)?;
        Graph::from_lists(inside.vertices(), inside.mean_degree(), |vertex, list| match self.is_torn[vertex as usize] {
            true => list.extend(self.torn.iter().filter(|&&other| other != vertex)),
            false => list.extend(inside.neighbours(vertex)),
        })
    }
}
