//! The recursion of nested dissection, as tasks. No task waits for its parts, so the stack stays shallow.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::Scope;

use super::bisection::{Bisection, Search};
use super::lattice::{Lattice, Site};
use super::piece::{self, Guide, Piece};
use super::{join, leaf, separator::Side};
use crate::matrix::Index;
use crate::order::{Graph, split};
use crate::progress::Monitor;

/// Pieces of fewer vertices are not worth a task of their own. An estimate.
const TASK: usize = 256;

/// The same for parts of a lattice, which are quicker to cut.
const LATTICE_TASK: usize = 2048;

/// A piece of fewer vertices hands on no hierarchy, since level sets serve its parts as well. An estimate.
const LEAST_BEQUEATHING: usize = 500;

/// What all tasks of one dissection share.
pub struct Tasks<'a> {
    /// The whole graph that the pieces come from, and its weights.
    pub graph: &'a Graph,
    pub weights: &'a [Index],
    /// The state in which the search for a separator begins.
    pub search: Search,
    /// The [`addresses`] of the places that have to be filled.
    pub share: Range<usize>,
    pub abandoned: &'a AtomicBool,
    pub monitor: &'a Monitor,
}

impl<'a> Tasks<'a> {
    /// Fills `order` with one piece after another.
    pub fn order_pieces(&'a self, scope: &Scope<'a>, pieces: Vec<Piece>, order: &'a mut [Index], search: Search) {
        let places = split(order, pieces.iter().map(|piece| piece.originals.len()));
        let mut small = Vec::new();
        for (piece, place) in pieces.into_iter().zip(places) {
            if place.len() < TASK {
                small.push((piece, place));
            } else {
                scope.spawn(move |scope| self.order_piece(scope, piece, place, search));
            }
        }
        small.into_iter().for_each(|(piece, place)| self.order_piece(scope, piece, place, search));
    }

    fn order_piece(&'a self, scope: &Scope<'a>, piece: Piece, order: &'a mut [Index], search: Search) {
        if !self.goes_on(order) {
            return;
        } else if order.len() <= leaf::MAX_VERTICES {
            return leaf::order(self.graph, &piece.originals, order);
        }
        let Some(Bisection { mut separator, search, hierarchy }) = search.bisect(&piece, self.monitor) else { return };
        let (parts, last) = order.split_at_mut(order.len() - separator.members.len());
        separator.members.sort_unstable();
        last.iter_mut().zip(&separator.members).for_each(|(place, &vertex)| *place = piece.originals[vertex as usize]);

        // An empty separator shows that the piece has come apart, and a search finds all of its components at once.
        let inherited =
            if let Guide::Inherited(hierarchy) = &piece.guide { Some(hierarchy) } else { hierarchy.as_ref() };
        let inherited = inherited.filter(|_| !last.is_empty() && parts.len() >= LEAST_BEQUEATHING);
        let part = |side: Side| match inherited.filter(|_| separator.weights[side as usize] > 0) {
            Some(hierarchy) => vec![piece.side(&separator.sides, side, hierarchy)],
            None => piece.components(&separator.sides, side),
        };
        let (mut pieces, others) = join(piece.graph.adjacent.len(), || part(0), || part(1));
        pieces.extend(others);
        drop((piece, separator, hierarchy));
        self.order_pieces(scope, pieces, parts, search);
    }

    /// Fills `order` with sites that have been cut into parts of these sizes and their separator.
    pub fn order_parts(
        &'a self,
        scope: &Scope<'a>,
        lattice: Lattice,
        mut sites: &'a mut [Site],
        sizes: [usize; 2],
        mut order: &'a mut [Index],
    ) {
        for size in sizes {
            let (Some(part), Some(place)) = (sites.split_off_mut(..size), order.split_off_mut(..size)) else { return };
            if size < LATTICE_TASK {
                self.order_sites(scope, lattice, part, place);
            } else {
                scope.spawn(move |scope| self.order_sites(scope, lattice, part, place));
            }
        }
        order.iter_mut().zip(sites).for_each(|(place, site)| *place = site.vertex);
        order.sort_unstable();
    }

    fn order_sites(&'a self, scope: &Scope<'a>, lattice: Lattice, sites: &'a mut [Site], order: &'a mut [Index]) {
        if !self.goes_on(order) {
            return;
        } else if let Some(sizes) = (order.len() > leaf::MAX_VERTICES).then(|| lattice.cut(sites)).flatten() {
            return self.order_parts(scope, lattice, sites, sizes, order);
        }
        let mut vertices: Vec<Index> = sites.iter().map(|site| site.vertex).collect();
        vertices.sort_unstable();
        if order.len() <= leaf::MAX_VERTICES {
            return leaf::order(self.graph, &vertices, order);
        }
        self.order_pieces(scope, piece::components_of(self.graph, self.weights, &vertices), order, self.search);
    }

    /// Says whether a stretch of the order is still wanted, and if so counts a pass over its vertices as done.
    fn goes_on(&self, order: &[Index]) -> bool {
        let own = addresses(order);
        own.start < self.share.end
            && self.share.start < own.end
            && self.monitor.advance(order.len()).is_ok()
            && !self.abandoned.load(Relaxed)
    }
}

/// Where a stretch of the order lies in memory, which tells a task where it lies in the whole order.
pub fn addresses(order: &[Index]) -> Range<usize> {
    order.as_ptr_range().start.addr()..order.as_ptr_range().end.addr()
}
