//! A communicator among threads, which is as strict as MPI may be: a message moves only when both ends have posted it and one waits for it.

use std::collections::{HashMap, VecDeque};
use std::io::Result;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;
use std::{ptr, thread};

use sparsefront::cudarc::driver::{CudaContext, sys};
use sparsefront::{Communicator, Ranks};

use crate::support::Outcome;

/// No case leaves a rank waiting for this long unless it waits for ever.
const PATIENCE: Duration = Duration::from_secs(300);

/// A request's number, and the address and the length of its bytes.
type Posted = (usize, usize, usize);

/// Copies so many bytes from the first address to the second.
pub type Transfer = unsafe fn(usize, usize, usize);

/// # Safety
/// Both ranges must be valid on the host, as the emulator's device memory is.
pub unsafe fn copy_on_host(from: usize, to: usize, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        ptr::copy_nonoverlapping(ptr::with_exposed_provenance::<u8>(from), ptr::with_exposed_provenance_mut(to), len)
    };
}

/// # Safety
/// Each range must be valid on the host or on the first GPU.
pub unsafe fn copy_through_cuda(from: usize, to: usize, len: usize) {
    let _current = CudaContext::new(0).unwrap();
    // SAFETY: the caller's promise. The driver tells by an address where it is.
    unsafe {
        sys::cuMemcpy(to as u64, from as u64, len).result().and(sys::cuStreamSynchronize(ptr::null_mut()).result())
    }
    .unwrap();
}

#[derive(Default)]
struct State {
    /// For each sender and receiver, the sends and the receives that have not been matched.
    unmatched: HashMap<[usize; 2], [VecDeque<Posted>; 2]>,
    /// Whether each request is complete.
    done: Vec<bool>,
    has_panicked: bool,
}

struct Thread {
    rank: usize,
    size: usize,
    shared: Arc<(Mutex<State>, Condvar)>,
    /// How bytes move, if they may be on the GPU.
    cuda_aware: Option<Transfer>,
}

impl Thread {
    fn post(&mut self, pair: [usize; 2], end: usize, bytes: *const [u8]) -> Result<usize> {
        let state = &mut *self.shared.0.lock().unwrap();
        state.unmatched.entry(pair).or_default()[end].push_back((
            state.done.len(),
            bytes.expose_provenance(),
            bytes.len(),
        ));
        state.done.push(false);
        self.shared.1.notify_all();
        Ok(state.done.len() - 1)
    }
}

impl Communicator for Thread {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    unsafe fn start_send(&mut self, to: usize, bytes: *const [u8]) -> Result<usize> {
        self.post([self.rank, to], 0, bytes)
    }

    unsafe fn start_receive(&mut self, from: usize, bytes: *mut [u8]) -> Result<usize> {
        self.post([from, self.rank], 1, bytes)
    }

    fn poll(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    /// Bytes move as late as they can, so that a buffer that is used too early shows.
    fn wait(&mut self, request: usize) -> Result<()> {
        let pending = |state: &mut State| {
            for [sends, receives] in state.unmatched.values_mut() {
                let Some(at) =
                    sends.iter().zip(&*receives).position(|(send, receive)| [send.0, receive.0].contains(&request))
                else {
                    continue;
                };
                let [(send, from, len), (receive, to, room)] =
                    [sends, receives].map(|posted| posted.remove(at).unwrap());
                assert_eq!(len, room, "the two ends of a message differ");
                // SAFETY: both ranks keep their bytes valid until they have waited.
                unsafe { self.cuda_aware.unwrap_or(copy_on_host)(from, to, len) };
                (state.done[send], state.done[receive]) = (true, true);
                self.shared.1.notify_all();
            }
            !state.done[request] && !state.has_panicked
        };
        let done =
            self.shared.1.wait_timeout_while(self.shared.0.lock().unwrap(), PATIENCE, pending).unwrap().0.done[request];
        assert!(done, "rank {} waits for ever", self.rank);
        Ok(())
    }

    fn is_cuda_aware(&self) -> bool {
        self.cuda_aware.is_some()
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if let Ok(mut state) = self.shared.0.lock() {
            state.has_panicked |= thread::panicking();
            state.unmatched.retain(|_, _| !thread::panicking());
        }
        self.shared.1.notify_all();
    }
}

/// Runs `work` on so many ranks.
pub fn run(size: usize, cuda_aware: Option<Transfer>, work: impl Fn(Ranks) -> Outcome + Sync) -> Outcome {
    let (shared, work) = (&Arc::default(), &work);
    thread::scope(|scope| {
        let start =
            |rank| scope.spawn(move || work(Ranks::new(Thread { rank, size, shared: Arc::clone(shared), cuda_aware })));
        (0..size).map(start).collect::<Vec<_>>().into_iter().try_for_each(|rank| rank.join().unwrap())
    })
}
