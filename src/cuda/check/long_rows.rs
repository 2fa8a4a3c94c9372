//! Rows that are too long for a few lanes, such as a circuit's supply rails, as the check divides them among blocks.

use std::{cmp::Reverse, sync::Arc};

use crate::Result;
use crate::backend::MOST_COLUMNS;
use crate::device::{DeviceBuffer, Gpu};
use crate::matrix::{Index, Pattern};

/// The entries in a part. A block takes about as long over these as the rest of the check of a matrix with such a row.
const PART_ENTRIES: usize = 4096;

/// One thread merges the parts of a row.
const MOST_PARTS: usize = 64;

/// `RowSums` in `kernels/residual.cuh` has at most this many doubles for each column.
const SUMS: usize = 6;

pub struct RowParts {
    /// Mirrors `RowPart` in `kernels/residual.cuh`. The divided rows come first.
    pub parts: DeviceBuffer<[Index; 3]>,
    /// For each part of a divided row and each column, room for its sums and a counter.
    pub partial: DeviceBuffer<[f64; SUMS]>,
    pub arrived: DeviceBuffer<Index>,
}

impl RowParts {
    /// The rows with more than `longest_short` entries.
    pub fn new(gpu: &Arc<Gpu>, pattern: &Pattern, longest_short: usize) -> Result<Self> {
        let lengths = (0..pattern.rows).map(|row| (row as Index, pattern.row(row).len()));
        let long = lengths.filter(|&(_, length)| length > longest_short);
        let mut rows: Vec<_> =
            long.map(|(row, length)| (row, length.div_ceil(PART_ENTRIES).min(MOST_PARTS) as Index)).collect();
        rows.sort_by_key(|&(_, parts)| Reverse(parts));
        let parts: Vec<_> =
            rows.into_iter().flat_map(|(row, parts)| (0..parts).map(move |part| [row, part, parts])).collect();
        let places = MOST_COLUMNS * parts.partition_point(|&[.., parts]| parts > 1);
        let mut arrived = DeviceBuffer::new(gpu, places)?;
        arrived.fill_bytes(0)?;
        Ok(Self { parts: DeviceBuffer::from_slice(gpu, &parts)?, partial: DeviceBuffer::new(gpu, places)?, arrived })
    }

    pub fn bytes(&self) -> u64 {
        self.parts.bytes() + self.partial.bytes() + self.arrived.bytes()
    }
}
