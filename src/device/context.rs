//! The context: where matrices live and work runs.

use std::sync::{Arc, Mutex, OnceLock};
use std::{ffi::c_void, fmt, panic::resume_unwind, thread};

use cudarc::driver::CudaStream;

use super::choice::Device;
use super::compile::ProgramCache;
use super::driver::health::obstacle;
use super::driver::sync::lock;
use super::driver::{Adopted, Counters, RawHandles};
use super::gpu::Gpu;
use super::runtime;
use crate::{Error, Result, ensure};

/// The settings of a [`SparseContext`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ContextBuilder {
    device: Device,
    /// All the GPUs, if they were named as a list.
    gpus: Option<Vec<usize>>,
    adopted: Option<Adopted>,
    threads: Option<usize>,
}

impl ContextBuilder {
    /// Chooses the device. The default is [`Device::Auto`].
    pub fn device(self, device: Device) -> Self {
        Self { device, gpus: None, adopted: None, ..self }
    }

    /// Chooses several GPUs by their ordinals, among which each [`Solver`](crate::Solver) divides its Cholesky, LDL or LU
    /// factors. A GPU may be named more than once.
    ///
    /// The first is the context's device. It holds matrices and buffers, and does all other work alone.
    pub fn gpus(self, ordinals: &[usize]) -> Self {
        let device = ordinals.first().map_or(Device::Auto, |&first| Device::Cuda(first));
        Self { device, gpus: Some(ordinals.to_vec()), adopted: None, ..self }
    }

    /// Works in the context of this cudarc stream, and queues on the stream, in place of choosing a device.
    ///
    /// Both are kept alive, and neither is reconfigured. Any stream will do but the per-thread default one.
    ///
    /// # Graph capture
    /// You may capture the stream into a CUDA graph, in any mode, but this crate's work cannot be part of that graph.
    /// During the capture:
    ///
    /// - [`build`](Self::build), and any call that needs the GPU on any stream of this context, fails with
    ///   [`Error::Unavailable`] and leaves the capture intact. Make the call again afterwards. As after any failure of
    ///   the device, a solver whose `refactor` was refused does not solve until a `refactor` succeeds, and a refused
    ///   `wait` leaves the enqueued answers unchecked.
    /// - [`Buffer::device_address`](crate::Buffer::device_address) and its mutable form work for a buffer that is on the
    ///   GPU and was last written on this stream, so that you can capture your own kernels on it.
    /// - Anything can be dropped. Its memory is freed by the context's first call after the capture. If nothing of the
    ///   context is left by then, it is freed when the stream is next adopted, or with the CUDA context.
    ///
    /// The same holds for the legacy default stream while any blocking stream is being captured. Do not begin a capture
    /// while another thread is inside a call on this context. Other contexts do not watch this stream: like any CUDA
    /// code that allocates, frees or waits, they can invalidate its capture, even when their objects are dropped.
    pub fn adopt(self, stream: &Arc<CudaStream>) -> Self {
        let handles = RawHandles { context: stream.context().cu_ctx().cast(), stream: stream.cu_stream().cast() };
        Self { adopted: Some(Adopted { handles, _owner: Some(stream.clone()) }), gpus: None, ..self }
    }

    /// As [`adopt`](Self::adopt), for a `CUcontext` and a `CUstream` or `cudaStream_t`. A null stream is the default
    /// one. Neither is ever destroyed here.
    ///
    /// # Safety
    /// The stream must be of that context. Both must stay valid until this builder and everything made from it, down
    /// to the last buffer and kernel, has been dropped.
    pub unsafe fn adopt_raw(self, context: *mut c_void, stream: *mut c_void) -> Self {
        Self { adopted: Some(Adopted { handles: RawHandles { context, stream }, _owner: None }), gpus: None, ..self }
    }

    /// Gives the context its own pool of CPU threads. By default it uses the caller's rayon pool. Long copies to and from
    /// a GPU take no more threads than that pool has.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Makes the context. A GPU that was named is opened now, and the error says what is missing if that fails.
    pub fn build(self) -> Result<SparseContext> {
        let pool = self.threads.map(|threads| match threads {
            0 => Err(Error::Invalid("a context needs at least one thread".into())),
            _ => rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|error| Error::Device {
                call: "starting threads",
                cause: error.to_string(),
                status: None,
            }),
        });
        let pool = pool.transpose()?;
        ensure!(self.gpus.as_ref().is_none_or(|gpus| !gpus.is_empty()), "the list of GPUs is empty");
        let gpu = match (self.adopted, self.device) {
            (Some(adopted), _) => Some(Gpu::adopt(adopted)?).into(),
            (None, asked) => match if asked == Device::Auto { runtime::forced()? } else { asked } {
                Device::Auto => OnceLock::new(),
                Device::Cpu => None.into(),
                Device::Cuda(ordinal) => Some(Gpu::open(ordinal)?).into(),
            },
        };
        let named = |gpu: &Option<Arc<Gpu>>| gpu.as_ref().map_or(Device::Cpu, |gpu| Device::Cuda(gpu.info.ordinal));
        let mut gpus: Vec<_> = gpu.get().cloned().flatten().into_iter().collect();
        for &ordinal in self.gpus.iter().flatten().skip(1) {
            let opened = gpus.iter().find(|gpu| gpu.info.ordinal == ordinal).cloned();
            gpus.push(opened.map_or_else(|| Gpu::open(ordinal), Ok)?);
        }
        gpus.iter().for_each(|gpu| limit_copiers(gpu, pool.as_ref()));
        let shared = Arc::new(Shared {
            others: gpus.into_iter().skip(1).collect(),
            device: gpu.get().map_or(Device::Auto, named),
            pool,
            first: gpu.clone(),
            lost: 0.0.into(),
        });
        Ok(SparseContext(Arc::new(StreamState { gpu, is_first: true, shared })))
    }
}

/// Keeps long copies to as many threads as the context's own pool has.
fn limit_copiers(gpu: &Gpu, pool: Option<&rayon::ThreadPool>) {
    pool.into_iter().for_each(|pool| gpu.copiers.limit_to(pool.current_num_threads()));
}

/// A device with its programs, and the current one of its streams.
///
/// Unless it was adopted, a GPU's context is the device's primary one, so all such contexts, and the CUDA runtime, see
/// the same memory. Matrices, buffers and solvers keep it alive, so they can be dropped in any order.
///
/// Clones are the same context, but each has its own current stream, so that threads do not switch each other's.
#[derive(Clone)]
pub struct SparseContext(Arc<StreamState>);

/// A queue of work in a [`SparseContext`]. Work on different streams can overlap, and a [`Buffer`](crate::Buffer) that
/// passes between them keeps them in order. On the CPU, work is done when its call returns, whatever the stream.
#[derive(Clone)]
pub struct SparseStream(Arc<StreamState>);

/// One stream of a context.
struct StreamState {
    /// Holds `None` on the CPU. On the automatic device it is empty until the stream is first needed.
    gpu: OnceLock<Option<Arc<Gpu>>>,
    is_first: bool,
    shared: Arc<Shared>,
}

/// What all streams of a context share.
struct Shared {
    device: Device,
    pool: Option<rayon::ThreadPool>,
    /// The stream that the context was built with, from which the others are made.
    first: OnceLock<Option<Arc<Gpu>>>,
    /// The GPUs that were named after the first.
    others: Vec<Arc<Gpu>>,
    /// The predicted seconds that the automatic device has lost so far by not starting CUDA.
    lost: Mutex<f64>,
}

impl Drop for StreamState {
    fn drop(&mut self) {
        self.gpu.get().into_iter().flatten().for_each(|gpu| gpu.retire());
    }
}

impl SparseContext {
    /// A context on the automatic device. CUDA starts only once there has been enough work to repay that.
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

    /// Makes another stream. It lasts as long as anything uses it.
    pub fn new_stream(&self) -> Result<SparseStream> {
        let gpu = self.named_gpu().map_or(Ok(OnceLock::new()), |gpu| gpu.sibling().map(|gpu| Some(gpu).into()))?;
        Ok(SparseStream(Arc::new(StreamState { gpu, is_first: false, shared: self.0.shared.clone() })))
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

    /// Makes later work on the current stream wait for what a stream of yours has queued so far. The host does not wait.
    ///
    /// This suits a caller whose stream changes from call to call, and so cannot be [adopted](ContextBuilder::adopt). It
    /// fails if there is no GPU, and with [`Error::Unavailable`] while your stream is being captured.
    ///
    /// # Safety
    /// The `CUstream` or `cudaStream_t` must be valid, and of this context's CUDA context. Null is the default stream.
    pub unsafe fn follow_raw(&self, stream: *mut c_void) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.required_gpu()?.stream.follow_raw(stream.cast()) }
    }

    /// The handles of the CUDA context and the current stream, valid while that stream lives, or `None` on the CPU.
    /// On the automatic device this starts CUDA. Of a context's streams, only an adopted one may be captured.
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
        first.map(|gpu| *lock(&gpu.stream.context().counters)).unwrap_or_default()
    }

    /// Fails while an adopted stream is being captured. A call that would lose state if it were refused halfway starts
    /// with this check, which costs nothing unless the context was adopted.
    pub(crate) fn check_not_captured(&self) -> Result<()> {
        self.named_gpu().map_or(Ok(()), |gpu| gpu.stream.context().check_not_captured())
    }

    /// The GPU for new work. The automatic device opens it the first time, and gives it up once it has failed.
    pub(crate) fn gpu(&self) -> Option<&Arc<Gpu>> {
        self.open_gpu().filter(|gpu| self.device() != Device::Auto || obstacle(gpu.info.ordinal).is_none())
    }

    /// The GPU, if the context has opened one already.
    pub(crate) fn started_gpu(&self) -> Option<&Arc<Gpu>> {
        self.0.shared.first.get().and_then(|_| self.open_gpu())
    }

    /// Whether the context has opened a GPU, or knows that it has none.
    pub(crate) fn has_tried_gpu(&self) -> bool {
        self.0.shared.first.get().is_some()
    }

    /// The predicted seconds that all its solvers have lost by waiting on the CPU.
    pub(crate) fn lost_seconds(&self) -> f64 {
        *lock(&self.0.shared.lost)
    }

    pub(crate) fn add_lost_seconds(&self, seconds: f64) {
        if seconds > 0.0 {
            *lock(&self.0.shared.lost) += seconds;
        }
    }

    /// The GPU, for work that cannot run on the CPU. The automatic device opens it now.
    pub(crate) fn required_gpu(&self) -> Result<&Arc<Gpu>> {
        let none = || Error::Unavailable(format!("this needs a GPU, and the context ({}) has none", self.device()));
        self.open_gpu().ok_or_else(none)
    }

    /// The GPU, even if it has failed or been disabled since it was opened. The automatic device opens it now.
    pub(super) fn open_gpu(&self) -> Option<&Arc<Gpu>> {
        let open = || {
            let choose = || runtime::choose().inspect(|gpu| limit_copiers(gpu, self.0.shared.pool.as_ref()));
            let first = self.0.shared.first.get_or_init(choose).as_ref()?;
            let own = if self.0.is_first { Ok(first.clone()) } else { first.sibling() };
            own.inspect_err(|error| tracing::warn!("staying on the CPU: {error}")).ok()
        };
        self.0.gpu.get_or_init(open).as_ref()
    }

    /// The GPU, if the caller asked for one by name.
    pub(crate) fn named_gpu(&self) -> Option<&Arc<Gpu>> {
        if self.0.shared.device == Device::Auto { None } else { self.gpu() }
    }

    /// The GPUs that were named after the first. A solver makes streams of its own on them.
    pub(crate) fn other_gpus(&self) -> &[Arc<Gpu>] {
        &self.0.shared.others
    }

    /// The number of threads that the context's parallel work runs on.
    pub(crate) fn threads(&self) -> usize {
        self.on_threads(rayon::current_num_threads)
    }

    /// Runs `work` so that its parallel parts use the context's threads.
    pub(crate) fn on_threads<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.0.shared.pool {
            // A worker of another pool would run that pool's next job while it waited, and so on until its stack ended.
            Some(pool) if pool.current_thread_index().is_none() && rayon::current_thread_index().is_some() => {
                thread::scope(|scope| scope.spawn(|| pool.install(work)).join())
                    .unwrap_or_else(|cause| resume_unwind(cause))
            }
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
