//! Transfers between the caller's memory and a device, at nearly the speed of the bus.
//!
//! Only page-locked (pinned) memory crosses the bus directly. The driver copies any other through its own buffers on the
//! calling thread, which is several times slower. Here a transfer goes in *chunks* through a ring of pinned memory, and several
//! threads fill or drain the ring while other chunks are on the bus. Only the calling thread calls the driver.
//!
//! The threads of an upload fill the whole ring, or half of it, without waiting for each other between its chunks. On a busy
//! H100 host, such waits took a fifth of the time.

use std::ffi::c_void;
use std::{ops::Range, ptr};

use super::context::Owned;
use super::copiers::{Copiers, MOST_GROUPS};
use super::host_copy::{HostCopy, PIECE_BYTES, Runs};
use super::memory::{Pointer, allocate_pinned};
use super::stream::{Event, Stream};
use crate::Result;

/// A shorter array, if it is copied only once, does not repay allocating a ring. An estimate.
pub const BULK_FROM: usize = 2 << 20;

/// The size of a ring, and the bounds on that of a chunk. On an H100, rings of 4 to 16 MiB and chunks of up to 1 to 4 MiB
/// were within 10% of each other.
const RING_BYTES: usize = 8 << 20;
const CHUNK_BYTES: [usize; 2] = [256 << 10, 2 << 20];

/// A transfer has this many chunks if their bounds allow it, and a ring holds at most this many.
const CHUNKS: usize = MOST_GROUPS;

// Each chunk of an upload is one group of a job for the threads, and one job may fill the whole ring.
const _: () = assert!(RING_BYTES <= MOST_GROUPS * CHUNK_BYTES[1]);

/// A ring that is large enough holds at least this many chunks, so that some are on the bus while one is being copied.
const LEAST_SLOTS: usize = 4;

/// A division of one transfer. Part `k` takes slot `k % slots` of the ring.
#[derive(Clone, Copy)]
struct Division {
    total: usize,
    bytes: usize,
    slots: usize,
}

impl Division {
    fn count(self) -> usize {
        self.total.div_ceil(self.bytes)
    }

    fn range(self, part: usize) -> Range<usize> {
        part * self.bytes..self.total.min((part + 1) * self.bytes)
    }
}

/// Pinned memory through which the transfers of one stream pass.
pub struct Ring {
    memory: Owned<*mut c_void>,
    bytes: usize,
    /// For each slot, the event after the last copy that was queued for it. A slot holds one chunk of a download, or one
    /// [filling](Self::fillings) of an upload.
    copied: Vec<Event>,
    /// The slot of the last of all copies. It is `None` after a failure, when only the stream itself covers them all.
    last: Option<usize>,
}

impl Ring {
    /// A ring for transfers of about `usual` bytes. Longer ones work too.
    ///
    /// # Safety
    /// Every transfer must be on this stream, which must have been waited for since the last one when the ring drops.
    pub unsafe fn new(stream: &Stream, usual: usize) -> Result<Self> {
        let bytes = usual.clamp(1, RING_BYTES).next_multiple_of(PIECE_BYTES);
        let slots = (bytes / CHUNK_BYTES[0]).clamp(1, CHUNKS);
        let copied = (0..slots).map(|_| Event::new(stream.context())).collect::<Result<_>>()?;
        // SAFETY: the caller waits for the copies before the memory is freed.
        Ok(Self { memory: unsafe { allocate_pinned(stream.context(), bytes) }?, bytes, copied, last: Some(0) })
    }

    /// Divides a transfer into chunks of whole pieces, which cross the bus one at a time.
    fn chunks(&self, total: usize) -> Division {
        let wanted = total.div_ceil(CHUNKS).next_multiple_of(PIECE_BYTES).clamp(CHUNK_BYTES[0], CHUNK_BYTES[1]);
        let bytes = wanted.min(self.bytes / self.copied.len().min(LEAST_SLOTS) / PIECE_BYTES * PIECE_BYTES);
        Division { total, bytes, slots: (self.bytes / bytes).min(self.copied.len()) }
    }

    /// Divides an upload into what the threads fill in one go. That is all of it if it fits the ring. Otherwise it is half
    /// the ring, or the whole of a ring that holds only one chunk.
    fn fillings(&self, total: usize) -> Division {
        let slots = if total <= self.bytes { 1 } else { self.copied.len().min(2) };
        Division { total, bytes: self.bytes / slots, slots }
    }

    fn slot(&self, division: Division, part: usize) -> *mut [u8] {
        let first = self.memory.raw().cast::<u8>().wrapping_add(part % division.slots * division.bytes);
        ptr::slice_from_raw_parts_mut(first, division.range(part).len())
    }

    /// Queues a copy of the runs of `from`, which has been read when this returns.
    ///
    /// # Safety
    /// The device's range must be valid until the copy is done.
    pub unsafe fn upload(
        &mut self,
        (stream, copiers): (&Stream, &Copiers),
        to: Pointer<u8>,
        from: &[u8],
        runs: Runs,
    ) -> Result<()> {
        if runs.total() == 0 {
            return Ok(());
        }
        let (from, fillings) = (&from[..runs.span()], self.fillings(runs.total()));
        if goes_directly(stream, from, runs)? {
            // SAFETY: the caller vouches for the device's range, and the wait outlasts the copy.
            return unsafe { stream.upload(to, from) }.and_then(|()| stream.synchronize());
        }
        // The last transfer may have had other slots.
        self.last.take().map_or_else(|| stream.synchronize(), |slot| self.copied[slot].synchronize())?;
        for filling in 0..fillings.count() {
            let copied = &self.copied[filling % fillings.slots];
            if filling >= fillings.slots {
                copied.synchronize()?;
            }
            let (pinned, range) = (self.slot(fillings, filling).cast::<u8>(), fillings.range(filling));
            // SAFETY: the chunk has been filled, and its slot is next written only after a wait for the event below.
            let send = |chunk: Range<usize>| unsafe {
                let filled = ptr::slice_from_raw_parts(pinned.add(chunk.start - range.start), chunk.len());
                stream.upload(to.at(chunk.start), filled)
            };
            let copy = HostCopy { pinned, array: from.as_ptr().cast_mut(), runs, range: range.clone() };
            // SAFETY: the slot's last copy is done, and the array is only read.
            unsafe { copy.fill(copiers, self.chunks(runs.total()).bytes, send) }?;
            copied.record(stream)?;
        }
        self.last = Some((fillings.count() - 1) % fillings.slots);
        Ok(())
    }

    /// Copies into the runs of `to`, and waits unless they are empty.
    ///
    /// # Safety
    /// The device's range must be valid.
    pub unsafe fn download(
        &mut self,
        (stream, copiers): (&Stream, &Copiers),
        to: &mut [u8],
        from: Pointer<u8>,
        runs: Runs,
    ) -> Result<()> {
        if runs.total() == 0 {
            return Ok(());
        }
        let (to, chunks) = (&mut to[..runs.span()], self.chunks(runs.total()));
        if goes_directly(stream, to, runs)? {
            // SAFETY: the caller vouches for the device's range, and the wait outlasts the copy.
            return unsafe { stream.download(to, from) }.and_then(|()| stream.synchronize());
        }
        self.last = None;
        let fetch = |chunk: usize| {
            // SAFETY: the slot has been drained, and the stream orders this after any earlier copy from it.
            unsafe { stream.download(self.slot(chunks, chunk), from.at(chunks.range(chunk).start)) }?;
            self.copied[chunk % chunks.slots].record(stream)
        };
        // The next chunk is asked for while this one is being drained, in the slot of the one before.
        let ahead = (chunks.slots - 1).min(chunks.count());
        (0..ahead).try_for_each(fetch)?;
        for chunk in 0..chunks.count() {
            let mut next = Some(chunk + ahead).filter(|&next| next < chunks.count());
            next.take_if(|_| ahead == 0).map_or(Ok(()), fetch)?;
            self.copied[chunk % chunks.slots].synchronize()?;
            let (pinned, array, range) = (self.slot(chunks, chunk).cast(), to.as_mut_ptr(), chunks.range(chunk));
            let copy = HostCopy { pinned, array, runs, range };
            // SAFETY: the slot's copy is done, and the array is borrowed exclusively.
            unsafe { copy.drain(copiers, || next.map_or(Ok(()), fetch)) }?;
        }
        self.last = Some(0);
        Ok(())
    }
}

/// Whether the runs are one block of pinned memory, and long enough to repay asking the driver and waiting for the copy.
fn goes_directly(stream: &Stream, array: &[u8], runs: Runs) -> Result<bool> {
    Ok(array.len() >= CHUNK_BYTES[0] && array.len() == runs.total() && stream.is_pinned(array)?)
}
