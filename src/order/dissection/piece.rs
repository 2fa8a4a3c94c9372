//! The pieces that a separator leaves.

use super::breadth_first::BreadthFirst;
use super::hierarchy::Hierarchy;
use super::{separator::Side, weighted::Weighted};
use crate::matrix::{Index, NONE};
use crate::order::{Graph, copies, tabulate};

/// In a mesh of n vertices, the breadth-first level of the average vertex has fewer than this many times n^⅔ vertices.
/// A cube with a 27-point stencil has 1.8, and in a random graph the factor grows with n.
const MESH_WIDTH: f64 = 3.0;

/// With more levels than this a graph is not random, and its levels may be twice as wide, as for elements of high order.
const MANY_LEVELS: usize = 16;

/// A mesh takes about this many flops for the cube of the width of its levels, within a factor of ten.
const FLOPS_PER_CUBE: f64 = 8.0;

/// A subgraph that is still to be ordered.
pub struct Piece {
    pub graph: Weighted,
    /// The number of each vertex in the whole graph.
    pub originals: Vec<Index>,
    pub guide: Guide,
}

/// What a piece brings along for the search for its separator.
pub enum Guide {
    /// The piece is connected and numbered breadth first, which keeps neighbours near each other in memory whatever the
    /// caller's numbering, and puts a remote vertex last. The list has where each level starts, and then the size.
    Levels(Vec<Index>),
    /// The piece keeps the numbering and the coarser graphs of the piece that it was cut from.
    Inherited(Hierarchy),
}

/// The components of a whole graph.
pub fn components(graph: &Graph, weights: &[Index]) -> Vec<Piece> {
    search((&graph.offsets, &graph.adjacent), weights, vec![false; weights.len()], |vertex| vertex)
}

/// The components of the subgraph on some ascending vertices. Its time does not depend on the size of the graph.
pub fn components_of(graph: &Graph, weights: &[Index], vertices: &[Index]) -> Vec<Piece> {
    let (mut offsets, mut adjacent) = (vec![0], Vec::new());
    for &vertex in vertices {
        adjacent.extend(
            graph.neighbours(vertex).iter().flat_map(|other| vertices.binary_search(other)).map(|at| at as Index),
        );
        offsets.push(adjacent.len() as Index);
    }
    let weights = tabulate(vertices.len(), |k| weights[vertices[k] as usize]);
    search((&offsets, &adjacent), &weights, vec![false; vertices.len()], |k| vertices[k as usize])
}

impl Piece {
    /// The components of one side.
    pub fn components(&self, sides: &[Side], side: Side) -> Vec<Piece> {
        let excluded = sides.iter().map(|&other| other != side).collect();
        search(self.graph.lists(), &self.graph.weights, excluded, |vertex| self.originals[vertex as usize])
    }

    /// One side as a single piece, with its part of this piece's hierarchy.
    pub fn side(&self, sides: &[Side], side: Side, hierarchy: &Hierarchy) -> Piece {
        let (vertices, labels) = select(sides.len(), |vertex| sides[vertex] == side);
        let weights = tabulate(vertices.len(), |k| self.graph.weights[vertices[k] as usize]);
        let ((graph, originals), part) = super::join(
            self.graph.adjacent.len(),
            || {
                let originals = tabulate(vertices.len(), |k| self.originals[vertices[k] as usize]);
                (Weighted::subgraph(self.graph.lists(), &vertices, &labels, weights.clone()), originals)
            },
            || hierarchy.restricted(&vertices, &weights),
        );
        Piece { graph, originals, guide: Guide::Inherited(part) }
    }

    /// Whether the levels are no wider than those of a mesh in three dimensions.
    pub fn is_narrow(&self) -> bool {
        // Only pieces of a narrow one inherit a hierarchy.
        let Guide::Levels(levels) = &self.guide else { return true };
        are_narrow(levels)
    }

    /// A rough guess at the flops of a factorization, from the width of the levels.
    pub fn expected_flops(&self) -> f64 {
        let Guide::Levels(levels) = &self.guide else { return 0.0 };
        let weight = f64::from(self.graph.total) / self.originals.len() as f64;
        FLOPS_PER_CUBE * (weight * mean_width(levels)).powi(3)
    }
}

/// The number of vertices in the level of the average vertex.
pub fn mean_width(levels: &[Index]) -> f64 {
    let squares: f64 = levels.windows(2).map(|ends| f64::from(ends[1] - ends[0]).powi(2)).sum();
    squares / f64::from(levels[levels.len() - 1])
}

/// Whether these levels are no wider than those of a mesh in three dimensions.
pub fn are_narrow(levels: &[Index]) -> bool {
    let limit = if levels.len() > MANY_LEVELS { 2.0 * MESH_WIDTH } else { MESH_WIDTH };
    let (size, factor) = (f64::from(levels[levels.len() - 1]), mean_width(levels) / limit);
    factor * factor * factor <= size * size
}

/// The vertices below `size` that are wanted, and for each vertex its position among them or `NONE`.
pub fn select(size: usize, is_wanted: impl Fn(usize) -> bool) -> (Vec<Index>, Vec<Index>) {
    // To avoid a branch, every vertex is stored as the next one, and is overwritten if it is not wanted.
    let (mut vertices, mut count) = (vec![0; size], 0);
    let label = |vertex: usize| {
        let wanted = is_wanted(vertex);
        vertices[count] = vertex as Index;
        count += usize::from(wanted);
        if wanted { count as Index - 1 } else { NONE }
    };
    let labels = (0..size).map(label).collect();
    vertices.truncate(count);
    (vertices, labels)
}

/// The connected components of the vertices that are not excluded. `original` gives a vertex's number in the whole graph.
fn search(
    lists: (&[Index], &[Index]),
    weights: &[Index],
    excluded: Vec<bool>,
    original: impl Fn(Index) -> Index + Sync,
) -> Vec<Piece> {
    let (mut labels, mut search) = (copies(NONE, weights.len()), BreadthFirst::new(lists, excluded));
    let mut pieces = Vec::new();
    while let Some((vertices, levels)) = search.next_component() {
        (0..).zip(vertices).for_each(|(label, &vertex)| labels[vertex as usize] = label);
        let weights = tabulate(vertices.len(), |k| weights[vertices[k] as usize]);
        let originals = tabulate(vertices.len(), |k| original(vertices[k]));
        let graph = Weighted::subgraph(lists, vertices, &labels, weights);
        pieces.push(Piece { graph, originals, guide: Guide::Levels(levels) });
    }
    pieces
}
