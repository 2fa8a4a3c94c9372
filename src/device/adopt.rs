//! A context and a stream that belong to the caller.

use std::{ffi::c_void, sync::Arc};

use cudarc::driver::CudaStream;

use super::call::cuda;
use crate::{Error, Result};

/// `CU_STREAM_PER_THREAD`, which is another stream on every thread.
const PER_THREAD_STREAM: usize = 2;

/// The driver's handles of a context and of one of its streams.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RawHandles {
    /// The `CUcontext`.
    pub context: *mut c_void,
    /// The `CUstream`, which is also a `cudaStream_t`.
    pub stream: *mut c_void,
}

// SAFETY: the handles are only numbers here, and the driver takes them on any thread.
unsafe impl Send for RawHandles {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawHandles {}

/// Live handles, with their owner if it is one that can be kept alive.
#[derive(Debug, Clone)]
pub struct Adopted {
    pub handles: RawHandles,
    pub owner: Option<Arc<CudaStream>>,
}

impl Adopted {
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Self {
        let handles = RawHandles { context: stream.context().cu_ctx().cast(), stream: stream.cu_stream().cast() };
        Self { handles, owner: Some(stream.clone()) }
    }

    pub fn checked(&self) -> Result<(cuda::CUcontext, cuda::CUstream)> {
        let RawHandles { context, stream } = self.handles;
        if context.is_null() {
            return Err(Error::Invalid("the context to adopt is null".into()));
        }
        if stream.addr() == PER_THREAD_STREAM {
            let cause = "the per-thread default stream cannot be adopted, since solvers move between threads";
            return Err(Error::Invalid(cause.into()));
        }
        Ok((context.cast(), stream.cast()))
    }
}
