//! The back ends on the CPU, on rayon's threads. They are also the reference that the GPU's kernels follow.

pub mod batch;
mod check;
mod delayed;
mod fronts;
mod kernels;
mod left_looking;
pub mod memory_estimate;
mod parallel;
pub mod qr;
mod row_measures;
pub mod scale;
mod simplicial;

pub use check::System;
pub use delayed::ThresholdFronts;
pub use fronts::inspect::findings_of;
pub use fronts::{Fronts, RankOnCpu};
pub use left_looking::{Fill, LeftLooking, Threshold, choose_sequence, search};
pub use simplicial::Simplicial;
