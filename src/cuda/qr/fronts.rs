//! The fronts of a QR factorization in device memory, and the graphs that factorize them and solve with them.

use std::sync::Arc;

use super::matrix::Matrix;
use super::schedule::{Job, Schedule, SolveKind, Step, Task};
use crate::Result;
use crate::backend::qr::PANEL;
use crate::cuda::Tuning;
use crate::cuda::check::residual::ColumnsArgument;
use crate::cuda::factor::parts::Parts;
use crate::cuda::programs::{kernels, qr_program};
use crate::device::{Branch, DeviceBuffer, Gpu, Graph, Grid, Pointer, bytes_of};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::progress::Monitor;
use crate::symbolic::qr::{QrFront, QrPlan};

/// Mirrors `Plan` in `kernels/qr/front.cuh`.
#[repr(C)]
struct PlanArgument<T> {
    fronts: Pointer<QrFront>,
    row_ids: Pointer<Index>,
    parent_rows: Pointer<Index>,
    columns: Pointer<Index>,
    parent_columns: Pointer<Index>,
    stairs: Pointer<Index>,
    arena: Pointer<T>,
    taus: Pointer<()>,
    triangles: Pointer<T>,
}

/// What a recording depends on: the kind of solve, the number of vectors, and their address.
type Key<T> = (SolveKind, usize, ColumnsArgument<T>);

/// Fields drop in the order written, so the graphs go before the kernels and memory that they refer to.
pub struct Fronts<T> {
    /// The graphs of the solves, each recorded on first use.
    solves: Vec<(Key<T>, Graph)>,
    factorization: Parts,
    launcher: Launcher<T>,
    schedule: Schedule,
    targets: DeviceBuffer<u64>,
}

impl<T: Element> Fronts<T> {
    pub fn new(gpu: &Arc<Gpu>, plan: &QrPlan, tuning: &Tuning, monitor: &Monitor) -> Result<Self> {
        let arena = DeviceBuffer::new(gpu, plan.arena)?;
        let (schedule, tasks, stages) = Schedule::new(plan, tuning);
        let program = gpu.program(&qr_program(T::PRECISION))?;
        let lists = DeviceBuffer::from_slices(gpu, plan.front_lists())?;
        let launcher = Launcher {
            kernels: Kernels::load(&program)?,
            tasks: DeviceBuffer::from_slice(gpu, &tasks)?,
            fronts: DeviceBuffer::from_slice(gpu, &plan.fronts)?,
            lists,
            pivot_rows: DeviceBuffer::from_slice(gpu, &plan.pivot_rows)?,
            rows: plan.rows(),
            overlap: tuning.overlap,
            arena,
            taus: DeviceBuffer::new(gpu, plan.columns.len())?,
            triangles: DeviceBuffer::new(gpu, schedule.triangles * PANEL * PANEL)?,
        };
        let flops = |level: usize| {
            let fronts = plan.fronts[plan.levels[level].clone()].iter();
            fronts.map(|front| 2.0 * front.elements().len() as f64 * front.reflectors() as f64).sum()
        };
        // SAFETY: the steps are of this plan, and nothing runs until the parts are launched.
        let factorization = Parts::record(gpu, &stages, flops, (tuning, monitor), |step, _, branch| unsafe {
            launcher.launch(branch, step, 1, ColumnsArgument::NONE)
        })?;
        let targets = DeviceBuffer::from_slice(gpu, &plan.targets)?;
        Ok(Self { solves: Vec::new(), factorization, launcher, schedule, targets })
    }

    /// The elements of work space that a solve needs after each vector of the augmented system.
    pub fn work_len(&self) -> usize {
        self.launcher.taus.len()
    }

    /// Queues scaling the entries of the matrix that the plan was made for, and factorizing it.
    pub fn factorize(&mut self, matrix: &mut Matrix<T>) -> Result<()> {
        self.launcher.arena.fill_bytes(0)?;
        // SAFETY: the plan gives each entry its place in the arena, and the graph uses only the launcher.
        unsafe {
            matrix.scale_entries(self.targets.pointer(), self.launcher.arena.pointer())?;
            self.factorization.launch()
        }
    }

    /// Queues a solve with `count` vectors.
    ///
    /// # Safety
    /// The vectors must be valid until it has run, each with [`Self::work_len`] elements after its own.
    pub unsafe fn solve(&mut self, kind: SolveKind, count: usize, vectors: ColumnsArgument<T>) -> Result<()> {
        self.solves.retain(|((.., recorded), _)| *recorded == vectors);
        let key = (kind, count, vectors);
        let at = self.solves.iter().position(|(recorded, _)| *recorded == key).unwrap_or(self.solves.len());
        if at == self.solves.len() {
            let (launcher, stages) = (&self.launcher, self.schedule.stages(kind));
            // SAFETY: the steps are of this plan, and the caller keeps the vectors valid.
            let launch = |step: &Step, _, branch: &Branch<'_>| unsafe { launcher.launch(branch, step, count, vectors) };
            self.solves.push((key, Graph::record(launcher.arena.gpu(), &stages, launcher.overlap, launch)?));
        }
        // SAFETY: the caller's promise. Otherwise the graph uses only the launcher.
        unsafe { self.solves[at].1.launch() }
    }

    pub fn bytes(&self) -> u64 {
        let Launcher { tasks, fronts, lists, pivot_rows, arena, taus, triangles, .. } = &self.launcher;
        let maps = bytes_of(lists) + pivot_rows.bytes();
        maps + self.targets.bytes() + tasks.bytes() + fronts.bytes() + arena.bytes() + taus.bytes() + triangles.bytes()
    }
}

kernels! {
    struct Kernels {
        factor_small, factor_panel, update_columns, pass_columns, reflect_large, reflect_small, solve_forward,
        solve_backward, exchange_pivots,
    }
}

/// The kernels and their arguments.
struct Launcher<T> {
    kernels: Kernels,
    tasks: DeviceBuffer<Task>,
    fronts: DeviceBuffer<QrFront>,
    lists: [DeviceBuffer<Index>; 5],
    pivot_rows: DeviceBuffer<Index>,
    rows: usize,
    overlap: bool,
    arena: DeviceBuffer<T>,
    /// The reflectors' factors τ. They are real, so with complex elements half of this buffer is unused.
    taus: DeviceBuffer<T>,
    triangles: DeviceBuffer<T>,
}

impl<T: Element> Launcher<T> {
    /// # Safety
    /// The step must be of this plan, and a solve's vectors must be as [`Fronts::solve`] requires.
    unsafe fn launch(
        &self,
        branch: &Branch<'_>,
        (job, tasks): &Step,
        groups: usize,
        rows: ColumnsArgument<T>,
    ) -> Result<()> {
        let [row_ids, parent_rows, columns, parent_columns, stairs] = self.lists.each_ref().map(DeviceBuffer::pointer);
        let plan = &PlanArgument {
            fronts: self.fronts.pointer(),
            row_ids,
            parent_rows,
            columns,
            parent_columns,
            stairs,
            arena: self.arena.pointer(),
            taus: self.taus.pointer().cast(),
            triangles: self.triangles.pointer(),
        };
        let (kernels, grid) = (&self.kernels, |threads| Grid { groups, ..Grid::new(tasks.len(), threads) });
        let (tasks, size) = (&self.tasks.pointer().at(tasks.start), self.pivot_rows.len());
        let (cols, work) = (&rows.at(self.rows), &rows.at(self.rows + size));
        let (each_col, pivot_rows) = (Grid { groups, ..Grid::thread_each(size) }, &self.pivot_rows.pointer());
        let (row_count, col_count) = (&(self.rows as Index), &(size as Index));
        // SAFETY: the caller's promise, and these are the kernels' parameters.
        unsafe {
            match *job {
                Job::FactorSmall => kernels.factor_small.launch(branch, grid(128), &[plan, tasks]),
                Job::FactorPanel => kernels.factor_panel.launch(branch, grid(1024), &[plan, tasks]),
                Job::Update { first } => {
                    kernels.update_columns.launch(branch, grid(256), &[plan, tasks, &(first as i32)])
                }
                Job::Pass => kernels.pass_columns.launch(branch, grid(256), &[plan, tasks]),
                Job::Reflect { small, adjoint } => {
                    let (kernel, threads) =
                        if small { (&kernels.reflect_small, 32) } else { (&kernels.reflect_large, 1024) };
                    kernel.launch(branch, grid(threads), &[plan, tasks, &rows, &i32::from(adjoint)])
                }
                Job::Forward { threads } => {
                    kernels.solve_forward.launch(branch, grid(threads), &[plan, tasks, cols, work])
                }
                Job::Backward { threads } => {
                    let grid = Grid { shared_bytes: threads * size_of::<T>(), ..grid(threads) };
                    kernels.solve_backward.launch(branch, grid, &[plan, tasks, cols])
                }
                Job::Exchange => {
                    kernels.exchange_pivots.launch(branch, each_col, &[&rows, pivot_rows, row_count, col_count])
                }
            }
        }
    }
}
