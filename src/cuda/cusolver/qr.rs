//! cuSOLVER's sparse QR in the place of our fronts.
//!
//! It gives the x of a least-squares problem and nothing else: neither products with Q nor solves with R. So the
//! residual r is what x leaves of b, and a step of refinement takes out of r whatever M can still explain.

use std::sync::Arc;

use crate::Result;
use crate::cuda::programs::{kernels, qr_program};
use crate::cuda::qr::matrix::Matrix;
use crate::cuda::qr::vectors::SystemArgument;
use crate::device::{DeviceCsr, Gpu, Grid, Pointer, SparseQr};
use crate::numeric::Element;

kernels! { struct Kernels { restore_residual, update_residual } }

pub struct CusolverFactors<T> {
    pub factors: SparseQr<T>,
    kernels: Kernels,
}

fn arrays<T: Element>(matrix: &Matrix<T>) -> DeviceCsr<'_, T> {
    let Matrix { rows, cols, values, .. } = matrix;
    DeviceCsr { cols: cols.count(), offsets: &rows.offsets, indices: &rows.indices, values }
}

impl<T: Element> CusolverFactors<T> {
    /// The matrix must have an entry in every column, and at least as many rows.
    pub fn new(gpu: &Arc<Gpu>, matrix: &Matrix<T>) -> Result<Self> {
        let kernels = Kernels::load(&gpu.program(&qr_program(T::PRECISION))?)?;
        // SAFETY: a plan's matrix is valid CSR with ascending rows.
        Ok(Self { factors: unsafe { SparseQr::new(arrays(matrix)) }?, kernels })
    }

    /// Queues factorizing the matrix that this was made for, whose entries are yet to be scaled.
    pub fn factorize(&mut self, matrix: &mut Matrix<T>) -> Result<()> {
        // SAFETY: there is no arena, and the pattern is the one that was analysed.
        unsafe {
            matrix.scale_entries(Pointer::NULL, Pointer::NULL)?;
            self.factors.factorize(arrays(matrix))
        }
    }

    /// Queues turning `count` steps into their solutions.
    ///
    /// # Safety
    /// The system must be valid until that has run, with room for a copy of the rows after each step.
    pub unsafe fn solve(&mut self, matrix: &Matrix<T>, system: &SystemArgument<T>, count: usize) -> Result<()> {
        let (stream, rows, cols) = (&matrix.values.gpu().stream, matrix.rows.count(), matrix.cols.count());
        let (m, copies) = (&matrix.argument(), system.step.at(rows + cols));
        let each_row = Grid { groups: count, ..Grid::thread_each(rows) };
        // SAFETY: the caller's promise, and these are the kernels' parameters.
        unsafe {
            self.kernels.restore_residual.launch(stream, each_row, &[m, system, &copies])?;
            (0..count).try_for_each(|k| self.factors.solve(copies.column(k), system.step.column(k).at(rows)))?;
            self.kernels.update_residual.launch(stream, Grid { groups: count, ..matrix.rows.grid() }, &[m, system])
        }
    }
}
