//! The programs that a batch runs on either device, and what they report for each instance.

mod program;
mod steps;

use bytemuck::{Pod, Zeroable};

pub use program::{GROUP, Program};
pub use steps::{Steps, Task};

use crate::matrix::Index;

/// The worst measures among an instance's right-hand sides. NaN counts as the worst.
/// Mirrors `Verdict` in `kernels/batch/solve.cuh`.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Verdict {
    /// The strict measure, since only a solver can tell whether the relaxed one is safe.
    pub componentwise: f64,
    pub normwise: f64,
    /// The scaled residual over the scaled right-hand side.
    pub relative_residual: f64,
    pub steps: f64,
}

/// How the instances are to be solved and refined. Mirrors `Limits` in `kernels/batch/solve.cuh`.
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Limits {
    pub refine_above: f64,
    /// The most refinement steps, or −1 for no check.
    pub most_steps: i32,
    /// The number of right-hand sides of each instance.
    pub each: Index,
}
