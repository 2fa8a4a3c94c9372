//! The solver: its options, its choice of method and device, its accuracy ladder and its report.

mod accuracy;
mod analysing;
mod analysis;
mod batch;
mod condition;
mod dispatch;
mod engine;
mod enqueue;
mod estimate;
mod excuse;
mod factorization;
mod fgmres;
mod krylov;
mod ladder;
mod least_squares;
mod mixed;
mod options;
mod outcome;
mod pivoting;
mod placement;
mod precondition;
mod probe;
mod report;
mod room;
mod route;
mod schur;
#[allow(clippy::module_inception, reason = "the file holds the type that the module is named after")]
mod solver;
mod spectrum;
mod strategy;
mod verdict;

pub use analysis::Analysis;
pub use batch::{BatchReport, BatchSolver, Solved};
pub use enqueue::Pending;
pub use estimate::Estimate;
pub use krylov::{Convergence, Krylov};
pub use options::{Engine, MatrixType, Method, Options};
pub use report::{Report, Rungs};
pub use route::Route;
pub use schur::Schur;
pub use solver::Solver;
pub use spectrum::{Determinant, Inertia};
