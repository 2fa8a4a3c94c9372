//! What a solver did.

use std::time::Duration;

use super::Method;
use crate::device::Device;

/// The state of a [`Solver`](crate::Solver) after its last call. What has not happened yet is zero, `None` or `Auto`.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The factorization in use.
    pub method: Method,
    /// Where the factors are.
    pub device: Device,
    /// The structural entries of the factor, diagonal included.
    pub factor_entries: u64,
    /// The memory that the solver holds on its device: factors, work space, index maps and the matrix. It is also the
    /// peak, since nothing is allocated for the length of a call.
    pub memory_bytes: u64,
    /// The number of analyses that this solver ran: 1, or 0 if it was given one.
    pub analyses: u64,
    /// The number of factorizations, failed ones included.
    pub factorizations: u64,
    /// The time of the analysis.
    pub analyse_time: Duration,
    /// The time of the last factorization. The first includes setting up the device.
    pub factorize_time: Duration,
    /// The time of the last solve, with its check and refinement.
    pub solve_time: Duration,
    /// The componentwise backward error of the last solve, which the tolerance bounds: the worst of its columns.
    pub backward_error: Option<f64>,
    /// Likewise ‖b − A x‖ / (‖A‖ ‖x‖ + ‖b‖), in infinity norms.
    pub normwise_backward_error: Option<f64>,
    /// The most refinement steps that a column of the last solve took.
    pub refinement_steps: u32,
    /// An unknown whose pivot nearly cancelled. The matrix is then singular or close to it, and a small backward error
    /// does not mean that x is accurate.
    pub near_singular: Option<usize>,
}
