//! Replacing a matrix's values, and the row weights that are computed from them.

use std::sync::Arc;

use super::Algebra;
use super::kernels::{Name, launch, over};
use crate::device::{Buffer, Columns, DeviceBuffer, DeviceMatrix, GatherArgument, Gpu, Place, Pointer, SparseMatrix};
use crate::numeric::Element;
use crate::{ErrorKind, Result};

impl<T: Element> SparseMatrix<T> {
    /// Replaces the values, which come as for [`Solver::refactor`](crate::Solver::refactor).
    ///
    /// Products, iterations and solvers that are made later use the new values. Existing solvers and clones do not.
    /// From a [`Buffer`] on the GPU the copy is only queued, on the stream that was current for the upload.
    ///
    /// After a failure of the device or a lack of memory, every use of the values fails until this call succeeds.
    pub fn set_values<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<()> {
        self.context().check_not_captured()?;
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
                let matrix = self.on_gpu(gpu)?;
                let map = matrix.gather(gather)?.argument();
                // SAFETY: the map belongs to this matrix, and `into_values` has checked the number of given values.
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

    /// The address of the current values on `gpu`, one for each slot. It is valid while both
    /// `self` and `matrix` are borrowed.
    pub(super) fn values_on_gpu(&self, matrix: &DeviceMatrix<T>, gpu: &Arc<Gpu>) -> Result<Pointer<T>> {
        Ok(self.set()?.map_or(Ok(&matrix.values), |values| values.on_gpu(gpu))?.pointer())
    }
}

/// Queues, on the stream of `slots`, setting each slot to the sum of its `given` values.
///
/// # Safety
/// The map must cover the slots, and its sources must lie within `given`.
pub(super) unsafe fn gather_on_gpu<T: Element>(
    map: GatherArgument,
    given: Pointer<T>,
    slots: &mut DeviceBuffer<T>,
) -> Result<()> {
    let (gpu, to, len) = (slots.gpu(), slots.pointer(), slots.len());
    // SAFETY: the caller vouches for the map, and these are the kernel's parameters.
    unsafe { launch::<T>(gpu, Name::Gather, over(len), &[&map, &given, &to, &(len as u64)]) }
}

impl Algebra<'_> {
    /// Sets each row's weight to the reciprocal of its largest modulus, or to 1 unless both of those are finite.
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
