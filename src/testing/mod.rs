//! For this package's own tests. It is no part of the API, and changes without notice.

use crate::Options;
pub use crate::cuda::{Tuning, programs::all_programs};
pub use crate::device::compile::compile;

/// The options with other thresholds between the GPU's algorithms.
pub fn tuned(mut options: Options, tuning: Tuning) -> Options {
    options.tuning = tuning;
    options
}
