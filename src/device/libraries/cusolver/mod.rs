//! cuSOLVER's sparse Cholesky and QR factorizations that can be reused for many solves, from
//! `cusolverSp_LOWLEVEL_PREVIEW.h`.
//!
//! NVIDIA has deprecated these routines, and each has a name for every element type, so they are looked up by name when a
//! factorization is made. `cholesky` and `qr` both import from `handles`.

mod cholesky;
mod handles;
mod qr;

pub use cholesky::SparseCholesky;
pub use handles::DeviceCsr;
pub use qr::SparseQr;
