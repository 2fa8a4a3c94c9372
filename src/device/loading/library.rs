//! Loading each library once, on first use.

use std::error::Error as _;
use std::ffi::c_void;
use std::path::{self, Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::{places, system};
use crate::{Error, Library, Result};

/// The major versions of CUDA whose libraries serve.
const MAJORS: [u32; 2] = [13, 12];

/// The folders that the program has named.
static NAMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// The newest major version that the driver and the GPUs can use, once that is known.
static NEWEST: OnceLock<u32> = OnceLock::new();

/// A library that stays loaded for the life of the process.
pub struct Loaded {
    library: libloading::Library,
    pub path: PathBuf,
}

impl Loaded {
    /// The address of a function. The name is copied unless it ends with a null character.
    pub fn find(&self, name: &str) -> Option<*const c_void> {
        // SAFETY: the symbol is taken only as an address.
        unsafe { self.library.get::<*const c_void>(name) }.ok().map(|symbol| *symbol)
    }
}

/// Makes this crate look for NVIDIA's libraries in a folder before it looks in the usual places. The folder may also be
/// that of a CUDA toolkit, of a Python or conda environment, or of Python packages.
///
/// Each library is looked for once, when it is first needed, so call this before anything uses a GPU. A library that the
/// process has loaded already is always preferred.
pub fn look_in(folder: impl Into<PathBuf>) {
    NAMED.lock().unwrap_or_else(PoisonError::into_inner).push(folder.into());
}

/// Makes the search pass over the libraries of any later major version of CUDA.
pub fn prefer_cuda(newest: u32) {
    NEWEST.get_or_init(|| newest);
}

/// The library, or why it could not be loaded and what to install.
pub fn load(library: Library) -> Result<&'static Loaded> {
    static ALL: [OnceLock<Result<Loaded, String>>; 5] = [const { OnceLock::new() }; 5];
    ALL[library as usize].get_or_init(|| search(library)).as_ref().map_err(|cause| Error::Unavailable(cause.clone()))
}

fn search(library: Library) -> Result<Loaded, String> {
    let (suitable, too_new): (Vec<u32>, _) = MAJORS.iter().partition(|&major| NEWEST.get().is_none_or(|n| major <= n));
    let mut search = Search { library, fault: None };
    let unversioned = || libloading::library_filename(places::stem(library));
    // An NVRTC that is too new is still loaded, so that the error can name its version.
    let found = search.find(&suitable).or_else(|| search.find(if library == Library::Nvrtc { &too_new } else { &[] }));
    let Some(found) = found.or_else(|| search.try_open(Path::new(&unversioned()))) else {
        return Err(search.explain(suitable.first().copied().unwrap_or(12)));
    };
    let mut loaded = Loaded { library: found, path: PathBuf::new() };
    let function = match library {
        Library::Driver => "cuInit",
        Library::Nvrtc => "nvrtcVersion",
        Library::Cublas => "cublasCreate_v2",
        Library::Cusparse => "cusparseCreate",
        Library::Cusolver => "cusolverSpCreate",
    };
    loaded.path = loaded.find(function).and_then(system::path_of).unwrap_or_default();
    if let (Library::Nvrtc, Some(folder)) = (library, loaded.path.parent()) {
        // NVRTC loads its built-in functions by a bare name, which the system finds only if they are loaded already.
        let start = if cfg!(windows) { "nvrtc-builtins64_" } else { "libnvrtc-builtins.so." };
        places::entries(folder, start).iter().for_each(|path| std::mem::forget(system::open(path)));
    }
    Ok(loaded)
}

/// The search for one library.
struct Search {
    library: Library,
    /// What was wrong with the first file that is there but does not serve.
    fault: Option<String>,
}

impl Search {
    /// Tries what the process has loaded, the named folders, the system's search path, and the usual folders.
    fn find(&mut self, majors: &[u32]) -> Option<libloading::Library> {
        let names: Vec<_> = majors.iter().map(|&major| places::file_name(self.library, major, cfg!(windows))).collect();
        let named = [NAMED.lock().unwrap_or_else(PoisonError::into_inner).clone(), places::named()].concat();
        let found = names.iter().find_map(|name| self.unless_too_new(system::already_loaded(name)?));
        let found = found.or_else(|| self.find_below(&named, &names));
        let found = found.or_else(|| names.iter().find_map(|name| self.try_open(Path::new(name))));
        found.or_else(|| self.find_below(&places::usual(), &names))
    }

    fn find_below(&mut self, roots: &[PathBuf], names: &[String]) -> Option<libloading::Library> {
        let folders = roots.iter().flat_map(|root| places::folders(root));
        let paths = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        paths.filter(|path| path.exists()).flat_map(path::absolute).find_map(|path| self.try_open(&path))
    }

    fn try_open(&mut self, path: &Path) -> Option<libloading::Library> {
        let keep = |error: libloading::Error| {
            let said = error.source().map_or_else(|| error.to_string(), ToString::to_string);
            // For a name that is simply not there, the system's message begins with that name, or does not have it.
            let absent = !path.is_absolute() && (cfg!(windows) || said.starts_with(&*path.to_string_lossy()));
            self.fault = self.fault.take().or((!absent).then_some(said));
        };
        let opened = system::open(path).map_err(keep).ok()?;
        self.unless_too_new(opened)
    }

    /// Passes over a maths library of CUDA 13 where only 12 serves. The name of the file does not always tell.
    fn unless_too_new(&mut self, found: libloading::Library) -> Option<libloading::Library> {
        let (function, first_of_13) = match self.library {
            _ if NEWEST.get().is_none_or(|&newest| newest >= 13) => return Some(found),
            Library::Driver | Library::Nvrtc => return Some(found),
            Library::Cublas => ("cublasGetProperty", [13, 0]),
            Library::Cusparse => ("cusparseGetProperty", [12, 6]),
            Library::Cusolver => ("cusolverGetProperty", [12, 0]),
        };
        let mut version = [0; 2];
        // SAFETY: this is the function's type. It writes the major number for property 0, and the minor for 1.
        let get = unsafe { found.get::<extern "C" fn(i32, &mut i32) -> i32>(function) }.ok()?;
        (0..).zip(&mut version).for_each(|(property, part)| _ = get(property, part));
        if version < first_of_13 {
            return Some(found);
        }
        self.fault.get_or_insert("the copy that was found is for CUDA 13, and the driver or the card needs 12".into());
        None
    }

    fn explain(self, cuda: u32) -> String {
        let (library, name) = (self.library, places::file_name(self.library, cuda, cfg!(windows)));
        let cause = self.fault.map_or("was not found".into(), |said| format!("did not load ({said})"));
        let remedy = match library {
            Library::Driver => "install it, or give the container or the job a GPU".into(),
            _ => format!(
                "run `pip install {}`, or name its folder in {}",
                places::package(library, cuda),
                places::VARIABLE
            ),
        };
        format!("{library} ({name}) {cause}: {remedy}")
    }
}
