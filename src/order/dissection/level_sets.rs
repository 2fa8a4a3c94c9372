//! Separators from the levels of a breadth-first search (George and Liu, 1978).
//!
//! On five- and seven-point stencils the levels are diagonal planes, which have fewer vertices than the cuts that
//! coarsening finds.

use super::separator::{SEPARATOR, Separator, cost};
use super::{join, piece::Piece, refinement::Refiner, weighted::Weighted};
use crate::matrix::Index;

/// The better of two refined level sets: one from a search that starts at the piece's first vertex, and one from its
/// last.
pub fn separator(piece: &Piece) -> Separator {
    let graph = &piece.graph;
    let around_last = || {
        let (vertices, levels) = search(graph, graph.vertices() as Index - 1);
        best_level(graph, &levels, |at| vertices[at as usize])
    };
    let (last, first) = join(graph.adjacent.len(), around_last, || best_level(graph, &piece.levels, |at| at));
    last.better(first)
}

/// The vertices of a connected graph by their distance from `root`, and where each level starts.
fn search(graph: &Weighted, root: Index) -> (Vec<Index>, Vec<Index>) {
    let (mut vertices, mut seen) = (vec![root; graph.vertices()], vec![false; graph.vertices()]);
    seen[root as usize] = true;
    let (mut levels, mut done, mut reached) = (vec![0], 0, 1);
    while done < reached {
        let level = done..reached;
        done = reached;
        levels.push(done as Index);
        for at in level {
            for &other in graph.neighbours(vertices[at]) {
                if !seen[other as usize] {
                    (seen[other as usize], vertices[reached]) = (true, other);
                    reached += 1;
                }
            }
        }
    }
    (vertices, levels)
}

/// The level of least cost, as a refined separator. `levels` gives where each level starts in the order of the search,
/// and `vertex_at` gives the vertex at a position in that order.
fn best_level(graph: &Weighted, levels: &[Index], vertex_at: impl Fn(Index) -> Index) -> Separator {
    let mut through = 0;
    let splits = levels.windows(2).map(|ends| {
        let weight: Index = (ends[0]..ends[1]).map(|at| graph.weights[vertex_at(at) as usize]).sum();
        through += weight;
        (ends[0]..ends[1], [through - weight, graph.total - through, weight])
    });
    let (level, weights) = splits.min_by(|a, b| cost(a.1).total_cmp(&cost(b.1))).expect("the root is a level");

    let mut sides = vec![1; graph.vertices()];
    (0..level.start).for_each(|at| sides[vertex_at(at) as usize] = 0);
    let members: Vec<Index> = level.map(vertex_at).collect();
    members.iter().for_each(|&vertex| sides[vertex as usize] = SEPARATOR);
    let mut separator = Separator { sides, members, weights };
    Refiner::new(graph).refine(&mut separator);
    separator
}
