//! The cuBLAS routines that update large fronts.

use std::env;

use crate::device::driver::sync::{get_or_insert, lock};
use crate::device::driver::{Owned, Pointer, Stream, create};
use crate::device::gpu::Gpu;
use crate::device::loading::functions::{call, cublas};
use crate::device::loading::load;
use crate::numeric::{Element, Precision};
use crate::{Library, Result};

use cublas::cublasFillMode_t::CUBLAS_FILL_MODE_LOWER as LOWER;
use cublas::cublasOperation_t::{CUBLAS_OP_C as ADJOINT, CUBLAS_OP_N as PLAIN};

/// A column-major matrix on the device.
#[derive(Debug, Clone, Copy)]
pub struct Strided<T> {
    pub start: Pointer<T>,
    pub stride: usize,
}

/// The scalars α = −1 and β = 1, aligned as the library's complex types are. Each can also be read as its real type.
#[repr(align(16))]
struct Subtraction<T>([T; 2]);

impl<T: Element> Subtraction<T> {
    fn new() -> Self {
        Self([-1.0, 1.0].map(|value| T::from_complex(value.into())))
    }
}

/// Why cuBLAS is not to be used in this precision, if the environment lets it emulate or round its products. The math
/// mode is no defence, since these variables exist to override it.
pub fn precision_override(precision: Precision) -> Option<String> {
    let variables: &[&str] = match precision {
        Precision::Single | Precision::ComplexSingle => &["CUBLAS_EMULATE_SINGLE_PRECISION", "NVIDIA_TF32_OVERRIDE"],
        Precision::Double | Precision::ComplexDouble => &["CUBLAS_EMULATE_DOUBLE_PRECISION"],
    };
    let set = variables.iter().find(|name| env::var_os(name).is_some_and(|value| !value.is_empty() && value != "0"))?;
    Some(format!("{set} would change the precision of its products: unset it"))
}

/// A stream's cuBLAS handle, on loan to one thread.
pub struct Blas<'a>(&'a Owned<cublas::cublasHandle_t>);

impl Gpu {
    /// Lends the stream's cuBLAS handle to `work`. The handle is made on first use.
    pub fn with_blas<R>(&self, work: impl FnOnce(&mut Blas<'_>) -> Result<R>) -> Result<R> {
        // SAFETY: a graph that has recorded calls of this handle keeps the `Gpu` that owns it alive.
        let create = || unsafe { create!(self.stream.context(), cublas::cublasCreate_v2(), cublasDestroy_v2) };
        work(&mut Blas(get_or_insert(&mut lock(&self.cublas), create)?))
    }
}

impl Blas<'_> {
    /// Whether cuBLAS can be used for this precision. It loads the library.
    pub fn serves(precision: Precision) -> bool {
        let obstacle = precision_override(precision).or_else(|| Some(load(Library::Cublas).err()?.to_string()));
        obstacle.inspect(|cause| tracing::warn!("the largest updates run without cuBLAS: {cause}")).is_none()
    }

    /// Sends the next calls to `stream`. With a workspace of its own, a recorded call allocates nothing and gives
    /// the same bits on every run.
    ///
    /// # Safety
    /// The stream and the workspace must outlive those calls, and nothing else may use the workspace meanwhile.
    pub unsafe fn direct(&mut self, stream: &Stream, workspace: Pointer<u8>, bytes: usize) -> Result<()> {
        let _current = stream.enter()?;
        // SAFETY: the caller keeps the stream and the workspace valid.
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
        let (_current, handle, scalars) = (self.0.context().enter()?, self.0.raw(), Subtraction::<T>::new());
        let [alpha, beta] = scalars.0.each_ref().map(std::ptr::from_ref);
        let ([n, k, lda, ldc], a, c) = ([n, k, a.stride, c.stride].map(|size| size as i32), a.start, c.start);
        macro_rules! with {
            ($f:ident) => {
                call!(cublas::$f(handle, LOWER, PLAIN, n, k, alpha.cast(), a.raw(), lda, beta.cast(), c.raw(), ldc))
            };
        }
        // SAFETY: the caller keeps the matrices valid, and the routine is the one for `T`.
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
        let (_current, handle, scalars) = (self.0.context().enter()?, self.0.raw(), Subtraction::<T>::new());
        let [alpha, beta] = scalars.0.each_ref().map(std::ptr::from_ref);
        let [m, n, k, lda, ldb, ldc] = [m, n, k, a.stride, b.stride, c.stride].map(|size| size as i32);
        macro_rules! with {
            ($f:ident) => {{
                let (a, b, c) = (a.start.raw(), b.start.raw(), c.start.raw());
                call!(cublas::$f(handle, PLAIN, ADJOINT, m, n, k, alpha.cast(), a, lda, b, ldb, beta.cast(), c, ldc))
            }};
        }
        // SAFETY: the caller keeps the matrices valid, and the routine is the one for `T`.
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
