//! The solver: its options, its choice of device, its accuracy check and its report.

mod accuracy;
mod analysis;
mod engine;
mod options;
mod placement;
mod report;
#[allow(clippy::module_inception, reason = "the file holds the type that the module is named after")]
mod solver;

pub use analysis::Analysis;
pub use options::{Method, Options};
pub use report::Report;
pub use solver::Solver;
