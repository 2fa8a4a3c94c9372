//! Decisions on the device, and the record of them. The `repr(C)` structures mirror `kernels/ledger.cuh`.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::residual::ColumnsArgument;
use crate::Result;
use crate::backend::{Fault, Ledger, Rule};
use crate::cuda::factor::graph::RawFindings;
use crate::cuda::programs::tools_program;
use crate::device::{DeviceBuffer, Gpu, Grid, Kernel, PinnedBuffer, Pointer};
use crate::matrix::Index;
use crate::numeric::{Element, TEST_SOLVE_STEPS, large_residual, tiny_pivot};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RawLedger {
    failed: u64,
    doubted: u64,
    refactored: u64,
    refused: RawFindings,
    latest: RawFindings,
    error: f64,
    worst: f64,
    worst_normwise: f64,
    fault: Index,
    row: Index,
    col: Index,
    excused: Index,
    most_steps: Index,
    least_steps_inverted: Index,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Steering {
    idle: Index,
    stalls: Index,
    best: f64,
}

impl From<RawLedger> for Ledger {
    fn from(raw: RawLedger) -> Self {
        let (call, row, col) = (|call| (call > 0).then_some(call), raw.row as usize, raw.col as usize);
        let fault = match raw.fault {
            1 => Fault::Factors(raw.refused.into()),
            2 => Fault::RightSide { row, col },
            3 => Fault::OutOfRange { col },
            4 => Fault::Inaccurate(raw.error),
            _ => Fault::Unexplained,
        };
        Self {
            failed: call(raw.failed).map(|call| (call, fault)),
            doubted: call(raw.doubted),
            refactored: call(raw.refactored).map(|call| (call, raw.latest.into())),
            excused: raw.excused != 0,
            worst: raw.worst,
            worst_normwise: raw.worst_normwise,
            most_steps: raw.most_steps,
            least_steps: (raw.least_steps_inverted != 0).then_some(!raw.least_steps_inverted),
        }
    }
}

const WARP: Grid = Grid { blocks: 1, groups: 1, threads: 32, shared_bytes: 0 };

/// Queues the kernels that judge factors and passes. Each takes an engine's findings and, for a pass, its measures.
pub struct Judge {
    record_factors: Kernel,
    steer_trial: Kernel,
    steer_solve: Kernel,
    steering: DeviceBuffer<Steering>,
    ledger: DeviceBuffer<RawLedger>,
    readback: PinnedBuffer<RawLedger>,
    /// Whether the ledger is yet to be emptied of what is no longer wanted.
    spent: bool,
}

impl Judge {
    pub fn new<T: Element>(gpu: &Arc<Gpu>) -> Result<Self> {
        let program = gpu.program(&tools_program(T::PRECISION))?;
        Ok(Self {
            record_factors: program.kernel(c"record_factors")?,
            steer_trial: program.kernel(c"steer_trial")?,
            steer_solve: program.kernel(c"steer_solve")?,
            steering: DeviceBuffer::new(gpu, 1)?,
            ledger: DeviceBuffer::new(gpu, 1)?,
            readback: PinnedBuffer::new(gpu, 1)?,
            spent: true,
        })
    }

    /// Every use must start with this.
    pub fn ready(&mut self) -> Result<&mut Self> {
        if self.spent {
            self.ledger.fill_bytes(0)?;
            self.spent = false;
        }
        Ok(self)
    }

    /// The flag that a pass waits on: none for the first, and for the others whether refinement has ended.
    pub fn idle(&self, step: u32) -> Pointer<Index> {
        if step == 0 { Pointer::NULL } else { self.steering.pointer().cast() }
    }

    /// # Safety
    /// The findings must be valid until the stream has run this.
    pub unsafe fn factors(&self, call: u64, weak: f64, findings: Pointer<RawFindings>) -> Result<()> {
        let stream = &self.ledger.gpu().stream;
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { self.record_factors.launch(stream, WARP, &[&call, &weak, &findings, &self.ledger.pointer()]) }
    }

    /// # Safety
    /// So must the measures.
    pub unsafe fn trial<T: Element>(
        &self,
        step: u32,
        measures: Pointer<u32>,
        findings: Pointer<RawFindings>,
    ) -> Result<()> {
        let (stream, steering) = (&self.ledger.gpu().stream, self.steering.pointer());
        let (leftover, tiny) = (large_residual::<T>(), tiny_pivot::<f32>());
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe {
            self.steer_trial.launch(
                stream,
                WARP,
                &[&step, &TEST_SOLVE_STEPS, &leftover, &tiny, &measures, &findings, &steering],
            )
        }
    }

    /// # Safety
    /// So must b, which has the rule's size and count, and the element type that this was made for.
    pub unsafe fn solve<T: Element>(
        &self,
        (rule, step): (Rule, u32),
        b: ColumnsArgument<T>,
        measures: Pointer<u32>,
        findings: Pointer<RawFindings>,
    ) -> Result<()> {
        let (stream, steering, ledger) = (&self.ledger.gpu().stream, self.steering.pointer(), self.ledger.pointer());
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { self.steer_solve.launch(stream, WARP, &[&rule, &step, &measures, &b, &findings, &steering, &ledger]) }
    }

    /// Waits, and gives the ledger, which starts again.
    pub fn take(&mut self) -> Result<Ledger> {
        self.spent = true;
        Ok(self.readback.read(&self.ledger)?[0].into())
    }
}
