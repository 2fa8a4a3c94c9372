//! Calling a solver from Python: without the GIL, one thread at a time, and until Ctrl-C.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};

use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use sparsefront::{Error, Options, Progress, Result, SparseContext};

use crate::errors::exception;
use crate::interrupt;
use crate::options::Settings;
use crate::process::{Local, Process, lock};

pub struct Guarded<S> {
    solver: Local<S>,
    process: Arc<Process>,
    watch: Arc<Watch>,
}

/// What a solver's progress callback shares with the call that is running.
struct Watch {
    callback: Option<Py<PyAny>>,
    /// Whether the main thread made the call. Ctrl-C stops no other.
    on_main_thread: AtomicBool,
    /// The thread that is inside the callback, and would wait for itself if it called the solver.
    calling_back: Mutex<Option<ThreadId>>,
    /// What the callback raised.
    raised: Mutex<Option<PyErr>>,
}

impl Watch {
    fn report(&self, progress: Progress) -> ControlFlow<()> {
        if let Some(callback) = &self.callback {
            *lock(&self.calling_back) = Some(thread::current().id());
            let called =
                Python::attach(|py| callback.call1(py, (progress.phase.to_string(), progress.share)).map(drop));
            *lock(&self.calling_back) = None;
            if let Err(raised) = called {
                *lock(&self.raised) = Some(raised);
                return Break(());
            }
        }
        if self.on_main_thread.load(Relaxed) && interrupt::is_interrupted() { Break(()) } else { Continue(()) }
    }
}

impl<S: Send> Guarded<S> {
    pub fn new(
        py: Python<'_>,
        settings: Settings,
        make: impl FnOnce(&SparseContext, Options) -> Result<S> + Send,
    ) -> PyResult<Self> {
        let Settings { hardware, progress: callback, options } = settings;
        let watch = Arc::new(Watch {
            callback,
            on_main_thread: AtomicBool::new(false),
            calling_back: Mutex::new(None),
            raised: Mutex::new(None),
        });
        let (process, watcher) = (Process::current(py)?, watch.clone());
        let options = options.progress(move |progress| watcher.report(progress));
        let made = py.detach(|| process.on_threads(|| make(&process.context_for(&hardware)?, options)));
        let raised = lock(&watch.raised).take();
        let solver = made.map_err(|error| raised.unwrap_or_else(|| exception(py, &error)))?;
        Ok(Self { solver: Local::new(solver), process, watch })
    }

    pub fn run<R: Send>(&self, py: Python<'_>, work: impl FnMut(&mut S) -> Result<R> + Send) -> PyResult<R> {
        self.run_after(py, || Ok(()), work)
    }

    /// As [`run`](Self::run), with `prepare` before each start of the work. No Python code runs between the two.
    pub fn run_after<R: Send>(
        &self,
        py: Python<'_>,
        prepare: impl Fn() -> PyResult<()>,
        mut work: impl FnMut(&mut S) -> Result<R> + Send,
    ) -> PyResult<R> {
        let solver = self.solver.get()?;
        if *lock(&self.watch.calling_back) == Some(thread::current().id()) {
            return Err(PyRuntimeError::new_err("a progress callback cannot use the solver that called it"));
        }
        let on_main_thread = is_main_thread(py)?;
        loop {
            prepare()?;
            let (result, raised) = py.detach(|| {
                let solver = &mut *lock(solver);
                self.watch.on_main_thread.store(on_main_thread, Relaxed);
                let mut call = || self.process.on_threads(|| work(solver));
                let result = if on_main_thread { interrupt::watching(call) } else { call() };
                (result, lock(&self.watch.raised).take())
            });
            match (result, raised) {
                (_, Some(raised)) => return Err(raised),
                // If the program's own handler of Ctrl-C raises nothing, the work starts again.
                (Err(Error::Cancelled), None) => py.check_signals()?,
                (result, None) => return result.map_err(|error| exception(py, &error)),
            }
        }
    }
}

fn is_main_thread(py: Python<'_>) -> PyResult<bool> {
    static THREADING: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let threading = THREADING.get_or_try_init(py, || py.import("threading").map(Bound::unbind))?.bind(py);
    Ok(threading.call_method0(intern!(py, "current_thread"))?.is(threading.call_method0(intern!(py, "main_thread"))?))
}
