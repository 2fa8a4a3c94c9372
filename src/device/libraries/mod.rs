//! Thin wrappers of NVIDIA's maths libraries. None imports from another.

mod cublas;
mod cusolver;
mod cusparse;

pub use cublas::{Blas, Strided};
pub use cusolver::{DeviceCsr, SparseCholesky, SparseQr};
pub use cusparse::Csr;
