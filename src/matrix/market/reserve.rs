//! Room for entries.

use crate::matrix::Index;
use crate::{Error, Result, Triplets};

/// Makes room for `more` entries, or fails where pushing them would abort.
pub fn reserve<T>(matrix: &mut Triplets<T>, more: usize) -> Result<()> {
    let entries = matrix.values.len() as u64 + more as u64;
    let bytes = entries.saturating_mul((2 * size_of::<Index>() + size_of::<T>()) as u64);
    (matrix.values.try_reserve_exact(more))
        .and_then(|()| matrix.row_indices.try_reserve_exact(more))
        .and_then(|()| matrix.col_indices.try_reserve_exact(more))
        .map_err(|_| Error::OutOfMemory { memory: "host", bytes })
}
