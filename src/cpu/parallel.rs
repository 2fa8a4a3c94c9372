//! Loops over ranges on many threads, and an array that those threads write disjoint parts of. Nothing here allocates.

use std::marker::PhantomData;
use std::ops::Range;

use crate::order::in_parallel;

/// Runs `work` on a thread of the pool if it is `large`. Each parallel loop that starts from outside the pool has to wake
/// a worker and then the caller, which takes longer than a level of a solve.
pub fn inside_pool<R: Send>(large: bool, work: impl FnOnce() -> R + Send) -> R {
    if large && rayon::current_thread_index().is_none() { in_parallel(work, || ()).0 } else { work() }
}

/// Calls `work` in parallel on pieces of at most `grain` items, and merges the results of neighbours in their order.
pub fn reduce<R: Send>(
    items: Range<usize>,
    grain: usize,
    work: &(dyn Fn(Range<usize>) -> R + Sync),
    merge: fn(R, R) -> R,
) -> R {
    if items.len() <= grain {
        return work(items);
    }
    let middle = items.start + items.len().div_ceil(grain) / 2 * grain;
    let (first, second) = in_parallel(
        || reduce(items.start..middle, grain, work, merge),
        || reduce(middle..items.end, grain, work, merge),
    );
    merge(first, second)
}

/// As [`reduce`], for work without a result.
pub fn for_each_range(items: Range<usize>, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
    reduce(items, grain, work, |(), ()| ());
}

/// An exclusively borrowed array whose parts are lent to many threads. Bounds are checked, but overlaps are not.
#[derive(Clone, Copy)]
pub struct Shared<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: the elements are reached only through the unsafe methods, whose callers rule out races.
unsafe impl<T: Send + Sync> Send for Shared<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Shared<'_, T> {}

impl<'a, T> Shared<'a, T> {
    #[inline]
    pub fn new(array: &'a mut [T]) -> Self {
        Self { start: array.as_mut_ptr(), len: array.len(), borrow: PhantomData }
    }

    /// The address of the first element, for loops whose bounds are known to hold.
    #[inline]
    pub fn start(self) -> *mut T {
        self.start
    }

    /// # Safety
    /// Nothing may write to these elements while the result lives.
    #[inline]
    pub unsafe fn read(self, start: usize, len: usize) -> &'a [T] {
        assert!(start <= self.len && len <= self.len - start);
        // SAFETY: the range lies within the array, and the caller rules out writers.
        unsafe { std::slice::from_raw_parts(self.start.add(start), len) }
    }

    /// # Safety
    /// Nothing else may use these elements while the result lives.
    #[inline]
    pub unsafe fn write(self, start: usize, len: usize) -> &'a mut [T] {
        assert!(start <= self.len && len <= self.len - start);
        // SAFETY: the range lies within the array, and the caller rules out other users.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(start), len) }
    }
}
