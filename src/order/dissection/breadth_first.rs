//! Breadth-first search, which is the longest step of dissection that runs on one thread.

use crate::matrix::Index;
use crate::order::prefetch;

/// How many vertices ahead of its turn a list is fetched into the cache.
const AHEAD: usize = 6;

/// A search through one component after another.
pub struct BreadthFirst<'a> {
    offsets: &'a [Index],
    adjacent: &'a [Index],
    seen: Vec<bool>,
    queue: Vec<Index>,
    /// All vertices before this one have been seen.
    first_unseen: usize,
}

impl<'a> BreadthFirst<'a> {
    /// A search in the graph with these offsets and lists, which passes over the excluded vertices.
    pub fn new((offsets, adjacent): (&'a [Index], &'a [Index]), excluded: Vec<bool>) -> Self {
        // Only the part of the queue that is used costs memory.
        Self { offsets, adjacent, queue: vec![0; excluded.len() + 2 * AHEAD], seen: excluded, first_unseen: 0 }
    }

    /// As [`around`](Self::around) for the first vertex that has not been seen, if there is one.
    pub fn next_component(&mut self) -> Option<(&[Index], Vec<Index>)> {
        self.first_unseen += self.seen[self.first_unseen..].iter().position(|&seen| !seen)?;
        Some(self.around(self.first_unseen as Index))
    }

    /// The vertices of a component by their distance from `root`, and where each level starts, followed by their number.
    pub fn around(&mut self, root: Index) -> (&[Index], Vec<Index>) {
        let (offsets, adjacent, seen, queue) = (self.offsets, self.adjacent, &mut self.seen[..], &mut self.queue[..]);
        (queue[0], seen[root as usize]) = (root, true);
        let (mut levels, mut done, mut reached) = (vec![0], 0, 1);
        while done < reached {
            let level = done..reached;
            done = reached;
            levels.push(done as Index);
            for at in level {
                prefetch(offsets, queue[at + 2 * AHEAD] as usize);
                prefetch(adjacent, offsets[queue[at + AHEAD] as usize] as usize);
                let vertex = queue[at] as usize;
                for &other in &adjacent[offsets[vertex] as usize..offsets[vertex + 1] as usize] {
                    if !seen[other as usize] {
                        (seen[other as usize], queue[reached]) = (true, other);
                        reached += 1;
                    }
                }
            }
        }
        (&queue[..reached], levels)
    }
}
