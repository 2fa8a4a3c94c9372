//! Checking and inverting permutations.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::tabulate;
use crate::matrix::{Index, NONE, filled};
use crate::{Error, Result, ensure};

/// The caller's order, if it names each of `size` unknowns once.
pub fn checked_order(given: &[usize], size: usize) -> Result<Vec<Index>> {
    Error::check_length("the length of the given ordering", size, given.len())?;
    let mut position = filled(NONE, size)?;
    for (k, &unknown) in given.iter().enumerate() {
        let (fault, last) = ("the given ordering is out of range", size - 1);
        ensure!(unknown <= last, "{fault}: position {k} holds {unknown}, but the unknowns are 0 to {last}");
        let seen = std::mem::replace(&mut position[unknown], k as Index);
        ensure!(seen == NONE, "unknown {unknown} is repeated in the given ordering, at positions {seen} and {k}");
    }
    Ok(given.iter().map(|&unknown| unknown as Index).collect())
}

/// The inverse of a permutation: `positions(order)[order[k]] = k`.
pub fn positions(order: &[Index]) -> Vec<Index> {
    let position = tabulate(order.len(), |_| AtomicU32::new(0));
    let store = |k: usize| position[order[k] as usize].store(k as Index, Relaxed);
    tabulate(order.len(), store);
    position.into_iter().map(AtomicU32::into_inner).collect()
}

/// Whether a permutation takes an odd number of exchanges.
pub fn is_odd(mut permutation: Vec<Index>) -> bool {
    let mut odd = false;
    for k in 0..permutation.len() {
        while permutation[k] as usize != k {
            let home = permutation[k] as usize;
            permutation.swap(k, home);
            odd = !odd;
        }
    }
    odd
}
