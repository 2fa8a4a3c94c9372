//! The context: where matrices live and work runs.

use std::sync::{Arc, OnceLock};
use std::{ffi::c_void, fmt};

use cudarc::driver::CudaStream;

use super::adopt::Adopted;
use super::{Counters, Device, Gpu, ProgramCache, RawHandles, SparseMatrix, runtime};
use crate::matrix::{Assembled, MatrixView};
use crate::numeric::Element;
use crate::{Error, Result};

/// The settings of a [`SparseContext`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ContextBuilder {
    device: Device,
    adopted: Option<Adopted>,
    threads: Option<usize>,
}

impl ContextBuilder {
    /// Chooses the device. The default is [`Device::Auto`].
    pub fn device(self, device: Device) -> Self {
        Self { device, adopted: None, ..self }
    }

    /// Works in the context of this cudarc stream, and queues on the stream, in place of choosing a device.
    ///
    /// Both are kept alive, and neither is reconfigured. Any stream will do but the per-thread default one.
    pub fn adopt(self, stream: &Arc<CudaStream>) -> Self {
        Self { adopted: Some(Adopted::from_cudarc(stream)), ..self }
    }

    /// As [`adopt`](Self::adopt), for a `CUcontext` and a `CUstream` or `cudaStream_t`. A null stream is the default
    /// one. Neither is ever destroyed here.
    ///
    /// # Safety
    /// The stream must be of that context. Both must stay valid until this builder and everything made from it, down
    /// to the last buffer and kernel, has been dropped.
    pub unsafe fn adopt_raw(self, context: *mut c_void, stream: *mut c_void) -> Self {
        Self { adopted: Some(Adopted { handles: RawHandles { context, stream }, owner: None }), ..self }
    }

    /// Gives the context its own pool of CPU threads. By default it uses the caller's rayon pool.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Makes the context. A GPU that was named is opened now, and the error says what is missing if that fails.
    pub fn build(self) -> Result<SparseContext> {
        let pool = self.threads.map(|threads| match threads {
            0 => Err(Error::Invalid("a context needs at least one thread".into())),
            _ => rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .map_err(|error| Error::Device { call: "starting threads", cause: error.to_string() }),
        });
        let pool = pool.transpose()?;
        let gpu = match (self.adopted, self.device) {
            (Some(adopted), _) => Some(Gpu::adopt(adopted)?).into(),
            (None, asked) => match if asked == Device::Auto { runtime::forced()? } else { asked } {
                Device::Auto => OnceLock::new(),
                Device::Cpu => None.into(),
                Device::Cuda(ordinal) => Some(Gpu::open(ordinal)?).into(),
            },
        };
        let named = |gpu: &Option<Arc<Gpu>>| gpu.as_ref().map_or(Device::Cpu, |gpu| Device::Cuda(gpu.info.ordinal));
        let shared = Arc::new(Shared { device: gpu.get().map_or(Device::Auto, named), pool, first: gpu.clone() });
        Ok(SparseContext(Arc::new(Lane { gpu, is_first: true, shared })))
    }
}

/// A device with its programs, and the current one of its streams.
///
/// Unless it was adopted, a GPU's context is the device's primary one, so all such contexts, and the CUDA runtime, see
/// the same memory. Matrices, buffers and solvers keep it alive, so they can be dropped in any order.
///
/// Clones are the same context, but each has its own current stream, so that threads do not switch each other's.
#[derive(Clone)]
pub struct SparseContext(Arc<Lane>);

/// A queue of work in a [`SparseContext`]. Work on different streams can overlap, and a [`Buffer`](crate::Buffer) that
/// passes between them keeps them in order. On the CPU, work is done when its call returns, whatever the stream.
#[derive(Clone)]
pub struct SparseStream(Arc<Lane>);

/// One stream, which on the automatic device is made when it is first needed.
struct Lane {
    gpu: OnceLock<Option<Arc<Gpu>>>,
    is_first: bool,
    shared: Arc<Shared>,
}

struct Shared {
    device: Device,
    pool: Option<rayon::ThreadPool>,
    first: OnceLock<Option<Arc<Gpu>>>,
}

impl Drop for Lane {
    fn drop(&mut self) {
        self.gpu.get().into_iter().flatten().for_each(|gpu| gpu.retire());
    }
}

impl SparseContext {
    /// A context on the automatic device. CUDA starts only when a solver's analysis shows that it will pay.
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// Starts a context with other settings.
    pub fn builder() -> ContextBuilder {
        ContextBuilder::default()
    }

    /// The device that was asked for, forced or adopted. A solver's [`Report`](crate::Report) names the one that it used.
    pub fn device(&self) -> Device {
        self.0.shared.device
    }

    /// Validates and copies a matrix: a [`MatrixView`], or a reference to anything that converts into one.
    pub fn upload<'a, T: Element>(&self, matrix: impl Into<MatrixView<'a, T>>) -> Result<SparseMatrix<T>> {
        let view = matrix.into();
        SparseMatrix::new(self, self.on_threads(|| Assembled::new(view))?)
    }

    /// Makes another stream. It lasts as long as anything uses it.
    pub fn new_stream(&self) -> Result<SparseStream> {
        let gpu = self.named_gpu().map_or(Ok(OnceLock::new()), |gpu| gpu.sibling().map(|gpu| Some(gpu).into()))?;
        Ok(SparseStream(Arc::new(Lane { gpu, is_first: false, shared: self.0.shared.clone() })))
    }

    /// The current stream.
    pub fn stream(&self) -> SparseStream {
        SparseStream(self.0.clone())
    }

    /// Switches the current stream. A solver stays on the one that was current when it was made.
    pub fn set_stream(&mut self, stream: &SparseStream) -> Result<()> {
        if !Arc::ptr_eq(&self.0.shared, &stream.0.shared) {
            return Err(Error::Invalid("the stream is of another context".into()));
        }
        self.0 = stream.0.clone();
        Ok(())
    }

    /// Waits for everything that is queued on the current stream.
    pub fn synchronize(&self) -> Result<()> {
        self.started_gpu().map_or(Ok(()), |gpu| gpu.stream.synchronize())
    }

    /// The handles of the CUDA context and the current stream, valid while that stream lives, or `None` on the CPU.
    /// On the automatic device this starts CUDA.
    pub fn raw_handles(&self) -> Option<RawHandles> {
        let stream = &self.open_gpu()?.stream;
        Some(RawHandles { context: stream.context().raw().cast(), stream: stream.raw().cast() })
    }

    /// The program cache. It fails if there is no GPU, and on the automatic device it starts CUDA.
    pub fn programs(&self) -> Result<&ProgramCache> {
        Ok(&self.required_gpu()?.programs)
    }

    /// The transfers and waits so far.
    pub fn counters(&self) -> Counters {
        let first = self.0.shared.first.get().and_then(Option::as_ref);
        first.map(|gpu| gpu.stream.context().tally.read()).unwrap_or_default()
    }

    /// The GPU for new work. The automatic device opens it the first time, and gives it up once it has failed.
    pub(crate) fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.open_gpu().filter(|gpu| self.device() != Device::Auto || runtime::obstacle(gpu.info.ordinal).is_none())
    }

    /// The GPU, if it is open.
    pub(crate) fn started_gpu(&self) -> Option<&Arc<Gpu>> {
        self.0.shared.first.get().and_then(|_| self.open_gpu())
    }

    pub(crate) fn required_gpu(&self) -> Result<&Arc<Gpu>> {
        let none = || Error::Unavailable(format!("this needs a GPU, and the context ({}) has none", self.device()));
        self.open_gpu().ok_or_else(none)
    }

    pub(super) fn open_gpu(&self) -> Option<&Arc<Gpu>> {
        let open = || {
            let first = self.0.shared.first.get_or_init(runtime::choose).as_ref()?;
            let own = if self.0.is_first { Ok(first.clone()) } else { first.sibling() };
            own.inspect_err(|error| tracing::warn!("staying on the CPU: {error}")).ok()
        };
        self.0.gpu.get_or_init(open).as_ref()
    }

    /// The GPU, if the caller asked for one by name.
    pub(crate) fn named_gpu(&self) -> Option<&Arc<Gpu>> {
        if self.0.shared.device == Device::Auto { None } else { self.gpu() }
    }

    /// The number of threads that its parallel work has.
    pub(crate) fn threads(&self) -> usize {
        self.on_threads(rayon::current_num_threads)
    }

    /// Runs `work` so that its parallel parts use the context's threads.
    pub(crate) fn on_threads<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.0.shared.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

impl fmt::Debug for SparseContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SparseContext({})", self.0.shared.device)
    }
}

impl PartialEq for SparseStream {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SparseStream {}

impl fmt::Debug for SparseStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SparseStream({})", self.0.shared.device)
    }
}
