//! The map from the entries of the matrix to their rows in the fronts.

use super::{Entry, Front, Tree};
use crate::Result;
use crate::matrix::{Index, NONE, Pattern, accumulate};
use crate::order::{Finder, Graph, Pivots, filled_in_parallel, for_each_in_parallel, lists_per_task, positions, split};

/// The tree's `entry_offsets` and `entries`: for each pivot its diagonal, and an entry for each later neighbour.
///
/// `graph` is that of `pattern` with its rows permuted by `pivots`. An entry that its front lacks gets the row `NONE`,
/// which only a tree from a file can have.
pub fn map_entries(pattern: &Pattern, pivots: &Pivots, graph: &Graph, tree: &Tree) -> Result<(Vec<Index>, Vec<Entry>)> {
    let (Tree { order, fronts, rows, .. }, row_of) = (tree, |vertex| pivots.row_of(vertex));
    let (size, position) = (order.len(), &positions(order));
    let later = |v: Index| graph.neighbours(v).iter().filter(move |&&u| position[u as usize] > position[v as usize]);
    let task = lists_per_task(graph.mean_degree());
    // The unknowns of one mesh node are consecutive and have the same row, so each can copy from the one before.
    let is_whole = !matches!(pivots, Pivots::Matched(_)) && pattern.entries() == size + 2 * graph.edges();
    let repeats = |k: usize| {
        let pivot = order[k] as usize;
        is_whole && k > 0 && order[k - 1] as usize + 1 == pivot && pattern.row(pivot) == pattern.row(pivot - 1)
    };

    // At most 2³¹ vertices and 2³⁰ edges: the total fits an `Index`.
    let mut offsets: Vec<Index> = filled_in_parallel(0, size + 1)?;
    for_each_in_parallel(&mut offsets[1..], task, |k, count| *count = 1 + later(order[k]).count() as Index);
    accumulate(&mut offsets);

    let mut entries = filled_in_parallel(Entry { row: 0, lower: NONE, upper: NONE }, offsets[size] as usize)?;
    let tasks: Vec<_> = (0..size).step_by(task).map(|first| first..size.min(first + task)).collect();
    let mut parts =
        split(&mut entries, tasks.iter().map(|columns| (offsets[columns.end] - offsets[columns.start]) as usize));
    for_each_in_parallel(&mut parts, 1, |task, part| {
        let (columns, mut finder) = (tasks[task].clone(), Finder::new(pattern));
        let mut slot = |vertex: Index, col: Index| {
            finder.find(row_of(vertex) as usize, col as usize).map_or(NONE, |slot| slot as Index)
        };
        let mut front = fronts.partition_point(|front| front.columns().end <= columns.start);
        let parts = split(part, columns.clone().map(|column| (offsets[column + 1] - offsets[column]) as usize));
        let mut before: &[Entry] = &[];
        for (column, part) in columns.zip(parts) {
            while fronts[front].columns().end <= column {
                front += 1;
            }
            let (Front { first, pivots, .. }, updates) = (&fronts[front], &rows[fronts[front].update_rows()]);
            if !before.is_empty() && column > *first as usize && repeats(column) {
                let length = pattern.row(order[column] as usize).len() as Index;
                for (entry, &Entry { row, lower, upper }) in part.iter_mut().zip(&before[1..]) {
                    *entry = Entry { row, lower: lower + 1, upper: upper + length };
                }
                before = part;
                continue;
            }
            // The next update row is often the right one, so try it before searching.
            let mut at = 0;
            let mut row_within = |row: Index| {
                if row < first + pivots {
                    return row - first;
                }
                at = if updates.get(at + 1) == Some(&row) { at + 1 } else { updates.partition_point(|&u| u < row) };
                if updates.get(at) == Some(&row) { pivots + at as Index } else { NONE }
            };
            let pivot = order[column];
            let diagonal = slot(pivot, pivot);
            part[0] = Entry { row: row_within(column as Index), lower: diagonal, upper: diagonal };
            // The neighbours ascend, as the pivot's row does.
            let mut slots = pattern.slots(row_of(pivot) as usize);
            for (entry, &other) in part[1..].iter_mut().zip(later(pivot)) {
                slots.start += pattern.indices[slots.clone()].iter().take_while(|&&col| col < other).count();
                let stored = pattern.indices[slots.clone()].first() == Some(&other);
                let upper = if stored { slots.start as Index } else { NONE };
                *entry = Entry { row: row_within(position[other as usize]), lower: slot(other, pivot), upper };
            }
            part[1..].sort_unstable_by_key(|entry| entry.row);
            before = part;
        }
    });
    Ok((offsets, entries))
}
