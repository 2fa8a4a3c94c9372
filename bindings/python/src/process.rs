//! The contexts and threads of this process.
//!
//! A forked child inherits neither the threads of its parent nor a usable CUDA. If the parent had used the solver, the
//! child gets a new pool of threads, and only the CPU.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use sparsefront::{Device, Error, Result, SparseContext};

/// It is locked only under the GIL, so no other thread holds it at a fork.
static CURRENT: Mutex<Option<Arc<Process>>> = Mutex::new(None);

/// What a context is made for.
#[derive(Clone, Default, PartialEq)]
pub struct Hardware {
    pub device: Device,
    /// The GPUs that share the factors, in place of one device.
    pub gpus: Option<Vec<usize>>,
    pub threads: Option<usize>,
}

pub struct Process {
    id: u32,
    /// The threads of a forked child. The first process uses rayon's global pool.
    pool: Option<ThreadPool>,
    /// A context for each choice of hardware that has been asked for.
    contexts: Mutex<Vec<(Hardware, SparseContext)>>,
}

impl Process {
    pub fn current(_: Python<'_>) -> PyResult<Arc<Self>> {
        let mut current = lock(&CURRENT);
        if let Some(process) = current.as_ref().filter(|process| process.id == std::process::id()) {
            return Ok(process.clone());
        }
        let pool = current.is_some().then(|| ThreadPoolBuilder::new().build()).transpose();
        let pool = pool.map_err(|cause| PyRuntimeError::new_err(cause.to_string()))?;
        let process = Arc::new(Self { id: std::process::id(), pool, contexts: Mutex::default() });
        // What the parent holds is not the child's to free.
        std::mem::forget(current.replace(process.clone()));
        Ok(process)
    }

    /// Whether this process was forked from one that had used the solver.
    pub fn is_forked(&self) -> bool {
        self.pool.is_some()
    }

    pub fn on_threads<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match &self.pool {
            Some(pool) => pool.install(work),
            None => work(),
        }
    }

    pub fn context(&self, device: Device) -> Result<SparseContext> {
        self.context_for(&Hardware { device, ..Hardware::default() })
    }

    pub fn context_for(&self, asked: &Hardware) -> Result<SparseContext> {
        let mut hardware = asked.clone();
        if self.is_forked() {
            if matches!(asked.device, Device::Cuda(_)) || asked.gpus.is_some() {
                let cause = "this process was forked from one that had used the solver; start it by 'spawn'";
                return Err(Error::Unavailable(cause.into()));
            }
            hardware.device = Device::Cpu;
        }
        let mut contexts = lock(&self.contexts);
        if let Some((_, context)) = contexts.iter().find(|(made_for, _)| *made_for == hardware) {
            return Ok(context.clone());
        }
        let mut builder = SparseContext::builder().device(hardware.device);
        if let Some(gpus) = &hardware.gpus {
            builder = builder.gpus(gpus);
        }
        if let Some(threads) = hardware.threads {
            builder = builder.threads(threads);
        }
        let context = builder.build()?;
        contexts.push((hardware, context.clone()));
        Ok(context)
    }
}

/// Something that only the process that made it may use or free. A forked child has mere copies of its handles.
pub struct Local<S> {
    process_id: u32,
    /// It is `None` only while it is being dropped.
    value: Option<Mutex<S>>,
}

impl<S> Local<S> {
    pub fn new(value: S) -> Self {
        Self { process_id: std::process::id(), value: Some(value.into()) }
    }

    pub fn get(&self) -> PyResult<&Mutex<S>> {
        let cause = "this solver was made before the process was forked; make a new one here, or send it by pickling";
        self.value
            .as_ref()
            .filter(|_| self.process_id == std::process::id())
            .ok_or_else(|| PyRuntimeError::new_err(cause))
    }
}

impl<S> Drop for Local<S> {
    fn drop(&mut self) {
        if self.process_id != std::process::id() {
            std::mem::forget(self.value.take());
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
