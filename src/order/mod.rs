//! Graphs in, permutations out; and magnitudes in, pivots and a scaling out.
//!
//! An *order* lists the vertices as they are eliminated: `order[k]` is the `k`-th. Its inverse is their *positions*.

mod balance;
mod blocks;
mod dissection;
mod graph;
mod lists;
mod minimum_degree;
mod ordering;
mod pairs;
mod permutation;
mod reduced;
#[cfg(test)]
mod tests;

pub use balance::{Defect, Pivots, Scaling, balance};
pub use blocks::Blocks;
pub use graph::Graph;
pub use lists::{ITEMS_PER_TASK, filled_in_parallel, lists, split};
pub use ordering::Ordering;
pub use pairs::Pairs;
pub use permutation::{checked_order, positions};
pub use reduced::Reduced;
