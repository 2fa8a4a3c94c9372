//! A quick proof that a matrix with a positive diagonal is not positive definite.
//!
//! Otherwise a Cholesky factorization would be set up and run only to break down, as for undamped waves. Every principal
//! submatrix of a definite matrix is definite, so a few steps of conjugate gradients on a small patch of the matrix look
//! for a direction of negative curvature. Finding none shows nothing.

use std::collections::HashMap;

use crate::matrix::{Index, Pattern};
use crate::numeric::{Element, random};

/// The patch has at most one in this many of the entries, which keeps the search far quicker than the analysis.
const PATCH_SHARE: usize = 64;

/// A patch of fewer entries than the first is not worth searching, and one of more than the second is not needed.
const PATCH_ENTRIES: [usize; 2] = [4_000, 40_000];

/// The steps of conjugate gradients. Waves of ten points to a wavelength take about half as many.
const STEPS: usize = 24;

/// Curvature counts as negative below this share of the squared norm, with a unit diagonal. It is far above rounding.
const CLEARLY_NEGATIVE: f64 = -1e-3;

/// Whether a Hermitian matrix with a positive diagonal was shown to have a negative eigenvalue.
pub fn is_indefinite<T: Element>(pattern: &Pattern, values: &[T]) -> bool {
    let most = (pattern.entries() / PATCH_SHARE).min(PATCH_ENTRIES[1]);
    // The real part has the same curvature along real vectors.
    most >= PATCH_ENTRIES[0] && has_negative_curvature(&patch(pattern, &|slot| values[slot].real_part(), most))
}

/// The rows of a principal submatrix around the middle unknown, with at most `most` entries, scaled to a unit diagonal.
fn patch(pattern: &Pattern, value: &dyn Fn(usize) -> f64, mut most: usize) -> Vec<Vec<(usize, f64)>> {
    let mut unknowns = vec![pattern.rows as Index / 2];
    let (mut labels, mut rows) = (HashMap::from([(unknowns[0], 0)]), Vec::new());
    while let Some(&row) = unknowns.get(rows.len())
        && let Some(left) = most.checked_sub(pattern.row(row as usize).len())
    {
        let mut label = |col: Index| {
            *labels.entry(col).or_insert_with(|| {
                unknowns.push(col);
                unknowns.len() - 1
            })
        };
        let entries = pattern.slots(row as usize).map(|slot| (label(pattern.indices[slot]), value(slot)));
        rows.push(entries.collect::<Vec<_>>());
        most = left;
    }
    let root = |&unknown: &Index| pattern.find(unknown as usize, unknown as usize).map_or(1.0, value).sqrt();
    let roots: Vec<f64> = unknowns[..rows.len()].iter().map(root).collect();
    for (row, own) in rows.iter_mut().zip(&roots) {
        row.retain(|&(col, _)| col < roots.len());
        row.iter_mut().for_each(|(col, value)| *value = *value / own / roots[*col]);
    }
    rows
}

fn has_negative_curvature(rows: &[Vec<(usize, f64)>]) -> bool {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let mut residual: Vec<f64> = (0..rows.len() as u64).map(random).collect();
    let mut direction = residual.clone();
    for _ in 0..STEPS {
        let times = |row: &Vec<(usize, f64)>| row.iter().map(|&(col, value)| value * direction[col]).sum();
        let product: Vec<f64> = rows.iter().map(times).collect();
        let (curvature, before) = (dot(&direction, &product), dot(&residual, &residual));
        if curvature < CLEARLY_NEGATIVE * dot(&direction, &direction) {
            return true;
        }
        residual.iter_mut().zip(&product).for_each(|(residual, product)| *residual -= before / curvature * product);
        let kept = dot(&residual, &residual) / before;
        direction.iter_mut().zip(&residual).for_each(|(direction, residual)| *direction = residual + kept * *direction);
    }
    false
}
