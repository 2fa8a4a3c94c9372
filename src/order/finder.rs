//! Looking up many entries of a pattern.

use crate::matrix::{Index, Pattern};

/// The number of rows for which the position of the last entry found is remembered. An estimate.
const REMEMBERED: usize = 512;

/// Finds entries as `Pattern::find` does, but needs no search for the entry just after the one last found in the same
/// row. That covers nearly every entry when the mirror images of consecutive rows are looked up.
pub struct Finder<'a> {
    pattern: &'a Pattern,
    guesses: [Index; REMEMBERED],
}

impl<'a> Finder<'a> {
    pub fn new(pattern: &'a Pattern) -> Self {
        Self { pattern, guesses: [0; REMEMBERED] }
    }

    #[inline]
    pub fn find(&mut self, row: usize, col: usize) -> Option<usize> {
        let guess = &mut self.guesses[row % REMEMBERED];
        let mut slot = *guess as usize;
        if !(self.pattern.slots(row).contains(&slot) && self.pattern.indices[slot] as usize == col) {
            slot = self.pattern.find(row, col)?;
        }
        *guess = slot as Index + 1;
        Some(slot)
    }
}
