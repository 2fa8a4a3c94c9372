//! Compiling CUDA C++ at run time, and keeping the results.
//!
//! A file imports only from those before it in this order: `disk`, `compiler`, `nvrtc`, `cache`.

mod cache;
mod compiler;
mod disk;
mod nvrtc;

pub use cache::{CudaKernel, ProgramCache};
pub use compiler::{Compiler, Target};
pub use nvrtc::Source;
#[cfg(feature = "testing")]
pub use nvrtc::compile;
