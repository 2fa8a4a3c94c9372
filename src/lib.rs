//! A sparse direct solver for NVIDIA GPUs and CPUs that checks every answer.
//!
//! A [`SparseContext`] uploads a matrix, and a [`Solver`] factorizes it once and solves many times. The same calls run
//! on a GPU or on the CPU, and nothing of CUDA is needed to build.
//!
//! ```
//! use sparsefront::{Solver, SparseContext, model};
//!
//! let context = SparseContext::new()?;
//! let a = context.upload(&model::poisson3d(10)?)?;
//! let mut solver = Solver::new(&context, &a)?;
//! let x = solver.solve(&vec![1.0; a.rows()])?;
//! assert!(solver.report().backward_error.is_some_and(|error| error <= 1e-12));
//! # Ok::<(), sparsefront::Error>(())
//! ```

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

mod backend;
mod batch;
mod cpu;
mod cuda;
mod device;
mod distributed;
mod error;
mod krylov;
mod matrix;
mod numeric;
mod order;
mod progress;
mod ragged;
mod ranks;
mod schur;
mod solver;
mod symbolic;
#[cfg(feature = "testing")]
#[doc(hidden)]
pub mod testing;
mod updated;
mod vector;

pub use backend::OutOfCore;
pub use batch::{BatchReport, BatchSolver, Solved};
/// The version of cudarc whose streams [`ContextBuilder::adopt`] takes.
pub use cudarc;
pub use device::{Buffer, Columns, ColumnsMut, ContextBuilder, Device, GpuInfo, SparseContext, SparseMatrix, gpus};
pub use device::{Counters, CudaKernel, Launch, MemoryManager, ProgramCache, RawHandles, SparseStream, runtime};
pub use device::{DeviceScalar, Scalar, Storable};
pub(crate) use error::ensure;
pub use error::{Error, ErrorKind, Library, LibraryStatus, Memory, Result};
pub use krylov::{Convergence, Krylov};
pub use matrix::{MAX_SIZE, MatrixView, SparseIndex, Symmetry, Triplets, market, model};
/// The version of the `mpi` crate whose communicators [`Ranks::of_mpi`] takes.
#[cfg(feature = "mpi")]
pub use mpi;
pub use num_complex::{Complex32, Complex64};
pub use numeric::{Element, Operation};
pub use order::Ordering;
pub use progress::{Phase, Progress};
pub use ragged::RaggedBatch;
pub use ranks::{Communicator, Ranks};
pub use schur::Schur;
pub use solver::{
    Analysis, Determinant, DistributedSolver, Engine, Estimate, Factor, Factorization, Gradient, Inertia, MatrixType,
    Method, Options, Pending, Places, Recovery, Report, Route, Rungs, Solver,
};
pub use updated::{UpdateReport, UpdatedSolver};

#[cfg(doctest)]
mod manual;
