//! Checks a problem's size before any work is done.

use crate::matrix::check_size;
use crate::{Element, Result, Symmetry, Triplets, ensure};

/// The size k of a problem, at least `least`, in a type that holds any count that is cubic in it.
pub fn checked_size(k: usize, least: usize) -> Result<u128> {
    ensure!(k >= least, "the size of this model problem must be at least {least}, not {k}");
    check_size("the size of the model problem", k)?;
    Ok(k as u128)
}

/// An empty matrix with capacity for `entries`. No model problem has more rows or columns than entries.
pub fn general<T: Element>(rows: u128, cols: u128, entries: u128) -> Result<Triplets<T>> {
    check_entries(entries)?;
    let mut matrix = Triplets::new(rows as usize, cols as usize);
    matrix.reserve(entries as usize)?;
    Ok(matrix)
}

/// An empty symmetric matrix with capacity for the entries on the `diagonal` and `below` it.
pub fn symmetric<T: Element>(rows: u128, diagonal: u128, below: u128) -> Result<Triplets<T>> {
    check_entries(diagonal + 2 * below)?;
    Ok(Triplets { symmetry: Some(Symmetry::Symmetric), ..general(rows, rows, diagonal + below)? })
}

pub fn check_entries(entries: u128) -> Result<()> {
    check_size("the number of entries", usize::try_from(entries).unwrap_or(usize::MAX))
}
