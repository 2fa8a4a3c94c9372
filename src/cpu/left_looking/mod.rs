//! The left-looking LU, for matrices with almost no dense structure, such as circuits.
//!
//! A *search* chooses the pivots and finds the pattern of the factors. A *replay* then factorizes new values with the
//! same pivots, for as long as those suit them.

mod backend;
mod choose;
mod layout;
mod memory_estimate;
mod parts;
mod replay;
mod search;
mod solve;
#[cfg(test)]
mod tests;
mod threshold;

pub use backend::LeftLooking;
pub use choose::choose_sequence;
pub use memory_estimate::Fill;
pub use search::search;
pub use threshold::Threshold;
