//! A nearly cheapest assignment by auction (Bertsekas, 1988), with the global price updates of Goldberg and Kennedy
//! (1995).
//!
//! An unmatched row takes its cheapest column from whichever row has it, and raises that column's price until the next
//! cheapest would do as well, and by [`TOLERANCE`] more. Bids alone would creep across a plateau of ties, or around a
//! dense row. So after each pass's worth of bids, every price is raised by its column's distance from an unmatched
//! column, which leads each row straight to one. A column's price is minus its dual.

use std::collections::{BTreeMap, VecDeque};

use super::assignment::Assignment;
use super::edges::Edges;
use super::logarithms::OCTAVE;
use crate::Result;
use crate::matrix::{Index, NONE, filled};
use crate::progress::Monitor;

/// Each matched entry is within this of its row's cheapest: about 4%. On Navier–Stokes, KKT and random matrices, eight
/// times as much saved no time and added up to 7% of fill, and half as much took up to twice the price updates.
pub const TOLERANCE: i64 = OCTAVE / 16;

/// A price rises by no more than this at once, so that none overflows. It is far above any difference between costs.
const LARGEST_RISE: i64 = 1 << 28;

/// The distance of a column from which no unmatched one can be reached.
const UNREACHED: i64 = i64::MAX;

/// Extends a matching to a maximum one. Reduced costs may end up as low as −[`TOLERANCE`].
pub fn complete(assignment: &mut Assignment, unmatched_rows: Vec<Index>, monitor: &Monitor) -> Result<()> {
    let mut bidders = VecDeque::from(unmatched_rows);
    take_bids(assignment, &mut bidders, monitor)?;
    if bidders.is_empty() {
        return Ok(());
    }
    let columns = Columns::new(assignment)?;
    while !bidders.is_empty() {
        let distances = columns.distances(assignment)?;
        // The other rows have no augmenting path, and never will.
        bidders.retain(|&row| assignment.costs_of(row as usize).any(|(col, _)| distances[col] != UNREACHED));
        let farthest = distances.iter().copied().filter(|&distance| distance != UNREACHED).max().unwrap_or(0);
        for (dual, distance) in assignment.col_duals.iter_mut().zip(distances) {
            *dual -= if distance == UNREACHED { farthest * TOLERANCE + LARGEST_RISE } else { distance * TOLERANCE };
        }
        take_bids(assignment, &mut bidders, monitor)?;
    }
    Ok(())
}

/// Lets rows bid in turn, until they have read as many entries as the matrix has.
fn take_bids(assignment: &mut Assignment, bidders: &mut VecDeque<Index>, monitor: &Monitor) -> Result<()> {
    let (pattern, before, mut work) = (assignment.pattern, bidders.len(), 0);
    while work < pattern.entries() + pattern.rows
        && let Some(row) = bidders.pop_front()
    {
        work += 1 + pattern.row(row as usize).len();
        bidders.extend(bid(assignment, row as usize));
    }
    assignment.tighten();
    Ok(monitor.advance(before - bidders.len())?)
}

/// Matches a row to its cheapest column, and gives the row that had that column.
fn bid(assignment: &mut Assignment, row: usize) -> Option<Index> {
    let (mut cheapest, mut least, mut next) = (None, i64::MAX, i64::MAX);
    for (col, cost) in assignment.costs_of(row) {
        let cost = cost - assignment.col_duals[col];
        if cost < least {
            (cheapest, least, next) = (Some(col), cost, least);
        } else {
            next = next.min(cost);
        }
    }
    let col = cheapest?;
    let outbid = assignment.row_of_col[col];
    assignment.col_duals[col] -= next.saturating_sub(least).min(LARGEST_RISE) + TOLERANCE;
    assignment.link(row, col);
    *assignment.col_of_row.get_mut(outbid as usize)? = NONE;
    Some(outbid)
}

/// The rows that each column may be matched to, with their costs.
struct Columns(Edges<i32>);

impl Columns {
    fn new(assignment: &Assignment) -> Result<Self> {
        let size = assignment.pattern.rows;
        let of_row = |row| assignment.costs_of(row).map(move |(col, cost)| (col, row, cost as i32));
        Edges::new(size, || (0..size).flat_map(of_row)).map(Self)
    }

    /// The number of tolerances by which each column's price may rise while those of the unmatched columns stay. It is
    /// Dijkstra's method, backward from those columns, with a bucket for each distance.
    fn distances(&self, assignment: &Assignment) -> Result<Vec<i64>> {
        let Assignment { row_of_col, col_of_row, row_duals, col_duals, .. } = assignment;
        let mut distances = filled(UNREACHED, row_of_col.len())?;
        let unmatched: Vec<usize> = (0..row_of_col.len()).filter(|&col| row_of_col[col] == NONE).collect();
        unmatched.iter().for_each(|&col| distances[col] = 0);
        let mut buckets = BTreeMap::from([(0, unmatched)]);
        while let Some((distance, mut bucket)) = buckets.pop_first() {
            while let Some(col) = bucket.pop() {
                if distances[col] < distance {
                    continue;
                }
                for &(row, cost) in self.0.leaving(col) {
                    let held = col_of_row[row as usize] as usize;
                    let Some(known) = distances.get_mut(held) else { continue };
                    let reduced = i64::from(cost) - row_duals[row as usize] - col_duals[col];
                    let reached = distance + (reduced + TOLERANCE) / TOLERANCE;
                    if reached < *known {
                        *known = reached;
                        if reached == distance { &mut bucket } else { buckets.entry(reached).or_default() }.push(held);
                    }
                }
            }
        }
        Ok(distances)
    }
}
