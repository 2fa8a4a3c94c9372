//! Dividing work among threads.
//!
//! Rayon is instantiated anew for every closure that it is given, at about 10 KB of machine code each. These helpers
//! pass their closures on as trait objects, so that they all share one instance, for one indirect call per task.

use rayon::prelude::*;

use super::allocation::on_huge_pages;
use crate::Result;
use crate::matrix::{Pattern, try_with_capacity};

/// The fewest items in a parallel task, where an item takes a few instructions. It keeps a small matrix on the calling
/// thread. An estimate.
pub const ITEMS_PER_TASK: usize = 2048;

/// From this many list entries, two passes over a graph are worth running side by side. An estimate.
pub const PARALLEL_ENTRIES: usize = 20_000;

/// [`for_each_in_parallel`] cuts a list into at most this many tasks. An estimate: several for each thread of a large
/// machine, and too few for their overhead to matter.
const MOST_TASKS: usize = 1024;

/// As `rayon::join`: runs two jobs, on two threads if one is idle. It allocates nothing.
pub fn in_parallel<A: Send, B: Send>(a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    let (mut a, mut b, mut first, mut second) = (Some(a), Some(b), None, None);
    join_erased(&mut || first = a.take().map(|a| a()), &mut || second = b.take().map(|b| b()));
    first.zip(second).expect("rayon runs both jobs")
}

fn join_erased(a: &mut (dyn FnMut() + Send), b: &mut (dyn FnMut() + Send)) {
    // Handing both jobs to a pool's only thread would cost two context switches.
    if rayon::current_num_threads() == 1 {
        a();
        b();
    } else {
        rayon::join(a, b);
    }
}

/// Runs two jobs, in parallel or one after the other.
pub fn join_if<A: Send, B: Send>(parallel: bool, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if parallel { in_parallel(a, b) } else { (a(), b()) }
}

/// Runs two jobs on a graph with this many list entries, on two threads if the graph is large enough for that to pay.
pub fn join<A: Send, B: Send>(entries: usize, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    join_if(entries >= PARALLEL_ENTRIES, a, b)
}

/// As [`join`], but `here` stays on the calling thread, as work that calls CUDA should.
pub fn meanwhile<A, B: Send>(entries: usize, here: impl FnOnce() -> A, elsewhere: impl FnOnce() -> B + Send) -> (A, B) {
    if entries < PARALLEL_ENTRIES {
        return (here(), elsewhere());
    }
    let mut second = None;
    let first = rayon::in_place_scope(|scope| {
        scope.spawn(|_| second = Some(elsewhere()));
        here()
    });
    (first, second.expect("the scope waits for its job"))
}

/// Calls `work(first + k, chunk)` in parallel on the `k`-th chunk of `len` items. It allocates nothing.
pub fn for_each_chunk<T: Send>(items: &mut [T], len: usize, first: usize, work: &(dyn Fn(usize, &mut [T]) + Sync)) {
    if items.len() > len {
        let half = items.len().div_ceil(len) / 2;
        let (left, right) = items.split_at_mut(half * len);
        join_erased(&mut || for_each_chunk(left, len, first, work), &mut || {
            for_each_chunk(right, len, first + half, work)
        });
    } else if !items.is_empty() {
        work(first, items);
    }
}

/// Calls `work(k, &mut items[k])` for every item, in parallel tasks of at least about `least` items.
pub fn for_each_in_parallel<T: Send>(items: &mut [T], least: usize, work: impl Fn(usize, &mut T) + Sync) {
    let len = items.len().div_ceil((items.len() / least).clamp(1, MOST_TASKS));
    for_each_chunk(items, len, 0, &|task, chunk| (task * len..).zip(chunk).for_each(|(k, item)| work(k, item)));
}

/// The list of `value(k)` for `k` below `len`, computed in parallel tasks of at least about `least` values.
pub fn map_in_parallel<T: Send>(len: usize, least: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
    initialize(on_huge_pages(Vec::with_capacity(len)), len, least, value)
}

/// Puts `len` values into an empty list that has the capacity for them.
fn initialize<T: Send>(mut list: Vec<T>, len: usize, least: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
    for_each_in_parallel(&mut list.spare_capacity_mut()[..len], least, |k, item| _ = item.write(value(k)));
    // SAFETY: The slicing above shows that the capacity is at least `len`, and each of those items has been written.
    // If a task panics, this line is not reached.
    unsafe { list.set_len(len) };
    list
}

/// As [`map_in_parallel`], for a function that takes only a few instructions.
pub fn tabulate<T: Send>(len: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
    if len <= 32 * ITEMS_PER_TASK {
        return (0..len).map(value).collect();
    }
    map_in_parallel(len, 16 * ITEMS_PER_TASK, value)
}

/// As `vec!`, but on all threads, since most of the time goes to first touching the pages.
pub fn copies<T: Copy + Send + Sync>(value: T, len: usize) -> Vec<T> {
    tabulate(len, |_| value)
}

/// As [`copies`], but with an error instead of an abort if the memory cannot be allocated.
pub fn filled_in_parallel<T: Copy + Send + Sync>(value: T, len: usize) -> Result<Vec<T>> {
    Ok(initialize(try_with_capacity(len)?, len, 32 * ITEMS_PER_TASK, move |_| value))
}

/// Consecutive parts of a slice, of these lengths.
pub fn split<T>(mut slice: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map(|length| slice.split_off_mut(..length).expect("the parts fit the slice")).collect()
}

/// A parallel iterator over the rows of a pattern, for reductions.
pub fn rows_in_parallel(pattern: &Pattern) -> impl IndexedParallelIterator<Item = usize> {
    (0..pattern.rows).into_par_iter().with_min_len(rows_per_task(pattern))
}

/// The fewest rows of a pattern in a parallel task.
pub fn rows_per_task(pattern: &Pattern) -> usize {
    lists_per_task(1 + pattern.entries() / pattern.rows.max(1))
}

/// The fewest lists of about this length in a parallel task.
pub fn lists_per_task(length: usize) -> usize {
    (4 * ITEMS_PER_TASK).div_ceil(length)
}

/// Asks the processor to fetch an item into its cache, where it can be asked. The position need not be in the list.
#[inline(always)]
pub fn prefetch<T>(list: &[T], at: usize) {
    let _address = list.as_ptr().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, which never faults and changes no memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast())
    };
}
