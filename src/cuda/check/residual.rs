//! The residual of an answer and its measures, computed on the device.

use std::sync::Arc;

use super::long_rows::{RowPart, RowParts};
use crate::Result;
use crate::backend::MOST_COLUMNS;
use crate::cuda::programs::{WIDE, kernels, solve_program, striding};
use crate::device::{
    Columns, DeviceBuffer, DeviceMatrix, Gpu, Grid, Place, Pointer, Readback, Shape, SparseMatrix, bytes_of,
    get_or_insert,
};
use crate::matrix::{Assembled, Index, Pattern, Transposed};
use crate::numeric::{Element, MEASURES, Measures, Operation, nearly_empty};

/// A row is long, and gets whole blocks, if it would give each of its lanes more entries than this. It is an estimate.
pub const MOST_PER_LANE: usize = 64;

/// A dense, column-major matrix on the device. Mirrors `Vectors` in `kernels/qr/front.cuh` and `Columns` in
/// `kernels/check/measures.cuh`. As a field of another mirrored structure it stands for the first of these.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub struct ColumnsArgument<T> {
    pub data: Pointer<T>,
    pub stride: u64,
}

impl<T: Element> ColumnsArgument<T> {
    pub const NONE: Self = Self { data: Pointer::NULL, stride: 0 };

    pub fn new(buffer: &DeviceBuffer<T>, shape: Shape) -> Self {
        Self { data: buffer.pointer().at(shape.start), stride: shape.stride as u64 }
    }

    /// The columns must be on the device.
    pub fn of(columns: Columns<'_, T>) -> Self {
        let Place::Device(buffer) = columns.data else { unreachable!("columns on the host are staged first") };
        Self::new(buffer, columns.shape)
    }

    /// The parts of the columns from `row` on.
    pub fn at(self, row: usize) -> Self {
        Self { data: self.data.at(row), ..self }
    }

    pub fn column(self, number: usize) -> Pointer<T> {
        self.data.at(number * self.stride as usize)
    }
}

/// Mirrors `Matrix` in `kernels/check/matrix.cuh`.
#[repr(C)]
struct MatrixArgument<T> {
    offsets: Pointer<Index>,
    indices: Pointer<Index>,
    slots: Pointer<Index>,
    values: Pointer<T>,
    row_scale: Pointer<f64>,
    long_rows: Pointer<RowPart>,
    partial: Pointer<()>,
    arrived: Pointer<Index>,
    idle: Pointer<Index>,
    nearly_empty: f64,
    size: Index,
    long_count: Index,
    longest_short: Index,
    lanes: Index,
    conjugate: i32,
    unused: i32,
}

/// The system that an answer is checked against.
#[derive(Clone, Copy)]
pub struct System<T> {
    /// The matrix's values, slot by slot.
    pub values: Pointer<T>,
    /// The scales that equilibrate the rows. Null stands for 1 / √|diagonal entry|.
    pub row_scale: Pointer<f64>,
    pub operation: Operation,
    /// Null, or a flag that cancels the check if it is set by the time the kernel runs.
    pub idle: Pointer<Index>,
    /// Null, or room for the columns of x in whole groups of [`WIDE`]. With it, they share each read of the matrix.
    pub scratch: Pointer<T>,
}

kernels! { struct NarrowKernels { measure_residual } }
kernels! { struct WideKernels { interleave_columns, measure_residuals } }

/// Measures residuals with the uploaded pattern and a solver's own values.
pub struct Checker<T> {
    host: Arc<Assembled<T>>,
    pub matrix: Arc<DeviceMatrix<T>>,
    /// The number of lanes that share a short row.
    lanes: usize,
    long_rows: RowParts,
    /// The transpose's offsets, indices and slots, and its long rows.
    transpose: Option<([DeviceBuffer<Index>; 3], RowParts)>,
    /// Whether those three lists go to the host's memory, because the factors have left no room for them.
    spares_device: bool,
    /// Each is loaded on first use.
    narrow: Option<NarrowKernels>,
    wide: Option<WideKernels>,
    /// The measures of each column, as the upper 32 bits of doubles.
    measures: Readback<[u32; MEASURES]>,
}

/// The number of lanes that should share a row, so that in an average row each has about eight entries.
pub fn lanes_per_row(pattern: &Pattern) -> usize {
    (pattern.entries() / pattern.rows.max(1)).div_ceil(8).next_power_of_two().min(32)
}

/// The number whose upper 32 bits these are. Kernels keep maxima in that form, which integer atomics can raise.
pub fn magnitude_of(bits: u32) -> f64 {
    f64::from_bits(u64::from(bits) << 32)
}

/// The rows with more than `longest_short` entries.
pub fn long_rows(gpu: &Arc<Gpu>, pattern: &Pattern, longest_short: usize) -> Result<DeviceBuffer<Index>> {
    let long = (0..pattern.rows as Index).filter(|&row| pattern.row(row as usize).len() > longest_short);
    DeviceBuffer::from_slice(gpu, &long.collect::<Vec<_>>())
}

impl<T: Element> Checker<T> {
    pub fn new(gpu: &Arc<Gpu>, matrix: &SparseMatrix<T>) -> Result<Self> {
        let lanes = lanes_per_row(&matrix.host().pattern);
        let mut measures = Readback::new(gpu, MOST_COLUMNS)?;
        measures.device.fill_bytes(0)?;
        Ok(Self {
            host: matrix.host().clone(),
            matrix: matrix.on_gpu(gpu)?,
            lanes,
            long_rows: RowParts::new(gpu, &matrix.host().pattern, lanes * MOST_PER_LANE)?,
            transpose: None,
            spares_device: false,
            narrow: None,
            wide: None,
            measures,
        })
    }

    /// The same checker, which reads the pattern of the transpose over the bus if it ever needs that.
    pub fn sparing_device(self) -> Self {
        Self { spares_device: true, ..self }
    }

    pub fn measures(&self) -> Pointer<u32> {
        self.measures.device.pointer().cast()
    }

    fn argument(&mut self, system: System<T>) -> Result<MatrixArgument<T>> {
        let System { values, row_scale, operation, idle, .. } = system;
        let (gpu, size) = (self.measures.device.gpu(), self.host.pattern.rows);
        if operation != Operation::Plain && self.transpose.is_none() {
            let Transposed { pattern, slots } = self.host.transposed()?;
            let copy = if self.spares_device { DeviceBuffer::copy_in_host_memory } else { DeviceBuffer::from_slice };
            let lists = [copy(gpu, &pattern.offsets)?, copy(gpu, &pattern.indices)?, copy(gpu, slots)?];
            self.transpose = Some((lists, RowParts::new(gpu, pattern, self.lanes * MOST_PER_LANE)?));
        }
        let (offsets, indices, slots, long_rows) = match &self.transpose {
            Some(([offsets, indices, slots], long)) if operation != Operation::Plain => {
                (offsets, indices, slots.pointer(), long)
            }
            _ => (&self.matrix.offsets, &self.matrix.indices, Pointer::NULL, &self.long_rows),
        };
        Ok(MatrixArgument {
            offsets: offsets.pointer(),
            indices: indices.pointer(),
            slots,
            values,
            row_scale,
            idle,
            long_rows: long_rows.parts.pointer(),
            partial: long_rows.partial.pointer().cast(),
            arrived: long_rows.arrived.pointer(),
            nearly_empty: nearly_empty::<T>(size),
            size: size as Index,
            long_count: long_rows.parts.len() as Index,
            longest_short: (self.lanes * MOST_PER_LANE) as Index,
            lanes: self.lanes as Index,
            conjugate: (operation == Operation::Adjoint).into(),
            unused: 0,
        })
    }

    /// Queues residual = b − A x and the measures of `count` columns.
    ///
    /// # Safety
    /// The system and the columns must stay valid until the stream has run this.
    pub unsafe fn queue(
        &mut self,
        system: System<T>,
        [b, x, residual]: [ColumnsArgument<T>; 3],
        count: usize,
    ) -> Result<()> {
        let (a, measures, gpu) = (self.argument(system)?, self.measures(), self.measures.device.gpu());
        let short = |lanes: usize| striding(gpu, a.size as usize * lanes).blocks;
        let program = |width| gpu.program(&solve_program(T::PRECISION, width));
        if system.scratch == Pointer::NULL {
            let kernels = get_or_insert(&mut self.narrow, || NarrowKernels::load(&program(1)?))?;
            let grid = Grid { groups: count, ..Grid::new(a.long_count as usize + short(self.lanes), 256) };
            // SAFETY: the caller's promise, and these are the kernel's parameters.
            return unsafe { kernels.measure_residual.launch(&gpu.stream, grid, &[&a, &b, &x, &residual, &measures]) };
        }
        let kernels = get_or_insert(&mut self.wide, || WideKernels::load(&program(WIDE)?))?;
        let (rows, all) = (Grid::new(short(WIDE), 256), Grid::new(a.long_count as usize + short(WIDE), 256));
        let (scratch, count) = (system.scratch, count as Index);
        // SAFETY: the same.
        unsafe {
            kernels.interleave_columns.launch(&gpu.stream, rows, &[&a, &x, &scratch, &count])?;
            kernels.measure_residuals.launch(&gpu.stream, all, &[&a, &b, &scratch, &residual, &count, &measures])
        }
    }

    /// Waits, and gives the measures of each column.
    pub fn read(&mut self, measures: &mut [Measures]) -> Result<()> {
        for (measures, bits) in measures.iter_mut().zip(self.measures.read()?) {
            *measures = Measures::from_array(bits.map(magnitude_of));
        }
        Ok(())
    }

    /// The memory held, the uploaded matrix included.
    pub fn bytes(&self) -> u64 {
        let transpose = self
            .transpose
            .as_ref()
            .map_or(0, |(lists, long_rows)| bytes_of(lists.iter().filter(|_| !self.spares_device)) + long_rows.bytes());
        self.matrix.bytes() + self.long_rows.bytes() + transpose
    }
}
