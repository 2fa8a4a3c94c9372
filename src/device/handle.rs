//! Ownership of a device's primary context and of the objects made in it.

use std::{marker::PhantomData, ptr, sync::Arc};

use super::call::{call, cuda};
use crate::Result;

/// One retain of a device's primary context, which the whole process shares.
pub struct Primary {
    device: cuda::CUdevice,
    context: cuda::CUcontext,
}

// SAFETY: the driver allows a context to be current on any number of threads.
unsafe impl Send for Primary {}
// SAFETY: as for `Send`.
unsafe impl Sync for Primary {}

impl Primary {
    pub fn retain(device: cuda::CUdevice) -> Result<Arc<Self>> {
        let mut context = ptr::null_mut();
        // SAFETY: the driver writes one handle.
        unsafe { call!(cuda::cuDevicePrimaryCtxRetain(&mut context, device)) }?;
        Ok(Arc::new(Self { device, context }))
    }

    /// Makes the context current on this thread until the guard drops, which restores the caller's own.
    pub fn enter(&self) -> Result<Current<'_>> {
        // SAFETY: the context is retained.
        unsafe { call!(cuda::cuCtxPushCurrent_v2(self.context)) }?;
        Ok(Current(PhantomData))
    }
}

impl Drop for Primary {
    fn drop(&mut self) {
        // SAFETY: this balances the one retain, and every object made through it holds an `Arc` of it.
        log_failure(unsafe { call!(cuda::cuDevicePrimaryCtxRelease_v2(self.device)) });
    }
}

/// While this lives, a context is current. It cannot leave its thread.
pub struct Current<'a>(PhantomData<(&'a Primary, *const ())>);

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
    context: Arc<Primary>,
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
        context: &Arc<Primary>,
        blank: H,
        create: impl FnOnce(&mut H) -> Result<()>,
        destroy: unsafe fn(H) -> Result<()>,
    ) -> Result<Self> {
        let _current = context.enter()?;
        let mut raw = blank;
        create(&mut raw)?;
        Ok(Self { raw, destroy, context: context.clone() })
    }

    pub fn raw(&self) -> H {
        self.raw
    }

    pub fn context(&self) -> &Arc<Primary> {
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
