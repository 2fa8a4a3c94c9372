//! Streams and events.

use std::{ptr, sync::Arc};

use super::call::{call, cuda};
use super::handle::{Current, Owned, Primary};
use crate::Result;

/// A queue of device work that does not synchronize with the default stream.
pub struct Stream(Owned<cuda::CUstream>);

impl Stream {
    pub(super) fn new(context: &Arc<Primary>) -> Result<Self> {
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
        stream.map(Self)
    }

    pub(super) fn raw(&self) -> cuda::CUstream {
        self.0.raw()
    }

    pub(super) fn context(&self) -> &Arc<Primary> {
        self.0.context()
    }

    pub(super) fn enter(&self) -> Result<Current<'_>> {
        self.context().enter()
    }

    /// Waits for everything queued so far.
    pub fn synchronize(&self) -> Result<()> {
        let _current = self.enter()?;
        // SAFETY: the stream is live.
        unsafe { call!(cuda::cuStreamSynchronize(self.raw())) }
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
    pub fn new(context: &Arc<Primary>) -> Result<Self> {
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
        let _current = self.0.context().enter()?;
        // SAFETY: the event is live.
        unsafe { call!(cuda::cuEventSynchronize(self.0.raw())) }
    }
}
