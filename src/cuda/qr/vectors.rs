//! The vectors of the augmented system on the device, and the check of its solution.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::matrix::Matrix;
use crate::Result;
use crate::backend::qr::{FITS, Fit, Problem};
use crate::backend::{MOST_COLUMNS, Pass};
use crate::cuda::check::residual::{ColumnsArgument, magnitude_of};
use crate::cuda::programs::{kernels, qr_program, striding};
use crate::device::{DeviceBuffer, Gpu, Grid, Pointer, Readback, bytes_of};
use crate::matrix::Index;
use crate::numeric::{Element, nearly_empty};

/// Mirrors `System` in `kernels/qr/check.cuh`.
#[repr(C)]
pub struct SystemArgument<T> {
    given: ColumnsArgument<T>,
    solution: ColumnsArgument<T>,
    pub step: ColumnsArgument<T>,
    terms: Pointer<f64>,
    norm_parts: Pointer<f64>,
    fits: Pointer<RawFit>,
    order: Pointer<Index>,
    least_norm: i32,
    conjugate: i32,
}

/// [`Fit`] as kernels write it. Mirrors `Fit` in `kernels/qr/check.cuh`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct RawFit {
    maxima: [u32; FITS],
    norm: f64,
}

kernels! {
    struct Kernels {
        load_system, store_system, check_rows, check_columns, drop_row_rounding, drop_column_rounding, scale_vector,
        start_norm, finish_norm
    }
}

pub struct Vectors<T> {
    kernels: Kernels,
    /// For each right-hand side: its scaled copy, the solution, the refinement step, and the solves' work space.
    memory: Option<DeviceBuffer<T>>,
    /// The rows' denominators in the componentwise error for all right-hand sides, and then the blocks' parts of the
    /// norms.
    reals: Option<DeviceBuffer<f64>>,
    order: DeviceBuffer<Index>,
    fits: Readback<RawFit>,
    rows: usize,
    work: usize,
    /// The most blocks that store a part of one norm.
    parts: usize,
}

impl<T: Element> Vectors<T> {
    /// Vectors for `matrix`, whose columns are in this order, with `work` more elements after each step.
    pub fn new(gpu: &Arc<Gpu>, matrix: &Matrix<T>, order: &[Index], work: usize) -> Result<Self> {
        Ok(Self {
            kernels: Kernels::load(&gpu.program(&qr_program(T::PRECISION))?)?,
            memory: None,
            reals: None,
            order: DeviceBuffer::from_slice(gpu, order)?,
            fits: Readback::new(gpu, MOST_COLUMNS)?,
            rows: matrix.rows.count(),
            work,
            parts: matrix.rows.grid().blocks.max(matrix.cols.grid().blocks),
        })
    }

    fn len(&self) -> usize {
        self.rows + self.order.len()
    }

    /// The vectors for `count` right-hand sides, which stay valid until a call asks for more. It clears their measures.
    pub fn system(&mut self, problem: Problem, count: usize) -> Result<SystemArgument<T>> {
        let (gpu, len) = (self.order.gpu(), self.len());
        let stride = 3 * len + self.work;
        let data = DeviceBuffer::at_least(&mut self.memory, gpu, count * stride)?.pointer();
        let terms = DeviceBuffer::at_least(&mut self.reals, gpu, count * (self.rows + self.parts))?.pointer();
        let given = ColumnsArgument { data, stride: stride as u64 };
        self.fits.device.fill_bytes(0)?;
        Ok(SystemArgument {
            given,
            solution: given.at(len),
            step: given.at(2 * len),
            terms,
            norm_parts: terms.at(count * self.rows),
            fits: self.fits.device.pointer(),
            order: self.order.pointer(),
            least_norm: problem.least_norm.into(),
            conjugate: problem.conjugate.into(),
        })
    }

    /// Solves or refines once, for as many columns as there are `fits`, and waits for their measures. `solve` must
    /// queue replacing each step, which holds a right-hand side, by its solution. Refinement leaves out the
    /// [`ignored`](crate::backend::qr::ignored_shares) shares of the residuals.
    ///
    /// # Safety
    /// The columns must be valid, and have the sizes of the problem.
    pub unsafe fn pass(
        &mut self,
        matrix: &Matrix<T>,
        (problem, pass): (Problem, Pass),
        ignored: [f64; 2],
        [b, x]: [ColumnsArgument<T>; 2],
        fits: &mut [Fit],
        solve: impl FnOnce(&SystemArgument<T>) -> Result<()>,
    ) -> Result<()> {
        let (system, m) = (&self.system(problem, fits.len())?, &matrix.argument());
        let (kernels, gpu, each) = (&self.kernels, self.order.gpu(), |grid: Grid| Grid { groups: fits.len(), ..grid });
        let (places, rows, cols) =
            (each(striding(gpu, self.len())), each(matrix.rows.grid()), each(matrix.cols.grid()));
        let parts = if problem.least_norm { cols.blocks } else { rows.blocks } as Index;
        // SAFETY: the caller's promise, and these are the kernels' parameters.
        unsafe {
            kernels.load_system.launch(&gpu.stream, places, &[m, system, &b, &i32::from(pass == Pass::Refine)])?;
            if pass == Pass::Refine {
                kernels.drop_row_rounding.launch(&gpu.stream, rows, &[m, system, &ignored[0]])?;
                kernels.drop_column_rounding.launch(&gpu.stream, cols, &[m, system, &ignored[1]])?;
            }
            solve(system)?;
            kernels.store_system.launch(&gpu.stream, places, &[m, system, &x])?;
            if pass != Pass::Unchecked {
                let (threshold, last) = (nearly_empty::<T>(self.order.len()), i32::from(problem.last));
                kernels.check_rows.launch(&gpu.stream, rows, &[m, system, &threshold, &last])?;
                kernels.check_columns.launch(&gpu.stream, cols, &[m, system])?;
                let one_block = each(Grid::new(1, 256));
                kernels.finish_norm.launch(&gpu.stream, one_block, &[&system.norm_parts, &parts, &system.fits])?;
            }
        }
        for (fit, raw) in fits.iter_mut().zip(self.fits.read()?) {
            *fit = Fit::new(raw.maxima.map(magnitude_of), raw.norm);
        }
        Ok(())
    }

    /// Queues to = factor × from.
    ///
    /// # Safety
    /// Both must hold `len` elements until it has run.
    pub unsafe fn scale(&self, to: Pointer<T>, from: Pointer<T>, len: usize, factor: f64) -> Result<()> {
        let gpu = self.order.gpu();
        // SAFETY: the caller's promise, and these are the kernel's parameters.
        unsafe {
            self.kernels.scale_vector.launch(&gpu.stream, striding(gpu, len), &[&to, &from, &(len as Index), &factor])
        }
    }

    /// Waits for the norm of the columns' part of the first step.
    ///
    /// # Safety
    /// The system must be the one that [`Self::system`] gave last.
    pub unsafe fn norm(&mut self, system: &SystemArgument<T>) -> Result<f64> {
        let (gpu, len, parts) = (self.order.gpu(), self.order.len(), &system.norm_parts);
        let (kernels, stream, grid) = (&self.kernels, &gpu.stream, striding(gpu, len));
        // SAFETY: the caller's system is valid, these are the kernels' parameters, and `norm_parts` was sized for the
        // columns' grid, which has at least as many blocks as this one.
        unsafe {
            kernels.start_norm.launch(stream, grid, &[&system.step.data.at(self.rows), &(len as Index), parts])?;
            kernels.finish_norm.launch(stream, Grid::new(1, 256), &[parts, &(grid.blocks as Index), &system.fits])?;
        }
        Ok(self.fits.read()?[0].norm)
    }

    pub fn bytes(&self) -> u64 {
        self.order.bytes() + bytes_of(&self.memory) + bytes_of(&self.reals)
    }
}
