//! Converting a list of entries to a dense matrix.

use super::check::check_triplets;
use crate::matrix::filled;
use crate::{Element, Result, Triplets};

impl<T: Element> Triplets<T> {
    /// The whole matrix column by column, as right-hand sides are passed, with duplicates summed and the
    /// symmetry applied. A value that is given once keeps its bits.
    ///
    /// # Errors
    ///
    /// Fails if an entry is out of range or at odds with the symmetry, or if `rows * cols` values do not fit in memory.
    pub fn to_dense(&self) -> Result<Vec<T>> {
        check_triplets(self)?;
        let mut dense = filled(T::default(), self.rows.saturating_mul(self.cols))?;
        let mut add = |row: usize, col: usize, value: T| {
            let sum = &mut dense[col * self.rows + row];
            // 0 + -0 would lose the sign.
            *sum = if *sum == T::default() { value } else { *sum + value };
        };
        for (row, col, value) in self.iter() {
            add(row, col, value);
            if let Some(symmetry) = self.symmetry.filter(|_| row != col) {
                add(col, row, symmetry.mirror(value));
            }
        }
        Ok(dense)
    }
}
