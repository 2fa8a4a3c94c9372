//! Pinned host memory, through which copies run at the full speed of the bus.

use std::{ffi::c_void, marker::PhantomData, ptr, slice, sync::Arc};

use bytemuck::Pod;

use super::call::{call, status};
use super::handle::{Owned, log_failure};
use super::memory::{allocated, allocation_bytes};
use super::stream::Event;
use super::{DeviceBuffer, Gpu, Shape};
use crate::{Memory, Result};

/// The size of each half of a [`Staging`]: small enough to stay in the CPU's cache, and about 25 µs on the bus.
const CHUNK_BYTES: usize = 1 << 20;

/// Page-locked memory that knows when the device has finished with it.
pub struct PinnedBuffer<T> {
    memory: Owned<*mut c_void>,
    len: usize,
    /// Follows the last copy that was queued.
    copied: Event,
    /// A copy was queued, but recording `copied` failed.
    unmarked: bool,
    gpu: Arc<Gpu>,
    element: PhantomData<T>,
}

impl<T: Pod> PinnedBuffer<T> {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let (context, bytes) = (gpu.stream.context(), allocation_bytes::<T>(len));
        // SAFETY: `drop` waits for the copies that use the memory before it is freed.
        let memory = unsafe {
            Owned::new(
                context,
                ptr::null_mut(),
                |to| allocated(status!(cuda::cuMemHostAlloc(to, bytes, 0))?, "cuMemHostAlloc", Memory::Pinned, bytes),
                |memory| call!(cuda::cuMemFreeHost(memory)),
            )
        }?;
        // SAFETY: the allocation has this size, and nothing else refers to it yet.
        unsafe { memory.raw().cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { memory, len, copied: Event::new(context)?, unmarked: false, gpu: gpu.clone(), element: PhantomData })
    }

    pub(super) fn start(&self) -> *mut T {
        self.memory.raw().cast()
    }

    pub(super) fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    /// Waits for the last copy, and gives the contents.
    fn settled(&mut self) -> Result<&mut [T]> {
        if self.unmarked { self.gpu.stream.synchronize() } else { self.copied.synchronize() }?;
        self.unmarked = false;
        // SAFETY: the memory is initialized and page-aligned, and no copy can start while `self` is borrowed.
        Ok(unsafe { slice::from_raw_parts_mut(self.memory.raw().cast(), self.len) })
    }

    fn mark(&mut self) -> Result<()> {
        self.copied.record(&self.gpu.stream).inspect_err(|_| self.unmarked = true)
    }

    /// Queues a copy of the first `len` elements into `to`, from position `at` on.
    fn send(&mut self, to: &mut DeviceBuffer<T>, at: usize, len: usize) -> Result<()> {
        debug_assert!(len <= self.len && at + len <= to.len());
        // SAFETY: this file's callers keep within both buffers, each of which waits for the stream when dropped.
        unsafe { self.gpu.stream.copy_in(to.pointer().at(at), self.memory.raw().cast(), len) }?;
        self.mark()
    }

    /// Queues a copy of `len` elements of `from`, from position `at` on.
    fn fetch(&mut self, from: &DeviceBuffer<T>, at: usize, len: usize) -> Result<()> {
        debug_assert!(len <= self.len && at + len <= from.len());
        // SAFETY: as in `send`, and `settled` waits before the host touches the memory.
        unsafe { self.gpu.stream.copy_out(self.memory.raw().cast(), from.pointer().at(at), len) }?;
        self.mark()
    }

    /// Waits for everything queued so far, and gives as much of `from` as fits.
    pub fn read(&mut self, from: &DeviceBuffer<T>) -> Result<&[T]> {
        self.fetch(from, 0, self.len.min(from.len()))?;
        Ok(self.settled()?)
    }
}

impl<T> Drop for PinnedBuffer<T> {
    fn drop(&mut self) {
        log_failure(self.gpu.stream.synchronize());
    }
}

/// Moves columns between the caller's memory and packed columns on the device. The host fills or drains one half
/// while the other is on the bus.
pub struct Staging<T> {
    halves: [PinnedBuffer<T>; 2],
}

impl<T: Pod> Staging<T> {
    /// Staging for transfers of about `usual` elements. Longer ones work too.
    pub fn new(gpu: &Arc<Gpu>, usual: usize) -> Result<Self> {
        let len = usual.clamp(1, CHUNK_BYTES / size_of::<T>());
        Ok(Self { halves: [PinnedBuffer::new(gpu, len)?, PinnedBuffer::new(gpu, len)?] })
    }

    /// Queues the copy. `from` has been read when this returns.
    pub fn upload(&mut self, from: &[T], shape: Shape, to: &mut DeviceBuffer<T>) -> Result<()> {
        let (total, chunk) = (shape.packed_within(to.len())?, self.halves[0].len);
        for (turn, at) in (0..total).step_by(chunk).enumerate() {
            let (half, len) = (&mut self.halves[turn % 2], chunk.min(total - at));
            let pinned = half.settled()?;
            for (packed, strided) in shape.runs(at..at + len) {
                pinned[packed - at..][..strided.len()].copy_from_slice(&from[strided]);
            }
            half.send(to, at, len)?;
        }
        Ok(())
    }

    /// Copies, and waits.
    pub fn download(&mut self, from: &DeviceBuffer<T>, to: &mut [T], shape: Shape) -> Result<()> {
        let (total, chunk) = (shape.packed_within(from.len())?, self.halves[0].len);
        self.halves[0].fetch(from, 0, chunk.min(total))?;
        for (turn, at) in (0..total).step_by(chunk).enumerate() {
            let end = total.min(at + chunk);
            if end < total {
                self.halves[(turn + 1) % 2].fetch(from, end, chunk.min(total - end))?;
            }
            let pinned = self.halves[turn % 2].settled()?;
            for (packed, strided) in shape.runs(at..end) {
                to[strided.clone()].copy_from_slice(&pinned[packed - at..][..strided.len()]);
            }
        }
        Ok(())
    }
}
