//! Keeping a buffer's copies in step, and its streams in order.
//!
//! A shared borrow can only make a stale copy valid, and no reference to a stale copy exists. Making one stale takes
//! an exclusive borrow. The device's copy belongs to the stream that wrote it last. Another stream follows that one
//! before its first read, and follows all readers too before it writes.

use std::sync::Arc;

use bytemuck::Pod;

use super::gpu::{lock, made};
use super::handle::log_failure;
use super::host::HostMemory;
use super::{Buffer, Device, DeviceBuffer, Gpu, Place};
use crate::{Error, Result};

/// If neither copy is valid, nothing has been written yet and the contents are zeros.
#[derive(Default)]
pub struct State {
    pub on_host: bool,
    pub on_device: bool,
    /// A copy from pinned memory may still be queued.
    uploading: bool,
    /// The other streams that have followed the last write, and may have reads queued.
    readers: Vec<Arc<Gpu>>,
}

impl State {
    pub fn valid(on_host: bool, on_device: bool) -> Self {
        Self { on_host, on_device, ..Self::default() }
    }

    fn end_reads(&mut self, writer: &Gpu) -> Result<()> {
        self.readers.iter().try_for_each(|reader| writer.stream.follow(&reader.stream))?;
        self.readers.clear();
        Ok(())
    }
}

impl<T: Pod> Buffer<T> {
    /// Whether the device's copy is, or may be made, where `gpu` can use it.
    pub(crate) fn reaches(&self, gpu: &Gpu) -> bool {
        let home = self.device.get().map(DeviceBuffer::gpu).or(self.context.named_gpu());
        home.map_or(self.context.device() == Device::Auto, |home| home.stream.shares_memory(&gpu.stream))
    }

    /// Whether it has ever been on a GPU.
    pub(crate) fn has_moved(&self) -> bool {
        self.device.get().is_some()
    }

    /// A valid copy, with no transfer.
    pub(super) fn valid_copy(&self) -> Result<Place<&[T], &DeviceBuffer<T>>> {
        let State { on_host, on_device, .. } = *lock(&self.state);
        match self.device.get() {
            Some(device) if on_device && (!on_host || self.wraps_device()) => Ok(Place::Device(device)),
            _ => self.on_host().map(Place::Host),
        }
    }

    pub(crate) fn on_host(&self) -> Result<&[T]> {
        let mut state = lock(&self.state);
        let host = made(&self.host, || HostMemory::zeros(self.len, None))?;
        if let Some(device) = self.device.get().filter(|_| state.on_device && !state.on_host) {
            // SAFETY: the host's copy is stale, so nothing refers to it, and the lock keeps other threads out.
            unsafe { host.fill(|values| device.read_at(0, values)) }?;
            state.uploading = false;
        }
        state.on_host = true;
        Ok(host.as_slice())
    }

    pub(crate) fn update_on_host(&mut self) -> Result<&mut [T]> {
        self.on_host()?;
        self.replace_on_host()
    }

    /// The host's copy, with unspecified contents, as the only valid one.
    pub(crate) fn replace_on_host(&mut self) -> Result<&mut [T]> {
        let mut state = lock(&self.state);
        made(&self.host, || HostMemory::zeros(self.len, None))?;
        if let Some(device) = self.device.get().filter(|_| state.uploading) {
            device.gpu().stream.synchronize()?;
        }
        (state.on_host, state.on_device, state.uploading) = (true, false, false);
        Ok(self.host.get_mut().map_or(&mut [], HostMemory::as_mut_slice))
    }

    /// The device's copy, for reads that are queued on the stream of `gpu` while it is borrowed.
    pub(crate) fn on_gpu(&self, gpu: &Arc<Gpu>) -> Result<&DeviceBuffer<T>> {
        let mut state = lock(&self.state);
        let device = self.allocated(gpu)?;
        let writer = device.gpu();
        if !state.on_device {
            state.end_reads(writer)?;
            match self.host.get().filter(|_| state.on_host) {
                Some(host) if host.pinned_for().is_some() => {
                    state.uploading = true;
                    // SAFETY: both hold `len` elements, and the host's are changed or freed only after a wait.
                    unsafe { writer.stream.copy_in(device.pointer(), host.as_slice().as_ptr(), self.len) }
                }
                Some(host) => device.share().write(host.as_slice()),
                None => device.share().fill_bytes(0),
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

    /// Likewise for reads and writes.
    pub(crate) fn update_on_gpu(&mut self, gpu: &Arc<Gpu>) -> Result<&mut DeviceBuffer<T>> {
        self.on_gpu(gpu)?;
        self.replace_on_gpu(gpu)
    }

    /// The device's copy, with unspecified contents, as the only valid one.
    pub(crate) fn replace_on_gpu(&mut self, gpu: &Arc<Gpu>) -> Result<&mut DeviceBuffer<T>> {
        let mut state = lock(&self.state);
        self.allocated(gpu)?;
        let device = self.device.get_mut().expect("it was just allocated");
        device.move_to(gpu)?;
        state.end_reads(gpu)?;
        (state.on_host, state.on_device) = (false, true);
        Ok(device)
    }

    fn allocated(&self, gpu: &Arc<Gpu>) -> Result<&DeviceBuffer<T>> {
        let device = self.reaches(gpu).then(|| made(&self.device, || DeviceBuffer::new(gpu, self.len)));
        device.unwrap_or_else(|| {
            let (home, ordinal) = (self.context.device(), gpu.info.ordinal);
            Err(Error::Invalid(format!("a buffer of another context ({home}) is out of reach of cuda:{ordinal}")))
        })
    }

    /// Brings memory of the caller's up to date.
    pub(super) fn write_back(&self) -> Result<()> {
        match (self.wrapped, self.device.get()) {
            (Some(Place::Host(())), _) => self.on_host().map(drop),
            (Some(Place::Device(())), Some(device)) => self.on_gpu(device.gpu()).map(drop),
            _ => Ok(()),
        }
    }
}

impl<T> Buffer<T> {
    pub(super) fn wraps_device(&self) -> bool {
        matches!(self.wrapped, Some(Place::Device(())))
    }

    /// Waits for every stream that may have work on it queued.
    pub(super) fn wait(&self) -> Result<()> {
        let state = lock(&self.state);
        let streams = state.readers.iter().chain(self.device.get().map(DeviceBuffer::gpu));
        let mut outcome = Ok(());
        streams.for_each(|gpu| outcome = outcome.clone().and(gpu.stream.synchronize()));
        outcome
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        log_failure((self.finish)(self));
        log_failure(self.wait());
    }
}
