//! A parallel pass over a tree, from the leaves to the roots.
//!
//! A range of nodes is *closed* if its nodes depend on none outside it. Disjoint closed ranges are processed in
//! parallel and recursively, and then the nodes between them. The ranges depend on the number of threads, so only work
//! whose result does not depend on the grouping, such as integer work, may use this pass.

use std::ops::Range;

use crate::matrix::Index;
use crate::order::{ITEMS_PER_TASK, for_each_in_parallel, map_in_parallel, split};

/// Having several tasks for each thread evens out their differences in size. An estimate.
const TASKS_PER_THREAD: usize = 3;

/// A range is divided into closed ranges of at most this share of its length, which bounds the depth of the recursion.
const SHARE: f64 = 0.7;

/// A part of a closed range.
pub enum Part<R> {
    /// The result for a smaller closed range, which has been processed.
    Done(R),
    /// Nodes that are still to do.
    Open(Range<usize>),
}

/// The division of a tree's nodes into closed ranges.
pub struct BottomUp {
    /// The start of the shortest closed range that ends with each node.
    starts: Vec<Index>,
    size: usize,
    /// The most nodes in a range that is not divided.
    task: usize,
}

impl BottomUp {
    /// Prepares a pass over `size` nodes. `lowest(node)` is the first node that `node` depends on, or `node` itself if
    /// there is none. One node takes as long as `work` of the items that [`ITEMS_PER_TASK`] counts.
    pub fn new(size: usize, work: usize, lowest: impl Fn(usize) -> Index + Sync) -> Self {
        let threads = rayon::current_num_threads();
        let task = (size / (TASKS_PER_THREAD * threads)).max((4 * ITEMS_PER_TASK).div_ceil(work));
        if threads == 1 || size <= task {
            return Self { starts: Vec::new(), size, task: size };
        }
        let mut starts = map_in_parallel(size, task.div_ceil(2), lowest);
        for node in 0..size {
            let mut start = node;
            while start > starts[node] as usize {
                start = starts[start - 1] as usize;
            }
            starts[node] = start as Index;
        }
        Self { starts, size, task }
    }

    /// Calls `finish` with each closed range, its parts in order, and its share of `data`. `offset` gives where a
    /// node's share starts.
    pub fn run<T: Send, R: Send>(
        &self,
        data: &mut [T],
        offset: impl Fn(usize) -> usize + Sync,
        finish: impl Fn(Range<usize>, Vec<Part<R>>, &mut [T]) -> R + Sync,
    ) -> R {
        self.run_on(0..self.size, data, &offset, &finish)
    }

    fn run_on<T: Send, R: Send>(
        &self,
        nodes: Range<usize>,
        data: &mut [T],
        offset: &(impl Fn(usize) -> usize + Sync),
        finish: &(impl Fn(Range<usize>, Vec<Part<R>>, &mut [T]) -> R + Sync),
    ) -> R {
        if nodes.len() <= self.task {
            return finish(nodes.clone(), vec![Part::Open(nodes)], data);
        }
        let parts = self.divide(nodes.clone());
        let shares = split(data, parts.iter().map(|(part, _)| offset(part.end) - offset(part.start)));
        let open = |(share, (part, _)): (_, &(Range<usize>, bool))| (share, Part::Open(part.clone()));
        let mut tasks: Vec<_> = shares.into_iter().zip(&parts).map(open).collect();
        for_each_in_parallel(&mut tasks, 1, |k, (share, part)| {
            if let (closed, true) = &parts[k] {
                *part = Part::Done(self.run_on(closed.clone(), share, offset, finish));
            }
        });
        finish(nodes, tasks.into_iter().map(|(_, part)| part).collect(), data)
    }

    /// Cuts a closed range into parts, and says of each whether it is closed and large enough for a task of its own.
    fn divide(&self, nodes: Range<usize>) -> Vec<(Range<usize>, bool)> {
        let longest = (nodes.len() as f64 * SHARE) as usize;
        let (mut parts, mut end) = (Vec::<(Range<usize>, bool)>::new(), nodes.end);
        while end > nodes.start {
            let closed = end - self.starts[end - 1] as usize <= longest;
            let start = if closed { self.starts[end - 1] as usize } else { end - 1 };
            match parts.last_mut() {
                Some((last, alike)) if *alike == closed && (!closed || last.end - start <= self.task) => {
                    last.start = start;
                }
                _ => parts.push((start..end, closed)),
            }
            end = start;
        }
        parts.reverse();
        parts.iter_mut().for_each(|(part, closed)| *closed &= part.len() >= self.task / 8);
        parts
    }
}

/// The nodes that are still to do.
pub fn open<R>(parts: Vec<Part<R>>) -> impl Iterator<Item = usize> {
    parts.into_iter().flat_map(|part| if let Part::Open(nodes) = part { nodes } else { 0..0 })
}
