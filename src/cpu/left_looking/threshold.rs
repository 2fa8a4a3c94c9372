//! Which of the candidates in a column becomes its pivot.

use crate::Result;
use crate::matrix::{Index, Pattern};
use crate::numeric::Element;
use crate::order::diagonal_weights;

/// A row is *long* if it has over this many times the mean number of entries. An estimate.
const LONG_ROW: usize = 10;

/// The least ratio of a pivot to the largest candidate in its column.
#[derive(Clone, Copy)]
pub enum Threshold {
    /// With two allowances, for growth that is harmless as a rule and that only much fill would prevent. A long row,
    /// such as a sum of all the unknowns, gathers a term from each of them, so its entry counts as divided by its length.
    /// And the diagonal of a matrix that is nearly skew counts with its [weights](diagonal_weights).
    Sparing(f64),
    Strict(f64),
}

/// A threshold, as it applies to one matrix.
pub struct PivotTest<'a, T> {
    pattern: &'a Pattern,
    /// The values, for as long as the weights may be needed but have not been computed. Most searches never need them.
    unweighed: Option<&'a [T]>,
    ratio: f64,
    /// The most entries of a row that is not long.
    longest_short: usize,
    diagonal_weights: Option<Vec<f64>>,
}

impl<'a, T: Element> PivotTest<'a, T> {
    pub fn new(pattern: &'a Pattern, values: &'a [T], threshold: Threshold) -> Self {
        let (ratio, longest_short, unweighed) = match threshold {
            Threshold::Sparing(ratio) => {
                (ratio, LONG_ROW * pattern.entries().div_ceil(pattern.rows.max(1)), Some(values))
            }
            Threshold::Strict(ratio) => (ratio, usize::MAX, None),
        };
        Self { pattern, unweighed, ratio, longest_short, diagonal_weights: None }
    }

    pub fn is_long(&self, row: Index) -> bool {
        self.length(row) > self.longest_short
    }

    fn length(&self, row: Index) -> usize {
        self.pattern.row(row as usize).len()
    }

    /// The pivot of an unknown's column: the expected row if it passes, and otherwise the best of the candidates. There
    /// is none if all are zero.
    pub fn choose(
        &mut self,
        unknown: usize,
        expected: Index,
        candidates: &[Index],
        size_of: impl Fn(Index) -> f64,
    ) -> Result<Option<Index>> {
        let largest = candidates.iter().map(|&row| size_of(row)).fold(0.0, f64::max);
        if size_of(expected) >= self.ratio * largest && size_of(expected) > 0.0 {
            return Ok(Some(expected));
        }
        if let Some(values) = self.unweighed.take() {
            self.diagonal_weights = diagonal_weights(self.pattern, values)?;
        }
        let per_entry = |row: Index| size_of(row) / self.length(row) as f64;
        let spared = |row: Index| if self.is_long(row) { per_entry(row) } else { size_of(row) };
        let largest_spared = candidates.iter().map(|&row| spared(row)).fold(0.0, f64::max);
        let passes = |&row: &Index| {
            let weights = self.diagonal_weights.as_ref().filter(|_| row as usize == unknown);
            let size = size_of(row) * weights.map_or(1.0, |weights| weights[unknown]);
            size > 0.0 && size >= self.ratio * if self.is_long(row) { largest } else { largest_spared }
        };
        // The pivot's row is added to every other candidate's, so a long row is the last resort.
        let by_merit = |&a: &Index, &b: &Index| {
            self.is_long(b).cmp(&self.is_long(a)).then_with(|| per_entry(a).total_cmp(&per_entry(b)))
        };
        Ok(Some(expected).filter(passes).or_else(|| candidates.iter().copied().filter(passes).max_by(by_merit)))
    }
}
