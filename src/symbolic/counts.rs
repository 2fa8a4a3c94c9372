//! Column counts in nearly linear time (Gilbert, Ng and Peyton, 1994).

use std::num::Wrapping;

use super::sweep::{Part, Sweep};
use crate::matrix::{Index, NONE};
use crate::order::{Graph, copies, tabulate};

/// Sums may pass below zero on their way to a count.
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
/// Subtrees are counted side by side. To the columns above, each is then like one column.
pub fn column_counts(graph: &Graph, order: &[Index], position: &[Index], parent: &[Index]) -> Vec<Index> {
    let size = order.len();
    let rows_of = |column: usize| {
        let rows = graph.neighbours(order[column]).iter().map(|&neighbour| position[neighbour as usize]);
        rows.filter(move |&row| row as usize > column)
    };
    let mut first_child: Vec<Index> = tabulate(size, |column| column as Index);
    for (column, &above) in parent.iter().enumerate().rev().filter(|&(_, &above)| above != NONE) {
        first_child[above as usize] = column as Index;
    }

    let mut weights = copies(Wrapping(0), size);
    let sweep = Sweep::new(size, graph.mean_degree(), |column| first_child[column]);
    sweep.run(
        &mut weights,
        |column| column,
        |columns, parts: Vec<Part<Vec<Subtree>>>, weights| {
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
        },
    );
    weights.into_iter().map(|count| count.0).collect()
}

/// The weights of a closed range of columns, as they are summed.
struct Sums<'a> {
    first: usize,
    weights: &'a mut [Weight],
    /// One past the latest column met in each row from `first` on.
    met: Vec<Index>,
    /// How far each finished column is from an ancestor. A set's root is the common ancestor with the current column.
    links: Vec<Index>,
    /// The finished subtrees whose parents are beyond the range.
    subtrees: Vec<Subtree>,
    /// The first column of the current such subtree, and its rows beyond the range so far.
    start: usize,
    rows: Vec<Index>,
}

impl<'a> Sums<'a> {
    fn new(first: usize, weights: &'a mut [Weight], size: usize) -> Self {
        let (met, links) = (vec![0; size - first], vec![0; weights.len()]);
        Self { first, weights, met, links, subtrees: Vec::new(), start: first, rows: Vec::new() }
    }

    /// Puts −1 where the paths from this column and from the row's previous one meet, if that is within the range.
    #[inline]
    fn meet(&mut self, row: Index, column: usize) {
        let met = std::mem::replace(&mut self.met[row as usize - self.first], column as Index + 1) as usize;
        if met > self.start {
            // The search halves its path.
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

    /// No later column changes this one's weight, which by now is the sum over its whole subtree.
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
