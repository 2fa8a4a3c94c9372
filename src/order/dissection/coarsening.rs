//! Merging vertices in pairs along heavy edges (Karypis and Kumar, 1998).

use std::hint::select_unpredictable;

use super::weighted::Weighted;
use crate::matrix::{Index, NONE};
use crate::order::{for_each_chunk, for_each_in_parallel, in_parallel, map_in_parallel, split};

/// A graph is cut into at most this many blocks of vertices, which are worked on side by side.
const BLOCKS: usize = 16;

/// The fewest list entries in a block. An estimate.
const BLOCK_ENTRIES: usize = 40_000;

/// Ratings are raised at random by up to an eighth. Ties that always fall one way make long and thin clusters.
const JITTER: f32 = 1.0 / 2048.0;

/// A coarser graph. `clusters` gives the coarse vertex that each vertex of the finer graph was merged into.
pub struct Coarse {
    pub graph: Weighted,
    pub clusters: Vec<Index>,
}

/// Merges pairs of vertices that together weigh at most `limit`.
pub fn coarsen(graph: &Weighted, limit: Index) -> Coarse {
    let size = graph.vertices();
    let blocks = (graph.adjacent.len() / BLOCK_ENTRIES).clamp(1, BLOCKS);
    // A vertex that stays unmatched is its own mate.
    let mut mates = vec![NONE; size];
    if blocks > 1 {
        let block = size.div_ceil(blocks);
        for_each_chunk(&mut mates, block, 0, &|k, mates| pair_neighbours(graph, k * block, mates, limit));
    }
    pair_neighbours(graph, 0, &mut mates, limit);
    if (0..).zip(&mates).filter(|&(vertex, &mate)| mate == vertex).count() > size / 2 {
        pair_siblings(graph, &mut mates, limit);
    }

    // The earlier vertex of a pair is its leader. To avoid a branch, every vertex is stored as the next leader, and is
    // overwritten if it is not one.
    let (mut clusters, mut leaders, mut count) = (vec![0; size], vec![0; size], 0);
    for (vertex, &mate) in (0..).zip(&mates) {
        clusters[vertex as usize] = select_unpredictable(mate >= vertex, count, clusters[mate as usize]);
        leaders[count as usize] = vertex;
        count += Index::from(mate >= vertex);
    }
    leaders.truncate(count as usize);

    let matching = Matching { graph, mates: &mates, clusters: &clusters, count: leaders.len() };
    let graph = if blocks == 1 {
        matching.contract(&leaders, graph.adjacent.len())
    } else {
        let entries = |leaders: &[Index]| leaders.iter().map(|&leader| matching.entries(leader)).sum();
        let blocks: Vec<_> = leaders.chunks(leaders.len().div_ceil(blocks)).collect();
        concatenate(&map_in_parallel(blocks.len(), 1, |k| matching.contract(blocks[k], entries(blocks[k]))))
    };
    Coarse { graph, clusters }
}

/// Gives mates to the free vertices of the block that starts at `first`. One whose best neighbour is outside the block
/// stays free.
fn pair_neighbours(graph: &Weighted, first: usize, mates: &mut [Index], limit: Index) {
    for at in 0..mates.len() {
        if mates[at] != NONE {
            continue;
        }
        let vertex = (first + at) as Index;
        let (spare, salt) = (limit.saturating_sub(graph.weights[first + at]), vertex.wrapping_mul(0x85eb_ca6b));
        let (mut best, mut highest) = (vertex, 0);
        graph.for_each_edge(vertex, |other, strength| {
            let free = mates.get((other as usize).wrapping_sub(first)).is_none_or(|&mate| mate == NONE);
            let (weight, strength) = (graph.weights[other as usize], strength as f32);
            let jitter = 1.0 + JITTER * ((other ^ salt).wrapping_mul(0x9e37_79b9) >> 24) as f32;
            // Dividing by the weight keeps the clusters even (Holtgrewe, Sanders and Schulz, 2010).
            let rating = (jitter * strength * strength / weight as f32).to_bits();
            let better = free & (weight <= spare) & (rating > highest);
            (best, highest) = select_unpredictable(better, (other, rating), (best, highest));
        });
        if let Some(mate) = mates.get_mut((best as usize).wrapping_sub(first)) {
            *mate = vertex;
            mates[at] = best;
        }
    }
}

/// Pairs unmatched vertices that have a neighbour in common (LaSalle and others, 2015). Around a hub, no other pairs
/// are possible.
fn pair_siblings(graph: &Weighted, mates: &mut [Index], limit: Index) {
    for hub in 0..graph.vertices() as Index {
        let mut waiting = None;
        for &vertex in graph.neighbours(hub) {
            if mates[vertex as usize] == vertex && graph.weights[vertex as usize] <= limit / 2 {
                match waiting.take() {
                    Some(other) => mates.swap(vertex as usize, other),
                    None => waiting = Some(vertex as usize),
                }
            }
        }
    }
}

/// A graph with its vertices in `count` clusters of one or two.
struct Matching<'a> {
    graph: &'a Weighted,
    mates: &'a [Index],
    clusters: &'a [Index],
    count: usize,
}

impl Matching<'_> {
    #[inline]
    fn members(&self, leader: Index) -> impl Iterator<Item = Index> {
        let mate = self.mates[leader as usize];
        [leader, mate].into_iter().take(1 + usize::from(mate != leader))
    }

    fn entries(&self, leader: Index) -> usize {
        self.members(leader).map(|member| self.graph.slots(member).len()).sum()
    }

    /// The lists and weights of the clusters of these leaders, whose members' lists have `entries` entries.
    fn contract(&self, leaders: &[Index], entries: usize) -> Weighted {
        // The extra last position collects the edges inside clusters, and is cut off at the end.
        let (mut adjacent, mut strengths) = (vec![0; entries + 1], vec![0; entries + 1]);
        let (mut offsets, mut weights) = (vec![0; leaders.len() + 1], vec![0; leaders.len()]);
        // One past the place of each cluster in the latest list that has it.
        let mut ends: Vec<Index> = vec![0; self.count];
        let mut length = 0;
        for ((&leader, offset), weight) in leaders.iter().zip(&mut offsets[1..]).zip(&mut weights) {
            let (start, cluster) = (length, self.clusters[leader as usize] as usize);
            ends[cluster] = entries as Index + 1;
            for member in self.members(leader) {
                *weight += self.graph.weights[member as usize];
                self.graph.for_each_edge(member, |other, strength| {
                    let other = self.clusters[other as usize];
                    let new = ends[other as usize] <= start;
                    length += Index::from(new);
                    let end = select_unpredictable(new, length, ends[other as usize]);
                    (ends[other as usize], adjacent[end as usize - 1]) = (end, other);
                    strengths[end as usize - 1] += strength;
                });
            }
            (ends[cluster], *offset) = (0, length);
        }
        adjacent.truncate(length as usize);
        strengths.truncate(length as usize);
        Weighted { offsets, adjacent, strengths, total: weights.iter().sum(), weights }
    }
}

/// The graph whose vertices are those of these parts.
fn concatenate(parts: &[Weighted]) -> Weighted {
    let (mut offsets, mut weights) = (vec![0], Vec::new());
    for part in parts {
        let start = offsets[weights.len()];
        offsets.extend(part.offsets[1..].iter().map(|offset| start + offset));
        weights.extend(&part.weights);
    }
    let join = |list: fn(&Weighted) -> &[Index]| {
        let mut whole = vec![0; offsets[weights.len()] as usize];
        let mut places = split(&mut whole, parts.iter().map(|part| part.adjacent.len()));
        for_each_in_parallel(&mut places, 1, |k, place| place.copy_from_slice(list(&parts[k])));
        whole
    };
    let (adjacent, strengths) = in_parallel(|| join(|part| &part.adjacent), || join(|part| &part.strengths));
    Weighted { offsets, adjacent, strengths, weights, total: parts.iter().map(|part| part.total).sum() }
}
