//! Scaling the largest entry of every row and column to 1 (Ruiz, 2001).

use super::logarithms::{Logarithms, OCTAVE};
use crate::Result;
use crate::matrix::{Index, filled};

/// Passes stop once every largest entry is this near 1. The rounding to powers of two is four times coarser.
const TOLERANCE: i64 = OCTAVE / 8;

/// A pass at least halves the distance from 1, so this many cover the range of `f64` several times over.
const MAX_PASSES: usize = 24;

/// The logarithms of the row and column factors.
#[derive(Clone)]
pub struct Exponents {
    pub rows: Vec<i64>,
    pub cols: Vec<i64>,
}

impl Exponents {
    pub fn zero(size: usize) -> Result<Self> {
        Ok(Self { rows: filled(0, size)?, cols: filled(0, size)? })
    }

    /// The logarithm of a scaled entry, unless it is zero or absent.
    pub fn scaled(&self, matrix: &Logarithms, row: usize, col: usize) -> Option<i64> {
        let at = matrix.pattern.row(row).binary_search(&(col as Index)).ok()?;
        Some(matrix.at(matrix.pattern.slots(row).start + at)? + self.rows[row] + self.cols[col])
    }

    /// Divides each row and each column by the square root of its largest entry, until all of those are near 1.
    pub fn equilibrate(&mut self, matrix: &Logarithms, symmetric: bool) {
        const EMPTY: i64 = i64::MIN;
        let pattern = matrix.pattern;
        let mut largest = self.clone();
        for _ in 0..MAX_PASSES {
            largest.cols.fill(EMPTY);
            for row in 0..pattern.rows {
                let mut in_row = EMPTY;
                for (slot, &col) in pattern.slots(row).zip(pattern.row(row)) {
                    if let Some(entry) = matrix.at(slot) {
                        let entry = entry + self.rows[row] + self.cols[col as usize];
                        in_row = in_row.max(entry);
                        largest.cols[col as usize] = largest.cols[col as usize].max(entry);
                    }
                }
                largest.rows[row] = in_row;
            }
            if symmetric {
                // They differ only if the magnitudes are not quite symmetric. The factors must be equal regardless.
                largest.cols.copy_from_slice(&largest.rows);
            }
            if largest.rows.iter().chain(&largest.cols).all(|&entry| entry == EMPTY || entry.abs() <= TOLERANCE) {
                return;
            }
            let lines = self.rows.iter_mut().zip(&largest.rows).chain(self.cols.iter_mut().zip(&largest.cols));
            lines.filter(|&(_, &entry)| entry != EMPTY).for_each(|(exponent, entry)| *exponent -= entry / 2);
        }
    }
}
