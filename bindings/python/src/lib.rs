//! The module `sparsefront._native`. It takes only arrays that the Python side has already converted: aligned, of the
//! solver's element type, and in C order. The Python side also makes the arrays for the results. `_native.pyi` has the
//! signatures.

#![warn(clippy::undocumented_unsafe_blocks)]

mod analysis;
mod batch;
#[path = "../../../src/bin/sparsefront/mod.rs"]
mod command;
mod communicator;
mod distributed;
mod dlpack;
mod errors;
mod gpu_memory;
mod guarded;
mod interrupt;
mod options;
mod outcomes;
mod process;
mod reports;
mod schur;
mod snapshot;
mod solver;
mod stored;
mod team;
mod typed;
mod updated;
mod view;
mod xla;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        analysis::{Analysis, load_analysis},
        batch::{Batch, Ragged},
        distributed::Distributed,
        gpu_memory::GpuMemory,
        schur::Schur,
        snapshot::Snapshot,
        solver::Solver,
        team::Team,
        updated::Updated,
        view::View,
        xla::{close_xla_handler, xla_handler},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn look_in(folder: PathBuf) {
        sparsefront::runtime::look_in(folder);
    }

    #[pyfunction]
    fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
        py.detach(|| super::command::run(arguments))
    }
}
