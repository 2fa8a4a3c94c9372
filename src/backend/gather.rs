//! Summing values that are in the caller's order into their slots, on a GPU.

use std::sync::Arc;

use crate::Result;
use crate::device::{
    DeviceBuffer, DeviceGather, Gpu, Grid, Kernel, Place, Shape, Source, Staging, bytes_of, get_or_insert,
};
use crate::matrix::{Assembled, Index};
use crate::numeric::Element;

/// A solver's values on a GPU, with what it takes to replace them.
pub struct DeviceValues<T> {
    pub slots: DeviceBuffer<T>,
    /// `None` if the caller's order is that of the slots.
    gather: Option<(Kernel, DeviceGather)>,
    /// For values that come from the host: pinned memory, and the place where they wait to be gathered.
    staging: Option<Staging<T>>,
    staged: Option<DeviceBuffer<T>>,
}

impl<T: Element> DeviceValues<T> {
    /// Slots of unspecified value. Any program in `T` that has the kernel `gather_values` will do. `sent` is the matrix's
    /// map, if that is on the GPU already.
    pub fn new(gpu: &Arc<Gpu>, matrix: &Assembled<T>, sent: Option<DeviceGather>, program: &Source) -> Result<Self> {
        let with_kernel = |map| gpu.program(program)?.kernel(c"gather_values").map(|kernel| (kernel, map));
        let gather = matrix
            .gather
            .as_ref()
            .map(|map| sent.map_or_else(|| DeviceGather::new(gpu, map), Ok).and_then(with_kernel))
            .transpose()?;
        Ok(Self { slots: DeviceBuffer::new(gpu, matrix.values.len())?, gather, staging: None, staged: None })
    }

    /// A copy of the values for another stream of the context, which it waits for.
    pub fn fork(&self, gpu: &Arc<Gpu>) -> Result<Self> {
        let gather = self.gather.as_ref().map(|(kernel, map)| (kernel.clone(), map.share_on(gpu)));
        let slots = self.slots.copy_on(gpu)?;
        gpu.stream.synchronize().map(|()| Self { slots, gather, staging: None, staged: None })
    }

    /// Allocates what `len` values from the host need, unless that is done. It gives the staging and their destination.
    pub fn reserve_for_host(&mut self, len: usize) -> Result<(&mut Staging<T>, &mut DeviceBuffer<T>)> {
        let staging = get_or_insert(&mut self.staging, || Staging::new(self.slots.gpu(), len))?;
        staging.start_threads_for(len);
        match self.gather {
            Some(_) => Ok((staging, DeviceBuffer::at_least(&mut self.staged, self.slots.gpu(), len)?)),
            None => Ok((staging, &mut self.slots)),
        }
    }

    /// Queues filling the slots from as many values as the matrix was given with.
    pub fn set(&mut self, given: Place<&[T], &DeviceBuffer<T>>) -> Result<()> {
        let given = match given {
            Place::Host(values) => {
                let (staging, to) = self.reserve_for_host(values.len())?;
                staging.upload(values, Shape::packed(values.len(), 1), to)?;
                to.pointer()
            }
            Place::Device(buffer) if self.gather.is_none() => return self.slots.copy_from(buffer),
            Place::Device(buffer) => buffer.pointer(),
        };
        let (Some((kernel, map)), slots) = (&self.gather, &self.slots) else { return Ok(()) };
        let (grid, len) = (Grid::thread_each(slots.len()), slots.len() as Index);
        // SAFETY: these are the kernel's parameters, and every source is a position in `given`.
        unsafe { kernel.launch(&slots.gpu().stream, grid, &[&map.argument(), &given, &slots.pointer(), &len]) }
    }

    pub fn bytes(&self) -> u64 {
        self.slots.bytes() + self.gather.as_ref().map_or(0, |(_, map)| map.bytes()) + bytes_of(&self.staged)
    }
}
