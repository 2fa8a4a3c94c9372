//! How far a pattern is from symmetric, which decides whether an unsymmetric ordering is worth weighing.

use crate::order::Graph;

/// A pattern is unsymmetric if it has an entry without a mirror image for every this many rows. An estimate.
const ROWS_PER_ONE_WAY_ENTRY: usize = 8;

/// From this many entries on, a symmetric ordering of a pattern with much fill takes far longer than the whole solve by
/// blocks, so it is not made just to be compared. An estimate.
const LARGE: usize = 100_000;

/// Tearing is tried only if the factors would otherwise have this many times the entries of the matrix. An estimate,
/// meant to lie above circuits.
const FILL_WORTH_TEARING: u64 = 10;

#[derive(Clone, Copy)]
pub struct Asymmetry {
    rows: usize,
    /// The entries off the diagonal.
    entries: usize,
    /// Those of them that have no mirror image.
    one_way: usize,
}

impl Asymmetry {
    /// The asymmetry of a pattern with this graph, and with this many entries off the diagonal.
    pub fn new(graph: &Graph, entries: usize) -> Self {
        Self { rows: graph.vertices(), entries, one_way: (2 * graph.edges()).saturating_sub(entries) }
    }

    pub fn is_unsymmetric(self) -> bool {
        self.one_way > self.rows / ROWS_PER_ONE_WAY_ENTRY
    }

    pub fn is_large(self) -> bool {
        self.entries >= LARGE
    }

    /// Whether to try tearing before any symmetric ordering: the pattern is large, is not thin, and most of its entries
    /// have no mirror image.
    pub fn tears_first(self) -> bool {
        self.is_large() && self.one_way > self.rows.max(self.entries / 2)
    }

    /// Whether to try tearing, given the entries of L under a symmetric ordering.
    pub fn tears_beside(self, factor_entries: u64) -> bool {
        self.is_unsymmetric() && 2 * factor_entries >= FILL_WORTH_TEARING * (self.rows + self.entries) as u64
    }
}
