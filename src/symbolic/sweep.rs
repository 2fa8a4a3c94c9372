//! A pass from the leaves to the roots, on all threads.
//!
//! A range of nodes is *closed* if they depend on no others. Disjoint closed ranges are swept side by side, in the same
//! way, and then the nodes between them. The ranges depend on the number of threads, so only exact work may use them.

use std::ops::Range;

use rayon::prelude::*;

use crate::matrix::Index;
use crate::order::{ITEMS_PER_TASK, split};

/// More tasks than threads even out their sizes.
const TASKS_PER_THREAD: usize = 3;

/// A range is divided into closed ones of at most this share of it, which bounds the depth of the recursion.
const SHARE: f64 = 0.7;

/// A part of a closed range.
pub enum Part<R> {
    /// What sweeping a smaller closed range gave.
    Done(R),
    /// Nodes that are still to do.
    Open(Range<usize>),
}

pub struct Sweep {
    /// The start of the shortest closed range that ends with each node.
    starts: Vec<Index>,
    size: usize,
    /// The most nodes in a range that is not divided.
    task: usize,
}

impl Sweep {
    /// `lowest` gives the first of `size` nodes that one depends on, or else itself. Each is worth `work` light items.
    pub fn new(size: usize, work: usize, lowest: impl Fn(usize) -> Index + Sync) -> Self {
        let threads = rayon::current_num_threads();
        let task = (size / (TASKS_PER_THREAD * threads)).max((4 * ITEMS_PER_TASK).div_ceil(work));
        if threads == 1 || size <= task {
            return Self { starts: Vec::new(), size, task: size };
        }
        let mut starts: Vec<Index> = (0..size).into_par_iter().with_min_len(task.div_ceil(2)).map(&lowest).collect();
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
        let sweep = |((part, closed), share)| match closed {
            true => Part::Done(self.run_on(part, share, offset, finish)),
            false => Part::Open(part),
        };
        finish(nodes, (parts, shares).into_par_iter().map(sweep).collect(), data)
    }

    /// The parts of a closed range, and whether each is a closed one that is worth a task.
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
