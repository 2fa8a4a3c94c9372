//! Sparse storage on the host: validation, assembly, adaptors, files and model problems.

mod adaptors;
mod allocation;
mod assembly;
mod check;
mod dense;
pub mod market;
mod merging;
pub mod model;
pub mod parallel;
mod pattern;
mod triplets;
mod view;

pub use allocation::{bytes, filled, held, reserve, try_with_capacity, zeroed};
pub use assembly::{Assembled, Gather, MIRRORED};
pub use pattern::{Index, MAX_SIZE, NONE, Pattern, Transposed, accumulate, check_size};
pub use triplets::{Symmetry, Triplets};
pub use view::{MatrixView, SparseIndex};
