//! The caller's MPI, as a table of callbacks. The library links no MPI, so that one build serves them all.

use std::ffi::c_void;
use std::{io, ptr};

use sparsefront::{Error, Ranks, Result};

use crate::arguments::null;

/// The `version` of a sparsefront_communicator with the fields that this header lists.
pub const SPARSEFRONT_COMMUNICATOR_VERSION: i32 = 1;

/// Messages between the ranks of a communicator that nothing else uses. sparsefront_mpi.h fills this in from an MPI_Comm.
///
/// The callbacks get `user` first, and run on the thread that called the solver. They return 0, or else the code of an
/// error. A request is any value that fits in a pointer, and the library only keeps it for the later calls.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Communicator {
    /// SPARSEFRONT_COMMUNICATOR_VERSION. Later releases may append fields, and tell by this which ones you have.
    pub version: i32,
    /// This process's number, from 0.
    pub rank: i32,
    /// The number of ranks.
    pub size: i32,
    /// 1 if the bytes of a message may be in a GPU's memory, and otherwise 0.
    pub is_cuda_aware: i32,
    pub user: *mut c_void,
    /// MPI_Isend. Messages to one rank must arrive in the order in which they were sent.
    pub start_send: Option<
        unsafe extern "C" fn(
            user: *mut c_void,
            to: i32,
            bytes: *const c_void,
            count: i32,
            request: *mut *mut c_void,
        ) -> i32,
    >,
    /// MPI_Irecv of exactly `count` bytes.
    pub start_receive: Option<
        unsafe extern "C" fn(
            user: *mut c_void,
            from: i32,
            bytes: *mut c_void,
            count: i32,
            request: *mut *mut c_void,
        ) -> i32,
    >,
    /// MPI_Test. It may change the request, which is still waited for later.
    pub poll: Option<unsafe extern "C" fn(user: *mut c_void, request: *mut *mut c_void) -> i32>,
    /// MPI_Wait, once for each request. Even if it fails, the request's bytes must then be out of use.
    pub wait: Option<unsafe extern "C" fn(user: *mut c_void, request: *mut *mut c_void) -> i32>,
    /// MPI_Comm_free, once, when the solver is destroyed or could not be made. It may be null.
    pub release: Option<unsafe extern "C" fn(user: *mut c_void)>,
}

impl Communicator {
    /// The ranks behind a table, which they release when the last of their clones drops.
    ///
    /// # Safety
    /// The pointer must be null, or that of a table whose callbacks do what the header says.
    pub(crate) unsafe fn ranks(table: *const Self) -> Result<Ranks> {
        let invalid = |cause: String| Err(Error::Invalid(format!("the communicator {cause}")));
        if table.is_null() {
            return invalid("is null, or could not be duplicated".into());
        }
        // SAFETY: the caller's promise. Every version of the table starts with its version.
        let version = unsafe { table.cast::<i32>().read() };
        if version != SPARSEFRONT_COMMUNICATOR_VERSION {
            return invalid(format!("has version {version}, which this release does not know"));
        }
        // SAFETY: the caller's promise, for a table that is now known to have these fields.
        let callbacks = Callbacks { table: unsafe { *table }, requests: Vec::new(), unused: Vec::new() };
        let Self { rank, size, start_send, start_receive, poll, wait, .. } = callbacks.table;
        if !(0..size).contains(&rank) {
            return invalid(format!("has {size} ranks, so none has the number {rank}"));
        }
        if start_send.is_none() || start_receive.is_none() || poll.is_none() || wait.is_none() {
            return Err(null("a callback of the communicator"));
        }
        Ok(Ranks::new(callbacks))
    }
}

/// Turns what a callback returned into a result. `None` stands for a null callback.
fn check(callback: &'static str, code: Option<i32>) -> io::Result<()> {
    match code.ok_or_else(|| io::Error::other(null(callback)))? {
        0 => Ok(()),
        code => Err(io::Error::other(format!("the communicator's {callback} returned the code {code}"))),
    }
}

struct Callbacks {
    table: Communicator,
    /// The caller's requests, by the numbers that the solver knows them by.
    requests: Vec<*mut c_void>,
    /// The numbers whose requests have been waited for.
    unused: Vec<usize>,
}

// SAFETY: the pointers are only handed back to the callbacks, on the thread from which the caller chose to use the solver.
unsafe impl Send for Callbacks {}

impl Callbacks {
    fn number(&mut self, request: *mut c_void) -> usize {
        let number = self.unused.pop().unwrap_or(self.requests.len());
        self.requests.resize(self.requests.len().max(number + 1), ptr::null_mut());
        self.requests[number] = request;
        number
    }
}

// The casts to `i32` lose nothing: ranks came from one, and a message has at most 2³⁰ bytes.
impl sparsefront::Communicator for Callbacks {
    fn rank(&self) -> usize {
        self.table.rank as usize
    }

    fn size(&self) -> usize {
        self.table.size as usize
    }

    unsafe fn start_send(&mut self, to: usize, bytes: *const [u8]) -> io::Result<usize> {
        let (Communicator { user, start_send, .. }, mut request) = (self.table, ptr::null_mut());
        // SAFETY: the caller keeps the bytes valid until the wait.
        let code =
            start_send.map(|call| unsafe { call(user, to as i32, bytes.cast(), bytes.len() as i32, &mut request) });
        check("start_send", code).map(|()| self.number(request))
    }

    unsafe fn start_receive(&mut self, from: usize, bytes: *mut [u8]) -> io::Result<usize> {
        let (Communicator { user, start_receive, .. }, mut request) = (self.table, ptr::null_mut());
        let count = bytes.len() as i32;
        // SAFETY: the caller keeps the bytes valid until the wait.
        let code = start_receive.map(|call| unsafe { call(user, from as i32, bytes.cast(), count, &mut request) });
        check("start_receive", code).map(|()| self.number(request))
    }

    fn poll(&mut self, number: usize) -> io::Result<()> {
        // SAFETY: the request is the value that the callbacks last left, and has not been waited for.
        check("poll", self.table.poll.map(|call| unsafe { call(self.table.user, &mut self.requests[number]) }))
    }

    fn wait(&mut self, number: usize) -> io::Result<()> {
        self.unused.push(number);
        // SAFETY: the request is the value that the callbacks last left, and the solver waits for it once.
        check("wait", self.table.wait.map(|call| unsafe { call(self.table.user, &mut self.requests[number]) }))
    }

    fn is_cuda_aware(&self) -> bool {
        self.table.is_cuda_aware != 0
    }
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        if let Some(release) = self.table.release {
            // SAFETY: this is the only call of it, and no callback follows.
            unsafe { release(self.table.user) }
        }
    }
}
