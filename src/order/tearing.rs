//! Tearing: setting aside a few unknowns, without which a nearly triangular matrix is block triangular.
//!
//! The torn unknowns go last, so fill reaches only their rows and columns (Duff, Erisman and Reid, 2017, chapter 9).
//! They must break all the long cycles of the matrix's graph. A random walk follows cycles, so where few vertices do
//! that, it passes those far more often than any others (Speckenmeyer, 1989).

use std::cmp::Reverse;
use std::sync::OnceLock;

use super::{Components, Digraph};
use crate::Result;
use crate::matrix::{Index, filled};
use crate::numeric::random;
use crate::progress::Monitor;

/// A block of up to this many unknowns is left whole, since it is at most one tile of a front.
const SMALL_BLOCK: usize = 64;

/// The steps of a walk for each vertex of its block. An estimate: enough to tell the busiest vertices from the rest.
const STEPS_PER_VERTEX: usize = 4;

/// A block is left whole if under one step in this many follows an edge without a mirror image, since a symmetric
/// ordering then suits it. An estimate.
const ONE_WAY_SHARE: usize = 64;

/// A round tears only vertices that have at least one in this many of the busiest one's visits. An estimate.
const BUSY_SHARE: Index = 16;

/// The most vertices that the first round tears. Each later round may double the number.
const FIRST_ROUND: usize = 4;

/// The search gives up after this many rounds, each of which takes a few passes over the matrix.
const MOST_ROUNDS: usize = 24;

/// The rounds may tear this many times the vertices that may stay torn, since most are restored. An estimate.
const EXCESS: usize = 4;

/// The most vertices that are ever torn. Their dense Schur complement would take 128 MB in double precision.
const MOST_TORN: usize = 4096;

/// Some torn unknowns, and the diagonal blocks of the others.
pub struct Tearing {
    pub torn: Vec<Index>,
    pub is_torn: Vec<bool>,
    /// Each torn unknown is a block of its own.
    pub blocks: Components,
    /// What [`Self::walk`] found, which serves every search that starts from these blocks.
    walked: OnceLock<Result<Vec<(Index, Index)>>>,
}

impl Tearing {
    /// The plain block triangular form, in which nothing is torn.
    pub fn none(digraph: Digraph<'_>) -> Result<Self> {
        Self::new(digraph, Vec::new())
    }

    fn new(digraph: Digraph<'_>, mut torn: Vec<Index>) -> Result<Self> {
        let mut is_torn = filled(false, digraph.vertices())?;
        torn.iter().for_each(|&vertex| is_torn[vertex as usize] = true);
        torn.sort_unstable();
        Ok(Self { blocks: digraph.components(&is_torn)?, torn, is_torn, walked: OnceLock::new() })
    }

    /// The unknowns that are not torn, in an order in which each block comes after all those that it depends on.
    pub(super) fn untorn_from_last_block(&self) -> Vec<Index> {
        let mut untorn: Vec<Index> = (0..).zip(&self.is_torn).filter(|(_, torn)| !**torn).map(|(k, _)| k).collect();
        untorn.sort_unstable_by_key(|&vertex| Reverse(self.blocks.of_vertex[vertex as usize]));
        untorn
    }

    /// Whether every block is so small that its fill hardly matters.
    pub fn has_only_small_blocks(&self) -> bool {
        self.blocks.sizes.iter().all(|&size| size as usize <= SMALL_BLOCK)
    }

    /// Tears unknowns until each block is small or nearly symmetric. The result is `None` if that is so already, or if
    /// their dense Schur complement would have more than a quarter of these `entries`.
    pub fn refined(&self, digraph: Digraph<'_>, entries: u64, monitor: &Monitor) -> Result<Option<Self>> {
        let most = MOST_TORN.min(entries.isqrt() as usize / 2);
        let Some(generous) = self.tear_in_rounds(digraph, most, monitor)? else { return Ok(None) };
        let needed = generous.needed(digraph, monitor)?;
        (1..=most).contains(&needed.len()).then(|| Self::new(digraph, needed)).transpose()
    }

    fn tear_in_rounds(&self, digraph: Digraph<'_>, most: usize, monitor: &Monitor) -> Result<Option<Self>> {
        let (mut latest, limit) = (None, MOST_TORN.min(EXCESS * most));
        for _ in 0..MOST_ROUNDS {
            let current = latest.as_ref().unwrap_or(self);
            let busiest =
                current.walked.get_or_init(|| current.walk(digraph, monitor)).as_ref().map_err(Clone::clone)?;
            let Some(&(top, _)) = busiest.first() else { return Ok(latest) };
            let allowed = current.torn.len().max(FIRST_ROUND).min(limit - current.torn.len());
            if allowed == 0 || (latest.is_none() && !self.comes_apart(digraph, busiest, most)?) {
                break;
            }
            let busy = busiest.partition_point(|&(visits, _)| visits > top / BUSY_SHARE);
            latest = Some(current.with(digraph, &busiest[..busy.min(allowed)])?);
        }
        Ok(None)
    }

    fn with(&self, digraph: Digraph<'_>, more: &[(Index, Index)]) -> Result<Self> {
        Self::new(digraph, self.torn.iter().copied().chain(more.iter().map(|&(_, vertex)| vertex)).collect())
    }

    /// Whether tearing the `most` busiest vertices at once would leave the others of their blocks in blocks of a third of the
    /// size, on average. This turns away a mesh, a random graph or a long band after one round.
    fn comes_apart(&self, digraph: Digraph<'_>, busiest: &[(Index, Index)], most: usize) -> Result<bool> {
        let (block_of, mut is_walked) = (&self.blocks.of_vertex, filled(false, self.blocks.sizes.len())?);
        busiest.iter().for_each(|&(_, vertex)| is_walked[block_of[vertex as usize] as usize] = true);
        let walked = || (0..).zip(block_of).filter(|&(_, &block)| is_walked[block as usize]);
        let total = |tearing: &Self| walked().map(|(vertex, _)| tearing.blocks.size_at(vertex)).sum::<usize>();
        Ok(3 * total(&self.with(digraph, &busiest[..most.min(busiest.len())])?) <= total(self))
    }

    /// Walks in each block that is neither small nor nearly symmetric. It gives the number of times that the walk came
    /// to a vertex by an edge without a mirror image, and that vertex, from the busiest down.
    fn walk(&self, digraph: Digraph<'_>, monitor: &Monitor) -> Result<Vec<(Index, Index)>> {
        let Components { of_vertex, sizes } = &self.blocks;
        let (inside, mut visits) = (digraph.within(of_vertex)?, filled(0, of_vertex.len())?);
        // For each block that has been walked, whether it is to be torn.
        let mut is_loose = filled(None, sizes.len())?;
        for (start, &block) in of_vertex.iter().enumerate() {
            let size = sizes[block as usize] as usize;
            if size <= SMALL_BLOCK || is_loose[block as usize].is_some() {
                continue;
            }
            let (steps, mut from, mut one_way) = (STEPS_PER_VERTEX * size, start, 0);
            for step in 0..steps {
                let (edges, draw) = (inside.row(from), random((start + step) as u64).to_bits() >> 8);
                let to = edges[(draw % edges.len() as u64) as usize] as usize;
                if inside.find(to, from).is_none() {
                    (visits[to], one_way) = (visits[to] + 1, one_way + 1);
                }
                from = to;
            }
            is_loose[block as usize] = Some(one_way * ONE_WAY_SHARE >= steps);
            monitor.poll()?;
        }
        let counts = |&(visits, vertex): &(Index, Index)| {
            visits > 0 && is_loose[of_vertex[vertex as usize] as usize] == Some(true)
        };
        let mut busiest: Vec<_> = visits.into_iter().zip(0..).filter(counts).collect();
        busiest.sort_unstable_by_key(|&(visits, vertex)| (Reverse(visits), vertex));
        Ok(busiest)
    }
}
