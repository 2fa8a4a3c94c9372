//! Long uploads from ordinary memory, on several threads.
//!
//! The driver copies such memory into pinned buffers on the calling thread, which is several times slower than the bus.

use std::ffi::c_void;
use std::{ptr, thread};

use super::context::Owned;
use super::memory::{Pointer, allocate_pinned};
use super::stream::{Event, Stream};
use crate::Result;

/// A shorter upload does not repay starting the threads. An estimate.
pub const BULK_FROM: usize = 8 << 20;

/// The number of threads, and the size of each of their two buffers. Both are estimates: about enough threads to fill the
/// bus, and buffers that stay in their caches.
const LANES: usize = 4;
const CHUNK_BYTES: usize = 1 << 20;

/// The pinned buffers of all threads, each with the event of the last copy from it.
pub struct BulkUploader {
    memory: Owned<*mut c_void>,
    copied: Vec<Event>,
}

impl BulkUploader {
    pub fn new(stream: &Stream) -> Result<Self> {
        let copied = (0..2 * LANES).map(|_| Event::new(stream.context())).collect::<Result<_>>()?;
        // SAFETY: `upload` waits for its copies before it returns.
        Ok(Self { memory: unsafe { allocate_pinned(stream.context(), 2 * LANES * CHUNK_BYTES) }?, copied })
    }

    /// Copies the bytes, and waits.
    ///
    /// # Safety
    /// The device's range must be valid, and the stream must be of the context that this was made in.
    pub unsafe fn upload(&mut self, stream: &Stream, to: Pointer<u8>, from: &[u8]) -> Result<()> {
        let run = |lane: usize| {
            let chunks = from.chunks(CHUNK_BYTES).enumerate().skip(lane).step_by(LANES);
            chunks.zip([lane, LANES + lane].into_iter().cycle()).try_for_each(|((number, chunk), buffer)| {
                self.copied[buffer].synchronize()?;
                // SAFETY: only this lane uses the buffer, whose last copy is done, and the caller vouches for the device's range.
                unsafe {
                    let pinned = self.memory.raw().cast::<u8>().add(buffer * CHUNK_BYTES);
                    pinned.copy_from_nonoverlapping(chunk.as_ptr(), chunk.len());
                    stream.upload(to.at(number * CHUNK_BYTES), ptr::slice_from_raw_parts(pinned, chunk.len()))?;
                }
                self.copied[buffer].record(stream)
            })
        };
        let queued = thread::scope(|scope| {
            let others: Vec<_> =
                (1..LANES).map(|lane| (lane, thread::Builder::new().spawn_scoped(scope, move || run(lane)))).collect();
            // A lane that gets no thread runs on this one.
            others.into_iter().fold(run(0), |so_far, (lane, started)| match started {
                Ok(thread) => so_far.and(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
                Err(_) => so_far.and_then(|()| run(lane)),
            })
        });
        queued.and(stream.synchronize())
    }
}
