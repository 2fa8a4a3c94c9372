//! What a batch and each of its instances did.

use std::time::Duration;

use crate::device::Device;
use crate::solver::Report;
use crate::{Error, Result};

/// The result of one instance: the worst over its right-hand sides. The errors are `None` if the check is off.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct Solved {
    /// The componentwise backward error, which the tolerance bounds.
    pub backward_error: Option<f64>,
    /// ‖b − A x‖ / (‖A‖ ‖x‖ + ‖b‖), in infinity norms.
    pub normwise_backward_error: Option<f64>,
    /// The refinement steps taken.
    pub refinement_steps: u32,
    /// As [`Report::near_singular`], for an instance that was solved alone.
    pub near_singular: Option<usize>,
    /// As [`Report::best_effort`].
    pub best_effort: bool,
    /// Which shared pivots served: 0 for the first, more after regrouping, and `None` if it was solved alone.
    pub sequence: Option<usize>,
}

impl Solved {
    pub(crate) fn from_report(report: &Report) -> Self {
        let Report { backward_error, normwise_backward_error, refinement_steps, near_singular, best_effort, .. } =
            *report;
        Self { backward_error, normwise_backward_error, refinement_steps, near_singular, best_effort, sequence: None }
    }
}

/// Fails if any instance did.
pub fn all_succeeded<R>(results: &[Result<R>]) -> Result<()> {
    let mut failures = results.iter().enumerate().filter_map(|(k, result)| Some((k, result.as_ref().err()?)));
    let Some((first, cause)) = failures.next() else { return Ok(()) };
    Err(Error::Instances { failed: 1 + failures.count(), first, cause: Box::new(cause.clone()) })
}

/// The state of a [`BatchSolver`](crate::BatchSolver) or a [`RaggedBatch`](crate::RaggedBatch) after its last call.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct BatchReport {
    /// Where the shared pivots are replayed, or the context's device if instances go one by one.
    pub device: Device,
    /// As [`Report::moved_to_cpu`].
    pub moved_to_cpu: Option<String>,
    /// Whether the automatic device began on the CPU, and has moved to the GPU since.
    pub moved_to_gpu: bool,
    /// The number of value sets.
    pub instances: usize,
    /// The parts that they run in: 1 if all their factors fit on the device.
    pub chunks: usize,
    /// The entries of one instance's L and U under the first pivots, in the diagonal blocks of the block triangular
    /// form. It is 0 if instances go one by one.
    pub factor_entries: u64,
    /// The memory held on the device.
    pub memory_bytes: u64,
    /// How often the first pivots were chosen: once.
    pub analyses: u64,
    /// The time of choosing them, and of writing out their programs.
    pub analyse_time: Duration,
    /// The time of the last `refactor`, without that.
    pub factorize_time: Duration,
    /// The time of the last solve, with its check and any regrouping.
    pub solve_time: Duration,
}
