//! Multifrontal Cholesky, LDL and LU on the CPU, with pivoting inside the diagonal tiles of each front.

mod assemble;
mod backend;
mod block_columns;
mod border;
mod cholesky;
pub(super) mod dense;
mod factors;
pub(super) mod inspect;
mod inverse;
mod look_ahead;
mod panels;
mod paths;
mod pivot_tile;
pub(super) mod pivoted;
mod rank;
pub(super) mod reorder;
pub(super) mod schedule;
mod single_precision;
mod solve;
mod tiers;
mod triangular_solve;
mod vector_solve;

pub use backend::Fronts;
pub use rank::RankOnCpu;
