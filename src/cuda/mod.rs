//! Runs a plan on a GPU, with the kernels in `kernels/` and cuBLAS.
//!
//! A schedule turns the plan into a list of launches, which is recorded once as a CUDA graph and replayed after that.

mod batch;
mod border;
mod engine;
mod factor_schedule;
mod factors;
mod ledger;
mod library;
mod mixed;
mod narrow;
pub mod need;
mod parts;
pub mod programs;
pub mod qr;
mod residual;
mod row_parts;
mod scaling;
mod solve_schedule;
mod sweep;
mod tables;
mod triangles;
mod tuning;
mod values;
mod wide;
mod wide_schedule;

pub use batch::Replay;
pub use engine::{Engine, Maker};
pub use programs::{algebra_program, warm_up, warm_up_qr};
pub use tuning::Tuning;
