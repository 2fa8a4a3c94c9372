//! Transfers between the caller's memory and a device, at nearly the speed of the bus.
//!
//! Only page-locked (pinned) memory crosses the bus directly. The driver copies any other through its own buffers on the
//! calling thread, which is several times slower. Here a transfer goes in *chunks* through a ring of pinned memory, and several
//! threads fill or drain one chunk while others are on the bus. Only the calling thread calls the driver.

use std::ffi::c_void;
use std::{ops::Range, ptr};

use super::context::Owned;
use super::copiers::Copiers;
use super::memory::{Pointer, allocate_pinned};
use super::stream::{Event, Stream};
use crate::Result;

/// A shorter array, if it is copied only once, does not repay allocating a ring. An estimate.
pub const BULK_FROM: usize = 2 << 20;

/// A shorter transfer is over before other threads have woken. An estimate.
pub const THREADED_FROM: usize = 1 << 20;

/// The size of a ring, and the bounds on that of a chunk. On an H100, rings of 4 to 16 MiB and chunks of up to 1 to 4 MiB
/// were within 10% of each other.
const RING_BYTES: usize = 8 << 20;
const CHUNK_BYTES: [usize; 2] = [256 << 10, 2 << 20];

/// A transfer has this many chunks if their bounds allow it, and a ring holds at most this many.
const CHUNKS: usize = 8;

/// A ring that is large enough has at least this many slots: one is being filled, one sent, one on the bus, and one is spare.
const LEAST_SLOTS: usize = 4;

/// The bytes that a thread copies at a time. On an H100's host, half as many were as fast, and four times as many slower.
const PIECE_BYTES: usize = 32 << 10;

/// Which bytes of an array on the host are transferred: `count` runs of `len` bytes, from the array's start on. On the device
/// they are packed.
#[derive(Clone, Copy)]
pub struct Runs {
    pub len: usize,
    pub stride: usize,
    pub count: usize,
}

impl Runs {
    pub fn whole(len: usize) -> Self {
        Self { len, stride: len, count: 1 }
    }

    fn total(self) -> usize {
        self.len * self.count
    }

    /// The bytes from the start of the first run to the end of the last. There must be a run.
    fn span(self) -> usize {
        self.stride * (self.count - 1) + self.len
    }

    /// Splits a range of the packed bytes into parts that are contiguous in the array. It gives each with its place there.
    fn split(self, packed: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        (packed.start / self.len..packed.end.div_ceil(self.len)).map(move |run| {
            let part = packed.start.max(run * self.len)..packed.end.min((run + 1) * self.len);
            (part.clone(), run * self.stride + part.start - run * self.len)
        })
    }
}

/// How one transfer is divided. Chunk `k` takes slot `k % slots` of the ring.
#[derive(Clone, Copy)]
struct Chunks {
    total: usize,
    bytes: usize,
    slots: usize,
}

impl Chunks {
    fn count(self) -> usize {
        self.total.div_ceil(self.bytes)
    }

    fn range(self, chunk: usize) -> Range<usize> {
        chunk * self.bytes..self.total.min((chunk + 1) * self.bytes)
    }
}

/// A copy between a chunk in the ring and its places in the caller's array.
struct ChunkCopy {
    ring: *mut u8,
    array: *mut u8,
    runs: Runs,
    range: Range<usize>,
    into_ring: bool,
}

// SAFETY: threads only use it to copy different pieces, which do not overlap.
unsafe impl Sync for ChunkCopy {}

impl ChunkCopy {
    /// Makes the copy, and runs `meanwhile` on this thread while others start on it.
    ///
    /// # Safety
    /// The chunk's slot and the array's runs must be valid, and nothing else may use whichever of them is written.
    unsafe fn run(&self, copiers: &Copiers, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        let (Range { start, end }, is_long) = (self.range.clone(), self.runs.total() >= THREADED_FROM);
        let copy = |range: Range<usize>| {
            for (part, at) in self.runs.split(range) {
                // SAFETY: the caller's promise, and each part lies within the slot and within one run.
                unsafe {
                    let (ring, array) = (self.ring.add(part.start - start), self.array.add(at));
                    let (from, to) = if self.into_ring { (array, ring) } else { (ring, array) };
                    if is_long {
                        copy_past_cache(from, to, part.len());
                    } else {
                        to.copy_from_nonoverlapping(from, part.len());
                    }
                }
            }
        };
        if !is_long {
            return meanwhile().map(|()| copy(start..end));
        }
        let piece = |piece: usize| copy(start + piece * PIECE_BYTES..end.min(start + (piece + 1) * PIECE_BYTES));
        copiers.for_each((end - start).div_ceil(PIECE_BYTES), &piece, meanwhile)
    }
}

/// Copies bytes with stores that bypass the cache, so that the CPU neither reads the destination first nor has to give it up
/// to the bus. On an H100's host that raised the speed of an upload from 26 to 40 GB/s.
///
/// # Safety
/// As for [`ptr::copy_nonoverlapping`].
#[cfg(target_arch = "x86_64")]
unsafe fn copy_past_cache(from: *const u8, to: *mut u8, len: usize) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128};
    const LINE: usize = 64;
    // On an H100's host, this was about 5% faster than no prefetch, and as fast as twice the distance.
    const AHEAD: usize = 2048;
    let head = to.align_offset(LINE).min(len);
    let tail = len - (len - head) % LINE;
    // SAFETY: the three parts make up the caller's ranges, each streaming store is aligned, and a prefetch may have any
    // address. The fence orders those stores before whatever this thread does next.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for line in (head..tail).step_by(LINE) {
            _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(line + AHEAD).cast());
            for at in [0, 16, 32, 48].map(|offset| line + offset) {
                _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
            }
        }
        to.add(tail).copy_from_nonoverlapping(from.add(tail), len - tail);
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
use ptr::copy_nonoverlapping as copy_past_cache;

/// Pinned memory through which the transfers of one stream pass.
pub struct Ring {
    memory: Owned<*mut c_void>,
    bytes: usize,
    /// For each slot, the event after the last copy that was queued for it.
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

    fn divide(&self, total: usize) -> Chunks {
        let wanted = total.div_ceil(CHUNKS).next_multiple_of(PIECE_BYTES).clamp(CHUNK_BYTES[0], CHUNK_BYTES[1]);
        let bytes = wanted.min(self.bytes / self.copied.len().min(LEAST_SLOTS));
        Chunks { total, bytes, slots: (self.bytes / bytes).min(self.copied.len()) }
    }

    fn slot(&self, chunks: Chunks, chunk: usize) -> *mut [u8] {
        let first = self.memory.raw().cast::<u8>().wrapping_add(chunk % chunks.slots * chunks.bytes);
        ptr::slice_from_raw_parts_mut(first, chunks.range(chunk).len())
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
        let (from, chunks) = (&from[..runs.span()], self.divide(runs.total()));
        if goes_directly(stream, from, runs)? {
            // SAFETY: the caller vouches for the device's range, and the wait outlasts the copy.
            return unsafe { stream.upload(to, from) }.and_then(|()| stream.synchronize());
        }
        // The last transfer may have had other slots.
        self.last.take().map_or_else(|| stream.synchronize(), |slot| self.copied[slot].synchronize())?;
        // SAFETY: the chunk has been filled, and its slot is next written only after a wait for this event.
        let send = |chunk| unsafe {
            stream.upload(to.at(chunks.range(chunk).start), self.slot(chunks, chunk))?;
            self.copied[chunk % chunks.slots].record(stream)
        };
        // Each chunk is sent while the next is being filled, unless both have the same slot.
        let mut unsent = None;
        for chunk in 0..chunks.count() {
            unsent.take_if(|_| chunks.slots == 1).map_or(Ok(()), send)?;
            if chunk >= chunks.slots {
                self.copied[chunk % chunks.slots].synchronize()?;
            }
            let (ring, array, range) = (self.slot(chunks, chunk).cast(), from.as_ptr().cast_mut(), chunks.range(chunk));
            let (copy, previous) = (ChunkCopy { ring, array, runs, range, into_ring: true }, unsent.replace(chunk));
            // SAFETY: the slot's last copy is done, and the array is only read.
            unsafe { copy.run(copiers, || previous.map_or(Ok(()), send)) }?;
        }
        unsent.map_or(Ok(()), send)?;
        self.last = Some((chunks.count() - 1) % chunks.slots);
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
        let (to, chunks) = (&mut to[..runs.span()], self.divide(runs.total()));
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
            let (ring, array, range) = (self.slot(chunks, chunk).cast(), to.as_mut_ptr(), chunks.range(chunk));
            let copy = ChunkCopy { ring, array, runs, range, into_ring: false };
            // SAFETY: the slot's copy is done, and the array is borrowed exclusively.
            unsafe { copy.run(copiers, || next.map_or(Ok(()), fetch)) }?;
        }
        self.last = Some(0);
        Ok(())
    }
}

/// Whether the runs are one block of pinned memory, and long enough to repay asking the driver and waiting for the copy.
fn goes_directly(stream: &Stream, array: &[u8], runs: Runs) -> Result<bool> {
    Ok(array.len() >= CHUNK_BYTES[0] && array.len() == runs.total() && stream.is_pinned(array)?)
}
