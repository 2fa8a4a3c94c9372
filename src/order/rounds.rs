//! The parallel part of minimum degree: rounds that each eliminate many vertices of low degree at once.
//!
//! The vertices of one round are not adjacent, so their fill is found on all threads (Liu, 1985; Chang, Buluç and Demmel,
//! 2025). The rounds keep the graph outright, which pays only while the cliques are small. They take two kinds of vertex,
//! which minimum degree would take first anyway:
//!
//! - those of the lowest degrees that lie in a chain or beside a busier vertex, as most nodes of a circuit do;
//! - *spokes*, which have few neighbours, and fewer still that are not hubs. A *hub* has a high degree, but not so high
//!   that it can be set aside as dense. Minimum degree reads a hub's whole list for each neighbour that it eliminates,
//!   which takes quadratic time.

use rayon::prelude::*;

use super::{Graph, copies, lists_per_task, map_in_parallel};
use super::{dissection::MESH_ENTRIES, reduced::hash};
use crate::Result;
use crate::matrix::{Index, NONE};

/// The least degree of a hub, which is above that of any mesh. An estimate.
const HUB: usize = 200;

/// The greatest degree of a spoke. An estimate.
const SPOKE: usize = HUB / 6;

/// The most neighbours of a spoke that are not hubs. With half as many, a strip of three nodes' width stays quadratic.
const SPOKE_BESIDES_HUBS: usize = 8;

/// The degrees are low up to that which covers this share of the vertices, and no further than this. Both were chosen
/// on circuits and networks, to shorten the serial ordering with little change in the fill.
const LOW_SHARE: f64 = 0.3;
const MOST_LOW_DEGREE: usize = 8;

/// A round must eliminate at least one in this many vertices. Fewer do not repay a new graph. An estimate.
const WORTHWHILE: usize = 8;

/// The same around costly hubs, where the alternative takes quadratic time. An estimate.
const WORTHWHILE_AROUND_HUBS: usize = 40;

/// A graph without some of its vertices, and with the fill that eliminating those makes.
pub struct Remainder {
    pub graph: Graph,
    /// The number that each of its vertices had before.
    pub kept: Vec<Index>,
    /// The other vertices, in their order of elimination.
    pub eliminated: Vec<Index>,
}

/// Runs one round, if it would eliminate enough vertices.
pub fn eliminate(graph: &Graph) -> Result<Option<Remainder>> {
    let (vertices, degree) = (0..graph.vertices() as Index, |vertex: Index| graph.neighbours(vertex).len());
    let work_on_hubs: usize = vertices.clone().map(degree).filter(|&d| d >= HUB).map(|d| d * d).sum();
    let (has_hubs, low) = (work_on_hubs > HUB * graph.edges(), low_degree(graph));
    if !has_hubs && low.is_none() {
        return Ok(None);
    }
    let is_spoke = |vertex: Index| {
        degree(vertex) <= SPOKE
            && graph.neighbours(vertex).iter().filter(|&&other| degree(other) < HUB).count() <= SPOKE_BESIDES_HUBS
    };
    // Inside a band all degrees are alike, and minimum degree makes less fill by working in from the ends.
    let is_outer = |vertex: Index| {
        let is_far_busier = |&other: &Index| degree(other) >= 2 * degree(vertex);
        Some(degree(vertex)) <= low && (degree(vertex) <= 2 || graph.neighbours(vertex).iter().any(is_far_busier))
    };
    let is_candidate = |vertex: Index| is_outer(vertex) || (has_hubs && is_spoke(vertex));
    let least = lists_per_task(graph.mean_degree());
    let candidates = map_in_parallel(graph.vertices(), least, |vertex| is_candidate(vertex as Index));
    // Of two adjacent candidates the one of lower degree goes. Ties are broken at random, so that a chain loses a third.
    let rank = |vertex: Index| (degree(vertex), hash(vertex));
    let goes = |vertex: Index| {
        let gives_way = |&other: &Index| candidates[other as usize] && rank(other) < rank(vertex);
        candidates[vertex as usize] && !graph.neighbours(vertex).iter().any(gives_way)
    };
    let going = map_in_parallel(graph.vertices(), least, |vertex| goes(vertex as Index));
    let (mut eliminated, kept): (Vec<Index>, Vec<Index>) = vertices.partition(|&vertex| going[vertex as usize]);
    if eliminated.len() <= graph.vertices() / if has_hubs { WORTHWHILE_AROUND_HUBS } else { WORTHWHILE } {
        return Ok(None);
    }
    if has_hubs {
        // Spokes of the same hubs are then siblings in a row, and their fronts are summed together.
        eliminated.par_sort_by_key(|&vertex| graph.neighbours(vertex));
    }

    let mut labels = copies(NONE, graph.vertices());
    (0..).zip(&kept).for_each(|(label, &vertex)| labels[vertex as usize] = label);
    let remainder = Graph::from_loose_lists(kept.len(), graph.edges() / kept.len().max(1) + 1, |vertex, list| {
        for &other in graph.neighbours(kept[vertex as usize]) {
            match labels[other as usize] {
                NONE => list.extend(graph.neighbours(other).iter().map(|&beyond| labels[beyond as usize])),
                label => list.push(label),
            }
        }
    })?;
    Ok(Some(Remainder { graph: remainder, kept, eliminated }))
}

/// The greatest degree that counts as low, if the graph is large. It is below the mean, since on a regular mesh the
/// rounds' random choices give a fifth more flops.
fn low_degree(graph: &Graph) -> Option<usize> {
    if graph.adjacent.len() < MESH_ENTRIES {
        return None;
    }
    let (mut counts, mut total) = ([0; MOST_LOW_DEGREE + 1], 0);
    (0..graph.vertices()).for_each(|v| counts[graph.neighbours(v as Index).len().min(MOST_LOW_DEGREE)] += 1);
    let covers_share = |&count: &usize| {
        total += count;
        total as f64 > LOW_SHARE * graph.vertices() as f64
    };
    counts.iter().position(covers_share).map(|degree| degree.min((graph.adjacent.len() - 1) / graph.vertices()))
}
