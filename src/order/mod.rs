//! Fill-reducing orderings of graphs, and the scaling and matching that put large entries on the diagonal.
//!
//! An *order* lists the vertices as they are eliminated: `order[k]` is the `k`-th. The inverse permutation gives their
//! *positions*.

mod balance;
mod blocks;
mod digraph;
mod dissection;
mod earlier;
mod finder;
mod graph;
mod memory_check;
mod minimum_degree;
mod ordering;
mod pairs;
mod permutation;
mod pruning;
mod reduced;
mod request;
mod rounds;

mod tearing;
#[cfg(test)]
mod tests;
mod tiers;

pub use balance::{
    Defect, LargePairs, Pivots, Scaling, are_mostly_skew, balance, diagonal_weights, has_outweighed_diagonal,
    weigh_diagonal,
};
pub use blocks::Blocks;
pub use digraph::{Components, Digraph};
pub use dissection::{Dissection, is_wide_mesh};
pub use earlier::Earlier;
pub use finder::Finder;
pub use graph::Graph;
pub use memory_check::check_memory;
pub use ordering::Ordering;
pub use pairs::Pairs;
pub use permutation::{checked_order, is_odd, positions};
pub use reduced::Reduced;
pub use request::{Processor, Request, Workload};
pub use tearing::Tearing;
pub use tiers::MOST_TIERS;

pub use crate::matrix::parallel::*;
