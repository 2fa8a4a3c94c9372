//! How the check divides among blocks the rows that are too long for a few lanes, such as a circuit's supply rails.

use std::{cmp::Reverse, sync::Arc};

use crate::Result;
use crate::backend::MOST_COLUMNS;
use crate::device::{DeviceBuffer, Gpu};
use crate::matrix::{Index, Pattern};

/// The entries in one part of a row. A block takes about as long to sum this many as the rest of the check takes on a
/// matrix with such a row.
const PART_ENTRIES: usize = 4096;

/// The most parts of a row. It is small because a single thread merges their sums.
const MOST_PARTS: usize = 64;

/// `Sums` in `kernels/check/matrix.cuh` has at most this many doubles for each right-hand side.
const SUMS: usize = 6;

/// Part number `part` of a row's `parts`. Mirrors `RowPart` in `kernels/check/matrix.cuh`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct RowPart {
    row: Index,
    part: Index,
    parts: Index,
}

pub struct RowParts {
    /// The parts of all long rows. Those of the divided rows, which have more than one, come first.
    pub parts: DeviceBuffer<RowPart>,
    /// The sums and a counter for each part of a divided row and each right-hand side.
    pub partial: DeviceBuffer<[f64; SUMS]>,
    pub arrived: DeviceBuffer<Index>,
}

impl RowParts {
    /// Divides the rows with more than `longest_short` entries.
    pub fn new(gpu: &Arc<Gpu>, pattern: &Pattern, longest_short: usize) -> Result<Self> {
        let lengths = (0..pattern.rows).map(|row| (row as Index, pattern.row(row).len()));
        let long = lengths.filter(|&(_, length)| length > longest_short);
        let mut rows: Vec<_> =
            long.map(|(row, length)| (row, length.div_ceil(PART_ENTRIES).min(MOST_PARTS) as Index)).collect();
        rows.sort_by_key(|&(_, parts)| Reverse(parts));
        let parts_of = |(row, parts)| (0..parts).map(move |part| RowPart { row, part, parts });
        let parts: Vec<_> = rows.into_iter().flat_map(parts_of).collect();
        let places = MOST_COLUMNS * parts.partition_point(|part| part.parts > 1);
        let mut arrived = DeviceBuffer::new(gpu, places)?;
        arrived.fill_bytes(0)?;
        Ok(Self { parts: DeviceBuffer::from_slice(gpu, &parts)?, partial: DeviceBuffer::new(gpu, places)?, arrived })
    }

    pub fn bytes(&self) -> u64 {
        self.parts.bytes() + self.partial.bytes() + self.arrived.bytes()
    }
}
