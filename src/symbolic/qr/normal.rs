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

/// Long rows are stretched if they alone give Mᴴ M more entries than this, as one row of 257 entries does, and also
/// more than [`STRETCHED_PER_ENTRY`] for each entry of M. Under that, a full R costs next to nothing.
const STRETCHED: u64 = 1 << 16;

/// The second condition for stretching: see [`STRETCHED`].
const STRETCHED_PER_ENTRY: u64 = 16;

/// Each stretched row adds a few links to every front, so stretching pays only if the rows are this many times longer
/// than they are many. An estimate.
const LENGTH_PER_ROW: usize = 8;

/// The long rows, the longest first, and about how many entries they give Mᴴ M.
fn long_rows(pattern: &Pattern) -> Result<(Vec<usize>, u64)> {
    let len = |row: usize| pattern.row(row).len();
    let mean = pattern.entries().div_ceil(pattern.rows.max(1));
    let mut long: Vec<usize> = (0..pattern.rows).filter(|&row| len(row) > LONG * mean).collect();
    long.sort_by_key(|&row| Reverse(len(row)));
    let mut reached = filled(false, pattern.cols)?;
    long.iter().flat_map(|&row| pattern.row(row)).for_each(|&col| reached[col as usize] = true);

    let square = |len: usize| (len as u64).pow(2);
    let apart: u64 = long.iter().map(|&row| square(len(row))).sum();
    Ok((long, apart.min(square(reached.iter().filter(|&&reached| reached).count()))))
}

/// The rows that are worth stretching, the longest first.
pub fn rows_to_stretch(pattern: &Pattern) -> Result<Vec<usize>> {
    let ((mut long, forced), len) = (long_rows(pattern)?, |row: usize| pattern.row(row).len());
    let count = (1..).zip(&long).take_while(|&(count, &row)| len(row) >= LENGTH_PER_ROW * count).count();
    // Nothing is gained if a row of about the same length has to stay.
    let gains = long.get(count).is_none_or(|&next| 2 * len(next) <= len(long[0]));
    let matters = forced > STRETCHED.max(STRETCHED_PER_ENTRY * pattern.entries() as u64);
    long.truncate(if gains && matters { count } else { 0 });
    Ok(long)
}

/// Fails if long rows would make R huge. With `adjoint`, the error calls them columns, as they are to the caller.
pub fn refuse_dense_rows(pattern: &Pattern, adjoint: bool) -> Result<()> {
    let (mut long, forced) = long_rows(pattern)?;
    if forced <= MOST_FORCED.max(MOST_FORCED_PER_ENTRY * pattern.entries() as u64) {
        return Ok(());
    }
    let (count, longest) = (long.len(), pattern.row(long[0]).len());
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
