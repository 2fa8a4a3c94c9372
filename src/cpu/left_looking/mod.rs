//! LU for matrices with almost no dense structure: a search for pivots, and their replay on new values.

mod backend;
mod choose;
mod layout;
mod memory_estimate;
mod replay;
mod search;
#[cfg(test)]
mod tests;

pub use backend::Circuit;
pub use choose::choose_sequence;
pub use memory_estimate::Fill;
pub use search::search;
