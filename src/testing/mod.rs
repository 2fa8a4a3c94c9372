//! For this package's own tests. It is no part of the API, and changes without notice.

pub use crate::cuda::{Tuning, programs::all_programs};
use crate::device::compile::Compiler;
pub use crate::device::compile::{Target, compile};
use crate::{Options, Result};

/// The major and minor version of NVRTC. Unlike the list of libraries, this loads no other.
pub fn nvrtc_version() -> Result<(u32, u32)> {
    Compiler::get().map(|compiler| (compiler.version.0, compiler.version.1))
}

/// The options with other thresholds between the GPU's algorithms.
pub fn tuned(mut options: Options, tuning: Tuning) -> Options {
    options.tuning = tuning;
    options
}
