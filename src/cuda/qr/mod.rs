//! Least squares on a GPU, with the kernels of `kernels/qr.cu`. [`crate::backend::qr`] explains the method.

mod backend;
mod fronts;
pub(super) mod matrix;
mod memory_estimate;
mod schedule;
pub(super) mod vectors;

pub use backend::Qr;
pub use memory_estimate::memory_estimate;
