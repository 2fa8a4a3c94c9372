//! The programs that a batch runs on either device, and what they report for each instance.

mod program;
mod steps;

use bytemuck::{Pod, Zeroable};

pub use program::{GROUP, Program};
pub use steps::{Steps, Task};

use crate::matrix::Index;

/// The worst of an instance's right-hand sides. NaN stays.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Verdict {
    /// By the strict measure, since only a solver can tell whether the second denominator is deserved.
    pub componentwise: f64,
    pub normwise: f64,
    /// The scaled residual over the scaled right-hand side.
    pub unexplained: f64,
    pub steps: f64,
}

#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct Limits {
    pub refine_above: f64,
    /// The most refinement steps, or −1 for no check.
    pub most_steps: i32,
    /// The right-hand sides of each instance.
    pub each: Index,
}
