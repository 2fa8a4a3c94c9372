//! Least squares on a GPU, with the kernels of `kernels/qr.cu`. [`crate::cpu::qr`] explains the method.

mod engine;
mod fronts;
mod library;
mod matrix;
mod need;
mod schedule;
mod vectors;

pub use engine::Engine;
pub use need::need;
