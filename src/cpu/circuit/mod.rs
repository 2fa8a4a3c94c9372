//! LU for matrices with almost no dense structure: a search for pivots, and their replay on new values.

mod engine;
mod layout;
mod need;
mod replay;
mod search;
mod sequence;
#[cfg(test)]
mod tests;

pub use engine::Circuit;
pub use need::Fill;
pub use search::search;
pub use sequence::{Sequence, choose_sequence};
