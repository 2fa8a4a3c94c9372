//! One cycle of recovery's FGMRES, whose vectors are in double precision and on the device of the factors.

use std::sync::Arc;

use crate::Result;
use crate::backend::Pass;
use crate::cpu::System;
use crate::device::{Buffer, Device, DeviceBuffer, Gpu, SparseContext};
use crate::matrix::filled;
use crate::numeric::{Element, Number, Operation, norm};
use crate::solver::factors::Factors;
use crate::solver::fgmres::Cycle;
use crate::vector::{Algebra, narrow_unweighted, widen_weighted};

/// The most steps of a cycle. Factors that need more are worth replacing.
const MOST_STEPS: usize = 20;

/// The vectors of a cycle, which later cycles use again.
pub struct KrylovSpace<T: Element> {
    vectors: Vec<Buffer<T::Wide>>,
    /// The scales of the equilibrated rows, in which residuals are minimized.
    weights: Buffer<f64>,
    /// If the factors are on a GPU: that GPU, and room for a right-hand side, its solution and their product.
    device: Option<(Arc<Gpu>, [DeviceBuffer<T>; 3])>,
    context: SparseContext,
}

impl<T: Element> KrylovSpace<T> {
    /// The vectors are on the host unless the back end has a queue. Divided factors may have left a GPU no room for them.
    pub fn new(factors: &mut Factors<'_, T>, weights: &[f64]) -> Result<Self> {
        let own = &factors.values.context;
        let (context, device) = match own.started_gpu().filter(|_| factors.backend.queue().is_some()) {
            Some(gpu) => {
                let vector = || DeviceBuffer::new(gpu, weights.len());
                (own.clone(), Some((gpu.clone(), [vector()?, vector()?, vector()?])))
            }
            None => (SparseContext::builder().device(Device::Cpu).build()?, None),
        };
        Ok(Self { vectors: vec![context.zeros(weights.len())], weights: context.buffer(weights)?, device, context })
    }

    /// The correction that one cycle finds for this residual of `system`, which is op(A).
    ///
    /// The solves are for vectors as long as the weighted residual or `unit`, whichever is more, which keeps them in
    /// the range of the element type.
    pub fn correction(
        &mut self,
        factors: &mut Factors<'_, T>,
        operation: Operation,
        system: System<'_, T>,
        residual: &[T],
        unit: f64,
    ) -> Result<Vec<T::Wide>> {
        let Self { vectors, weights, device, context } = self;
        let first = vectors[0].replace_on_host()?;
        for ((first, r), &weight) in first.iter_mut().zip(residual).zip(weights.on_host()?) {
            *first = r.widen().scaled(weight);
        }
        let length = norm(first);
        if !length.is_normal() {
            return filled(T::Wide::default(), residual.len());
        }
        first.iter_mut().for_each(|v| *v = v.scaled(1.0 / length));

        let (gpu, unit) = (device.as_ref().map(|(gpu, _)| gpu.clone()), length.max(unit));
        let mut step = Expansion { factors, operation, weights, unit };
        let mut expand = |v: &Buffer<T::Wide>, z: &mut Buffer<T::Wide>, w: &mut Buffer<T::Wide>| match device {
            Some((gpu, room)) => step.on_gpu(gpu, room, v, [z, w]),
            None => step.on_host(system, v, [z, w]),
        };
        let [columns, scalar, correction] = &mut [1, 1, residual.len()].map(|len| context.zeros(len));
        let algebra = Algebra { context, gpu: gpu.as_ref() };
        let cycle = Cycle { algebra, vectors, columns, scalar, most_steps: MOST_STEPS, read_every: 1 };
        cycle.run(&mut expand, &mut |left| left <= T::EPSILON.powf(0.75), correction)?;
        Ok(correction.to_vec()?.iter().map(|correction| correction.scaled(length / unit)).collect())
    }
}

/// The step from a basis vector v to z = M⁻¹ (`unit` W⁻¹ v) and w = W A z / `unit`, for factors M and weights W.
struct Expansion<'a, 'f, T> {
    factors: &'a mut Factors<'f, T>,
    operation: Operation,
    weights: &'a Buffer<f64>,
    unit: f64,
}

impl<T: Element> Expansion<'_, '_, T> {
    fn on_host(&mut self, system: System<'_, T>, v: &Buffer<T::Wide>, [z, w]: [&mut Buffer<T::Wide>; 2]) -> Result<()> {
        let (weights, unit, mut solved) = (self.weights.on_host()?, self.unit, filled(T::default(), v.len())?);
        let b = v.on_host()?.iter().zip(weights).map(|(v, weight)| T::from_complex(v.to_complex() * (unit / weight)));
        self.factors.solve_once(self.operation, Pass::Unchecked, &b.collect::<Vec<_>>(), &mut solved)?;
        let z = z.replace_on_host()?;
        z.iter_mut().zip(&solved).for_each(|(z, solved)| *z = solved.widen());
        let w = w.replace_on_host()?;
        for (row, (w, weight)) in w.iter_mut().zip(weights).enumerate() {
            let product = system.row(row).fold(T::Wide::default(), |sum, (col, a)| sum + a.widen() * z[col]);
            *w = product.scaled(weight / unit);
        }
        self.factors.values.complete(w)
    }

    fn on_gpu(
        &mut self,
        gpu: &Arc<Gpu>,
        [b, x, product]: &mut [DeviceBuffer<T>; 3],
        v: &Buffer<T::Wide>,
        [z, w]: [&mut Buffer<T::Wide>; 2],
    ) -> Result<()> {
        self.factors.monitor.poll()?;
        narrow_unweighted(gpu, v, (self.weights, self.unit), b)?;
        let queue =
            self.factors.backend.queue().expect("the vectors are on a GPU only for a back end that has a queue");
        queue.queue_solve_and_product(self.operation, [b, x, product])?;
        widen_weighted(gpu, x, (None, 1.0), z)?;
        widen_weighted(gpu, product, (Some(self.weights), -self.unit), w)
    }
}
