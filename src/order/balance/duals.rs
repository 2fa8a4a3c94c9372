//! Of the many scalings that prove a matching best, the one nearest the plain equilibration.
//!
//! Adding t[k] to the dual of column k and taking it from that of its row keeps the matched entry at 1. The entry
//! (i, k), with i matched to j, stays bounded if t[k] − t[j] is at most its reduced cost. Such constraints have a
//! greatest solution below any target and a least one above it, both given by shortest paths. Their mean is as near
//! the target as any solution in the maximum norm, and does not depend on the duals that the searches happened to leave.
//! The slightly negative reduced costs that an auction leaves count as zeros.

use std::{cmp::Reverse, collections::BinaryHeap};

use rayon::prelude::*;

use super::{assignment::Assignment, edges::Edges, equilibration::Exponents, logarithms::OCTAVE};
use crate::Result;
use crate::matrix::Index;
use crate::order::{join, rows_in_parallel, tabulate};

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
pub fn nearest(assignment: &Assignment, plain: &Exponents, range: i64, symmetric: bool) -> Result<Exponents> {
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
    let shifts = if feasible { target } else { nearest_shifts(assignment, &target, range, allowance)? };

    let row = |i: usize| plain.rows[i] + row_duals[i] - shifts[assignment.col_of_row[i] as usize];
    let col = |k: usize| plain.cols[k] + col_duals[k] + shifts[k];
    let mut exponents = Exponents { rows: tabulate(size, row), cols: tabulate(size, col) };
    if symmetric {
        // |a[i, j]| is the geometric mean of two bounded entries (Duff and Pralet, 2005).
        exponents.rows.iter_mut().zip(&exponents.cols).for_each(|(row, col)| *row = (*row + col) >> 1);
        exponents.cols.copy_from_slice(&exponents.rows);
    }
    Ok(exponents)
}

/// The shifts nearest a target that breaks some constraint. `allowance` lengthens an edge, given the slack.
fn nearest_shifts(
    assignment: &Assignment,
    target: &[i64],
    range: i64,
    allowance: impl Fn(i64, usize, usize) -> i64 + Sync,
) -> Result<Vec<i64>> {
    let (entries, negated) = (assignment.pattern.entries(), tabulate(target.len(), |k| -target[k]));
    let (forward, backward) =
        join(entries, || Constraints::new(assignment, false), || Constraints::new(assignment, true));
    let (forward, backward) = (forward?, backward?);
    let mut slack = SLACK;
    loop {
        let below = || forward.greatest_below(target, |j, k| allowance(slack, j, k));
        let (below, above) = join(entries, below, || backward.greatest_below(&negated, |k, j| allowance(slack, j, k)));
        let shifts = tabulate(target.len(), |k| (below[k] - above[k]) >> 1);
        if shifts.iter().zip(target).all(|(shift, t)| (shift - t).abs() <= (range + EXTRA_MOVE).min(MAX_MOVE)) {
            return Ok(shifts);
        }
        slack *= 2;
    }
}

/// A graph on the columns, whose edge from j to k says t[k] − t[j] ≤ its length.
struct Constraints(Edges<i64>);

impl Constraints {
    /// The constraints on t or, if `reversed`, on −t.
    fn new(assignment: &Assignment, reversed: bool) -> Result<Self> {
        let size = assignment.row_of_col.len();
        let all = || {
            let from =
                |(j, &row): (usize, &Index)| assignment.edges(row as usize).map(move |(k, cost)| (j, k, cost.max(0)));
            let edges = assignment.row_of_col.iter().enumerate().flat_map(from).filter(|(j, k, _)| j != k);
            edges.map(|(j, k, cost)| if reversed { (k, j, cost) } else { (j, k, cost) })
        };
        Edges::new(size, all).map(Self)
    }

    /// The greatest solution that nowhere exceeds `bound`, with each edge lengthened by its allowance.
    fn greatest_below(&self, bound: &[i64], allowance: impl Fn(usize, usize) -> i64) -> Vec<i64> {
        let mut values = tabulate(bound.len(), |k| bound[k]);
        let mut queue = BinaryHeap::new();
        let relax = |tail: usize, value: i64, values: &mut [i64], queue: &mut BinaryHeap<_>| {
            for &(head, length) in self.0.leaving(tail) {
                let reached = value + length + allowance(tail, head as usize);
                if reached < values[head as usize] {
                    values[head as usize] = reached;
                    queue.push(Reverse((reached, head)));
                }
            }
        };
        // Every column is a source, but only those that are lowered need to queue.
        (0..bound.len()).for_each(|tail| relax(tail, bound[tail], &mut values, &mut queue));
        while let Some(Reverse((value, tail))) = queue.pop() {
            if value == values[tail as usize] {
                relax(tail as usize, value, &mut values, &mut queue);
            }
        }
        values
    }
}
