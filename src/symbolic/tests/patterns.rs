//! Patterns to analyse.

use crate::matrix::{Index, Pattern};

/// A seeded linear congruential generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }

    pub fn permutation(&mut self, size: usize) -> Vec<usize> {
        let mut order: Vec<usize> = (0..size).collect();
        (1..size).for_each(|k| order.swap(k, self.below(k + 1)));
        order
    }

    /// Unsymmetric, with missing diagonals, and often disconnected or with a hub.
    pub fn pattern(&mut self, largest: usize) -> Pattern {
        let size = 1 + self.below(largest);
        let (count, spokes, hub) = (self.below(4 * size), self.below(2) * self.below(size), self.below(size));
        let mut entries: Vec<_> = (0..count).map(|_| (self.below(size), self.below(size))).collect();
        entries.extend((0..spokes).map(|_| (hub, self.below(size))));
        from_entries(size, entries)
    }
}

pub fn from_entries(size: usize, entries: impl IntoIterator<Item = (usize, usize)>) -> Pattern {
    let mut entries: Vec<_> = entries.into_iter().collect();
    entries.sort_unstable();
    entries.dedup();
    let offsets = (0..=size).map(|row| entries.partition_point(|entry| entry.0 < row) as Index).collect();
    Pattern { rows: size, cols: size, offsets, indices: entries.iter().map(|entry| entry.1 as Index).collect() }
}

/// A full diagonal and both directions of each edge.
pub fn symmetric(size: usize, edges: impl Iterator<Item = (usize, usize)>) -> Pattern {
    from_entries(size, edges.flat_map(|(i, j)| [(i, j), (j, i)]).chain((0..size).map(|i| (i, i))))
}

/// The Laplacian of a grid with these sides.
pub fn grid(sides: &[usize]) -> Pattern {
    let size = sides.iter().product();
    let along = |axis: usize| {
        let step: usize = sides[..axis].iter().product();
        (0..size).filter(move |v| !(v / step).is_multiple_of(sides[axis])).map(move |v| (v, v - step))
    };
    symmetric(size, (0..sides.len()).flat_map(along))
}

/// A diagonal with a full first row and column.
pub fn arrow(size: usize) -> Pattern {
    symmetric(size, (1..size).map(|v| (v, 0)))
}

/// Disconnected chains of `length` unknowns.
pub fn pieces(size: usize, length: usize) -> Pattern {
    symmetric(size, (0..size).filter(|v| v % length > 0).map(|v| (v, v - 1)))
}
