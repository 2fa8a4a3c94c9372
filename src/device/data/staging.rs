//! Page-locked (pinned) host memory, through which copies run at the full speed of the bus.

use std::{ffi::c_void, marker::PhantomData, ptr, sync::Arc};

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::device_buffer::{DeviceBuffer, DeviceBytes, allocation_bytes};
use super::shape::Shape;
use crate::Result;
use crate::device::driver::{Event, Owned, Ring, THREADED_FROM, allocate_pinned};
use crate::device::gpu::Gpu;

/// Page-locked memory that knows when the device has finished with it. Positions and lengths count elements.
pub struct PinnedBytes {
    memory: Owned<*mut c_void>,
    len: usize,
    element_bytes: usize,
    /// Recorded after the last copy that was queued.
    copied: Event,
    /// A copy was queued but recording `copied` failed, so only a wait for the whole stream covers that copy.
    event_is_stale: bool,
    pub gpu: Arc<Gpu>,
}

impl PinnedBytes {
    pub fn new(gpu: &Arc<Gpu>, len: usize, element_bytes: usize) -> Result<Self> {
        let context = gpu.stream.context();
        // SAFETY: `drop` waits for the stream that the copies are queued on before the memory is freed.
        let memory = unsafe { allocate_pinned(context, allocation_bytes(len, element_bytes)) }?;
        Ok(Self { memory, len, element_bytes, copied: Event::new(context)?, event_is_stale: false, gpu: gpu.clone() })
    }

    /// The bytes of the first `len` elements, or of all if there are fewer.
    pub fn first(&self, len: usize) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.memory.raw().cast(), len.min(self.len) * self.element_bytes)
    }

    /// Waits for the last copy, and gives the contents.
    fn wait(&mut self) -> Result<&mut [u8]> {
        if self.event_is_stale { self.gpu.stream.synchronize() } else { self.copied.synchronize() }?;
        self.event_is_stale = false;
        // SAFETY: the memory is initialized, and no copy can start while `self` is borrowed.
        Ok(unsafe { &mut *self.first(self.len) })
    }

    fn record_copy(&mut self) -> Result<()> {
        self.copied.record(&self.gpu.stream).inspect_err(|_| self.event_is_stale = true)
    }

    /// Queues a copy of up to `len` elements of `from`, from position `at` on.
    fn fetch(&mut self, from: &DeviceBytes, at: usize, len: usize) -> Result<()> {
        let to = self.first(len);
        // SAFETY: both ranges are within their arrays, each of which waits for the stream when it is dropped. The host
        // touches the memory only through `wait`.
        unsafe { self.gpu.stream.download(to, from.part(at, to.len())?) }?;
        self.record_copy()
    }
}

impl Drop for PinnedBytes {
    fn drop(&mut self) {
        self.gpu.stream.wait_before_release();
    }
}

/// A small array of results on the device, with the page-locked memory through which the host reads it.
pub struct Readback<T> {
    pub device: DeviceBuffer<T>,
    pinned: PinnedBytes,
}

impl<T: Pod> Readback<T> {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        Ok(Self { device: DeviceBuffer::new(gpu, len)?, pinned: PinnedBytes::new(gpu, len, size_of::<T>())? })
    }

    /// Waits for everything queued so far, and gives the results.
    pub fn read(&mut self) -> Result<&[T]> {
        self.pinned.fetch(&self.device.0, 0, self.device.len())?;
        Ok(cast_slice(self.pinned.wait()?))
    }
}

/// Moves columns between the caller's memory and packed columns on the device.
pub struct Staging<T> {
    ring: Ring,
    gpu: Arc<Gpu>,
    elements: PhantomData<T>,
}

impl<T: Pod> Staging<T> {
    /// Staging for transfers of about `usual` elements. Longer ones work too.
    pub fn new(gpu: &Arc<Gpu>, usual: usize) -> Result<Self> {
        // SAFETY: every transfer is on this stream, which `drop` waits for.
        let ring = unsafe { Ring::new(&gpu.stream, usual.saturating_mul(size_of::<T>())) }?;
        Ok(Self { ring, gpu: gpu.clone(), elements: PhantomData })
    }

    /// Starts the threads that a transfer of `len` elements would otherwise start.
    pub fn start_threads_for(&self, len: usize) {
        if len * size_of::<T>() >= THREADED_FROM {
            self.gpu.copiers.start();
        }
    }

    /// Queues a copy of the columns that `shape` selects in `from`, which has been read when this returns.
    pub fn upload(&mut self, from: &[T], shape: Shape, to: &mut DeviceBuffer<T>) -> Result<()> {
        let (from, runs) = (cast_slice(&from[shape.start.min(from.len())..]), shape.byte_runs(size_of::<T>()));
        shape.packed_within(to.len())?;
        // SAFETY: the buffer has room for the columns, and waits for the stream before it is freed.
        unsafe { self.ring.upload((&self.gpu.stream, &self.gpu.copiers), to.0.pointer(), from, runs) }
    }

    /// Copies into the columns that `shape` selects in `to`, and waits.
    pub fn download(&mut self, from: &DeviceBuffer<T>, to: &mut [T], shape: Shape) -> Result<()> {
        let (start, runs) = (shape.start.min(to.len()), shape.byte_runs(size_of::<T>()));
        shape.packed_within(from.len())?;
        let to = cast_slice_mut(&mut to[start..]);
        // SAFETY: the buffer holds the columns.
        unsafe { self.ring.download((&self.gpu.stream, &self.gpu.copiers), to, from.0.pointer(), runs) }
    }
}

impl<T> Drop for Staging<T> {
    fn drop(&mut self) {
        self.gpu.stream.wait_before_release();
    }
}
