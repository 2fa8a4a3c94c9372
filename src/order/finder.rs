//! Looking up many entries of a pattern.

use crate::matrix::{Index, Pattern};

/// The number of rows whose latest place is remembered.
const REMEMBERED: usize = 512;

/// As `Pattern::find`, but with no search for the entry just after the one last found in its row. That is nearly every
/// entry, if the mirror images of consecutive rows are sought.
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
