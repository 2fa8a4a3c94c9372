//! Column counts in nearly linear time (Gilbert, Ng and Peyton, 1994).

use crate::matrix::{Index, NONE};
use crate::order::Graph;

/// The entries in each column of L, diagonal included. The elimination tree `parent` must be in postorder.
///
/// Row i of L is a subtree: the union of the paths up to i from each j with a[i, j] ≠ 0. A column's count is the number
/// of row subtrees that hold it. Put +1 on each such j, −1 where consecutive paths meet, and −1 on the parent of i. The
/// sum over a column's descendants is then 1 if the row subtree holds the column and 0 if not, so one sum counts all
/// rows at once.
pub fn column_counts(graph: &Graph, order: &[Index], position: &[Index], parent: &[Index]) -> Vec<Index> {
    let size = order.len();
    let mut weight = vec![0_i64; size];
    // The latest column met in each row.
    let mut previous = vec![NONE; size];
    // Finished columns point towards their parents, so a set's root is the common ancestor with the current column.
    let mut link: Vec<Index> = (0..size as Index).collect();

    for column in 0..size {
        // A row with nothing left of the diagonal is a subtree of one node.
        weight[column] += i64::from(previous[column] == NONE);
        for &neighbour in graph.neighbours(order[column]) {
            let row = position[neighbour as usize] as usize;
            if row > column {
                weight[column] += 1;
                let earlier = std::mem::replace(&mut previous[row], column as Index);
                if earlier != NONE {
                    weight[find(&mut link, earlier as usize)] -= 1;
                }
            }
        }
        // No later column changes this weight, which by now is the sum over the whole subtree.
        if parent[column] != NONE {
            link[column] = parent[column];
            weight[parent[column] as usize] += weight[column] - 1;
        }
    }
    weight.into_iter().map(|count| count as Index).collect()
}

/// The root of a node's set, halving the path to it.
#[inline]
fn find(link: &mut [Index], mut node: usize) -> usize {
    while link[node] as usize != node {
        link[node] = link[link[node] as usize];
        node = link[node] as usize;
    }
    node
}
