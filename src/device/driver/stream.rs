//! Streams and events.

use std::sync::{Arc, Mutex, MutexGuard};

use super::adoption::{CAPTURED, is_captured};
use super::context::{Context, Current, Owned, create};
use super::health::note_failure;
use super::sync::{get_or_insert, lock};
use crate::device::loading::functions::{call, cuda, status};
use crate::{Error, Result};

/// A queue of device work. Unless it was adopted, it does not synchronize with the legacy default stream.
pub struct Stream {
    handle: Owned<cuda::CUstream>,
    /// The event through which other streams wait for this one, made on first use.
    event: Mutex<Option<Event>>,
    turn: Mutex<()>,
}

impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let flags = cuda::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: the driver lets queued work finish after a stream is destroyed.
        let handle = unsafe { create!(context, cuda::cuStreamCreate(flags), cuStreamDestroy_v2) }?;
        Ok(Self { handle, event: None.into(), turn: Mutex::default() })
    }

    /// A stream whose blocks start ahead of those that ordinary streams have waiting.
    pub fn urgent(context: &Arc<Context>) -> Result<Self> {
        // The driver clamps a priority to its range, in which the lowest number comes first.
        let (flags, priority) = (cuda::CUstream_flags::CU_STREAM_NON_BLOCKING as u32, -100);
        // SAFETY: as in `new`.
        let handle =
            unsafe { create!(context, cuda::cuStreamCreateWithPriority(flags, priority), cuStreamDestroy_v2) }?;
        Ok(Self { handle, event: None.into(), turn: Mutex::default() })
    }

    /// # Safety
    /// The stream must belong to this context, and live as long as it.
    pub unsafe fn adopt(context: &Arc<Context>, stream: cuda::CUstream) -> Self {
        Self { handle: Owned::borrowed(context, stream), event: None.into(), turn: Mutex::default() }
    }

    pub fn raw(&self) -> cuda::CUstream {
        self.handle.raw()
    }

    pub fn context(&self) -> &Arc<Context> {
        self.handle.context()
    }

    pub fn enter(&self) -> Result<Current<'_>> {
        self.context().enter()
    }

    /// Keeps other threads from queueing work until the guard drops. When several threads launched graphs on one stream at
    /// once, its events did not reliably order the work of other streams (H100, driver 580).
    pub fn take_turn(&self) -> MutexGuard<'_, ()> {
        lock(&self.turn)
    }

    /// Waits for everything queued so far.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        wait(self.context(), || unsafe { call!(cuda::cuStreamSynchronize(self.raw())) })
    }

    /// A destructor's wait for the work that may still use its object. It says whether that work is known to be done.
    ///
    /// During a capture of the adopted stream, the wait is postponed together with the releases that follow it.
    pub fn wait_before_release(&self) -> bool {
        let (context, stream, ordinal) = (self.context(), self.raw(), self.context().ordinal);
        lock(&context.counters).synchronizations += 1;
        context.release(move || {
            // SAFETY: the stream is destroyed by a later release, and releases run in order.
            unsafe { call!(cuda::cuStreamSynchronize(stream)) }.inspect_err(|error| note_failure(ordinal, error))
        })
    }

    /// Whether both streams belong to the same CUDA context.
    pub fn shares_memory(&self, other: &Self) -> bool {
        self.context().raw() == other.context().raw()
    }

    /// Lets copies to and from another GPU go directly, if the machine allows that. Otherwise they go through the host.
    pub fn reach(&self, other: &Self) -> Result<()> {
        if self.shares_memory(other) {
            return Ok(());
        }
        let _current = self.enter()?;
        // SAFETY: both contexts are live.
        match unsafe { status!(cuda::cuCtxEnablePeerAccess(other.context().raw(), 0)) }? {
            cuda::PEER_ACCESS_IS_ON | cuda::NO_PEER_ACCESS | cuda::TOO_MANY_PEERS => Ok(()),
            status => status.check("cuCtxEnablePeerAccess"),
        }
    }

    /// Makes this stream's later work wait for what `other` has queued so far. The host does not wait.
    pub fn follow(&self, other: &Self) -> Result<()> {
        if self.raw() == other.raw() && self.shares_memory(other) {
            return Ok(());
        }
        let mut event = lock(&other.event);
        let event = get_or_insert(&mut event, || Event::new(other.context()))?;
        event.record(other)?;
        self.wait_for(event)
    }

    /// Makes this stream's later work wait for the position where an event was last recorded.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        let _current = self.enter()?;
        let _turn = self.take_turn();
        // SAFETY: the stream and the event are both borrowed, and so valid.
        unsafe { call!(cuda::cuStreamWaitEvent(self.raw(), event.0.raw(), 0)) }
    }

    /// As [`follow`](Self::follow), for a stream of the caller's. It is refused while that stream is being captured,
    /// since waiting would draw this one into the capture.
    ///
    /// # Safety
    /// `other` must be a valid stream of this stream's context.
    pub unsafe fn follow_raw(&self, other: cuda::CUstream) -> Result<()> {
        let (_current, mut event) = (self.enter()?, lock(&self.event));
        // SAFETY: the caller's promise.
        if unsafe { is_captured(other) }? {
            return Err(Error::Unavailable(CAPTURED.into()));
        }
        // An idle stream needs no event, whose wait would delay our next launch by several microseconds.
        // SAFETY: the same.
        let status = unsafe { status!(cuda::cuStreamQuery(other)) }?;
        if status != cuda::NOT_READY {
            return status.check("cuStreamQuery");
        }
        let event = get_or_insert(&mut event, || Event::new(self.context()))?.0.raw();
        let _turn = self.take_turn();
        // SAFETY: the same, and the event is locked until the wait has taken its position.
        unsafe {
            call!(cuda::cuEventRecord(event, other))?;
            call!(cuda::cuStreamWaitEvent(self.raw(), event, 0))
        }
    }
}

/// A position in a stream, which the host or another stream can wait for.
pub struct Event(Owned<cuda::CUevent>);

impl Event {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let flags = cuda::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: the driver lets an event be destroyed while it is pending.
        unsafe { create!(context, cuda::cuEventCreate(flags), cuEventDestroy_v2) }.map(Self)
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        let _current = stream.enter()?;
        let _turn = stream.take_turn();
        // SAFETY: the event and the stream are both borrowed, and so valid.
        unsafe { call!(cuda::cuEventRecord(self.0.raw(), stream.raw())) }
    }

    /// Waits for the position where the event was last recorded, if it ever was.
    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the event lives as long as `self`.
        wait(self.0.context(), || unsafe { call!(cuda::cuEventSynchronize(self.0.raw())) })
    }
}

/// Runs and counts a wait of the host. Faults of queued work surface here, so a failure is recorded against the GPU.
fn wait(context: &Context, synchronize: impl FnOnce() -> Result<()>) -> Result<()> {
    let _current = context.enter()?;
    lock(&context.counters).synchronizations += 1;
    synchronize().inspect_err(|error| note_failure(context.ordinal, error))
}
