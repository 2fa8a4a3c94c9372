//! Single values that may be on the device.

use super::buffer::{Buffer, Storable};
use crate::Result;
use crate::device::context::SparseContext;

/// One value that stays on the device until it is read, made by [`SparseContext::scalar`]. Like a [`Buffer`], it
/// moves only when it must.
#[derive(Debug)]
pub struct DeviceScalar<T>(Buffer<T>);

impl SparseContext {
    /// A [`DeviceScalar`] that holds zero.
    pub fn scalar<T: Storable>(&self) -> DeviceScalar<T> {
        DeviceScalar(self.zeros(1))
    }
}

impl<T: Storable> DeviceScalar<T> {
    /// The value. If the device wrote it last, this waits for the device.
    pub fn get(&self) -> Result<T> {
        Ok(self.0.as_slice()?[0])
    }

    /// Replaces the value.
    pub fn set(&mut self, value: T) -> Result<()> {
        self.0.write(&[value])
    }

    pub(crate) fn buffer(&self) -> &Buffer<T> {
        &self.0
    }

    pub(crate) fn buffer_mut(&mut self) -> &mut Buffer<T> {
        &mut self.0
    }
}

/// A scalar argument. A plain value and a `&DeviceScalar` both convert into it.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Scalar<'a, T> {
    /// A value that is known now.
    Host(T),
    /// A value that is read when the stream reaches the operation.
    Device(&'a DeviceScalar<T>),
}

impl<T: Storable> Scalar<'_, T> {
    /// The value. It may have to wait for the device.
    pub fn get(self) -> Result<T> {
        match self {
            Self::Host(value) => Ok(value),
            Self::Device(scalar) => scalar.get(),
        }
    }
}

impl<T: Storable> From<T> for Scalar<'_, T> {
    fn from(value: T) -> Self {
        Self::Host(value)
    }
}

impl<'a, T: Storable> From<&'a DeviceScalar<T>> for Scalar<'a, T> {
    fn from(scalar: &'a DeviceScalar<T>) -> Self {
        Self::Device(scalar)
    }
}
