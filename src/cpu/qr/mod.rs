//! Multifrontal Householder QR on the CPU. [`crate::backend::qr`] states the problems that it solves.

mod backend;
mod basis;
mod check;
mod factors;
mod front;
mod rows;
mod scale;
mod solve;

pub use backend::Engine;
pub use basis::{NOISE, basis_exceeds, choose_basis};
pub use rows::choose_rows;
pub use scale::Scaled;
