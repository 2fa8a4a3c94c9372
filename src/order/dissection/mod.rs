//! Nested dissection (George, 1973): each separator goes after the pieces that it leaves.
//!
//! Work is divided by the sizes of the graphs alone, and no task sees another's progress, so the order does not depend
//! on the number of threads. The constants were chosen by fill and time on grids, Delaunay meshes and public matrices.

mod bisection;
mod chains;
mod coarsening;
mod leaf;
mod level_sets;
mod piece;
mod queue;
mod refinement;
mod regions;
mod separator;
#[cfg(test)]
mod tests;
mod weighted;

use std::borrow::Cow;

use rayon::Scope;

use super::{Graph, PARALLEL_ENTRIES, join, split};
use crate::Result;
use crate::matrix::Index;
use crate::progress::{Monitor, Phase};
use bisection::Search;
use piece::Piece;
use separator::Side;

/// Pieces of fewer vertices are not worth a task of their own. An estimate.
const TASK: usize = 256;

/// Under this many list entries minimum degree takes a few milliseconds, and is always worth trying. An estimate.
pub const MESH_ENTRIES: usize = 50_000;

/// A graph that is ready to be dissected: its chains of vertices of degree one and two are eliminated, and the rest is
/// split into connected pieces.
pub struct Dissection<'a> {
    graph: Cow<'a, Graph>,
    /// The original number of each vertex of `graph`, unless no chain was taken out.
    originals: Option<Vec<Index>>,
    /// The vertices of the chains.
    eliminated: Vec<Index>,
    pieces: Vec<Piece>,
}

impl<'a> Dissection<'a> {
    /// `weights` are the vertices' sizes, which are positive and sum to at most `MAX_SIZE`.
    pub fn new(graph: &'a Graph, weights: &[Index]) -> Result<Self> {
        let (mut graph, mut weights) = (Cow::Borrowed(graph), Cow::Borrowed(weights));
        let (mut originals, mut eliminated) = (None::<Vec<Index>>, Vec::new());
        while let Some(shortened) = chains::shorten(&graph, &weights)? {
            let original = |&vertex: &Index| originals.as_ref().map_or(vertex, |originals| originals[vertex as usize]);
            eliminated.extend(shortened.eliminated.iter().map(original));
            originals = Some(shortened.kept.iter().map(original).collect());
            weights = shortened.kept.iter().map(|&vertex| weights[vertex as usize]).collect();
            graph = Cow::Owned(shortened.graph);
        }
        let pieces = piece::components(&graph, &weights);
        Ok(Self { graph, originals, eliminated, pieces })
    }

    /// Whether there are large pieces, and the breadth-first levels of each are as narrow as those of a mesh. Such
    /// pieces have small separators, and minimum degree does no better on them than dissection.
    pub fn is_mesh(&self) -> bool {
        let mut large = self.pieces.iter().filter(|piece| piece.graph.adjacent.len() >= MESH_ENTRIES).peekable();
        large.peek().is_some() && large.all(Piece::is_narrow)
    }

    pub fn order(self, monitor: &Monitor) -> Result<Vec<Index>> {
        let Self { graph, originals, eliminated: mut order, pieces } = self;
        let (start, size) = (order.len(), graph.vertices() as f64);
        // Each level of separators passes over all vertices once, and so do the leaves.
        monitor.start(Phase::Ordering, size * (2.0 + (size / leaf::MAX_VERTICES as f64).log2()))?;
        order.resize(start + graph.vertices(), 0);
        let rest = &mut order[start..];
        rayon::in_place_scope(|scope| {
            order_pieces(scope, (&graph, monitor), pieces, rest, Search::new(graph.vertices()))
        });
        monitor.check()?;
        if let Some(originals) = originals {
            order[start..].iter_mut().for_each(|vertex| *vertex = originals[*vertex as usize]);
        }
        Ok(order)
    }
}

/// The whole graph that the pieces come from, and the monitor of its ordering.
type Whole<'a> = (&'a Graph, &'a Monitor);

/// Fills `order` with one piece of `whole` after another. No task waits for its pieces, so the stack stays shallow.
fn order_pieces<'a>(scope: &Scope<'a>, whole: Whole<'a>, pieces: Vec<Piece>, order: &'a mut [Index], search: Search) {
    let places = split(order, pieces.iter().map(|piece| piece.originals.len()));
    let mut small = Vec::new();
    for (piece, place) in pieces.into_iter().zip(places) {
        if place.len() < TASK {
            small.push((piece, place));
        } else {
            scope.spawn(move |scope| order_piece(scope, whole, piece, place, search));
        }
    }
    small.into_iter().for_each(|(piece, place)| order_piece(scope, whole, piece, place, search));
}

fn order_piece<'a>(scope: &Scope<'a>, whole: Whole<'a>, piece: Piece, order: &'a mut [Index], search: Search) {
    let (graph, monitor) = whole;
    if monitor.advance(order.len()).is_err() {
        return;
    } else if order.len() <= leaf::MAX_VERTICES {
        return leaf::order(graph, &piece.originals, order);
    }
    let Some((mut separator, search)) = search.bisect(&piece, monitor) else { return };
    let (parts, last) = order.split_at_mut(order.len() - separator.members.len());
    separator.members.sort_unstable();
    last.iter_mut().zip(&separator.members).for_each(|(place, &vertex)| *place = piece.originals[vertex as usize]);

    let part = |side: Side| piece.components(&separator.sides, side);
    let (mut pieces, others) = join(piece.graph.adjacent.len(), || part(0), || part(1));
    pieces.extend(others);
    drop((piece, separator));
    order_pieces(scope, whole, pieces, parts, search);
}
