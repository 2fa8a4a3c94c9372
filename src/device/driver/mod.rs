//! The CUDA driver's objects, each owned by a Rust value.
//!
//! A file imports only from those before it in this order: `sync`, `list`, `health`, `counters`, `manager`,
//! `adoption`, `context`, `stream`, `memory`, `copiers`, `host_copy`, `bulk`, `kernel`.

mod adoption;
mod bulk;
mod context;
mod copiers;
mod counters;
pub mod health;
mod host_copy;
mod kernel;
mod list;
mod manager;
mod memory;
mod stream;
pub mod sync;

pub use adoption::{Adopted, RawHandles};
pub use bulk::{BULK_FROM, Ring};
pub(super) use context::create;
pub use context::{Context, Owned};
pub use copiers::Copiers;
pub use counters::Counters;
pub use host_copy::{Runs, THREADED_FROM};
pub use kernel::{Grid, Kernel, Program, Queue};
pub use list::{GpuInfo, OLDEST_FOR_CUDA_13, Rates, device_handle, driver_gpus, driver_version, gpus};
pub use manager::MemoryManager;
pub use memory::{Allocation, Pointer, allocate_pinned};
pub use stream::{Event, Stream};
