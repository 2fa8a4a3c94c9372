//! The solver: a public handle on a core that analyses, places its factors on a device, and checks every answer.

mod analysis;
mod backends;
mod choices;
mod core;
mod deferred;
mod distributed;
mod explicit;
mod factors;
pub(crate) mod fgmres;
mod handle;
mod options;
pub(crate) mod placement;
mod precision;
mod queries;
mod recovery;
mod report;
mod saved;
mod shared;
mod solve;
#[cfg(test)]
mod tests;

pub use analysis::Analysis;
pub(crate) use analysis::{has_symmetry, not_finite};
pub use choices::{Engine, MatrixType, Method, Recovery, Route};
pub(crate) use core::Core;
pub use distributed::DistributedSolver;
pub use explicit::{Factor, Gradient, Places};
pub(crate) use explicit::{Purpose, like, select};
pub use handle::{Pending, Solver};
pub use options::Options;
pub use queries::{Determinant, Estimate, Inertia};
pub use report::{Report, Rungs};
pub use shared::Factorization;
