//! Building compressed lists on all threads.

use rayon::prelude::*;

use crate::matrix::{Index, check_size};
use crate::{Error, Result};

/// The fewest items of light work in a parallel task, so that a small matrix stays on the calling thread. An estimate.
pub const ITEMS_PER_TASK: usize = 2048;

/// As `filled`, but on all threads, since most of the time goes to first touching the pages.
pub fn filled_in_parallel<T: Clone + Send>(value: T, len: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
    vector.try_reserve_exact(len).map_err(|_| Error::OutOfMemory { memory: "host", bytes })?;
    vector.par_extend(rayon::iter::repeat_n(value, len).with_min_len(32 * ITEMS_PER_TASK));
    Ok(vector)
}

/// Consecutive parts of a slice, of these lengths.
pub fn split<T>(mut slice: &mut [T], lengths: impl IntoIterator<Item = usize>) -> Vec<&mut [T]> {
    lengths.into_iter().map(|length| slice.split_off_mut(..length).expect("the parts fit the slice")).collect()
}

/// The offsets and the entries of `count` lists, where `push(k, entries)` appends the `k`-th. `what` names the entries
/// if there are too many.
pub fn lists(
    what: &'static str,
    count: usize,
    push: impl Fn(Index, &mut Vec<Index>) + Sync,
) -> Result<(Vec<Index>, Vec<Index>)> {
    let mut offsets = filled_in_parallel(0, count + 1)?;
    let fill = |(task, ends): (usize, &mut [Index])| {
        let mut entries = Vec::with_capacity(8 * ends.len());
        for (list, end) in (task * ITEMS_PER_TASK..).zip(ends) {
            push(list as Index, &mut entries);
            *end = entries.len() as Index;
        }
        entries
    };
    let parts: Vec<Vec<Index>> = offsets[1..].par_chunks_mut(ITEMS_PER_TASK).enumerate().map(fill).collect();
    let mut total = 0;
    let starts: Vec<usize> = parts.iter().map(|part| (total, total += part.len()).0).collect();
    check_size(what, total)?;

    let mut entries = filled_in_parallel(0, total)?;
    let places = split(&mut entries, parts.iter().map(Vec::len));
    let tasks = (places, &parts, starts, offsets[1..].par_chunks_mut(ITEMS_PER_TASK));
    tasks.into_par_iter().for_each(|(place, part, start, ends)| {
        place.copy_from_slice(part);
        ends.iter_mut().for_each(|end| *end += start as Index);
    });
    Ok((offsets, entries))
}
