//! Dense arguments: column-major views of host or device memory.

use std::{fmt, ops::Range, sync::Arc};

use super::buffer::Buffer;
use super::coherence::Place;
use super::device_buffer::DeviceBuffer;
use super::shape::Shape;
use crate::device::gpu::Gpu;
use crate::matrix::{filled, zeroed};
use crate::numeric::Element;
use crate::{Error, Result, ensure};

/// Columns to be read. A slice, array, `Vec` or [`Buffer`] converts into a single column.
///
/// ```
/// use sparsefront::{Columns, MatrixView, Solver, SparseContext};
///
/// let context = SparseContext::new()?;
/// let a = context.upload(MatrixView::triplets(2, 2, &[0, 1], &[0, 1], &[4.0, 16.0]))?;
/// let x = Solver::new(&context, &a)?.solve(Columns::new(&[4.0, 32.0, 12.0, 64.0], 2, 2))?;
/// assert_eq!(x, [1.0, 2.0, 3.0, 4.0]);
/// # Ok::<(), sparsefront::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Columns<'a, T> {
    pub(crate) data: Place<&'a [T], &'a DeviceBuffer<T>>,
    pub(crate) shape: Shape,
    /// While this is set, `data` is empty: [`Columns::on`] chooses one of the buffer's copies.
    pub(crate) buffer: Option<&'a Buffer<T>>,
}

impl<'a, T: Element> Columns<'a, T> {
    /// Reads an array as `cols` columns of `rows` elements, one after another.
    pub fn new(array: impl Into<Self>, rows: usize, cols: usize) -> Self {
        Self { shape: Shape::packed(rows, cols), ..array.into() }
    }

    /// Sets the leading dimension: the distance from the start of one column to the start of the next.
    #[must_use]
    pub fn with_stride(self, stride: usize) -> Self {
        Self { shape: self.shape.with_stride(stride), ..self }
    }

    pub(crate) fn on_device(buffer: &'a DeviceBuffer<T>, shape: Shape) -> Self {
        Self { data: Place::Device(buffer), shape, buffer: None }
    }

    pub(crate) fn is_on_host(self) -> bool {
        matches!(self.data, Place::Host(_))
    }

    /// Whether it views a buffer whose contents are on a GPU.
    pub(crate) fn is_on_gpu(self) -> bool {
        self.buffer.is_some_and(Buffer::is_on_gpu)
    }

    /// The length of the whole array.
    pub(crate) fn len(self) -> usize {
        match self.data {
            Place::Host(values) => self.buffer.map_or(values.len(), Buffer::len),
            Place::Device(buffer) => buffer.len(),
        }
    }

    /// Fails unless the view is within its array.
    pub(crate) fn check(self, name: &str) -> Result<()> {
        self.shape.check(name, self.len())
    }

    /// Fails unless the view is within its array and has this many rows.
    pub(crate) fn check_rows(self, name: &str, rows: usize) -> Result<()> {
        let found = self.shape.rows;
        ensure!(found == rows, "{name} has {found} rows, but needs {rows}");
        self.check(name)
    }

    /// Resolves a buffer into the memory that a back end reads: its copy on `gpu`, ordered for that stream, or else
    /// its copy on the host. Any other view stays as it is.
    pub(crate) fn on(self, gpu: Option<&Arc<Gpu>>) -> Result<Self> {
        let Some(buffer) = self.buffer else { return Ok(self) };
        let data = match gpu.filter(|gpu| buffer.reaches(gpu)) {
            Some(gpu) => Place::Device(buffer.on_gpu(gpu)?),
            None => Place::Host(buffer.on_host()?),
        };
        Ok(Self { data, shape: self.shape, buffer: None })
    }

    pub(crate) fn part(self, cols: Range<usize>) -> Self {
        Self { shape: self.shape.part(cols), ..self }
    }

    /// A copy on the host, with the columns packed.
    pub(crate) fn to_vec(self) -> Result<Vec<T>> {
        let packed = self.shape.to_packed();
        let mut copy = filled(T::default(), packed.rows * packed.cols)?;
        let data = self.buffer.map_or(Ok(self.data), Buffer::valid_copy)?;
        for col in 0..packed.cols {
            let (from, to) = (self.shape.column(col), &mut copy[packed.column(col)]);
            match data {
                Place::Host(values) => to.copy_from_slice(&values[from]),
                Place::Device(buffer) => buffer.read_at(from.start, to)?,
            }
        }
        Ok(copy)
    }

    /// The view as the `count` values of a matrix. It fails unless they fill its whole array.
    pub(crate) fn into_values(self, count: usize) -> Result<Self> {
        Error::check_length("number of values", count, self.len())?;
        Error::check_length("number of values in the view", count, self.shape.rows.saturating_mul(self.shape.cols))?;
        self.check("the view of the values")?;
        Ok(Self { shape: Shape::packed(count, 1), ..self })
    }
}

impl<'a, T: Element> From<&'a [T]> for Columns<'a, T> {
    fn from(values: &'a [T]) -> Self {
        Self { data: Place::Host(values), shape: Shape::packed(values.len(), 1), buffer: None }
    }
}

impl<'a, T: Element, const N: usize> From<&'a [T; N]> for Columns<'a, T> {
    fn from(values: &'a [T; N]) -> Self {
        values.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a Vec<T>> for Columns<'a, T> {
    fn from(values: &'a Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl<'a, T: Element> From<&'a Buffer<T>> for Columns<'a, T> {
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self { data: Place::Host(&[]), shape: Shape::packed(buffer.len(), 1), buffer: Some(buffer) }
    }
}

impl<'a, T> Columns<'a, T> {
    /// The array behind a view that has been resolved for the host.
    pub(crate) fn host_array(self) -> Result<(&'a [T], Shape)> {
        if let Place::Host(values) = self.data { Ok((values, self.shape)) } else { Err(not_on_host()) }
    }
}

impl<'a, T> ColumnsMut<'a, T> {
    /// As [`Columns::host_array`].
    pub(crate) fn host_array(self) -> Result<(&'a mut [T], Shape)> {
        if let Place::Host(values) = self.data { Ok((values, self.shape)) } else { Err(not_on_host()) }
    }
}

/// The columns that `fill` writes, one after another.
pub fn collect_columns<T: Element>(
    rows: usize,
    cols: usize,
    fill: impl FnOnce(ColumnsMut<'_, T>) -> Result<()>,
) -> Result<Vec<T>> {
    let mut values = zeroed(rows.saturating_mul(cols))?;
    fill(ColumnsMut::new(&mut values, rows, cols)).map(|()| values)
}

fn not_on_host() -> Error {
    Error::Invalid("a buffer is on a GPU, but the solver is on the CPU".into())
}

/// Columns to be written: the mutable counterpart of [`Columns`].
pub struct ColumnsMut<'a, T> {
    pub(crate) data: Place<&'a mut [T], &'a mut DeviceBuffer<T>>,
    pub(crate) shape: Shape,
    /// While this is set, `data` is empty: [`ColumnsMut::on`] chooses one of the buffer's copies.
    pub(crate) buffer: Option<&'a mut Buffer<T>>,
}

impl<'a, T: Element> ColumnsMut<'a, T> {
    /// Treats an array as `cols` columns of `rows` elements, one after another.
    pub fn new(array: impl Into<Self>, rows: usize, cols: usize) -> Self {
        Self { shape: Shape::packed(rows, cols), ..array.into() }
    }

    /// Sets the leading dimension. The elements between the columns are left alone.
    #[must_use]
    pub fn with_stride(self, stride: usize) -> Self {
        Self { shape: self.shape.with_stride(stride), ..self }
    }

    pub(crate) fn on_device(buffer: &'a mut DeviceBuffer<T>, shape: Shape) -> Self {
        Self { data: Place::Device(buffer), shape, buffer: None }
    }

    /// Checks that the destination of a result has this shape. A plain array of the right length is given the shape.
    pub(crate) fn shaped(self, name: &str, rows: usize, cols: usize) -> Result<Self> {
        self.shared().check(name)?;
        match (self.shape.rows, self.shape.cols) {
            found if found == (rows, cols) => Ok(self),
            (len, 1) if Some(len) == rows.checked_mul(cols) => Ok(Self::new(self, rows, cols)),
            (r, c) => Err(Error::Invalid(format!("{name} is {rows} by {cols}, but its place is {r} by {c}"))),
        }
    }

    /// As [`Columns::on`], for a checked view whose every element will be written before it is read.
    pub(crate) fn on(self, gpu: Option<&Arc<Gpu>>) -> Result<Self> {
        let has_gaps = self.shape.rows * self.shape.cols < self.shared().len();
        self.choose(gpu, has_gaps)
    }

    /// As [`Columns::on`]. A buffer's contents are unspecified afterwards unless `keep` is set.
    pub(crate) fn choose(self, gpu: Option<&Arc<Gpu>>, keep: bool) -> Result<Self> {
        let Some(buffer) = self.buffer else { return Ok(self) };
        let data = match (gpu.filter(|gpu| buffer.reaches(gpu)), keep) {
            (Some(gpu), true) => Place::Device(buffer.update_on_gpu(gpu)?),
            (Some(gpu), false) => Place::Device(buffer.replace_on_gpu(gpu)?),
            (None, true) => Place::Host(buffer.as_mut_slice()?),
            (None, false) => Place::Host(buffer.replace_on_host()?),
        };
        Ok(Self { data, shape: self.shape, buffer: None })
    }

    /// The same columns, for reading.
    pub(crate) fn shared(&self) -> Columns<'_, T> {
        let data = match &self.data {
            Place::Host(values) => Place::Host(&**values),
            Place::Device(buffer) => Place::Device(&**buffer),
        };
        Columns { data, shape: self.shape, buffer: self.buffer.as_deref() }
    }

    /// Replaces the columns by packed ones from the host.
    pub(crate) fn write(&mut self, values: &[T]) -> Result<()> {
        for (col, from) in values.chunks_exact(self.shape.rows).enumerate() {
            let to = self.shape.column(col);
            match &mut self.data {
                Place::Host(values) => values[to].copy_from_slice(from),
                Place::Device(buffer) => buffer.write_at(to.start, from)?,
            }
        }
        Ok(())
    }

    /// The same view, for a shorter time.
    pub(crate) fn reborrow(&mut self) -> ColumnsMut<'_, T> {
        ColumnsMut { shape: self.shape, ..self.part(0..0) }
    }

    pub(crate) fn part(&mut self, cols: Range<usize>) -> ColumnsMut<'_, T> {
        let data = match &mut self.data {
            Place::Host(values) => Place::Host(&mut **values),
            Place::Device(buffer) => Place::Device(&mut **buffer),
        };
        ColumnsMut { data, shape: self.shape.part(cols), buffer: self.buffer.as_deref_mut() }
    }
}

impl<'a, T: Element> From<&'a mut [T]> for ColumnsMut<'a, T> {
    fn from(values: &'a mut [T]) -> Self {
        Self { shape: Shape::packed(values.len(), 1), data: Place::Host(values), buffer: None }
    }
}

impl<'a, T: Element, const N: usize> From<&'a mut [T; N]> for ColumnsMut<'a, T> {
    fn from(values: &'a mut [T; N]) -> Self {
        values.as_mut_slice().into()
    }
}

impl<'a, T: Element> From<&'a mut Vec<T>> for ColumnsMut<'a, T> {
    fn from(values: &'a mut Vec<T>) -> Self {
        values.as_mut_slice().into()
    }
}

impl<'a, T: Element> From<&'a mut Buffer<T>> for ColumnsMut<'a, T> {
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self { data: Place::Host(&mut []), shape: Shape::packed(buffer.len(), 1), buffer: Some(buffer) }
    }
}

impl<T> fmt::Debug for Columns<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Columns({} by {}, stride {})", self.shape.rows, self.shape.cols, self.shape.stride)
    }
}

impl<T> fmt::Debug for ColumnsMut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ColumnsMut({} by {}, stride {})", self.shape.rows, self.shape.cols, self.shape.stride)
    }
}
