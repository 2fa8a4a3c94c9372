//! The elimination tree.

use crate::matrix::{Index, NONE};
use crate::order::Graph;

/// The parent of each column of the reordered matrix (Liu, 1986), which is the first row below the diagonal in that
/// column of L. Roots have `NONE`.
pub fn elimination_tree(graph: &Graph, order: &[Index], position: &[Index]) -> Vec<Index> {
    let mut parent = vec![NONE; order.len()];
    // A shortcut from each column towards the root of its tree so far.
    let mut ancestor = vec![NONE; order.len()];
    for (row, &vertex) in (0..).zip(order) {
        // a[row, column] ≠ 0 makes `row` an ancestor of `column`, so it adopts the root of that column's tree.
        for &neighbour in graph.neighbours(vertex) {
            let mut column = position[neighbour as usize];
            while column < row {
                let above = std::mem::replace(&mut ancestor[column as usize], row);
                if above == NONE {
                    parent[column as usize] = row;
                }
                column = above;
            }
        }
    }
    parent
}
