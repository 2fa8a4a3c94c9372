//! The values that a matrix has for products, and what is derived from them.

use std::sync::Arc;

use num_complex::Complex64;

use super::Algebra;
use super::kernels::{Name, launch, over};
use crate::device::{Buffer, Columns, DeviceBuffer, DeviceMatrix, Gpu, Place, Pointer, SparseMatrix};
use crate::matrix::Index;
use crate::numeric::Element;
use crate::{ErrorKind, Result};

impl<T: Element> SparseMatrix<T> {
    /// Replaces the values, which come as for [`Solver::refactor`](crate::Solver::refactor).
    ///
    /// They serve products, iterations and the solvers that are made later. Existing solvers and clones keep their own.
    /// From a [`Buffer`] on the GPU the copy is only queued, on the stream that was current for the upload.
    ///
    /// If the device or the memory fails, so does every use of the values, until this succeeds.
    pub fn set_values<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<()> {
        (super::calls().set_values)(self, values.into().into_values(self.host().given)?).inspect_err(|error| {
            if error.kind() == ErrorKind::Resource {
                self.lose_values(error);
            }
        })
    }

    pub(super) fn take_values(&mut self, given: Columns<'_, T>) -> Result<()> {
        let (host, context) = (self.host().clone(), self.context().clone());
        let algebra = Algebra::following(&context, given.buffer.is_some_and(Buffer::has_moved));
        match (given.on(algebra.gpu)?.data, algebra.gpu) {
            (Place::Device(given), Some(gpu)) => {
                let Some(gather) = &host.gather else {
                    return self.replace_values(|slots| slots.replace_on_gpu(gpu)?.copy_from(given));
                };
                let (matrix, image) = (self.on_gpu(gpu)?, gather.symmetry.mirror(Complex64::new(1.0, 1.0)));
                let [offsets, sources] = matrix.gather(gather)?;
                let map = (offsets.pointer(), sources.pointer(), [image.re as i32, image.im as i32]);
                // SAFETY: the map is that of this matrix, and there are as many values as it was given with.
                self.replace_values(|slots| unsafe { gather_on_gpu(map, given.pointer(), slots.replace_on_gpu(gpu)?) })
            }
            (Place::Host(given), _) => self.replace_values(|slots| {
                let slots = slots.replace_on_host()?;
                context.on_threads(|| host.gather_values(given, slots));
                Ok(())
            }),
            (Place::Device(_), None) => unreachable!("a view is on a GPU only if one was given"),
        }
    }

    /// The current values on `gpu`, slot by slot, while both `self` and `matrix` are borrowed.
    pub(super) fn values_on_gpu(&self, matrix: &DeviceMatrix<T>, gpu: &Arc<Gpu>) -> Result<Pointer<T>> {
        Ok(self.set()?.map_or(Ok(&matrix.values), |values| values.on_gpu(gpu))?.pointer())
    }
}

/// Queues filling the slots by offsets, sources and the signs of a mirror image, on their own stream.
///
/// # Safety
/// The map must cover the slots, and its sources must lie within `given`.
pub(super) unsafe fn gather_on_gpu<T: Element>(
    (offsets, sources, [real, imaginary]): (Pointer<Index>, Pointer<Index>, [i32; 2]),
    given: Pointer<T>,
    slots: &mut DeviceBuffer<T>,
) -> Result<()> {
    let (gpu, to, len) = (slots.gpu(), slots.pointer(), slots.len());
    // SAFETY: the caller's promise, and these are the kernel's parameters.
    unsafe {
        launch::<T>(gpu, Name::Gather, over(len), &[&offsets, &sources, &real, &imaginary, &given, &to, &(len as u64)])
    }
}

impl Algebra<'_> {
    /// Sets each row's weight to the reciprocal of its largest entry, or to 1 if that has none.
    pub fn row_weights<T: Element>(self, a: &SparseMatrix<T>, weights: &mut Buffer<f64>) -> Result<()> {
        let Some(gpu) = self.gpu else {
            let (pattern, values) = (&a.host().pattern, a.values_on_host()?);
            for (row, weight) in weights.replace_on_host()?.iter_mut().enumerate() {
                let largest = values[pattern.slots(row)].iter().map(|value| value.modulus()).fold(0.0, f64::max);
                *weight = if largest.is_finite() && largest.recip().is_finite() { largest.recip() } else { 1.0 };
            }
            return Ok(());
        };
        let (matrix, rows) = (a.on_gpu(gpu)?, a.rows() as u64);
        let (offsets, values) = (matrix.offsets.pointer(), a.values_on_gpu(&matrix, gpu)?);
        let weights = weights.replace_on_gpu(gpu)?.pointer();
        // SAFETY: these are the kernel's parameters, and there is a weight for every row.
        unsafe { launch::<T>(gpu, Name::RowWeights, over(8 * a.rows()), &[&offsets, &values, &weights, &rows]) }
    }
}
