//! Checking and inverting permutations.

use crate::matrix::{Index, NONE, filled};
use crate::{Error, Result};

/// The caller's order, if it names each of `size` unknowns once.
pub fn checked_order(given: &[usize], size: usize) -> Result<Vec<Index>> {
    Error::check_length("the length of the given ordering", size, given.len())?;
    let mut position = filled(NONE, size)?;
    for (k, &unknown) in given.iter().enumerate() {
        let Some(seen) = position.get_mut(unknown) else {
            return Err(Error::Invalid(format!(
                "the given ordering is out of range: position {k} holds {unknown}, but the unknowns are 0 to {}",
                size - 1
            )));
        };
        if *seen != NONE {
            return Err(Error::Invalid(format!(
                "unknown {unknown} is repeated in the given ordering, at positions {seen} and {k}"
            )));
        }
        *seen = k as Index;
    }
    Ok(given.iter().map(|&unknown| unknown as Index).collect())
}

/// The inverse of a permutation: `positions(order)[order[k]] = k`.
pub fn positions(order: &[Index]) -> Vec<Index> {
    let mut position = vec![0; order.len()];
    for (k, &vertex) in order.iter().enumerate() {
        position[vertex as usize] = k as Index;
    }
    position
}
