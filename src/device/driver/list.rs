//! Finding GPUs.

use std::ffi::CStr;

use crate::device::loading::functions::{call, cuda};
use crate::device::loading::{Version, load, prefer_cuda};
use crate::{Error, Library, Result};

/// The oldest compute capability that CUDA 13's libraries serve.
pub const OLDEST_FOR_CUDA_13: Version = Version(7, 5);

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
    /// Whether its memory is the host's, as on a Jetson.
    pub integrated: bool,
    /// The newest version of CUDA that the driver supports.
    pub(crate) driver: Version,
    pub(crate) rates: Rates,
}

/// What a GPU can do in a second at its peak clocks, without tensor cores. A rate that the driver does not give is zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rates {
    pub single_flops: u64,
    pub double_flops: u64,
    pub bytes: u64,
}

/// The values of `CUdevice_attribute` that are asked for. The clocks are in kilohertz.
enum Attribute {
    Clock = 13,
    Multiprocessors = 16,
    Integrated = 18,
    MemoryClock = 36,
    BusBits = 37,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    SingleToDoubleRatio = 87,
}

/// Lists the GPUs, without making a context on any. It fails with the reason if the driver or NVRTC cannot be used.
pub fn gpus() -> Result<Vec<GpuInfo>> {
    driver_gpus().and_then(|all| load(Library::Nvrtc).map(|_| all))
}

/// The GPUs, whether or not there is a compiler for them. They and the driver decide which libraries are preferred.
pub fn driver_gpus() -> Result<Vec<GpuInfo>> {
    let (driver, mut count) = (driver_version()?, 0);
    // SAFETY: the driver writes one integer.
    unsafe { call!(cuda::cuInit(0)).and_then(|()| call!(cuda::cuDeviceGetCount(&mut count))) }
        .map_err(|error| Error::Unavailable(format!("the driver found no usable GPU ({error})")))?;
    let all = (0..count as usize).map(|ordinal| describe(ordinal, driver)).collect::<Result<Vec<_>>>()?;
    let needs_12 = |gpu: &GpuInfo| gpu.capability.0 == 7 && gpu.capability.1 < OLDEST_FOR_CUDA_13.1;
    prefer_cuda(if all.iter().any(needs_12) { 12 } else { driver.0 });
    Ok(all)
}

/// The newest version of CUDA that the driver supports.
pub fn driver_version() -> Result<Version> {
    let mut number = 0;
    // SAFETY: the driver writes one integer.
    unsafe { call!(cuda::cuDriverGetVersion(&mut number)) }?;
    Ok(Version(number as u32 / 1000, number as u32 % 1000 / 10))
}

pub fn device_handle(ordinal: usize) -> Result<cuda::CUdevice> {
    let mut device = 0;
    // SAFETY: the driver writes one handle.
    unsafe { call!(cuda::cuDeviceGet(&mut device, ordinal as i32)) }?;
    Ok(device)
}

fn describe(ordinal: usize, driver: Version) -> Result<GpuInfo> {
    let device = device_handle(ordinal)?;
    let attribute = |which: Attribute| {
        let (which, mut value) = (which as i32, 0);
        // SAFETY: the driver writes one integer.
        unsafe { call!(cuda::cuDeviceGetAttribute(&mut value, which, device)) }.map(|()| value as u32)
    };
    let (mut name, mut memory) = ([0u8; 256], 0);
    // SAFETY: the driver writes at most 255 bytes of the name, and one integer.
    unsafe {
        call!(cuda::cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        call!(cuda::cuDeviceTotalMem_v2(&mut memory, device))?;
    }
    let capability = (attribute(Attribute::CapabilityMajor)?, attribute(Attribute::CapabilityMinor)?);
    let multiprocessors = attribute(Attribute::Multiprocessors)?;
    // NVIDIA has deprecated the attributes of the rates, so a later driver may refuse them.
    let rate = |which| match attribute(which) {
        Err(Error::Device { status: Some(cuda::INVALID_VALUE), .. }) => Ok(0),
        given => given.map(u64::from),
    };
    let cores = u64::from(multiprocessors) * if capability <= (8, 0) { 64 } else { 128 };
    let single_flops = 2 * cores * 1000 * rate(Attribute::Clock)?;
    let double_flops = single_flops.checked_div(rate(Attribute::SingleToDoubleRatio)?).unwrap_or(0);
    let bytes = 2 * 1000 * rate(Attribute::MemoryClock)? * rate(Attribute::BusBits)? / 8;
    Ok(GpuInfo {
        ordinal,
        name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned(),
        memory_bytes: memory as u64,
        capability,
        multiprocessors,
        integrated: attribute(Attribute::Integrated)? != 0,
        driver,
        rates: Rates { single_flops, double_flops, bytes },
    })
}
