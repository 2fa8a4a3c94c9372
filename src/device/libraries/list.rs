//! Which of NVIDIA's libraries this process can use.

use std::path::PathBuf;

use super::cublas::precision_override;
use crate::device::compile::{Compiler, Target};
use crate::device::driver::{driver_gpus, driver_version};
use crate::device::loading::{functions::call, load};
use crate::numeric::Precision;
use crate::{Error, Library, Result};

/// One of NVIDIA's libraries, and whether it can be used.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LibraryInfo {
    /// Which library this is.
    pub library: Library,
    /// Its file, if it has loaded.
    pub path: Option<PathBuf>,
    /// Its version, such as `12.4`. The driver's is the newest version of CUDA that it supports.
    pub version: Option<String>,
    /// Why it cannot be used and what to do about that, or `None` if it can.
    pub obstacle: Option<String>,
}

/// The driver, NVRTC, cuBLAS, cuSPARSE and cuSOLVER. This loads them all, but makes no CUDA context.
///
/// A GPU needs only the first two. Our own kernels stand in for cuBLAS and cuSPARSE, and cuSOLVER serves only
/// [`Engine::Cusolver`](crate::Engine::Cusolver).
pub fn libraries() -> Vec<LibraryInfo> {
    // The GPUs decide which versions are looked for first.
    let gpus = driver_gpus().unwrap_or_default();
    let describe = |library| {
        let (path, version) = (load(library).ok().map(|loaded| loaded.path.clone()), version(library));
        let overridden = || [Precision::Double, Precision::Single].into_iter().find_map(precision_override);
        // NVRTC is of no use if it serves none of the GPUs.
        let refusals = || gpus.iter().map(|gpu| Target::of(gpu).err()).collect::<Option<Vec<_>>>()?.pop();
        let fault = version.clone().err().or_else(|| refusals().filter(|_| library == Library::Nvrtc));
        let obstacle = fault.map(|error| match error {
            // The error's own words would say that all of CUDA is missing.
            Error::Unavailable(cause) => cause,
            other => other.to_string(),
        });
        let obstacle = obstacle.or_else(|| overridden().filter(|_| library == Library::Cublas));
        LibraryInfo { library, path, version: version.ok(), obstacle }
    };
    [Library::Driver, Library::Nvrtc, Library::Cublas, Library::Cusparse, Library::Cusolver].map(describe).into()
}

fn version(library: Library) -> Result<String> {
    let mut parts = [0; 3];
    for (property, part) in (0..).zip(&mut parts) {
        // SAFETY: each function writes one integer. The properties are the major, the minor and the patch number.
        unsafe {
            match library {
                Library::Driver => return Ok(driver_version()?.to_string()),
                Library::Nvrtc => return Ok(Compiler::get()?.version.to_string()),
                Library::Cublas => call!(cublas::cublasGetProperty(property, part))?,
                Library::Cusparse => call!(cusparse::cusparseGetProperty(property, part))?,
                Library::Cusolver => call!(cusolver::cusolverGetProperty(property, part))?,
            }
        }
    }
    Ok(parts.map(|part| part.to_string()).join("."))
}
