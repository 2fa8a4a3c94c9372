//! Keeping a buffer's two copies in step, and the streams that use it in order.
//!
//! A shared borrow can only make a stale copy valid, and no reference to a stale copy exists. Making a copy stale takes
//! an exclusive borrow. The device's copy belongs to the stream that wrote it last. Another stream waits for that writer
//! before its first read, and for all readers too before it writes.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use super::device_buffer::DeviceBytes;
use super::host::HostMemory;
use crate::device::choice::Device;
use crate::device::context::SparseContext;
use crate::device::driver::health::log_failure;
use crate::device::driver::sync::{get_or_make, lock};
use crate::device::gpu::Gpu;
use crate::{Error, Result};

/// Something that is either on the host or on a GPU.
#[derive(Clone, Copy, PartialEq)]
pub enum Place<Host, Device> {
    Host(Host),
    Device(Device),
}

/// A [`Buffer`](crate::Buffer) without its element type. The methods that both have are documented there.
pub struct BufferBytes {
    pub len: usize,
    element_bytes: usize,
    state: Mutex<State>,
    device: OnceLock<DeviceBytes>,
    host: OnceLock<HostMemory>,
    /// Which copy, if either, is in the caller's memory.
    wrapped: Option<Place<(), ()>>,
    pub context: SparseContext,
}

/// Which copies are valid. If neither is, nothing has been written yet and the contents are zeros.
#[derive(Default)]
struct State {
    on_host: bool,
    on_device: bool,
    /// A copy from pinned memory may still be queued.
    uploading: bool,
    /// The other streams that have waited for the last write, and may have reads queued.
    readers: Vec<Arc<Gpu>>,
}

impl State {
    /// Makes the later work of `writer` wait for the queued reads.
    fn end_reads(&mut self, writer: &Gpu) -> Result<()> {
        self.readers.iter().try_for_each(|reader| writer.stream.follow(&reader.stream))?;
        self.readers.clear();
        Ok(())
    }
}

impl BufferBytes {
    pub fn zeros(context: &SparseContext, len: usize, element_bytes: usize) -> Self {
        let (state, device, host) = Default::default();
        Self { len, element_bytes, state, device, host, wrapped: None, context: context.clone() }
    }

    /// Makes the caller's device memory the valid copy of a new buffer.
    ///
    /// # Safety
    /// As for [`SparseContext::wrap_device`].
    pub unsafe fn wrap_device(&mut self, address: u64) -> Result<()> {
        let (gpu, size) = (self.context.required_gpu()?, self.element_bytes);
        if self.len > 0 && (address == 0 || !address.is_multiple_of(size as u64)) {
            return Err(Error::Invalid(format!("the address {address:#x} is null, or not a multiple of {size}")));
        }
        // SAFETY: the caller's memory outlives the buffer, which waits for the work on it when it drops.
        self.device = unsafe { DeviceBytes::borrowed(gpu, address, self.len, size) }.into();
        (lock(&self.state).on_device, self.wrapped) = (true, Some(Place::Device(())));
        Ok(())
    }

    /// Makes the caller's host memory the valid copy of a new buffer.
    pub fn wrap_host(&mut self, memory: HostMemory) {
        (self.host, lock(&self.state).on_host, self.wrapped) = (memory.into(), true, Some(Place::Host(())));
    }

    pub fn is_on_host(&self) -> bool {
        let state = lock(&self.state);
        state.on_host || !state.on_device
    }

    pub fn is_on_gpu(&self) -> bool {
        lock(&self.state).on_device
    }

    pub fn has_moved(&self) -> bool {
        self.device.get().is_some()
    }

    pub fn reaches(&self, gpu: &Gpu) -> bool {
        let home = self.device.get().map(|device| &device.gpu).or(self.context.named_gpu());
        home.map_or(self.context.device() == Device::Auto, |home| home.stream.shares_memory(&gpu.stream))
    }

    /// A copy that is valid already, so that nothing is transferred.
    pub fn valid_copy(&self) -> Result<Place<&[u8], &DeviceBytes>> {
        let State { on_host, on_device, .. } = *lock(&self.state);
        match self.device.get() {
            Some(device) if on_device && (!on_host || self.wraps_device()) => Ok(Place::Device(device)),
            _ => self.on_host().map(Place::Host),
        }
    }

    pub fn on_host(&self) -> Result<&[u8]> {
        let (mut state, host) = (lock(&self.state), self.allocated_on_host()?);
        if let Some(device) = self.device.get().filter(|_| state.on_device && !state.on_host) {
            // SAFETY: the host's copy is stale, so no slice of it exists, and the lock keeps other threads out.
            device.read_at(0, unsafe { &mut *host.bytes })?;
            state.uploading = false;
        }
        state.on_host = true;
        Ok(host.as_slice())
    }

    /// The host's copy, as the only valid one. Its contents are unspecified unless `keep` is set.
    pub fn on_host_mut(&mut self, keep: bool) -> Result<&mut [u8]> {
        if keep { self.on_host().map(drop) } else { self.allocated_on_host().map(drop) }?;
        let mut state = lock(&self.state);
        if let Some(device) = self.device.get().filter(|_| state.uploading) {
            device.gpu.stream.synchronize()?;
        }
        (state.on_host, state.on_device, state.uploading) = (true, false, false);
        Ok(self.host.get_mut().expect("it was just allocated").as_mut_slice())
    }

    pub fn on_gpu(&self, gpu: &Arc<Gpu>) -> Result<&DeviceBytes> {
        let (mut state, device) = (lock(&self.state), self.allocated_on(gpu)?);
        let writer = &device.gpu;
        if !state.on_device {
            state.end_reads(writer)?;
            match self.host.get().filter(|_| state.on_host) {
                Some(host) if host.pinned_for().is_some() => {
                    state.uploading = true;
                    // SAFETY: both copies have the same size, and the host's is changed or freed only after a wait.
                    unsafe { writer.stream.upload(device.pointer(), host.bytes) }
                }
                Some(host) => device.write_at(0, host.as_slice()),
                None => device.fill(0),
            }?;
            state.on_device = true;
        }
        if !Arc::ptr_eq(writer, gpu) && !state.readers.iter().any(|reader| Arc::ptr_eq(reader, gpu)) {
            gpu.stream.follow(&writer.stream)?;
            state.readers.retain(|reader| !reader.is_retired());
            state.readers.push(gpu.clone());
        }
        Ok(device)
    }

    /// The device's copy, as the only valid one, for writes on the stream of `gpu`. Its contents are unspecified unless
    /// `keep` is set.
    pub fn on_gpu_mut(&mut self, gpu: &Arc<Gpu>, keep: bool) -> Result<&mut DeviceBytes> {
        if !keep {
            // The write that follows would be refused, after the host's copy had been given up for it.
            gpu.stream.context().check_not_captured()?;
        }
        if keep { self.on_gpu(gpu) } else { self.allocated_on(gpu) }?;
        let (mut state, device) = (lock(&self.state), self.device.get_mut().expect("it was just allocated"));
        gpu.stream.follow(&device.gpu.stream)?;
        device.gpu = gpu.clone();
        state.end_reads(gpu)?;
        (state.on_host, state.on_device) = (false, true);
        Ok(device)
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        Error::check_length("number of values for the buffer", self.len, bytes.len() / self.element_bytes)?;
        match self.device.get().filter(|_| self.wraps_device()).map(|device| device.gpu.clone()) {
            Some(gpu) => self.on_gpu_mut(&gpu, false)?.write_at(0, bytes),
            None => self.on_host_mut(false).map(|host| host.copy_from_slice(bytes)),
        }
    }

    /// Copies the contents into `bytes`, which must have the same size, from whichever copy is valid.
    pub fn read(&self, bytes: &mut [u8]) -> Result<()> {
        match self.valid_copy()? {
            Place::Device(device) => return device.read_at(0, bytes),
            Place::Host(host) => bytes.copy_from_slice(host),
        }
        Ok(())
    }

    pub fn copy_from(&mut self, from: &Self) -> Result<()> {
        Error::check_length("number of values for the buffer", self.len, from.len)?;
        let gpu = self.context.started_gpu().filter(|gpu| from.is_on_gpu() && from.reaches(gpu) && self.reaches(gpu));
        match gpu.cloned() {
            Some(gpu) => from.on_gpu(&gpu).and_then(|from| self.on_gpu_mut(&gpu, false)?.copy_start_of(from)),
            None => self.write(from.on_host()?),
        }
    }

    pub fn resize(&mut self, len: usize) -> Result<()> {
        if len == self.len {
            return Ok(());
        }
        if self.wrapped.is_some() {
            return Err(Error::Invalid("a buffer that wraps the caller's memory cannot be resized".into()));
        }
        let mut resized = Self::zeros(&self.context, len, self.element_bytes);
        if let Some(gpu) = self.host.get().and_then(HostMemory::pinned_for) {
            resized.host = HostMemory::zeros(len, self.element_bytes, Some(gpu))?.into();
        }
        let kept = len.min(self.len).saturating_mul(self.element_bytes);
        match self.valid_copy()? {
            Place::Host(host) => resized.on_host_mut(true)?[..kept].copy_from_slice(&host[..kept]),
            Place::Device(device) => resized.on_gpu_mut(&device.gpu, true)?.copy_start_of(device)?,
        }
        *self = resized;
        Ok(())
    }

    pub fn pin(&mut self) -> Result<()> {
        let is_pinned = self.host.get().is_some_and(|host| host.pinned_for().is_some());
        let Some(gpu) = self.context.open_gpu().filter(|_| !is_pinned) else { return Ok(()) };
        if self.wrapped == Some(Place::Host(())) {
            return Err(Error::Invalid("a buffer that wraps the caller's memory cannot be pinned".into()));
        }
        let mut pinned = HostMemory::zeros(self.len, self.element_bytes, Some(gpu))?;
        self.host.get().into_iter().for_each(|host| pinned.as_mut_slice().copy_from_slice(host.as_slice()));
        self.host = pinned.into();
        Ok(())
    }

    fn wraps_device(&self) -> bool {
        self.wrapped == Some(Place::Device(()))
    }

    fn allocated_on_host(&self) -> Result<&HostMemory> {
        get_or_make(&self.host, || HostMemory::zeros(self.len, self.element_bytes, None))
    }

    fn allocated_on(&self, gpu: &Arc<Gpu>) -> Result<&DeviceBytes> {
        if self.reaches(gpu) {
            return get_or_make(&self.device, || DeviceBytes::new(gpu, self.len, self.element_bytes));
        }
        let (home, ordinal) = (self.context.device(), gpu.info.ordinal);
        Err(Error::Invalid(format!("a buffer of another context ({home}) is out of reach of cuda:{ordinal}")))
    }
}

/// Brings the caller's memory up to date, and waits for every stream that may have work on the buffer queued.
impl Drop for BufferBytes {
    fn drop(&mut self) {
        let Some(device) = self.device.get() else { return };
        log_failure(match self.wrapped {
            Some(Place::Host(())) => self.on_host().map(drop),
            Some(Place::Device(())) => self.on_gpu(&device.gpu).map(drop),
            None => Ok(()),
        });
        for gpu in lock(&self.state).readers.iter().chain([&device.gpu]) {
            gpu.stream.wait_before_release();
        }
    }
}

impl fmt::Debug for BufferBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let State { on_host, on_device, .. } = *lock(&self.state);
        let place = ["host", "GPU", "host and the GPU"][usize::from(on_device) + usize::from(on_device && on_host)];
        write!(f, "Buffer({} elements on the {place})", self.len)
    }
}
