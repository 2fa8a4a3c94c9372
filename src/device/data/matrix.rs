//! An uploaded matrix.

use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use num_complex::Complex64;

use super::buffer::Buffer;
use super::device_buffer::{DeviceBuffer, bytes_of};
use crate::device::context::SparseContext;
use crate::device::driver::Pointer;
use crate::device::driver::sync::{get_or_make, lock};
use crate::device::gpu::Gpu;
use crate::matrix::{Assembled, Gather, Index, MatrixView, Transposed};
use crate::numeric::{Element, precompiled};
use crate::{Error, Result};

/// A validated sparse matrix, made by [`SparseContext::upload`]. Its pattern never changes.
///
/// Clones share its memory, until [`set_values`](Self::set_values) gives one values of its own.
#[derive(Clone)]
pub struct SparseMatrix<T> {
    uploaded: Arc<Uploaded<T>>,
    current: Arc<Current<T>>,
}

/// The pattern and the values as they were uploaded.
struct Uploaded<T> {
    host: Arc<Assembled<T>>,
    device: Mutex<Option<Arc<DeviceMatrix<T>>>>,
    context: SparseContext,
}

/// The values that products and new solvers use.
#[derive(Default)]
struct Current<T> {
    /// The values from `set_values`, one for each slot, or `None` while the uploaded values are current.
    set: Option<Buffer<T>>,
    /// The failure that left the matrix without valid values.
    lost: Option<Error>,
    /// The values in the order of the transpose: first as they are, then conjugated.
    transposed: Mutex<[Option<Permuted<T>>; 2]>,
}

/// Values in another order, and whether they are up to date.
type Permuted<T> = (Buffer<T>, bool);

impl SparseContext {
    /// Validates and copies a matrix: a [`MatrixView`], or a reference to anything that converts into one.
    pub fn upload<'a, T: Element>(&self, matrix: impl Into<MatrixView<'a, T>>) -> Result<SparseMatrix<T>> {
        (upload().0)(self, matrix.into())
    }
}

/// Uploading, as this crate compiles it for one element type.
struct Upload<T>(fn(&SparseContext, MatrixView<'_, T>) -> Result<SparseMatrix<T>>);

impl<T: Element> Upload<T> {
    const ALL: Self = Self(SparseMatrix::new);
}

precompiled!(upload, Upload);

impl<T: Element> SparseMatrix<T> {
    fn new(context: &SparseContext, view: MatrixView<'_, T>) -> Result<Self> {
        let matrix = Self::on_host(context, context.on_threads(|| Assembled::new(view))?);
        if let Some(gpu) = context.named_gpu() {
            matrix.on_gpu(gpu)?;
        }
        Ok(matrix)
    }

    pub(crate) fn on_host(context: &SparseContext, host: Assembled<T>) -> Self {
        let uploaded = Uploaded { host: Arc::new(host), device: None.into(), context: context.clone() };
        Self { uploaded: uploaded.into(), current: Arc::default() }
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.host().pattern.rows
    }

    /// The number of columns.
    pub fn cols(&self) -> usize {
        self.host().pattern.cols
    }

    /// The number of stored entries, after summing duplicates and mirroring a triangle. Stored zeros count, unless
    /// they were [dropped](MatrixView::without_zeros).
    pub fn entries(&self) -> usize {
        self.host().pattern.entries()
    }

    pub(crate) fn context(&self) -> &SparseContext {
        &self.uploaded.context
    }

    /// The pattern, with the uploaded values.
    pub(crate) fn host(&self) -> &Arc<Assembled<T>> {
        &self.uploaded.host
    }

    /// The copy of the pattern and the uploaded values on `gpu`. Only the copy that was asked for last is kept.
    pub(crate) fn on_gpu(&self, gpu: &Arc<Gpu>) -> Result<Arc<DeviceMatrix<T>>> {
        let mut kept = lock(&self.uploaded.device);
        match &*kept {
            Some(copy) if copy.values.gpu().stream.shares_memory(&gpu.stream) => Ok(copy.clone()),
            _ => Ok(kept.insert(Arc::new(DeviceMatrix::upload(gpu, self.host())?)).clone()),
        }
    }

    /// The memory that the pattern and the uploaded values already take on `gpu`.
    pub(crate) fn bytes_on(&self, gpu: &Gpu) -> u64 {
        let kept = lock(&self.uploaded.device);
        kept.iter().filter(|copy| copy.values.gpu().stream.shares_memory(&gpu.stream)).map(|copy| copy.bytes()).sum()
    }

    /// A matrix whose uploaded values are this matrix's current values.
    pub(crate) fn snapshot(&self) -> Result<Self> {
        match self.set()? {
            Some(values) => Ok(Self::on_host(self.context(), self.host().with_values(values.to_vec()?))),
            None => Ok(Self { uploaded: self.uploaded.clone(), current: Arc::default() }),
        }
    }

    /// The values from `set_values`, one for each slot, or `None` while the uploaded values are current.
    pub(crate) fn set(&self) -> Result<Option<&Buffer<T>>> {
        self.current.lost.clone().map_or(Ok(self.current.set.as_ref()), Err)
    }

    /// Refuses every use of the values with this error, until they are replaced.
    pub(crate) fn lose_values(&mut self, error: &Error) {
        self.current = Arc::new(Current { lost: Some(error.clone()), ..Current::default() });
    }

    pub(crate) fn values_on_host(&self) -> Result<&[T]> {
        self.set()?.map_or(Ok(&self.host().values), Buffer::on_host)
    }

    /// Has `fill` write new values where no clone shares them. If it gets no memory, the old values stay.
    pub(crate) fn replace_values(&mut self, fill: impl FnOnce(&mut Buffer<T>) -> Result<()>) -> Result<()> {
        if let Some(Current { set: Some(values), transposed, .. }) = Arc::get_mut(&mut self.current) {
            lock(transposed).iter_mut().flatten().for_each(|(_, fresh)| *fresh = false);
            return fill(values);
        }
        let mut values = self.uploaded.context.zeros(self.uploaded.host.values.len());
        fill(&mut values)?;
        self.put_values(values);
        Ok(())
    }

    /// Takes these values, one for each slot, as its own.
    pub(crate) fn put_values(&mut self, values: Buffer<T>) {
        self.current = Arc::new(Current { set: Some(values), ..Current::default() });
    }

    /// Queues `work` on the current values in the order of the transpose. `permute` writes them if they are stale.
    pub(crate) fn with_transposed_values(
        &self,
        (context, gpu): (&SparseContext, &Arc<Gpu>),
        conjugate: bool,
        permute: impl FnOnce(&mut DeviceBuffer<T>) -> Result<()>,
        work: impl FnOnce(Pointer<T>) -> Result<()>,
    ) -> Result<()> {
        let kept = &mut lock(&self.current.transposed)[usize::from(conjugate)];
        kept.take_if(|(values, _)| !values.reaches(gpu));
        let (values, fresh) = kept.get_or_insert_with(|| (context.zeros(self.entries()), false));
        if !*fresh {
            permute(values.replace_on_gpu(gpu)?)?;
            *fresh = true;
        }
        work(values.on_gpu(gpu)?.pointer())
    }
}

impl<T: Element> fmt::Debug for SparseMatrix<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SparseMatrix({} by {}, {} entries)", self.rows(), self.cols(), self.entries())
    }
}

/// The device's copy of an [`Assembled`]. Nothing in it changes, so any stream may read it.
pub struct DeviceMatrix<T> {
    pub offsets: DeviceBuffer<Index>,
    pub indices: DeviceBuffer<Index>,
    pub values: DeviceBuffer<T>,
    gather: OnceLock<DeviceGather>,
    transposed: OnceLock<[DeviceBuffer<Index>; 3]>,
    places: OnceLock<DeviceBuffer<[Index; 2]>>,
}

impl<T: Element> DeviceMatrix<T> {
    pub fn upload(gpu: &Arc<Gpu>, matrix: &Assembled<T>) -> Result<Self> {
        Ok(Self {
            offsets: DeviceBuffer::from_slice(gpu, &matrix.pattern.offsets)?,
            indices: DeviceBuffer::from_slice(gpu, &matrix.pattern.indices)?,
            values: DeviceBuffer::from_slice(gpu, &matrix.values)?,
            gather: OnceLock::new(),
            transposed: OnceLock::new(),
            places: OnceLock::new(),
        })
    }

    /// The memory that the pattern and the values take.
    pub fn bytes(&self) -> u64 {
        self.offsets.bytes() + self.indices.bytes() + self.values.bytes()
    }

    /// The map from the caller's entries to slots, uploaded on first use.
    pub fn gather(&self, gather: &Gather) -> Result<&DeviceGather> {
        get_or_make(&self.gather, || DeviceGather::new(self.values.gpu(), gather))
    }

    /// The places of the caller's entries, uploaded on first use.
    pub fn places(&self, host: &Assembled<T>) -> Result<&DeviceBuffer<[Index; 2]>> {
        get_or_make(&self.places, || DeviceBuffer::from_slice(self.values.gpu(), host.places()?))
    }

    /// The offsets, indices and slots of the transpose, uploaded on first use.
    pub fn transposed(&self, host: &Assembled<T>) -> Result<&[DeviceBuffer<Index>; 3]> {
        let Transposed { pattern, slots } = host.transposed()?;
        let lists = [&pattern.offsets, &pattern.indices, slots];
        get_or_make(&self.transposed, || DeviceBuffer::from_slices(self.values.gpu(), lists))
    }
}

/// The device's copy of a matrix's map from the caller's entries to slots.
pub struct DeviceGather {
    /// The offsets and the sources.
    lists: [DeviceBuffer<Index>; 2],
    signs: [i32; 2],
}

impl DeviceGather {
    pub fn new(gpu: &Arc<Gpu>, gather: &Gather) -> Result<Self> {
        let image = gather.symmetry.mirror(Complex64::new(1.0, 1.0));
        let lists = DeviceBuffer::from_slices(gpu, [&gather.offsets, &gather.sources])?;
        Ok(Self { lists, signs: [image.re as i32, image.im as i32] })
    }

    /// The same map for another stream of the context.
    pub fn share_on(&self, gpu: &Arc<Gpu>) -> Self {
        Self { lists: self.lists.each_ref().map(|list| list.share_on(gpu)), signs: self.signs }
    }

    pub fn argument(&self) -> GatherArgument {
        GatherArgument { offsets: self.lists[0].pointer(), sources: self.lists[1].pointer(), signs: self.signs }
    }

    pub fn bytes(&self) -> u64 {
        bytes_of(&self.lists)
    }
}

/// Mirrors `Gather` in `kernels/common/gather.cuh`.
#[repr(C)]
pub struct GatherArgument {
    /// Each slot's offset into the sources, or null if every slot has one source.
    pub offsets: Pointer<Index>,
    /// Positions among the given values.
    pub sources: Pointer<Index>,
    /// What a mirror image multiplies the real and the imaginary part by.
    pub signs: [i32; 2],
}

impl GatherArgument {
    /// For entries that are the slots, in order.
    pub const IDENTITY: Self = Self { offsets: Pointer::NULL, sources: Pointer::NULL, signs: [1, 1] };
}
