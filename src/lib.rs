//! A sparse direct solver for NVIDIA GPUs and CPUs that checks every answer.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod error;
mod matrix;
mod order;
mod symbolic;

pub use error::{Error, ErrorKind, Result};
pub use matrix::{Element, MAX_SIZE, Symmetry, Triplets, market, model};
pub use num_complex::{Complex32, Complex64};
