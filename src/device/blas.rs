//! The cuBLAS routines that update large fronts.

use std::ptr;

use super::call::{call, cublas};
use super::handle::Owned;
use super::{Pointer, Stream};
use crate::Result;
use crate::numeric::{Element, Precision};

use cublas::cublasOperation_t::{CUBLAS_OP_C as ADJOINT, CUBLAS_OP_N as PLAIN};

/// A column-major matrix on the device.
#[derive(Debug, Clone, Copy)]
pub struct Strided<T> {
    pub start: Pointer<T>,
    pub stride: usize,
}

/// An element aligned as the libraries' complex types are.
#[repr(align(16))]
pub(super) struct Scalar<T>(T);

impl<T: Element> Scalar<T> {
    /// A real number, which can be read as a `T` or as its real type.
    pub fn real(value: f64) -> Self {
        Self(T::from_complex(value.into()))
    }

    pub fn raw<U>(&self) -> *const U {
        ptr::from_ref(&self.0).cast()
    }
}

/// A cuBLAS handle.
pub struct Blas(Owned<cublas::cublasHandle_t>);

impl Blas {
    pub(super) fn new(stream: &Stream) -> Result<Self> {
        // SAFETY: whatever recorded calls of this handle keeps the `Gpu` that owns it alive.
        let handle = unsafe {
            Owned::new(
                stream.context(),
                ptr::null_mut(),
                |handle| call!(cublas::cublasCreate_v2(handle)),
                |handle| call!(cublas::cublasDestroy_v2(handle)),
            )
        };
        handle.map(Self)
    }

    /// Sends the next calls to `stream`. With a workspace of its own, a recorded call allocates nothing and repeats
    /// its bits.
    ///
    /// # Safety
    /// The stream and the workspace must outlive those calls, and nothing else may use the workspace meanwhile.
    pub unsafe fn direct(&mut self, stream: &Stream, workspace: Pointer<u8>, bytes: usize) -> Result<()> {
        let _current = stream.enter()?;
        // SAFETY: the caller's promise.
        unsafe {
            call!(cublas::cublasSetStream_v2(self.0.raw(), stream.raw().cast()))?;
            call!(cublas::cublasSetWorkspace_v2(self.0.raw(), workspace.raw(), bytes))
        }
    }

    /// C −= A Aᴴ on the lower triangle, for A of n × k.
    ///
    /// # Safety
    /// The matrices must be valid until the call has run, and must not overlap.
    pub unsafe fn subtract_gram<T: Element>(&mut self, c: Strided<T>, a: Strided<T>, [n, k]: [usize; 2]) -> Result<()> {
        let _current = self.0.context().enter()?;
        let (alpha, beta) = (Scalar::<T>::real(-1.0), Scalar::<T>::real(1.0));
        macro_rules! with {
            ($routine:ident) => {
                call!(cublas::$routine(
                    self.0.raw(),
                    cublas::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER,
                    PLAIN,
                    n as i32,
                    k as i32,
                    alpha.raw(),
                    a.start.raw(),
                    a.stride as i32,
                    beta.raw(),
                    c.start.raw(),
                    c.stride as i32,
                ))
            };
        }
        // SAFETY: the caller's promise, and the routine is the one for `T`.
        unsafe {
            match T::PRECISION {
                Precision::Single => with!(cublasSsyrk_v2),
                Precision::Double => with!(cublasDsyrk_v2),
                Precision::ComplexSingle => with!(cublasCherk_v2),
                Precision::ComplexDouble => with!(cublasZherk_v2),
            }
        }
    }

    /// C −= A Bᴴ, for A of m × k and B of n × k.
    ///
    /// # Safety
    /// The matrices must be valid until the call has run, and C must not overlap the others.
    pub unsafe fn subtract_product<T: Element>(
        &mut self,
        c: Strided<T>,
        a: Strided<T>,
        b: Strided<T>,
        [m, n, k]: [usize; 3],
    ) -> Result<()> {
        let _current = self.0.context().enter()?;
        let (alpha, beta) = (Scalar::<T>::real(-1.0), Scalar::<T>::real(1.0));
        macro_rules! with {
            ($routine:ident) => {
                call!(cublas::$routine(
                    self.0.raw(),
                    PLAIN,
                    ADJOINT,
                    m as i32,
                    n as i32,
                    k as i32,
                    alpha.raw(),
                    a.start.raw(),
                    a.stride as i32,
                    b.start.raw(),
                    b.stride as i32,
                    beta.raw(),
                    c.start.raw(),
                    c.stride as i32,
                ))
            };
        }
        // SAFETY: the caller's promise, and the routine is the one for `T`.
        unsafe {
            match T::PRECISION {
                Precision::Single => with!(cublasSgemm_v2),
                Precision::Double => with!(cublasDgemm_v2),
                Precision::ComplexSingle => with!(cublasCgemm_v2),
                Precision::ComplexDouble => with!(cublasZgemm_v2),
            }
        }
    }
}
