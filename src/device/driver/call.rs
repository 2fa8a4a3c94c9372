//! Calls into the CUDA libraries that turn a missing symbol or a failing status into an error.
//!
//! cudarc loads each symbol on first use and panics if it cannot, so its `sys` functions are called only through the
//! macros here.

use std::fmt::Debug;
use std::sync::OnceLock;

pub use cudarc::{
    cublas::sys as cublas, cusolver::sys as cusolver, cusparse::sys as cusparse, driver::sys as cuda,
    nvrtc::sys as nvrtc,
};

use crate::{Error, Library, LibraryStatus, Result};

/// What a library function returns. Every library uses 0 for success.
pub trait Status: Debug + Copy {
    fn describe(self) -> LibraryStatus;

    /// Turns a failing status of the function `call` into an error.
    fn check(self, call: &'static str) -> Result<()> {
        match self.describe() {
            LibraryStatus { code: 0, .. } => Ok(()),
            status => Err(Error::Device { call, cause: format!("{self:?}"), status: Some(status) }),
        }
    }
}

macro_rules! impl_status {
    ($status:ty, $library:expr) => {
        impl Status for $status {
            fn describe(self) -> LibraryStatus {
                LibraryStatus { library: $library, code: self as i32 }
            }
        }
    };
}

impl_status!(cuda::CUresult, Library::Driver);
impl_status!(nvrtc::nvrtcResult, Library::Nvrtc);
impl_status!(cublas::cublasStatus_t, Library::Cublas);
impl_status!(cusparse::cusparseStatus_t, Library::Cusparse);
impl_status!(cusolver::cusolverStatus_t, Library::Cusolver);

/// `status!(library::function(arguments))` gives the function's own status, or an error if it cannot be loaded.
/// It must stand in an `unsafe` block.
macro_rules! status {
    ($library:ident :: $function:ident ($($argument:expr),* $(,)?)) => {{
        use $crate::device::driver::call::$library as library;
        static FOUND: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
        $crate::device::driver::call::require(stringify!($library)).and_then(|()| {
            let name = stringify!($function);
            if *FOUND.get_or_init(|| library::culib().get::<*const ()>(name.as_bytes()).is_ok()) {
                Ok(library::$function($($argument),*))
            } else {
                Err($crate::Error::Unavailable(format!("lib{} is too old: it lacks {name}", stringify!($library))))
            }
        })
    }};
}

/// As [`status!`], but a failing status is an error too.
macro_rules! call {
    ($library:ident :: $function:ident $arguments:tt) => {
        $crate::device::driver::call::status!($library::$function $arguments)
            .and_then(|status| $crate::device::driver::call::Status::check(status, stringify!($function)))
    };
}

pub(in crate::device) use {call, status};

/// Fails unless the shared library `lib{name}` can be loaded.
pub fn require(name: &str) -> Result<()> {
    static PRESENT: [OnceLock<bool>; 5] = [const { OnceLock::new() }; 5];
    let (library, is_present): (_, unsafe fn() -> bool) = match name {
        "cuda" => (Library::Driver, cuda::is_culib_present),
        "nvrtc" => (Library::Nvrtc, nvrtc::is_culib_present),
        "cublas" => (Library::Cublas, cublas::is_culib_present),
        "cusolver" => (Library::Cusolver, cusolver::is_culib_present),
        _ => (Library::Cusparse, cusparse::is_culib_present),
    };
    // SAFETY: this loads an NVIDIA library by its usual name, whose initializers ask nothing of the caller.
    if *PRESENT[library as usize].get_or_init(|| unsafe { is_present() }) {
        return Ok(());
    }
    Err(Error::Unavailable(format!("{library} (lib{name}) is not on the library search path")))
}

/// Logs a failure in a destructor, which has no caller to return it to. It says whether the result was a success.
pub fn log_failure(result: Result<()>) -> bool {
    result.inspect_err(|error| tracing::warn!("while releasing the GPU: {error}")).is_ok()
}
