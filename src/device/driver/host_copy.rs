//! Copies between the caller's array and pinned memory, which a long transfer divides among threads.

use std::ops::Range;

use super::copiers::Copiers;
use crate::Result;

/// A shorter transfer is over before other threads have woken. An estimate.
pub const THREADED_FROM: usize = 1 << 20;

/// The bytes that a thread copies at a time. On an H100's host, half as many were as fast, and four times as many slower.
pub const PIECE_BYTES: usize = 32 << 10;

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

    pub(super) fn total(self) -> usize {
        self.len * self.count
    }

    /// The bytes from the start of the first run to the end of the last. There must be a run.
    pub(super) fn span(self) -> usize {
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

/// A copy between a range of the packed bytes, which is in pinned memory, and its places in the caller's array.
pub struct HostCopy {
    /// Where the range starts in pinned memory.
    pub pinned: *mut u8,
    pub array: *mut u8,
    pub runs: Runs,
    pub range: Range<usize>,
}

// SAFETY: threads only use it to copy different pieces, which do not overlap.
unsafe impl Sync for HostCopy {}

impl HostCopy {
    /// Copies into the pinned memory. This thread gives each chunk to `send`, in order, as soon as it is there. A chunk
    /// has `chunk_bytes`, which must be whole pieces, or fewer if it is the last.
    ///
    /// # Safety
    /// The pinned memory and the array's runs must be valid, and only `send` may use the first meanwhile.
    pub unsafe fn fill(
        &self,
        copiers: &Copiers,
        chunk_bytes: usize,
        send: impl Fn(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        // SAFETY: the caller's promise, and the ranges do not overlap.
        let copy = |range| unsafe { self.copy(range, |pinned, array| (array, pinned)) };
        let chunk = |number| self.part(number, chunk_bytes);
        if !self.is_long() {
            let chunks = (0..self.range.len().div_ceil(chunk_bytes)).map(chunk);
            return chunks.inspect(|range| copy(range.clone())).try_for_each(send);
        }
        let (pieces, piece) = (self.range.len().div_ceil(PIECE_BYTES), |number| copy(self.part(number, PIECE_BYTES)));
        copiers.for_each_in_groups(pieces, chunk_bytes / PIECE_BYTES, &piece, |number| send(chunk(number)))
    }

    /// Copies into the array, and runs `meanwhile` on this thread while others start on that.
    ///
    /// # Safety
    /// The pinned memory and the array's runs must be valid, and nothing else may use those runs meanwhile.
    pub unsafe fn drain(&self, copiers: &Copiers, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: the caller's promise, and the ranges do not overlap.
        let copy = |range| unsafe { self.copy(range, |pinned, array| (pinned, array)) };
        if !self.is_long() {
            return meanwhile().map(|()| copy(self.range.clone()));
        }
        let (pieces, piece) = (self.range.len().div_ceil(PIECE_BYTES), |number| copy(self.part(number, PIECE_BYTES)));
        copiers.for_each(pieces, &piece, meanwhile)
    }

    fn is_long(&self) -> bool {
        self.runs.total() >= THREADED_FROM
    }

    /// One of the parts of the range, if it is cut after every `bytes`.
    fn part(&self, number: usize, bytes: usize) -> Range<usize> {
        self.range.start + number * bytes..self.range.end.min(self.range.start + (number + 1) * bytes)
    }

    /// Copies a part of the range. `direction` orders its two addresses as source and destination.
    ///
    /// # Safety
    /// Both must be valid, and nothing else may use the destination.
    unsafe fn copy(&self, range: Range<usize>, direction: fn(*mut u8, *mut u8) -> (*mut u8, *mut u8)) {
        for (part, at) in self.runs.split(range) {
            // SAFETY: the caller's promise, and each part lies within the range and within one run.
            unsafe {
                let (from, to) = direction(self.pinned.add(part.start - self.range.start), self.array.add(at));
                if self.is_long() {
                    copy_past_cache(from, to, part.len());
                } else {
                    to.copy_from_nonoverlapping(from, part.len());
                }
            }
        }
    }
}

/// Copies bytes with stores that bypass the cache, so that the CPU neither reads the destination first nor has to give it up
/// to the bus. On an H100's host that raised the speed of an upload from 26 to 40 GB/s.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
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
use std::ptr::copy_nonoverlapping as copy_past_cache;
