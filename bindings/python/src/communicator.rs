//! The solver's messages, sent through mpi4py. The wheel therefore links no MPI, and works with whichever mpi4py has.

use std::ffi::c_int;
use std::io;

use pyo3::intern;
use pyo3::prelude::*;
use sparsefront::Communicator;

/// The tag of every message.
const TAG: c_int = 0;

/// Python's `PyBUF_READ` and `PyBUF_WRITE`, which the stable ABI names only from 3.11.
const READ_ONLY: c_int = 0x100;
const WRITABLE: c_int = 0x200;

/// mpi4py's methods are compiled, so no signal handler runs within them, and Ctrl-C cannot make one fail. They release the
/// GIL while they wait.
pub struct Mpi4py {
    communicator: Py<PyAny>,
    rank: usize,
    size: usize,
    /// The open requests, by their numbers.
    requests: Vec<Option<Py<PyAny>>>,
}

impl Mpi4py {
    /// `communicator` is an `MPI.Intracomm`, not of a subclass, on which nothing else sends point-to-point messages.
    pub fn new(communicator: &Bound<'_, PyAny>) -> PyResult<Self> {
        let (rank, size) = (communicator.getattr("rank")?.extract()?, communicator.getattr("size")?.extract()?);
        Ok(Self { communicator: communicator.clone().unbind(), rank, size, requests: Vec::new() })
    }

    /// Calls `Isend` or `Irecv`, and gives the number of the request.
    ///
    /// # Safety
    /// The bytes must allow this `access` until the request has been waited for.
    unsafe fn start(&mut self, method: &str, other: usize, bytes: *mut [u8], access: c_int) -> io::Result<usize> {
        let request = call(|py| {
            // SAFETY: the call gives a new reference or null. Only the request keeps the view, and reaches the bytes
            // through it only until the wait.
            let view = unsafe {
                let view = pyo3::ffi::PyMemoryView_FromMemory(bytes.cast(), bytes.len() as isize, access);
                Bound::from_owned_ptr_or_err(py, view)
            }?;
            self.communicator.call_method1(py, method, (view, other, TAG))
        })?;
        let number = self.requests.iter().position(Option::is_none).unwrap_or(self.requests.len());
        self.requests.resize_with(self.requests.len().max(number + 1), || None);
        self.requests[number] = Some(request);
        Ok(number)
    }
}

impl Communicator for Mpi4py {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    unsafe fn start_send(&mut self, to: usize, bytes: *const [u8]) -> io::Result<usize> {
        // SAFETY: the caller keeps the bytes valid until the wait, and they are only read.
        unsafe { self.start("Isend", to, bytes.cast_mut(), READ_ONLY) }
    }

    unsafe fn start_receive(&mut self, from: usize, bytes: *mut [u8]) -> io::Result<usize> {
        // SAFETY: the caller keeps the bytes valid, and leaves them alone, until the wait.
        unsafe { self.start("Irecv", from, bytes, WRITABLE) }
    }

    fn poll(&mut self, number: usize) -> io::Result<()> {
        let request = self.requests[number].as_ref().expect("the request is open");
        call(|py| request.call_method0(py, intern!(py, "Test")).map(drop))
    }

    fn wait(&mut self, number: usize) -> io::Result<()> {
        let request = self.requests[number].take().expect("the request is open");
        call(|py| request.into_bound(py).call_method0(intern!(py, "Wait")).map(drop))
    }
}

/// Takes the GIL for one call of mpi4py.
fn call<R>(work: impl FnOnce(Python<'_>) -> PyResult<R>) -> io::Result<R> {
    Python::attach(|py| work(py).map_err(|cause| io::Error::other(cause.to_string())))
}
