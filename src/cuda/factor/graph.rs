//! The launches of a factorization, recorded once as a CUDA graph and replayed for each set of values.

use std::any::Any;

use bytemuck::{Pod, Zeroable};

use super::launcher::Launcher;
use super::parts::{Parts, flops_between_reports};
use super::schedule::{FactorSchedule, Step, Update};
use crate::Result;
use crate::backend::{Findings, PivotProduct};
use crate::cuda::Tuning;
use crate::cuda::programs::{delaying_program, factor_program, kernels};
use crate::cuda::tables::{PlanArgument, Tables};
use crate::device::{Blas, Branch, DeviceBuffer, Gpu, Graph, Grid, Pointer, Readback, Strided};
use crate::matrix::{Index, NONE};
use crate::numeric::Element;
use crate::progress::Monitor;
use crate::symbolic::{Front, Plan};

/// The workspace of each branch that calls cuBLAS: the size that its manual advises from Hopper on, and before.
pub const WORKSPACE_BYTES: usize = 32 << 20;
const OLDER_WORKSPACE_BYTES: usize = 4 << 20;

/// The pivots that one block multiplies, and the most blocks. The host multiplies the blocks' products.
const PIVOTS_PER_BLOCK: usize = 2048;
const MOST_PRODUCT_BLOCKS: usize = 256;

/// [`Findings`] as kernels write them. Mirrors `Findings` in `kernels/common/findings.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct RawFindings {
    weakest: u64,
    not_finite: Index,
    not_symmetric: Index,
    breakdown: Index,
    inexact: Index,
    imprecise: Index,
    replaced: Index,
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
            replaced: raw.replaced.wrapping_add(1) as usize,
            ..Self::default()
        }
    }
}

/// What adds a step to a graph. Its type is erased, so that recording is compiled only once.
type Issue<'a> = &'a dyn Fn(&Step, usize, &Branch<'_>) -> Result<()>;

fn workspace_bytes(gpu: &Gpu) -> usize {
    if gpu.info.capability >= (9, 0) { WORKSPACE_BYTES } else { OLDER_WORKSPACE_BYTES }
}

/// A recorded factorization, and the findings of its last run.
///
/// Fields drop in the order written, so the graph goes before the kernels and memory that it refers to.
pub struct Factors {
    graph: Option<Parts>,
    launcher: Launcher,
    kernels: Kernels,
    workspaces: DeviceBuffer<u8>,
    findings: Readback<RawFindings>,
    products: Readback<PivotProduct>,
    pub without_cublas: bool,
}

impl Factors {
    /// Records the factorization of `tables`, which must outlive the result.
    pub fn new<T: Element>(
        plan: &Plan,
        schedule: &FactorSchedule,
        tables: &Tables<T>,
        tuning: &Tuning,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (mut factors, argument) = (Self::unrecorded(plan, schedule, tables)?, tables.argument());
        let flops = |level: usize| {
            let fronts = &plan.fronts[plan.levels[level].fronts.clone()];
            fronts.iter().map(Front::flops).sum::<f64>() * tables.kind.sides() as f64
        };
        let issue: Issue<'_> = &|step, number, branch| factors.issue(argument, step, number, branch);
        // A progress callback can run only between launches.
        let between_reports =
            if monitor.is_set() { flops_between_reports(tables.gpu(), tuning) } else { f64::INFINITY };
        let cut = |(level, stage): (usize, &Vec<Vec<Step>>)| {
            let pieces = (flops(level) / between_reports).ceil() as usize;
            stage.iter().map(|steps| steps.iter().flat_map(|step| step.cut(pieces)).collect()).collect()
        };
        let stages: Vec<_> = schedule.stages.iter().enumerate().map(cut).collect();
        factors.graph =
            Some(Parts::record(tables.gpu(), &stages, &flops as &dyn Fn(usize) -> f64, (tuning, monitor), issue)?);
        Ok(factors)
    }

    /// As [`Self::new`], for an owner that [records](Self::record) and runs the stages itself.
    pub fn unrecorded<T: Element>(plan: &Plan, schedule: &FactorSchedule, tables: &Tables<T>) -> Result<Self> {
        let gpu = tables.gpu();
        let program = gpu.program(&match plan.slack {
            Some(_) => delaying_program(T::PRECISION, tables.kind),
            None => factor_program(T::PRECISION, tables.kind),
        })?;
        let workspaces = DeviceBuffer::new(gpu, schedule.library_branches() * workspace_bytes(gpu))?;
        if workspaces.len() > 0 {
            // Making the handle allocates, which a capture forbids.
            gpu.with_blas(|_| Ok(()))?;
        }
        Ok(Self {
            graph: None,
            launcher: Launcher::new(gpu, &program, schedule, tables.kind, size_of::<T>())?,
            kernels: Kernels::load(&program)?,
            workspaces,
            findings: Readback::new(gpu, 1)?,
            products: Readback::new(gpu, plan.size().div_ceil(PIVOTS_PER_BLOCK).clamp(1, MOST_PRODUCT_BLOCKS))?,
            without_cublas: schedule.without_cublas,
        })
    }

    /// Records some of the schedule's stages, whose fronts lie in the arena that `argument` gives.
    pub fn record<T: Element>(
        &self,
        stages: &[Vec<Vec<Step>>],
        argument: PlanArgument<T>,
        overlap: bool,
    ) -> Result<Graph> {
        let issue: Issue<'_> = &|step, number, branch| self.issue(argument, step, number, branch);
        Graph::record(self.workspaces.gpu(), stages, overlap, issue)
    }

    /// Adds a step to the branch with this number.
    fn issue<T: Element>(
        &self,
        argument: PlanArgument<T>,
        step: &Step,
        number: usize,
        branch: &Branch<'_>,
    ) -> Result<()> {
        let gpu = self.workspaces.gpu();
        match step {
            // SAFETY: the schedule's steps lie within the plan's fronts, and so within the arena.
            Step::Small { class, panel, fronts } => unsafe {
                self.launcher.small(branch, &argument, (*class, *panel), fronts)
            },
            // SAFETY: the same.
            Step::Large(large) => unsafe { self.launcher.large(branch, &argument, large, self.findings()) },
            Step::Library(update) => branch.capture(|stream| {
                // SAFETY: so do its updates. The workspace lives as long as the graph, and only this branch uses its part.
                gpu.with_blas(|blas| unsafe {
                    let bytes = workspace_bytes(gpu);
                    blas.direct(stream, self.workspaces.pointer().at(number * bytes), bytes)?;
                    update_by_library(blas, argument.arena, update)
                })
            }),
        }
    }

    pub fn findings(&self) -> Pointer<RawFindings> {
        self.findings.device.pointer()
    }

    pub fn clear_findings(&mut self) -> Result<()> {
        self.findings.device.fill_bytes(0xff)
    }

    /// Queues resetting what the stages count in. An owner that runs them itself must do this before each factorization.
    pub fn rewind(&self) -> Result<()> {
        self.launcher.clear_counters()
    }

    /// Queues factorizing the values in the tables, which must be those given to `new`.
    pub fn run<T>(&self, _: &Tables<T>) -> Result<()> {
        self.rewind()?;
        // SAFETY: the graph uses only the tables and this structure.
        self.graph.iter().try_for_each(|graph| unsafe { graph.launch() })
    }

    /// Queues inspecting the values and the pivots, which adds to the findings. Mirror entries that differ by more than
    /// `rounding` make the symmetry inexact, and by more than `allowed` make the matrix unsymmetric.
    pub fn inspect<T: Element>(&self, tables: &Tables<T>, [rounding, allowed]: [f64; 2]) -> Result<()> {
        let (size, mut unscaled) = (tables.vectors.pivots, tables.argument());
        unscaled.values = tables.values.pointer();
        let (stream, grid) = (&tables.gpu().stream, Grid::new(size.div_ceil(64), 256));
        let (kernels, findings, slots) = (&self.kernels, self.findings(), tables.values.len());
        let (size, untorn) = (size as Index, tables.untorn() as Index);
        // SAFETY: these are the kernels' parameters, and they read only the tables and write only the findings.
        unsafe {
            if tables.tiers.is_some() {
                let arguments: [&dyn Any; 3] = [&unscaled.values, &(slots as Index), &findings];
                kernels.inspect_slots.launch(stream, Grid::thread_each(slots), &arguments)?;
            }
            kernels.inspect.launch(stream, grid, &[&unscaled, &size, &untorn, &rounding, &allowed, &findings])
        }
    }

    /// Waits, and gives the findings.
    pub fn read_findings(&mut self) -> Result<Findings> {
        Ok(self.findings.read()?[0].into())
    }

    /// Multiplies the pivots of the last run on the device, and waits for the result.
    pub fn pivot_product<T: Element>(&mut self, tables: &Tables<T>) -> Result<PivotProduct> {
        let [rows, cols] = tables.scale_pointers();
        let (plan, size, to) = (tables.argument(), tables.vectors.pivots as Index, self.products.device.pointer());
        let scaled = tables.scaled.as_ref().map_or(0, |_| tables.vectors.unknowns as Index);
        let (kernel, grid) = (&self.kernels.multiply_pivots, Grid::new(self.products.device.len(), 256));
        // SAFETY: these are the kernel's parameters, and it reads only the tables and writes a product for each block.
        unsafe { kernel.launch(&tables.gpu().stream, grid, &[&plan, &size, &rows, &cols, &scaled, &to]) }?;
        Ok(self.products.read()?.iter().copied().fold(PivotProduct::EMPTY, PivotProduct::times))
    }

    pub fn bytes(&self) -> u64 {
        self.launcher.bytes() + self.workspaces.bytes()
    }
}

/// Queues an update on cuBLAS.
///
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

kernels! { struct Kernels { inspect, inspect_slots, multiply_pivots } }
