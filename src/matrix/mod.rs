//! Sparse storage on the host: validation, assembly, adaptors, files and model problems.

mod adaptors;
mod assembly;
mod check;
mod dense;
mod element;
pub mod market;
pub mod model;
mod pattern;
mod triplets;
mod view;

pub use assembly::{Assembled, Gather, MIRRORED};
pub use element::{Element, Number, Precision};
pub use pattern::{
    Index, MAX_SIZE, NONE, Pattern, Transposed, bytes, check_size, filled, held, reserve, with_room, zeroed,
};
pub use triplets::{Symmetry, Triplets};
pub use view::{MatrixView, SparseIndex};
