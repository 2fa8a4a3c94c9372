//! The back ends on the CPU, built on faer and rayon. They are also the reference that the GPU's kernels follow.

pub mod batch;
mod check;
mod delayed;
mod fronts;
mod left_looking;
mod level;
pub mod memory_estimate;
pub mod qr;
pub mod scale;
mod simplicial;

pub use check::System;
pub use delayed::ThresholdFronts;
pub use fronts::inspect::findings_of;
pub use fronts::{Fronts, RankOnCpu};
pub use left_looking::{Fill, LeftLooking, Threshold, choose_sequence, search};
pub use simplicial::Simplicial;
