//! The caller's arrays, which move between the host and a GPU as they are used.

use std::{fmt, marker::PhantomData, ptr, ptr::NonNull, sync::Arc};

use bytemuck::{Pod, TransparentWrapper, cast_slice, cast_slice_mut};

use super::coherence::{BufferBytes, Place};
use super::device_buffer::DeviceBuffer;
use super::host::HostMemory;
use crate::Result;
use crate::device::context::SparseContext;
use crate::device::gpu::Gpu;
use crate::matrix::{MatrixView, SparseIndex, filled};
use crate::numeric::Element;

/// What a [`Buffer`] or a [`DeviceScalar`](crate::DeviceScalar) can hold: an [`Element`], `i32`, `u32`, `i64`, `u64`
/// or `usize`.
pub trait Storable: Plain {}

/// Seals [`Storable`]. No such type has more than 16 bytes, or an alignment above 8.
pub trait Plain: Pod + Send + Sync {}

impl<T: Plain> Storable for T {}
impl<T: Element> Plain for T {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for i64 {}
impl Plain for u64 {}
impl Plain for usize {}

/// An array with a copy on the host, on a GPU or on both, which knows which of them are valid.
///
/// A read moves the contents only if they are not yet where it happens, and a write makes the other copy stale. Solvers
/// take a buffer wherever they take a slice. In a context on the automatic device, a buffer follows a solver to the GPU.
/// Work that is queued on a buffer runs in the order of the calls, on whichever streams, and reading the buffer on the
/// host waits for that work.
///
/// ```
/// let context = sparsefront::SparseContext::new()?;
/// let mut x = context.buffer(&[1.0, 2.0])?;
/// x.as_mut_slice()?[0] = 5.0;
/// x.resize(3)?;
/// assert_eq!(x.as_slice()?, [5.0, 2.0, 0.0]);
/// # Ok::<(), sparsefront::Error>(())
/// ```
pub struct Buffer<T>(pub(super) BufferBytes, PhantomData<T>);

impl SparseContext {
    /// Copies values into a [`Buffer`]. They go to the GPU when something there first reads them.
    pub fn buffer<T: Storable>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(values.len());
        buffer.write(values).map(|()| buffer)
    }

    /// A [`Buffer`] of zeros. It takes memory only where it is used, and fails there if there is too little.
    pub fn zeros<T: Storable>(&self, len: usize) -> Buffer<T> {
        Buffer(BufferBytes::zeros(self, len, size_of::<T>()), PhantomData)
    }

    /// A [`Buffer`] whose copy on the GPU is memory of yours. Dropping it leaves the contents there, and waits.
    ///
    /// While an [adopted](crate::ContextBuilder::adopt) stream is being captured, dropping it can neither upload newer
    /// contents from the host nor wait. Your memory must then outlive the work that was queued before the capture.
    ///
    /// # Safety
    /// The `CUdeviceptr` must be that of `len` elements in this context's CUDA context, which outlive the buffer and
    /// which no other buffer wraps. Your own work on them must be ordered with the current stream, and follow a call of
    /// [`Buffer::device_address`] to read or of [`Buffer::device_address_mut`] to write.
    pub unsafe fn wrap_device<T: Storable>(&self, address: u64, len: usize) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(len);
        // SAFETY: the caller makes the same promise.
        unsafe { buffer.0.wrap_device(address) }.map(|()| buffer)
    }

    /// A [`Buffer`] whose copy on the host is memory of yours. Dropping it leaves the contents there.
    ///
    /// While an [adopted](crate::ContextBuilder::adopt) stream is being captured, dropping it cannot download newer
    /// contents from the GPU. Drop it, or call [`Buffer::as_slice`], before or after the capture.
    ///
    /// # Safety
    /// The elements must be initialized and outlive the buffer, and be used only through it until it is dropped.
    pub unsafe fn wrap_host<T: Storable>(&self, values: NonNull<[T]>) -> Buffer<T> {
        let mut buffer = self.zeros(values.len());
        let bytes = ptr::slice_from_raw_parts_mut(values.as_ptr().cast(), values.len() * size_of::<T>());
        // SAFETY: the caller lends these bytes to the buffer alone, for its whole life.
        buffer.0.wrap_host(unsafe { HostMemory::borrowed(bytes) });
        buffer
    }
}

impl<T: Storable> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.0.len == 0
    }

    /// Whether the host can read it with no transfer.
    pub fn is_on_host(&self) -> bool {
        self.0.is_on_host()
    }

    /// Whether it has a valid copy on a GPU.
    pub fn is_on_gpu(&self) -> bool {
        self.0.is_on_gpu()
    }

    /// The contents, on the host.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.on_host()
    }

    /// The contents, on the host, to be changed.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.0.on_host_mut(true).map(cast_slice_mut)
    }

    /// Replaces the contents by the same number of values from the host.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        self.0.write(cast_slice(values))
    }

    /// Copies the contents out. Unlike [`as_slice`](Self::as_slice), it leaves no copy on the host in the buffer.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        filled(T::zeroed(), self.len()).and_then(|mut values| self.0.read(cast_slice_mut(&mut values)).map(|()| values))
    }

    /// Replaces the contents by those of a buffer of the same length, of any context and device.
    ///
    /// Within a CUDA context the copy is only queued. Between two CUDA contexts it passes through the host.
    pub fn copy_from(&mut self, from: &Self) -> Result<()> {
        self.0.copy_from(&from.0)
    }

    /// Changes the length, keeping the first elements where they are and adding zeros. An error changes nothing.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        self.0.resize(len)
    }

    /// Moves the host's copy to page-locked memory, which crosses the bus faster, and is uploaded with no wait.
    /// With no GPU it does nothing, and on the automatic device it starts CUDA.
    pub fn pin(&mut self) -> Result<()> {
        self.0.pin()
    }

    /// The `CUdeviceptr` of the contents, or `None` if the context has no GPU. On the automatic device it starts CUDA.
    ///
    /// It is for reads that you queue, before the buffer's next use, on the stream that was current when the buffer
    /// was made. The address stays the same until the buffer is resized, but ask again for each use.
    pub fn device_address(&self) -> Result<Option<u64>> {
        self.0.context.open_gpu().map(|gpu| Ok(self.on_gpu(gpu)?.pointer().address())).transpose()
    }

    /// As [`device_address`](Self::device_address), for work that may write too.
    pub fn device_address_mut(&mut self) -> Result<Option<u64>> {
        self.0.context.open_gpu().cloned().map(|gpu| Ok(self.update_on_gpu(&gpu)?.pointer().address())).transpose()
    }
}

impl<T: Pod> Buffer<T> {
    /// Whether the device's copy is, or may be made, in the CUDA context of `gpu`.
    pub(crate) fn reaches(&self, gpu: &Gpu) -> bool {
        self.0.reaches(gpu)
    }

    /// Whether the buffer has ever been on a GPU.
    pub(crate) fn has_moved(&self) -> bool {
        self.0.has_moved()
    }

    /// A copy that is valid already, so that nothing is transferred.
    pub(super) fn valid_copy(&self) -> Result<Place<&[T], &DeviceBuffer<T>>> {
        Ok(match self.0.valid_copy()? {
            Place::Host(bytes) => Place::Host(cast_slice(bytes)),
            Place::Device(bytes) => Place::Device(DeviceBuffer::wrap_ref(bytes)),
        })
    }

    /// The host's copy, for reading.
    pub(crate) fn on_host(&self) -> Result<&[T]> {
        self.0.on_host().map(cast_slice)
    }

    /// The host's copy, with unspecified contents, to be overwritten. The device's copy becomes stale.
    pub(crate) fn replace_on_host(&mut self) -> Result<&mut [T]> {
        self.0.on_host_mut(false).map(cast_slice_mut)
    }

    /// The device's copy, for reads that are queued on the stream of `gpu` while it is borrowed.
    pub(crate) fn on_gpu(&self, gpu: &Arc<Gpu>) -> Result<&DeviceBuffer<T>> {
        self.0.on_gpu(gpu).map(DeviceBuffer::wrap_ref)
    }

    /// The device's copy, for reads and writes on the stream of `gpu`. The host's copy becomes stale.
    pub(crate) fn update_on_gpu(&mut self, gpu: &Arc<Gpu>) -> Result<&mut DeviceBuffer<T>> {
        self.0.on_gpu_mut(gpu, true).map(DeviceBuffer::wrap_mut)
    }

    /// The device's copy, with unspecified contents, to be overwritten. The host's copy becomes stale.
    pub(crate) fn replace_on_gpu(&mut self, gpu: &Arc<Gpu>) -> Result<&mut DeviceBuffer<T>> {
        self.0.on_gpu_mut(gpu, false).map(DeviceBuffer::wrap_mut)
    }
}

impl<'a, T: Element> MatrixView<'a, T> {
    /// As [`csr`](Self::csr), for arrays that may be on a GPU. They are read back once, since validation and ordering
    /// run on the host. Later values for [`Solver::refactor`](crate::Solver::refactor) stay on the GPU.
    pub fn csr_buffers<O: SparseIndex + Storable, I: SparseIndex + Storable>(
        rows: usize,
        cols: usize,
        offsets: &'a Buffer<O>,
        col_indices: &'a Buffer<I>,
        values: &'a Buffer<T>,
    ) -> Result<Self> {
        Ok(Self::csr(rows, cols, offsets.as_slice()?, col_indices.as_slice()?, values.as_slice()?))
    }

    /// As [`csr_buffers`](Self::csr_buffers), for compressed columns.
    pub fn csc_buffers<O: SparseIndex + Storable, I: SparseIndex + Storable>(
        rows: usize,
        cols: usize,
        offsets: &'a Buffer<O>,
        row_indices: &'a Buffer<I>,
        values: &'a Buffer<T>,
    ) -> Result<Self> {
        Ok(Self::csc(rows, cols, offsets.as_slice()?, row_indices.as_slice()?, values.as_slice()?))
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
