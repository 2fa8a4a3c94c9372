//! Multifrontal Householder QR on the CPU. [`crate::backend::qr`] states the problems that it solves.

mod backend;
mod basis;
mod check;
mod deficient;
mod factors;
mod front;
mod independent;
mod least_norm;
mod rows;
mod scale;
mod solve;
mod stiff;
mod triangle;

pub use backend::Qr;
pub use deficient::Deficient;
pub use triangle::triangle;
