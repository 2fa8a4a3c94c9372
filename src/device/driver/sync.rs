//! Locks, and values that are made on first use by a call that can fail.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::Result;

/// Locks a mutex whose contents stay valid even if a thread panicked while holding it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The value in the cell, which is made now if the cell is empty.
pub fn get_or_make<V>(cell: &OnceLock<V>, make: impl FnOnce() -> Result<V>) -> Result<&V> {
    cell.get().map_or_else(|| make().map(|value| cell.get_or_init(|| value)), Ok)
}

/// The value in the option, which is made now if there is none.
pub fn get_or_insert<V>(option: &mut Option<V>, make: impl FnOnce() -> Result<V>) -> Result<&mut V> {
    option.take().map_or_else(make, Ok).map(|value| option.insert(value))
}
