//! Collective calls from Python, which raise on all MPI ranks or on none.
//!
//! The ranks *meet* before each use of the solver and at the end of a call: each tells the others whether it has an
//! exception. A rank that raises anywhere goes straight to one last meeting. The others learn of it at whichever meeting
//! they come to next, and raise too. This is not written in Python, because there Ctrl-C could take a rank away between
//! any two lines, such as between a meeting and the solver's first message. `_team.py` has the parts that may fail.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use pyo3::exceptions::PyRuntimeError;
use pyo3::intern;
use pyo3::prelude::*;
use sparsefront::Ranks;

use crate::communicator::Mpi4py;
use crate::errors::invalid;
use crate::process::{Process, lock};

/// An exception's class and message as text, and its pickle if it has one.
type Failure = (String, Option<Vec<u8>>);

/// The ranks of one distributed factorization.
#[pyclass(frozen)]
pub struct Team {
    /// The module `_team`.
    helpers: Py<PyModule>,
    /// The caller's communicator, which only the first call uses.
    given: Py<PyAny>,
    /// Its duplicate, which the Python side frees, and the solver's ranks on that.
    duplicate: OnceLock<(Py<PyAny>, Ranks)>,
    /// The name of the call that is under way.
    call: Mutex<Option<String>>,
    /// Whether a meeting has ended that call on all ranks.
    stopped: AtomicBool,
}

#[pymethods]
impl Team {
    #[new]
    fn new(py: Python<'_>, communicator: Py<PyAny>) -> PyResult<Self> {
        if Process::current(py)?.is_forked() {
            return Err(PyRuntimeError::new_err("a forked process is no MPI rank, so it cannot use a communicator"));
        }
        Ok(Self {
            helpers: py.import("sparsefront._team")?.unbind(),
            given: communicator,
            duplicate: OnceLock::new(),
            call: Mutex::new(None),
            stopped: AtomicBool::new(false),
        })
    }

    #[getter]
    fn duplicate(&self) -> Option<&Py<PyAny>> {
        self.duplicate.get().map(|(duplicate, _)| duplicate)
    }

    /// Runs `body`. If it raises on any rank, all raise the same exception.
    fn call<'py>(&self, name: &str, body: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        match &mut *lock(&self.call) {
            // If threads took turns, the ranks could take them in different orders, and mix up their right-hand sides.
            Some(other) => {
                let cause = format!("this factorization is inside {other}(), which a thread or a callback cannot join");
                return Err(PyRuntimeError::new_err(cause));
            }
            idle => *idle = Some(name.into()),
        }
        self.stopped.store(false, SeqCst);
        let result = self.run(body);
        *lock(&self.call) = None;
        result
    }

    /// A meeting, within the body of a call, that gives every rank's value. Values must consist of Python's own types,
    /// whose pickling runs no Python code.
    fn gather<'py>(&self, value: &Bound<'py, PyAny>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.meet(value, None)
    }
}

impl Team {
    /// The solver's ranks, within the body of a call.
    pub fn ranks(&self) -> &Ranks {
        &self.duplicate.get().expect("a call has begun").1
    }

    /// A meeting within the body of a call. No Python code may run between it and the solver's collective call.
    pub fn agree(&self, py: Python<'_>) -> PyResult<()> {
        self.meet(py.None().bind(py), None).map(drop)
    }

    fn run<'py>(&self, body: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = body.py();
        if self.duplicate.get().is_none() {
            let duplicate = self.given.bind(py).call_method0("Dup")?;
            let ranks = Ranks::new(Mpi4py::new(&duplicate)?);
            self.duplicate.get_or_init(|| (duplicate.unbind(), ranks));
        }
        let result = body.call0().and_then(|result| py.check_signals().map(|()| result));
        if !self.stopped.load(SeqCst) {
            self.meet(py.None().bind(py), result.as_ref().err())?;
        }
        result
    }

    fn meet<'py>(&self, value: &Bound<'py, PyAny>, raised: Option<&PyErr>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let (py, name) = (value.py(), lock(&self.call).clone().expect("a call has begun"));
        let (helpers, communicator) = (self.helpers.bind(py), self.duplicate().expect("a call has begun").bind(py));
        let raised = raised.map(|raised| raised.clone_ref(py).into_value(py));
        let failure: Option<Failure> = raised.as_ref().map(|raised| {
            let packed = helpers.call_method1("pack", (raised,)).and_then(|packed| packed.extract());
            packed.unwrap_or_else(|_| ("an exception that could not be described".into(), None))
        });
        // Every way out but the last ends the call.
        self.stopped.store(true, SeqCst);
        let all: Vec<(String, Option<Failure>, Bound<'py, PyAny>)> =
            communicator.call_method1(intern!(py, "allgather"), ((name, failure, value),))?.extract()?;
        if all.iter().any(|(_, failure, _)| failure.is_some()) {
            let failures: Vec<_> = all.into_iter().map(|(_, failure, _)| failure).collect();
            return Err(PyErr::from_value(helpers.call_method1("unpack", (failures, self.ranks().rank(), raised))?));
        }
        if let Some(rank) = all.iter().position(|(name, ..)| *name != all[0].0) {
            let (first, other) = (&all[0].0, &all[rank].0);
            return Err(invalid(format!("rank 0 has called {first}(), but rank {rank} has called {other}()")));
        }
        self.stopped.store(false, SeqCst);
        Ok(all.into_iter().map(|(.., value)| value).collect())
    }
}
