//! cuSOLVER's factor-once sparse Cholesky and QR, from `cusolverSp_LOWLEVEL_PREVIEW.h`.
//!
//! cudarc does not bind them and NVIDIA has deprecated them, so each is looked up by name when its factorization is made.

mod cholesky;
mod qr;

use std::ffi::c_void;
use std::{ptr, sync::Arc};

pub use cholesky::SparseCholesky;
pub use qr::SparseQr;

use super::call::{Status, call, cusolver, require};
use super::graph::CAPTURING;
use super::handle::{Owned, log_failure};
use super::{DeviceBuffer, Gpu};
use crate::matrix::Index;
use crate::numeric::{Element, Precision};
use crate::{Error, Result};

type Opaque = *mut c_void;
type Outcome = cusolver::cusolverStatus_t;

/// A matrix in device memory, with ascending rows.
#[derive(Clone, Copy)]
pub struct DeviceCsr<'a, T> {
    pub cols: usize,
    pub offsets: &'a DeviceBuffer<Index>,
    pub indices: &'a DeviceBuffer<Index>,
    pub values: &'a DeviceBuffer<T>,
}

impl<T: Element> DeviceCsr<'_, T> {
    /// The rows, the columns and the entries.
    fn sizes(self) -> [i32; 3] {
        [self.offsets.len() - 1, self.cols, self.indices.len()].map(|size| size as i32)
    }

    /// The values, the offsets and the indices.
    fn arrays(self) -> [Opaque; 3] {
        [self.values.pointer().raw(), self.offsets.pointer().raw(), self.indices.pointer().raw()]
    }
}

/// The routine of this name, where `?` stands for the letter of the element type.
///
/// # Safety
/// `F` must be the type of a pointer to it.
unsafe fn routine<T: Element, F: Copy>(name: &str) -> Result<F> {
    require("cusolver")?;
    let letter = match T::PRECISION {
        Precision::Single => "S",
        Precision::Double => "D",
        Precision::ComplexSingle => "C",
        Precision::ComplexDouble => "Z",
    };
    let name = name.replace('?', letter);
    // SAFETY: the caller's promise, and cudarc never unloads the library.
    let found = unsafe { cusolver::culib().get::<F>(name.as_bytes()) };
    found.map(|found| *found).map_err(|_| {
        Error::Unavailable(format!("libcusolver lacks {name}, which NVIDIA has deprecated; use the default engine"))
    })
}

/// cuSOLVER's objects for one factorization.
///
/// Dropping it waits for the stream, and then the fields go in the order written.
struct FactorHandles {
    info: Owned<(Opaque, unsafe extern "C" fn(Opaque) -> Outcome)>,
    descriptor: Owned<Opaque>,
    handle: Owned<Opaque>,
    workspace: Option<DeviceBuffer<u8>>,
    /// What cuSOLVER allocates for itself.
    internal_bytes: usize,
    gpu: Arc<Gpu>,
}

impl FactorHandles {
    /// `kind` is the part of the routines' names that tells the factorization.
    fn new<T: Element>(gpu: &Arc<Gpu>, kind: &str) -> Result<Self> {
        let (context, _current) = (gpu.stream.context(), gpu.stream.enter()?);
        // SAFETY: these are the routines' types. Each object is destroyed once, after `drop` has waited for its work.
        unsafe {
            let create =
                routine::<T, unsafe extern "C" fn(*mut Opaque) -> Outcome>(&format!("cusolverSpCreate{kind}Info"))?;
            let destroy = routine::<T, _>(&format!("cusolverSpDestroy{kind}Info"))?;
            let handle = Owned::new(
                context,
                ptr::null_mut(),
                |handle: &mut Opaque| call!(cusolver::cusolverSpCreate(ptr::from_mut(handle).cast())),
                |handle| call!(cusolver::cusolverSpDestroy(handle.cast())),
            )?;
            call!(cusolver::cusolverSpSetStream(handle.raw().cast(), gpu.stream.raw().cast()))?;
            let descriptor = Owned::new(
                context,
                ptr::null_mut(),
                |descriptor: &mut Opaque| call!(cusparse::cusparseCreateMatDescr(ptr::from_mut(descriptor).cast())),
                |descriptor| call!(cusparse::cusparseDestroyMatDescr(descriptor.cast())),
            )?;
            let info = Owned::new(
                context,
                (ptr::null_mut(), destroy),
                |info| create(&mut info.0).check("cusolverSpCreateInfo"),
                |(info, destroy): (_, unsafe extern "C" fn(Opaque) -> Outcome)| {
                    destroy(info).check("cusolverSpDestroyInfo")
                },
            )?;
            Ok(Self { info, descriptor, handle, workspace: None, internal_bytes: 0, gpu: gpu.clone() })
        }
    }

    /// Calls a routine, which may wait for the whole device, with the context current. It gets the handle, the matrix's descriptor and the info.
    fn run(&self, name: &'static str, routine: impl FnOnce([Opaque; 3]) -> Outcome) -> Result<()> {
        let (_current, _uncaptured) = (self.gpu.stream.enter()?, CAPTURING.read());
        routine([self.handle.raw(), self.descriptor.raw(), self.info.raw().0]).check(name)
    }

    /// Allocates the work space, for the sizes that a `BufferInfo` routine writes.
    fn allocate(
        &mut self,
        name: &'static str,
        ask: impl FnOnce([Opaque; 3], [*mut usize; 2]) -> Outcome,
    ) -> Result<()> {
        let (mut internal, mut workspace) = (0, 0);
        self.run(name, |objects| ask(objects, [&raw mut internal, &raw mut workspace]))?;
        self.internal_bytes = internal;
        self.workspace = Some(DeviceBuffer::new(&self.gpu, workspace)?);
        Ok(())
    }

    fn workspace(&self) -> Opaque {
        self.workspace.as_ref().map_or(ptr::null_mut(), |workspace| workspace.pointer().raw())
    }

    fn bytes(&self) -> u64 {
        self.internal_bytes as u64 + self.workspace.as_ref().map_or(0, DeviceBuffer::bytes)
    }
}

impl Drop for FactorHandles {
    fn drop(&mut self) {
        log_failure(self.gpu.stream.synchronize());
    }
}

/// A `ZeroPivot` routine, whose tolerance has the element's real type.
enum ZeroPivot {
    Single(unsafe extern "C" fn(Opaque, Opaque, f32, *mut i32) -> Outcome),
    Double(unsafe extern "C" fn(Opaque, Opaque, f64, *mut i32) -> Outcome),
}

impl ZeroPivot {
    fn load<T: Element>(name: &str) -> Result<Self> {
        // SAFETY: these are the routines' types.
        unsafe {
            if T::EPSILON == f64::EPSILON {
                routine::<T, _>(name).map(Self::Double)
            } else {
                routine::<T, _>(name).map(Self::Single)
            }
        }
    }

    /// Waits, and gives the number of the first column whose diagonal entry in the factor is at most `tolerance`.
    fn find(&self, handles: &FactorHandles, tolerance: f64) -> Result<Option<usize>> {
        let mut position = -1;
        // SAFETY: the objects are live, and the routine writes one integer.
        handles.run("cusolverSpZeroPivot", |[handle, _, info]| unsafe {
            match self {
                Self::Single(routine) => routine(handle, info, tolerance as f32, &mut position),
                Self::Double(routine) => routine(handle, info, tolerance, &mut position),
            }
        })?;
        Ok(usize::try_from(position).ok())
    }
}
