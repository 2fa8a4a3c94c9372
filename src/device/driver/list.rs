//! Finding GPUs.

use std::ffi::CStr;

use super::call::{call, cuda, require};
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

impl GpuInfo {
    /// Why our kernels cannot run on this GPU, if they cannot.
    pub(crate) fn shortcoming(&self) -> Option<String> {
        let (name, (major, minor)) = (&self.name, self.capability);
        (self.capability < OLDEST_CAPABILITY)
            .then(|| format!("{name} has compute capability {major}.{minor}; 7.5 is needed"))
    }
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

pub fn device_handle(ordinal: usize) -> Result<cuda::CUdevice> {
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
