//! Sparse storage on the host: validation, assembly, adaptors, files and model problems.

mod element;
pub mod market;
pub mod model;
mod pattern;
mod triplets;

pub use element::{Element, Number, Precision};
pub use pattern::{Index, MAX_SIZE, NONE, Pattern, check_size, filled};
pub use triplets::{Symmetry, Triplets};
