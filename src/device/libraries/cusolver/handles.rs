//! What cuSOLVER's Cholesky and QR have in common: finding their routines, and the objects that those take.

use std::ffi::c_void;
use std::{ptr, sync::Arc};

use crate::device::data::{DeviceBuffer, bytes_of};
use crate::device::driver::{Owned, create};
use crate::device::gpu::Gpu;
use crate::device::graph::CAPTURING;
use crate::device::loading::functions::{call, cusolver, cusparse};
use crate::device::loading::{Status, load};
use crate::matrix::Index;
use crate::numeric::{Element, Precision};
use crate::{Error, Library, Result};

/// Any handle or device address among a routine's parameters.
pub type Ptr = *mut c_void;

/// The status that a routine returns.
#[repr(transparent)]
pub struct Outcome(i32);

impl Outcome {
    fn check(self, routine: &'static str) -> Result<()> {
        Status::new(Library::Cusolver, self.0).check(routine)
    }
}

type CreateInfo = unsafe extern "C" fn(*mut Ptr) -> Outcome;
type DestroyInfo = unsafe extern "C" fn(Ptr) -> Outcome;

/// A CSR matrix in device memory, whose column indices ascend within each row.
#[derive(Clone, Copy)]
pub struct DeviceCsr<'a, T> {
    pub cols: usize,
    pub offsets: &'a DeviceBuffer<Index>,
    pub indices: &'a DeviceBuffer<Index>,
    pub values: &'a DeviceBuffer<T>,
}

impl<T: Element> DeviceCsr<'_, T> {
    /// The numbers of rows, columns and entries.
    pub(super) fn sizes(self) -> [i32; 3] {
        [self.offsets.len() - 1, self.cols, self.indices.len()].map(|size| size as i32)
    }

    /// The addresses of the values, the offsets and the indices.
    pub(super) fn arrays(self) -> [Ptr; 3] {
        [self.values.pointer().raw(), self.offsets.pointer().raw(), self.indices.pointer().raw()]
    }
}

/// The routine of this name, where `?` stands for the letter of the element type.
///
/// # Safety
/// `F` must be the type of a pointer to it.
pub unsafe fn routine<T: Element, F: Copy>(name: &str) -> Result<F> {
    let letter = match T::PRECISION {
        Precision::Single => "S",
        Precision::Double => "D",
        Precision::ComplexSingle => "C",
        Precision::ComplexDouble => "Z",
    };
    let name = name.replace('?', letter);
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    let found = load(Library::Cusolver)?.find(&name).map(|address| unsafe { std::mem::transmute_copy(&address) });
    found.ok_or_else(|| {
        Error::Unavailable(format!("libcusolver lacks {name}, which NVIDIA has deprecated; use the default engine"))
    })
}

/// cuSOLVER's objects for one factorization.
///
/// Dropping it waits for the stream, and then the fields drop in the order written.
pub struct FactorHandles {
    /// The factorization's own data, with the routine that destroys it.
    info: Owned<(Ptr, DestroyInfo)>,
    descriptor: Owned<cusparse::cusparseMatDescr_t>,
    handle: Owned<cusolver::cusolverSpHandle_t>,
    zero_pivot: ZeroPivot,
    workspace: Option<DeviceBuffer<u8>>,
    /// The memory that cuSOLVER allocates for itself.
    internal_bytes: usize,
    gpu: Arc<Gpu>,
}

impl FactorHandles {
    /// `kind` is the part of the routines' names that identifies the factorization, such as `Csrchol`.
    pub(super) fn new<T: Element>(gpu: &Arc<Gpu>, kind: &str) -> Result<Self> {
        let (context, _current) = (gpu.stream.context(), gpu.stream.enter()?);
        // SAFETY: these are the routines' types. Each object is destroyed once, after `drop` has waited for its work.
        unsafe {
            let name = format!("cusolverSp?{}ZeroPivot", kind.to_lowercase());
            let zero_pivot = match T::EPSILON == f64::EPSILON {
                true => ZeroPivot::Double(routine::<T, _>(&name)?),
                false => ZeroPivot::Single(routine::<T, _>(&name)?),
            };
            let create: CreateInfo = routine::<T, _>(&format!("cusolverSpCreate{kind}Info"))?;
            let destroy = routine::<T, _>(&format!("cusolverSpDestroy{kind}Info"))?;
            let handle = create!(context, cusolver::cusolverSpCreate(), cusolverSpDestroy)?;
            call!(cusolver::cusolverSpSetStream(handle.raw(), gpu.stream.raw().cast()))?;
            let descriptor = create!(context, cusparse::cusparseCreateMatDescr(), cusparseDestroyMatDescr)?;
            let create_info = |info: &mut (Ptr, _)| create(&mut info.0).check("cusolverSpCreateInfo");
            let destroy_info = |(info, destroy): (Ptr, DestroyInfo)| destroy(info).check("cusolverSpDestroyInfo");
            let info = Owned::new(context, (ptr::null_mut(), destroy), create_info, destroy_info)?;
            Ok(Self { info, descriptor, handle, zero_pivot, workspace: None, internal_bytes: 0, gpu: gpu.clone() })
        }
    }

    /// Calls a routine, which may wait for the whole device, with the context current. The closure is given the
    /// handle, the matrix's descriptor and the info.
    pub(super) fn run(&self, name: &'static str, routine: impl FnOnce([Ptr; 3]) -> Outcome) -> Result<()> {
        let (_current, _uncaptured) = (self.gpu.stream.enter()?, CAPTURING.read());
        routine([self.handle.raw().cast(), self.descriptor.raw().cast(), self.info.raw().0]).check(name)
    }

    /// Allocates the workspace, for the sizes that a `BufferInfo` routine writes.
    pub(super) fn allocate(
        &mut self,
        name: &'static str,
        ask: impl FnOnce([Ptr; 3], [*mut usize; 2]) -> Outcome,
    ) -> Result<()> {
        let (mut internal, mut workspace) = (0, 0);
        self.run(name, |objects| ask(objects, [&raw mut internal, &raw mut workspace]))?;
        self.internal_bytes = internal;
        self.workspace = Some(DeviceBuffer::new(&self.gpu, workspace)?);
        Ok(())
    }

    /// Waits, and gives the number of the first column whose diagonal entry in the factor is at most `tolerance`.
    pub(super) fn zero_pivot(&self, tolerance: f64) -> Result<Option<usize>> {
        let mut position = -1;
        // SAFETY: the objects are live, and the routine writes one integer.
        self.run("cusolverSpZeroPivot", |[handle, _, info]| unsafe {
            match self.zero_pivot {
                ZeroPivot::Single(routine) => routine(handle, info, tolerance as f32, &mut position),
                ZeroPivot::Double(routine) => routine(handle, info, tolerance, &mut position),
            }
        })?;
        Ok(usize::try_from(position).ok())
    }

    pub(super) fn workspace(&self) -> Ptr {
        self.workspace.as_ref().map_or(ptr::null_mut(), |workspace| workspace.pointer().raw())
    }

    pub(super) fn bytes(&self) -> u64 {
        self.internal_bytes as u64 + bytes_of(&self.workspace)
    }
}

impl Drop for FactorHandles {
    fn drop(&mut self) {
        self.gpu.stream.wait_before_release();
    }
}

/// A `ZeroPivot` routine, whose tolerance has the element's real type.
enum ZeroPivot {
    Single(unsafe extern "C" fn(Ptr, Ptr, f32, *mut i32) -> Outcome),
    Double(unsafe extern "C" fn(Ptr, Ptr, f64, *mut i32) -> Outcome),
}
