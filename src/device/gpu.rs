//! What a context holds for each of its streams on a GPU.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use super::compile::{ProgramCache, Source, Target};
use super::driver::health::{check_enabled, note_failure};
use super::driver::sync::{get_or_insert, get_or_make, lock};
use super::driver::{
    Adopted, Allocation, BULK_FROM, Context, Copiers, GpuInfo, Kernel, Owned, Pointer, Program, Ring, Runs, Stream,
};
use super::driver::{device_handle, gpus};
use super::host_memory::FreeMemory;
use crate::device::loading::functions::{cublas, cusparse};
use crate::numeric::Precision;
use crate::{Error, Result};

/// Once a stream holds more of the caller's programs than this, it waits and lets go of them, so that removed ones can
/// be unloaded. The number is an estimate of more than a program launches in turn.
const MOST_HELD_PROGRAMS: usize = 64;

/// A stream on an opened GPU. Library handles and programs are made on first use, because each takes up to seconds.
///
/// Fields drop in the order written, and the CUDA context is released with the last object made in it.
pub struct Gpu {
    pub(super) cublas: Mutex<Option<Owned<cublas::cublasHandle_t>>>,
    pub(super) cusparse: Mutex<Option<Owned<cusparse::cusparseHandle_t>>>,
    /// Device memory that one operation after another uses, with its size in bytes.
    scratch: Mutex<Option<(Allocation, usize)>>,
    /// The pinned memory for long copies of whole arrays, made on first use.
    bulk: Mutex<Option<Ring>>,
    /// The threads for long copies, which all streams of the context share.
    pub(super) copiers: Arc<Copiers>,
    /// The kernels of the vector operations, for each element type.
    vector_kernels: [OnceLock<Vec<Kernel>>; 4],
    /// The caller's programs that may have launches queued.
    held_programs: Mutex<Vec<Arc<Program>>>,
    /// The cache that all streams of the context share.
    pub(super) programs: Arc<ProgramCache>,
    /// No [`SparseContext`](crate::SparseContext) can queue on the stream any more, and all that was queued has run.
    retired: AtomicBool,
    /// All work is queued here. Parallel branches exist only inside graphs.
    pub stream: Stream,
    pub info: GpuInfo,
}

impl Gpu {
    /// A new stream in the device's primary context.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let (info, target) = usable(&gpus()?, ordinal)?;
        let stream = device_handle(ordinal).and_then(|device| Stream::new(&Context::retain(device, ordinal)?));
        Ok(Self::first(stream.inspect_err(|error| note_failure(ordinal, error))?, target, info))
    }

    pub(super) fn adopt(adopted: Adopted) -> Result<Arc<Self>> {
        let (stream, all) = (adopted.handles.stream.cast(), gpus()?);
        // SAFETY: the handles of an `Adopted` belong together, and their owner or the caller keeps them valid.
        let stream = unsafe { Stream::adopt(&Context::adopt(adopted)?, stream) };
        let (info, target) = usable(&all, stream.context().ordinal)?;
        Ok(Self::first(stream, target, info))
    }

    /// Another stream of the same context.
    pub fn sibling(&self) -> Result<Arc<Self>> {
        Ok(Self::new(
            Stream::new(self.stream.context())?,
            self.programs.clone(),
            self.copiers.clone(),
            self.info.clone(),
        ))
    }

    /// The first stream of a context, which makes the cache of programs.
    fn first(stream: Stream, target: Target, info: GpuInfo) -> Arc<Self> {
        let programs = ProgramCache::new(stream.context(), target).into();
        Self::new(stream, programs, Arc::default(), info)
    }

    fn new(stream: Stream, programs: Arc<ProgramCache>, copiers: Arc<Copiers>, info: GpuInfo) -> Arc<Self> {
        Arc::new(Self {
            cublas: None.into(),
            cusparse: None.into(),
            scratch: None.into(),
            bulk: None.into(),
            copiers,
            vector_kernels: Default::default(),
            held_programs: Mutex::default(),
            programs,
            retired: false.into(),
            stream,
            info,
        })
    }

    /// The bytes that can still be allocated. An integrated GPU takes them from the host's memory, of which the driver's
    /// figure leaves out the cached files and ignores the process's limits.
    pub fn free_bytes(&self) -> Result<u64> {
        match self.info.integrated.then(FreeMemory::on_host).flatten() {
            Some(free) => Ok(self.stream.allowed_of(free.memory)),
            None => self.stream.free_bytes(),
        }
    }

    /// What its programs are compiled to.
    pub fn target(&self) -> Target {
        self.programs.target
    }

    /// One of this crate's programs, which is compiled and loaded if it is not yet.
    pub fn program(&self, source: &Source) -> Result<Arc<Program>> {
        self.programs.load_own(source)
    }

    /// The kernels of the vector operations, which are launched too often to be looked up each time.
    pub fn vector_kernels(
        &self,
        precision: Precision,
        source: fn(Precision) -> Source,
        names: &[&CStr],
    ) -> Result<&[Kernel]> {
        let find = |program: Arc<Program>| names.iter().map(|name| program.kernel(name)).collect();
        Ok(get_or_make(&self.vector_kernels[precision as usize], || self.program(&source(precision)).and_then(find))?)
    }

    /// Lends device memory to the work that `queue` puts on the stream. The memory grows to the largest request.
    pub fn with_scratch(&self, bytes: usize, queue: impl FnOnce(Pointer<u8>) -> Result<()>) -> Result<()> {
        let mut scratch = lock(&self.scratch);
        if scratch.as_ref().is_some_and(|(_, size)| *size < bytes) {
            self.stream.synchronize()?;
            *scratch = None;
        }
        // SAFETY: the stream is waited for before the memory is freed, either above or by `retire`.
        let allocate = || unsafe { Allocation::new(&self.stream, bytes) }.map(|memory| (memory, bytes));
        queue(get_or_insert(&mut scratch, allocate)?.0.pointer())
    }

    /// Copies bytes to the device, and waits.
    ///
    /// # Safety
    /// The device's range must be valid.
    pub(super) unsafe fn write(&self, to: Pointer<u8>, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promise, and the wait outlasts the copy.
        self.transfer(bytes.len(), |ring| unsafe {
            match ring {
                Some(ring) => ring.upload((&self.stream, &self.copiers), to, bytes, Runs::whole(bytes.len())),
                None => self.stream.upload(to, bytes),
            }
        })
    }

    /// Copies bytes from the device, and waits.
    ///
    /// # Safety
    /// The device's range must be valid.
    pub(super) unsafe fn read(&self, bytes: &mut [u8], from: Pointer<u8>) -> Result<()> {
        let runs = Runs::whole(bytes.len());
        // SAFETY: the caller's promise, and the wait outlasts the copy.
        self.transfer(bytes.len(), |ring| unsafe {
            match ring {
                Some(ring) => ring.download((&self.stream, &self.copiers), bytes, from, runs),
                None => self.stream.download(bytes, from),
            }
        })
    }

    /// Copies so many bytes on this stream, and waits even if that fails. A long copy gets the stream's own ring, if there
    /// is pinned memory for that.
    fn transfer(&self, bytes: usize, copy: impl FnOnce(Option<&mut Ring>) -> Result<()>) -> Result<()> {
        let mut kept = (bytes >= BULK_FROM).then(|| lock(&self.bulk));
        // SAFETY: only this function uses the ring, and it waits after each transfer.
        let ring = kept.as_mut().map(|ring| get_or_insert(ring, || unsafe { Ring::new(&self.stream, usize::MAX) }));
        let ring = ring.filter(|ring| !matches!(ring, Err(Error::OutOfMemory { .. }))).transpose()?;
        copy(ring).and(self.stream.synchronize())
    }

    /// Keeps a program loaded until the launches that are queued now have run.
    pub(super) fn hold(&self, program: &Arc<Program>) -> Result<()> {
        let mut held = lock(&self.held_programs);
        if !held.iter().any(|other| Arc::ptr_eq(other, program)) {
            held.push(program.clone());
        }
        if held.len() > MOST_HELD_PROGRAMS {
            self.stream.synchronize()?;
            held.clear();
        }
        Ok(())
    }

    /// Waits for the stream when its last context drops, so that buffers need not order their work after it any more.
    pub(super) fn retire(&self) {
        self.retired.store(self.stream.wait_before_release(), Ordering::Release);
    }

    pub(super) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Acquire)
    }
}

/// The description of `cuda:{ordinal}` and the code that it takes, provided that it exists, is enabled and can run our kernels.
fn usable(all: &[GpuInfo], ordinal: usize) -> Result<(GpuInfo, Target)> {
    let Some(info) = all.get(ordinal) else {
        return Err(Error::Unavailable(format!("there is no cuda:{ordinal}; the number of GPUs is {}", all.len())));
    };
    check_enabled(ordinal)?;
    Ok((info.clone(), Target::of(info)?))
}
