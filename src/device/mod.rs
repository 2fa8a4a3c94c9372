//! Devices, their memory, and checked wrappers of the CUDA libraries.

mod blas;
mod buffer;
mod call;
mod columns;
mod compile;
mod context;
mod gpu;
mod graph;
mod handle;
mod landing;
mod matrix;
mod memory;
mod program;
mod sparse;
mod staging;
mod stream;

pub use blas::{Blas, Strided};
pub use buffer::Buffer;
pub use columns::{Columns, ColumnsMut, Place, Shape};
pub use compile::{Source, compile};
pub use context::{ContextBuilder, Device, SparseContext};
pub use gpu::{Gpu, GpuInfo, gpus};
pub use graph::Graph;
pub use landing::Landing;
pub use matrix::SparseMatrix;
pub use memory::{DeviceBuffer, Pointer};
pub use program::{Grid, Kernel, Program};
pub use sparse::DeviceMatrix;
pub use staging::{PinnedBuffer, Staging};
pub use stream::Stream;
