//! The scaled matrix M of a least-squares problem on the device.

use std::sync::Arc;

use crate::Result;
use crate::backend::qr::{Equilibration, Inspection};
use crate::cuda::check::residual::{MOST_PER_LANE, lanes_per_row, long_rows, magnitude_of};
use crate::cuda::programs::{kernels, qr_program, striding};
use crate::device::{DeviceBuffer, Gpu, Grid, Pointer, Readback, bytes_of};
use crate::matrix::{Index, Pattern};
use crate::numeric::Element;
use crate::symbolic::qr::QrPlan;

/// Mirrors `Lines` in `kernels/qr/lines.cuh`.
#[repr(C)]
struct LinesArgument {
    offsets: Pointer<Index>,
    indices: Pointer<Index>,
    entries: Pointer<Index>,
    long_lines: Pointer<Index>,
    count: Index,
    long_count: Index,
    longest_short: Index,
    lanes: Index,
}

/// Mirrors `Matrix` in `kernels/qr/lines.cuh`.
#[repr(C)]
pub struct MatrixArgument<T> {
    rows: LinesArgument,
    cols: LinesArgument,
    values: Pointer<T>,
    scales: Pointer<f64>,
    norms: Pointer<f64>,
}

/// [`Inspection`] as kernels write it. Mirrors `Inspection` in `kernels/qr/scaling.cuh`.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct RawInspection {
    not_finite: u32,
    largest: u32,
}

/// The pattern of M by lines, which are either its rows or its columns.
pub struct Lines {
    pub offsets: DeviceBuffer<Index>,
    pub indices: DeviceBuffer<Index>,
    long: DeviceBuffer<Index>,
    lanes: usize,
}

impl Lines {
    fn new(gpu: &Arc<Gpu>, pattern: &Pattern) -> Result<Self> {
        let lanes = lanes_per_row(pattern);
        Ok(Self {
            offsets: DeviceBuffer::from_slice(gpu, &pattern.offsets)?,
            indices: DeviceBuffer::from_slice(gpu, &pattern.indices)?,
            long: long_rows(gpu, pattern, lanes * MOST_PER_LANE)?,
            lanes,
        })
    }

    pub fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    /// The grid of a kernel that sums along these lines.
    pub fn grid(&self) -> Grid {
        Grid::new(self.long.len() + striding(self.long.gpu(), self.count() * self.lanes).blocks, 256)
    }

    fn argument(&self, entries: Pointer<Index>) -> LinesArgument {
        LinesArgument {
            offsets: self.offsets.pointer(),
            indices: self.indices.pointer(),
            entries,
            long_lines: self.long.pointer(),
            count: self.count() as Index,
            long_count: self.long.len() as Index,
            longest_short: (self.lanes * MOST_PER_LANE) as Index,
            lanes: self.lanes as Index,
        }
    }
}

kernels! { struct Kernels { take_values, scale_rows, size_columns, scale_columns, scale_entries } }

pub struct Matrix<T> {
    kernels: Kernels,
    pub rows: Lines,
    pub cols: Lines,
    by_column_entries: DeviceBuffer<Index>,
    slots: DeviceBuffer<Index>,
    adjoint: bool,
    pub values: DeviceBuffer<T>,
    /// The scales of the rows and columns, followed by their norms.
    sizes: DeviceBuffer<f64>,
    found: Readback<RawInspection>,
}

impl<T: Element> Matrix<T> {
    /// The plan must have no spare rows.
    pub fn new(gpu: &Arc<Gpu>, plan: &QrPlan) -> Result<Self> {
        Ok(Self {
            kernels: Kernels::load(&gpu.program(&qr_program(T::PRECISION))?)?,
            rows: Lines::new(gpu, &plan.matrix)?,
            cols: Lines::new(gpu, &plan.by_column)?,
            by_column_entries: DeviceBuffer::from_slice(gpu, &plan.by_column_entries)?,
            slots: DeviceBuffer::from_slice(gpu, &plan.slots)?,
            adjoint: plan.form.adjoint,
            values: DeviceBuffer::new(gpu, plan.slots.len())?,
            sizes: DeviceBuffer::new(gpu, 2 * (plan.rows() + plan.cols()))?,
            found: Readback::new(gpu, 1)?,
        })
    }

    pub fn argument(&self) -> MatrixArgument<T> {
        MatrixArgument {
            rows: self.rows.argument(Pointer::NULL),
            cols: self.cols.argument(self.by_column_entries.pointer()),
            values: self.values.pointer(),
            scales: self.sizes.pointer(),
            norms: self.sizes.pointer().at(self.sizes.len() / 2),
        }
    }

    /// Queues taking the caller's values, slot by slot, and finding their scales.
    pub fn measure(&mut self, given: &DeviceBuffer<T>, equilibration: Equilibration) -> Result<()> {
        self.found.device.fill_bytes(0)?;
        let (stream, m, found) = (&self.values.gpu().stream, &self.argument(), &self.found.device.pointer());
        let (kernels, len, equilibration) = (&self.kernels, self.values.len(), &(equilibration as i32));
        let (entries, count) = (Grid::thread_each(len), len as Index);
        let (slots, adjoint) = (&self.slots.pointer(), &i32::from(self.adjoint));
        // SAFETY: these are the kernels' parameters, and the arrays have the sizes of the plan.
        unsafe {
            kernels.take_values.launch(stream, entries, &[m, &given.pointer(), slots, &count, adjoint, found])?;
            kernels.scale_rows.launch(stream, self.rows.grid(), &[m, equilibration])?;
            kernels.size_columns.launch(stream, self.cols.grid(), &[m, found])?;
            kernels.scale_columns.launch(stream, Grid::thread_each(self.cols.count()), &[m, equilibration, found])
        }
    }

    /// Queues scaling the values that were measured, and copying them to their targets.
    ///
    /// # Safety
    /// Unless the arena is null, each entry must have a target within it.
    pub unsafe fn scale_entries(&mut self, targets: Pointer<u64>, arena: Pointer<T>) -> Result<()> {
        let (stream, count) = (&self.values.gpu().stream, self.values.len() as Index);
        let grid = Grid::thread_each(self.values.len());
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { self.kernels.scale_entries.launch(stream, grid, &[&self.argument(), &count, &targets, &arena]) }
    }

    /// Waits, and gives what [`Self::measure`] found.
    pub fn inspection(&mut self) -> Result<Inspection> {
        let RawInspection { not_finite, largest } = self.found.read()?[0];
        let largest = magnitude_of(largest);
        Ok(Inspection { not_finite: (not_finite != 0).then_some(!not_finite as usize), largest })
    }

    pub fn bytes(&self) -> u64 {
        let lines = |lines: &Lines| bytes_of([&lines.offsets, &lines.indices, &lines.long]);
        let maps = lines(&self.rows) + lines(&self.cols) + self.by_column_entries.bytes() + self.slots.bytes();
        maps + self.values.bytes() + self.sizes.bytes()
    }
}
