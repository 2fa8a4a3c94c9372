//! Arrays in device memory.

use std::{marker::PhantomData, ops::Range, sync::Arc};

use bytemuck::{Pod, TransparentWrapper, cast_slice, cast_slice_mut};

use crate::device::driver::sync::get_or_insert;
use crate::device::driver::{Allocation, Pointer};
use crate::device::gpu::Gpu;
use crate::device::loading::functions::call;
use crate::matrix::filled;
use crate::{Error, Result};

/// A [`DeviceBuffer`] without its element type. Positions and lengths still count elements.
///
/// Clones share the memory, and dropping the last one waits for its stream first.
#[derive(Clone)]
pub struct DeviceBytes {
    memory: Arc<Allocation>,
    len: usize,
    element_bytes: usize,
    pub gpu: Arc<Gpu>,
}

/// The size of an allocation of `len` elements. The driver refuses a size of zero.
pub fn allocation_bytes(len: usize, element_bytes: usize) -> usize {
    len.max(1).saturating_mul(element_bytes)
}

impl DeviceBytes {
    pub fn new(gpu: &Arc<Gpu>, len: usize, element_bytes: usize) -> Result<Self> {
        // SAFETY: `drop` waits for the stream before the memory is freed.
        let allocation = unsafe { Allocation::new(&gpu.stream, allocation_bytes(len, element_bytes)) }?;
        Ok(Self { memory: allocation.into(), len, element_bytes, gpu: gpu.clone() })
    }

    /// # Safety
    /// The address must be that of `len` elements in the GPU's context, which outlive the work on them.
    pub unsafe fn borrowed(gpu: &Arc<Gpu>, address: u64, len: usize, element_bytes: usize) -> Self {
        let allocation = Allocation::borrowed(gpu.stream.context(), address);
        Self { memory: allocation.into(), len, element_bytes, gpu: gpu.clone() }
    }

    pub fn bytes(&self) -> usize {
        self.len * self.element_bytes
    }

    pub fn pointer(&self) -> Pointer<u8> {
        self.memory.pointer()
    }

    /// Replaces the elements from position `at` on, and waits.
    pub fn write_at(&self, at: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: `part` checks the device's range.
        unsafe { self.gpu.write(self.part(at, bytes.len())?, bytes) }
    }

    /// Copies out the elements from position `at` on, and waits.
    pub fn read_at(&self, at: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: `part` checks the device's range.
        unsafe { self.gpu.read(bytes, self.part(at, bytes.len())?) }
    }

    /// The address of element `at`, provided that the array has this many bytes from there on.
    pub fn part(&self, at: usize, bytes: usize) -> Result<Pointer<u8>> {
        let len = bytes / self.element_bytes;
        Error::check_length("elements in a part of a buffer", len, len.min(self.len.saturating_sub(at)))?;
        Ok(self.pointer().at(at * self.element_bytes))
    }

    /// Queues a copy of as many leading elements as both arrays have.
    pub fn copy_start_of(&self, from: &Self) -> Result<()> {
        self.copy_part(0, from, 0, self.bytes().min(from.bytes()))
    }

    /// Queues a copy of this many bytes, from the element `from_at` of the other array to the element `at` of this one.
    fn copy_part(&self, at: usize, from: &Self, from_at: usize, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let (to, origin) = (self.part(at, bytes)?, (&from.gpu.stream, from.part(from_at, bytes)?));
        // SAFETY: both arrays have that many bytes, and `Allocation::new` says why neither is freed while in use.
        unsafe { self.gpu.stream.copy(to, origin, bytes) }
    }

    /// Queues setting every byte to `byte`.
    pub fn fill(&self, byte: u8) -> Result<()> {
        let (stream, bytes) = (&self.gpu.stream, allocation_bytes(self.len, self.element_bytes));
        let _current = stream.enter()?;
        let _turn = stream.take_turn();
        // SAFETY: that is the size of the allocation, and any bytes make a valid `Pod` element.
        unsafe { call!(cuda::cuMemsetD8Async(self.pointer().address(), byte, bytes, stream.raw())) }
    }
}

impl Drop for DeviceBytes {
    fn drop(&mut self) {
        if Arc::strong_count(&self.memory) == 1 {
            self.gpu.stream.wait_before_release();
        }
    }
}

/// An array on a GPU. Its copies are queued on that [`Gpu`]'s stream, and it waits for the stream before it is freed.
#[derive(TransparentWrapper)]
#[repr(transparent)]
#[transparent(DeviceBytes)]
pub struct DeviceBuffer<T>(pub(super) DeviceBytes, PhantomData<T>);

impl<T> DeviceBuffer<T> {
    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.0.gpu
    }

    /// A second owner of the same memory. Whoever writes through one owner must order that with the other's work.
    pub fn share(&self) -> Self {
        Self::wrap(self.0.clone())
    }

    /// As [`share`](Self::share), for another stream of the same context. Each owner must wait for its own work before
    /// it lets go.
    pub fn share_on(&self, gpu: &Arc<Gpu>) -> Self {
        Self::wrap(DeviceBytes { memory: self.0.memory.clone(), gpu: gpu.clone(), ..self.0 })
    }
}

impl<T: Pod> DeviceBuffer<T> {
    /// Allocates `len` elements of unspecified value.
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        DeviceBytes::new(gpu, len, size_of::<T>()).map(Self::wrap)
    }

    pub fn from_slice(gpu: &Arc<Gpu>, values: &[T]) -> Result<Self> {
        Self::new(gpu, values.len()).and_then(|mut buffer| buffer.write(values).map(|()| buffer))
    }

    /// Allocates `len` elements of unspecified value in page-locked host memory. Kernels reach them over the bus. The
    /// host reaches them at the same address, and must not use the methods that copy.
    pub fn in_host_memory(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        // SAFETY: `drop` waits for the stream before the memory is freed.
        let allocation = unsafe { Allocation::on_host(&gpu.stream, allocation_bytes(len, size_of::<T>())) }?;
        Ok(Self::wrap(DeviceBytes { memory: allocation.into(), len, element_bytes: size_of::<T>(), gpu: gpu.clone() }))
    }

    /// As [`in_host_memory`](Self::in_host_memory), with these values.
    pub fn copy_in_host_memory(gpu: &Arc<Gpu>, values: &[T]) -> Result<Self> {
        let buffer = Self::in_host_memory(gpu, values.len())?;
        // SAFETY: the new memory is the host's, and holds that many elements.
        unsafe { buffer.pointer().raw::<T>().copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(buffer)
    }

    /// Some of the elements as an array of their own.
    ///
    /// # Safety
    /// This buffer must outlive the result.
    pub unsafe fn view(&self, part: Range<usize>) -> Result<Self> {
        let address = self.0.part(part.start, part.len() * size_of::<T>())?.address();
        // SAFETY: `part` checks the range, and the caller keeps the memory alive.
        Ok(Self::wrap(unsafe { DeviceBytes::borrowed(self.gpu(), address, part.len(), size_of::<T>()) }))
    }

    /// A buffer for each list.
    pub fn from_slices<const N: usize>(gpu: &Arc<Gpu>, lists: [&Vec<T>; N]) -> Result<[Self; N]> {
        let buffers = lists.into_iter().map(|list| Self::from_slice(gpu, list)).collect::<Result<Vec<_>>>()?;
        Ok(buffers.try_into().unwrap_or_else(|_| unreachable!("there is a buffer for each list")))
    }

    /// The buffer in `kept`, which is replaced by a new one of unspecified value unless it has `len` elements or more.
    pub fn at_least<'a>(kept: &'a mut Option<Self>, gpu: &Arc<Gpu>, len: usize) -> Result<&'a mut Self> {
        kept.take_if(|buffer| buffer.len() < len);
        get_or_insert(kept, || Self::new(gpu, len))
    }

    pub fn len(&self) -> usize {
        self.0.len
    }

    pub fn bytes(&self) -> u64 {
        self.0.bytes() as u64
    }

    pub fn pointer(&self) -> Pointer<T> {
        self.0.pointer().cast()
    }

    /// Replaces the contents, and waits.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        Error::check_length("number of values for the buffer", self.len(), values.len())?;
        self.write_at(0, values)
    }

    /// Replaces the elements from position `at` on, and waits.
    pub fn write_at(&mut self, at: usize, values: &[T]) -> Result<()> {
        self.0.write_at(at, cast_slice(values))
    }

    /// Copies out the elements from position `at` on, and waits.
    pub fn read_at(&self, at: usize, values: &mut [T]) -> Result<()> {
        self.0.read_at(at, cast_slice_mut(values))
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        filled(T::zeroed(), self.len()).and_then(|mut values| self.read_at(0, &mut values).map(|()| values))
    }

    /// Queues a copy of `from`, which must stay unchanged until this buffer's stream has been waited for.
    pub fn copy_from(&mut self, from: &Self) -> Result<()> {
        Error::check_length("number of values for the buffer", self.len(), from.len())?;
        self.0.copy_start_of(&from.0)
    }

    /// As [`copy_from`](Self::copy_from), for a part of `from`, which goes to the elements from position `at` on.
    pub fn copy_part(&mut self, at: usize, from: &Self, part: Range<usize>) -> Result<()> {
        self.0.copy_part(at, &from.0, part.start, part.len() * size_of::<T>())
    }

    /// Queues zeroing a part.
    pub fn clear_part(&mut self, part: Range<usize>) -> Result<()> {
        let bytes = part.len() * size_of::<T>();
        // SAFETY: `part` checks the range, and zeros make a valid `Pod` element.
        unsafe { self.gpu().stream.clear(self.0.part(part.start, bytes)?, bytes) }
    }

    /// A copy that belongs to another stream of the same context, and is queued there.
    pub fn copy_on(&self, gpu: &Arc<Gpu>) -> Result<Self> {
        Self::new(gpu, self.len()).and_then(|mut copy| copy.copy_from(self).map(|()| copy))
    }

    /// Queues setting every byte to `byte`.
    pub fn fill_bytes(&mut self, byte: u8) -> Result<()> {
        self.0.fill(byte)
    }
}

/// The memory that several buffers take together, or that an optional one takes.
pub fn bytes_of<'a, T: Pod>(buffers: impl IntoIterator<Item = &'a DeviceBuffer<T>>) -> u64 {
    buffers.into_iter().map(DeviceBuffer::bytes).sum()
}
