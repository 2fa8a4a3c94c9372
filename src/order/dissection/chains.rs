//! Eliminating the vertices of degree one and two before any separator is sought (Ost, Schulz and Strash, 2021).
//!
//! They cause next to no fill, and are most of a power grid or of a network of wires.

use crate::Result;
use crate::matrix::{Index, NONE};
use crate::order::spokes::Remainder;
use crate::order::{Graph, copies, tabulate};

/// Chains are taken out if they hold at least one in this many vertices. Fewer do not repay a new graph. An estimate.
const WORTHWHILE: usize = 8;

/// Takes out the chains, if there are enough, and joins the two ends of each instead.
pub fn shorten(graph: &Graph, weights: &[Index]) -> Result<Option<Remainder>> {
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
    let (mut eliminated, mut chain) = (Vec::with_capacity(graph.vertices() - kept.len()), Vec::new());
    for start in vertices {
        if std::mem::replace(&mut seen[start as usize], true) {
            continue;
        }
        chain.push(start);
        let mut both = 0;
        for direction in 0..2 {
            chain.reverse();
            let (mut last, mut next) = (start, graph.neighbours(start).get(direction).copied());
            while let Some(link) = next.filter(|&link| !std::mem::replace(&mut seen[link as usize], true)) {
                chain.push(link);
                (last, next) = (link, graph.neighbours(link).iter().copied().find(|&other| other != last));
            }
            both ^= next.map_or(NONE, |end| labels[end as usize]);
        }
        chain.iter().for_each(|&link| ends[link as usize] = both);
        // Eliminate every second link, then every second of the rest, and so on, which keeps the tree shallow.
        for stride in (0..=chain.len().ilog2()).map(|round| 1 << round) {
            eliminated.extend(chain[stride - 1..].iter().step_by(2 * stride));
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
    Ok(Some(Remainder { graph, kept, eliminated }))
}
