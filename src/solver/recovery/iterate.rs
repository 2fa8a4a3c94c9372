//! Improving an answer by FGMRES, with the factors as its preconditioner, once refinement has stalled.
//!
//! Factors with k perturbed pivots are those of A plus a matrix of rank k, so about k steps undo the perturbations,
//! however badly refinement fares. The solves run where the factors are, and the few Krylov vectors stay on the host.

use crate::Result;
use crate::backend::{Pass, Request};
use crate::cpu::System;
use crate::device::{Buffer, Device, SparseContext};
use crate::matrix::filled;
use crate::numeric::{Accuracy, Element, Measures, Number, Operation, convert, norm};
use crate::solver::factors::{Factors, Steps};
use crate::solver::fgmres::Cycle;
use crate::vector::Algebra;

/// The most steps of a cycle. Factors that need more are worth replacing.
const MOST_STEPS: usize = 20;

/// The most cycles. Each starts from the true residual, as a step of refinement does.
const MOST_CYCLES: usize = 5;

/// The most cycles of sharpening. Each gains a factor of about ε, so these span the range of the element type.
const MOST_SHARPENINGS: usize = 30;

/// Which answers need more work: [`Accuracy::falls_short`] or [`Accuracy::needs_relaxed_measure`].
pub type Criterion = fn(&Accuracy, &Measures) -> bool;

impl<T: Element> Factors<'_, T> {
    /// Solves for one column on the host to the default accuracy, as far as these factors allow. It returns the
    /// measures, the steps of refinement, and whether FGMRES ran.
    pub fn solve_accurately(
        &mut self,
        operation: Operation,
        least_steps: u32,
        b: &[T],
        x: &mut [T],
    ) -> Result<(Measures, u32, bool)> {
        let (accuracy, mut measures) = (Accuracy::of::<T>(), [Measures::default()]);
        let job = &mut Request::new(operation, b.into(), x.into(), &mut measures);
        let steps = self.refine(&accuracy, Steps::at_least(least_steps), job)?;
        let fgmres = accuracy.falls_short(&job.measures[0]) && !self.backend.properties().single_precision;
        if fgmres {
            self.iterate(&accuracy, job, Accuracy::falls_short)?;
        }
        Ok((job.measures[0], steps, fgmres))
    }

    /// Runs FGMRES on the columns of x for which `needs_work` holds, and updates their measures.
    pub fn iterate(&mut self, accuracy: &Accuracy, job: &mut Request<'_, T>, needs_work: Criterion) -> Result<()> {
        let (scaling, values, operation) = (self.scaling()?, self.values, job.operation);
        let weights = if operation == Operation::Plain { &scaling.rows } else { &scaling.cols };
        let system = System::new(values.assembled(), values.on_host()?, operation, Some(weights))?;
        let factors = Factors { backend: &mut *self.backend, ..*self };
        let mut iteration =
            Iteration { factors, operation, system, weights, target: accuracy.attainable(accuracy.target) };
        for (col, measures) in
            job.measures.iter_mut().enumerate().filter(|(_, measures)| needs_work(accuracy, measures))
        {
            let (b, mut x) = (job.b.part(col..col + 1).to_vec()?, job.x.part(col..col + 1));
            let mut solution = x.shared().to_vec()?;
            if accuracy.falls_short(measures) {
                *measures = iteration.improve(&b, &mut solution)?;
            }
            let nearly_right =
                !accuracy.falls_short(measures) || measures.relative_residual <= accuracy.large_residual();
            if needs_work(accuracy, measures) && nearly_right {
                let limit = accuracy.attainable(accuracy.tolerance);
                *measures = iteration.sharpen(&b, &mut solution, limit)?.unwrap_or(*measures);
            }
            x.write(&solution)?;
            if needs_work(accuracy, measures) {
                // One failure is enough to give these factors up.
                break;
            }
        }
        Ok(())
    }
}

struct Iteration<'a, T> {
    factors: Factors<'a, T>,
    operation: Operation,
    system: System<'a, T>,
    /// The scales of the equilibrated rows, in which residuals are minimized.
    weights: &'a [f64],
    /// The backward error that is good enough.
    target: f64,
}

impl<T: Element> Iteration<'_, T> {
    fn measure(&self, b: &[T], x: &[T], residual: &mut [T]) -> Measures {
        let system = self.system;
        self.factors.values.context.on_threads(|| system.measure(b, x, residual))
    }

    /// Improves x until its backward error reaches the target or stops falling, and returns the measures of the best.
    fn improve(&mut self, b: &[T], x: &mut [T]) -> Result<Measures> {
        let (mut residual, mut candidate) = (filled(T::default(), b.len())?, x.to_vec());
        let mut best = self.measure(b, x, &mut residual);
        if best.error.is_nan() || best.relative_residual >= 1.0 {
            candidate.fill(T::default());
            residual.copy_from_slice(b);
        }
        let mut stalls = 0;
        for _ in 0..MOST_CYCLES {
            let correction = self.correction(&residual, 0.0)?;
            candidate.iter_mut().zip(correction).for_each(|(x, correction)| *x = convert(x.widen() + correction));
            let measures = self.measure(b, &candidate, &mut residual);
            stalls += usize::from(measures.error > best.error / 2.0);
            if measures.error < best.error || best.error.is_nan() {
                best = measures;
                x.copy_from_slice(&candidate);
            }
            if best.error <= self.target || stalls == 2 || measures.error.is_nan() {
                break;
            }
        }
        Ok(best)
    }

    /// Brings the strict error of a nearly right x down to `limit` and gives its measures, or else leaves x as it is.
    ///
    /// Refinement cannot do that: the rounding in the residuals of large rows spoils far smaller unknowns afresh in
    /// each step. So this corrects only for the rows whose error is above the target. An unknown that should be zero
    /// then shrinks for ever, which shows in a correction as large as what it leaves, and so it is set to zero.
    fn sharpen(&mut self, b: &[T], x: &mut [T], limit: f64) -> Result<Option<Measures>> {
        let (mut corrected, mut cleaned, mut residual) = (x.to_vec(), x.to_vec(), filled(T::default(), b.len())?);
        let unit = self.measure(b, x, &mut residual).scaled_right_side;
        let (mut before, mut stalls) = (f64::INFINITY, 0);
        for _ in 0..MOST_SHARPENINGS {
            self.system.clear_solved_rows(b, &corrected, &mut residual, self.target / 4.0);
            let left = residual.iter().zip(self.weights).map(|(r, weight)| r.modulus() * weight).fold(0.0, f64::max);
            stalls += usize::from(left >= before * T::EPSILON.powf(0.25));
            if stalls == 2 {
                break;
            }
            before = left;
            for ((x, cleaned), correction) in
                corrected.iter_mut().zip(&mut cleaned).zip(self.correction(&residual, unit)?)
            {
                *x = convert(x.widen() + correction);
                *cleaned = if x.modulus() > 2.0 * correction.modulus() { *x } else { T::default() };
            }
            for candidate in [&cleaned, &corrected] {
                let measures = self.measure(b, candidate, &mut residual);
                if measures.strict <= limit {
                    x.copy_from_slice(candidate);
                    return Ok(Some(measures));
                }
            }
        }
        Ok(None)
    }

    /// The correction that one cycle finds for this residual, in double precision.
    ///
    /// The solves are for vectors as long as the weighted residual or `unit`, whichever is more, which keeps them in
    /// the range of the element type.
    fn correction(&mut self, residual: &[T], unit: f64) -> Result<Vec<T::Wide>> {
        let Self { factors, operation, system, weights, .. } = self;
        let mut first: Vec<T::Wide> =
            residual.iter().zip(*weights).map(|(r, &weight)| r.widen().scaled(weight)).collect();
        let length = norm(&first);
        if !length.is_normal() {
            return filled(T::Wide::default(), residual.len());
        }
        first.iter_mut().for_each(|v| *v = v.scaled(1.0 / length));
        let (unit, mut solved) = (length.max(unit), filled(T::default(), residual.len())?);
        let mut expand = |v: &Buffer<T::Wide>, z: &mut Buffer<T::Wide>, w: &mut Buffer<T::Wide>| {
            let b =
                v.on_host()?.iter().zip(*weights).map(|(v, weight)| T::from_complex(v.to_complex() * (unit / weight)));
            factors.solve_once(*operation, Pass::Unchecked, &b.collect::<Vec<_>>(), &mut solved)?;
            let z = z.replace_on_host()?;
            z.iter_mut().zip(&solved).for_each(|(z, solved)| *z = solved.widen());
            for (row, (w, weight)) in w.replace_on_host()?.iter_mut().zip(*weights).enumerate() {
                let product = system.row(row).fold(T::Wide::default(), |sum, (col, a)| sum + a.widen() * z[col]);
                *w = product.scaled(weight / unit);
            }
            Ok(())
        };
        let context = &SparseContext::builder().device(Device::Cpu).build()?;
        let [columns, scalar, correction] = &mut [1, 1, residual.len()].map(|len| context.zeros(len));
        let (algebra, vectors) = (Algebra { context, gpu: None }, &mut vec![context.buffer(&first)?]);
        let cycle = Cycle { algebra, vectors, columns, scalar, most_steps: MOST_STEPS, read_every: 1 };
        cycle.run(&mut expand, &mut |left| left <= T::EPSILON.powf(0.75), correction)?;
        Ok(correction.on_host()?.iter().map(|correction| correction.scaled(length / unit)).collect())
    }
}
