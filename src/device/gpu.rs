//! What a context holds for each of its streams on a GPU.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::adopt::Adopted;
use super::handle::{Context, log_failure};
use super::list::device_handle;
use super::memory::Allocation;
use super::runtime::{check_enabled, note_failure};
use super::sparse::SparseHandle;
use super::{Blas, GpuInfo, Kernel, Pointer, Program, ProgramCache, Source, Stream, gpus};
use crate::numeric::Precision;
use crate::{Error, Result};

/// After this many programs of the caller's, a stream is waited for so that removed ones can be unloaded.
const MOST_HELD: usize = 64;

/// A stream on an opened GPU. Library handles and programs are made on first use, because each takes up to seconds.
///
/// Fields drop in the order written, and the CUDA context is released with the last object made in it.
pub struct Gpu {
    blas: Mutex<Option<Blas>>,
    sparse: Mutex<Option<SparseHandle>>,
    /// With its size. One operation after another uses it.
    scratch: Mutex<Option<(Allocation, usize)>>,
    /// For each element type.
    vector_kernels: [OnceLock<Vec<Kernel>>; 4],
    /// The caller's programs that may have launches queued.
    held: Mutex<Vec<Arc<Program>>>,
    /// Shared with the context's other streams.
    pub(super) programs: Arc<ProgramCache>,
    /// No context has it as a stream any more, and what they queued has run.
    retired: AtomicBool,
    /// Side streams exist only inside graphs.
    pub stream: Stream,
    pub info: GpuInfo,
}

impl Gpu {
    /// A new stream in the device's primary context.
    pub fn open(ordinal: usize) -> Result<Arc<Self>> {
        let info = usable(&gpus()?, ordinal)?;
        let stream = device_handle(ordinal).and_then(|device| Stream::new(&Context::retain(device, ordinal)?));
        Ok(Self::first(stream.inspect_err(|error| note_failure(ordinal, error))?, info))
    }

    pub(super) fn adopt(adopted: Adopted) -> Result<Arc<Self>> {
        let ((context, stream), all) = (adopted.checked()?, gpus()?);
        // SAFETY: the handles of an `Adopted` belong together, and their owner or a promise keeps them live.
        let stream = unsafe { Stream::adopt(&Context::adopt(context, adopted.owner)?, stream) };
        let info = usable(&all, stream.context().ordinal)?;
        Ok(Self::first(stream, info))
    }

    /// Another stream of the same context.
    pub fn sibling(&self) -> Result<Arc<Self>> {
        Ok(Self::new(Stream::new(self.stream.context())?, self.programs.clone(), self.info.clone()))
    }

    fn first(stream: Stream, info: GpuInfo) -> Arc<Self> {
        let programs = Arc::new(ProgramCache::new(stream.context(), info.capability));
        Self::new(stream, programs, info)
    }

    fn new(stream: Stream, programs: Arc<ProgramCache>, info: GpuInfo) -> Arc<Self> {
        Arc::new(Self {
            blas: None.into(),
            sparse: None.into(),
            scratch: None.into(),
            vector_kernels: Default::default(),
            held: Mutex::default(),
            programs,
            retired: false.into(),
            stream,
            info,
        })
    }

    /// The program, compiled and loaded if it is not yet.
    pub fn program(&self, source: &Source) -> Result<Arc<Program>> {
        self.programs.own(source)
    }

    /// The kernels of the vector operations, which are launched too often to be looked up each time.
    pub fn vector_kernels(
        &self,
        precision: Precision,
        source: fn(Precision) -> Source,
        names: &[&CStr],
    ) -> Result<&[Kernel]> {
        let find = |program: Arc<Program>| names.iter().map(|name| program.kernel(name)).collect();
        Ok(made(&self.vector_kernels[precision as usize], || self.program(&source(precision)).and_then(find))?)
    }

    /// Lends device memory to the work that `queue` puts on the stream. It grows to the most that was asked for.
    pub fn with_scratch(&self, bytes: usize, queue: impl FnOnce(Pointer<u8>) -> Result<()>) -> Result<()> {
        let mut slot = lock(&self.scratch);
        if slot.as_ref().is_some_and(|(_, size)| *size < bytes) {
            self.stream.synchronize()?;
            *slot = None;
        }
        // SAFETY: the stream is waited for above, and by its context before that lets go of it.
        let create = || unsafe { Allocation::new(&self.stream, bytes) }.map(|memory| (memory, bytes));
        let scratch = slot.take().map_or_else(create, Ok)?;
        queue(slot.insert(scratch).0.pointer())
    }

    /// Keeps a program loaded until the launches that are queued now have run.
    pub(super) fn hold(&self, program: &Arc<Program>) -> Result<()> {
        let mut held = lock(&self.held);
        if !held.iter().any(|other| Arc::ptr_eq(other, program)) {
            held.push(program.clone());
        }
        if held.len() > MOST_HELD {
            self.stream.synchronize()?;
            held.clear();
        }
        Ok(())
    }

    pub(super) fn retire(&self) {
        log_failure(self.stream.synchronize().map(|()| self.retired.store(true, Ordering::Release)));
    }

    pub(super) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Acquire)
    }

    pub fn with_blas<R>(&self, work: impl FnOnce(&mut Blas) -> Result<R>) -> Result<R> {
        with_handle(&self.blas, || Blas::new(&self.stream), work)
    }

    pub(super) fn with_sparse<R>(&self, work: impl FnOnce(&mut SparseHandle) -> Result<R>) -> Result<R> {
        with_handle(&self.sparse, || SparseHandle::new(&self.stream), work)
    }
}

fn usable(all: &[GpuInfo], ordinal: usize) -> Result<GpuInfo> {
    let Some(info) = all.get(ordinal) else {
        return Err(Error::Unavailable(format!("there is no cuda:{ordinal}; the number of GPUs is {}", all.len())));
    };
    check_enabled(ordinal)?;
    info.shortcoming().map_or_else(|| Ok(info.clone()), |cause| Err(Error::Unavailable(cause)))
}

pub(super) fn with_handle<H, R>(
    slot: &Mutex<Option<H>>,
    create: impl FnOnce() -> Result<H>,
    work: impl FnOnce(&mut H) -> Result<R>,
) -> Result<R> {
    let mut slot = lock(slot);
    let handle = slot.take().map_or_else(create, Ok)?;
    work(slot.insert(handle))
}

/// The value in the cell, made now if it is empty.
pub(super) fn made<V>(cell: &OnceLock<V>, make: impl FnOnce() -> Result<V>) -> Result<&V> {
    cell.get().map_or_else(|| make().map(|value| cell.get_or_init(|| value)), Ok)
}

/// Locks a cache, whose contents stay valid even if a thread panicked while holding it.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
