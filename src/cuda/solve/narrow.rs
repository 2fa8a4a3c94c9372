//! The launches of a narrow solve, in which each right-hand side has its own blocks.

use std::ops::Range;
use std::sync::Arc;

use super::graph::{Arguments, Sweep};
use super::narrow_schedule::{NarrowTask, SolveSchedule, THREADS};
use crate::Result;
use crate::cuda::Tuning;
use crate::cuda::programs::{kernels, striding};
use crate::cuda::tables::VectorLayout;
use crate::device::{DeviceBuffer, Gpu, Graph, Grid, Pointer, Program, Queue};
use crate::matrix::Index;
use crate::symbolic::{Level, Plan};

/// Mirrors `NarrowTasks` in `kernels/solve/narrow_task.cuh`.
#[repr(C)]
struct TasksArgument {
    tasks: Pointer<NarrowTask>,
    ticket: Pointer<Index>,
    groups: Index,
    inverse: i32,
}

/// Mirrors `RowRanges` in `kernels/solve/pending.cuh`.
#[repr(C)]
struct RowRanges {
    first: [Index; 3],
    count: [Index; 3],
}

kernels! { struct Kernels { mark_pending, solve_forward, solve_backward } }

/// The schedule of a narrow solve, and its kernels.
pub struct Narrow {
    /// As in [`SolveSchedule`].
    starts: Vec<usize>,
    shared_elements: usize,
    inverse: usize,
    /// Where the pivots and the update rows of each level start, followed by where the last level's end.
    level_rows: Vec<[usize; 2]>,
    layout: VectorLayout,
    overlap: bool,
    tasks: DeviceBuffer<NarrowTask>,
    ticket: DeviceBuffer<Index>,
    kernels: Kernels,
}

impl Narrow {
    pub fn new(
        program: &Arc<Program>,
        plan: &Plan,
        schedule: SolveSchedule,
        gpu: &Arc<Gpu>,
        tuning: &Tuning,
    ) -> Result<Self> {
        let SolveSchedule { tasks, starts, shared_elements, inverse } = schedule;
        let first_rows = |level: &Level| {
            let front = &plan.fronts[level.fronts.start];
            [front.first as usize, front.rows_at]
        };
        Ok(Self {
            starts,
            shared_elements,
            inverse,
            level_rows: plan.levels.iter().map(first_rows).chain([[plan.pivots(), plan.rows.len()]]).collect(),
            layout: VectorLayout::new(plan),
            overlap: tuning.overlap,
            tasks: DeviceBuffer::from_slice(gpu, &tasks)?,
            ticket: DeviceBuffer::from_slice(gpu, &[0])?,
            kernels: Kernels::load(program)?,
        })
    }

    /// Records the launches. The arguments must belong to the plan that this was made for.
    pub fn record(&self, arguments: Arguments<'_>) -> Result<Graph> {
        let stages = |sweep| vec![vec![vec![sweep]]];
        // SAFETY: nothing runs until the graph is launched.
        arguments.record(self.tasks.gpu(), self.level_rows.len() - 1, self.overlap, stages, |sweep, branch| unsafe {
            self.launch(sweep, branch, arguments)
        })
    }

    /// Launches a sweep, after making pending what it computes.
    ///
    /// # Safety
    /// The arguments must belong to this schedule's plan, and be valid when the sweep runs. No other sweep of this
    /// schedule may run at the same time.
    pub unsafe fn launch(&self, sweep: &Sweep, queue: &impl Queue, arguments: Arguments<'_>) -> Result<()> {
        let Arguments { plan, sides, vectors, element_bytes, groups, .. } = arguments;
        let (&Range { start, end }, size, last) = (&sweep.levels, self.layout.size, self.starts.len() - 1);
        let ([first, rows_at], [pivots_end, rows_end]) = (self.level_rows[start], self.level_rows[end]);
        let (pivots, z) = (pivots_end - first, 2 * size + first);
        let (kernel, tasks, first, count) = if sweep.forward {
            let first = [size + first, z, self.layout.passed_rows() + rows_at];
            (
                &self.kernels.solve_forward,
                self.starts[start]..self.starts[end],
                first,
                [pivots, pivots, rows_end - rows_at],
            )
        } else {
            (
                &self.kernels.solve_backward,
                self.starts[last - end]..self.starts[last - start],
                [first, z, 0],
                [pivots, pivots, 0],
            )
        };

        let marking = Grid { groups, ..striding(self.tasks.gpu(), (pivots + count[2]).div_ceil(4)) };
        let pending = RowRanges { first: first.map(|row| row as Index), count: count.map(|rows| rows as Index) };
        let grid =
            Grid { shared_bytes: self.shared_elements * element_bytes, ..Grid::new(tasks.len() * groups, THREADS) };
        let tasks = TasksArgument {
            tasks: self.tasks.pointer().at(tasks.start),
            ticket: self.ticket.pointer(),
            groups: groups as Index,
            inverse: self.inverse as i32,
        };
        // SAFETY: the caller's promise, and these are the kernels' parameters.
        unsafe {
            self.kernels.mark_pending.launch(queue, marking, &[vectors, &pending])?;
            kernel.launch(queue, grid, &[plan, sides, vectors, &tasks, &(self.shared_elements as i32)])
        }
    }

    pub fn bytes(&self) -> u64 {
        self.tasks.bytes() + self.ticket.bytes()
    }
}
