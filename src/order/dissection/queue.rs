//! A priority queue of vertices by gain.

use crate::matrix::{Index, NONE};

/// The number of priorities, one for each bit of a word.
pub const PRIORITIES: usize = 64;

/// One stack of vertices for each priority. A vertex's priority is raised by pushing it again, and the caller skips the
/// stale entries.
pub struct Queue {
    /// A bit for each bucket that is not empty.
    occupied: u64,
    tops: [Index; PRIORITIES],
    /// A vertex, and the index of the entry under it in its stack.
    entries: Vec<(Index, Index)>,
}

impl Queue {
    pub fn new() -> Self {
        Self { occupied: 0, tops: [NONE; PRIORITIES], entries: Vec::with_capacity(1024) }
    }

    pub fn clear(&mut self) {
        (self.occupied, self.tops) = (0, [NONE; PRIORITIES]);
        self.entries.clear();
    }

    #[inline]
    pub fn push(&mut self, vertex: Index, priority: usize) {
        let under = std::mem::replace(&mut self.tops[priority], self.entries.len() as Index);
        self.entries.push((vertex, under));
        self.occupied |= 1 << priority;
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Index> {
        let priority = self.occupied.checked_ilog2()? as usize;
        let (vertex, under) = self.entries[self.tops[priority] as usize];
        self.tops[priority] = under;
        self.occupied ^= u64::from(under == NONE) << priority;
        Some(vertex)
    }
}
