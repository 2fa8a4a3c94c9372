//! Lending the caller's dense arrays, on the host or on a GPU, to the solver.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr::NonNull;

use sparsefront::{Buffer, Columns, ColumnsMut, Element, Error, Result, SparseContext, Storable};

use crate::arguments::array;
use crate::context::{Memory, Shared};

/// One argument: columns of `rows` elements that start `stride` apart.
#[derive(Clone, Copy)]
pub struct Dense {
    name: &'static str,
    start: *const c_void,
    rows: usize,
    cols: usize,
    stride: usize,
}

impl Dense {
    /// The shape is the rows and the columns, and then the stride if the columns are not packed.
    pub fn new(name: &'static str, start: *const c_void, shape: &[usize]) -> Self {
        // Columns without rows take no memory, whatever their stride. An empty MPI rank has such columns.
        let stride = if shape[0] == 0 { 0 } else { *shape.get(2).unwrap_or(&shape[0]) };
        Self { name, start, rows: shape[0], cols: shape[1], stride }
    }

    fn len(self) -> usize {
        if self.rows == 0 || self.cols == 0 {
            0
        } else {
            (self.cols - 1).saturating_mul(self.stride).saturating_add(self.rows)
        }
    }

    fn overlaps<T>(self, other: Self) -> bool {
        let bytes = |of: Self| -> Range<usize> {
            of.start.addr()..of.start.addr().saturating_add(of.len().saturating_mul(size_of::<T>()))
        };
        bytes(self).start.max(bytes(other).start) < bytes(self).end.min(bytes(other).end)
    }

    unsafe fn elements<T: Element>(self, gpu: Option<&SparseContext>) -> Result<Elements<T>> {
        let Self { name, rows, stride, .. } = self;
        if stride < rows {
            return Err(Error::Invalid(format!("the stride of {name} is {stride}, but it has {rows} rows")));
        }
        // SAFETY: the caller's promise.
        unsafe { Elements::new(self.start.cast(), self.len(), name, gpu) }
    }
}

/// An array of the caller's, or a copy of one.
pub enum Elements<T> {
    Host(NonNull<[T]>),
    Copied(Vec<T>),
    Gpu(Buffer<T>),
}

impl<T: Storable> Elements<T> {
    /// # Safety
    /// The pointer must be null, or that of `len` elements in the stated memory which outlive the result.
    pub unsafe fn new(start: *const T, len: usize, name: &str, gpu: Option<&SparseContext>) -> Result<Self> {
        let elements = array(start, len, name)?;
        match gpu.filter(|_| len > 0) {
            // SAFETY: the caller's promise.
            Some(context) => unsafe { context.wrap_device(start.addr() as u64, len) }.map(Self::Gpu),
            None => Ok(Self::Host(elements)),
        }
    }

    pub fn on_host(&self) -> Result<&[T]> {
        match self {
            // SAFETY: the promise of `new`.
            Self::Host(elements) => Ok(unsafe { elements.as_ref() }),
            Self::Copied(elements) => Ok(elements),
            Self::Gpu(buffer) => buffer.as_slice(),
        }
    }

    fn copied(self, context: &SparseContext) -> Result<Self> {
        let Self::Gpu(buffer) = &self else { return Ok(Self::Copied(self.on_host()?.to_vec())) };
        let mut copy = context.zeros(buffer.len());
        copy.copy_from(buffer).map(|()| Self::Gpu(copy))
    }
}

/// Runs `work` on arrays to read and to write. An input that overlaps an output is copied first.
///
/// # Safety
/// Each array must be null, or have its stated shape in this memory.
pub unsafe fn lend_arrays<T: Element, R, const INPUTS: usize, const OUTPUTS: usize>(
    (shared, memory): (&Shared, Memory),
    inputs: [Dense; INPUTS],
    outputs: [Dense; OUTPUTS],
    work: impl FnOnce([Columns<'_, T>; INPUTS], [ColumnsMut<'_, T>; OUTPUTS]) -> Result<R>,
) -> Result<R> {
    if let [first, second] = outputs[..]
        && first.overlaps::<T>(second)
    {
        return Err(Error::Invalid(format!("{} and {} overlap", first.name, second.name)));
    }
    let gpu = shared.reach(memory)?;
    // SAFETY: the caller's promise.
    let elements = |dense: &Dense| unsafe { dense.elements::<T>(gpu) };
    let apart = |input: &Dense| match outputs.iter().any(|output| output.overlaps::<T>(*input)) {
        true => elements(input)?.copied(&shared.context),
        false => elements(input),
    };
    let read: Vec<_> = inputs.iter().map(apart).collect::<Result<_>>()?;
    let mut written: Vec<_> = outputs.iter().map(elements).collect::<Result<_>>()?;

    let columns = std::array::from_fn(|k| {
        let whole = match &read[k] {
            Elements::Gpu(buffer) => Columns::from(buffer),
            on_host => on_host.on_host().expect("it is on the host").into(),
        };
        Columns::new(whole, inputs[k].rows, inputs[k].cols).with_stride(inputs[k].stride)
    });
    let mut places = written.iter_mut().zip(outputs).map(|(elements, Dense { rows, cols, stride, .. })| {
        let whole = match elements {
            // SAFETY: the caller lends this memory, and nothing else here overlaps it.
            Elements::Host(elements) => ColumnsMut::from(unsafe { elements.as_mut() }),
            Elements::Copied(elements) => elements.into(),
            Elements::Gpu(buffer) => buffer.into(),
        };
        ColumnsMut::new(whole, rows, cols).with_stride(stride)
    });
    let result = work(columns, std::array::from_fn(|_| places.next().expect("there is one for each output")));
    if let Ok(_) | Err(Error::Instances { .. }) = result {
        for elements in &written {
            // A solver on the CPU has left its result on the host. Dropping the buffer would upload it, but hide a failure.
            if let Elements::Gpu(buffer) = elements {
                buffer.device_address()?;
            }
        }
    }
    result
}

/// Evaluates `body` with the pointers in the first list bound again as `Columns`, and those in the second as `ColumnsMut`.
/// Each comes with its shape.
macro_rules! lend {
    ($info:expr, $memory:expr, [$($input:ident ($($read:expr),+)),*], [$($output:ident ($($written:expr),+)),*], $body:expr) => {
        $crate::arrays::lend_arrays(
            (&$info.context, $memory),
            [$($crate::arrays::Dense::new(stringify!($input), $input, &[$($read),+])),*],
            [$($crate::arrays::Dense::new(stringify!($output), $output, &[$($written),+])),*],
            |[$($input),*], [$($output),*]| $body,
        )
    };
}
pub(crate) use lend;
