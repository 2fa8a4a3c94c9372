//! Sorting the caller's entries into rows on all threads, with one slot for each set of duplicates.
//!
//! Entries are first dealt to *bands* of consecutive rows. Each band is then small enough to be sorted in a cache, by a
//! task of its own. The result does not depend on how the work is divided.

use std::ops::Range;

use super::parallel::{ITEMS_PER_TASK, for_each_in_parallel, map_in_parallel, split};
use super::{Gather, Index, MIRRORED, Pattern, Symmetry, accumulate, check_size, filled, try_with_capacity, zeroed};
use crate::{Error, Result, ensure};

/// The entries of one task, unless that would make more than [`MOST_TASKS`] of them. An estimate.
const TASK: usize = 16 * ITEMS_PER_TASK;

/// The most parts of the caller's entries, and the most bands. Each part writes to every band at once.
const MOST_TASKS: usize = 256;

/// An entry's row, its column, and its position among the caller's with the [`MIRRORED`] bit.
type Dealt = [Index; 3];

/// The rows and columns of the caller's entries.
pub struct Coordinates {
    pub rows: Vec<Index>,
    pub cols: Vec<Index>,
}

/// The pattern of the entries and their mirror images. There is no gather if the entries are already its slots, in order.
pub fn merge(
    (rows, cols): (usize, usize),
    given: Coordinates,
    symmetry: Option<Symmetry>,
) -> Result<(Pattern, Option<Gather>)> {
    let tasks = given.rows.len().div_ceil(TASK).clamp(1, MOST_TASKS);
    let entries = Entries { given: &given, mirrored: symmetry.is_some(), parts: tasks };
    let mut pattern = Pattern { rows, cols, offsets: zeroed(rows + 1)?, indices: Vec::new() };
    if entries.are_slots() {
        for_each_in_parallel(&mut pattern.offsets, ITEMS_PER_TASK, |row, offset| {
            *offset = given.rows.partition_point(|&own| (own as usize) < row) as Index;
        });
        return Ok((Pattern { indices: given.cols, ..pattern }, None));
    }

    let shift = rows.div_ceil(tasks).next_power_of_two().ilog2();
    let (dealt, lengths) = entries.deal(shift, rows.div_ceil(1 << shift))?;
    drop(given);
    let (mut sources, mut start) = (zeroed(dealt.len())?, 0);
    let places = split(&mut sources, lengths).into_iter().zip(pattern.offsets[1..].chunks_mut(1 << shift));
    let mut bands = Vec::new();
    for (number, (sources, row_lengths)) in places.enumerate() {
        let end = start + sources.len();
        bands.push(Band { first_row: number << shift, start, sources, row_lengths, slots: Ok(Vec::new()) });
        start = end;
    }
    for_each_in_parallel(&mut bands, 1, |_, band| band.slots = band.sort(&dealt[band.start..][..band.sources.len()]));
    drop(dealt);

    let slots = bands.into_iter().map(|band| band.slots).collect::<Result<Vec<_>>>()?;
    accumulate(&mut pattern.offsets);
    let offsets;
    (pattern.indices, offsets) = concatenate(&slots)?;
    Ok((pattern, Some(Gather { offsets, sources, symmetry: symmetry.unwrap_or(Symmetry::Symmetric) })))
}

/// The caller's entries, in equal parts.
#[derive(Clone, Copy)]
struct Entries<'a> {
    given: &'a Coordinates,
    mirrored: bool,
    parts: usize,
}

impl Entries<'_> {
    fn part(self, part: usize) -> Range<usize> {
        let len = self.given.rows.len();
        len * part / self.parts..len * (part + 1) / self.parts
    }

    /// Visits the entries of one part, and their mirror images.
    #[inline]
    fn each(self, part: usize, mut visit: impl FnMut(Dealt)) {
        for source in self.part(part) {
            let (row, col) = (self.given.rows[source], self.given.cols[source]);
            visit([row, col, source as Index]);
            if self.mirrored && row != col {
                visit([col, row, source as Index | MIRRORED]);
            }
        }
    }

    /// Whether they ascend by row and then by column, with no duplicates and no mirror images.
    fn are_slots(self) -> bool {
        let place = |source: usize| (self.given.rows[source], self.given.cols[source]);
        let is_slot = |source: usize| {
            let (row, col) = place(source);
            (source == 0 || place(source - 1) < (row, col)) && (!self.mirrored || row == col)
        };
        !map_in_parallel(self.parts, 1, |part| self.part(part).all(is_slot)).contains(&false)
    }

    /// The entries, band by band and otherwise in their order, and the number in each band. A row's band is the row
    /// shifted right by `shift` bits.
    fn deal(self, shift: u32, bands: usize) -> Result<(Vec<Dealt>, Vec<usize>)> {
        let counts = map_in_parallel(self.parts, 1, |part| {
            let mut counts = vec![0; bands];
            self.each(part, |[row, ..]| counts[row as usize >> shift] += 1);
            counts
        });
        let of_band = |band: usize| counts.iter().map(move |counts| counts[band]);
        let lengths: Vec<usize> = (0..bands).map(|band| of_band(band).sum()).collect();
        check_size("the number of entries in both triangles", lengths.iter().sum())?;

        let mut dealt = zeroed(lengths.iter().sum())?;
        let mut places: Vec<Vec<_>> = (0..self.parts).map(|_| Vec::with_capacity(bands)).collect();
        for (at, place) in split(&mut dealt, (0..bands).flat_map(of_band)).into_iter().enumerate() {
            places[at % self.parts].push(place.iter_mut());
        }
        for_each_in_parallel(&mut places, 1, |part, places| {
            self.each(part, |entry| *places[entry[0] as usize >> shift].next().expect("it was counted") = entry);
        });
        Ok((dealt, lengths))
    }
}

/// One band's parts of the result.
struct Band<'a> {
    first_row: usize,
    /// Where its part of the sources starts.
    start: usize,
    sources: &'a mut [Index],
    row_lengths: &'a mut [Index],
    /// The column of each slot, and where the slot's sources end.
    slots: Result<Vec<[Index; 2]>>,
}

impl Band<'_> {
    /// Fills in the sources and the lengths of the rows, and gives the slots.
    fn sort(&mut self, dealt: &[Dealt]) -> Result<Vec<[Index; 2]>> {
        // Each row's bucket is filled from its start, which turns that into its end.
        let mut ends: Vec<Index> = filled(0, self.row_lengths.len() + 1)?;
        dealt.iter().for_each(|&[row, ..]| ends[row as usize - self.first_row + 1] += 1);
        accumulate(&mut ends);
        // A key has the column in its upper half, and the source in its lower.
        let mut keys: Vec<u64> = zeroed(dealt.len())?;
        for &[row, col, source] in dealt {
            let end = &mut ends[row as usize - self.first_row];
            keys[*end as usize] = u64::from(col) << 32 | u64::from(source);
            *end += 1;
        }

        let (mut slots, mut start) = (try_with_capacity(dealt.len())?, 0);
        for ((row, length), &end) in (self.first_row..).zip(&mut *self.row_lengths).zip(&ends) {
            let (bucket, before) = (&mut keys[start..end as usize], slots.len());
            bucket.sort_unstable();
            for place in bucket.chunk_by(|a, b| a >> 32 == b >> 32) {
                let (col, on_both_sides) =
                    (place[0] >> 32, (place[0] ^ place[place.len() - 1]) as Index & MIRRORED != 0);
                ensure!(!on_both_sides, Error::BothTriangles { row, col: col as usize });
                start += place.len();
                slots.push([col as Index, (self.start + start) as Index]);
            }
            *length = (slots.len() - before) as Index;
        }
        self.sources.iter_mut().zip(keys).for_each(|(source, key)| *source = key as Index);
        Ok(slots)
    }
}

/// The columns of all the bands' slots, and the offsets of their sources.
fn concatenate(slots: &[Vec<[Index; 2]>]) -> Result<(Vec<Index>, Vec<Index>)> {
    let lengths = || slots.iter().map(Vec::len);
    let (mut columns, mut offsets) = (zeroed(lengths().sum())?, zeroed(lengths().sum::<usize>() + 1)?);
    let mut places: Vec<_> =
        split(&mut columns, lengths()).into_iter().zip(split(&mut offsets[1..], lengths())).collect();
    for_each_in_parallel(&mut places, 1, |band, (columns, ends)| {
        for ((col, end), slot) in columns.iter_mut().zip(&mut **ends).zip(&slots[band]) {
            [*col, *end] = *slot;
        }
    });
    Ok((columns, offsets))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::numeric::random;

    /// Enough entries for many bands and parts, with duplicates, empty rows and one long row.
    #[test]
    fn many_bands_give_what_a_sorted_map_does() {
        let (size, count) = (3001, 5 * TASK + 7);
        let draw = |k: usize| ((random(k as u64).abs() - 0.5) * 2.0 * (size - 40) as f64) as Index;
        let place =
            |k: usize| if k.is_multiple_of(9) { (size as Index - 1, draw(k)) } else { (draw(k), draw(k + count) / 64) };
        for symmetry in [None, Some(Symmetry::Symmetric)] {
            let lower =
                |(row, col): (Index, Index)| if symmetry.is_some() { (row.max(col), row.min(col)) } else { (row, col) };
            let (rows, cols): (Vec<_>, Vec<_>) = (0..count).map(place).map(lower).unzip();
            let mut expected = BTreeMap::<_, Vec<Index>>::new();
            for (source, (&row, &col)) in (0..).zip(rows.iter().zip(&cols)) {
                expected.entry((row as usize, col as usize)).or_default().push(source);
                if symmetry.is_some() && row != col {
                    expected.entry((col as usize, row as usize)).or_default().push(source | MIRRORED);
                }
            }
            let (pattern, gather) = merge((size, size), Coordinates { rows, cols }, symmetry).unwrap();
            let Gather { offsets, sources, .. } = gather.unwrap();
            let sources = offsets.windows(2).map(|ends| sources[ends[0] as usize..ends[1] as usize].to_vec());
            assert!((0..pattern.entries()).map(|slot| pattern.locate(slot)).zip(sources).eq(expected));

            let (rows, cols) =
                (0..pattern.entries()).map(|slot| (pattern.locate(slot).0 as Index, pattern.indices[slot])).unzip();
            let (again, gather) = merge((size, size), Coordinates { rows, cols }, None).unwrap();
            assert!(again == pattern && gather.is_none());
        }
    }
}
