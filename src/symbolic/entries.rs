//! Where each entry of the matrix lands in its front.

use rayon::prelude::*;

use super::{Entry, Front};
use crate::Result;
use crate::matrix::{Index, NONE, Pattern, filled};
use crate::order::{Graph, positions};

/// The fewest fronts in a parallel task, so that a small matrix stays on the calling thread. An estimate.
const FRONTS_PER_TASK: usize = 256;

/// The plan's `entry_offsets` and `entries`: for each pivot its diagonal, and an entry for each later neighbour.
///
/// `row_of` gives the row of `pattern` that belongs to a vertex of `graph`.
pub fn map_entries(
    pattern: &Pattern,
    row_of: impl Fn(Index) -> Index + Sync,
    graph: &Graph,
    order: &[Index],
    fronts: &[Front],
    rows: &[Index],
) -> Result<(Vec<Index>, Vec<Entry>)> {
    let position = &positions(order);
    let later = |v: Index| graph.neighbours(v).iter().filter(move |&&u| position[u as usize] > position[v as usize]);
    let slot = |vertex: Index, col: Index| {
        let row = row_of(vertex);
        pattern.row(row as usize).binary_search(&col).map_or(NONE, |at| pattern.offsets[row as usize] + at as Index)
    };

    // At most 2³¹ vertices and 2³⁰ edges: the total fits an `Index`.
    let mut offsets: Vec<Index> = filled(0, order.len() + 1)?;
    for (vertex, &column) in (0..).zip(position) {
        offsets[column as usize + 1] = 1 + later(vertex).count() as Index;
    }
    for column in 0..order.len() {
        offsets[column + 1] += offsets[column];
    }

    let mut entries = filled(Entry { row: 0, lower: NONE, upper: NONE }, offsets[order.len()] as usize)?;
    let mut rest = entries.as_mut_slice();
    let parts: Vec<&mut [Entry]> = fronts
        .iter()
        .map(|front| take(&mut rest, offsets[front.columns().end] - offsets[front.columns().start]))
        .collect();

    parts.into_par_iter().zip(fronts).with_min_len(FRONTS_PER_TASK).for_each(|(mut part, front)| {
        let updates = &rows[front.update_rows()];
        let row_within = |row: Index| {
            if row < front.first + front.pivots {
                row - front.first
            } else {
                front.pivots + updates.partition_point(|&update| update < row) as Index
            }
        };
        for column in front.columns() {
            let pivot = order[column];
            let part = take(&mut part, offsets[column + 1] - offsets[column]);
            for (entry, &other) in part.iter_mut().zip(std::iter::once(&order[column]).chain(later(pivot))) {
                let row = row_within(position[other as usize]);
                *entry = Entry { row, lower: slot(other, pivot), upper: slot(pivot, other) };
            }
            part.sort_unstable_by_key(|entry| entry.row);
        }
    });
    Ok((offsets, entries))
}

/// Splits off the first `count` entries.
fn take<'a>(entries: &mut &'a mut [Entry], count: Index) -> &'a mut [Entry] {
    let (head, tail) = std::mem::take(entries).split_at_mut(count as usize);
    *entries = tail;
    head
}
