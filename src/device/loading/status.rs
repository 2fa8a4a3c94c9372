//! What the libraries' functions return.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::{fmt, mem::transmute, ptr};

use super::library::load;
use crate::{Error, Library, LibraryStatus, Result};

/// A status is kept as an integer, since newer libraries add codes. Every library uses 0 for success.
pub type Status = LibraryStatus;

impl Status {
    pub(crate) const fn new(library: Library, code: i32) -> Self {
        Self { library, code }
    }

    /// Turns a failing status of the function `call` into an error.
    pub(crate) fn check(self, call: &'static str) -> Result<()> {
        if self.code == 0 { Ok(()) } else { Err(Error::Device { call, cause: self.name(), status: Some(self) }) }
    }

    /// The name that the library has for it, or else its number.
    pub(crate) fn name(self) -> String {
        self.look_up().unwrap_or_else(|| format!("status {} of {}", self.code, self.library))
    }

    fn look_up(self) -> Option<String> {
        let lookup = match self.library {
            Library::Driver => "cuGetErrorName",
            Library::Nvrtc => "nvrtcGetErrorString",
            Library::Cublas => "cublasGetStatusName",
            Library::Cusparse => "cusparseGetErrorName",
            Library::Cusolver => return None,
        };
        let (lookup, mut name) = (load(self.library).ok()?.find(lookup)?, ptr::null());
        // SAFETY: these are the functions' types, and each gives null or a static C string.
        unsafe {
            if self.library == Library::Driver {
                transmute::<*const c_void, extern "C" fn(c_int, &mut *const c_char) -> c_int>(lookup)(
                    self.code, &mut name,
                );
            } else {
                name = transmute::<*const c_void, extern "C" fn(c_int) -> *const c_char>(lookup)(self.code);
            }
            (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
        }
    }
}

/// A major and a minor number: a version of CUDA, or a compute capability.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
