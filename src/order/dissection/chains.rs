//! Eliminating the vertices of degree one and two before any separator is sought (Ost, Schulz and Strash, 2021).
//!
//! They cause next to no fill, and are most of a power grid or of a network of wires.

use crate::Result;
use crate::matrix::{Index, NONE};
use crate::order::{Graph, copies, positions, tabulate};

/// Chains are taken out if they hold at least one in this many vertices. Fewer do not repay a new graph. An estimate.
const WORTHWHILE: usize = 8;

/// The chains that were taken out of a graph.
pub struct Chains {
    /// The number that each vertex of the smaller graph had before.
    pub kept: Vec<Index>,
    /// The other vertices, chain after chain, each in its order of elimination.
    links: Vec<Index>,
    /// The length of each chain, and the vertices of the smaller graph at its ends. A loose end has `NONE`.
    chains: Vec<(Index, [Index; 2])>,
}

impl Chains {
    /// Extends an order of the smaller graph. Each chain goes just before the earlier of its ends, which keeps every
    /// subtree of the elimination in one range.
    pub fn restore(&self, order: &[Index]) -> Vec<Index> {
        let position = positions(order);
        let anchor =
            |ends: [Index; 2]| ends.iter().filter_map(|&end| position.get(end as usize)).min().map_or(0, |&at| at);
        let anchors = tabulate(self.chains.len(), |chain| anchor(self.chains[chain].1) as usize);
        // This becomes the next free place before each vertex of the order, and in the end the place of that vertex.
        let mut places: Vec<Index> = copies(0, order.len() + 1);
        anchors.iter().zip(&self.chains).for_each(|(&anchor, &(length, _))| places[anchor] += length);
        let mut taken = 0;
        places.iter_mut().for_each(|place| (*place, taken) = (taken, taken + *place + 1));

        let (mut whole, mut links) = (copies(0, order.len() + self.links.len()), &self.links[..]);
        for (&anchor, &(length, _)) in anchors.iter().zip(&self.chains) {
            let chain = links.split_off(..length as usize).expect("the chains share out the links");
            whole[places[anchor] as usize..].iter_mut().zip(chain).for_each(|(place, &link)| *place = link);
            places[anchor] += length;
        }
        order.iter().zip(places).for_each(|(&vertex, place)| whole[place as usize] = self.kept[vertex as usize]);
        whole
    }
}

/// Takes out the chains, if there are enough, and joins the two ends of each instead.
pub fn shorten(graph: &Graph, weights: &[Index]) -> Result<Option<(Graph, Chains)>> {
    let vertices = 0..graph.vertices() as Index;
    // A light vertex between two heavy ones is a good separator.
    let is_link = |vertex: Index| match *graph.neighbours(vertex) {
        [a, b] => weights[a as usize].max(weights[b as usize]) <= weights[vertex as usize],
        ref others => others.len() < 2,
    };
    let mut seen = tabulate(graph.vertices(), |vertex| !is_link(vertex as Index));
    if seen.iter().filter(|&&kept| !kept).count() <= graph.vertices() / WORTHWHILE {
        return Ok(None);
    }
    let kept: Vec<Index> = vertices.clone().filter(|&vertex| seen[vertex as usize]).collect();
    let mut labels = copies(NONE, graph.vertices());
    (0..).zip(&kept).for_each(|(label, &vertex)| labels[vertex as usize] = label);

    // A link is a vertex of a chain. For each, this holds the exclusive or of the labels at both ends of its chain, so
    // that either label gives the other.
    let mut ends = copies(0, graph.vertices());
    let (mut links, mut chains, mut chain) =
        (Vec::with_capacity(graph.vertices() - kept.len()), Vec::new(), Vec::new());
    for start in vertices {
        if std::mem::replace(&mut seen[start as usize], true) {
            continue;
        }
        chain.push(start);
        let mut both = [NONE; 2];
        for (direction, end) in both.iter_mut().enumerate() {
            chain.reverse();
            let (mut last, mut next) = (start, graph.neighbours(start).get(direction).copied());
            while let Some(link) = next.filter(|&link| !std::mem::replace(&mut seen[link as usize], true)) {
                chain.push(link);
                (last, next) = (link, graph.neighbours(link).iter().copied().find(|&other| other != last));
            }
            *end = next.map_or(NONE, |end| labels[end as usize]);
        }
        chain.iter().for_each(|&link| ends[link as usize] = both[0] ^ both[1]);
        chains.push((chain.len() as Index, both));
        // Eliminate every second link, then every second of the rest, and so on, which keeps the tree shallow.
        for stride in (0..=chain.len().ilog2()).map(|round| 1 << round) {
            links.extend(chain[stride - 1..].iter().step_by(2 * stride));
        }
        chain.clear();
    }

    let graph = Graph::from_loose_lists(kept.len(), graph.mean_degree(), |vertex, list| {
        let reached = |&other: &Index| match labels[other as usize] {
            NONE => ends[other as usize] ^ vertex,
            label => label,
        };
        list.extend(graph.neighbours(kept[vertex as usize]).iter().map(reached).filter(|&label| label != NONE));
    })?;
    Ok(Some((graph, Chains { kept, links, chains })))
}
