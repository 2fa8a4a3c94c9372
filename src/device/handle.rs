//! Ownership of a CUDA context and of the objects made in it.

use std::{marker::PhantomData, ptr, sync::Arc};

use cudarc::driver::CudaStream;

use super::call::{call, cuda};
use super::counters::Tally;
use super::runtime::note_failure;
use crate::Result;

/// A CUDA context, and the count of what one [`SparseContext`](super::SparseContext) does in it.
pub struct Context {
    context: cuda::CUcontext,
    tenure: Tenure,
    pub ordinal: usize,
    pub tally: Tally,
}

enum Tenure {
    /// One retain of this device's primary context, which the whole process shares.
    Retained(cuda::CUdevice),
    Adopted {
        _owner: Option<Arc<CudaStream>>,
    },
}

// SAFETY: the driver allows a context to be current on any number of threads.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    pub fn retain(device: cuda::CUdevice, ordinal: usize) -> Result<Arc<Self>> {
        let mut context = ptr::null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { call!(cuda::cuDevicePrimaryCtxRetain(&mut context, device)) }?;
        Ok(Arc::new(Self { context, tenure: Tenure::Retained(device), ordinal, tally: Tally::default() }))
    }

    /// # Safety
    /// The context must outlive the result, unless `owner` keeps it alive.
    pub unsafe fn adopt(context: cuda::CUcontext, owner: Option<Arc<CudaStream>>) -> Result<Arc<Self>> {
        let tenure = Tenure::Adopted { _owner: owner };
        let (mut adopted, mut device) = (Self { context, tenure, ordinal: 0, tally: Tally::default() }, 0);
        let current = adopted.enter()?;
        // SAFETY: the driver writes one handle, which is the device's ordinal.
        unsafe { call!(cuda::cuCtxGetDevice(&mut device)) }?;
        drop(current);
        adopted.ordinal = device as usize;
        Ok(Arc::new(adopted))
    }

    pub fn raw(&self) -> cuda::CUcontext {
        self.context
    }

    /// Counts a wait of the host. The faults of queued work show here, so the tracker hears of a failure.
    pub fn wait(&self, wait: impl FnOnce() -> Result<()>) -> Result<()> {
        let _current = self.enter()?;
        self.tally.wait();
        wait().inspect_err(|error| note_failure(self.ordinal, error))
    }

    /// Makes the context current on this thread until the guard drops, which restores the caller's own.
    pub fn enter(&self) -> Result<Current<'_>> {
        // SAFETY: the context is live.
        unsafe { call!(cuda::cuCtxPushCurrent_v2(self.context)) }?;
        Ok(Current(PhantomData))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        let Tenure::Retained(device) = self.tenure else { return };
        // SAFETY: this balances the one retain, and every object made through it holds an `Arc` of it.
        log_failure(unsafe { call!(cuda::cuDevicePrimaryCtxRelease_v2(device)) });
    }
}

/// While this lives, a context is current. It cannot leave its thread.
pub struct Current<'a>(PhantomData<(&'a Context, *const ())>);

impl Drop for Current<'_> {
    fn drop(&mut self) {
        // SAFETY: this balances the push that made the guard, on the same thread.
        log_failure(unsafe { call!(cuda::cuCtxPopCurrent_v2(&mut ptr::null_mut())) });
    }
}

/// A handle that is destroyed once, with its context current, and that keeps the context alive until then.
pub struct Owned<H: Copy> {
    raw: H,
    destroy: unsafe fn(H) -> Result<()>,
    context: Arc<Context>,
}

// SAFETY: CUDA handles belong to a context, not to a thread.
unsafe impl<H: Copy> Send for Owned<H> {}
// SAFETY: the driver locks its own objects; the libraries' handles, which carry settings, are kept behind a mutex.
unsafe impl<H: Copy> Sync for Owned<H> {}

impl<H: Copy> Owned<H> {
    /// Takes the handle that `create` writes over `blank`.
    ///
    /// # Safety
    /// It must be sound to call `destroy` on that handle when the result drops.
    pub unsafe fn new(
        context: &Arc<Context>,
        blank: H,
        create: impl FnOnce(&mut H) -> Result<()>,
        destroy: unsafe fn(H) -> Result<()>,
    ) -> Result<Self> {
        let _current = context.enter()?;
        let mut raw = blank;
        create(&mut raw)?;
        Ok(Self { raw, destroy, context: context.clone() })
    }

    /// A handle that its owner destroys.
    pub fn borrowed(context: &Arc<Context>, raw: H) -> Self {
        Self { raw, destroy: |_| Ok(()), context: context.clone() }
    }

    pub fn raw(&self) -> H {
        self.raw
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.context
    }
}

impl<H: Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        let _current = self.context.enter();
        // SAFETY: promised to `new`.
        log_failure(unsafe { (self.destroy)(self.raw) });
    }
}

/// `Drop` has nobody to return an error to.
pub fn log_failure(result: Result<()>) {
    if let Err(error) = result {
        tracing::warn!("while releasing the GPU: {error}");
    }
}
