//! Batches on a GPU: many instances, which are sets of values for one pattern, factorized with one sequence of pivots.
//!
//! Each instance has a tape, the array of all the numbers that the straight-line programs of [`crate::backend::batch`]
//! read and write. A block runs those programs on the interleaved tapes of one group of instances.

use std::{ops::Range, sync::Arc};

use super::check::residual::{ColumnsArgument, long_rows};
use super::programs::batch_program;
use crate::Result;
use crate::backend::batch::{GROUP, Limits, Program, Steps, Task, Verdict};
use crate::device::{
    DeviceBuffer, DeviceGather, DeviceMatrix, GatherArgument, Gpu, Grid, Kernel, Pointer, Shape, SparseMatrix, bytes_of,
};
use crate::matrix::Index;
use crate::numeric::{Element, nearly_empty};

/// The threads in a block. It must equal `BATCH_THREADS` in `kernels/batch/replay.cuh`.
const THREADS: usize = 512;

/// In the residual, a row with more entries than this is shared by all the threads of an instance. It is an estimate.
const LONGEST_SHORT: usize = 128;

/// Mirrors `Batch` in `kernels/batch/replay.cuh`.
#[repr(C)]
struct BatchArgument<T> {
    tapes: Pointer<T>,
    members: Pointer<Index>,
    count: Index,
    rows: Index,
    slots: Index,
    unused: Index,
}

/// Where the instances' values come from. Mirrors `Source` in `kernels/batch/factorize.cuh`.
#[repr(C)]
struct SourceArgument<T> {
    data: Pointer<T>,
    /// The distances between groups, between the instances of a group, and between the entries of an instance.
    group_stride: u64,
    lane_stride: u64,
    step: u64,
    gather: GatherArgument,
}

/// Mirrors `Steps` in `kernels/batch/replay.cuh`.
#[repr(C)]
struct StepsArgument {
    levels: Pointer<Index>,
    tasks: Pointer<Task>,
    terms: Pointer<[Index; 2]>,
    level_count: u64,
}

/// Mirrors `Rows` in `kernels/batch/residual.cuh`.
#[repr(C)]
struct RowsArgument {
    offsets: Pointer<Index>,
    indices: Pointer<Index>,
    long_rows: Pointer<Index>,
    scale: Pointer<f64>,
    nearly_empty: f64,
    size: Index,
    long_count: Index,
    longest_short: Index,
    unused: Index,
}

struct DeviceSteps {
    levels: DeviceBuffer<Index>,
    tasks: DeviceBuffer<Task>,
    terms: DeviceBuffer<[Index; 2]>,
}

impl DeviceSteps {
    fn new(gpu: &Arc<Gpu>, steps: &Steps) -> Result<Self> {
        Ok(Self {
            levels: DeviceBuffer::from_slice(gpu, &steps.levels)?,
            tasks: DeviceBuffer::from_slice(gpu, &steps.tasks)?,
            terms: DeviceBuffer::from_slice(gpu, &steps.terms)?,
        })
    }

    fn argument(&self) -> StepsArgument {
        let (levels, tasks, terms) = (self.levels.pointer(), self.tasks.pointer(), self.terms.pointer());
        StepsArgument { levels, tasks, terms, level_count: self.levels.len() as u64 - 1 }
    }

    fn bytes(&self) -> u64 {
        self.levels.bytes() + self.tasks.bytes() + self.terms.bytes()
    }
}

/// The interleaved tapes of some instances, and the programs that factorize and solve on them.
pub struct Replay<T> {
    /// The kernel that factorizes and the one that solves. `steps` has their programs in the same order.
    kernels: [Kernel; 2],
    steps: [DeviceSteps; 2],
    matrix: Arc<DeviceMatrix<T>>,
    gather: Option<DeviceGather>,
    long_rows: DeviceBuffer<Index>,
    row_scale: DeviceBuffer<f64>,
    tapes: Option<DeviceBuffer<T>>,
    members: Option<DeviceBuffer<Index>>,
    /// Whether the tapes hold the instances listed in `members`, and not all instances in order.
    by_members: bool,
    count: usize,
    verdicts: (Option<DeviceBuffer<Verdict>>, Vec<Verdict>),
    rows: usize,
    gpu: Arc<Gpu>,
}

impl<T: Element> Replay<T> {
    pub fn new(gpu: &Arc<Gpu>, program: &Program, matrix: &SparseMatrix<T>) -> Result<Self> {
        let kernels = gpu.program(&batch_program(T::PRECISION))?;
        Ok(Self {
            kernels: [kernels.kernel(c"batch_factorize")?, kernels.kernel(c"batch_solve")?],
            steps: [DeviceSteps::new(gpu, &program.factorize)?, DeviceSteps::new(gpu, &program.solve)?],
            matrix: matrix.on_gpu(gpu)?,
            gather: matrix.host().gather.as_ref().map(|map| DeviceGather::new(gpu, map)).transpose()?,
            long_rows: long_rows(gpu, &matrix.host().pattern, LONGEST_SHORT)?,
            row_scale: DeviceBuffer::from_slice(gpu, &program.row_scale)?,
            tapes: None,
            members: None,
            by_members: false,
            count: 0,
            verdicts: (None, Vec::new()),
            rows: program.rows,
            gpu: gpu.clone(),
        })
    }

    /// Factorizes an instance for each column of `values`, whose entries are in the caller's order, and waits. The
    /// shape must have been checked against the buffer.
    pub fn factorize(&mut self, values: &DeviceBuffer<T>, shape: Shape) -> Result<()> {
        let gather = self.gather.as_ref().map_or(GatherArgument::IDENTITY, DeviceGather::argument);
        let (data, lane_stride) = (values.pointer().at(shape.start), shape.stride as u64);
        let group_stride = lane_stride.wrapping_mul(GROUP as u64);
        self.by_members = false;
        self.factorize_from(SourceArgument { data, group_stride, lane_stride, step: 1, gather }, shape.cols)
    }

    /// Factorizes the listed instances, with their values taken from the tapes of `all`, which holds every instance,
    /// and waits.
    pub fn factorize_members(&mut self, all: &Self, members: &[Index]) -> Result<()> {
        DeviceBuffer::at_least(&mut self.members, &self.gpu, members.len())?.write_at(0, members)?;
        let [group_stride, lane_stride, step] = [all.rows * GROUP, 1, GROUP].map(|stride| stride as u64);
        let (data, gather) = (all.batch().tapes, GatherArgument::IDENTITY);
        self.by_members = true;
        self.factorize_from(SourceArgument { data, group_stride, lane_stride, step, gather }, members.len())
    }

    fn factorize_from(&mut self, source: SourceArgument<T>, count: usize) -> Result<()> {
        self.count = 0;
        DeviceBuffer::at_least(&mut self.tapes, &self.gpu, count.next_multiple_of(GROUP) * self.rows)?;
        self.count = count;
        // SAFETY: these are the kernel's parameters, the source holds every member, and the tapes cover whole groups.
        unsafe {
            self.kernels[0].launch(&self.gpu.stream, self.grid(), &[&self.batch(), &source, &self.steps[0].argument()])
        }?;
        self.gpu.stream.synchronize()
    }

    /// Calls `visit` with the place and the values, slot by slot, of each tape in this range.
    pub fn each_instance(&self, places: Range<usize>, mut visit: impl FnMut(usize, &[T])) -> Result<()> {
        let (mut group, mut slots) = (vec![T::default(); self.matrix.values.len() * GROUP], Vec::new());
        for place in places.clone() {
            let lane = place % GROUP;
            if lane == 0 || place == places.start {
                self.tapes.iter().try_for_each(|tapes| tapes.read_at((place - lane) * self.rows, &mut group))?;
            }
            slots.clear();
            slots.extend(group.iter().skip(lane).step_by(GROUP));
            visit(place, &slots);
        }
        Ok(())
    }

    /// Solves for the columns of b and x that belong to the tapes' instances, waits, and gives each instance's errors.
    /// The shapes must have been checked against the buffers.
    pub fn solve(
        &mut self,
        b: (&DeviceBuffer<T>, Shape),
        x: (&mut DeviceBuffer<T>, Shape),
        limits: Limits,
    ) -> Result<&[Verdict]> {
        let (batch, steps, grid) = (self.batch(), self.steps[1].argument(), self.grid());
        let rows = RowsArgument {
            offsets: self.matrix.offsets.pointer(),
            indices: self.matrix.indices.pointer(),
            long_rows: self.long_rows.pointer(),
            scale: self.row_scale.pointer(),
            nearly_empty: nearly_empty::<T>(self.row_scale.len()),
            size: self.row_scale.len() as Index,
            long_count: self.long_rows.len() as Index,
            longest_short: LONGEST_SHORT as Index,
            unused: 0,
        };
        let (b, x) = (ColumnsArgument::new(b.0, b.1), ColumnsArgument::new(x.0, x.1));
        let verdicts = DeviceBuffer::at_least(&mut self.verdicts.0, &self.gpu, self.count)?;
        let (stream, results) = (&self.gpu.stream, verdicts.pointer());
        // SAFETY: these are the kernel's parameters, and the views hold `limits.each` columns for every instance.
        unsafe { self.kernels[1].launch(stream, grid, &[&batch, &steps, &rows, &b, &x, &limits, &results]) }?;
        self.verdicts.1.resize(self.count, bytemuck::Zeroable::zeroed());
        verdicts.read_at(0, &mut self.verdicts.1)?;
        Ok(&self.verdicts.1)
    }

    pub fn bytes(&self) -> u64 {
        self.steps[0].bytes() + self.steps[1].bytes() + bytes_of(&self.tapes)
    }

    fn grid(&self) -> Grid {
        Grid::new(self.count.div_ceil(GROUP), THREADS)
    }

    fn batch(&self) -> BatchArgument<T> {
        BatchArgument {
            tapes: self.tapes.as_ref().map_or(Pointer::NULL, DeviceBuffer::pointer),
            members: self.members.as_ref().filter(|_| self.by_members).map_or(Pointer::NULL, DeviceBuffer::pointer),
            count: self.count as Index,
            unused: 0,
            rows: self.rows as Index,
            slots: self.matrix.values.len() as Index,
        }
    }
}
