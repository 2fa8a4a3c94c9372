//! How hard dissection looks for good separators.

use super::piece::Piece;
use crate::order::Workload;

/// The share of the flops that a careful search saves over a hasty one. It is typical of meshes.
const SAVING: f64 = 0.05;

/// The microseconds that a careful search adds for each entry of the graph's lists, on a few threads. An estimate.
const TIME_PER_ENTRY: f64 = 2e-3;

/// The settings of the search for separators.
#[derive(Clone, Copy)]
pub struct Effort {
    /// A piece with more than one in this many of all vertices gets a thorough search, since the separators of such
    /// pieces decide most of the flops.
    pub thorough_share: usize,
    /// The steps of coarsening between a piece and the finest of its coarser graphs.
    pub first_steps: usize,
    /// The most passes of refinement over one separator.
    pub passes: usize,
}

impl Effort {
    pub const CAREFUL: Self = Self { thorough_share: 24, first_steps: 2, passes: 10 };
    pub const HASTY: Self = Self { thorough_share: 2, first_steps: 3, passes: 2 };

    /// The effort that this workload repays on these pieces.
    pub fn new(pieces: &[Piece], workload: Workload) -> Self {
        let flops: f64 = pieces.iter().map(Piece::expected_flops).sum();
        let entries: usize = pieces.iter().map(|piece| piece.graph.adjacent.len()).sum();
        let saved = SAVING * flops / workload.flops_per_microsecond();
        if workload.repays(saved, TIME_PER_ENTRY * entries as f64) { Self::CAREFUL } else { Self::HASTY }
    }
}
