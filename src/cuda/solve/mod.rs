//! The triangular solves on a GPU.

pub mod complement;
pub mod graph;
pub mod halves;
pub mod narrow;
pub mod narrow_schedule;
pub mod paths;
pub mod tiers;
pub mod wide;
pub mod wide_schedule;
