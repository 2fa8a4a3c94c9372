//! Scaling the largest entry of every row and column to 1 (Ruiz, 2001).

use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use rayon::prelude::*;

use super::logarithms::{Logarithms, OCTAVE};
use crate::Result;
use crate::order::{ITEMS_PER_TASK, filled_in_parallel, rows_in_parallel, tabulate};

/// Passes stop once every largest entry is this near 1. The rounding to powers of two is four times coarser.
const TOLERANCE: i64 = OCTAVE / 8;

/// A pass at least halves the distance from 1, so this many cover the range of `f64` several times over.
const MAX_PASSES: usize = 24;

/// Up to this many entries, one thread without atomic maxima is faster than several with them. An estimate.
const MOST_FOR_ONE_TASK: usize = 50_000;

/// The pass, counted from 0, after which one thread drops the entries that no longer matter.
const PRUNING_PASS: usize = 1;

/// Stands for the largest entry of a line that has none.
const EMPTY: i64 = i64::MIN;

/// The logarithms of the row and column factors.
pub struct Exponents {
    pub rows: Vec<i64>,
    pub cols: Vec<i64>,
}

impl Exponents {
    pub fn zero(size: usize) -> Result<Self> {
        Ok(Self { rows: filled_in_parallel(0, size)?, cols: filled_in_parallel(0, size)? })
    }

    /// The logarithm of a scaled entry, unless it is zero or absent.
    pub fn scaled(&self, matrix: &Logarithms, row: usize, col: usize) -> Option<i64> {
        Some(matrix.at(matrix.pattern.find(row, col)?)? + self.rows[row] + self.cols[col])
    }

    /// Divides each row and each column by the square root of its largest entry, until all of those are near 1.
    pub fn equilibrate(&mut self, matrix: &Logarithms, symmetric: bool) {
        if matrix.pattern.entries() <= MOST_FOR_ONE_TASK {
            return self.equilibrate_alone(matrix, symmetric);
        }
        let (pattern, least) = (matrix.pattern, 4 * ITEMS_PER_TASK);
        let mut in_rows = Vec::new();
        let mut in_cols = tabulate(if symmetric { 0 } else { pattern.cols }, |_| AtomicI64::new(EMPTY));
        for _ in 0..MAX_PASSES {
            let largest_in = |row: usize| {
                let (mut largest, of_row, of_cols, in_cols) = (EMPTY, self.rows[row], &self.cols[..], &in_cols[..]);
                for (col, entry) in matrix.row(row) {
                    let entry = entry + of_row + of_cols[col];
                    largest = largest.max(entry);
                    if let Some(in_col) = in_cols.get(col).filter(|in_col| in_col.load(Relaxed) < entry) {
                        in_col.fetch_max(entry, Relaxed);
                    }
                }
                largest
            };
            rows_in_parallel(pattern).map(largest_in).collect_into_vec(&mut in_rows);
            if in_rows.iter().all(|&entry| settled(entry)) && in_cols.iter().all(|entry| settled(entry.load(Relaxed))) {
                return;
            }
            let lines = (&mut self.rows, &mut self.cols, &in_rows).into_par_iter().with_min_len(least);
            // In the symmetric case the columns take the rows' step, so that their factors stay equal even if the
            // magnitudes are not quite symmetric.
            lines.for_each(|(row, col, &entry)| {
                (*row, *col) = (*row - half(entry), *col - i64::from(symmetric) * half(entry))
            });
            let cols = (&mut self.cols, &mut in_cols).into_par_iter().with_min_len(least);
            cols.for_each(|(col, entry)| *col -= half(std::mem::replace(entry.get_mut(), EMPTY)));
        }
    }

    /// The same passes on the calling thread. They visit only the entries that may still be the largest of a line.
    ///
    /// After a pass no entry is over 1 but for rounding, so lines only rise, and by no more than their largest entry
    /// falls short. An entry that would not catch up with its row's largest even if its column rose that far, nor the
    /// other way round, is dropped.
    fn equilibrate_alone(&mut self, matrix: &Logarithms, symmetric: bool) {
        let (size, mut nonzeros) = (self.rows.len(), Vec::with_capacity(matrix.pattern.entries()));
        for row in 0..size {
            matrix.row(row).for_each(|(col, entry)| nonzeros.push((row as u32, (size + col) as u32, entry as i32)));
        }
        // The exponent and the largest entry of each row, and then of each column.
        let mut lines: Vec<_> = self.rows.iter().chain(&self.cols).map(|&exponent| (exponent, EMPTY)).collect();
        for pass in 0..MAX_PASSES {
            let (mut last_row, mut in_row) = (0, EMPTY);
            for &(row, col, entry) in &nonzeros {
                let (row, col) = (row as usize, col as usize);
                let entry = i64::from(entry) + lines[row].0 + lines[col].0;
                in_row = entry.max(std::hint::select_unpredictable(row == last_row, in_row, EMPTY));
                (lines[row].1, last_row) = (in_row, row);
                lines[col].1 = lines[col].1.max(entry);
            }
            if symmetric {
                (0..size).for_each(|k| lines[size + k].1 = lines[k].1);
            }
            if lines.iter().all(|&(_, largest)| settled(largest)) {
                break;
            }
            if pass == PRUNING_PASS && !symmetric {
                let mut kept = 0;
                for at in 0..nonzeros.len() {
                    let (row, col, entry) = nonzeros[at];
                    let ((of_row, in_row), (of_col, in_col)) = (lines[row as usize], lines[col as usize]);
                    nonzeros[kept] = (row, col, entry);
                    kept +=
                        usize::from(i64::from(entry) + of_row + of_col >= in_row.min(0) + in_col.min(0) - TOLERANCE);
                }
                nonzeros.truncate(kept);
            }
            lines.iter_mut().for_each(|line| *line = (line.0 - half(line.1), EMPTY));
        }
        self.rows.iter_mut().chain(&mut self.cols).zip(lines).for_each(|(exponent, line)| *exponent = line.0);
    }
}

fn settled(largest: i64) -> bool {
    largest == EMPTY || largest.abs() <= TOLERANCE
}

fn half(largest: i64) -> i64 {
    if largest == EMPTY { 0 } else { largest / 2 }
}
