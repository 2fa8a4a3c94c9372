//! The operating system's loader.
//!
//! Loading a library runs its initializers. Those of NVIDIA's libraries ask nothing of the caller, and none is ever unloaded.

pub use platform::*;

#[cfg(unix)]
mod platform {
    use std::ffi::{CStr, OsStr, c_void};
    use std::os::unix::ffi::OsStrExt;
    use std::path::{Path, PathBuf};

    use libloading::{Error, Library, os::unix};

    /// The library of this name, if the process has loaded it.
    pub fn already_loaded(name: &str) -> Option<Library> {
        // SAFETY: with this flag nothing is loaded, so no initializer runs.
        unsafe { unix::Library::open(Some(name), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.ok().map(Library::from)
    }

    /// Loads the file at a path, or searches for a bare name.
    pub fn open(path: &Path) -> Result<Library, Error> {
        // SAFETY: see the module's documentation.
        unsafe { Library::new(path) }
    }

    /// The file of the library that holds this function.
    pub fn path_of(function: *const c_void) -> Option<PathBuf> {
        // SAFETY: zeros are a valid `Dl_info`. The name that `dladdr` gives lasts while the library is loaded.
        unsafe {
            let mut found: libc::Dl_info = std::mem::zeroed();
            let known = libc::dladdr(function, &mut found) != 0 && !found.dli_fname.is_null();
            known.then(|| OsStr::from_bytes(CStr::from_ptr(found.dli_fname).to_bytes()).into())
        }
    }
}

#[cfg(windows)]
mod platform {
    use std::ffi::{OsString, c_void};
    use std::os::windows::ffi::OsStringExt;
    use std::path::{Path, PathBuf};

    use libloading::{Error, Library, os::windows};

    /// `GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS`, with the flag that leaves the count of references as it is.
    const FROM_ADDRESS: u32 = 4 | 2;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GetModuleHandleExW(flags: u32, address: *const c_void, module: *mut *mut c_void) -> i32;
        fn GetModuleFileNameW(module: *mut c_void, name: *mut u16, size: u32) -> u32;
    }

    /// The library of this name, if the process has loaded it.
    pub fn already_loaded(name: &str) -> Option<Library> {
        windows::Library::open_already_loaded(name).ok().map(Library::from)
    }

    /// Loads the file at a path, with what it needs from the same folder, or searches for a bare name.
    pub fn open(path: &Path) -> Result<Library, Error> {
        let flags = if path.is_absolute() { windows::LOAD_WITH_ALTERED_SEARCH_PATH } else { 0 };
        // SAFETY: see the module's documentation.
        unsafe { windows::Library::load_with_flags(path, flags) }.map(Library::from)
    }

    /// The file of the library that holds this function.
    pub fn path_of(function: *const c_void) -> Option<PathBuf> {
        let (mut module, mut name) = (std::ptr::null_mut(), vec![0; 1 << 15]);
        // SAFETY: the first call writes one handle, and the second at most as many characters as it is told.
        let len = unsafe {
            let known = GetModuleHandleExW(FROM_ADDRESS, function, &mut module) != 0;
            known.then(|| GetModuleFileNameW(module, name.as_mut_ptr(), name.len() as u32))?
        };
        Some(OsString::from_wide(&name[..len as usize]).into())
    }
}
