//! The 2 × 2 pivots of a symmetric matrix, from the cycles of its matching (Duff and Pralet, 2005).

use super::equilibration::Exponents;
use super::logarithms::{Logarithms, OCTAVE};
use crate::Result;
use crate::matrix::{Index, NONE, filled};

/// A scaled diagonal under this, 1/16, is too small for a 1 × 1 pivot. An estimate: pairs cost fill, and a pivot of
/// this size costs about one digit.
const WEAK_DIAGONAL: i64 = -4 * OCTAVE;

/// The partner of each unknown, or `NONE`. Neighbours on a cycle are joined by a matched entry, so cutting the cycle
/// into consecutive pairs gives good 2 × 2 pivots. Two unknowns are paired only if one of them cannot be a pivot alone.
pub fn split_cycles(matrix: &Logarithms, exponents: &Exponents, row_of_col: &[Index]) -> Result<Vec<Index>> {
    let diagonal = |k: usize| exponents.scaled(matrix, k, k).unwrap_or(i64::MIN);
    // The cycles of a singular matrix have gaps.
    let joined = |i: usize, j: usize| exponents.scaled(matrix, i, j).is_some();
    let mut partners = filled(NONE, row_of_col.len())?;
    let mut seen = filled(false, row_of_col.len())?;
    let mut cycle = Vec::new();
    for start in (0..row_of_col.len()).filter(|&k| row_of_col[k] as usize != k) {
        cycle.clear();
        let mut next = start;
        while !std::mem::replace(&mut seen[next], true) {
            cycle.push(next);
            next = row_of_col[next] as usize;
        }
        let length = cycle.len();
        let first = if length % 2 == 1 {
            // In an odd cycle one unknown stays single. Choose the one with the largest diagonal.
            (0..length).max_by_key(|&k| diagonal(cycle[k])).map_or(0, |single| single + 1)
        } else {
            usize::from(cycle.chunks_exact(2).any(|pair| !joined(pair[0], pair[1])))
        };
        cycle.rotate_left(first);
        for pair in cycle.chunks_exact(2) {
            let (i, j) = (pair[0], pair[1]);
            if diagonal(i).min(diagonal(j)) < WEAK_DIAGONAL && joined(i, j) {
                (partners[i], partners[j]) = (j as Index, i as Index);
            }
        }
    }
    Ok(partners)
}
