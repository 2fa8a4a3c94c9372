//! Keeping the two unknowns of each 2 × 2 pivot next to each other in an order.

use crate::matrix::{Index, NONE};

/// The partner of each vertex, or `NONE`. It is empty if there are no pairs.
#[derive(Clone, Copy, Default)]
pub struct Pairs<'a>(pub &'a [Index]);

impl Pairs<'_> {
    #[inline]
    pub fn partner(self, vertex: Index) -> Option<Index> {
        self.0.get(vertex as usize).copied().filter(|&partner| partner != NONE)
    }

    /// Moves the earlier vertex of each pair to just before the later one.
    pub fn join(self, order: Vec<Index>) -> Vec<Index> {
        if self.0.is_empty() {
            return order;
        }
        let mut waiting = vec![false; order.len()];
        let mut joined = Vec::with_capacity(order.len());
        for vertex in order {
            match self.partner(vertex) {
                None => joined.push(vertex),
                Some(partner) if waiting[partner as usize] => joined.extend([partner, vertex]),
                Some(_) => waiting[vertex as usize] = true,
            }
        }
        joined
    }
}
