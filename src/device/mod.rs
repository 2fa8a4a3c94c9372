//! Devices, their memory, and checked wrappers of the CUDA libraries.
//!
//! The parts form a strict order, and none imports from a later one or through the re-exports below. Each folder's
//! `mod.rs` gives the order of its own files.
//!
//! 1. `loading/`: finding NVIDIA's libraries and calling them. `host_memory.rs`: what the system has free.
//! 2. `driver/`: the driver's objects, such as contexts, streams, allocations and kernels.
//! 3. `compile/`: NVRTC, and the caches of compiled programs.
//! 4. `gpu.rs`: a stream with the programs, library handles and scratch memory that its work uses.
//! 5. `graph.rs`: CUDA graphs.
//! 6. `choice.rs`, then `runtime.rs`: the names of devices, and which one the automatic choice takes.
//! 7. `context.rs`: [`SparseContext`], the public handle on all of the above.
//! 8. `data/`: buffers, matrices and views of them. They keep their context alive, so they come after it.
//! 9. `libraries/`: cuBLAS, cuSPARSE and cuSOLVER, which work on that data. `runtime.rs` re-exports their list.

mod choice;
pub mod compile;
mod context;
mod data;
mod driver;
mod gpu;
mod graph;
mod host_memory;
mod libraries;
mod loading;
pub mod runtime;

pub use choice::Device;
pub use compile::{CudaKernel, ProgramCache, Source};
pub use context::{ContextBuilder, SparseContext, SparseStream};
pub use data::{
    Buffer, Columns, ColumnsMut, DeviceBuffer, DeviceGather, DeviceMatrix, DeviceScalar, GatherArgument, Launch, Place,
    Readback, Scalar, Shape, SparseMatrix, StagedColumns, Staging, Storable, bytes_of, collect_columns,
};
pub use driver::sync::{get_or_insert, get_or_make, lock};
pub use driver::{
    Counters, Event, GpuInfo, Grid, Kernel, MemoryManager, Pointer, Program, Queue, Rates, RawHandles, Stream, gpus,
};
pub use gpu::Gpu;
pub use graph::{Branch, Graph};
pub use host_memory::FreeMemory;
pub use libraries::{Blas, Csr, DeviceCsr, SparseCholesky, SparseQr, Strided};
