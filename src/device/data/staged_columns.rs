//! Device copies of dense arguments that the caller has on the host.

use std::sync::Arc;

use super::coherence::Place;
use super::columns::{Columns, ColumnsMut};
use super::device_buffer::DeviceBuffer;
use super::shape::Shape;
use super::staging::Staging;
use crate::Result;
use crate::device::gpu::Gpu;
use crate::numeric::Element;

/// Device memory for one input and one output, each of which grows to the largest seen so far.
pub struct StagedColumns<T> {
    input: Option<DeviceBuffer<T>>,
    output: Option<DeviceBuffer<T>>,
    staging: Staging<T>,
    gpu: Arc<Gpu>,
}

impl<T: Element> StagedColumns<T> {
    pub fn new(gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self { input: None, output: None, staging: Staging::new(gpu, usize::MAX)?, gpu: gpu.clone() })
    }

    /// The same columns on the device, for work that is queued next on the GPU's stream.
    pub fn input<'a>(&'a mut self, columns: Columns<'a, T>) -> Result<Columns<'a, T>> {
        stage(&mut self.input, &mut self.staging, &self.gpu, columns)
    }

    /// Runs `work` on device views of the input and the output, and copies the output back if it succeeds.
    pub fn with_both(
        &mut self,
        input: Columns<'_, T>,
        output: &mut ColumnsMut<'_, T>,
        work: impl FnOnce(Columns<'_, T>, &mut ColumnsMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let input = stage(&mut self.input, &mut self.staging, &self.gpu, input)?;
        let Place::Host(values) = &mut output.data else { return work(input, output) };
        let shape = Shape::packed(output.shape.rows, output.shape.cols);
        let buffer = DeviceBuffer::at_least(&mut self.output, &self.gpu, shape.rows * shape.cols)?;
        work(input, &mut ColumnsMut::on_device(buffer, shape))?;
        self.staging.download(buffer, values, output.shape)
    }

    pub fn bytes(&self) -> u64 {
        self.input.iter().chain(&self.output).map(DeviceBuffer::bytes).sum()
    }
}

/// Queues a copy of host columns into `kept`, packed. Columns that are on the device already stay where they are.
fn stage<'a, T: Element>(
    kept: &'a mut Option<DeviceBuffer<T>>,
    staging: &mut Staging<T>,
    gpu: &Arc<Gpu>,
    columns: Columns<'a, T>,
) -> Result<Columns<'a, T>> {
    let Place::Host(values) = columns.data else { return Ok(columns) };
    let shape = Shape::packed(columns.shape.rows, columns.shape.cols);
    let buffer = DeviceBuffer::at_least(kept, gpu, shape.rows * shape.cols)?;
    staging.upload(values, columns.shape, buffer)?;
    Ok(Columns::on_device(buffer, shape))
}
