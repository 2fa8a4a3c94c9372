//! [`Communicator`] on the `mpi` crate.

use std::ffi::c_int;
use std::io;
use std::thread::{self, ThreadId};

use mpi::Threading;
use mpi::ffi::{self, MPI_Request};
use mpi::raw::AsRaw;
use mpi::topology::{Communicator as _, SimpleCommunicator};
use mpi::traits::Equivalence;

use super::{Communicator, Ranks};

impl Ranks {
    /// The ranks of an MPI communicator. It is duplicated, so the solver's messages cannot meet yours. The call is
    /// collective, and so is dropping the last clone, which must happen before MPI is finalized.
    ///
    /// Unless MPI was initialized with `Threading::Multiple`, the ranks refuse calls from any other thread than this one.
    pub fn of_mpi(communicator: &impl mpi::topology::Communicator) -> Self {
        let thread = (mpi::environment::threading_support() != Threading::Multiple).then(|| thread::current().id());
        Self::new(Mpi { communicator: Some(communicator.duplicate()), requests: Vec::new(), thread })
    }
}

struct Mpi {
    /// It is `None` only while this drops.
    communicator: Option<SimpleCommunicator>,
    /// The open requests, by their numbers.
    requests: Vec<Option<MPI_Request>>,
    /// The only thread that may call MPI, if there is one.
    thread: Option<ThreadId>,
}

// SAFETY: MPI's handles belong to the process, and `may_call` keeps the calls on a thread that MPI allows.
unsafe impl Send for Mpi {}

impl Mpi {
    fn communicator(&self) -> &SimpleCommunicator {
        self.communicator.as_ref().expect("it is there until the drop")
    }

    fn may_call(&self) -> bool {
        let mut finalized = 0;
        // SAFETY: any thread may ask this at any time, and MPI writes one integer.
        unsafe { ffi::MPI_Finalized(&mut finalized) };
        finalized == 0 && self.thread.is_none_or(|own| own == thread::current().id())
    }

    /// Makes a call that takes a request, and checks its status.
    fn call(&self, request: &mut MPI_Request, call: impl FnOnce(&mut MPI_Request) -> c_int) -> io::Result<()> {
        if !self.may_call() {
            return Err(io::Error::other("MPI has been finalized, or was not initialized for calls from this thread"));
        }
        match call(request) {
            0 => Ok(()),
            code => Err(io::Error::other(format!("MPI's error {code}"))),
        }
    }

    fn start(&mut self, call: impl FnOnce(&mut MPI_Request) -> c_int) -> io::Result<usize> {
        // SAFETY: this is a constant of MPI.
        let mut request = unsafe { ffi::RSMPI_REQUEST_NULL };
        self.call(&mut request, call)?;
        let number = self.requests.iter().position(Option::is_none).unwrap_or(self.requests.len());
        self.requests.resize(self.requests.len().max(number + 1), None);
        self.requests[number] = Some(request);
        Ok(number)
    }
}

impl Communicator for Mpi {
    fn rank(&self) -> usize {
        self.communicator().rank() as usize
    }

    fn size(&self) -> usize {
        self.communicator().size() as usize
    }

    unsafe fn start_send(&mut self, to: usize, bytes: *const [u8]) -> io::Result<usize> {
        let (byte, within) = (u8::equivalent_datatype().as_raw(), self.communicator().as_raw());
        // SAFETY: the caller keeps the bytes valid until the wait.
        self.start(|request| unsafe {
            ffi::MPI_Isend(bytes.cast(), bytes.len() as c_int, byte, to as c_int, 0, within, request)
        })
    }

    unsafe fn start_receive(&mut self, from: usize, bytes: *mut [u8]) -> io::Result<usize> {
        let (byte, within) = (u8::equivalent_datatype().as_raw(), self.communicator().as_raw());
        // SAFETY: the caller keeps the bytes valid until the wait.
        self.start(|request| unsafe {
            ffi::MPI_Irecv(bytes.cast(), bytes.len() as c_int, byte, from as c_int, 0, within, request)
        })
    }

    fn poll(&mut self, number: usize) -> io::Result<()> {
        let mut request = self.requests[number].expect("the request is open");
        // SAFETY: the request is open or null, and its new value is kept.
        let tested =
            self.call(&mut request, |request| unsafe { ffi::MPI_Test(request, &mut 0, ffi::RSMPI_STATUS_IGNORE) });
        self.requests[number] = Some(request);
        tested
    }

    fn wait(&mut self, number: usize) -> io::Result<()> {
        let mut request = self.requests[number].take().expect("the request is open");
        // SAFETY: the request is open or null.
        self.call(&mut request, |request| unsafe { ffi::MPI_Wait(request, ffi::RSMPI_STATUS_IGNORE) })
    }

    /// Open MPI and MPICH answer this through an extension, which other libraries lack.
    #[cfg(unix)]
    fn is_cuda_aware(&self) -> bool {
        let process = libloading::os::unix::Library::this();
        // SAFETY: this is the signature of the function in both.
        self.may_call()
            && unsafe { process.get::<extern "C" fn() -> c_int>(b"MPIX_Query_cuda_support") }
                .is_ok_and(|query| query() == 1)
    }
}

impl Drop for Mpi {
    fn drop(&mut self) {
        if !self.may_call() {
            std::mem::forget(self.communicator.take());
        }
    }
}
