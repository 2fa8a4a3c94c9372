//! Streams and events.

use std::ptr;
use std::sync::{Arc, Mutex};

use super::call::{call, cuda};
use super::gpu::with_handle;
use super::handle::{Context, Current, Owned};
use crate::Result;

/// A queue of device work. One that is made here does not synchronize with the default stream.
pub struct Stream {
    handle: Owned<cuda::CUstream>,
    /// What other streams wait for, made on first use.
    mark: Mutex<Option<Event>>,
}

impl Stream {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        let flags = cuda::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the driver lets queued work finish after a stream is destroyed.
        let stream = unsafe {
            Owned::new(
                context,
                ptr::null_mut(),
                |stream| call!(cuda::cuStreamCreate(stream, flags)),
                |stream| call!(cuda::cuStreamDestroy_v2(stream)),
            )
        };
        stream.map(|handle| Self { handle, mark: None.into() })
    }

    /// # Safety
    /// The stream must be of this context, and live as long as it.
    pub(super) unsafe fn adopt(context: &Arc<Context>, stream: cuda::CUstream) -> Self {
        Self { handle: Owned::borrowed(context, stream), mark: None.into() }
    }

    pub(super) fn raw(&self) -> cuda::CUstream {
        self.handle.raw()
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        self.handle.context()
    }

    pub(super) fn enter(&self) -> Result<Current<'_>> {
        self.context().enter()
    }

    /// Waits for everything queued so far.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is live.
        self.context().wait(|| unsafe { call!(cuda::cuStreamSynchronize(self.raw())) })
    }

    /// Whether both are of one CUDA context.
    pub fn shares_memory(&self, other: &Self) -> bool {
        self.context().raw() == other.context().raw()
    }

    /// Makes later work wait for what `other` has queued so far. The host does not wait.
    pub fn follow(&self, other: &Self) -> Result<()> {
        if self.raw() == other.raw() && self.shares_memory(other) {
            return Ok(());
        }
        let order = |mark: &mut Event| mark.record(other).and_then(|()| self.wait_for(mark));
        with_handle(&other.mark, || Event::new(other.context()), order)
    }

    /// Makes later work wait for where `event` was last recorded.
    pub(super) fn wait_for(&self, event: &Event) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: both handles are live.
        unsafe { call!(cuda::cuStreamWaitEvent(self.raw(), event.0.raw(), 0)) }
    }
}

/// A mark in a stream.
pub struct Event(Owned<cuda::CUevent>);

impl Event {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let flags = cuda::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the driver lets an event be destroyed while it is pending.
        let event = unsafe {
            Owned::new(
                context,
                ptr::null_mut(),
                |event| call!(cuda::cuEventCreate(event, flags)),
                |event| call!(cuda::cuEventDestroy_v2(event)),
            )
        };
        event.map(Self)
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        let _current = stream.enter()?;
        // SAFETY: both handles are live.
        unsafe { call!(cuda::cuEventRecord(self.0.raw(), stream.raw())) }
    }

    /// Waits for where the event was last recorded, if it ever was.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event is live.
        self.0.context().wait(|| unsafe { call!(cuda::cuEventSynchronize(self.0.raw())) })
    }
}
