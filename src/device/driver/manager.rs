//! Counting and limiting the memory that is allocated on each GPU.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::sync::lock;
use crate::{Error, Memory, Result};

#[derive(Default)]
struct Account {
    used: u64,
    /// The bytes of allocations that are in progress in the driver.
    pending: u128,
    peak: u64,
    limit: Option<u64>,
}

static ACCOUNTS: Mutex<BTreeMap<usize, Account>> = Mutex::new(BTreeMap::new());

/// The bytes that this crate has allocated on one GPU, in all contexts of the process, and a limit on them.
///
/// Memory that you own does not count, nor what the driver and the libraries take for themselves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct MemoryManager {
    ordinal: usize,
}

impl MemoryManager {
    /// The manager of `cuda:N`. This does not start CUDA, so a limit can be set before anything does.
    pub fn of_gpu(ordinal: usize) -> Self {
        Self { ordinal }
    }

    /// The bytes in use now.
    pub fn used(self) -> u64 {
        self.with_account(|account| account.used)
    }

    /// The most bytes that were in use at once.
    pub fn peak(self) -> u64 {
        self.with_account(|account| account.peak)
    }

    /// Lowers the peak to the present use.
    pub fn reset_peak(self) {
        self.with_account(|account| account.peak = account.used);
    }

    /// The limit in bytes, if there is one.
    pub fn limit(self) -> Option<u64> {
        self.with_account(|account| account.limit)
    }

    /// Makes allocations past this many bytes fail with [`Error::OutOfMemory`], as if the GPU were that small.
    /// It frees nothing.
    pub fn set_limit(self, bytes: Option<u64>) {
        self.with_account(|account| account.limit = bytes);
    }

    /// The bytes that can still be allocated under the limit.
    pub(super) fn available(self) -> u64 {
        self.with_account(|account| account.available())
    }

    /// Runs `allocate` if the limit allows, and counts the bytes as used until the charge drops.
    pub(super) fn charge<R>(self, bytes: u64, allocate: impl FnOnce() -> Result<R>) -> Result<(R, Charge)> {
        self.with_account(|account| match account.available() {
            free if free < bytes => Err(Error::OutOfMemory { memory: Memory::Device, needed: bytes, free: Some(free) }),
            _ => {
                account.pending += u128::from(bytes);
                Ok(())
            }
        })?;
        let allocation = allocate();
        self.with_account(|account| {
            account.pending -= u128::from(bytes);
            account.used += if allocation.is_ok() { bytes } else { 0 };
            account.peak = account.peak.max(account.used);
        });
        allocation.map(|allocation| (allocation, Charge { manager: self, bytes }))
    }

    fn with_account<R>(self, work: impl FnOnce(&mut Account) -> R) -> R {
        work(lock(&ACCOUNTS).entry(self.ordinal).or_default())
    }
}

impl Account {
    fn available(&self) -> u64 {
        self.limit
            .map_or(u64::MAX, |limit| u128::from(limit).saturating_sub(u128::from(self.used) + self.pending) as u64)
    }
}

/// Bytes that count as used until this drops.
pub struct Charge {
    manager: MemoryManager,
    bytes: u64,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.manager.with_account(|account| account.used -= self.bytes);
    }
}
