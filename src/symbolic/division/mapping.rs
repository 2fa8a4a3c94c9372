//! Proportional mapping (Pothen and Sun, 1993): subtrees divide a group of parts in proportion to their work.
//!
//! The work seldom matches whole numbers of parts. Until it does, the root of the heaviest subtree is shared by the whole
//! group, and its children take its place (Gupta, Karypis and Kumar, 1997). Two groups are then either nested or apart, so
//! no part is wanted for two fronts at once.

use std::collections::BinaryHeap;
use std::ops::Range;

use crate::symbolic::Tree;

/// A group is divided once neither side has more than this times its share of the work. An estimate of the imbalance that
/// costs less than sharing more fronts.
const TOLERATED: f64 = 1.04;

/// The flops that assembling one element of a front is worth. An estimate.
const FLOPS_PER_ELEMENT: f64 = 30.0;

pub struct Mapping {
    /// The roots of each part's own subtrees.
    pub subtrees: Vec<Vec<usize>>,
    /// The fronts above those with their groups, each after all that are under it.
    pub shared: Vec<(usize, Range<usize>)>,
}

/// The work under a front, and its index.
type Subtree = (u128, usize);

pub fn map(tree: &Tree, parts: usize) -> Mapping {
    let mut work: Vec<u128> = Vec::with_capacity(tree.fronts.len());
    for front in &tree.fronts {
        let own = front.flops() + FLOPS_PER_ELEMENT * (front.size() as f64).powi(2);
        work.push(work[front.child_indices()].iter().sum::<u128>() + own as u128);
    }
    let subtrees = |fronts: Range<usize>| fronts.map(|index| (work[index], index));
    let roots = subtrees(tree.levels.last().map_or(0..0, |roots| roots.fronts.clone()));
    let (mut mapping, mut pending) = (
        Mapping { subtrees: vec![Vec::new(); parts], shared: Vec::new() },
        vec![(roots.collect::<Vec<_>>(), 0..parts)],
    );
    while let Some((forest, group)) = pending.pop() {
        if group.len() == 1 {
            mapping.subtrees[group.start] = forest.into_iter().map(|(_, root)| root).collect();
            mapping.subtrees[group.start].sort_unstable();
            continue;
        }
        let (mut total, mut forest) = (forest.iter().map(|(work, _)| work).sum::<u128>(), BinaryHeap::from(forest));
        while let Some(&(heaviest, root)) = forest.peek() {
            let leaves_a_part = heaviest as f64 <= TOLERATED * total as f64 * (1.0 - 1.0 / group.len() as f64);
            if let Some(sides) = leaves_a_part.then(|| divide(&forest, total, &group)).flatten() {
                pending.extend(sides);
                break;
            }
            let children = tree.fronts[root].child_indices();
            total -= heaviest - work[children.clone()].iter().sum::<u128>();
            forest.pop();
            forest.extend(subtrees(children));
            mapping.shared.push((root, group.clone()));
        }
    }
    mapping.shared.reverse();
    mapping
}

/// Divides a forest and a group in two, as evenly as possible, if some division gives both sides their share of the work.
fn divide(
    forest: &BinaryHeap<Subtree>,
    total: u128,
    group: &Range<usize>,
) -> Option<[(Vec<Subtree>, Range<usize>); 2]> {
    let ascending = forest.clone().into_sorted_vec();
    (1..=group.len() / 2).rev().find_map(|fewer| {
        let middle = group.end - fewer;
        let mut sides = [group.start..middle, middle..group.end].map(|group| (Vec::new(), group));
        let shares = sides.each_ref().map(|(_, side)| total as f64 * side.len() as f64 / group.len() as f64);
        let mut loads = [0.0; 2];
        for &subtree in ascending.iter().rev() {
            let side = usize::from(shares[1] - loads[1] > shares[0] - loads[0]);
            loads[side] += subtree.0 as f64;
            sides[side].0.push(subtree);
        }
        (0..2).all(|side| loads[side] <= TOLERATED * shares[side]).then_some(sides)
    })
}
