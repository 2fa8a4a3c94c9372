//! The back ends on a GPU, built on the kernels in `kernels/` and on cuBLAS.
//!
//! A schedule turns the plan into a list of launches, which is recorded once as a CUDA graph and replayed after that.

mod backend;
mod batch;
mod check;
mod cusolver;
pub mod divided;
mod factor;
mod factors;
mod inverse;
pub mod memory_estimate;
mod panels;
pub mod programs;
pub mod qr;
mod single_precision;
mod slack;
mod solve;
mod tables;
mod test_solve;
mod transfer;
mod tuning;

pub use backend::Fronts;
pub use batch::Replay;
pub use cusolver::qr_factors::CusolverQr;
pub use programs::{algebra_program, warm_up};
pub use slack::least_raise;
pub use tuning::Tuning;
