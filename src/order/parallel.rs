//! Dividing work on compressed lists among threads.

use rayon::prelude::*;

use crate::matrix::{Index, Pattern, check_size};
use crate::{Error, Result};

/// The fewest items of light work in a parallel task, so that a small matrix stays on the calling thread. An estimate.
pub const ITEMS_PER_TASK: usize = 2048;

/// From this many list entries, two passes over a graph are worth running side by side. An estimate.
pub const PARALLEL_ENTRIES: usize = 20_000;

/// Runs two jobs on a graph with this many list entries, side by side if that pays.
pub fn join<A: Send, B: Send>(entries: usize, a: impl FnOnce() -> A + Send, b: impl FnOnce() -> B + Send) -> (A, B) {
    if entries >= PARALLEL_ENTRIES { rayon::join(a, b) } else { (a(), b()) }
}

/// The values of a light function, computed on all threads.
pub fn tabulate<T: Send>(len: usize, value: impl Fn(usize) -> T + Sync) -> Vec<T> {
    if len <= 32 * ITEMS_PER_TASK {
        return (0..len).map(value).collect();
    }
    (0..len).into_par_iter().with_min_len(16 * ITEMS_PER_TASK).map(&value).collect()
}

/// As `vec!`, but on all threads, since most of the time goes to first touching the pages.
pub fn copies<T: Copy + Send + Sync>(value: T, len: usize) -> Vec<T> {
    tabulate(len, |_| value)
}

/// As [`copies`], for a length that may be more than the machine can hold.
pub fn filled_in_parallel<T: Clone + Send>(value: T, len: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(len).map_err(|_| Error::allocation_failed::<T>(len))?;
    vector.par_extend(rayon::iter::repeat_n(value, len).with_min_len(32 * ITEMS_PER_TASK));
    Ok(vector)
}

/// Consecutive parts of a slice, of these lengths.
pub fn split<T>(mut slice: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map(|length| slice.split_off_mut(..length).expect("the parts fit the slice")).collect()
}

/// The rows of a pattern, in tasks of enough entries.
pub fn rows_in_parallel(pattern: &Pattern) -> impl IndexedParallelIterator<Item = usize> {
    let mean = 1 + pattern.entries() / pattern.rows.max(1);
    (0..pattern.rows).into_par_iter().with_min_len(lists_per_task(mean))
}

/// The fewest lists of about this length in a parallel task.
pub fn lists_per_task(length: usize) -> usize {
    (4 * ITEMS_PER_TASK).div_ceil(length)
}

/// The offsets and the entries of `count` lists of about `length`, where `push(k, entries)` appends the `k`-th.
pub fn lists(
    count: usize,
    length: usize,
    push: impl Fn(Index, &mut Vec<Index>) + Sync,
) -> Result<(Vec<Index>, Vec<Index>)> {
    let per_task = lists_per_task(length).max(count / 256);
    let mut offsets = filled_in_parallel(0, count + 1)?;
    let fill = |(task, ends): (usize, &mut [Index])| {
        let mut entries = Vec::with_capacity(length * ends.len());
        for (list, end) in (task * per_task..).zip(ends) {
            push(list as Index, &mut entries);
            *end = entries.len() as Index;
        }
        entries
    };
    let parts: Vec<Vec<Index>> = offsets[1..].par_chunks_mut(per_task).enumerate().map(fill).collect();
    let mut total = 0;
    let starts: Vec<usize> = parts.iter().map(|part| (total, total += part.len()).0).collect();
    check_size("the number of entries in a graph", total)?;

    let mut entries = filled_in_parallel(0, total)?;
    let places = split(&mut entries, parts.iter().map(Vec::len));
    let tasks = (places, &parts, starts, offsets[1..].par_chunks_mut(per_task));
    tasks.into_par_iter().for_each(|(place, part, start, ends)| {
        place.copy_from_slice(part);
        ends.iter_mut().for_each(|end| *end += start as Index);
    });
    Ok((offsets, entries))
}
