//! Selected inversion on a GPU, by the method that `kernels/inverse/level.cuh` describes.

mod schedule;

use std::any::Any;
use std::ops::Range;

use self::schedule::{InverseSchedule, LevelSchedule, Shift, Task};
use super::Tuning;
use super::factor::launcher::operand_bytes;
use super::programs::{inverse_program, kernels};
use super::tables::{Tables, Tile};
use crate::Result;
use crate::backend::{PivotRows, Selection};
use crate::device::{DeviceBuffer, Grid, Pointer};
use crate::matrix::{Index, NONE, filled};
use crate::numeric::Element;
use crate::progress::Monitor;
use crate::symbolic::{Plan, TILE};

/// Mirrors `Inverse` in `kernels/inverse/level.cuh`.
#[repr(C)]
struct InverseArgument<T> {
    work: Pointer<T>,
    other: i64,
    own: Shift,
    parent: Shift,
    multipliers: i64,
    parents: Pointer<Index>,
    parent_rows: Pointer<Index>,
    width: i32,
    unused: i32,
}

kernels! {
    struct Kernels { invert_small, gather_blocks, find_multipliers, invert_below, invert_diagonal, add_parts, add_picks }
}

/// The schedule and the work space of the inversions on one plan.
pub struct Inverse<T> {
    work: DeviceBuffer<T>,
    partial: DeviceBuffer<T>,
    levels: Vec<LevelSchedule>,
    tiles: DeviceBuffer<Tile>,
    parents: DeviceBuffer<Index>,
    parent_rows: DeviceBuffer<Index>,
    sides: usize,
    width: usize,
    kernels: Kernels,
}

impl<T: Element> Inverse<T> {
    pub fn new(plan: &Plan, tables: &Tables<T>, tuning: &Tuning) -> Result<Self> {
        let (gpu, sides) = (tables.gpu(), tables.kind.sides());
        let InverseSchedule { levels, tiles, work, partial } = InverseSchedule::new(plan, tuning, size_of::<T>());
        let mut parents = filled(NONE, plan.fronts.len())?;
        (0..).zip(&plan.fronts).for_each(|(parent, front)| parents[front.child_indices()].fill(parent));
        Ok(Self {
            work: DeviceBuffer::new(gpu, sides * work)?,
            partial: DeviceBuffer::new(gpu, sides * partial)?,
            levels,
            tiles: DeviceBuffer::from_slice(gpu, &tiles)?,
            parents: DeviceBuffer::from_slice(gpu, &parents)?,
            parent_rows: DeviceBuffer::from_slice(gpu, &plan.parent_rows)?,
            sides,
            width: tuning.inverse_tiles * TILE,
            kernels: Kernels::load(&gpu.program(&inverse_program(T::PRECISION, tables.kind))?)?,
        })
    }

    /// Queues adding the selected entries to `result`. The tables must be those given to `new`.
    ///
    /// # Safety
    /// The selection must be of the plan, and `result` must have its every element until the stream has run this.
    pub unsafe fn run(
        &self,
        tables: &Tables<T>,
        selection: &Selection,
        result: Pointer<T>,
        monitor: &Monitor,
    ) -> Result<()> {
        let (gpu, plan, [rows, cols]) = (tables.gpu(), &tables.argument(), tables.scale_pointers());
        for level in &self.levels {
            monitor.poll()?;
            let inverse = &InverseArgument {
                work: self.work.pointer(),
                other: (self.work.len() - self.work.len() / self.sides) as i64,
                own: level.own,
                parent: level.parent,
                multipliers: level.multipliers,
                parents: self.parents.pointer(),
                parent_rows: self.parent_rows.pointer(),
                width: self.width as i32,
                unused: 0,
            };
            // SAFETY: these are the kernels' parameters, and the schedule keeps every front within the work space.
            unsafe {
                level.steps.iter().try_for_each(|(task, tiles)| self.launch(*task, tiles, [plan, inverse]))?;
                for picks in selection {
                    let [first, end] = [level.fronts.start, level.fronts.end].map(|front| picks.offsets[front]);
                    let (list, count) = (picks.on_gpu(gpu)?.pointer().at(first as usize), end - first);
                    let arguments: [&dyn Any; 8] = [plan, inverse, &list, &count, &picks.twist, &rows, &cols, &result];
                    self.kernels.add_picks.launch(&gpu.stream, Grid::thread_each(count as usize), &arguments)?;
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// The arguments must be the plan and the work space as the kernels take them, for the level of these tiles.
    unsafe fn launch(&self, task: Task, tiles: &Range<usize>, [plan, inverse]: [&dyn Any; 2]) -> Result<()> {
        // As `sum_products` in `kernels/inverse/large.cuh` states it.
        let product_bytes = 4 * operand_bytes(size_of::<T>());
        let (kernel, threads, shared_bytes, parts) = match task {
            Task::Small { threads, shared_bytes } => (&self.kernels.invert_small, threads, shared_bytes, None),
            Task::Gather => (&self.kernels.gather_blocks, 256, 0, None),
            Task::Multipliers => (&self.kernels.find_multipliers, 128, product_bytes, None),
            Task::Below { parts } => (&self.kernels.invert_below, 128, product_bytes, Some(parts)),
            Task::Diagonal { parts } => (&self.kernels.invert_diagonal, 128, product_bytes, Some(parts)),
        };
        let (stream, first) = (&self.work.gpu().stream, self.tiles.pointer().at(tiles.start));
        let grid = Grid { blocks: tiles.len(), groups: self.sides, threads, shared_bytes };
        // SAFETY: the caller's promise, and these are the kernels' parameters.
        unsafe {
            let Some(parts) = parts else { return kernel.launch(stream, grid, &[plan, inverse, &first]) };
            let arguments: [&dyn Any; 5] = [plan, inverse, &first, &(parts as i32), &self.partial.pointer()];
            kernel.launch(stream, Grid { blocks: tiles.len() * parts, ..grid }, &arguments)?;
            if parts > 1 {
                self.kernels.add_parts.launch(stream, Grid { shared_bytes: 0, ..grid }, &arguments)?;
            }
        }
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.work.bytes() + self.partial.bytes() + self.tiles.bytes() + self.parents.bytes() + self.parent_rows.bytes()
    }
}

/// Reads the pivoting within the tiles of L, or else of R, off their inverses.
pub fn pivot_rows<T: Element>(plan: &Plan, tables: &Tables<T>, of_right: bool) -> Result<PivotRows<T>> {
    let gpu = tables.gpu();
    let kernel = gpu.program(&inverse_program(T::PRECISION, tables.kind))?.kernel(c"find_pivot_rows")?;
    let (steps, entries) = (DeviceBuffer::new(gpu, plan.size())?, DeviceBuffer::new(gpu, plan.size())?);
    let arguments: [&dyn Any; 4] = [&tables.argument(), &i32::from(of_right), &steps.pointer(), &entries.pointer()];
    // SAFETY: these are the kernel's parameters, and both results have a place for each pivot.
    unsafe { kernel.launch(&gpu.stream, Grid::new(plan.fronts.len(), TILE), &arguments) }?;
    Ok(PivotRows { steps: steps.to_vec()?, entries: entries.to_vec()? })
}
