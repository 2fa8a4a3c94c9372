//! The memory that the left-looking route will hold, if the pivots stay where the analysis expects them.

use super::backend::SIDE_BY_SIDE;
use super::layout::{LONGEST_LISTED, Step};
use super::replay::{Column, Source};
use crate::backend::MOST_COLUMNS;
use crate::matrix::{Index, NONE, Pattern, bytes};
use crate::numeric::Element;
use crate::order::Graph;
use crate::symbolic::Elimination;

/// The sizes of the factors on the pattern of B + Bᵀ, which holds those of B.
#[derive(Clone, Copy)]
pub struct Fill {
    /// The entries of L and U, with the diagonal once.
    inside: usize,
    /// The entries above the blocks.
    above: usize,
    /// The bytes of the index lists that a replay follows.
    lists: u64,
}

impl Fill {
    /// The fill of an elimination. `graph` has the entries of the pattern that are inside its blocks.
    pub fn new(pattern: &Pattern, graph: &Graph, Elimination { counts, parent, .. }: &Elimination) -> Self {
        let above = pattern.entries().saturating_sub(pattern.rows + 2 * graph.edges());
        let (mut fill, mut in_tail) = (Self { inside: 0, above, lists: 0 }, vec![false; counts.len()]);
        for (column, (&count, &parent)) in counts.iter().zip(parent).enumerate() {
            let below = count as usize - 1;
            fill.inside += 1 + 2 * below;
            if below <= LONGEST_LISTED && !in_tail[column] {
                fill.lists += bytes::<Index>(1 + 2 * below + 3 * below * below);
                continue;
            }
            fill.lists = fill.lists.saturating_add(bytes::<Column>(1) + bytes::<Source>(below)).min(bytes::<u8>(!0));
            if parent != NONE {
                in_tail[parent as usize] = true;
            }
        }
        fill
    }

    /// The peak memory of a search, of a [`LeftLooking`](super::LeftLooking) back end and of its solves, with the
    /// values and the pattern's transpose.
    pub fn bytes<T: Element>(self, pattern: &Pattern, columns: usize) -> u64 {
        let (size, slots, entries) = (pattern.rows, pattern.entries(), self.inside + self.above);
        let (transpose, layout) = (bytes::<Index>(size + 2 * slots), bytes::<Index>(4 * size + slots));
        let numbers = bytes::<T>(slots + entries + 2 * size) + bytes::<f64>(2 * size);
        // The sequence is gone before the first solve.
        let sequence = bytes::<Index>(self.inside + 4 * size);
        let more_work = if columns >= SIDE_BY_SIDE { 2 * (SIDE_BY_SIDE - 1) } else { 0 };
        let solves = bytes::<Index>(2 * size) + bytes::<T>(size * (1 + more_work + columns.min(MOST_COLUMNS)));
        transpose + layout + bytes::<Step>(entries) + self.lists + numbers + sequence.max(solves)
    }
}
