//! Of the many scalings that prove a matching best, the one nearest the plain equilibration.
//!
//! Adding t[k] to the dual of column k and taking it from that of its row keeps the matched entry at 1. The entry
//! (i, k), with i matched to j, stays bounded if t[k] − t[j] is at most its reduced cost. Such constraints have a
//! greatest solution below any target and a least one above it, both given by shortest paths. Their mean is as near
//! the target as any solution in the maximum norm, and does not depend on the duals that the searches happened to leave.
//! The slightly negative reduced costs that an auction leaves count as zeros.

use rayon::prelude::*;

use super::{assignment::Assignment, equilibration::Exponents, frontier::Frontier, logarithms::OCTAVE};
use crate::matrix::Pattern;
use crate::order::{join, map_in_parallel, rows_in_parallel, rows_per_task, tabulate};

/// Scaled entries may exceed the matched ones by this much: a factor of 2. Without such slack, the exact duals multiply
/// every excess along a chain of entries, however slight each is.
const SLACK: i64 = OCTAVE;

/// Undoing a bad scaling moves a factor by no more than about the range of the magnitudes. A move of this much more
/// is taken for growth along a chain. An estimate, small enough for single precision.
const EXTRA_MOVE: i64 = 16 * OCTAVE;

/// No factor moves further than this, which is most of the range of `f64`.
const MAX_MOVE: i64 = 900 * OCTAVE;

/// The scaling from a perfect assignment whose costs were scaled by `plain`. `range` is the logarithm of the ratio of
/// the largest magnitude to the smallest.
///
/// Where the duals would be extreme the slack is widened instead, so the result has to be equilibrated once more.
pub fn nearest(assignment: &Assignment, plain: &Exponents, range: i64, symmetric: bool) -> Exponents {
    let Assignment { row_of_col, row_duals, col_duals, .. } = assignment;
    let size = row_of_col.len();
    // At the target, a matched entry's row and column share its cost equally.
    let target = tabulate(size, |k| (row_duals[row_of_col[k] as usize] - col_duals[k]) / 2);
    // The mirror image of a symmetric matrix's matching is as good, and its entries have to stay at 1 as well.
    let mirror = |j: usize, k: usize| symmetric && row_of_col[row_of_col[j] as usize] as usize == k;
    let allowance = |slack: i64, j, k| if mirror(j, k) { slack - SLACK } else { slack };
    let feasible = rows_in_parallel(assignment.pattern).all(|j| {
        assignment
            .edges(row_of_col[j] as usize)
            .all(|(k, cost)| target[k] - target[j] <= cost.max(0) + allowance(SLACK, j, k))
    });
    let shifts = if feasible { target } else { nearest_shifts(assignment, &target, range, allowance) };

    let row = |i: usize| plain.rows[i] + row_duals[i] - shifts[assignment.col_of_row[i] as usize];
    let col = |k: usize| plain.cols[k] + col_duals[k] + shifts[k];
    let mut exponents = Exponents { rows: tabulate(size, row), cols: tabulate(size, col) };
    if symmetric {
        // |a[i, j]| is the geometric mean of two bounded entries (Duff and Pralet, 2005).
        exponents.rows.iter_mut().zip(&exponents.cols).for_each(|(row, col)| *row = (*row + col) >> 1);
        exponents.cols.copy_from_slice(&exponents.rows);
    }
    exponents
}

/// The shifts nearest a target that breaks some constraint. `allowance` lengthens an edge, given the slack.
///
/// The constraints form a graph on the columns, whose edge from j to k says t[k] − t[j] ≤ its length.
fn nearest_shifts(
    assignment: &Assignment,
    target: &[i64],
    range: i64,
    allowance: impl Fn(i64, usize, usize) -> i64 + Sync,
) -> Vec<i64> {
    let Assignment { pattern, row_of_col, col_of_row, row_duals, col_duals, .. } = assignment;
    let (columns, negated) = (assignment.columns(), tabulate(target.len(), |k| -target[k]));
    let (allowance, mut slack) = (&allowance, SLACK);
    loop {
        let length = move |j, k, cost: i64| cost.max(0) + allowance(slack, j, k);
        let leaving = |j: usize| assignment.edges(row_of_col[j] as usize).map(move |(k, cost)| (k, length(j, k, cost)));
        let entering = |k: usize| {
            let edges =
                columns.rows_of(k).map(move |(row, cost)| (col_of_row[row], cost - row_duals[row] - col_duals[k]));
            edges.map(move |(j, cost)| (j as usize, length(j as usize, k, cost)))
        };
        let (below, above) = join(
            pattern.entries(),
            || greatest_below(pattern, target, leaving, entering),
            || greatest_below(pattern, &negated, entering, leaving),
        );
        let shifts = tabulate(target.len(), |k| (below[k] - above[k]) >> 1);
        if shifts.iter().zip(target).all(|(shift, t)| (shift - t).abs() <= (range + EXTRA_MOVE).min(MAX_MOVE)) {
            return shifts;
        }
        slack *= 2;
    }
}

/// The greatest solution that nowhere exceeds `bound`. The edges at each vertex come with their lengths.
fn greatest_below<L: Iterator<Item = (usize, i64)>, E: Iterator<Item = (usize, i64)>>(
    pattern: &Pattern,
    bound: &[i64],
    leaving: impl Fn(usize) -> L,
    entering: impl Fn(usize) -> E + Sync,
) -> Vec<i64> {
    // A pass on all threads lowers each value as far as one edge does. Only those that it lowers can lower any others.
    let lowered = |head| entering(head).map(|(tail, length)| bound[tail] + length).fold(bound[head], i64::min);
    let mut frontier = Frontier::new(bound.to_vec());
    for (vertex, value) in map_in_parallel(bound.len(), rows_per_task(pattern), lowered).into_iter().enumerate() {
        frontier.reach(vertex, value);
    }
    while let Some((tail, value)) = frontier.next() {
        leaving(tail).for_each(|(head, length)| frontier.reach(head, value + length));
    }
    frontier.distances
}
