//! Proportional mapping (Pothen and Sun, 1993): the children of a front divide its parts in proportion to their work.
//!
//! A *share* is an interval of real numbers, in which part k is the interval from k to k + 1. A subtree whose share lies
//! within one part is that part's alone. Shares need not be whole numbers, so any number of parts gets equal work.

use std::collections::VecDeque;
use std::ops::Range;

use crate::symbolic::Tree;

/// A share that ends this close to the end of a part ends there. A little imbalance costs less than sharing all the
/// fronts on a path to the leaves. An estimate.
const TOLERATED: f64 = 0.05;

/// The flops that assembling one element of a front is worth. An estimate.
const FLOPS_PER_ELEMENT: f64 = 30.0;

pub struct Mapping {
    /// The roots of each part's own subtrees.
    pub subtrees: Vec<Vec<usize>>,
    /// The fronts above those with their shares, the deepest first.
    pub shared: Vec<(usize, Range<f64>)>,
}

pub fn map(tree: &Tree, parts: usize) -> Mapping {
    let mut work = Vec::with_capacity(tree.fronts.len());
    for front in &tree.fronts {
        let under: f64 = work[front.child_indices()].iter().sum();
        work.push(under + front.flops() + FLOPS_PER_ELEMENT * (front.size() as f64).powi(2));
    }
    let mut mapping = Mapping { subtrees: vec![Vec::new(); parts], shared: Vec::new() };
    let mut families: VecDeque<_> =
        tree.levels.last().map(|roots| (roots.fronts.clone(), 0.0..parts as f64)).into_iter().collect();
    while let Some((siblings, whole)) = families.pop_front() {
        let (total, mut before) = (work[siblings.clone()].iter().sum::<f64>(), 0.0);
        let at = |work: f64| (whole.start + (whole.end - whole.start) * work / total).min(whole.end);
        for index in siblings {
            let (start, end) = (at(before), at(before + work[index]));
            before += work[index];
            let share = rounded(start)..rounded(end);
            if group(&share).len() > 1 {
                families.push_back((tree.fronts[index].child_indices(), share.clone()));
                mapping.shared.push((index, share));
            } else {
                mapping.subtrees[(start.midpoint(end) as usize).min(group(&whole).end - 1)].push(index);
            }
        }
    }
    mapping.shared.reverse();
    mapping
}

fn rounded(end: f64) -> f64 {
    if (end - end.round()).abs() <= TOLERATED { end.round() } else { end }
}

/// The parts that a share overlaps.
pub fn group(share: &Range<f64>) -> Range<usize> {
    share.start as usize..share.end.ceil() as usize
}

/// The parts of a share in turn, without end. One that the share overlaps only partly misses some of its turns.
pub fn turns(share: Range<f64>) -> impl Iterator<Item = usize> {
    let (parts, mut taken) = (group(&share), vec![0.5; group(&share).len()]);
    let overlap = move |part: usize| share.end.min(part as f64 + 1.0) - share.start.max(part as f64);
    std::iter::repeat_with(move || {
        let due = |&part: &usize| taken[part - parts.start] / overlap(part);
        let next = parts.clone().min_by(|a, b| due(a).total_cmp(&due(b))).expect("a share has a part");
        taken[next - parts.start] += 1.0;
        next
    })
}
