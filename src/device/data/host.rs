//! The host's copy of a buffer.

use std::{ptr, sync::Arc};

use super::staging::PinnedBytes;
use crate::device::gpu::Gpu;
use crate::{Error, Result};

/// Initialized bytes on the host, aligned for the buffer's elements. A download may fill them through a shared reference.
pub struct HostMemory {
    /// Writing through this takes either an exclusive borrow of `self`, or the knowledge that no slice of it exists.
    pub bytes: *mut [u8],
    owner: Owner,
}

/// Whose memory it is. The heap's is in words, since no element type is more strictly aligned than `u64`.
enum Owner {
    Heap { _words: Vec<u64> },
    Pinned(PinnedBytes),
    Caller,
}

// SAFETY: the bytes are plain data that nothing else refers to.
unsafe impl Send for HostMemory {}
// SAFETY: writing through a shared reference takes `unsafe` code, which must exclude all readers.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    /// `len` elements of zeros, which are page-locked if there is a GPU to pin them for.
    pub fn zeros(len: usize, element_bytes: usize, pinned_for: Option<&Arc<Gpu>>) -> Result<Self> {
        if let Some(gpu) = pinned_for {
            let pinned = PinnedBytes::new(gpu, len, element_bytes)?;
            return Ok(Self { bytes: pinned.first(len), owner: Owner::Pinned(pinned) });
        }
        let size = len.saturating_mul(element_bytes);
        let words = bytemuck::try_zeroed_vec::<u64>(size.div_ceil(size_of::<u64>()));
        let mut words = words.map_err(|()| Error::allocation_failed::<u8>(size))?;
        let bytes = ptr::slice_from_raw_parts_mut(words.as_mut_ptr().cast(), size);
        Ok(Self { bytes, owner: Owner::Heap { _words: words } })
    }

    /// # Safety
    /// The bytes must be initialized, and ours alone to read and write, for as long as the result lives.
    pub unsafe fn borrowed(bytes: *mut [u8]) -> Self {
        Self { bytes, owner: Owner::Caller }
    }

    pub fn pinned_for(&self) -> Option<&Arc<Gpu>> {
        if let Owner::Pinned(pinned) = &self.owner { Some(&pinned.gpu) } else { None }
    }

    pub fn as_slice(&self) -> &[u8] {
        // SAFETY: the bytes are initialized, and are not written while a slice of them exists.
        unsafe { &*self.bytes }
    }

    pub fn as_mut_slice(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are initialized, and the borrow is exclusive.
        unsafe { &mut *self.bytes }
    }
}
