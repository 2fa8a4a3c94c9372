//! Restoring the torn unknowns that the others make needless.
//!
//! A walk is busy all along a cycle, so it tears several vertices where one would do. A torn vertex is needed only if
//! it lies on a cycle that passes no other. That is decided on the small graph of the paths between torn vertices, from
//! which each needless vertex is eliminated in turn (Levy and Low, 1988). Cycles whose edges all have mirror images do
//! not count, since a symmetric ordering suits them.

use super::{Digraph, Tearing};
use crate::Result;
use crate::matrix::{Index, filled};
use crate::progress::Monitor;

/// The torn vertices that one word holds.
const BITS: usize = u64::BITS as usize;

/// Torn vertices, as bits, to which there is a path that passes no other.
#[derive(Clone, Copy, Default)]
struct Reach {
    by_any_path: u64,
    /// Those to which such a path has an edge without a mirror image.
    one_way: u64,
}

impl Reach {
    /// Adds what lies beyond a step, which may itself be one-way.
    fn extend(&mut self, beyond: Self, one_way: bool) {
        self.by_any_path |= beyond.by_any_path;
        self.one_way |= if one_way { beyond.by_any_path } else { beyond.one_way };
    }
}

impl Tearing {
    /// The torn unknowns that are needed to break the one-way cycles.
    pub(super) fn needed(&self, digraph: Digraph<'_>, monitor: &Monitor) -> Result<Vec<Index>> {
        let (count, words) = (self.torn.len(), self.torn.len().div_ceil(BITS));
        let (mut reach, mut needed) = (self.paths(digraph, monitor)?, Vec::new());
        // The vertex that closes a loop reaches the most others, and so is judged last.
        let mut turns: Vec<usize> = (0..count).collect();
        let reached = |k: usize| reach[k * words..][..words].iter().map(|word| word.by_any_path.count_ones());
        turns.sort_by_cached_key(|&k| reached(k).sum::<u32>());
        for (turn, &k) in turns.iter().enumerate() {
            monitor.poll()?;
            let (word, bit) = (k / BITS, 1 << (k % BITS));
            if reach[k * words + word].one_way & bit != 0 {
                needed.push(self.torn[k]);
                continue;
            }
            let beyond = reach[k * words..][..words].to_vec();
            for &later in &turns[turn + 1..] {
                let row = &mut reach[later * words..][..words];
                if row[word].by_any_path & bit != 0 {
                    let one_way = row[word].one_way & bit != 0;
                    row.iter_mut().zip(&beyond).for_each(|(reach, &beyond)| reach.extend(beyond, one_way));
                }
            }
        }
        Ok(needed)
    }

    /// What each torn vertex reaches, in as many words as that takes.
    fn paths(&self, digraph: Digraph<'_>, monitor: &Monitor) -> Result<Vec<Reach>> {
        let (Digraph { pattern, pivots }, words) = (digraph, self.torn.len().div_ceil(BITS));
        let edges = |from: Index| pattern.slots(pivots.row_of(from) as usize).zip(digraph.successors(from));
        let block = |vertex: Index| self.blocks.of_vertex[vertex as usize] as usize;
        let mut is_one_way = filled(false, pattern.entries())?;
        for from in 0..digraph.vertices() as Index {
            edges(from).for_each(|(slot, &to)| is_one_way[slot] = digraph.successors(to).binary_search(&from).is_err());
        }
        let onward = |from: Index, of_block: &[Reach]| {
            let (mut reach, leaving) = (Reach::default(), edges(from).filter(|&(_, &to)| block(to) != block(from)));
            leaving.for_each(|(slot, &to)| reach.extend(of_block[block(to)], is_one_way[slot]));
            reach
        };

        let (untorn, mut reach) = (self.untorn_from_last_block(), filled(Reach::default(), self.torn.len() * words)?);
        for (word, targets) in self.torn.chunks(BITS).enumerate() {
            monitor.poll()?;
            let mut of_block = filled(Reach::default(), self.blocks.sizes.len())?;
            (0..).zip(targets).for_each(|(bit, &target)| of_block[block(target)].by_any_path = 1 << bit);
            for &vertex in &untorn {
                let beyond = onward(vertex, &of_block);
                of_block[block(vertex)].extend(beyond, false);
            }
            reach.chunks_mut(words).zip(&self.torn).for_each(|(row, &from)| row[word] = onward(from, &of_block));
        }
        Ok(reach)
    }
}
