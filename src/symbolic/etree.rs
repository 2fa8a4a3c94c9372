//! The elimination tree.

use std::convert::identity;

use super::bottom_up::{BottomUp, open};
use crate::matrix::{Index, NONE};
use crate::order::{Graph, copies, tabulate};

/// The parent of each column of the reordered matrix (Liu, 1986), which is the first row below the diagonal in that
/// column of L. Roots have `NONE`. `repeats` says of each row whether it is the twin of the one before.
pub fn elimination_tree(graph: &Graph, order: &[Index], position: &[Index], repeats: &[bool]) -> Vec<Index> {
    let neighbours = |row: usize| if repeats[row] { &order[row - 1..row] } else { graph.neighbours(order[row]) };
    let columns = |row: usize| neighbours(row).iter().map(|&neighbour| position[neighbour as usize]);
    let pass = BottomUp::new(order.len(), graph.mean_degree(), |row| columns(row).fold(row as Index, Index::min));
    // Each column's parent, and a shortcut towards the root of its tree so far.
    let mut links = copies((NONE, NONE), order.len());
    pass.run(&mut links, identity, |rows, parts, links| {
        for row in open(parts) {
            // a[row, column] ≠ 0 makes `row` an ancestor of `column`, so it adopts the root of that column's tree.
            for mut column in columns(row) {
                while column < row as Index {
                    let (parent, ancestor) = &mut links[column as usize - rows.start];
                    column = std::mem::replace(ancestor, row as Index);
                    if column == NONE {
                        *parent = row as Index;
                    }
                }
            }
        }
    });
    tabulate(links.len(), |column| links[column].0)
}
