//! The processes that share a solver, and the collective operations among them.

mod communicator;
mod failure;
#[cfg(feature = "mpi")]
mod mpi;
mod row_blocks;
mod team;

pub use communicator::Communicator;
pub use row_blocks::{RowBlocks, starts_of};
pub use team::{Ranks, Requests};
