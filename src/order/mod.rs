//! Graphs in, permutations out.
//!
//! An *order* lists the vertices as they are eliminated: `order[k]` is the `k`-th. Its inverse is their *positions*.

mod dissection;
mod graph;
mod metis;
mod minimum_degree;
mod ordering;
mod permutation;
mod reduced;
#[cfg(test)]
mod tests;

pub use graph::Graph;
pub use ordering::Ordering;
pub use permutation::{checked_order, positions};
pub use reduced::Reduced;
