//! Limiting the number of children of a front, by inserting fronts that have no pivots and only sum their children.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::{FRONTS_PER_TASK, MAX_CHILDREN, rows::FrontTree};
use crate::Result;
use crate::matrix::{Index, check_size};
use crate::order::map_in_parallel;

/// Leaves every front with at most [`MAX_CHILDREN`] children.
///
/// As in a Huffman code, the lightest children are grouped first, and the group competes again with their total weight.
/// The weight of a subtree is the sum of its fronts' squared sizes. Heavy children therefore stay direct children, and
/// the number of levels added on any path to the root is logarithmic in the weight of the tree.
pub fn limit_children(tree: &mut FrontTree) -> Result<()> {
    let mut weights = vec![0_u64; tree.nodes.len()];
    // The summing fronts by generation. Each sums only ordinary fronts and those of earlier generations.
    let (mut generations, mut generation_of, mut group) = (Vec::<Vec<Index>>::new(), Vec::new(), Vec::new());
    let ordinary = tree.nodes.len();
    for front in 0..ordinary {
        let node = &tree.nodes[front];
        let size = u64::from(node.pivots) + node.rows.len() as u64;
        let children = tree.children_of(front as Index);
        weights[front] = total(&weights, children).saturating_add(size * size);
        if children.len() <= MAX_CHILDREN {
            continue;
        }

        let mut queue: BinaryHeap<_> =
            children.iter().map(|&child| rank(&weights, tree.rows_of(child)[0], child)).collect();
        while queue.len() > MAX_CHILDREN {
            // Only the first group may be short, so that the front ends with exactly `MAX_CHILDREN` children.
            let members = (queue.len() - 2) % (MAX_CHILDREN - 1) + 2;
            group.clear();
            let (mut first_row, mut generation) = (Index::MAX, 0);
            for Reverse((_, row, child)) in std::iter::from_fn(|| queue.pop()).take(members) {
                let after_child = (child as usize).checked_sub(ordinary).map_or(0, |sum| generation_of[sum] + 1);
                (first_row, generation) = (first_row.min(row), generation.max(after_child));
                group.push(child);
            }
            check_size("the number of fronts", tree.nodes.len() + 1)?;
            let sum = tree.push(&group);
            generation_of.push(generation);
            generations.resize(generations.len().max(generation + 1), Vec::new());
            generations[generation].push(sum);
            weights.push(total(&weights, &group));
            queue.push(rank(&weights, first_row, sum));
        }

        let family = &mut tree.nodes[front].children;
        family.end = family.start + MAX_CHILDREN;
        for (slot, Reverse((_, _, child))) in tree.children[family.clone()].iter_mut().zip(queue.into_sorted_vec()) {
            *slot = child;
        }
    }
    generations.iter().try_for_each(|sums| unite_rows(tree, sums))
}

/// Gives each of these fronts the rows of all its children.
fn unite_rows(tree: &mut FrontTree, sums: &[Index]) -> Result<()> {
    let unions = map_in_parallel(sums.len(), FRONTS_PER_TASK, |k| {
        let mut rows = tree.children_of(sums[k]).iter().map(|&child| tree.rows_of(child)).collect::<Vec<_>>().concat();
        // The stable sort finds the children's ascending runs and merges them.
        rows.sort();
        rows.dedup();
        rows.shrink_to_fit();
        rows
    });
    sums.iter().zip(unions).try_for_each(|(&sum, rows)| tree.set_rows(sum, &rows))
}

fn total(weights: &[u64], fronts: &[Index]) -> u64 {
    fronts.iter().fold(0, |sum, &front| sum.saturating_add(weights[front as usize]))
}

/// The order in which children are grouped. Those of about equal weight go by their first update row, since children
/// that share rows make a smaller summing front.
fn rank(weights: &[u64], first_row: Index, child: Index) -> Reverse<(u32, Index, Index)> {
    Reverse((weights[child as usize].ilog2(), first_row, child))
}
