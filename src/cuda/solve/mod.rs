//! The triangular solves on a GPU.

pub mod graph;
pub mod narrow;
pub mod narrow_schedule;
pub mod wide;
pub mod wide_schedule;
