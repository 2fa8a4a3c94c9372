//! Device copies of dense arguments that the caller has on the host.

use std::sync::Arc;

use super::coherence::Place;
use super::columns::{Columns, ColumnsMut};
use super::device_buffer::{DeviceBuffer, bytes_of};
use super::shape::Shape;
use super::staging::Staging;
use crate::Result;
use crate::device::driver::sync::get_or_insert;
use crate::device::gpu::Gpu;
use crate::numeric::Element;

/// Device memory for one input and one output, each of which grows to the largest seen so far.
pub struct StagedColumns<T> {
    input: Option<DeviceBuffer<T>>,
    output: Option<DeviceBuffer<T>>,
    /// It is made for the first columns on the host, to suit transfers of `usual` elements.
    staging: Option<Staging<T>>,
    usual: usize,
    gpu: Arc<Gpu>,
}

impl<T: Element> StagedColumns<T> {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Self::sized_for(gpu, usize::MAX)
    }

    /// With no more pinned memory than transfers of about `usual` elements need. Longer ones work too.
    pub fn sized_for(gpu: &Arc<Gpu>, usual: usize) -> Result<Self> {
        Ok(Self { input: None, output: None, staging: None, usual, gpu: gpu.clone() })
    }

    /// The same columns on the device, for work that is queued next on the GPU's stream. It queues a copy of host
    /// columns, packed. Columns that are on the device already stay where they are.
    pub fn input<'a>(&'a mut self, columns: Columns<'a, T>) -> Result<Columns<'a, T>> {
        let Place::Host(values) = columns.data else { return Ok(columns) };
        let shape = columns.shape.to_packed();
        let buffer = DeviceBuffer::at_least(&mut self.input, &self.gpu, shape.rows * shape.cols)?;
        get_or_insert(&mut self.staging, || Staging::new(&self.gpu, self.usual))?.upload(
            values,
            columns.shape,
            buffer,
        )?;
        Ok(Columns::on_device(buffer, shape))
    }

    /// As [`input`](Self::input), with no transfer, for the columns that it was given last.
    pub fn last_input<'a>(&'a self, columns: Columns<'a, T>) -> Columns<'a, T> {
        let staged = self.input.as_ref().filter(|_| columns.is_on_host());
        staged.map_or(columns, |buffer| Columns::on_device(buffer, columns.shape.to_packed()))
    }

    /// The device memory for an output of these dimensions.
    pub fn output(&mut self, shape: Shape) -> Result<&mut DeviceBuffer<T>> {
        DeviceBuffer::at_least(&mut self.output, &self.gpu, shape.rows * shape.cols)
    }

    /// Copies the output, if there has been one, into the columns that `shape` selects in `to`, and waits.
    pub fn download(&mut self, to: &mut [T], shape: Shape) -> Result<()> {
        let Some(output) = &self.output else { return Ok(()) };
        get_or_insert(&mut self.staging, || Staging::new(&self.gpu, self.usual))?.download(output, to, shape)
    }

    /// Runs `work` on device views of the input and the output, and copies the output back if it succeeds.
    pub fn with_both(
        &mut self,
        input: Columns<'_, T>,
        output: &mut ColumnsMut<'_, T>,
        work: impl FnOnce(Columns<'_, T>, &mut ColumnsMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        self.input(input)?;
        let Place::Host(values) = &mut output.data else { return work(self.last_input(input), output) };
        let mut buffer = self.output(output.shape)?.share();
        work(self.last_input(input), &mut ColumnsMut::on_device(&mut buffer, output.shape.to_packed()))?;
        self.download(values, output.shape)
    }

    /// Runs `work` on a device view of the output, and copies the output back if it succeeds.
    pub fn with_output(
        &mut self,
        mut output: ColumnsMut<'_, T>,
        work: impl FnOnce(ColumnsMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let Place::Host(values) = &mut output.data else { return work(output) };
        work(ColumnsMut::on_device(self.output(output.shape)?, output.shape.to_packed()))?;
        self.download(values, output.shape)
    }

    pub fn bytes(&self) -> u64 {
        bytes_of(&self.input) + bytes_of(&self.output)
    }
}
