//! Thin wrappers of NVIDIA's maths libraries. None imports from another, and `list` describes them all.

mod cublas;
mod cusolver;
mod cusparse;
mod list;

pub use cublas::{Blas, Strided};
pub use cusolver::{DeviceCsr, SparseCholesky, SparseQr};
pub use cusparse::Csr;
pub use list::{LibraryInfo, libraries};
