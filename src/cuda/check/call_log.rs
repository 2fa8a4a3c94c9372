//! The decisions that a GPU takes so that the host need not wait, and the call log in which it records them.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::residual::ColumnsArgument;
use crate::backend::{CallLog, Fault, Findings, Rule};
use crate::cuda::factor::graph::RawFindings;
use crate::cuda::programs::{kernels, tools_program};
use crate::device::{DeviceBuffer, Gpu, Grid, Pointer, Readback};
use crate::matrix::Index;
use crate::numeric::{Accuracy, Element, TEST_SOLVE_STEPS, tiny_pivot};
use crate::{Error, Result};

/// Mirrors `CallLog` in `kernels/check/call_log.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RawCallLog {
    failed: u64,
    needs_probe: u64,
    refactored: u64,
    refused: RawFindings,
    latest: RawFindings,
    error: f64,
    worst: f64,
    worst_normwise: f64,
    fault: Index,
    row: Index,
    col: Index,
    relaxed: Index,
    most_steps: Index,
    least_steps_inverted: Index,
}

/// Mirrors `Steering` in `kernels/check/call_log.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Steering {
    idle: Index,
    stalls: Index,
    best: f64,
}

impl RawCallLog {
    /// The log of calls that had this tolerance, with factors that eliminate the unknowns in this order.
    pub fn decode(self, tolerance: f64, order: &[Index]) -> CallLog {
        let (call, row, col) = (|call| (call > 0).then_some(call), self.row as usize, self.col as usize);
        let findings = |raw: RawFindings| Findings::from(raw).renumbered(order);
        let fault = || match self.fault {
            1 => Fault::Factors(findings(self.refused)),
            2 => Fault::Answer(Error::NotFinite { operand: "right-hand side", row, col }),
            3 => Fault::Answer(Error::OutOfRange { col }),
            4 => Fault::Answer(Error::Inaccurate { backward_error: self.error, tolerance }),
            _ => Fault::LargeResidual,
        };
        CallLog {
            failed: call(self.failed).map(|call| (call, fault())),
            needs_probe: call(self.needs_probe),
            refactored: call(self.refactored).map(|call| (call, findings(self.latest))),
            used_relaxed_measure: self.relaxed != 0,
            worst_error: self.worst,
            worst_normwise: self.worst_normwise,
            most_steps: self.most_steps,
            least_steps: (self.least_steps_inverted != 0).then_some(!self.least_steps_inverted),
        }
    }
}

const WARP: Grid = Grid { blocks: 1, groups: 1, threads: 32, shared_bytes: 0 };

kernels! { struct Kernels { record_factors, steer_test_solve, steer_solve } }

/// Queues the kernels that steer refinement and write the log. Each reads the findings of a factorization and, after a
/// pass, its measures.
pub struct Recorder {
    kernels: Kernels,
    steering: DeviceBuffer<Steering>,
    log: Readback<RawCallLog>,
    measures: Pointer<u32>,
    findings: Pointer<RawFindings>,
    /// Whether the log has been read, and is yet to be cleared.
    spent: bool,
}

impl Recorder {
    /// # Safety
    /// The measures and the findings must be valid until the stream has run whatever the result queues.
    pub unsafe fn new<T: Element>(
        gpu: &Arc<Gpu>,
        measures: Pointer<u32>,
        findings: Pointer<RawFindings>,
    ) -> Result<Self> {
        Ok(Self {
            kernels: Kernels::load(&gpu.program(&tools_program(T::PRECISION))?)?,
            steering: DeviceBuffer::new(gpu, 1)?,
            log: Readback::new(gpu, 1)?,
            measures,
            findings,
            spent: true,
        })
    }

    /// Clears the log if it has been read. Every use must start with this.
    pub fn ready(&mut self) -> Result<&mut Self> {
        if self.spent {
            self.log.device.fill_bytes(0)?;
            self.spent = false;
        }
        Ok(self)
    }

    /// The flag that turns the pass after so many steps into a no-op, once refinement has ended. The first has none.
    pub fn idle(&self, step: u32) -> Pointer<Index> {
        if step == 0 { Pointer::NULL } else { self.steering.pointer().cast() }
    }

    /// Queues logging a factorization.
    pub fn factors(&self, call: u64, weak: f64) -> Result<()> {
        let (stream, log) = (&self.steering.gpu().stream, self.log.device.pointer());
        // SAFETY: the caller of `new` promised valid pointers, and these are the kernel's parameters.
        unsafe { self.kernels.record_factors.launch(stream, WARP, &[&call, &weak, &self.findings, &log]) }
    }

    /// Queues the decision that follows a pass of the test solve.
    pub fn test_solve<T: Element>(&self, step: u32) -> Result<()> {
        let Self { kernels, measures, findings, .. } = self;
        let (stream, steering) = (&self.steering.gpu().stream, self.steering.pointer());
        let (most, target, tiny) = (TEST_SOLVE_STEPS, Accuracy::of::<T>().large_residual(), tiny_pivot::<f32>());
        // SAFETY: the caller of `new` promised valid pointers, and these are the kernel's parameters.
        unsafe {
            kernels.steer_test_solve.launch(
                stream,
                WARP,
                &[&step, &most, &target, &tiny, measures, findings, &steering],
            )
        }
    }

    /// Queues the decision that follows a pass of a solve, which is logged if it is the last.
    ///
    /// # Safety
    /// b must be valid until the stream has run this. It must have the rule's size and count, and the element type that
    /// this was made for.
    pub unsafe fn solve<T: Element>(&self, rule: Rule, step: u32, b: ColumnsArgument<T>) -> Result<()> {
        let Self { kernels, measures, findings, .. } = self;
        let (stream, steering, log) = (&self.steering.gpu().stream, self.steering.pointer(), self.log.device.pointer());
        // SAFETY: this caller and that of `new` promise valid pointers, and these are the kernel's parameters.
        unsafe { kernels.steer_solve.launch(stream, WARP, &[&rule, &step, measures, &b, findings, &steering, &log]) }
    }

    /// Waits, and gives the log, which starts again.
    pub fn take(&mut self) -> Result<RawCallLog> {
        self.spent = true;
        Ok(self.log.read()?[0])
    }
}
