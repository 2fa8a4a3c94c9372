//! Allocating device and page-locked memory, and copying bytes.

use std::{ffi::c_void, marker::PhantomData, ptr, sync::Arc};

use super::context::{Context, Owned};
use super::manager::{Charge, MemoryManager};
use super::stream::Stream;
use super::sync::lock;
use crate::device::loading::Status;
use crate::device::loading::functions::{call, cuda, status};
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

    /// The bytes of `len` elements, for memory that the host or MPI can reach.
    pub fn bytes(self, len: usize) -> *mut [u8] {
        ptr::slice_from_raw_parts_mut(self.raw(), len * size_of::<T>())
    }

    /// The address as the libraries take it.
    pub fn raw<U>(self) -> *mut U {
        self.0 as *mut U
    }
}

/// Device memory, which is counted by the [`MemoryManager`] unless the caller owns it.
pub struct Allocation {
    memory: Owned<cuda::CUdeviceptr>,
    _charge: Option<Charge>,
}

impl Allocation {
    /// # Safety
    /// The owner must wait for its own stream before it drops the result.
    pub unsafe fn new(stream: &Stream, bytes: usize) -> Result<Self> {
        // SAFETY: freeing is sound once no queued work uses the memory. Every owner waits for its own stream first, and
        // a `Buffer` also for each stream that has read it. Three cases are left, in which this relies on `cuMemFree`
        // itself waiting for the work on all streams of the context:
        //   - an uploaded matrix is read by any stream, but waits only for the stream that uploaded it;
        //   - the source of `DeviceBuffer::copy_from` is read on the destination's stream;
        //   - the owner's wait has failed.
        // The CUDA programming guide says that `cudaMalloc` and `cudaFree` synchronize across all executing streams.
        // The reference of `cuMemFree` promises less: it "may perform implicit synchronization", and performs none for
        // memory from `cuMemAllocAsync` or a pool. So a change to such an allocator needs explicit waits in these cases.
        let allocate = || unsafe {
            Owned::new(
                stream.context(),
                0,
                |to| check_allocation(status!(cuda::cuMemAlloc_v2(to, bytes))?, "cuMemAlloc", Memory::Device, bytes),
                |address| call!(cuda::cuMemFree_v2(address)),
            )
        };
        match MemoryManager::of_gpu(stream.context().ordinal).charge(bytes as u64, allocate) {
            Err(Error::OutOfMemory { memory, needed, free: None }) => {
                Err(Error::OutOfMemory { memory, needed, free: stream.free_bytes().ok() })
            }
            charged => charged.map(|(memory, charge)| Self { memory, _charge: Some(charge) }),
        }
    }

    /// Page-locked host memory, which has the same address for the host and for kernels. It is not counted.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn on_host(stream: &Stream, bytes: usize) -> Result<Self> {
        // SAFETY: the driver writes one pointer, and the caller makes freeing sound.
        let memory = unsafe {
            let allocate = |to: &mut u64| {
                let status = status!(cuda::cuMemHostAlloc(ptr::from_mut(to).cast(), bytes, 0))?;
                check_allocation(status, "cuMemHostAlloc", Memory::Pinned, bytes)
            };
            Owned::new(stream.context(), 0, allocate, |address| call!(cuda::cuMemFreeHost(address as *mut c_void)))
        };
        Ok(Self { memory: memory?, _charge: None })
    }

    /// Memory that belongs to the caller, and is not freed here.
    pub fn borrowed(context: &Arc<Context>, address: u64) -> Self {
        Self { memory: Owned::borrowed(context, address), _charge: None }
    }

    pub fn pointer<T>(&self) -> Pointer<T> {
        Pointer(self.memory.raw(), PhantomData)
    }
}

/// Page-locked host memory, filled with zeros.
///
/// # Safety
/// The copies that use the memory must have been waited for when the result drops.
pub unsafe fn allocate_pinned(context: &Arc<Context>, bytes: usize) -> Result<Owned<*mut c_void>> {
    // SAFETY: the caller makes freeing sound, and the zeros fill exactly the new allocation.
    unsafe {
        let allocate = |to: &mut _| {
            check_allocation(status!(cuda::cuMemHostAlloc(to, bytes, 0))?, "cuMemHostAlloc", Memory::Pinned, bytes)
        };
        Owned::new(context, ptr::null_mut(), allocate, |memory| call!(cuda::cuMemFreeHost(memory)))
            .inspect(|memory| memory.raw().cast::<u8>().write_bytes(0, bytes))
    }
}

fn check_allocation(status: Status, call: &'static str, memory: Memory, bytes: usize) -> Result<()> {
    if status == cuda::OUT_OF_MEMORY {
        return Err(Error::OutOfMemory { memory, needed: bytes as u64, free: None });
    }
    status.check(call)
}

impl Stream {
    /// The device memory that no process holds, and that the [`MemoryManager`]'s limit allows.
    pub fn free_bytes(&self) -> Result<u64> {
        let (_current, mut free) = (self.enter()?, 0);
        // SAFETY: the driver writes two integers.
        unsafe { call!(cuda::cuMemGetInfo_v2(&mut free, &mut 0)) }?;
        Ok(self.allowed_of(free as u64))
    }

    /// As many of these free bytes as the [`MemoryManager`]'s limit allows.
    pub fn allowed_of(&self, free: u64) -> u64 {
        MemoryManager::of_gpu(self.context().ordinal).available().min(free)
    }

    /// Whether the bytes lie in one block of page-locked memory, whoever allocated or registered it.
    pub fn is_pinned(&self, bytes: &[u8]) -> Result<bool> {
        // `CU_POINTER_ATTRIBUTE_MEMORY_TYPE`, `RANGE_START_ADDR` and `RANGE_SIZE`, and `CU_MEMORYTYPE_HOST`.
        const ATTRIBUTES: [i32; 3] = [2, 11, 12];
        const HOST: u32 = 1;
        let (_current, address) = (self.enter()?, bytes.as_ptr().addr() as u64);
        let (mut kind, mut start, mut size) = (0_u32, 0_u64, 0_usize);
        let mut results = [(&raw mut kind).cast(), (&raw mut start).cast(), (&raw mut size).cast()];
        let mut attributes = ATTRIBUTES;
        // SAFETY: each result has the type of its attribute. The driver accepts an address that it does not know.
        unsafe { call!(cuda::cuPointerGetAttributes(3, attributes.as_mut_ptr(), results.as_mut_ptr(), address)) }?;
        Ok(kind == HOST && start <= address && address - start + bytes.len() as u64 <= size as u64)
    }

    /// Queues a copy from the host.
    ///
    /// # Safety
    /// Both ranges must be valid until the copy is done, and the host's must not change before then.
    pub unsafe fn upload(&self, to: Pointer<u8>, from: *const [u8]) -> Result<()> {
        if from.is_empty() {
            return Ok(());
        }
        let _current = self.enter()?;
        lock(&self.context().counters).add_upload(from.len());
        let _turn = self.take_turn();
        // SAFETY: the caller keeps both ranges valid.
        unsafe { call!(cuda::cuMemcpyHtoDAsync_v2(to.0, from.cast(), from.len(), self.raw())) }
    }

    /// Queues a copy from device memory of the context of `origin`, which may be another GPU's.
    ///
    /// # Safety
    /// Both ranges must be valid until the copy is done.
    pub unsafe fn copy<T>(&self, to: Pointer<T>, (origin, from): (&Self, Pointer<T>), len: usize) -> Result<()> {
        let (_current, bytes, [own, other]) =
            (self.enter()?, len * size_of::<T>(), [self, origin].map(|stream| stream.context().raw()));
        let _turn = self.take_turn();
        // SAFETY: the caller keeps both ranges valid.
        unsafe {
            match bytes {
                0 => Ok(()),
                _ if own == other => call!(cuda::cuMemcpyDtoDAsync_v2(to.0, from.0, bytes, self.raw())),
                _ => call!(cuda::cuMemcpyPeerAsync(to.0, own, from.0, other, bytes, self.raw())),
            }
        }
    }

    /// Queues zeroing device memory.
    ///
    /// # Safety
    /// The range must be valid until that is done.
    pub unsafe fn clear<T>(&self, first: Pointer<T>, len: usize) -> Result<()> {
        let (_current, bytes) = (self.enter()?, len * size_of::<T>());
        let _turn = self.take_turn();
        // SAFETY: the caller's promise.
        if bytes == 0 { Ok(()) } else { unsafe { call!(cuda::cuMemsetD8Async(first.0, 0, bytes, self.raw())) } }
    }

    /// Queues a copy to the host.
    ///
    /// # Safety
    /// Both ranges must be valid until the copy is done, and the host's must not be touched before then.
    pub unsafe fn download(&self, to: *mut [u8], from: Pointer<u8>) -> Result<()> {
        if to.is_empty() {
            return Ok(());
        }
        let _current = self.enter()?;
        lock(&self.context().counters).add_download(to.len());
        let _turn = self.take_turn();
        // SAFETY: the caller keeps both ranges valid.
        unsafe { call!(cuda::cuMemcpyDtoHAsync_v2(to.cast(), from.0, to.len(), self.raw())) }
    }
}
