//! A factorization recorded as a graph.

use bytemuck::{Pod, Zeroable};

use super::parts::Parts;
use super::schedule::{FactorSchedule, SMALL_CLASSES, Step, Task, Update};
use crate::Result;
use crate::backend::Findings;
use crate::cuda::Tuning;
use crate::cuda::programs::factor_program;
use crate::cuda::tables::{PlanArgument, Tables, Tile};
use crate::device::{Blas, Branch, DeviceBuffer, Grid, Kernel, PinnedBuffer, Pointer, Strided};
use crate::matrix::{Index, NONE};
use crate::numeric::{Element, Kind};
use crate::progress::Monitor;
use crate::symbolic::{Plan, TILE};

/// The workspace of each branch that calls cuBLAS: the size that its manual advises for most architectures.
pub const WORKSPACE_BYTES: usize = 4 << 20;

/// Mirrors `Findings` in `kernels/values.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RawFindings {
    weakest: u64,
    not_finite: Index,
    not_symmetric: Index,
    breakdown: Index,
    inexact: Index,
    imprecise: Index,
    unused: Index,
}

impl From<RawFindings> for Findings {
    fn from(raw: RawFindings) -> Self {
        let found = |index| (index != NONE).then_some(index);
        Self {
            not_finite: found(raw.not_finite),
            not_symmetric: found(raw.not_symmetric),
            inexact: raw.inexact != NONE,
            imprecise: raw.imprecise != NONE,
            breakdown: found(raw.breakdown),
            weakest: found(raw.weakest as Index).map(|column| (f64::from_bits(raw.weakest >> 32 << 32), column)),
        }
    }
}

/// Fields drop in the order written: the graph goes before what it refers to.
pub struct Factors {
    graph: Parts,
    kernels: Kernels,
    tiles: DeviceBuffer<Tile>,
    workspaces: DeviceBuffer<u8>,
    findings: DeviceBuffer<RawFindings>,
    readback: PinnedBuffer<RawFindings>,
}

impl Factors {
    /// Records the factorization of `tables`, which must outlive the result.
    pub fn new<T: Element>(plan: &Plan, tables: &Tables<T>, tuning: &Tuning, monitor: &Monitor) -> Result<Self> {
        let gpu = tables.gpu();
        let kernels = Kernels::load(tables)?;
        let schedule = FactorSchedule::new(plan, tables.kind, tuning, size_of::<T>());
        let tiles = DeviceBuffer::from_slice(gpu, &schedule.tiles)?;
        let workspaces = DeviceBuffer::new(gpu, schedule.library_branches() * WORKSPACE_BYTES)?;
        let argument = tables.argument();
        if workspaces.len() > 0 {
            // Making the handle allocates, which a capture forbids.
            gpu.with_blas(|_| Ok(()))?;
        }
        let flops = |level: usize| {
            let fronts = &plan.fronts[plan.levels[level].fronts.clone()];
            let cubes = fronts.iter().map(|front| (front.size() as f64).powi(3) - f64::from(front.updates).powi(3));
            cubes.sum::<f64>() / 3.0 * tables.kind.sides() as f64
        };
        let graph =
            Parts::record(gpu, &schedule.stages, flops, (tuning, monitor), |step, number, branch| match step {
                // SAFETY: the schedule's tiles and updates lie within the plan's fronts, and so within the arena.
                Step::Kernel(task, range) => unsafe {
                    kernels.launch(branch, *task, argument, tiles.pointer().at(range.start), range.len())
                },
                Step::Library(update) => branch.capture(|stream| {
                    // SAFETY: as above, and only this branch uses its workspace.
                    gpu.with_blas(|blas| unsafe {
                        blas.direct(stream, workspaces.pointer().at(number * WORKSPACE_BYTES), WORKSPACE_BYTES)?;
                        update_by_library(blas, argument.arena, update)
                    })
                }),
            })?;
        let (findings, readback) = (DeviceBuffer::new(gpu, 1)?, PinnedBuffer::new(gpu, 1)?);
        Ok(Self { graph, kernels, tiles, workspaces, findings, readback })
    }

    pub fn findings(&self) -> Pointer<RawFindings> {
        self.findings.pointer()
    }

    pub fn clear_findings(&mut self) -> Result<()> {
        self.findings.fill_bytes(0xff)
    }

    /// Queues factorizing the values in the tables, which are those given to `new`.
    pub fn run<T>(&self, _: &Tables<T>) -> Result<()> {
        // SAFETY: the graph uses only the tables and this structure.
        unsafe { self.graph.launch() }
    }

    /// Queues adding to the findings, given the asymmetry of rounding and the most that is allowed.
    pub fn inspect<T: Element>(&self, tables: &Tables<T>, [rounding, allowed]: [f64; 2]) -> Result<()> {
        let (size, mut unscaled) = (tables.vectors.size, tables.argument());
        unscaled.values = tables.values.pointer();
        let (stream, grid) = (&tables.gpu().stream, Grid::new(size.div_ceil(64), 256));
        // SAFETY: these are the kernel's parameters.
        unsafe {
            self.kernels.inspect.launch(
                stream,
                grid,
                &[&unscaled, &(size as Index), &rounding, &allowed, &self.findings()],
            )
        }
    }

    /// Waits, and gives the findings.
    pub fn read_findings(&mut self) -> Result<Findings> {
        Ok(self.readback.read(&self.findings)?[0].into())
    }

    pub fn bytes(&self) -> u64 {
        self.tiles.bytes() + self.workspaces.bytes()
    }
}

/// # Safety
/// The update must lie within the arena.
unsafe fn update_by_library<T: Element>(blas: &mut Blas, arena: Pointer<T>, update: &Update) -> Result<()> {
    let Update { c, a, rows, cols, rank } = *update;
    let from_row = |(offset, stride), row| Strided { start: arena.at(offset + row), stride };
    // SAFETY: the caller's promise. C's columns are never among A's.
    unsafe {
        if rows > cols {
            blas.subtract_product(from_row(c, cols), from_row(a, cols), from_row(a, 0), [rows - cols, cols, rank])?;
        }
        blas.subtract_gram(from_row(c, 0), from_row(a, 0), [cols, rank])
    }
}

struct Kernels {
    kind: Kind,
    small: Vec<Kernel>,
    assemble_panels: Kernel,
    assemble_blocks: Kernel,
    add_entries: Kernel,
    factor_diagonal: Kernel,
    divide_tiles: Kernel,
    update_panels: Kernel,
    update_blocks: Kernel,
    inspect: Kernel,
}

impl Kernels {
    fn load<T: Element>(tables: &Tables<T>) -> Result<Self> {
        let program = tables.gpu().program(&factor_program(T::PRECISION, tables.kind))?;
        let small = [
            c"factor_small_16",
            c"factor_small_32",
            c"factor_few_32",
            c"factor_small_48",
            c"factor_few_48",
            c"factor_small_64",
            c"factor_small_96",
        ];
        Ok(Self {
            kind: tables.kind,
            small: small.into_iter().map(|name| program.kernel(name)).collect::<Result<_>>()?,
            assemble_panels: program.kernel(c"assemble_panels")?,
            assemble_blocks: program.kernel(c"assemble_blocks")?,
            add_entries: program.kernel(c"add_entries")?,
            factor_diagonal: program.kernel(c"factor_diagonal")?,
            divide_tiles: program.kernel(c"divide_tiles")?.with_large_shared_memory()?,
            update_panels: program.kernel(c"update_panels")?.with_large_shared_memory()?,
            update_blocks: program.kernel(c"update_blocks")?.with_large_shared_memory()?,
            inspect: program.kernel(c"inspect")?,
        })
    }

    /// # Safety
    /// The tiles must be those that the schedule of this plan gave for the task.
    unsafe fn launch<T: Element>(
        &self,
        branch: &Branch<'_>,
        task: Task,
        plan: PlanArgument<T>,
        tiles: Pointer<Tile>,
        blocks: usize,
    ) -> Result<()> {
        // In elements, as `cholesky_panel.cuh` and `tile_product.cuh` state them.
        let divide_shared = 16 * (64 + 48 + 32 + 16) + 16 * TILE;
        let product_shared = 3 * 2 * if size_of::<T>() == 16 { 8 * (TILE + 2) } else { 16 * (TILE + 4) };
        let (kernel, threads, shared) = match task {
            Task::Small { class, panel } => (&self.small[class], SMALL_CLASSES[class].1, panel),
            Task::AssemblePanels => (&self.assemble_panels, 256, 0),
            Task::AssembleBlocks => (&self.assemble_blocks, 256, 0),
            Task::AddEntries => (&self.add_entries, 256, 0),
            Task::FactorDiagonal => (&self.factor_diagonal, 256, 0),
            Task::DivideTiles if self.kind == Kind::Cholesky => (&self.divide_tiles, 256, divide_shared),
            Task::DivideTiles => (&self.divide_tiles, 128, product_shared),
            Task::UpdatePanels { .. } => (&self.update_panels, 128, product_shared),
            Task::UpdateBlocks => (&self.update_blocks, 128, product_shared),
        };
        // The kernels that pivot see both triangles at once. The others take one a row of the grid.
        let groups = if matches!(task, Task::Small { .. } | Task::FactorDiagonal) { 1 } else { self.kind.sides() };
        let grid = Grid { blocks, groups, threads, shared_bytes: shared * size_of::<T>() };
        // SAFETY: the caller's promise, and these are the kernels' parameters.
        unsafe {
            match task {
                Task::UpdatePanels { from, to } => {
                    kernel.launch(branch, grid, &[&plan, &tiles, &(from as i32), &(to as i32)])
                }
                _ => kernel.launch(branch, grid, &[&plan, &tiles]),
            }
        }
    }
}
