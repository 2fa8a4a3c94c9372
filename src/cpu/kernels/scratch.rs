//! Work space that each thread keeps, so that it stays in that thread's cache and is allocated only once.

use std::cell::Cell;
use std::thread::LocalKey;

use crate::Result;
use crate::matrix::zeroed;
use crate::numeric::Element;

/// The bytes in a line of the caches.
pub const CACHE_LINE: usize = 64;

thread_local! {
    static PACKED: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
    static SUBTREES: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

/// A loan of the thread's work space, whose contents are arbitrary. A second loan during the first gets new memory.
pub struct Scratch {
    bytes: Vec<u8>,
    home: &'static LocalKey<Cell<Vec<u8>>>,
}

impl Scratch {
    /// Space for the packed operands of a product.
    pub(super) fn for_packing(bytes: usize) -> Result<Self> {
        Self::borrow(&PACKED, bytes)
    }

    /// Space for what the fronts of small subtrees pass to their parents.
    pub fn for_subtrees(bytes: usize) -> Result<Self> {
        Self::borrow(&SUBTREES, bytes)
    }

    fn borrow(home: &'static LocalKey<Cell<Vec<u8>>>, bytes: usize) -> Result<Self> {
        let mut loan = Self { bytes: home.try_with(Cell::take).unwrap_or_default(), home };
        if loan.bytes.len() < bytes + CACHE_LINE {
            loan.bytes = zeroed(bytes + CACHE_LINE)?;
        }
        Ok(loan)
    }

    /// At least the bytes that were asked for, from the start of a cache line.
    pub fn elements<T: Element>(&mut self) -> &mut [T] {
        let skipped = self.bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        let len = (self.bytes.len() - CACHE_LINE) / size_of::<T>() * size_of::<T>();
        bytemuck::cast_slice_mut(&mut self.bytes[skipped..][..len])
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A thread that is ending has no home for it any more.
        _ = self.home.try_with(|home| home.set(std::mem::take(&mut self.bytes)));
    }
}
