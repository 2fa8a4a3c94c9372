//! Device memory.

use std::{marker::PhantomData, sync::Arc};

use bytemuck::Pod;

use super::call::{Status, call, cuda, status};
use super::handle::{Owned, log_failure};
use super::manager::Charge;
use super::{Gpu, MemoryManager, Stream};
use crate::matrix::filled;
use crate::{Error, Memory, Result};

/// An address on the device, laid out as kernels take it. It owns nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Pointer<T>(u64, PhantomData<T>);

impl<T> Pointer<T> {
    pub const NULL: Self = Self(0, PhantomData);

    /// The address `count` elements further on.
    pub fn at(self, count: usize) -> Self {
        Self(self.0 + (count * size_of::<T>()) as u64, PhantomData)
    }

    pub fn cast<U>(self) -> Pointer<U> {
        Pointer(self.0, PhantomData)
    }

    pub fn address(self) -> u64 {
        self.0
    }

    /// The address as the libraries take it.
    pub(super) fn raw<U>(self) -> *mut U {
        self.0 as *mut U
    }
}

/// The size of an allocation of `len` elements. The driver refuses 0.
pub(super) fn allocation_bytes<T>(len: usize) -> usize {
    len.max(1).saturating_mul(size_of::<T>())
}

/// Checks the status of an allocation.
pub(super) fn allocated(status: cuda::CUresult, call: &'static str, memory: Memory, bytes: usize) -> Result<()> {
    if status == cuda::CUresult::CUDA_ERROR_OUT_OF_MEMORY {
        return Err(Error::OutOfMemory { memory, needed: bytes as u64, free: None });
    }
    status.check(call)
}

/// Device memory, with its charge unless the caller owns it.
pub(super) struct Allocation {
    memory: Owned<cuda::CUdeviceptr>,
    _charge: Option<Charge>,
}

impl Allocation {
    /// # Safety
    /// The work that uses the memory must have been waited for when the result drops.
    pub unsafe fn new(stream: &Stream, bytes: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        let allocate = || unsafe {
            Owned::new(
                stream.context(),
                0,
                |address| allocated(status!(cuda::cuMemAlloc_v2(address, bytes))?, "cuMemAlloc", Memory::Device, bytes),
                |address| call!(cuda::cuMemFree_v2(address)),
            )
        };
        let charged = MemoryManager::of_gpu(stream.context().ordinal).charge(bytes as u64, allocate);
        let (memory, charge) = charged.map_err(|mut error| {
            if let Error::OutOfMemory { free: free @ None, .. } = &mut error {
                *free = stream.free_bytes().ok();
            }
            error
        })?;
        Ok(Self { memory, _charge: Some(charge) })
    }

    pub fn pointer<T>(&self) -> Pointer<T> {
        Pointer(self.memory.raw(), PhantomData)
    }
}

/// An array on a GPU, whose own copies run on that GPU's stream. Dropping the last share waits for the stream first.
pub struct DeviceBuffer<T> {
    memory: Arc<Allocation>,
    len: usize,
    gpu: Arc<Gpu>,
    element: PhantomData<T>,
}

impl<T> DeviceBuffer<T> {
    pub fn gpu(&self) -> &Arc<Gpu> {
        &self.gpu
    }

    /// The same memory, which lives until its last share drops. Whoever writes to it must see to the order.
    pub fn share(&self) -> Self {
        Self { memory: self.memory.clone(), len: self.len, gpu: self.gpu.clone(), element: PhantomData }
    }

    /// Hands it to another stream of its CUDA context, after what is queued on this one.
    pub(super) fn move_to(&mut self, gpu: &Arc<Gpu>) -> Result<()> {
        gpu.stream.follow(&self.gpu.stream).map(|()| self.gpu = gpu.clone())
    }
}

impl<T: Pod> DeviceBuffer<T> {
    /// Allocates `len` elements of unspecified value.
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        // SAFETY: `drop` waits for the work that uses the memory before it is freed.
        let memory = unsafe { Allocation::new(&gpu.stream, allocation_bytes::<T>(len)) }?;
        Ok(Self { memory: memory.into(), len, gpu: gpu.clone(), element: PhantomData })
    }

    /// # Safety
    /// The address must be that of `len` elements in the GPU's context, which outlive the work on them.
    pub(super) unsafe fn borrowed(gpu: &Arc<Gpu>, address: u64, len: usize) -> Self {
        let memory = Allocation { memory: Owned::borrowed(gpu.stream.context(), address), _charge: None };
        Self { memory: memory.into(), len, gpu: gpu.clone(), element: PhantomData }
    }

    pub fn from_slice(gpu: &Arc<Gpu>, values: &[T]) -> Result<Self> {
        let mut buffer = Self::new(gpu, values.len())?;
        buffer.write(values)?;
        Ok(buffer)
    }

    /// The buffer in `slot`, which is replaced by a new one, of unspecified value, unless it holds `len` elements.
    pub fn at_least<'a>(slot: &'a mut Option<Self>, gpu: &Arc<Gpu>, len: usize) -> Result<&'a mut Self> {
        let kept = slot.take().filter(|buffer| buffer.len >= len);
        Ok(slot.insert(kept.map_or_else(|| Self::new(gpu, len), Ok)?))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> u64 {
        (self.len * size_of::<T>()) as u64
    }

    pub fn pointer(&self) -> Pointer<T> {
        self.memory.pointer()
    }

    /// Replaces the contents, and waits.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        Error::check_length("number of values for the buffer", self.len, values.len())?;
        self.write_at(0, values)
    }

    /// Replaces the elements from position `at` on, and waits.
    pub fn write_at(&mut self, at: usize, values: &[T]) -> Result<()> {
        // SAFETY: both sides hold that many elements, and the wait below outlasts the copy.
        unsafe { self.gpu.stream.copy_in(self.part(at, values.len())?, values.as_ptr(), values.len()) }?;
        self.gpu.stream.synchronize()
    }

    /// Copies out the elements from position `at` on, and waits.
    pub fn read_at(&self, at: usize, values: &mut [T]) -> Result<()> {
        // SAFETY: both sides hold that many elements, and the wait below outlasts the copy.
        unsafe { self.gpu.stream.copy_out(values.as_mut_ptr(), self.part(at, values.len())?, values.len()) }?;
        self.gpu.stream.synchronize()
    }

    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = filled(T::zeroed(), self.len)?;
        self.read_at(0, &mut values)?;
        Ok(values)
    }

    fn part(&self, at: usize, len: usize) -> Result<Pointer<T>> {
        Error::check_length("elements in a part of a buffer", len, len.min(self.len.saturating_sub(at)))?;
        Ok(self.pointer().at(at))
    }

    /// Queues a copy of `from`, which must stay unchanged until this buffer's stream has been waited for.
    pub fn copy_from(&mut self, from: &Self) -> Result<()> {
        Error::check_length("number of values for the buffer", self.len, from.len)?;
        self.copy_start_of(from)
    }

    /// Likewise for as many elements as both have.
    pub(super) fn copy_start_of(&mut self, from: &Self) -> Result<()> {
        let (stream, bytes) = (&self.gpu.stream, self.bytes().min(from.bytes()) as usize);
        if bytes == 0 {
            return Ok(());
        }
        let _current = stream.enter()?;
        // SAFETY: both buffers hold `bytes` bytes, and the driver frees neither while it is in use.
        unsafe { call!(cuda::cuMemcpyDtoDAsync_v2(self.pointer().0, from.pointer().0, bytes, stream.raw())) }
    }

    /// Queues setting every byte to `byte`.
    pub fn fill_bytes(&mut self, byte: u8) -> Result<()> {
        let (stream, bytes) = (&self.gpu.stream, allocation_bytes::<T>(self.len));
        let _current = stream.enter()?;
        // SAFETY: that is the size of the allocation, and any bytes make a `Pod`.
        unsafe { call!(cuda::cuMemsetD8Async(self.pointer().0, byte, bytes, stream.raw())) }
    }
}

impl<T> Drop for DeviceBuffer<T> {
    fn drop(&mut self) {
        if Arc::strong_count(&self.memory) == 1 {
            log_failure(self.gpu.stream.synchronize());
        }
    }
}

impl Stream {
    /// The device memory that no process holds, and that the limit allows.
    pub fn free_bytes(&self) -> Result<u64> {
        let (_current, mut free) = (self.enter()?, 0);
        // SAFETY: the driver writes two integers.
        unsafe { call!(cuda::cuMemGetInfo_v2(&mut free, &mut 0)) }?;
        Ok(MemoryManager::of_gpu(self.context().ordinal).room().min(free as u64))
    }

    /// Queues a copy of `len` elements from the host.
    ///
    /// # Safety
    /// Both ranges must be valid until the copy is done.
    pub(super) unsafe fn copy_in<T>(&self, to: Pointer<T>, from: *const T, len: usize) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        let _current = self.enter()?;
        self.context().tally.upload(len * size_of::<T>());
        // SAFETY: the caller's promise.
        unsafe { call!(cuda::cuMemcpyHtoDAsync_v2(to.0, from.cast(), len * size_of::<T>(), self.raw())) }
    }

    /// Queues a copy of `len` elements to the host.
    ///
    /// # Safety
    /// Both ranges must be valid until the copy is done, and the host's must not be touched before then.
    pub(super) unsafe fn copy_out<T>(&self, to: *mut T, from: Pointer<T>, len: usize) -> Result<()> {
        if len == 0 {
            return Ok(());
        }
        let _current = self.enter()?;
        self.context().tally.download(len * size_of::<T>());
        // SAFETY: the caller's promise.
        unsafe { call!(cuda::cuMemcpyDtoHAsync_v2(to.cast(), from.0, len * size_of::<T>(), self.raw())) }
    }
}
