//! cuSOLVER's sparse Cholesky and QR in the place of our own fronts.

pub mod cholesky;
pub mod qr;
pub mod qr_factors;
