//! `csrchol`.

use std::marker::PhantomData;

use super::{DeviceCsr, FactorHandles, Opaque, Outcome, ZeroPivot, routine};
use crate::Result;
use crate::device::Pointer;
use crate::numeric::Element;

type Analysis = unsafe extern "C" fn(Opaque, i32, i32, Opaque, Opaque, Opaque, Opaque) -> Outcome;
type BufferInfo =
    unsafe extern "C" fn(Opaque, i32, i32, Opaque, Opaque, Opaque, Opaque, Opaque, *mut usize, *mut usize) -> Outcome;
type Factor = unsafe extern "C" fn(Opaque, i32, i32, Opaque, Opaque, Opaque, Opaque, Opaque, Opaque) -> Outcome;
type Solve = unsafe extern "C" fn(Opaque, i32, Opaque, Opaque, Opaque, Opaque) -> Outcome;
type Diagonal = unsafe extern "C" fn(Opaque, Opaque, Opaque) -> Outcome;

/// The Cholesky factor of a matrix. cuSOLVER numbers its columns by a postorder of the elimination tree, which it does
/// not tell, so the matrix must be in one already.
pub struct SparseCholesky<T> {
    handles: FactorHandles,
    size: i32,
    factor: Factor,
    solve: Solve,
    diagonal: Diagonal,
    zero_pivot: ZeroPivot,
    element: PhantomData<T>,
}

impl<T: Element> SparseCholesky<T> {
    /// Analyses the pattern.
    ///
    /// # Safety
    /// The arrays must hold a valid square matrix, with a symmetric pattern and a whole diagonal.
    pub unsafe fn new(a: DeviceCsr<'_, T>) -> Result<Self> {
        let ([size, _, entries], [values, offsets, indices]) = (a.sizes(), a.arrays());
        // SAFETY: the caller's promise, and these are the routines' types and parameters.
        unsafe {
            let analysis: Analysis = routine::<T, _>("cusolverSpXcsrcholAnalysis")?;
            let buffer_info: BufferInfo = routine::<T, _>("cusolverSp?csrcholBufferInfo")?;
            let mut cholesky = Self {
                factor: routine::<T, _>("cusolverSp?csrcholFactor")?,
                solve: routine::<T, _>("cusolverSp?csrcholSolve")?,
                diagonal: routine::<T, _>("cusolverSp?csrcholDiag")?,
                zero_pivot: ZeroPivot::load::<T>("cusolverSp?csrcholZeroPivot")?,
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

    /// Factorizes, and gives the first column whose pivot is not positive. It queues copying L's diagonal, which is real.
    ///
    /// # Safety
    /// The pattern must be the one that was analysed, and `diagonal` must have room until this has run.
    pub unsafe fn factorize(&mut self, a: DeviceCsr<'_, T>, diagonal: Pointer<T>) -> Result<Option<usize>> {
        let ([size, _, entries], [values, offsets, indices]) = (a.sizes(), a.arrays());
        // SAFETY: the caller's promise, and the work space has the size that was asked for.
        unsafe {
            self.handles.run("csrcholFactor", |[handle, descriptor, info]| {
                (self.factor)(
                    handle,
                    size,
                    entries,
                    descriptor,
                    values,
                    offsets,
                    indices,
                    info,
                    self.handles.workspace(),
                )
            })?;
            self.handles.run("csrcholDiag", |[handle, _, info]| (self.diagonal)(handle, info, diagonal.raw()))?;
        }
        // It goes on with the pivot's modulus, and counts such a column from 1, though a small positive one from 0.
        Ok(self.zero_pivot.find(&self.handles, 0.0)?.map(|column| column.saturating_sub(1)))
    }

    /// Queues x = A \ b.
    ///
    /// # Safety
    /// The vectors must have the matrix's size, and be valid until this has run.
    pub unsafe fn solve(&mut self, b: Pointer<T>, x: Pointer<T>) -> Result<()> {
        // SAFETY: the caller's promise.
        self.handles.run("csrcholSolve", |[handle, _, info]| unsafe {
            (self.solve)(handle, self.size, b.raw(), x.raw(), info, self.handles.workspace())
        })
    }

    pub fn bytes(&self) -> u64 {
        self.handles.bytes()
    }
}
