//! Eliminating the vertices that hang on hubs, many at a time, before minimum degree runs.
//!
//! A *hub* has a high degree, but not so high that it can be set aside as dense. Minimum degree reads a hub's whole list
//! for each neighbour that it eliminates, which takes quadratic time. A *spoke* has few neighbours, of which at most two
//! are not hubs. Minimum degree would take the spokes first anyway, and they make next to no fill outside the hubs.

use super::reduced::hash;
use super::{Graph, copies, lists_per_task, map_in_parallel};
use crate::Result;
use crate::matrix::{Index, NONE};

/// The least degree of a hub, which is above that of any mesh. An estimate.
const HUB: usize = 200;

/// The greatest degree of a spoke. An estimate.
const SPOKE: usize = HUB / 6;

/// Spokes are taken out if they hold at least one in this many vertices. Fewer do not repay a new graph. An estimate.
const WORTHWHILE: usize = 8;

/// A graph without some of its vertices, and with the fill that eliminating those makes.
pub struct Remainder {
    pub graph: Graph,
    /// The number that each of its vertices had before.
    pub kept: Vec<Index>,
    /// The other vertices, in their order of elimination.
    pub eliminated: Vec<Index>,
}

/// Takes out spokes that are not adjacent to each other, if the hubs are costly and there are enough spokes.
pub fn eliminate(graph: &Graph) -> Result<Option<Remainder>> {
    let (vertices, degree) = (0..graph.vertices() as Index, |vertex: Index| graph.neighbours(vertex).len());
    let work_on_hubs: usize = vertices.clone().map(degree).filter(|&d| d >= HUB).map(|d| d * d).sum();
    if work_on_hubs <= HUB * graph.edges() {
        return Ok(None);
    }
    let is_spoke = |vertex: Index| {
        degree(vertex) <= SPOKE && graph.neighbours(vertex).iter().filter(|&&other| degree(other) < HUB).count() <= 2
    };
    let least = lists_per_task(graph.mean_degree());
    let spokes = map_in_parallel(graph.vertices(), least, |vertex| is_spoke(vertex as Index));
    // Of two adjacent spokes the one of lower degree goes. Ties are broken at random, so that a chain loses a third.
    let rank = |vertex: Index| (degree(vertex), hash(vertex));
    let goes = |vertex: Index| {
        let gives_way = |&other: &Index| spokes[other as usize] && rank(other) < rank(vertex);
        spokes[vertex as usize] && !graph.neighbours(vertex).iter().any(gives_way)
    };
    let going = map_in_parallel(graph.vertices(), least, |vertex| goes(vertex as Index));
    let (eliminated, kept): (Vec<Index>, Vec<Index>) = vertices.partition(|&vertex| going[vertex as usize]);
    if eliminated.len() <= graph.vertices() / WORTHWHILE {
        return Ok(None);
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
