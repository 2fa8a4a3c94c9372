//! Collective operations that fail on all ranks or on none.
//!
//! Each begins with a round of short *frames*, in which every rank names the operation that it has come to. A rank that
//! fails anywhere returns to the public call, and there sends a frame with its failure instead. The others read that in
//! whatever operation they come to next, and return too. So no error leaves a rank waiting, and neither does a call that
//! differs between the ranks.

use std::sync::{Arc, Mutex};
use std::{fmt, io};

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut, pod_read_unaligned};

use super::{Communicator, failure};
use crate::device::lock;
use crate::matrix::zeroed;
use crate::order::split;
use crate::{Error, Result};

/// The most bytes in one message of MPI, whose counts have 31 bits.
const MOST_BYTES: usize = 1 << 30;

/// A checksum of the operation or of the error, the length of the error or 0, and a value of up to 48 bytes.
type Frame = [u64; 8];

/// The requests that one message was cut into.
pub type Requests = Vec<usize>;

/// The MPI ranks that share [`DistributedSolver`](crate::DistributedSolver)s. Clones are the same ranks.
///
/// Every call that involves them is *collective*: all ranks must make the same calls, in the same order, one at a time.
#[derive(Clone)]
pub struct Ranks(Arc<Shared>);

struct Shared {
    communicator: Mutex<Box<dyn Communicator>>,
    rank: usize,
    size: usize,
    /// The failure that the ranks have agreed on during the public call that is under way.
    failure: Mutex<Option<Error>>,
}

impl Ranks {
    /// The ranks of a communicator.
    pub fn new(communicator: impl Communicator + 'static) -> Self {
        let (rank, size) = (communicator.rank(), communicator.size());
        Self(Arc::new(Shared { communicator: Mutex::new(Box::new(communicator)), rank, size, failure: None.into() }))
    }

    /// This process's number, from 0.
    pub fn rank(&self) -> usize {
        self.0.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Passes on a result if it is `Ok` on all ranks. Otherwise all get the same error. Use it after work of your own that
    /// can fail on one rank, such as reading a file, so that the others do not wait for that rank in their next call.
    pub fn agree<R>(&self, result: Result<R>) -> Result<R> {
        self.conclude(result).0
    }

    /// Begins a public call, as [`Self::agree`] does. It fails unless all ranks begin the same one.
    pub(crate) fn begin<R>(&self, call: &str, result: Result<R>) -> Result<R> {
        self.agree_at(call, result).0
    }

    /// Ends a public call, as [`Self::agree`] does. It also says whether the ranks may have stopped at different points.
    pub(crate) fn conclude<R>(&self, result: Result<R>) -> (Result<R>, bool) {
        self.agree_at("the end of a call", result)
    }

    fn agree_at<R>(&self, point: &str, result: Result<R>) -> (Result<R>, bool) {
        let met = self.meet((point, 0), result.as_ref().map(|_| ()));
        match (lock(&self.0.failure).take(), met) {
            (Some(error), _) => (Err(error), true),
            (None, Ok(_)) => (result, false),
            (None, Err(error)) => (Err(error.clone()), error.is_transient()),
        }
    }

    /// One round of frames. It gives every rank's value, or the error that they agree on.
    fn meet<V: Pod>(&self, (operation, size): (&str, usize), own: Result<V, &Error>) -> Result<Vec<V>> {
        lock(&self.0.failure).clone().map_or(Ok(()), Err)?;
        let (mut frame, encoded) = (Frame::default(), own.err().map(failure::encode).unwrap_or_default());
        frame[0] = match own {
            Ok(_) => u64::from(crc32fast::hash(operation.as_bytes())) ^ (size as u64).rotate_left(32),
            Err(_) => crc32fast::hash(&encoded).into(),
        };
        frame[1] = encoded.len() as u64;
        own.iter().for_each(|value| cast_slice_mut(&mut frame[2..])[..size_of::<V>()].copy_from_slice(bytes_of(value)));
        let mut frames = vec![frame; self.size()];
        self.broadcast(frames.iter_mut().map(|frame| cast_slice_mut(&mut frame[..])).collect())?;
        if frames.iter().all(|other| other[..2] == frame[..2]) {
            let value = |frame: &Frame| pod_read_unaligned(&cast_slice(&frame[2..])[..size_of::<V>()]);
            return own.map(|_| frames.iter().map(value).collect()).map_err(Error::clone);
        }
        let error = match frames.iter().position(|frame| frame[1] > 0) {
            Some(first) => {
                let mut lists = vec![Vec::new(); self.size()];
                lists[first] = if first == self.rank() { encoded } else { vec![0; frames[first][1] as usize] };
                self.broadcast(lists.iter_mut().map(Vec::as_mut_slice).collect())?;
                failure::decode(first, &lists[first])
            }
            None => Error::Invalid("the ranks have made different calls, or have different options".into()),
        };
        Err(lock(&self.0.failure).insert(error).clone())
    }

    /// Every rank's value, of at most 48 bytes.
    pub(crate) fn gather<V: Pod>(&self, operation: &str, value: V) -> Result<Vec<V>> {
        self.meet((operation, 0), Ok(value))
    }

    /// Makes sure that all ranks have come to the same operation, with the same size or checksum, and that none has failed.
    pub(crate) fn synchronize(&self, operation: &str, size: usize) -> Result<()> {
        self.meet((operation, size), Ok(())).map(drop)
    }

    /// Gives every rank the whole of an array, of which each has the stretch from its start to the next.
    pub(crate) fn complete<V: Pod>(&self, array: &mut [V], starts: impl Iterator<Item = usize> + Clone) -> Result<()> {
        self.synchronize("completing an array", size_of_val(array))?;
        let lengths = starts.clone().zip(starts.skip(1)).map(|(start, end)| (end - start) * size_of::<V>());
        self.broadcast(split(cast_slice_mut(array), lengths))
    }

    /// Sends each rank its list, and fills a list from each. The lengths must match.
    pub(crate) fn exchange<V: Pod>(&self, sent: &[&[V]], mut received: Vec<&mut [V]>) -> Result<()> {
        self.synchronize("exchanging lists", 0)?;
        received[self.rank()].copy_from_slice(sent[self.rank()]);
        self.transfer(|rank| cast_slice(sent[rank]), received.into_iter().map(cast_slice_mut).collect())
    }

    /// As [`Self::exchange`], where only the senders know the lengths. It gives the lists one after another, and their lengths.
    pub(crate) fn exchange_lists<V: Pod>(&self, sent: &[&[V]]) -> Result<(Vec<V>, Vec<usize>)> {
        let (own, mut lengths) = (sent.iter().map(|list| list.len()).collect::<Vec<_>>(), vec![0; self.size()]);
        self.exchange(&own.chunks(1).collect::<Vec<_>>(), lengths.chunks_mut(1).collect())?;
        let mut received = zeroed(lengths.iter().sum())?;
        self.exchange(sent, split(&mut received, lengths.iter().copied())).map(|()| (received, lengths))
    }

    /// Sends this rank's list to all others, and fills theirs.
    fn broadcast(&self, mut lists: Vec<&mut [u8]>) -> Result<()> {
        let own = &*std::mem::take(&mut lists[self.rank()]);
        self.transfer(|_| own, lists)
    }

    fn transfer<'a>(&self, sent: impl Fn(usize) -> &'a [u8], mut received: Vec<&mut [u8]>) -> Result<()> {
        let mut requests = Requests::new();
        let started = (1..self.size()).map(|distance| (self.rank() + distance) % self.size()).try_for_each(|other| {
            // SAFETY: all lists are borrowed until the wait below has ended.
            unsafe {
                self.start_receive(other, &mut *received[other], &mut requests)?;
                self.start_send(other, sent(other), &mut requests)
            }
        });
        started.and(self.wait(&mut requests))
    }

    /// # Safety
    /// The bytes must stay valid and unchanged until the requests have been waited for.
    pub(crate) unsafe fn start_send(&self, to: usize, bytes: *const [u8], requests: &mut Requests) -> Result<()> {
        // SAFETY: the caller's promise.
        let start =
            |piece: *mut [u8]| unsafe { lock(&self.0.communicator).start_send(to, piece) }.map_err(failed("MPI_Isend"));
        pieces(bytes.cast_mut()).try_for_each(|piece| start(piece).map(|request| requests.push(request)))
    }

    /// # Safety
    /// The bytes must stay valid and untouched until the requests have been waited for.
    pub(crate) unsafe fn start_receive(&self, from: usize, bytes: *mut [u8], requests: &mut Requests) -> Result<()> {
        // SAFETY: the caller's promise.
        let start =
            |piece| unsafe { lock(&self.0.communicator).start_receive(from, piece) }.map_err(failed("MPI_Irecv"));
        pieces(bytes).try_for_each(|piece| start(piece).map(|request| requests.push(request)))
    }

    pub(crate) fn poll(&self, requests: &Requests) -> Result<()> {
        requests.iter().try_for_each(|&request| lock(&self.0.communicator).poll(request)).map_err(failed("MPI_Test"))
    }

    /// Waits for all the requests, even if one fails.
    pub(crate) fn wait(&self, requests: &mut Requests) -> Result<()> {
        let outcomes: Vec<_> = requests.drain(..).map(|request| lock(&self.0.communicator).wait(request)).collect();
        outcomes.into_iter().collect::<io::Result<()>>().map_err(failed("MPI_Wait"))
    }

    pub(crate) fn is_cuda_aware(&self) -> bool {
        lock(&self.0.communicator).is_cuda_aware()
    }
}

fn failed(call: &'static str) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Device { call, cause: cause.to_string(), status: None }
}

fn pieces(bytes: *mut [u8]) -> impl Iterator<Item = *mut [u8]> {
    let piece = move |at| {
        std::ptr::slice_from_raw_parts_mut(bytes.cast::<u8>().wrapping_add(at), MOST_BYTES.min(bytes.len() - at))
    };
    (0..bytes.len()).step_by(MOST_BYTES).map(piece)
}

impl fmt::Debug for Ranks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Ranks({} of {})", self.rank(), self.size())
    }
}
