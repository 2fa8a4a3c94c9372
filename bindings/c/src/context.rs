//! Contexts.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use sparsefront::{ContextBuilder, Error, MemoryManager, Result, SparseContext};

use crate::arguments::{borrow, choice, create, destroy, size, text};
use crate::handle::exported;
use crate::status::{Status, guard};

/// A device and its threads. Any number of threads may share one.
pub struct Context(Arc<Shared>);

/// Where the arrays of a call are.
pub type Memory = i32;

pub const SPARSEFRONT_HOST: Memory = 0;
/// On the context's GPU, in its primary CUDA context, which is the one that the CUDA runtime uses.
pub const SPARSEFRONT_DEVICE: Memory = 1;

pub(crate) struct Shared {
    pub context: SparseContext,
    stream: AtomicPtr<c_void>,
}

impl Shared {
    fn new(context: SparseContext) -> Arc<Self> {
        Arc::new(Self { context, stream: AtomicPtr::default() })
    }

    /// The context behind a handle, or the default one for null.
    pub unsafe fn of(context: *const Context) -> Result<Arc<Self>> {
        static DEFAULT: OnceLock<Result<Arc<Shared>>> = OnceLock::new();
        // SAFETY: the caller promises a valid handle.
        match unsafe { context.as_ref() } {
            Some(Context(shared)) => Ok(shared.clone()),
            None => DEFAULT.get_or_init(|| SparseContext::new().map(Self::new)).clone(),
        }
    }

    /// For memory on the GPU it makes our work wait for the caller's stream, and gives the context that can wrap it.
    pub fn reach(&self, memory: Memory) -> Result<Option<&SparseContext>> {
        if !choice(memory, "memory", &[(SPARSEFRONT_HOST, false), (SPARSEFRONT_DEVICE, true)])? {
            return Ok(None);
        }
        // SAFETY: the caller of `sparsefront_context_set_stream` has promised a valid stream.
        unsafe { self.context.follow_raw(self.stream.load(Relaxed)) }.map(|()| Some(&self.context))
    }
}

/// A builder for one device, or for a list of GPUs such as "cuda:0,1".
fn builder_for(device: &str) -> Result<ContextBuilder> {
    if !device.contains(',') {
        return Ok(SparseContext::builder().device(device.parse()?));
    }
    let ordinals = |list: &str| list.split(',').map(|ordinal| ordinal.trim().parse().ok()).collect::<Option<Vec<_>>>();
    match device.trim().to_ascii_lowercase().strip_prefix("cuda:").and_then(ordinals) {
        Some(ordinals) => Ok(SparseContext::builder().gpus(&ordinals)),
        None => Err(Error::Invalid(format!("unknown devices '{device}': expected a list of GPUs such as cuda:0,1"))),
    }
}

/// Makes a context on `device`: "auto", "cpu", "cuda" or "cuda:1". With 0 `threads` it uses every core.
///
/// With a list such as "cuda:0,1,2", each solver divides its Cholesky, LDL or LU factors among those GPUs. The first one
/// does all other work, and holds the SPARSEFRONT_DEVICE arrays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_context_create(
    device: *const c_char,
    threads: i64,
    context: *mut *mut Context,
) -> Status {
    exported!(create(context, || {
        let builder = builder_for(text(device, "device")?)?;
        let builder = if threads == 0 { builder } else { builder.threads(size(threads, "threads")?) };
        Ok(Context(Shared::new(builder.build()?)))
    }))
}

/// Names the cudaStream_t or CUstream whose queued work comes before each later call with SPARSEFRONT_DEVICE arrays, on
/// any object of this context. At first it is the default stream. It must stay valid for as long as it is named.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_context_set_stream(context: *mut Context, stream: *mut c_void) -> Status {
    exported!(borrow(context, "context").map(|context| context.0.stream.store(stream, Relaxed)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn sparsefront_context_destroy(context: *mut Context) -> Status {
    exported!(destroy(context))
}

/// Limits the memory that the library allocates on a GPU, in all contexts of this process, as if the GPU were that small.
/// It frees nothing. A `gpu` of -1 stands for all that there are, and -1 `bytes` for no limit.
#[unsafe(no_mangle)]
pub extern "C" fn sparsefront_gpu_set_memory_limit(gpu: i64, bytes: i64) -> Status {
    guard(|| {
        let bad = |_| Error::Invalid(format!("bytes is {bytes}, but must be -1 or more"));
        let limit = if bytes == -1 { None } else { Some(u64::try_from(bytes).map_err(bad)?) };
        let ordinals = match gpu {
            -1 => sparsefront::gpus().unwrap_or_default().iter().map(|gpu| gpu.ordinal).collect(),
            _ => vec![size(gpu, "gpu")?],
        };
        ordinals.into_iter().for_each(|ordinal| MemoryManager::of_gpu(ordinal).set_limit(limit));
        Ok(())
    })
}
