//! The pattern of Mᴴ M, in which each row of M is a dense block.

use std::cmp::Reverse;

use crate::matrix::{Index, NONE, Pattern, check_size, filled, reserve};
use crate::{Error, Result};

/// A row is long if it has more than this many times the mean number of entries. An estimate.
const LONG: usize = 16;

/// Long rows are refused if they alone give Mᴴ M more entries than this, as one row of 8,193 entries does, and also
/// more than [`MOST_FORCED_PER_ENTRY`] for each entry of M.
const MOST_FORCED: u64 = 1 << 26;

/// The second condition for refusing long rows: see [`MOST_FORCED`].
const MOST_FORCED_PER_ENTRY: u64 = 64;

/// The most rows that an error names.
const MOST_NAMED: usize = 10;

/// Fails if a few long rows would make R huge. With `adjoint`, the error calls them columns, as they are to the caller.
pub fn refuse_dense_rows(pattern: &Pattern, adjoint: bool) -> Result<()> {
    let len = |row: usize| pattern.row(row).len();
    let mean = pattern.entries().div_ceil(pattern.rows.max(1));
    let mut long: Vec<usize> = (0..pattern.rows).filter(|&row| len(row) > LONG * mean).collect();
    let mut reached = filled(false, pattern.cols)?;
    long.iter().flat_map(|&row| pattern.row(row)).for_each(|&col| reached[col as usize] = true);

    let square = |len: usize| (len as u64).pow(2);
    let apart: u64 = long.iter().map(|&row| square(len(row))).sum();
    let forced = apart.min(square(reached.iter().filter(|&&reached| reached).count()));
    if forced <= MOST_FORCED.max(MOST_FORCED_PER_ENTRY * pattern.entries() as u64) {
        return Ok(());
    }
    long.sort_by_key(|&row| Reverse(len(row)));
    let (count, longest) = (long.len(), len(long[0]));
    long.truncate(MOST_NAMED);
    Err(Error::Dense { lines: if adjoint { "columns" } else { "rows" }, count, first: long, longest })
}

/// The upper triangle of Mᴴ M, from the patterns of M and of its transpose.
pub fn upper_pattern(by_row: &Pattern, by_column: &Pattern) -> Result<Pattern> {
    let size = by_row.cols;
    let mut normal = Pattern { rows: size, cols: size, offsets: filled(0, size + 1)?, indices: Vec::new() };
    let (mut seen_in, mut later) = (filled(NONE, size)?, Vec::new());
    for col in 0..size as Index {
        let mut previous: &[Index] = &[];
        for row in by_column.row(col as usize).iter().map(|&row| by_row.row(row as usize)) {
            // Repeated observations and full rows would otherwise cost as much as the factorization.
            if later.len() == size - col as usize {
                break;
            }
            if std::mem::replace(&mut previous, row) != row {
                let rest = row[row.partition_point(|&other| other < col)..].iter();
                later.extend(rest.filter(|&&other| std::mem::replace(&mut seen_in[other as usize], col) != col));
            }
        }
        let entries = normal.indices.len() + later.len();
        check_size("the number of entries in the triangular factor", entries)?;
        reserve(&mut normal.indices, later.len())?;
        later.sort_unstable();
        normal.indices.append(&mut later);
        normal.offsets[col as usize + 1] = entries as Index;
    }
    Ok(normal)
}
