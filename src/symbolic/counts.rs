//! Column counts in nearly linear time (Gilbert, Ng and Peyton, 1994).

use std::{convert::identity, num::Wrapping};

use super::bottom_up::{BottomUp, Part};
use crate::matrix::{Index, NONE};
use crate::order::{Graph, copies, tabulate};

/// A partial sum of a column count. It wraps, since it may be negative on the way to the count.
type Weight = Wrapping<Index>;

/// A subtree whose counts are known, and the later rows that it has entries in.
struct Subtree {
    root: usize,
    rows: Vec<Index>,
}

/// The entries in each column of L, diagonal included. The elimination tree `parent` must be in postorder.
///
/// Row i of L is a subtree: the union of the paths up to i from each j with a[i, j] ≠ 0. A column's count is the number
/// of row subtrees that hold it. Put +1 on each such j, −1 where consecutive paths meet, and −1 on the parent of i. The
/// sum over a column's descendants is then 1 if the row subtree holds the column and 0 if not, so one sum counts all
/// rows at once.
///
/// Subtrees are counted in parallel. To the columns above it, a counted subtree then acts as a single column. A column
/// that `repeats` its twin before it lies on all the paths from that twin, and starts none.
pub fn column_counts(
    graph: &Graph,
    order: &[Index],
    position: &[Index],
    parent: &[Index],
    repeats: impl Fn(usize) -> bool + Sync,
) -> Vec<Index> {
    let size = order.len();
    let rows_of = |column: usize| {
        let neighbours = if repeats(column) { &[] } else { graph.neighbours(order[column]) };
        let rows = neighbours.iter().map(|&neighbour| position[neighbour as usize]);
        rows.filter(move |&row| row as usize > column)
    };
    let mut first_child: Vec<Index> = tabulate(size, |column| column as Index);
    for (column, &above) in parent.iter().enumerate().rev().filter(|&(_, &above)| above != NONE) {
        first_child[above as usize] = column as Index;
    }

    let mut weights = copies(Wrapping(0), size);
    let pass = BottomUp::new(size, graph.mean_degree(), |column| first_child[column]);
    pass.run(&mut weights, identity, |columns, parts: Vec<Part<Vec<Subtree>>>, weights| {
        let mut sums = Sums::new(columns.start, weights, size);
        for part in parts {
            match part {
                Part::Done(subtrees) => subtrees.into_iter().for_each(|Subtree { root, rows }| {
                    rows.into_iter().for_each(|row| sums.meet(row, root));
                    sums.finish(root, parent[root]);
                }),
                Part::Open(open) => open.for_each(|column| {
                    // A row with nothing left of the diagonal is a subtree of one node.
                    let mut weight = Index::from(first_child[column] as usize == column);
                    for row in rows_of(column) {
                        weight += 1;
                        sums.meet(row, column);
                    }
                    sums.weights[column - columns.start] += weight;
                    sums.finish(column, parent[column]);
                }),
            }
        }
        sums.subtrees
    });
    weights.into_iter().map(|count| count.0).collect()
}

/// The weights of a closed range of columns, as they are summed.
struct Sums<'a> {
    first: usize,
    weights: &'a mut [Weight],
    /// One past the latest column met in each row from `first` on.
    met: Vec<Index>,
    /// A union-find forest, as the distance from each finished column to an ancestor. The root of a column's set is its
    /// least common ancestor with the current column.
    links: Vec<Index>,
    /// The finished subtrees whose parents are beyond the range.
    subtrees: Vec<Subtree>,
    /// The first column of the subtree that will join `subtrees` next. `rows` has its rows beyond the range so far.
    start: usize,
    rows: Vec<Index>,
}

impl<'a> Sums<'a> {
    fn new(first: usize, weights: &'a mut [Weight], size: usize) -> Self {
        let (met, links) = (vec![0; size - first], vec![0; weights.len()]);
        Self { first, weights, met, links, subtrees: Vec::new(), start: first, rows: Vec::new() }
    }

    /// Puts −1 where the paths up from this column and from the previous column of the same row meet, if that is within
    /// the range.
    #[inline]
    fn meet(&mut self, row: Index, column: usize) {
        let met = std::mem::replace(&mut self.met[row as usize - self.first], column as Index + 1) as usize;
        if met > self.start {
            // Find the root of the set, with path halving.
            let mut node = met - 1 - self.first;
            while self.links[node] != 0 {
                self.links[node] += self.links[node + self.links[node] as usize];
                node += self.links[node] as usize;
            }
            self.weights[node] -= 1;
        } else if row as usize >= self.first + self.weights.len() {
            self.rows.push(row);
        }
    }

    /// Passes a column's weight on to its parent. The weight is final by now: it is the sum over the column's subtree.
    #[inline]
    fn finish(&mut self, column: usize, parent: Index) {
        let passed_on = self.weights[column - self.first] - Wrapping(1);
        if let Some(weight) = self.weights.get_mut(parent as usize - self.first) {
            *weight += passed_on;
            self.links[column - self.first] = parent - column as Index;
        } else {
            let rows = std::mem::take(&mut self.rows);
            self.subtrees.extend((parent != NONE).then_some(Subtree { root: column, rows }));
            self.start = column + 1;
        }
    }
}
