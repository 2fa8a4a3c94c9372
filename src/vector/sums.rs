//! Dot products and norms.

use std::sync::Arc;

use super::Algebra;
use super::algebra::address;
use super::kernels::{Name, SUMS_BYTES, launch, over};
use crate::Result;
use crate::device::{Buffer, Gpu};
use crate::numeric::{Element, Number};

/// The squares of a norm are summed in three ranges (Blue, 1978), so that none overflows or underflows. These are the
/// bounds between the ranges, and the scale for the two outer ones.
const SMALL: f64 = f64::from_bits((1023 - 480) << 52);
const LARGE: f64 = f64::from_bits((1023 + 480) << 52);
const RESCALE: f64 = f64::from_bits((1023 + 600) << 52);

/// A buffer, and the position in it that takes the result.
type Target<'a, T> = (&'a mut Buffer<T>, usize);

impl Algebra<'_> {
    /// xᴴ y.
    pub fn dot<T: Element>(self, x: &Buffer<T>, y: &Buffer<T>, (to, at): Target<'_, T>) -> Result<()> {
        if let Some(gpu) = self.gpu {
            return sum_on_gpu(gpu, x, Some(y), None, (to, at));
        }
        let terms = x.on_host()?.iter().zip(y.on_host()?);
        let sum = terms.fold(T::Wide::default(), |sum, (x, y)| sum + x.widen().conjugate() * y.widen());
        to.as_mut_slice()?[at] = T::from_complex(sum.to_complex());
        Ok(())
    }

    /// The Euclidean norm of x, after each element is multiplied by its weight if there are weights.
    pub fn norm<T: Element>(self, x: &Buffer<T>, weights: Option<&Buffer<f64>>, (to, at): Target<'_, T>) -> Result<()> {
        if let Some(gpu) = self.gpu {
            return sum_on_gpu(gpu, x, None, weights, (to, at));
        }
        let (weights, [mut small, mut middle, mut large]) = (weights.map(Buffer::on_host).transpose()?, [0.0f64; 3]);
        for (k, x) in x.on_host()?.iter().enumerate() {
            let value = x.to_complex() * weights.map_or(1.0, |weights| weights[k]);
            for part in [value.re, value.im].into_iter().take(1 + usize::from(T::IS_COMPLEX)) {
                match part.abs() {
                    size if size < SMALL => small += (size * RESCALE).powi(2),
                    size if size > LARGE => large += (size / RESCALE).powi(2),
                    size => middle += size * size,
                }
            }
        }
        let norm = (small.sqrt() / RESCALE).hypot(middle.sqrt()).hypot(large.sqrt() * RESCALE);
        to.as_mut_slice()?[at] = T::from_complex(if middle.is_nan() { middle } else { norm }.into());
        Ok(())
    }
}

/// Queues the dot product of x and y, or the weighted norm of x if there is no y.
fn sum_on_gpu<T: Element>(
    gpu: &Arc<Gpu>,
    x: &Buffer<T>,
    y: Option<&Buffer<T>>,
    weights: Option<&Buffer<f64>>,
    (to, at): Target<'_, T>,
) -> Result<()> {
    let (len, grid, is_norm) = (x.len() as u64, over(x.len()), i32::from(y.is_none()));
    let (x, y, weights) = (x.on_gpu(gpu)?.pointer(), address(y, gpu)?, address(weights, gpu)?);
    let to = if to.len() == 1 { to.replace_on_gpu(gpu) } else { to.update_on_gpu(gpu) }?.pointer().at(at);
    // SAFETY: these are the kernels' parameters, the vectors are equally long, and every block has its partial sums.
    gpu.with_scratch(SUMS_BYTES, |sums| unsafe {
        launch::<T>(gpu, Name::SumBlocks, grid, &[&x, &y, &weights, &len, &sums])?;
        launch::<T>(gpu, Name::FinishSum, over(1), &[&sums, &(grid.blocks as u64), &is_norm, &to])
    })
}
