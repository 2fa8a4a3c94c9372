//! Device copies of dense arguments that the caller has on the host.

use std::sync::Arc;

use super::{Columns, ColumnsMut, DeviceBuffer, Gpu, Place, Shape, Staging};
use crate::Result;
use crate::numeric::Element;

/// Room for one input and one output, which grows to the largest that has come.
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

    /// The same columns on the device, once the GPU's stream gets there.
    pub fn input<'a>(&'a mut self, columns: Columns<'a, T>) -> Result<Columns<'a, T>> {
        land(&mut self.input, &mut self.staging, &self.gpu, columns)
    }

    /// Runs `work` on device views of both, and delivers the output if it succeeds.
    pub fn with_both(
        &mut self,
        input: Columns<'_, T>,
        output: &mut ColumnsMut<'_, T>,
        work: impl FnOnce(Columns<'_, T>, &mut ColumnsMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let input = land(&mut self.input, &mut self.staging, &self.gpu, input)?;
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

fn land<'a, T: Element>(
    slot: &'a mut Option<DeviceBuffer<T>>,
    staging: &mut Staging<T>,
    gpu: &Arc<Gpu>,
    columns: Columns<'a, T>,
) -> Result<Columns<'a, T>> {
    let Place::Host(values) = columns.data else { return Ok(columns) };
    let shape = Shape::packed(columns.shape.rows, columns.shape.cols);
    let buffer = DeviceBuffer::at_least(slot, gpu, shape.rows * shape.cols)?;
    staging.upload(values, columns.shape, buffer)?;
    Ok(Columns::on_device(buffer, shape))
}
