//! Checking that memory will do before any of it is allocated, and naming the whole need when it does not.

use crate::cuda::memory_estimate::MemoryEstimate;
use crate::device::{FreeMemory, Gpu};
use crate::matrix::try_with_capacity;
use crate::{Error, Memory, Result};

/// Less than this is allocated without asking the system, which takes as long as a small factorization.
const WORTH_ASKING: u64 = 32 << 20;

/// The address space that each thread takes for faer's products, whose failure would abort. It is twice the last-level
/// cache, and few of its pages are touched. This is an estimate, for caches of up to 64 MiB.
const THREAD_BYTES: usize = 128 << 20;

/// The bytes that something needs in all, and the part of them that it holds already.
#[derive(Clone, Copy)]
pub struct Demand {
    pub whole: u64,
    pub held: u64,
}

impl Demand {
    /// The demand on a GPU's memory. That of an integrated GPU must also hold what the host needs meanwhile.
    pub fn of_gpu(gpu: &Gpu, need: MemoryEstimate, held: u64) -> Self {
        Self { whole: need.device + if gpu.info.integrated { need.host } else { 0 }, held }
    }

    /// Runs `make` if the GPU has enough free memory.
    pub fn on_gpu<R>(self, gpu: &Gpu, make: impl FnOnce() -> Result<R>) -> Result<R> {
        self.within(Memory::Device, Some(gpu.free_bytes()?), make)
    }

    /// As [`on_gpu`](Self::on_gpu), for a demand that takes long to work out and is under `bound`. If the GPU has that
    /// much free, the demand is worked out only to explain a failure.
    pub fn on_gpu_if_under<R>(
        gpu: &Gpu,
        bound: u64,
        demand: impl FnOnce() -> Self,
        make: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        let free = gpu.free_bytes()?;
        if free < bound || gpu.info.integrated {
            return demand().within(Memory::Device, Some(free), make);
        }
        make().or_else(|error| demand().within(Memory::Device, Some(free), || Err(error)))
    }

    /// Runs `make` if the host has enough memory, including what products of matrices take on this many threads.
    ///
    /// A system may promise pages that it lacks and kill the process that touches them, so an allocation that succeeds
    /// shows nothing. The free memory that it reports, in turn, ignores a limit on the address space, which only an
    /// allocation shows. So both are tried.
    pub fn on_host<R>(self, threads: impl FnOnce() -> usize, make: impl FnOnce() -> Result<R>) -> Result<R> {
        let more = self.whole.saturating_sub(self.held);
        if more < WORTH_ASKING {
            return self.within(Memory::Host, None, make);
        }
        self.within(Memory::Host, free_on_host(), || Ok(()))?;
        let threads = threads();
        let parts = std::iter::repeat_n(THREAD_BYTES, threads).chain([more.try_into().unwrap_or(usize::MAX)]);
        let reserve =
            || parts.map(try_with_capacity::<u8>).collect::<Result<Vec<_>>>().map(std::hint::black_box).map(drop);
        Self { whole: self.whole + (threads * THREAD_BYTES) as u64, ..self }.within(Memory::Host, None, reserve)?;
        self.within(Memory::Host, None, make)
    }

    fn within<R>(self, memory: Memory, free: Option<u64>, make: impl FnOnce() -> Result<R>) -> Result<R> {
        let free = free.map(|free| free.saturating_add(self.held));
        if free.is_some_and(|free| free < self.whole) {
            return Err(Error::OutOfMemory { memory, needed: self.whole, free });
        }
        make().map_err(|error| match error {
            Error::OutOfMemory { memory: lacking, .. } if lacking == memory => {
                Error::OutOfMemory { memory, needed: self.whole, free }
            }
            other => other,
        })
    }

    /// Restates the failure of one allocation on the device in terms of the whole need.
    pub fn restate(self, error: Error) -> Error {
        match error {
            Error::OutOfMemory { memory: memory @ Memory::Device, needed, free } => Error::OutOfMemory {
                memory,
                needed: self.whole.max(self.held.saturating_add(needed)),
                free: free.map(|free| free.saturating_add(self.held)),
            },
            other => other,
        }
    }
}

/// What the system can give this process, swap included.
pub fn free_on_host() -> Option<u64> {
    FreeMemory::on_host().map(|free| free.with_swap)
}
