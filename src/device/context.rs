//! The context: where matrices live and work runs.

use std::sync::{Arc, OnceLock};
use std::{fmt, str::FromStr};

use super::{Buffer, Gpu, SparseMatrix};
use crate::matrix::{Assembled, Element, MatrixView};
use crate::{Error, Result};

/// Where work runs. As text it is `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Device {
    /// The first GPU for a problem that gains from it, and the CPU otherwise or if there is none.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The GPU with this ordinal. If it cannot be used, calls fail instead of moving to the CPU.
    Cuda(usize),
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.pad("auto"),
            Self::Cpu => f.pad("cpu"),
            Self::Cuda(ordinal) => f.pad(&format!("cuda:{ordinal}")),
        }
    }
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            other => {
                other.strip_prefix("cuda:").and_then(|n| n.parse().ok()).map(Self::Cuda).ok_or_else(|| {
                    Error::Invalid(format!("unknown device '{text}': expected auto, cpu, cuda or cuda:N"))
                })
            }
        }
    }
}

/// The settings of a [`SparseContext`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ContextBuilder {
    device: Device,
    threads: Option<usize>,
}

impl ContextBuilder {
    /// Chooses the device. The default is [`Device::Auto`].
    pub fn device(self, device: Device) -> Self {
        Self { device, ..self }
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
        let gpu = match self.device {
            Device::Auto => OnceLock::new(),
            Device::Cpu => None.into(),
            Device::Cuda(ordinal) => Some(Gpu::open(ordinal)?).into(),
        };
        Ok(SparseContext(Arc::new(Shared { device: self.device, pool, gpu })))
    }
}

/// A device, with the stream, library handles and kernels that solvers on it share.
///
/// On a GPU it retains the device's primary context, so all contexts, and the CUDA runtime, see the same memory.
/// Clones are the same context. Matrices, buffers and solvers keep it alive, so they can be dropped in any order.
#[derive(Clone)]
pub struct SparseContext(Arc<Shared>);

struct Shared {
    device: Device,
    pool: Option<rayon::ThreadPool>,
    gpu: OnceLock<Option<Arc<Gpu>>>,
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

    /// The device that was asked for. A solver's [`Report`](crate::Report) names the one that it used.
    pub fn device(&self) -> Device {
        self.0.device
    }

    /// Validates and copies a matrix: a [`MatrixView`], or a reference to anything that converts into one.
    pub fn upload<'a, T: Element>(&self, matrix: impl Into<MatrixView<'a, T>>) -> Result<SparseMatrix<T>> {
        let view = matrix.into();
        SparseMatrix::new(self, self.on_threads(|| Assembled::new(view))?)
    }

    /// Copies values into a [`Buffer`]: in device memory if the context names a GPU, and on the host otherwise.
    pub fn buffer<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        Buffer::new(self.named_gpu(), values)
    }

    /// The GPU, opened now if the device is automatic and this is the first time.
    pub(crate) fn gpu(&self) -> Option<&Arc<Gpu>> {
        let open = || Gpu::open(0).inspect_err(|error| tracing::info!("staying on the CPU: {error}")).ok();
        self.0.gpu.get_or_init(open).as_ref()
    }

    /// The GPU, if the caller asked for one by name.
    pub(crate) fn named_gpu(&self) -> Option<&Arc<Gpu>> {
        if self.0.device == Device::Auto { None } else { self.gpu() }
    }

    /// Runs `work` so that its parallel parts use the context's threads.
    pub(crate) fn on_threads<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.0.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }
}

impl fmt::Debug for SparseContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SparseContext({})", self.0.device)
    }
}
