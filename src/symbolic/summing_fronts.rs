//! Limiting the number of children of a front, by inserting fronts that have no pivots and only sum their children.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{MAX_CHILDREN, rows::FrontTree};
use crate::Result;
use crate::matrix::{Index, check_size};

/// Leaves every front with at most [`MAX_CHILDREN`] children.
///
/// As in a Huffman code, the lightest children are grouped first, and the group competes again with their total weight.
/// The weight of a subtree is the sum of its fronts' squared sizes. Heavy children therefore stay direct children, and
/// the number of levels added on any path to the root is logarithmic in the weight of the tree.
pub fn limit_children(tree: &mut FrontTree) -> Result<()> {
    let mut weights = vec![0_u64; tree.nodes.len()];
    let (mut group, mut rows) = (Vec::new(), Vec::new());
    for front in 0..tree.nodes.len() {
        let node = &tree.nodes[front];
        let size = u64::from(node.pivots) + node.rows.len() as u64;
        let children = tree.children_of(front as Index);
        weights[front] = total(&weights, children).saturating_add(size * size);
        if children.len() <= MAX_CHILDREN {
            continue;
        }

        let mut queue: BinaryHeap<_> = children.iter().map(|&child| rank(tree, &weights, child)).collect();
        while queue.len() > MAX_CHILDREN {
            // Only the first group may be short, so that the front ends with exactly `MAX_CHILDREN` children.
            let members = (queue.len() - 2) % (MAX_CHILDREN - 1) + 2;
            group.clear();
            group.extend(std::iter::from_fn(|| queue.pop()).take(members).map(|Reverse((_, _, child))| child));
            rows.clear();
            rows.extend(group.iter().flat_map(|&child| tree.rows_of(child)));
            rows.sort();
            rows.dedup();
            check_size("the number of fronts", tree.nodes.len() + 1)?;
            let sum = tree.push(&rows, &group)?;
            weights.push(total(&weights, &group));
            queue.push(rank(tree, &weights, sum));
        }

        let family = &mut tree.nodes[front].children;
        family.end = family.start + MAX_CHILDREN;
        for (slot, Reverse((_, _, child))) in tree.children[family.clone()].iter_mut().zip(queue.into_sorted_vec()) {
            *slot = child;
        }
    }
    Ok(())
}

fn total(weights: &[u64], fronts: &[Index]) -> u64 {
    fronts.iter().fold(0, |sum, &front| sum.saturating_add(weights[front as usize]))
}

/// The order in which children are grouped. Those of about equal weight go by their first update row, since children
/// that share rows make a smaller summing front.
fn rank(tree: &FrontTree, weights: &[u64], child: Index) -> Reverse<(u32, Index, Index)> {
    Reverse((weights[child as usize].ilog2(), tree.rows_of(child)[0], child))
}
