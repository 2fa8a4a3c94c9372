//! Dense arguments: column-major views of host or device memory.

use std::ops::Range;

use super::{Buffer, Device, DeviceBuffer};
use crate::matrix::{Element, filled};
use crate::{Error, Result};

/// Something that is either on the host or on a GPU.
#[derive(Clone, Copy)]
pub enum Place<Host, Device> {
    Host(Host),
    Device(Device),
}

/// Which elements of an array a view covers.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub rows: usize,
    pub cols: usize,
    pub stride: usize,
    /// The position of the first element.
    pub start: usize,
    /// The caller gave no stride, so the array must hold nothing else.
    exact: bool,
}

impl Shape {
    pub fn packed(rows: usize, cols: usize) -> Self {
        Self { rows, cols, stride: rows, start: 0, exact: true }
    }

    pub fn column(self, col: usize) -> Range<usize> {
        self.start + col * self.stride..self.start + col * self.stride + self.rows
    }

    pub fn part(self, cols: Range<usize>) -> Self {
        Self { cols: cols.len(), start: self.column(cols.start).start, exact: false, ..self }
    }

    /// The number of elements, provided that it is at most `len`.
    pub(super) fn packed_within(self, len: usize) -> Result<usize> {
        let expected = self.rows * self.cols;
        if expected <= len {
            Ok(expected)
        } else {
            Err(Error::Length { what: "staged elements", expected, found: len })
        }
    }

    /// The contiguous runs that make up a range of the elements as if packed: each one's packed position and its place.
    pub(super) fn runs(self, packed: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        (packed.start / self.rows..packed.end.div_ceil(self.rows)).map(move |col| {
            let (top, place) = (col * self.rows, self.column(col).start);
            let (from, to) = (packed.start.max(top), packed.end.min(top + self.rows));
            (from, place + from - top..place + to - top)
        })
    }

    /// Fails unless the view lies within an array of `len` elements.
    fn check(self, name: &str, len: usize) -> Result<()> {
        let Self { rows, cols, stride, .. } = self;
        if stride < rows {
            return Err(Error::Invalid(format!("{name} has a stride of {stride}, less than its {rows} rows")));
        }
        let needed = if cols == 0 { 0 } else { stride as u128 * (cols as u128 - 1) + rows as u128 };
        if needed > len as u128 || (self.exact && needed != len as u128) {
            let cause = format!("{name} is {rows} by {cols}, which takes {needed} elements, but its array has {len}");
            return Err(Error::Invalid(cause));
        }
        Ok(())
    }
}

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
}

impl<'a, T: Element> Columns<'a, T> {
    /// Reads an array as `cols` columns of `rows` elements, one after another.
    pub fn new(array: impl Into<Self>, rows: usize, cols: usize) -> Self {
        Self { shape: Shape::packed(rows, cols), ..array.into() }
    }

    /// Sets the leading dimension: the distance from the start of one column to the start of the next.
    #[must_use]
    pub fn with_stride(self, stride: usize) -> Self {
        Self { shape: Shape { stride, exact: false, ..self.shape }, ..self }
    }

    pub(crate) fn is_on_host(self) -> bool {
        matches!(self.data, Place::Host(_))
    }

    /// The length of the whole array.
    pub(crate) fn len(self) -> usize {
        match self.data {
            Place::Host(values) => values.len(),
            Place::Device(buffer) => buffer.len(),
        }
    }

    /// Fails unless the view is within its array, and that is within reach of a context on `device`.
    pub(crate) fn check(self, name: &str, device: Device) -> Result<()> {
        self.shape.check(name, self.len())?;
        let Place::Device(buffer) = self.data else { return Ok(()) };
        let home = Device::Cuda(buffer.gpu().info.ordinal);
        if home == device {
            return Ok(());
        }
        Err(Error::Invalid(format!("{name} is on {home}, but the device of the solver's context is {device}")))
    }

    pub(crate) fn part(self, cols: Range<usize>) -> Self {
        Self { shape: self.shape.part(cols), ..self }
    }

    /// A copy on the host, with the columns packed.
    pub(crate) fn to_vec(self) -> Result<Vec<T>> {
        let packed = Shape::packed(self.shape.rows, self.shape.cols);
        let mut copy = filled(T::default(), packed.rows * packed.cols)?;
        for col in 0..packed.cols {
            let (from, to) = (self.shape.column(col), &mut copy[packed.column(col)]);
            match self.data {
                Place::Host(values) => to.copy_from_slice(&values[from]),
                Place::Device(buffer) => buffer.read_at(from.start, to)?,
            }
        }
        Ok(copy)
    }

    /// The whole array as one column.
    pub(crate) fn whole(self) -> Self {
        Self { shape: Shape::packed(self.len(), 1), ..self }
    }
}

impl<'a, T: Element> From<&'a [T]> for Columns<'a, T> {
    fn from(values: &'a [T]) -> Self {
        Self { data: Place::Host(values), shape: Shape::packed(values.len(), 1) }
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
        match &buffer.0 {
            Place::Host(values) => values.into(),
            Place::Device(buffer) => Self { shape: Shape::packed(buffer.len(), 1), data: Place::Device(buffer) },
        }
    }
}

/// Columns to be written: the mutable counterpart of [`Columns`].
pub struct ColumnsMut<'a, T> {
    pub(crate) data: Place<&'a mut [T], &'a mut DeviceBuffer<T>>,
    pub(crate) shape: Shape,
}

impl<'a, T: Element> ColumnsMut<'a, T> {
    /// Treats an array as `cols` columns of `rows` elements, one after another.
    pub fn new(array: impl Into<Self>, rows: usize, cols: usize) -> Self {
        Self { shape: Shape::packed(rows, cols), ..array.into() }
    }

    /// Sets the leading dimension. The elements between the columns are left alone.
    #[must_use]
    pub fn with_stride(self, stride: usize) -> Self {
        Self { shape: Shape { stride, exact: false, ..self.shape }, ..self }
    }

    pub(crate) fn shared(&self) -> Columns<'_, T> {
        let data = match &self.data {
            Place::Host(values) => Place::Host(&**values),
            Place::Device(buffer) => Place::Device(&**buffer),
        };
        Columns { data, shape: self.shape }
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

    pub(crate) fn part(&mut self, cols: Range<usize>) -> ColumnsMut<'_, T> {
        let data = match &mut self.data {
            Place::Host(values) => Place::Host(&mut **values),
            Place::Device(buffer) => Place::Device(&mut **buffer),
        };
        ColumnsMut { data, shape: self.shape.part(cols) }
    }
}

impl<'a, T: Element> From<&'a mut [T]> for ColumnsMut<'a, T> {
    fn from(values: &'a mut [T]) -> Self {
        Self { shape: Shape::packed(values.len(), 1), data: Place::Host(values) }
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
        match &mut buffer.0 {
            Place::Host(values) => values.into(),
            Place::Device(buffer) => Self { shape: Shape::packed(buffer.len(), 1), data: Place::Device(buffer) },
        }
    }
}
