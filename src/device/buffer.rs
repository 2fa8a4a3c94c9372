//! A caller's array on the context's device.

use std::{fmt, sync::Arc};

use super::{DeviceBuffer, Gpu, Place};
use crate::matrix::{Element, filled};
use crate::{Error, Result};

/// An array that stays on the device between calls, made by [`SparseContext::buffer`](crate::SparseContext::buffer).
///
/// Solvers take it wherever they take a slice, and then move nothing over the bus.
pub struct Buffer<T>(pub(super) Place<Vec<T>, DeviceBuffer<T>>);

impl<T: Element> Buffer<T> {
    pub(super) fn new(gpu: Option<&Arc<Gpu>>, values: &[T]) -> Result<Self> {
        let mut buffer = Self(match gpu {
            Some(gpu) => Place::Device(DeviceBuffer::new(gpu, values.len())?),
            None => Place::Host(filled(T::default(), values.len())?),
        });
        buffer.write(values)?;
        Ok(buffer)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        match &self.0 {
            Place::Host(values) => values.len(),
            Place::Device(buffer) => buffer.len(),
        }
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Replaces the contents by as many values from the host.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        match &mut self.0 {
            Place::Host(mine) => {
                Error::check_length("number of values for the buffer", mine.len(), values.len())?;
                mine.copy_from_slice(values);
                Ok(())
            }
            Place::Device(buffer) => buffer.write(values),
        }
    }

    /// Copies the contents to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = filled(T::default(), self.len())?;
        match &self.0 {
            Place::Host(mine) => values.copy_from_slice(mine),
            Place::Device(buffer) => buffer.read_at(0, &mut values)?,
        }
        Ok(values)
    }

    /// The `CUdeviceptr` for your own kernels, or `None` if the buffer is on the host.
    ///
    /// Our calls have finished with a buffer when they return. Wait for your own work on it before the next one.
    pub fn device_address(&self) -> Option<u64> {
        match &self.0 {
            Place::Host(_) => None,
            Place::Device(buffer) => Some(buffer.pointer().address()),
        }
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.device_address().is_some() { "GPU" } else { "host" };
        write!(f, "Buffer({} elements on the {place})", self.len())
    }
}
