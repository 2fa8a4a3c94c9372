//! Finding GPUs, and what a context holds on the one it uses.

use std::collections::HashMap;
use std::ffi::CStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::call::{call, cuda, require};
use super::handle::Primary;
use super::sparse::SparseHandle;
use super::{Blas, Program, Source, Stream};
use crate::{Error, Result};

/// The oldest compute capability that NVRTC 13 compiles for.
const OLDEST_CAPABILITY: (u32, u32) = (7, 5);

/// A GPU as the driver describes it.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuInfo {
    /// The `N` of `cuda:N`.
    pub ordinal: usize,
    /// The product name.
    pub name: String,
    /// The total memory.
    pub memory_bytes: u64,
    /// The compute capability, major and minor.
    pub capability: (u32, u32),
    /// The number of streaming multiprocessors.
    pub multiprocessors: u32,
}

/// Lists the GPUs, without making a context on any. It fails with the reason if CUDA cannot be used.
pub fn gpus() -> Result<Vec<GpuInfo>> {
    require("cuda")?;
    let mut count = 0;
    // SAFETY: the driver writes one integer.
    unsafe { call!(cuda::cuInit(0)).and_then(|()| call!(cuda::cuDeviceGetCount(&mut count))) }
        .map_err(|error| Error::Unavailable(format!("the driver found no usable GPU ({error})")))?;
    ["nvrtc", "cublas", "cusparse"].into_iter().try_for_each(require)?;
    (0..count as usize).map(describe).collect()
}

fn device_handle(ordinal: usize) -> Result<cuda::CUdevice> {
    let mut device = 0;
    // SAFETY: the driver writes one handle.
    unsafe { call!(cuda::cuDeviceGet(&mut device, ordinal as i32)) }?;
    Ok(device)
}

fn describe(ordinal: usize) -> Result<GpuInfo> {
    use cuda::CUdevice_attribute::*;
    let device = device_handle(ordinal)?;
    let attribute = |which| {
        let mut value = 0;
        // SAFETY: the driver writes one integer.
        unsafe { call!(cuda::cuDeviceGetAttribute(&mut value, which, device)) }.map(|()| value as u32)
    };
    let (mut name, mut memory) = ([0u8; 256], 0);
    // SAFETY: the driver writes at most 255 bytes of the name, and one integer.
    unsafe {
        call!(cuda::cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        call!(cuda::cuDeviceTotalMem_v2(&mut memory, device))?;
    }
    Ok(GpuInfo {
        ordinal,
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
        memory_bytes: memory as u64,
        capability: (
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        multiprocessors: attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
    })
}

/// An opened GPU. Library handles and programs are made on first use, because each takes up to seconds.
///
/// Fields drop in the order written, and the primary context is released with the last object made in it.
pub struct Gpu {
    blas: Mutex<Option<Blas>>,
    sparse: Mutex<Option<SparseHandle>>,
    programs: Mutex<HashMap<Source, Arc<Program>>>,
    /// Orders all work of the context. Side streams exist only inside graphs.
    pub stream: Stream,
    pub info: GpuInfo,
}

impl Gpu {
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let all = gpus()?;
        let Some(info) = all.get(ordinal).cloned() else {
            return Err(Error::Unavailable(format!("there is no cuda:{ordinal}; the number of GPUs is {}", all.len())));
        };
        if info.capability < OLDEST_CAPABILITY {
            let (name, (major, minor)) = (info.name, info.capability);
            return Err(Error::Unavailable(format!("{name} has compute capability {major}.{minor}; 7.5 is needed")));
        }
        let stream = Stream::new(&Primary::retain(device_handle(ordinal)?)?)?;
        Ok(Arc::new(Self { blas: None.into(), sparse: None.into(), programs: Mutex::default(), stream, info }))
    }

    /// The program, compiled and loaded if it is not yet.
    pub fn program(&self, source: &Source) -> Result<Arc<Program>> {
        if let Some(program) = lock(&self.programs).get(source) {
            return Ok(program.clone());
        }
        let program = Arc::new(Program::load(self, source)?);
        Ok(lock(&self.programs).entry(source.clone()).or_insert(program).clone())
    }

    /// The device memory that no process holds.
    pub fn free_bytes(&self) -> Result<usize> {
        let (_current, mut free) = (self.stream.enter()?, 0);
        // SAFETY: the driver writes two integers.
        unsafe { call!(cuda::cuMemGetInfo_v2(&mut free, &mut 0)) }?;
        Ok(free)
    }

    pub fn with_blas<R>(&self, work: impl FnOnce(&mut Blas) -> Result<R>) -> Result<R> {
        with_handle(&self.blas, || Blas::new(&self.stream), work)
    }

    pub(super) fn with_sparse<R>(&self, work: impl FnOnce(&mut SparseHandle) -> Result<R>) -> Result<R> {
        with_handle(&self.sparse, || SparseHandle::new(&self.stream), work)
    }
}

fn with_handle<H, R>(
    slot: &Mutex<Option<H>>,
    create: impl FnOnce() -> Result<H>,
    work: impl FnOnce(&mut H) -> Result<R>,
) -> Result<R> {
    let mut slot = lock(slot);
    let handle = slot.take().map_or_else(create, Ok)?;
    work(slot.insert(handle))
}

/// Locks a cache, whose contents stay valid even if a thread panicked while holding it.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
