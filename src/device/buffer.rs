//! A caller's array, wherever it is needed.

use std::sync::{Mutex, OnceLock};
use std::{fmt, ptr::NonNull};

use super::coherence::State;
use super::gpu::lock;
use super::host::HostMemory;
use super::{DeviceBuffer, Place, SparseContext};
use crate::matrix::{MatrixView, SparseIndex, filled};
use crate::numeric::Element;
use crate::{Error, Result};

/// What a [`Buffer`] or a [`DeviceScalar`](crate::DeviceScalar) can hold: an [`Element`], `i32`, `u32`, `i64`, `u64`
/// or `usize`.
pub trait Storable: Plain {}

/// Seals [`Storable`]. No such type has more than 16 bytes.
pub trait Plain: bytemuck::Pod + Send + Sync {}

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
/// take a buffer wherever they take a slice, and that of an automatic context follows them to the GPU. Work that is
/// queued on it runs in the order of the calls, on whichever streams, and reading it on the host waits for that work.
///
/// ```
/// let context = sparsefront::SparseContext::new()?;
/// let mut x = context.buffer(&[1.0, 2.0])?;
/// x.as_mut_slice()?[0] = 5.0;
/// x.resize(3)?;
/// assert_eq!(x.as_slice()?, [5.0, 2.0, 0.0]);
/// # Ok::<(), sparsefront::Error>(())
/// ```
pub struct Buffer<T> {
    pub(super) len: usize,
    pub(super) state: Mutex<State>,
    pub(super) device: OnceLock<DeviceBuffer<T>>,
    pub(super) host: OnceLock<HostMemory<T>>,
    /// The copy that is in the caller's memory.
    pub(super) wrapped: Option<Place<(), ()>>,
    /// [`Buffer::write_back`], for `drop`, which knows nothing of `T`.
    pub(super) finish: fn(&Self) -> Result<()>,
    pub(super) context: SparseContext,
}

impl SparseContext {
    /// Copies values into a [`Buffer`]. They go to the GPU when something there first reads them.
    pub fn buffer<T: Storable>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = self.zeros(values.len());
        buffer.write(values).map(|()| buffer)
    }

    /// A [`Buffer`] of zeros. It takes memory only where it is used, and fails there if there is too little.
    pub fn zeros<T: Storable>(&self, len: usize) -> Buffer<T> {
        let (state, device, host) = Default::default();
        Buffer { len, state, device, host, wrapped: None, finish: Buffer::write_back, context: self.clone() }
    }

    /// A [`Buffer`] whose copy on the GPU is memory of yours. Dropping it leaves the contents there, and waits.
    ///
    /// # Safety
    /// The `CUdeviceptr` must be that of `len` elements in this context's CUDA context, which outlive the buffer and
    /// which no other buffer wraps. Your own work on them must be ordered with the current stream, and follow a call of
    /// [`Buffer::device_address`] to read or of [`Buffer::device_address_mut`] to write.
    pub unsafe fn wrap_device<T: Storable>(&self, address: u64, len: usize) -> Result<Buffer<T>> {
        let gpu = self.required_gpu()?;
        if len > 0 && (address == 0 || !address.is_multiple_of(size_of::<T>() as u64)) {
            let size = size_of::<T>();
            return Err(Error::Invalid(format!("the address {address:#x} is null, or not a multiple of {size}")));
        }
        let mut buffer = self.zeros(len);
        // SAFETY: the caller's promise, and the buffer waits for the work on it when it drops.
        buffer.device = unsafe { DeviceBuffer::borrowed(gpu, address, len) }.into();
        (buffer.state, buffer.wrapped) = (State::valid(false, true).into(), Some(Place::Device(())));
        Ok(buffer)
    }

    /// A [`Buffer`] whose copy on the host is memory of yours. Dropping it leaves the contents there.
    ///
    /// # Safety
    /// The elements must be initialized and outlive the buffer, and be used only through it until it is dropped.
    pub unsafe fn wrap_host<T: Storable>(&self, values: NonNull<[T]>) -> Buffer<T> {
        let mut buffer = self.zeros(values.len());
        // SAFETY: the caller's promise.
        buffer.host = unsafe { HostMemory::borrowed(values) }.into();
        (buffer.state, buffer.wrapped) = (State::valid(true, false).into(), Some(Place::Host(())));
        buffer
    }
}

impl<T: Storable> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether the host can read it with no transfer.
    pub fn is_on_host(&self) -> bool {
        let state = lock(&self.state);
        state.on_host || !state.on_device
    }

    /// Whether it has a valid copy on a GPU.
    pub fn is_on_gpu(&self) -> bool {
        lock(&self.state).on_device
    }

    /// The contents, on the host.
    pub fn as_slice(&self) -> Result<&[T]> {
        self.on_host()
    }

    /// The contents, on the host, to be changed.
    pub fn as_mut_slice(&mut self) -> Result<&mut [T]> {
        self.update_on_host()
    }

    /// Replaces the contents by as many values from the host.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        Error::check_length("number of values for the buffer", self.len, values.len())?;
        match self.device.get().filter(|_| self.wraps_device()).map(|device| device.gpu().clone()) {
            Some(gpu) => self.replace_on_gpu(&gpu)?.write(values),
            None => self.replace_on_host().map(|host| host.copy_from_slice(values)),
        }
    }

    /// Copies the contents out. Unlike [`as_slice`](Self::as_slice), it leaves no copy on the host in the buffer.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        match self.valid_copy()? {
            Place::Device(device) => device.to_vec(),
            Place::Host(host) => {
                let mut values = filled(T::zeroed(), self.len)?;
                values.copy_from_slice(host);
                Ok(values)
            }
        }
    }

    /// Replaces the contents by those of a buffer as long, of any context and device.
    ///
    /// Within a CUDA context the copy is only queued. Between two it passes through the host.
    pub fn copy_from(&mut self, from: &Self) -> Result<()> {
        Error::check_length("number of values for the buffer", self.len, from.len)?;
        let gpu = self.context.started_gpu().filter(|gpu| from.is_on_gpu() && from.reaches(gpu) && self.reaches(gpu));
        match gpu.cloned() {
            Some(gpu) => from.on_gpu(&gpu).and_then(|from| self.replace_on_gpu(&gpu)?.copy_from(from)),
            None => self.write(from.on_host()?),
        }
    }

    /// Changes the length, keeping the first elements where they are and adding zeros. After an error it is as it was.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        self.check_owned("resized")?;
        let mut resized = self.context.zeros(len);
        if let Some(gpu) = self.host.get().and_then(HostMemory::pinned_for) {
            resized.host = HostMemory::zeros(len, Some(gpu))?.into();
        }
        let kept = len.min(self.len);
        match self.valid_copy()? {
            Place::Host(host) => resized.update_on_host()?[..kept].copy_from_slice(&host[..kept]),
            Place::Device(device) => resized.update_on_gpu(device.gpu())?.copy_start_of(device)?,
        }
        *self = resized;
        Ok(())
    }

    /// Moves the host's copy to page-locked memory, which crosses the bus faster, and is uploaded with no wait.
    /// With no GPU it does nothing, and on the automatic device it starts CUDA.
    pub fn pin(&mut self) -> Result<()> {
        let is_pinned = self.host.get().is_some_and(|host| host.pinned_for().is_some());
        let Some(gpu) = self.context.open_gpu().filter(|_| !is_pinned) else { return Ok(()) };
        if !self.wraps_device() {
            self.check_owned("pinned")?;
        }
        let mut pinned = HostMemory::zeros(self.len, Some(gpu))?;
        self.host.get().into_iter().for_each(|host| pinned.as_mut_slice().copy_from_slice(host.as_slice()));
        self.host = pinned.into();
        Ok(())
    }

    /// The `CUdeviceptr` of the contents, or `None` if the context has no GPU. On the automatic device it starts CUDA.
    ///
    /// It is for reads that you queue, before the buffer's next use, on the stream that was current when the buffer
    /// was made. The address stays the same until the buffer is resized, but ask again for each use.
    pub fn device_address(&self) -> Result<Option<u64>> {
        self.context.open_gpu().map(|gpu| Ok(self.on_gpu(gpu)?.pointer().address())).transpose()
    }

    /// As [`device_address`](Self::device_address), for work that may write too.
    pub fn device_address_mut(&mut self) -> Result<Option<u64>> {
        self.context.open_gpu().cloned().map(|gpu| Ok(self.update_on_gpu(&gpu)?.pointer().address())).transpose()
    }

    fn check_owned(&self, what: &str) -> Result<()> {
        match self.wrapped {
            Some(_) => Err(Error::Invalid(format!("a buffer that wraps the caller's memory cannot be {what}"))),
            None => Ok(()),
        }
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
        let State { on_host, on_device, .. } = *lock(&self.state);
        let place = ["host", "GPU", "host and the GPU"][usize::from(on_device) + usize::from(on_device && on_host)];
        write!(f, "Buffer({} elements on the {place})", self.len)
    }
}
