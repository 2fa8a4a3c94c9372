//! cuSOLVER's sparse QR in the place of our fronts.
//!
//! It gives the x of a least-squares problem and nothing else: neither products with Q nor solves with R. So the
//! residual r is what x leaves of b, and a step of refinement takes out of r whatever M can still explain.

use std::sync::Arc;

use crate::Result;
use crate::cuda::programs::qr_program;
use crate::cuda::qr::matrix::Matrix;
use crate::cuda::qr::vectors::SystemArgument;
use crate::device::{DeviceCsr, Gpu, Grid, Kernel, Pointer, SparseQr};
use crate::numeric::Element;

pub struct CusolverFactors<T> {
    pub factors: SparseQr<T>,
    restore_residual: Kernel,
    update_residual: Kernel,
}

fn arrays<T: Element>(matrix: &Matrix<T>) -> DeviceCsr<'_, T> {
    DeviceCsr {
        cols: matrix.cols.count(),
        offsets: &matrix.rows.offsets,
        indices: &matrix.rows.indices,
        values: &matrix.values,
    }
}

impl<T: Element> CusolverFactors<T> {
    /// The matrix must have an entry in every column, and at least as many rows.
    pub fn new(gpu: &Arc<Gpu>, matrix: &Matrix<T>) -> Result<Self> {
        let program = gpu.program(&qr_program(T::PRECISION))?;
        let (restore_residual, update_residual) =
            (program.kernel(c"restore_residual")?, program.kernel(c"update_residual")?);
        // SAFETY: a plan's matrix is valid CSR with ascending rows.
        Ok(Self { factors: unsafe { SparseQr::new(arrays(matrix)) }?, restore_residual, update_residual })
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
        // SAFETY: the caller's promise, and these are the kernels' parameters.
        unsafe {
            self.restore_residual.launch(
                stream,
                Grid { groups: count, ..Grid::new(rows.div_ceil(256), 256) },
                &[m, system, &copies],
            )?;
            (0..count).try_for_each(|k| self.factors.solve(copies.vector(k), system.step.vector(k).at(rows)))?;
            self.update_residual.launch(stream, Grid { groups: count, ..matrix.rows.grid() }, &[m, system])
        }
    }
}
