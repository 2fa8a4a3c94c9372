//! The kernels that factorize fronts, with the lists that they work through.

use std::any::Any;
use std::ffi::CStr;
use std::ops::Range;
use std::sync::Arc;

use super::graph::RawFindings;
use super::schedule::{FactorSchedule, Large, SMALL_CLASSES, SMALL_PANEL_BYTES};
use super::tile_tasks::TileTask;
use crate::Result;
use crate::cuda::tables::Tile;
use crate::device::{Branch, DeviceBuffer, Gpu, Grid, Kernel, Pointer, Program};
use crate::matrix::Index;
use crate::numeric::Kind;
use crate::symbolic::TILE;

/// Mirrors `TileTasks` in `kernels/factor/tile_task.cuh`.
#[repr(C)]
struct TasksArgument {
    tasks: Pointer<TileTask>,
    counters: Pointer<Index>,
    findings: Pointer<RawFindings>,
    is_assembled: i32,
    splits_products: i32,
}

/// The shared memory for one stage of one operand of a product of tiles: `DEPTH` × `PITCH` elements in
/// `kernels/factor/operand_copies.cuh`.
pub fn operand_bytes(element_bytes: usize) -> usize {
    let depth = if element_bytes == 16 { 8 } else { 16 };
    depth * (TILE * element_bytes + 32)
}

/// The launch shape of a kernel that multiplies tiles, which holds three stages of both operands.
pub fn product_grid(blocks: usize, element_bytes: usize) -> Grid {
    Grid { shared_bytes: 3 * 2 * operand_bytes(element_bytes), ..Grid::new(blocks, 128) }
}

pub struct Launcher {
    /// One for each of [`SMALL_CLASSES`], if the schedule has small fronts.
    small: Vec<Kernel>,
    large: Kernel,
    small_fronts: DeviceBuffer<Tile>,
    tasks: DeviceBuffer<TileTask>,
    counters: DeviceBuffer<Index>,
    splits_products: bool,
    sides: usize,
    element_bytes: usize,
}

impl Launcher {
    pub fn new(
        gpu: &Arc<Gpu>,
        program: &Arc<Program>,
        schedule: &FactorSchedule,
        kind: Kind,
        element_bytes: usize,
    ) -> Result<Self> {
        let classes = SMALL_CLASSES.iter().filter(|_| !schedule.small_fronts.is_empty());
        let large = program.kernel(c"factor_large")?;
        large.allow_shared_memory(product_grid(0, element_bytes).shared_bytes)?;
        let small = |(.., name): &(usize, usize, &CStr)| {
            program.kernel(name).and_then(|kernel| kernel.allow_shared_memory(SMALL_PANEL_BYTES).map(|()| kernel))
        };
        Ok(Self {
            small: classes.map(small).collect::<Result<_>>()?,
            large,
            small_fronts: DeviceBuffer::from_slice(gpu, &schedule.small_fronts)?,
            tasks: DeviceBuffer::from_slice(gpu, &schedule.tasks)?,
            counters: DeviceBuffer::new(gpu, schedule.counters)?,
            splits_products: schedule.splits_products,
            sides: kind.sides(),
            element_bytes,
        })
    }

    /// Queues setting the counters of all launches to zero.
    pub fn clear_counters(&self) -> Result<()> {
        // SAFETY: the buffer waits for the stream before it is freed.
        unsafe { self.counters.gpu().stream.clear(self.counters.pointer(), self.counters.len()) }
    }

    /// # Safety
    /// `plan` must be a `PlanArgument` of the kernels' element type, and the rest a step of its schedule.
    pub unsafe fn small(
        &self,
        branch: &Branch<'_>,
        plan: &dyn Any,
        (class, panel): (usize, usize),
        fronts: &Range<usize>,
    ) -> Result<()> {
        let grid = Grid { shared_bytes: panel * self.element_bytes, ..Grid::new(fronts.len(), SMALL_CLASSES[class].1) };
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { self.small[class].launch(branch, grid, &[plan, &self.small_fronts.pointer().at(fronts.start)]) }
    }

    /// # Safety
    /// As for [`Self::small`], and the counters must be cleared before each run.
    pub unsafe fn large(
        &self,
        branch: &Branch<'_>,
        plan: &dyn Any,
        large: &Large,
        findings: Pointer<RawFindings>,
    ) -> Result<()> {
        let tasks = TasksArgument {
            tasks: self.tasks.pointer().at(large.tasks),
            counters: self.counters.pointer().at(large.counters),
            findings,
            is_assembled: large.is_assembled.into(),
            splits_products: self.splits_products.into(),
        };
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { self.large.launch(branch, product_grid(large.len * self.sides, self.element_bytes), &[plan, &tasks]) }
    }

    pub fn bytes(&self) -> u64 {
        self.small_fronts.bytes() + self.tasks.bytes() + self.counters.bytes()
    }
}
