//! The programs that are loaded into a context, the caller's and ours alike.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::compiler::Target;
use super::nvrtc::{Source, compile};
use crate::device::driver::sync::lock;
use crate::device::driver::{Context, Kernel, Program};
use crate::device::loading::functions::cuda;
use crate::{Error, Result};

/// The prefix of the names of this crate's own programs.
const OWN: &str = "sparsefront/";

/// A kernel from [`ProgramCache::kernel`]. It keeps its program loaded.
#[derive(Clone)]
pub struct CudaKernel(pub(crate) Kernel);

/// The CUDA programs of a context, by name, from [`SparseContext::programs`](crate::SparseContext::programs).
///
/// All its streams share them. The solvers' own programs are here too, under names that start with `sparsefront/`.
pub struct ProgramCache {
    loaded: Mutex<BTreeMap<String, (Source, Arc<Program>)>>,
    pub(crate) target: Target,
    context: Arc<Context>,
}

impl ProgramCache {
    pub(crate) fn new(context: &Arc<Context>, target: Target) -> Self {
        Self { loaded: Mutex::default(), target, context: context.clone() }
    }

    /// Compiles CUDA C++ with NVRTC's `options` for this GPU, and loads it. Kernels must be `extern "C"`.
    ///
    /// The same text and options compile once, and are found on disk by later processes, unless they include files.
    /// Adding them again does nothing. A failure is [`Error::Build`], with the compiler's log.
    pub fn add(&self, name: &str, text: &str, options: &[&str]) -> Result<()> {
        if name.starts_with(OWN) {
            return Err(Error::Invalid(format!("names of programs that start with '{OWN}' are reserved")));
        }
        let options = options.iter().map(|&option| option.into()).collect();
        self.load(name, &Source { main: name.into(), text: text.into(), files: &[], options }).map(drop)
    }

    /// A kernel of the program with this name.
    pub fn kernel(&self, program: &str, kernel: &str) -> Result<CudaKernel> {
        let found = lock(&self.loaded).get(program).map(|(_, loaded)| loaded.clone());
        let found = found.ok_or_else(|| Error::Invalid(format!("there is no program named '{program}'")))?;
        let missing = || Error::Invalid(format!("program '{program}' has no extern \"C\" kernel named '{kernel}'"));
        match found.kernel(&CString::new(kernel).map_err(|_| missing())?) {
            Err(Error::Device { status, .. }) if status == Some(cuda::NOT_FOUND) => Err(missing()),
            found => found.map(CudaKernel),
        }
    }

    /// Frees the name, and says whether it was taken. Kernels that were handed out go on working.
    pub fn remove(&self, name: &str) -> bool {
        let removed = lock(&self.loaded).remove(name);
        removed.is_some()
    }

    /// The names of all programs, in order.
    pub fn names(&self) -> Vec<String> {
        lock(&self.loaded).keys().cloned().collect()
    }

    /// Loads one of this crate's programs, under a name made from its main file and its options.
    pub(crate) fn load_own(&self, source: &Source) -> Result<Arc<Program>> {
        self.load(&format!("{OWN}{} {}", source.main, source.options.join(" ")), source)
    }

    fn load(&self, name: &str, source: &Source) -> Result<Arc<Program>> {
        let taken = || Error::Invalid(format!("another program is named '{name}': remove it first"));
        let same = |(known, program): &(Source, Arc<Program>)| {
            (known.text == source.text && known.options == source.options).then(|| program.clone()).ok_or_else(taken)
        };
        if let Some(entry) = lock(&self.loaded).get(name) {
            return same(entry);
        }
        let image = compile(source, self.target)?;
        // SAFETY: the image comes from NVRTC, or from a cached file whose fingerprint matched.
        let program = Arc::new(unsafe { Program::load(&self.context, &image) }?);
        same(lock(&self.loaded).entry(name.into()).or_insert((source.clone(), program)))
    }
}

impl fmt::Debug for ProgramCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ProgramCache").field(&self.names()).finish()
    }
}

impl fmt::Debug for CudaKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CudaKernel").finish_non_exhaustive()
    }
}
