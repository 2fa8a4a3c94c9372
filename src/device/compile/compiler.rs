//! The NVRTC that was loaded, and the code that it can make for a GPU and a driver.

use std::fs::File;
use std::io::Read;
use std::sync::OnceLock;

use super::disk::fingerprint;
use crate::device::driver::{GpuInfo, OLDEST_FOR_CUDA_13, sync::get_or_make};
use crate::device::loading::functions::call;
use crate::device::loading::{Version, load};
use crate::{Error, Library, Result};

/// The oldest version of CUDA, and the oldest compute capability, that our kernels and calls work with.
const OLDEST_CUDA: Version = Version(12, 0);
const OLDEST_CAPABILITY: Version = Version(7, 0);

/// The headers of a shared library, which hold the id or the time of its build, lie within this many bytes.
const HEADER_BYTES: u64 = 4096;

/// What a program is compiled to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Target {
    /// The compute capability whose instructions it uses.
    pub capability: (u32, u32),
    /// Whether it is PTX, which the driver compiles further for a newer GPU, instead of a CUBIN.
    pub is_ptx: bool,
}

impl Target {
    /// The target for a GPU, or the reason why it cannot be used.
    pub(crate) fn of(gpu: &GpuInfo) -> Result<Self> {
        let capability = Version(gpu.capability.0, gpu.capability.1);
        let refuse = |cause| Error::Unavailable(format!("{}: {cause}", gpu.name));
        Compiler::get()?.target(capability, gpu.driver).map_err(refuse)
    }
}

/// What is known about NVRTC.
#[derive(Hash)]
pub struct Compiler {
    pub version: Version,
    /// The compute capabilities that it compiles for.
    capabilities: Vec<Version>,
    /// A fingerprint of its file, which tells patch releases apart. NVRTC itself gives only the major and minor numbers.
    build: u64,
}

impl Compiler {
    pub fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Compiler> = OnceLock::new();
        get_or_make(&LOADED, || {
            let (mut major, mut minor, mut count) = (0, 0, 0);
            // SAFETY: NVRTC writes the integers, and then as many architectures as it has counted.
            let architectures = unsafe {
                call!(nvrtc::nvrtcVersion(&mut major, &mut minor))?;
                call!(nvrtc::nvrtcGetNumSupportedArchs(&mut count))?;
                let mut all = vec![0; count as usize];
                call!(nvrtc::nvrtcGetSupportedArchs(all.as_mut_ptr())).map(|()| all)?
            };
            let mut header = Vec::new();
            let file = File::open(&load(Library::Nvrtc)?.path);
            let len = file.and_then(|file| (&file).take(HEADER_BYTES).read_to_end(&mut header).and(file.metadata()));
            Ok(Self {
                version: Version(major as u32, minor as u32),
                capabilities: architectures
                    .iter()
                    .map(|&number| Version(number as u32 / 10, number as u32 % 10))
                    .collect(),
                build: fingerprint((header, len.ok().map(|file| file.len()))),
            })
        })
    }

    fn target(&self, capability: Version, driver: Version) -> Result<Target, String> {
        let (version, with_12) = (self.version, "run `pip install nvidia-cuda-nvrtc-cu12`");
        let nearest = self.capabilities.iter().copied().filter(|&known| known <= capability).max();
        let fault = match nearest {
            _ if capability < OLDEST_CAPABILITY => {
                format!("its compute capability is {capability}, and {OLDEST_CAPABILITY} is needed")
            }
            _ if driver < OLDEST_CUDA => {
                format!("the driver is for CUDA {driver}: update it to {OLDEST_CUDA} or later")
            }
            _ if version < OLDEST_CUDA => format!("NVRTC {version} is older than {OLDEST_CUDA}: {with_12}"),
            _ if version.0 > driver.0 => {
                format!("NVRTC {version} is too new for a driver for CUDA {driver}: update the driver, or {with_12}")
            }
            None => format!(
                "its compute capability is {capability}, and NVRTC {version} starts at {}: {with_12}",
                self.capabilities.iter().min().unwrap_or(&OLDEST_FOR_CUDA_13)
            ),
            // Within a major version a driver takes the CUBINs of a later NVRTC, but not its PTX.
            Some(nearest) if nearest < capability && version > driver => format!(
                "NVRTC {version} has only PTX for compute capability {capability}, which a driver for CUDA {driver} \
                 cannot read: update the driver"
            ),
            Some(nearest @ Version(major, minor)) => {
                return Ok(Target { capability: (major, minor), is_ptx: nearest < capability });
            }
        };
        Err(fault)
    }
}
