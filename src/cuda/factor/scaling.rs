//! Scales the values for a pivoted factorization on the device, as [`crate::cpu`] does on the host.

use std::sync::Arc;

use crate::Result;
use crate::backend::Setup;
use crate::cuda::programs::{factor_program, kernels};
use crate::device::{DeviceBuffer, DeviceMatrix, Gpu, Grid, Pointer};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::order::Scaling;

/// Mirrors `Scaling` in `kernels/factor/scaling.cuh`.
#[repr(C)]
struct ScalingArgument<T> {
    offsets: Pointer<Index>,
    indices: Pointer<Index>,
    values: Pointer<T>,
    base_rows: Pointer<f64>,
    base_cols: Pointer<f64>,
    largest: Pointer<u32>,
    several: Pointer<u32>,
    rows: Pointer<f64>,
    cols: Pointer<f64>,
    scaled: Pointer<T>,
    singleton_weight: f64,
    size: Index,
    slots: Index,
}

kernels! { struct Kernels { measure_rows, scale_values } }

/// The scaled values and their scales. Each pair of buffers holds the rows' scales and then the columns'.
pub struct Scaled<T> {
    kernels: Kernels,
    base: [DeviceBuffer<f64>; 2],
    /// Each row's largest size, and then whether each has several nonzeros.
    largest: DeviceBuffer<u32>,
    pub scales: [DeviceBuffer<f64>; 2],
    pub values: DeviceBuffer<T>,
    singleton_weight: f64,
}

impl<T: Element> Scaled<T> {
    /// Scaled values of this many slots, which start as zeros.
    pub fn new(gpu: &Arc<Gpu>, setup: &Setup, base: &Scaling, slots: usize) -> Result<Self> {
        let mut values = DeviceBuffer::new(gpu, slots)?;
        values.fill_bytes(0)?;
        let (program, size) = (gpu.program(&factor_program(T::PRECISION, setup.kind))?, base.rows.len());
        Ok(Self {
            kernels: Kernels::load(&program)?,
            base: DeviceBuffer::from_slices(gpu, [&base.rows, &base.cols])?,
            largest: DeviceBuffer::new(gpu, 2 * size)?,
            scales: [DeviceBuffer::new(gpu, size)?, DeviceBuffer::new(gpu, size)?],
            values,
            singleton_weight: setup.singleton_weight(),
        })
    }

    /// A copy of the scales alone, for frozen tables on another stream of the context.
    pub fn scales_on(&self, gpu: &Arc<Gpu>) -> Result<Self> {
        Ok(Self {
            kernels: self.kernels.clone(),
            base: self.base.each_ref().map(|base| base.share_on(gpu)),
            largest: DeviceBuffer::new(gpu, 0)?,
            scales: [self.scales[0].copy_on(gpu)?, self.scales[1].copy_on(gpu)?],
            values: DeviceBuffer::new(gpu, 0)?,
            singleton_weight: self.singleton_weight,
        })
    }

    /// Queues scaling `values`, which have the pattern of `matrix`. That must be the pattern that this was made for.
    pub fn update<M>(&mut self, matrix: &DeviceMatrix<M>, values: &DeviceBuffer<T>) -> Result<()> {
        self.largest.fill_bytes(0)?;
        let (stream, size, slots) = (&values.gpu().stream, self.base[0].len(), values.len());
        let argument = ScalingArgument {
            offsets: matrix.offsets.pointer(),
            indices: matrix.indices.pointer(),
            values: values.pointer(),
            base_rows: self.base[0].pointer(),
            base_cols: self.base[1].pointer(),
            largest: self.largest.pointer(),
            several: self.largest.pointer().at(size),
            rows: self.scales[0].pointer(),
            cols: self.scales[1].pointer(),
            scaled: self.values.pointer(),
            singleton_weight: self.singleton_weight,
            size: size as Index,
            slots: slots as Index,
        };
        // SAFETY: this is the kernels' parameter, and its arrays have the sizes that it states.
        unsafe {
            self.kernels.measure_rows.launch(stream, Grid::thread_each(slots), &[&argument])?;
            self.kernels.scale_values.launch(stream, Grid::thread_each(slots.max(size)), &[&argument])
        }
    }

    pub fn bytes(&self) -> u64 {
        4 * self.base[0].bytes() + self.largest.bytes() + self.values.bytes()
    }
}
