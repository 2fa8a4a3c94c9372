//! Calls into the CUDA libraries that turn a missing symbol or a bad status into an error.
//!
//! cudarc loads each symbol on first use and panics if it cannot, so nothing calls its `sys` modules but [`call!`].

use std::fmt::Debug;
use std::sync::OnceLock;

pub use cudarc::{
    cublas::sys as cublas, cusolver::sys as cusolver, cusparse::sys as cusparse, driver::sys as cuda,
    nvrtc::sys as nvrtc,
};

use crate::{Error, Result};

/// What a library function returns. Every library uses 0 for success.
pub trait Status: Debug + Copy {
    fn code(self) -> u32;

    fn check(self, call: &'static str) -> Result<()> {
        if self.code() == 0 { Ok(()) } else { Err(Error::Device { call, cause: format!("{self:?}") }) }
    }
}

impl Status for cuda::CUresult {
    fn code(self) -> u32 {
        self as u32
    }
}

impl Status for nvrtc::nvrtcResult {
    fn code(self) -> u32 {
        self as u32
    }
}

impl Status for cublas::cublasStatus_t {
    fn code(self) -> u32 {
        self as u32
    }
}

impl Status for cusolver::cusolverStatus_t {
    fn code(self) -> u32 {
        self as u32
    }
}

impl Status for cusparse::cusparseStatus_t {
    fn code(self) -> u32 {
        self as u32
    }
}

/// `status!(library::function(arguments))` gives the function's own status, or an error if it cannot be loaded.
/// It must stand in an `unsafe` block.
macro_rules! status {
    ($library:ident :: $function:ident ($($argument:expr),* $(,)?)) => {{
        use $crate::device::call::$library as library;
        static FOUND: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
        $crate::device::call::require(stringify!($library)).and_then(|()| {
            let name = stringify!($function);
            if *FOUND.get_or_init(|| library::culib().get::<*const ()>(name.as_bytes()).is_ok()) {
                Ok(library::$function($($argument),*))
            } else {
                Err($crate::Error::Unavailable(format!("lib{} is too old: it lacks {name}", stringify!($library))))
            }
        })
    }};
}

/// As [`status!`], with a bad status as an error too.
macro_rules! call {
    ($library:ident :: $function:ident $arguments:tt) => {
        $crate::device::call::status!($library::$function $arguments)
            .and_then(|status| $crate::device::call::Status::check(status, stringify!($function)))
    };
}

pub(super) use {call, status};

/// Fails unless the library that [`call!`] knows by this name can be loaded.
pub fn require(library: &str) -> Result<()> {
    static PRESENT: [OnceLock<bool>; 5] = [const { OnceLock::new() }; 5];
    let (known, probe, title): (_, unsafe fn() -> bool, _) = match library {
        "cuda" => (&PRESENT[0], cuda::is_culib_present, "the NVIDIA driver"),
        "nvrtc" => (&PRESENT[1], nvrtc::is_culib_present, "NVRTC"),
        "cublas" => (&PRESENT[2], cublas::is_culib_present, "cuBLAS"),
        "cusolver" => (&PRESENT[4], cusolver::is_culib_present, "cuSOLVER"),
        _ => (&PRESENT[3], cusparse::is_culib_present, "cuSPARSE"),
    };
    // SAFETY: this loads an NVIDIA library by its usual name, whose initializers ask nothing of the caller.
    if *known.get_or_init(|| unsafe { probe() }) {
        return Ok(());
    }
    Err(Error::Unavailable(format!("{title} (lib{library}) is not on the library search path")))
}
