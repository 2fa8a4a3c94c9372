//! Factors that are [divided](crate::symbolic::division) among several GPUs, or between a GPU and the host's memory.
//!
//! Each GPU runs one part. [`Divided`] is the back end for the GPUs of one process, and [`RankOnGpu`] runs the part of an
//! MPI rank.

mod backend;
mod columns;
mod dense;
mod lanes;
pub mod memory;
mod part;
mod rank;
mod solves;

pub use backend::Divided;
pub use rank::RankOnGpu;
