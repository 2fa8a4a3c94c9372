//! cuSOLVER's sparse QR factorization, `csrqr`.

use std::ptr;

use super::handles::{DeviceCsr, FactorHandles, Outcome, Ptr, routine};
use crate::Result;
use crate::device::driver::Pointer;
use crate::numeric::Element;

type Analysis = unsafe extern "C" fn(Ptr, i32, i32, i32, Ptr, Ptr, Ptr, Ptr) -> Outcome;
type BufferInfo = unsafe extern "C" fn(Ptr, i32, i32, i32, Ptr, Ptr, Ptr, Ptr, Ptr, *mut usize, *mut usize) -> Outcome;
type Setup<T> = unsafe extern "C" fn(Ptr, i32, i32, i32, Ptr, Ptr, Ptr, Ptr, T, Ptr) -> Outcome;
type Factor = unsafe extern "C" fn(Ptr, i32, i32, i32, Ptr, Ptr, Ptr, Ptr) -> Outcome;
type Solve = unsafe extern "C" fn(Ptr, i32, i32, Ptr, Ptr, Ptr, Ptr) -> Outcome;

/// The QR factors of a matrix with at least as many rows as columns, with no reordering of either.
pub struct SparseQr<T> {
    handles: FactorHandles,
    sizes: [i32; 3],
    setup: Setup<T>,
    factor: Factor,
    solve: Solve,
}

impl<T: Element> SparseQr<T> {
    /// Analyses the pattern.
    ///
    /// # Safety
    /// The arrays must hold a valid matrix.
    pub unsafe fn new(a: DeviceCsr<'_, T>) -> Result<Self> {
        let (sizes @ [m, n, entries], [values, offsets, indices]) = (a.sizes(), a.arrays());
        // SAFETY: the caller vouches for the matrix, and these are the routines' types and parameters.
        unsafe {
            let analysis: Analysis = routine::<T, _>("cusolverSpXcsrqrAnalysis")?;
            let buffer_info: BufferInfo = routine::<T, _>("cusolverSp?csrqrBufferInfo")?;
            let mut qr = Self {
                setup: routine::<T, _>("cusolverSp?csrqrSetup")?,
                factor: routine::<T, _>("cusolverSp?csrqrFactor")?,
                solve: routine::<T, _>("cusolverSp?csrqrSolve")?,
                handles: FactorHandles::new::<T>(a.values.gpu(), "Csrqr")?,
                sizes,
            };
            qr.handles.run("cusolverSpXcsrqrAnalysis", |[handle, descriptor, info]| {
                analysis(handle, m, n, entries, descriptor, offsets, indices, info)
            })?;
            qr.handles.allocate("csrqrBufferInfo", |[handle, descriptor, info], [internal, workspace]| {
                buffer_info(handle, m, n, entries, descriptor, values, offsets, indices, info, internal, workspace)
            })?;
            Ok(qr)
        }
    }

    /// Queues the factorization.
    ///
    /// # Safety
    /// The pattern must be the one that was analysed.
    pub unsafe fn factorize(&mut self, a: DeviceCsr<'_, T>) -> Result<()> {
        let ([m, n, entries], [values, offsets, indices], none) = (self.sizes, a.arrays(), ptr::null_mut());
        // SAFETY: the pattern is the one that was analysed, and the workspace has the size that was asked for.
        unsafe {
            self.handles.run("csrqrSetup", |[handle, descriptor, info]| {
                (self.setup)(handle, m, n, entries, descriptor, values, offsets, indices, T::default(), info)
            })?;
            self.handles.run("csrqrFactor", |[handle, _, info]| {
                (self.factor)(handle, m, n, entries, none, none, info, self.handles.workspace())
            })
        }
    }

    /// Whether a diagonal entry of R is at most this large.
    pub fn has_pivot_within(&self, tolerance: f64) -> Result<bool> {
        Ok(self.handles.zero_pivot(tolerance)?.is_some())
    }

    /// Queues the least-squares solve for x. It overwrites b.
    ///
    /// # Safety
    /// The vectors must have the matrix's sizes, and be valid until this has run.
    pub unsafe fn solve(&mut self, b: Pointer<T>, x: Pointer<T>) -> Result<()> {
        let [m, n, _] = self.sizes;
        // SAFETY: the caller keeps both vectors valid, with the matrix's sizes.
        self.handles.run("csrqrSolve", |[handle, _, info]| unsafe {
            (self.solve)(handle, m, n, b.raw(), x.raw(), info, self.handles.workspace())
        })
    }

    pub fn bytes(&self) -> u64 {
        self.handles.bytes()
    }
}
