//! The few calls of MPI that a distributed solver needs.

use std::io;

/// Messages between the ranks of an MPI communicator that nothing else uses, such as a duplicate of the caller's.
///
/// With the feature `mpi`, `Ranks::of_mpi` provides it. Implement it yourself to use an MPI that you reach in another way,
/// as the C and Python interfaces do. Each method is one call of MPI, with one tag for all messages. The methods are called
/// only on the thread that called the solver. An error of theirs becomes an [`Error::Device`](crate::Error::Device).
pub trait Communicator: Send {
    /// `MPI_Comm_rank`.
    fn rank(&self) -> usize;

    /// `MPI_Comm_size`.
    fn size(&self) -> usize;

    /// `MPI_Isend` of 1 to 2³⁰ bytes to another rank. It gives a number for the request.
    ///
    /// # Safety
    /// The bytes must stay valid and unchanged until [`wait`](Self::wait) has returned for the request.
    unsafe fn start_send(&mut self, to: usize, bytes: *const [u8]) -> io::Result<usize>;

    /// `MPI_Irecv` of exactly this many bytes. Messages from one rank must arrive in the order in which it sent them.
    ///
    /// # Safety
    /// The bytes must stay valid and untouched until [`wait`](Self::wait) has returned for the request.
    unsafe fn start_receive(&mut self, from: usize, bytes: *mut [u8]) -> io::Result<usize>;

    /// `MPI_Test`, which lets messages move on while this rank computes. The request is still waited for later.
    fn poll(&mut self, request: usize) -> io::Result<()>;

    /// `MPI_Wait`. It is called once for each request, whose number is then free. Even if it fails, the request's bytes must
    /// be out of use when it returns.
    fn wait(&mut self, request: usize) -> io::Result<()>;

    /// Whether the bytes of a message may be in a GPU's memory.
    fn is_cuda_aware(&self) -> bool {
        false
    }
}
