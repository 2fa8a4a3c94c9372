//! Where a matrix has entries.

use std::ops::Range;

use super::allocation::{filled, held, try_with_capacity, zeroed};
use super::parallel::{for_each_in_parallel, map_in_parallel, rows_per_task, split};
use crate::{Error, Result, ensure};

/// A row, a column or the position of an entry.
pub type Index = u32;

/// Stands where there is no index.
pub const NONE: Index = Index::MAX;

/// The most rows, columns or entries (both triangles counted) that a matrix may have: 2³¹ − 1.
pub const MAX_SIZE: usize = i32::MAX as usize;

/// Fails if `size` is past [`MAX_SIZE`].
pub fn check_size(what: &'static str, size: usize) -> Result<()> {
    ensure!(size <= MAX_SIZE, Error::TooLarge { what, size: size as u64, limit: MAX_SIZE as u64 });
    Ok(())
}

/// Replaces each count by the sum of the counts up to and including it.
pub fn accumulate(counts: &mut [Index]) {
    (1..counts.len()).for_each(|k| counts[k] += counts[k - 1]);
}

/// Compressed sparse rows of a whole matrix, each row ascending and free of duplicates.
///
/// An entry's position in `indices` is its *slot*; values are stored slot by slot.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pattern {
    pub rows: usize,
    pub cols: usize,
    pub offsets: Vec<Index>,
    pub indices: Vec<Index>,
}

impl Default for Pattern {
    fn default() -> Self {
        Self { rows: 0, cols: 0, offsets: vec![0], indices: Vec::new() }
    }
}

/// The pattern of a transpose, and the slot that each of its entries has in the original.
#[derive(Debug)]
pub struct Transposed {
    pub pattern: Pattern,
    pub slots: Vec<Index>,
}

impl Pattern {
    /// A pattern of the same shape as this one and with no more entries, whose row `k` has the columns `row(k)`.
    pub fn with_rows<'a, I: Iterator<Item = &'a Index>>(&self, row: impl Fn(usize) -> I) -> Result<Self> {
        let (mut offsets, mut indices) = (filled(0, self.rows + 1)?, try_with_capacity(self.entries())?);
        for (k, end) in offsets[1..].iter_mut().enumerate() {
            indices.extend(row(k));
            *end = indices.len() as Index;
        }
        Ok(Self { offsets, indices, ..*self })
    }

    /// Whether every entry of a square pattern has its mirror image.
    ///
    /// It compares the sums of a 64-bit hash over the two triangles, which needs no search. Those of an unsymmetric pattern
    /// agree once in 10¹⁹ times.
    pub fn is_symmetric(&self) -> bool {
        let per_task = 8 * rows_per_task(self);
        let of_entry = |row: usize, col: usize| {
            let mixed = |bits: u64| (bits ^ (bits >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let hash = mixed(mixed(mixed((row.max(col) as u64) << 32 | row.min(col) as u64)));
            (hash as i64).wrapping_mul(row.cmp(&col) as i64)
        };
        let of_row =
            |sum, row| self.row(row).iter().fold(sum, |sum: i64, &col| sum.wrapping_add(of_entry(row, col as usize)));
        let of_task = |task: usize| (task * per_task..self.rows).take(per_task).fold(0, of_row);
        map_in_parallel(self.rows.div_ceil(per_task), 1, of_task).into_iter().fold(0, i64::wrapping_add) == 0
    }

    /// The pattern whose row `k` is row `rows[k]` of this one.
    pub fn with_permuted_rows(&self, rows: &[Index]) -> Result<Self> {
        let (mut offsets, mut indices) = (filled(0, self.rows + 1)?, zeroed(self.entries())?);
        offsets[1..].iter_mut().zip(rows).for_each(|(end, &row)| *end = self.row(row as usize).len() as Index);
        accumulate(&mut offsets);
        let per_task = rows_per_task(self);
        let length = |first: usize| (offsets[self.rows.min(first + per_task)] - offsets[first]) as usize;
        for_each_in_parallel(
            &mut split(&mut indices, (0..self.rows).step_by(per_task).map(length)),
            1,
            |task, part| {
                for row in rows[task * per_task..].iter().take(per_task).map(|&row| self.row(row as usize)) {
                    part.split_off_mut(..row.len()).expect("the rows fit their part").copy_from_slice(row);
                }
            },
        );
        Ok(Self { offsets, indices, ..*self })
    }

    pub fn entries(&self) -> usize {
        self.indices.len()
    }

    pub fn bytes(&self) -> u64 {
        held(&self.offsets) + held(&self.indices)
    }

    /// The slots of one row.
    #[inline]
    pub fn slots(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    /// The columns of one row.
    #[inline]
    pub fn row(&self, row: usize) -> &[Index] {
        &self.indices[self.slots(row)]
    }

    /// The slot of an entry, if it is stored.
    #[inline]
    pub fn find(&self, row: usize, col: usize) -> Option<usize> {
        Some(self.offsets[row] as usize + self.row(row).binary_search(&(col as Index)).ok()?)
    }

    pub fn transposed(&self) -> Result<Transposed> {
        let mut offsets: Vec<Index> = filled(0, self.cols + 1)?;
        self.indices.iter().for_each(|&col| offsets[col as usize] += 1);
        accumulate(&mut offsets);
        // Filling from the back turns each column's end into its start.
        let (mut indices, mut slots) = (filled(0, self.entries())?, filled(0, self.entries())?);
        for row in (0..self.rows).rev() {
            for (slot, &col) in self.slots(row).zip(self.row(row)) {
                offsets[col as usize] -= 1;
                let at = offsets[col as usize] as usize;
                (indices[at], slots[at]) = (row as Index, slot as Index);
            }
        }
        Ok(Transposed { pattern: Self { rows: self.cols, cols: self.rows, offsets, indices }, slots })
    }

    /// The row and column of a slot.
    pub fn locate(&self, slot: usize) -> (usize, usize) {
        let row = self.offsets.partition_point(|&offset| offset as usize <= slot) - 1;
        (row, self.indices[slot] as usize)
    }
}
