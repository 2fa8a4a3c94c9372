//! Giving out ranges of an array, each at the lowest place where it fits.

use std::collections::BTreeMap;
use std::ops::Range;

/// Ranges start at multiples of this many elements, which is a cache line of the smallest element type or more.
pub const GRAIN: usize = 32;

pub struct FirstFit {
    /// The end of each free range, by its start.
    free: BTreeMap<usize, usize>,
    /// The end of all that has been given out so far.
    pub peak: usize,
}

impl FirstFit {
    /// An array of which this range is free.
    pub fn new(free: Range<usize>) -> Self {
        Self { free: [(free.start, free.end)].into(), peak: 0 }
    }

    /// Where a range of this length would go.
    pub fn find(&self, len: usize) -> Option<usize> {
        let starts = self.free.iter().map(|(start, &end)| (start.next_multiple_of(GRAIN), end));
        starts.filter(|&(start, end)| start + len <= end).map(|(start, _)| start).next()
    }

    pub fn allocate(&mut self, len: usize) -> Option<usize> {
        self.find(len).inspect(|&start| self.take(start..start + len))
    }

    /// Takes a range that is free.
    pub fn take(&mut self, range: Range<usize>) {
        let Some((&start, &end)) = self.free.range(..=range.start).next_back().filter(|_| !range.is_empty()) else {
            return;
        };
        self.free.remove(&start);
        self.free.extend([(start, range.start), (range.end, end)].into_iter().filter(|(start, end)| start < end));
        self.peak = self.peak.max(range.end);
    }

    pub fn release(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            let end = self.free.remove(&range.end).unwrap_or(range.end);
            let before = self.free.range(..range.start).next_back().filter(|&(_, &end)| end == range.start);
            self.free.insert(before.map_or(range.start, |(&start, _)| start), end);
        }
    }
}
