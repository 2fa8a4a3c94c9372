//! LU for matrices with almost no dense structure: a search for pivots, and their replay on new values.

mod search;
mod sequence;
#[cfg(test)]
mod tests;

pub use sequence::{Sequence, choose_sequence};
