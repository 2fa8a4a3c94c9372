//! Scaling, and the choice of large entries as pivots.
//!
//! The multifrontal back ends pivot only inside a diagonal tile, so a large pivot has to be there before they start. A
//! matrix whose diagonal is large once equilibrated keeps that diagonal. Any other is matched: the permutation with the
//! greatest product of magnitudes gives the pivots, and the dual variables of that assignment problem scale the pivots
//! to 1 and bound all other entries (Duff and Koster, 2001).

mod assignment;
mod auction;
mod columns;
mod duals;
mod equilibration;
mod frontier;
mod least_squares;
mod logarithms;
mod pairs;
mod scaling;
mod search;
mod skew;
#[cfg(test)]
mod tests;

pub use scaling::Scaling;
pub use skew::{LargePairs, are_mostly_skew, diagonal_weights, has_outweighed_diagonal, weigh_diagonal};

use rayon::prelude::*;

use super::rows_in_parallel;
use crate::matrix::{Index, NONE, Pattern};
use crate::progress::{Monitor, Phase};
use crate::{Error, Result, ensure};
use assignment::{Assignment, Wanted};
use equilibration::Exponents;
use logarithms::{Logarithms, OCTAVE};

/// A diagonal needs no matching if equilibration leaves all of it within this of 1: a factor of 4. An estimate, kept
/// strict because a nearly diagonal matching is cheap.
const GOOD_DIAGONAL: i64 = 2 * OCTAVE;

/// Where the large entries are, as far as a plan needs to know.
#[derive(Debug, Clone, PartialEq)]
pub enum Pivots {
    /// On the diagonal.
    Diagonal,
    /// For each column, the row that holds its pivot.
    Matched(Vec<Index>),
    /// For each unknown of a symmetric matrix, its partner in a 2 × 2 pivot, or `NONE`. Partners name each other, and
    /// an entry joins them.
    Paired(Vec<Index>),
}

impl Pivots {
    /// The row that holds the pivot of a column.
    #[inline]
    pub fn row_of(&self, col: Index) -> Index {
        if let Self::Matched(row_of_col) = self { row_of_col[col as usize] } else { col }
    }
}

/// Proof that a matrix is singular: no permutation puts nonzeros all along its diagonal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Defect {
    /// A column that a maximum matching leaves out, and so one of a dependent set.
    pub unknown: usize,
    /// Whether the pattern is singular whatever its values. If not, stored zeros are at fault.
    pub structural: bool,
}

impl Defect {
    /// The error that refuses the matrix.
    pub fn error(self) -> Error {
        let Self { unknown, structural } = self;
        if structural { Error::StructurallySingular { unknown } } else { Error::Singular { unknown } }
    }
}

/// What [`balance`] found. The pivots and the scaling are usable even if there is a defect.
#[derive(Debug, Clone, PartialEq)]
pub struct Balanced {
    pub pivots: Pivots,
    pub scaling: Scaling,
    /// Whether matching ran.
    pub matched: bool,
    pub defect: Option<Defect>,
}

/// Pivots and a scaling for a square matrix with these magnitudes, slot by slot. One that is not finite counts as 1.
///
/// If `symmetric`, the magnitudes must be symmetric, with absent entries counted as zeros. Rows and columns are then
/// scaled alike, and the pivots are never `Matched`. A forced matching is the very best, and any other is within a few
/// percent of that in each entry.
pub fn balance(
    pattern: &Pattern,
    magnitudes: &[f64],
    symmetric: bool,
    force_matching: bool,
    monitor: &Monitor,
) -> Result<Balanced> {
    ensure!(pattern.rows == pattern.cols, Error::NotSquare { rows: pattern.rows, cols: pattern.cols });
    Error::check_length("the number of values", pattern.entries(), magnitudes.len())?;
    monitor.start(Phase::Matching, pattern.rows as f64)?;
    let matrix = Logarithms::new(pattern, magnitudes)?;
    let mut exponents = Exponents::zero(pattern.rows)?;
    exponents.equilibrate(&matrix, symmetric);
    monitor.poll()?;

    let good = |k| exponents.scaled(&matrix, k, k).is_some_and(|entry| entry >= -GOOD_DIAGONAL);
    let matched = force_matching || !rows_in_parallel(pattern).all(good);
    let (mut pivots, mut defect) = (Pivots::Diagonal, None);
    if matched {
        if !symmetric && exponents.are_wild() {
            exponents = Exponents::least_squares(&matrix, monitor)?;
            exponents.equilibrate(&matrix, symmetric);
        }
        let assignment;
        (assignment, defect) = match_entries(&matrix, &exponents, force_matching, monitor)?;
        // Without a perfect matching the duals mean nothing, and the equilibration stays.
        if defect.is_none() {
            exponents = duals::nearest(&assignment, &exponents, matrix.range, symmetric);
            monitor.poll()?;
            exponents.equilibrate(&matrix, symmetric);
        }
        let row_of_col = assignment.into_permutation();
        if symmetric {
            let partners = pairs::split_cycles(&matrix, &exponents, &row_of_col)?;
            if partners.iter().any(|&partner| partner != NONE) {
                pivots = Pivots::Paired(partners);
            }
        } else if !row_of_col.is_sorted() {
            pivots = Pivots::Matched(row_of_col);
        }
    }
    monitor.finish(Phase::Matching)?;
    Ok(Balanced { pivots, scaling: Scaling::new(&matrix, &exponents, symmetric)?, matched, defect })
}

/// The best matching of the nonzeros or, if that is not perfect, of all stored entries.
fn match_entries<'a>(
    matrix: &Logarithms<'a>,
    exponents: &Exponents,
    exact: bool,
    monitor: &Monitor,
) -> Result<(Assignment<'a>, Option<Defect>)> {
    let mut assignment = Assignment::solve(matrix, exponents, Wanted { use_zeros: false, exact }, monitor)?;
    let Some(unknown) = assignment.unmatched_column() else {
        return Ok((assignment, None));
    };
    if matrix.has_zeros() {
        assignment = Assignment::solve(matrix, exponents, Wanted { use_zeros: true, exact }, monitor)?;
    }
    let left_out = assignment.unmatched_column();
    Ok((assignment, Some(Defect { unknown: left_out.unwrap_or(unknown), structural: left_out.is_some() })))
}
