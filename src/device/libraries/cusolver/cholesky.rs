//! cuSOLVER's sparse Cholesky factorization, `csrchol`.

use std::marker::PhantomData;

use super::handles::{DeviceCsr, FactorHandles, Outcome, Ptr, routine};
use crate::Result;
use crate::device::driver::Pointer;
use crate::numeric::Element;

type Analysis = unsafe extern "C" fn(Ptr, i32, i32, Ptr, Ptr, Ptr, Ptr) -> Outcome;
type BufferInfo = unsafe extern "C" fn(Ptr, i32, i32, Ptr, Ptr, Ptr, Ptr, Ptr, *mut usize, *mut usize) -> Outcome;
type Factor = unsafe extern "C" fn(Ptr, i32, i32, Ptr, Ptr, Ptr, Ptr, Ptr, Ptr) -> Outcome;
type Solve = unsafe extern "C" fn(Ptr, i32, Ptr, Ptr, Ptr, Ptr) -> Outcome;
type Diagonal = unsafe extern "C" fn(Ptr, Ptr, Ptr) -> Outcome;

/// The Cholesky factor of a matrix. cuSOLVER numbers its columns by a postorder of the elimination tree, which it does
/// not report, so the matrix must be postordered already.
pub struct SparseCholesky<T> {
    handles: FactorHandles,
    size: i32,
    factor: Factor,
    solve: Solve,
    diagonal: Diagonal,
    element: PhantomData<T>,
}

impl<T: Element> SparseCholesky<T> {
    /// Analyses the pattern.
    ///
    /// # Safety
    /// The arrays must hold a valid square matrix, with a symmetric pattern and a whole diagonal.
    pub unsafe fn new(a: DeviceCsr<'_, T>) -> Result<Self> {
        let ([size, _, entries], [values, offsets, indices]) = (a.sizes(), a.arrays());
        // SAFETY: the caller vouches for the matrix, and these are the routines' types and parameters.
        unsafe {
            let analysis: Analysis = routine::<T, _>("cusolverSpXcsrcholAnalysis")?;
            let buffer_info: BufferInfo = routine::<T, _>("cusolverSp?csrcholBufferInfo")?;
            let mut cholesky = Self {
                factor: routine::<T, _>("cusolverSp?csrcholFactor")?,
                solve: routine::<T, _>("cusolverSp?csrcholSolve")?,
                diagonal: routine::<T, _>("cusolverSp?csrcholDiag")?,
                handles: FactorHandles::new::<T>(a.values.gpu(), "Csrchol")?,
                size,
                element: PhantomData,
            };
            cholesky.handles.run("cusolverSpXcsrcholAnalysis", |[handle, descriptor, info]| {
                analysis(handle, size, entries, descriptor, offsets, indices, info)
            })?;
            cholesky.handles.allocate("csrcholBufferInfo", |[handle, descriptor, info], [internal, workspace]| {
                buffer_info(handle, size, entries, descriptor, values, offsets, indices, info, internal, workspace)
            })?;
            Ok(cholesky)
        }
    }

    /// Factorizes, and gives the first column whose pivot is not positive. It also queues a copy of L's diagonal, which
    /// is real, into `diagonal`.
    ///
    /// # Safety
    /// The pattern must be the one that was analysed, and `diagonal` must hold the matrix's size in elements until this
    /// has run.
    pub unsafe fn factorize(&mut self, a: DeviceCsr<'_, T>, diagonal: Pointer<T>) -> Result<Option<usize>> {
        let ([size, _, entries], [values, offsets, indices]) = (a.sizes(), a.arrays());
        let workspace = self.handles.workspace();
        // SAFETY: the pattern is the one that was analysed, and the workspace has the size that was asked for.
        unsafe {
            self.handles.run("csrcholFactor", |[handle, descriptor, info]| {
                (self.factor)(handle, size, entries, descriptor, values, offsets, indices, info, workspace)
            })?;
            self.handles.run("csrcholDiag", |[handle, _, info]| (self.diagonal)(handle, info, diagonal.raw()))?;
        }
        // cuSOLVER goes on past a pivot that is not positive, with its modulus. It counts the column of such a pivot
        // from 1, although it counts the column of a small positive pivot from 0.
        Ok(self.handles.zero_pivot(0.0)?.map(|column| column.saturating_sub(1)))
    }

    /// Queues x = A \ b.
    ///
    /// # Safety
    /// The vectors must have the matrix's size, and be valid until this has run.
    pub unsafe fn solve(&mut self, b: Pointer<T>, x: Pointer<T>) -> Result<()> {
        // SAFETY: the caller keeps both vectors valid, with the matrix's sizes.
        self.handles.run("csrcholSolve", |[handle, _, info]| unsafe {
            (self.solve)(handle, self.size, b.raw(), x.raw(), info, self.handles.workspace())
        })
    }

    pub fn bytes(&self) -> u64 {
        self.handles.bytes()
    }
}
