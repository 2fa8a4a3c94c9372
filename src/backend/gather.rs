//! New values in the caller's order, on their way into their slots.

use std::sync::Arc;

use crate::Result;
use crate::device::{DeviceBuffer, Gpu, Grid, Kernel, Place, Pointer, Shape, Source, Staging};
use crate::matrix::{Assembled, Index, Symmetry};
use crate::numeric::Element;

/// Mirrors `Gather` in `kernels/gather.cuh`.
#[repr(C)]
pub struct GatherArgument {
    offsets: Pointer<Index>,
    sources: Pointer<Index>,
    signs: [i32; 2],
}

impl GatherArgument {
    /// For entries that are the slots, in order.
    pub const IDENTITY: Self = Self { offsets: Pointer::NULL, sources: Pointer::NULL, signs: [1, 1] };
}

/// The device's copy of a matrix's map from the caller's entries to slots.
pub struct DeviceGather {
    offsets: DeviceBuffer<Index>,
    sources: DeviceBuffer<Index>,
    /// What a mirror image multiplies the real and the imaginary part by.
    signs: [i32; 2],
}

impl DeviceGather {
    /// `None` if the caller's order is that of the slots.
    pub fn new<T>(gpu: &Arc<Gpu>, matrix: &Assembled<T>) -> Result<Option<Self>> {
        let Some(gather) = &matrix.gather else { return Ok(None) };
        Ok(Some(Self {
            offsets: DeviceBuffer::from_slice(gpu, &gather.offsets)?,
            sources: DeviceBuffer::from_slice(gpu, &gather.sources)?,
            signs: match gather.symmetry {
                Symmetry::Symmetric => [1, 1],
                Symmetry::Hermitian => [1, -1],
                Symmetry::SkewSymmetric => [-1, -1],
            },
        }))
    }

    pub fn argument(&self) -> GatherArgument {
        GatherArgument { offsets: self.offsets.pointer(), sources: self.sources.pointer(), signs: self.signs }
    }
}

/// Takes one solver's values.
pub struct ValueGather<T> {
    /// `None` if the caller's order is that of the slots.
    gather: Option<(Kernel, DeviceGather)>,
    /// Where values from the host land, once any have come.
    landed: Option<DeviceBuffer<T>>,
}

impl<T: Element> ValueGather<T> {
    /// Any program in `T` that includes `values.cuh` will do.
    pub fn new(gpu: &Arc<Gpu>, matrix: &Assembled<T>, program: &Source) -> Result<Self> {
        let with_kernel = |map| gpu.program(program)?.kernel(c"gather_values").map(|kernel| (kernel, map));
        Ok(Self { gather: DeviceGather::new(gpu, matrix)?.map(with_kernel).transpose()?, landed: None })
    }

    /// Queues filling the slots from as many values as the matrix was given with.
    pub fn run(
        &mut self,
        given: Place<&[T], &DeviceBuffer<T>>,
        staging: &mut Staging<T>,
        slots: &mut DeviceBuffer<T>,
    ) -> Result<()> {
        let mut upload =
            |values: &[T], to: &mut DeviceBuffer<T>| staging.upload(values, Shape::packed(values.len(), 1), to);
        let Some((kernel, map)) = &self.gather else {
            return match given {
                Place::Host(values) => upload(values, slots),
                Place::Device(buffer) => slots.copy_from(buffer),
            };
        };
        let gpu = slots.gpu();
        let given = match given {
            Place::Device(buffer) => buffer.pointer(),
            Place::Host(values) => {
                let landed = DeviceBuffer::at_least(&mut self.landed, gpu, values.len())?;
                upload(values, landed)?;
                landed.pointer()
            }
        };
        // SAFETY: these are the kernel's parameters, and every source is a position in `given`.
        unsafe {
            kernel.launch(
                &gpu.stream,
                Grid::new(slots.len().div_ceil(256), 256),
                &[&map.argument(), &given, &slots.pointer(), &(slots.len() as Index)],
            )
        }
    }

    pub fn bytes(&self) -> u64 {
        let map = self.gather.as_ref().map_or(0, |(_, map)| map.offsets.bytes() + map.sources.bytes());
        map + self.landed.as_ref().map_or(0, DeviceBuffer::bytes)
    }
}
