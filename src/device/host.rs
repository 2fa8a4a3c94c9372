//! The host's copy of a buffer.

use std::{ptr::NonNull, slice, sync::Arc};

use bytemuck::Pod;

use super::{Gpu, PinnedBuffer};
use crate::Result;
use crate::matrix::filled;

/// Initialized elements on the host, which a download may fill through a shared reference.
pub struct HostMemory<T> {
    start: NonNull<T>,
    len: usize,
    owner: Owner<T>,
}

enum Owner<T> {
    Heap { _values: Vec<T> },
    Pinned(PinnedBuffer<T>),
    Caller,
}

// SAFETY: it is an array that nothing else refers to, and `fill` leaves exclusion to its caller.
unsafe impl<T: Send> Send for HostMemory<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for HostMemory<T> {}

impl<T: Pod> HostMemory<T> {
    /// Zeros, which are page-locked if there is a GPU to pin them for.
    pub fn zeros(len: usize, pinned_for: Option<&Arc<Gpu>>) -> Result<Self> {
        let (start, owner) = match pinned_for {
            Some(gpu) => PinnedBuffer::new(gpu, len).map(|pinned| (pinned.start(), Owner::Pinned(pinned))),
            None => filled(T::zeroed(), len).map(|mut values| (values.as_mut_ptr(), Owner::Heap { _values: values })),
        }?;
        Ok(Self { start: NonNull::new(start).unwrap_or(NonNull::dangling()), len, owner })
    }

    /// # Safety
    /// The elements must be valid, and ours to read and write, for as long as the result lives.
    pub unsafe fn borrowed(values: NonNull<[T]>) -> Self {
        Self { start: values.cast(), len: values.len(), owner: Owner::Caller }
    }

    pub fn pinned_for(&self) -> Option<&Arc<Gpu>> {
        if let Owner::Pinned(pinned) = &self.owner { Some(pinned.gpu()) } else { None }
    }

    pub fn as_slice(&self) -> &[T] {
        // SAFETY: the elements are initialized, and whoever calls `fill` makes sure that this is not borrowed.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        // SAFETY: the elements are initialized, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }

    /// # Safety
    /// Nothing else may refer to the elements meanwhile.
    pub unsafe fn fill<R>(&self, write: impl FnOnce(&mut [T]) -> R) -> R {
        // SAFETY: the caller's promise.
        write(unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) })
    }
}
