//! Separators from the levels of a breadth-first search (George and Liu, 1978).
//!
//! On five- and seven-point stencils the levels are diagonal planes, which have fewer vertices than the cuts that
//! coarsening finds.

use super::separator::{SEPARATOR, Separator, cost};
use super::{breadth_first::BreadthFirst, join, refinement::Refiner, weighted::Weighted};
use crate::matrix::Index;

/// The better of two refined level sets in a graph that is numbered breadth first with these levels: one of those, and
/// one from a search that starts at its last vertex.
pub fn separator(graph: &Weighted, levels: &[Index], passes: usize) -> Separator {
    let refined = |mut separator| {
        Refiner::new(graph).refine(&mut separator, passes);
        separator
    };
    let around_last = || {
        let mut search = BreadthFirst::new(graph.lists(), vec![false; graph.vertices()]);
        let (vertices, levels) = search.around(graph.vertices() as Index - 1);
        refined(best_level(graph, &levels, |at| vertices[at as usize]))
    };
    let (last, first) = join(graph.adjacent.len(), around_last, || refined(best_level(graph, levels, |at| at)));
    last.better(first)
}

/// The level of least cost. `levels` gives where each level starts in the order of the search, and `vertex_at` gives
/// the vertex at a position in that order.
fn best_level(graph: &Weighted, levels: &[Index], vertex_at: impl Fn(Index) -> Index) -> Separator {
    let (mut through, unweighted) = (0, graph.total as usize == graph.vertices());
    let splits = levels.windows(2).map(|ends| {
        let weights = (ends[0]..ends[1]).map(|at| graph.weights[vertex_at(at) as usize]);
        let weight: Index = if unweighted { ends[1] - ends[0] } else { weights.sum() };
        through += weight;
        (ends[0]..ends[1], [through - weight, graph.total - through, weight])
    });
    let (level, weights) = splits.min_by(|a, b| cost(a.1).total_cmp(&cost(b.1))).expect("the root is a level");

    let mut sides = vec![1; graph.vertices()];
    (0..level.start).for_each(|at| sides[vertex_at(at) as usize] = 0);
    let members: Vec<Index> = level.map(vertex_at).collect();
    members.iter().for_each(|&vertex| sides[vertex as usize] = SEPARATOR);
    Separator { sides, members, weights }
}
