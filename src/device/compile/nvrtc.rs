//! Compiling CUDA C++ with NVRTC, through a cache in memory and one on disk.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char};
use std::ptr;
use std::sync::{Arc, Mutex};

use super::compiler::{Compiler, Target};
use super::disk::{self, fingerprint};
use crate::device::driver::health::log_failure;
use crate::device::driver::sync::{get_or_insert, lock};
use crate::device::loading::Version;
use crate::device::loading::functions::{call, nvrtc, status};
use crate::{Error, Result};

/// The oldest NVRTC whose split compilations have passed the tests on a GPU.
const SPLITS_FROM: Version = Version(13, 0);

/// A program's text and build options.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Source {
    /// The program's name in messages.
    pub main: String,
    pub text: String,
    /// The name and text of every file that can be included. The caller's programs have none.
    pub files: &'static [(&'static str, &'static str)],
    pub options: Vec<String>,
}

impl Source {
    /// Whether the program may include files on disk, whose changes a cache would miss.
    fn reads_files(&self) -> bool {
        self.files.is_empty() && self.options.iter().chain([&self.text]).any(|text| text.contains("include"))
    }
}

/// The compiled program. Threads that ask for the same one wait for a single compilation.
pub fn compile(source: &Source, target: Target) -> Result<Arc<[u8]>> {
    type Entry = Arc<Mutex<Option<Arc<[u8]>>>>;
    static COMPILED: Mutex<BTreeMap<u64, Entry>> = Mutex::new(BTreeMap::new());

    if source.reads_files() {
        return run_nvrtc(source, target).map(Arc::from);
    }
    let key = fingerprint((source, target, Compiler::get()?));
    let entry = lock(&COMPILED).entry(key).or_default().clone();
    let compile = || run_nvrtc(source, target).inspect(|image| disk::write(key, image));
    get_or_insert(&mut lock(&entry), || disk::read(key).map_or_else(compile, Ok).map(Arc::from)).cloned()
}

/// C strings, and the array of pointers to them that NVRTC takes.
struct CStrings {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl CStrings {
    fn new<'a>(texts: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let strings: Result<Vec<_>, _> = texts.into_iter().map(CString::new).collect();
        let strings = strings.map_err(|_| Error::Invalid("a program's text holds a NUL byte".into()))?;
        Ok(Self { pointers: strings.iter().map(|string| string.as_ptr()).collect(), _strings: strings })
    }
}

/// An NVRTC program, which is destroyed when this drops.
struct Compilation(nvrtc::nvrtcProgram);

/// Reads one output of a [`Compilation`], given the functions that write its size and its bytes.
macro_rules! output {
    ($compilation:expr, $get_size:ident, $get:ident) => {{
        let mut size = 0;
        // SAFETY: the program is live, and NVRTC writes one integer.
        unsafe { call!(nvrtc::$get_size($compilation.0, &mut size)) }?;
        let mut bytes = vec![0u8; size];
        // SAFETY: the output has the size that NVRTC gave.
        unsafe { call!(nvrtc::$get($compilation.0, bytes.as_mut_ptr().cast())) }.map(|()| bytes)
    }};
}

impl Drop for Compilation {
    fn drop(&mut self) {
        // SAFETY: the program is live, and destroyed only here.
        log_failure(unsafe { call!(nvrtc::nvrtcDestroyProgram(&mut self.0)) });
    }
}

fn run_nvrtc(source: &Source, Target { capability: (major, minor), is_ptx }: Target) -> Result<Vec<u8>> {
    let architecture = format!("-arch={}_{major}{minor}", if is_ptx { "compute" } else { "sm" });
    // A split compilation optimizes the kernels of one of our programs on all threads.
    let splits = !source.files.is_empty() && Compiler::get()?.version >= SPLITS_FROM;
    let root = CStrings::new([source.text.as_str(), "program.cu"])?;
    let names = CStrings::new(source.files.iter().map(|file| file.0))?;
    let texts = CStrings::new(source.files.iter().map(|file| file.1))?;
    let options = CStrings::new(
        source.options.iter().chain([&architecture]).map(String::as_str).chain(splits.then_some("--split-compile=0")),
    )?;

    let (mut program, files) = (ptr::null_mut(), source.files.len() as i32);
    let (text, name, names, texts) = (root.pointers[0], root.pointers[1], &names.pointers, &texts.pointers);
    // SAFETY: every pointer is to a C string that outlives the call, and both arrays have one for each file.
    unsafe { call!(nvrtc::nvrtcCreateProgram(&mut program, text, name, files, texts.as_ptr(), names.as_ptr())) }?;
    let compilation = Compilation(program);
    let (count, options) = (options.pointers.len() as i32, options.pointers.as_ptr());
    // SAFETY: the program is live, and the options are `count` C strings that outlive the call.
    let status = unsafe { status!(nvrtc::nvrtcCompileProgram(program, count, options)) }?;
    match (status.code, is_ptx) {
        (0, true) => return output!(compilation, nvrtcGetPTXSize, nvrtcGetPTX),
        (0, false) => return output!(compilation, nvrtcGetCUBINSize, nvrtcGetCUBIN),
        _ => {}
    }
    let log = output!(compilation, nvrtcGetProgramLogSize, nvrtcGetProgramLog)?;
    let log = String::from_utf8_lossy(&log).trim_end_matches(['\0', '\n']).to_owned();
    let cause = match status {
        nvrtc::COMPILATION_FAILED | nvrtc::INVALID_OPTION => {
            let error = Error::Build { program: source.main.clone(), log };
            // If one of our own programs does not compile, the caller's input is not to blame.
            if source.files.is_empty() { return Err(error) } else { error.to_string() }
        }
        _ => format!("{} in {}\n{log}", status.name(), source.main),
    };
    Err(Error::Device { call: "nvrtcCompileProgram", cause, status: Some(status) })
}
