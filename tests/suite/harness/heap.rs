//! A global allocator that counts each thread's allocations, and can be told to refuse large ones.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

/// Allocations under this size are never refused, since a real system hardly ever refuses them.
const LARGE: usize = 256 << 10;

thread_local! {
    /// The number of allocations that this thread has made.
    pub static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
    /// The bytes that this thread has allocated, less those that it has freed.
    pub static LIVE: Cell<i64> = const { Cell::new(0) };
    /// The highest value of `LIVE`.
    pub static PEAK: Cell<i64> = const { Cell::new(0) };
    /// How many more large allocations this thread is granted before the rest are refused.
    pub static GRANTS: Cell<u64> = const { Cell::new(u64::MAX) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Counts an allocation and makes it by `allocate`, or refuses it.
fn counted(size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if size >= LARGE && GRANTS.replace(GRANTS.get().saturating_sub(1)) == 0 {
        return std::ptr::null_mut();
    }
    ALLOCATIONS.set(ALLOCATIONS.get() + 1);
    LIVE.set(LIVE.get().wrapping_add(size as i64));
    PEAK.set(PEAK.get().max(LIVE.get()));
    allocate()
}

fn count_freed(size: usize) {
    LIVE.set(LIVE.get().wrapping_sub(size as i64));
}

// SAFETY: the system's allocator does the work, and the counters allocate nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller meets the requirements of this method, which are the same for the system's allocator.
        counted(layout.size(), || unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as in `alloc`.
        counted(layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    /// The peak counts the old block and the new one together, as if the block had moved.
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(size, || {
            count_freed(layout.size());
            // SAFETY: as in `alloc`, and the block came from the system's allocator.
            unsafe { System.realloc(pointer, layout, size) }
        })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count_freed(layout.size());
        // SAFETY: as in `alloc`, and the block came from the system's allocator.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Runs `work` in a pool of one thread, so that one thread's counters cover its parallel parts too.
pub fn on_one_thread<R: Send>(work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("a thread starts").install(work)
}
