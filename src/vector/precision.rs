//! Moving a vector on a GPU between its element type and double precision, with a weight for each row.

use std::sync::Arc;

use super::algebra::address;
use super::kernels::{Name, launch, over};
use crate::Result;
use crate::device::{Buffer, DeviceBuffer, Gpu};
use crate::numeric::Element;

/// Queues `to` = `factor` × `from` / `weights`. The vectors must be equally long.
pub fn narrow_unweighted<T: Element>(
    gpu: &Arc<Gpu>,
    from: &Buffer<T::Wide>,
    (weights, factor): (&Buffer<f64>, f64),
    to: &mut DeviceBuffer<T>,
) -> Result<()> {
    let (from, weights, len) = (from.on_gpu(gpu)?.pointer(), weights.on_gpu(gpu)?.pointer(), to.len());
    // SAFETY: these are the kernel's parameters, and the vectors are equally long.
    unsafe {
        launch::<T>(gpu, Name::NarrowUnweighted, over(len), &[&from, &weights, &factor, &to.pointer(), &(len as u64)])
    }
}

/// Queues `to` = `weights` × `from` / `divisor`. The vectors must be equally long.
pub fn widen_weighted<T: Element>(
    gpu: &Arc<Gpu>,
    from: &DeviceBuffer<T>,
    (weights, divisor): (Option<&Buffer<f64>>, f64),
    to: &mut Buffer<T::Wide>,
) -> Result<()> {
    let (weights, to, len) = (address(weights, gpu)?, to.replace_on_gpu(gpu)?.pointer(), from.len());
    // SAFETY: these are the kernel's parameters, and the vectors are equally long.
    unsafe {
        launch::<T>(gpu, Name::WidenWeighted, over(len), &[&from.pointer(), &weights, &divisor, &to, &(len as u64)])
    }
}
