//! Arrays of any library, on the host or on a GPU, as the solver reads and writes them.

use std::ptr;
use std::sync::Arc;

use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyTuple};
use sparsefront::{Buffer, Columns, ColumnsMut, Device, Error, Result, Storable};

use crate::dlpack;
use crate::process::Process;
use crate::typed::Number;

/// An element type as NumPy spells it: the letter of its kind, and its bytes.
pub type Dtype = (char, usize);

/// The memory of an array in C order. Its last axis runs down a column of the solver's, and the others count the columns.
#[pyclass(frozen)]
pub struct View {
    pub address: usize,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub gpu: Option<Gpu>,
    /// What keeps the memory alive. XLA's buffers have none, and last only for the call that lends them.
    pub _owner: Option<Py<PyAny>>,
}

/// The GPU that holds an array.
#[derive(Clone)]
pub struct Gpu {
    ordinal: usize,
    /// The stream that may still have work on the array queued.
    stream: Option<usize>,
    process: Arc<Process>,
}

impl Gpu {
    pub fn new(py: Python<'_>, ordinal: usize, stream: Option<usize>) -> PyResult<Self> {
        Ok(Self { ordinal, stream, process: Process::current(py)? })
    }
}

#[pymethods]
impl View {
    #[new]
    fn of_numpy(array: Bound<'_, PyUntypedArray>) -> PyResult<Self> {
        if !array.is_c_contiguous() {
            return Err(PyValueError::new_err("the array is not in C order"));
        }
        // SAFETY: the pointer is that of a live array object.
        let address =
            unsafe { (*numpy::npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr())).data }.expose_provenance();
        let (dtype, shape) = ((array.dtype().kind().into(), array.dtype().itemsize()), array.shape().to_vec());
        Ok(Self { address, dtype, shape, gpu: None, _owner: Some(array.into_any().unbind()) })
    }

    #[staticmethod]
    fn of_dlpack(capsule: Bound<'_, PyCapsule>, stream: Option<usize>) -> PyResult<Self> {
        dlpack::view(capsule, stream)
    }

    #[getter]
    fn dtype(&self) -> String {
        format!("{}{}", self.dtype.0, self.dtype.1)
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[getter]
    pub fn gpu(&self) -> Option<usize> {
        self.gpu.as_ref().map(|gpu| gpu.ordinal)
    }

    /// Overwrites this array with another of the same type and size, wherever each is.
    fn copy_from(&self, py: Python<'_>, from: &Self) -> PyResult<()> {
        if (self.dtype, self.len()) != (from.dtype, from.len()) {
            return Err(PyValueError::new_err("the arrays differ in type or size"));
        }
        let copy = || {
            follow_streams([from, self].into_iter())?;
            self.write(from.memory::<u32>()?.on_host()?)
        };
        py.detach(copy).map_err(|error| crate::errors::exception(py, &error))
    }
}

/// The elements of a [`View`], which outlives this.
pub enum Memory<T> {
    Host(*mut [T]),
    Gpu(Buffer<T>),
}

impl<T: Storable> Memory<T> {
    pub fn on_host(&self) -> Result<&[T]> {
        match self {
            // SAFETY: the view keeps the memory alive.
            Self::Host(elements) => Ok(unsafe { &**elements }),
            Self::Gpu(buffer) => buffer.as_slice(),
        }
    }
}

impl View {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The array's bytes as elements of `T`. On a GPU, [`follow_streams`] must come before any use of them.
    pub fn memory<T: Storable>(&self) -> Result<Memory<T>> {
        let (len, start) =
            (self.len() * self.dtype.1 / size_of::<T>(), ptr::with_exposed_provenance_mut::<T>(self.address));
        match &self.gpu {
            _ if len == 0 => Ok(Memory::Host(&mut [])),
            _ if start.is_null() || !start.is_aligned() || !self.dtype.1.is_multiple_of(size_of::<T>()) => {
                Err(Error::Invalid("an array has no memory, or is not aligned to its elements".into()))
            }
            None => Ok(Memory::Host(ptr::slice_from_raw_parts_mut(start, len))),
            Some(gpu) => {
                let context = gpu.process.context(Device::Cuda(gpu.ordinal))?;
                // SAFETY: the array has this many elements, in the primary context, which this context retains.
                unsafe { context.wrap_device(self.address as u64, len) }.map(Memory::Gpu)
            }
        }
    }

    /// Overwrites a new array with as many bytes from the host. On a GPU, [`follow_streams`] must come first.
    pub fn write<T: Storable>(&self, from: &[T]) -> Result<()> {
        match self.memory()? {
            // SAFETY: the Python side writes only into arrays that it has just made.
            Memory::Host(to) => unsafe { &mut *to }.copy_from_slice(from),
            Memory::Gpu(mut to) => to.write(from)?,
        }
        Ok(())
    }

    /// The elements, the rows and the columns.
    fn columns<T: Number>(&self) -> Result<(Memory<T>, usize, usize)> {
        let Some((&rows, others)) = self.shape.split_last().filter(|_| self.dtype == T::DTYPE) else {
            return Err(Error::Invalid("an array has no axis, or not the solver's element type".into()));
        };
        Ok((self.memory()?, rows, others.iter().product()))
    }
}

/// Makes our work on these arrays wait for the work that their libraries have queued.
pub fn follow_streams<'a>(views: impl Iterator<Item = &'a View>) -> Result<()> {
    let mut last = None;
    for Gpu { ordinal, stream, process } in views.filter_map(|view| view.gpu.as_ref()) {
        if let Some(stream) = stream.filter(|&stream| last.replace((ordinal, stream)) != Some((ordinal, stream))) {
            let context = process.context(Device::Cuda(*ordinal))?;
            // SAFETY: this is the current stream of the array's library, which works in the primary context too.
            unsafe { context.follow_raw(ptr::with_exposed_provenance_mut(stream)) }?;
        }
    }
    Ok(())
}

/// Runs `work` on arrays to read and on new arrays to write. When it returns, no work on any of them is queued.
pub fn lend<T: Number, R, const INPUTS: usize, const OUTPUTS: usize>(
    inputs: [&View; INPUTS],
    outputs: [&View; OUTPUTS],
    work: impl FnOnce([Columns<'_, T>; INPUTS], [ColumnsMut<'_, T>; OUTPUTS]) -> Result<R>,
) -> Result<R> {
    follow_streams(inputs.into_iter().chain(outputs))?;
    let inputs: Vec<_> = inputs.into_iter().map(View::columns::<T>).collect::<Result<_>>()?;
    let mut outputs: Vec<_> = outputs.into_iter().map(View::columns::<T>).collect::<Result<_>>()?;
    let read = std::array::from_fn(|k| match &inputs[k] {
        // SAFETY: the view keeps the memory alive.
        &(Memory::Host(elements), rows, cols) => Columns::new(unsafe { &*elements }, rows, cols),
        (Memory::Gpu(buffer), rows, cols) => Columns::new(buffer, *rows, *cols),
    });
    let mut written = outputs.iter_mut().map(|(memory, rows, cols)| match memory {
        // SAFETY: the same, and nothing else knows of a new array.
        Memory::Host(elements) => ColumnsMut::new(unsafe { &mut **elements }, *rows, *cols),
        Memory::Gpu(buffer) => ColumnsMut::new(buffer, *rows, *cols),
    });
    let result = work(read, std::array::from_fn(|_| written.next().expect("there is one for each output")))?;
    for (memory, ..) in &outputs {
        // A solver on the CPU has left its result on the host. Dropping the buffer would upload it, but hide a failure.
        if let Memory::Gpu(buffer) = memory {
            buffer.device_address()?;
        }
    }
    Ok(result)
}
