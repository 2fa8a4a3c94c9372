//! The connected pieces that a separator leaves.

use super::{separator::Side, weighted::Weighted};
use crate::matrix::{Index, NONE};
use crate::order::{Graph, copies, tabulate};

/// Labels a vertex that belongs to none of the pieces.
const OUTSIDE: Index = NONE - 1;

/// In a mesh of n vertices, the breadth-first level of the average vertex has fewer than this many times n^⅔ vertices.
/// A cube with a 27-point stencil has 1.8, and in a random graph the factor grows with n.
const MESH_WIDTH: f64 = 3.0;

/// A connected subgraph. It is numbered breadth first, which keeps neighbours near each other in memory whatever the
/// caller's numbering, and puts a remote vertex last.
pub struct Piece {
    pub graph: Weighted,
    /// The number of each vertex in the whole graph.
    pub originals: Vec<Index>,
    /// Where each level of the breadth-first search starts, followed by the number of vertices.
    pub levels: Vec<Index>,
}

/// The components of a whole graph.
pub fn components(graph: &Graph, weights: &[Index]) -> Vec<Piece> {
    let labels = copies(NONE, graph.vertices());
    search(labels, graph.adjacent.len(), |vertex| graph.neighbours(vertex), |vertex| (vertex, weights[vertex as usize]))
}

impl Piece {
    /// The components of one side.
    pub fn components(&self, sides: &[Side], side: Side) -> Vec<Piece> {
        let labels = tabulate(sides.len(), |vertex| if sides[vertex] == side { NONE } else { OUTSIDE });
        let degrees = self.graph.offsets.windows(2).map(|ends| ends[1] - ends[0]);
        let entries: Index = degrees.zip(sides).map(|(degree, &other)| degree * Index::from(other == side)).sum();
        let describe = |vertex: Index| (self.originals[vertex as usize], self.graph.weights[vertex as usize]);
        search(labels, entries as usize, |vertex| self.graph.neighbours(vertex), describe)
    }

    /// Whether the levels are no wider than those of a mesh in three dimensions.
    pub fn is_narrow(&self) -> bool {
        let squares: f64 = self.levels.windows(2).map(|ends| f64::from(ends[1] - ends[0]).powi(2)).sum();
        let size = self.originals.len() as f64;
        let factor = squares / size / MESH_WIDTH;
        factor * factor * factor <= size * size
    }
}

/// The connected components of the vertices that are labelled `NONE`, whose lists have `entries` entries in all.
/// `describe` gives a vertex's number in the whole graph, and its weight.
fn search<'a>(
    mut labels: Vec<Index>,
    entries: usize,
    neighbours: impl Fn(Index) -> &'a [Index],
    describe: impl Fn(Index) -> (Index, Index) + Sync,
) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut left = labels.iter().filter(|&&label| label == NONE).count();
    let (mut queue, mut offsets, mut adjacent) = (copies(0, left), copies(0, left + 1), copies(0, entries));
    let mut start = 0;
    while let Some(skipped) = labels[start..].iter().position(|&label| label == NONE) {
        start += skipped;
        (queue[0], labels[start]) = (start as Index, 0);
        let (mut levels, mut done, mut reached, mut length) = (vec![0], 0, 1, 0);
        while done < reached {
            let level = done..reached;
            done = reached;
            levels.push(done as Index);
            for vertex in level {
                for &other in neighbours(queue[vertex]) {
                    let label = &mut labels[other as usize];
                    if *label == NONE {
                        (*label, queue[reached]) = (reached as Index, other);
                        reached += 1;
                    }
                    if *label != OUTSIDE {
                        adjacent[length] = *label;
                        length += 1;
                    }
                }
                offsets[vertex + 1] = length as Index;
            }
        }
        left -= reached;
        // The last piece, which is usually the only one, keeps the workspace.
        let take = |list: &mut Vec<Index>, length: usize| {
            if left > 0 {
                return list[..length].to_vec();
            }
            list.truncate(length);
            std::mem::take(list)
        };
        let (offsets, adjacent) = (take(&mut offsets, reached + 1), take(&mut adjacent, length));
        let (originals, weights) =
            (tabulate(reached, |k| describe(queue[k]).0), tabulate(reached, |k| describe(queue[k]).1));
        let graph = Weighted { offsets, adjacent, strengths: Vec::new(), total: weights.iter().sum(), weights };
        pieces.push(Piece { graph, originals, levels });
    }
    pieces
}
