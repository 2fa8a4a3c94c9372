//! Small diagonal entries that are good pivots all the same.
//!
//! Central differences for strong convection give large entries of opposite signs on the two sides of the diagonal.
//! Eliminating a neighbour then adds to a diagonal entry instead of cancelling it, so LU needs no pivoting, and its
//! growth is about the ratio of those entries to the diagonal (Golub and Van Loan, 1979). Matching would move the pivots
//! off the diagonal, which takes long among so many ties, adds fill, and gives pivots that do cancel.

use rayon::prelude::*;

use crate::Result;
use crate::matrix::{Pattern, filled};
use crate::numeric::Element;
use crate::order::rows_in_parallel;

/// Two mirror entries *outweigh* their diagonal entries if their geometric mean is this many times that of those. It is
/// half of what equilibration accepts without matching.
const OUTWEIGHS: f64 = 2.0;

/// The diagonal is trusted only if at least this many such pairs have opposite signs, and this many times as many as do
/// not. Both are estimates, meant to rule out matrices whose signs are random.
const LEAST_SKEW_PAIRS: usize = 64;
const SKEW_MAJORITY: usize = 9;

/// For each diagonal entry, the factor by which it counts as larger than it is when pivots are chosen. The factors do
/// not depend on the scaling. They are `None` unless the large entries of the matrix are nearly all skew.
pub fn diagonal_weights<T: Element>(pattern: &Pattern, values: &[T]) -> Result<Option<Vec<f64>>> {
    let at = |row, col| pattern.find(row, col).map_or_else(T::default, |slot| values[slot]);
    let pairs = LargePairs::new(pattern, values, |k| at(k, k), |row, col| at(col, row));
    are_mostly_skew(pairs.counts()).then(|| pairs.weights(pattern.rows)).transpose()
}

/// Whether the diagonal is trusted, given the numbers of skew pairs and of other large pairs.
pub fn are_mostly_skew([skew, others]: [usize; 2]) -> bool {
    skew >= LEAST_SKEW_PAIRS.max(SKEW_MAJORITY * others)
}

/// The pairs of mirror entries that outweigh their diagonal entries. For each share of the rows it has the skew pairs,
/// and the number of the others.
pub struct LargePairs(Vec<(Vec<SkewPair>, usize)>);

/// A row, a column, and the ratio by which their two entries outweigh the diagonal.
type SkewPair = (usize, usize, f64);

impl LargePairs {
    /// `mirror` gives the entry across the diagonal from a row and a column.
    pub fn new<T: Element>(
        pattern: &Pattern,
        values: &[T],
        diagonal: impl Fn(usize) -> T + Sync,
        mirror: impl Fn(usize, usize) -> T + Sync,
    ) -> Self {
        // Refinement gains about ε times the square of the ratio in a step, so past this it would be slow.
        let largest_ratio = 0.1 / T::EPSILON.sqrt();
        let add_row = |(mut skew, mut others): (Vec<_>, usize), row: usize| {
            let own = diagonal(row).to_complex();
            let least = OUTWEIGHS * own.l1_norm();
            for (&col, value) in pattern.row(row).iter().zip(&values[pattern.slots(row)]) {
                let (col, value) = (col as usize, value.to_complex());
                if value.l1_norm() <= least {
                    continue;
                }
                if least == 0.0 {
                    others += 1;
                    continue;
                }
                let (mirror, other) = (mirror(row, col).to_complex(), diagonal(col).to_complex());
                let product = match T::IS_COMPLEX {
                    true => value.fdiv(own) * mirror.fdiv(other),
                    false => (value.re / own.re * (mirror.re / other.re)).into(),
                };
                match if T::IS_COMPLEX { product.norm() } else { product.re.abs() }.sqrt() {
                    ..=OUTWEIGHS => {}
                    ratio if product.re < -product.im.abs() && ratio <= largest_ratio => skew.push((row, col, ratio)),
                    _ => others += 1,
                }
            }
            (skew, others)
        };
        Self(rows_in_parallel(pattern).fold(Default::default, add_row).collect())
    }

    /// The numbers of skew pairs and of the others.
    pub fn counts(&self) -> [usize; 2] {
        self.0.iter().fold([0, 0], |[skew, others], part| [skew + part.0.len(), others + part.1])
    }

    /// The weight that the skew pairs give each diagonal entry.
    pub fn weights(&self, size: usize) -> Result<Vec<f64>> {
        let mut weights = filled(1.0_f64, size)?;
        for &(row, col, ratio) in self.0.iter().flat_map(|(skew, _)| skew) {
            // The margin keeps the diagonal from tying with the pair.
            [row, col].into_iter().for_each(|k| weights[k] = weights[k].max(OUTWEIGHS * ratio));
        }
        Ok(weights)
    }
}

/// Multiplies the diagonal's magnitudes by its [weights](diagonal_weights), if it has any.
pub fn weigh_diagonal<T: Element>(pattern: &Pattern, values: &[T], magnitudes: &mut [f64]) -> Result<()> {
    if !has_outweighed_diagonal(pattern, magnitudes) {
        return Ok(());
    }
    for (k, weight) in diagonal_weights(pattern, values)?.into_iter().flatten().enumerate() {
        pattern.find(k, k).into_iter().for_each(|slot| magnitudes[slot] *= weight);
    }
    Ok(())
}

/// Whether some row has an entry that outweighs a nonzero diagonal entry. This clears most matrices, on all threads.
pub fn has_outweighed_diagonal(pattern: &Pattern, magnitudes: &[f64]) -> bool {
    rows_in_parallel(pattern).any(|row| {
        let least = pattern.find(row, row).map_or(0.0, |slot| OUTWEIGHS * magnitudes[slot]);
        least > 0.0 && magnitudes[pattern.slots(row)].iter().any(|&magnitude| magnitude > least)
    })
}
