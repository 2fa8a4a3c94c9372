//! The module `sparsefront._native`. It takes only arrays that the Python side has already converted: aligned, of the
//! solver's element type, and in Fortran order. `_native.pyi` has its signatures.

#![warn(clippy::undocumented_unsafe_blocks)]

mod arrays;
mod batch;
mod errors;
mod guarded;
mod interrupt;
mod options;
mod process;
mod ragged;
mod reports;
mod schur;
mod solver;
mod typed;
mod updated;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use super::{batch::Batch, options::Analysis, ragged::Ragged, schur::Schur, solver::Solver, updated::Updated};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
