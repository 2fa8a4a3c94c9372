//! Improving an answer by FGMRES, with the factors as its preconditioner, once refinement has stalled.
//!
//! Factors with k perturbed pivots are those of A plus a matrix of rank k, so about k steps undo the perturbations,
//! however badly refinement fares. Each cycle runs where the factors are, and the host judges its result.

use super::correction::KrylovSpace;
use super::probe::Effort;
use crate::Result;
use crate::backend::Request;
use crate::cpu::System;
use crate::matrix::filled;
use crate::numeric::{Accuracy, Element, Measures, Number, Operation, convert};
use crate::solver::factors::{Factors, Steps};

/// The most cycles. Each starts from the true residual, as a step of refinement does.
const MOST_CYCLES: usize = 5;

/// The most cycles of sharpening. Each gains a factor of about ε, so these span the range of the element type.
const MOST_SHARPENINGS: usize = 30;

/// Which answers need more work: [`Accuracy::falls_short`] or [`Accuracy::needs_relaxed_measure`].
pub type Criterion = fn(&Accuracy, &Measures) -> bool;

impl<T: Element> Factors<'_, T> {
    /// Solves for one column on the host to the default accuracy, as far as this effort gets it. It returns the
    /// measures, the steps of refinement, and whether FGMRES ran.
    pub fn solve_accurately(
        &mut self,
        operation: Operation,
        (least_steps, effort): (u32, Effort),
        b: &[T],
        x: &mut [T],
    ) -> Result<(Measures, u32, bool)> {
        let (accuracy, mut measures) = (Accuracy::of::<T>(), [Measures::default()]);
        let job = &mut Request::new(operation, b.into(), x.into(), &mut measures);
        let steps = self.refine(&accuracy, Steps::at_least(least_steps), job)?;
        let iterates = effort == Effort::Iterated && !self.backend.properties().single_precision;
        let fgmres = iterates && accuracy.falls_short(&job.measures[0]);
        if fgmres {
            self.iterate(&accuracy, job, Accuracy::falls_short)?;
        }
        Ok((job.measures[0], steps, fgmres))
    }

    /// Runs FGMRES on the columns of x for which `needs_work` holds, and updates their measures.
    pub fn iterate(&mut self, accuracy: &Accuracy, job: &mut Request<'_, T>, needs_work: Criterion) -> Result<()> {
        let (scaling, values, operation) = (self.scaling()?, self.values, job.operation);
        let weights = if operation == Operation::Plain { &scaling.rows } else { &scaling.cols };
        let system = System::of(values, operation, Some(weights))?;
        let mut factors = Factors { backend: &mut *self.backend, ..*self };
        let (space, target) = (KrylovSpace::new(&mut factors, weights)?, accuracy.attainable(accuracy.target));
        let mut iteration = Iteration { factors, operation, system, weights, space, target };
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

struct Iteration<'a, T: Element> {
    factors: Factors<'a, T>,
    operation: Operation,
    system: System<'a, T>,
    /// The scales of the equilibrated rows, in which residuals are minimized.
    weights: &'a [f64],
    space: KrylovSpace<T>,
    /// The backward error that is good enough.
    target: f64,
}

impl<T: Element> Iteration<'_, T> {
    fn measure(&self, b: &[T], x: &[T], residual: &mut [T]) -> Result<Measures> {
        let (system, values) = (self.system, self.factors.values);
        let mut maxima = values.context.on_threads(|| system.maxima(values.own_rows(), b, x, residual));
        values.blocks.iter().try_for_each(|blocks| blocks.maximize(&mut maxima))?;
        values.complete(residual).map(|()| Measures::from_array(maxima))
    }

    /// Improves x until its backward error reaches the target or stops falling, and returns the measures of the best.
    fn improve(&mut self, b: &[T], x: &mut [T]) -> Result<Measures> {
        let (mut residual, mut candidate) = (filled(T::default(), b.len())?, x.to_vec());
        let mut best = self.measure(b, x, &mut residual)?;
        if best.error.is_nan() || best.relative_residual >= 1.0 {
            candidate.fill(T::default());
            residual.copy_from_slice(b);
        }
        let mut stalls = 0;
        for _ in 0..MOST_CYCLES {
            let correction = self.correction(&residual, 0.0)?;
            candidate.iter_mut().zip(correction).for_each(|(x, correction)| *x = convert(x.widen() + correction));
            let measures = self.measure(b, &candidate, &mut residual)?;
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
        let unit = self.measure(b, x, &mut residual)?.scaled_right_side;
        let (mut before, mut stalls) = (f64::INFINITY, 0);
        for _ in 0..MOST_SHARPENINGS {
            self.system.clear_solved_rows(b, &corrected, &mut residual, self.target / 4.0);
            self.factors.values.complete(&mut residual)?;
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
                let measures = self.measure(b, candidate, &mut residual)?;
                if measures.strict <= limit {
                    x.copy_from_slice(candidate);
                    return Ok(Some(measures));
                }
            }
        }
        Ok(None)
    }

    fn correction(&mut self, residual: &[T], unit: f64) -> Result<Vec<T::Wide>> {
        self.space.correction(&mut self.factors, self.operation, self.system, residual, unit)
    }
}
