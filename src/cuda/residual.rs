//! The check of an answer on the device. The `repr(C)` structures mirror `kernels/residual.cuh`.

use std::sync::Arc;

use crate::Result;
use crate::cpu::{Measures, nearly_empty};
use crate::device::{DeviceBuffer, DeviceMatrix, Grid, Kernel, PinnedBuffer, Pointer, Shape};
use crate::matrix::{Element, Index, Pattern};

/// A row that would give each of its lanes more entries than this gets a whole block.
const MOST_PER_LANE: usize = 64;

/// Column-major columns on the device.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ColumnsArgument<T> {
    data: Pointer<T>,
    stride: u64,
}

impl<T: Element> ColumnsArgument<T> {
    pub fn new(buffer: &DeviceBuffer<T>, shape: Shape) -> Self {
        Self { data: buffer.pointer().at(shape.start), stride: shape.stride as u64 }
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct MatrixArgument<T> {
    offsets: Pointer<Index>,
    indices: Pointer<Index>,
    values: Pointer<T>,
    long_rows: Pointer<Index>,
    nearly_empty: f64,
    size: Index,
    long_count: Index,
    longest_short: Index,
    lanes: Index,
}

/// Measures residuals with the uploaded pattern and a solver's own values.
pub struct Checker<T> {
    argument: MatrixArgument<T>,
    matrix: Arc<DeviceMatrix<T>>,
    long_rows: DeviceBuffer<Index>,
    /// The upper halves of the measures' bits, for each column.
    measures: DeviceBuffer<[u32; 7]>,
    readback: PinnedBuffer<[u32; 7]>,
}

impl<T: Element> Checker<T> {
    /// A checker for up to `columns` columns at a time. `values` must outlive it.
    pub fn new(
        pattern: &Pattern,
        matrix: Arc<DeviceMatrix<T>>,
        values: &DeviceBuffer<T>,
        columns: usize,
    ) -> Result<Self> {
        let gpu = values.gpu();
        // About eight entries a lane.
        let lanes = (pattern.entries() / pattern.rows.max(1)).div_ceil(8).next_power_of_two().min(32);
        let longest_short = lanes * MOST_PER_LANE;
        let long = (0..pattern.rows as Index).filter(|&row| pattern.row(row as usize).len() > longest_short);
        let long_rows = DeviceBuffer::from_slice(gpu, &long.collect::<Vec<_>>())?;
        let argument = MatrixArgument {
            offsets: matrix.offsets.pointer(),
            indices: matrix.indices.pointer(),
            values: values.pointer(),
            long_rows: long_rows.pointer(),
            nearly_empty: nearly_empty::<T>(pattern.rows),
            size: pattern.rows as Index,
            long_count: long_rows.len() as Index,
            longest_short: longest_short as Index,
            lanes: lanes as Index,
        };
        let mut measures = DeviceBuffer::new(gpu, columns)?;
        measures.fill_bytes(0)?;
        Ok(Self { argument, matrix, long_rows, measures, readback: PinnedBuffer::new(gpu, columns)? })
    }

    pub fn measures(&self) -> Pointer<u32> {
        self.measures.pointer().cast()
    }

    /// Sets residual = b − A x, waits, and gives the measures of each column.
    ///
    /// # Safety
    /// The columns must be valid, and `kernel` must be `measure_residual` of the width that makes `groups` of them.
    pub unsafe fn measure(
        &mut self,
        (kernel, groups): (&Kernel, usize),
        [b, x, residual]: [ColumnsArgument<T>; 3],
        measures: &mut [Measures],
    ) -> Result<()> {
        let (gpu, a) = (self.measures.gpu(), &self.argument);
        let short = (a.size as usize * a.lanes as usize).div_ceil(256).min(8 * gpu.info.multiprocessors as usize);
        let grid = Grid { groups, ..Grid::new(self.long_rows.len() + short, 256) };
        let count = measures.len() as Index;
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe { kernel.launch(&gpu.stream, grid, &[a, &b, &x, &residual, &count, &self.measures()]) }?;
        for (measures, bits) in measures.iter_mut().zip(self.readback.read(&self.measures)?) {
            *measures = Measures::from_array(bits.map(|upper| f64::from_bits(u64::from(upper) << 32)));
        }
        Ok(())
    }

    /// The memory held, the uploaded matrix included.
    pub fn bytes(&self) -> u64 {
        self.matrix.bytes() + self.long_rows.bytes()
    }
}
