//! Everything that one least-squares solver holds on the CPU.

use std::sync::Arc;

use rayon::prelude::*;

use super::check::{self};
use super::factors::Factors;
use super::front::narrow;
use super::scale::{Scaled, norm};
use crate::Result;
use crate::backend::Pass;
use crate::backend::qr::{Equilibration, Fit, Inspection, Inversion, Problem};
use crate::device::Shape;
use crate::matrix::filled;
use crate::numeric::{Element, Number, larger, random};
use crate::progress::Monitor;
use crate::symbolic::qr::QrPlan;

/// What one right-hand side needs.
struct Lane<T> {
    given: Vec<T>,
    solution: Vec<T>,
    /// The right-hand side of the next pass, and then its solution.
    step: Vec<T>,
    terms: Vec<f64>,
    work: Vec<T>,
}

/// A QR factorization in host memory.
pub struct Engine<T> {
    /// The caller's values, slot by slot.
    pub values: Vec<T>,
    /// With spare rows, the columns that count.
    pub basis: Option<Vec<bool>>,
    scaled: Scaled<T>,
    pub(super) factors: Factors<T>,
    lanes: Vec<Lane<T>>,
}

impl<T: Element> Engine<T> {
    pub fn new(plan: &Arc<QrPlan>, values: Vec<T>, monitor: &Monitor) -> Result<Self> {
        let (scaled, factors) = (Scaled::new(plan)?, Factors::new(plan, monitor)?);
        let mut engine = Self { values, basis: None, scaled, factors, lanes: Vec::new() };
        engine.reserve(1).map(|()| engine)
    }

    fn reserve(&mut self, count: usize) -> Result<()> {
        let (plan, zeros) = (&self.factors.plan, |len| filled(T::default(), len));
        while self.lanes.len() < count {
            let [given, solution, step] = [(); 3].map(|()| zeros(plan.rows() + plan.cols()));
            let (terms, work) = (filled(0.0, plan.rows())?, zeros(self.factors.work_len())?);
            self.lanes.push(Lane { given: given?, solution: solution?, step: step?, terms, work });
        }
        Ok(())
    }

    pub fn factorize(&mut self, equilibration: Equilibration) -> Result<Inspection> {
        let inspection = self.scaled.update(&self.factors.plan, &self.values, self.basis.as_deref(), equilibration);
        if inspection.not_finite.is_none() {
            self.factors.factorize(&self.scaled.values)?;
        }
        Ok(inspection)
    }

    pub fn invert(&mut self, inversion: Inversion) -> Result<f64> {
        let Lane { step, work, .. } = &mut self.lanes[0];
        self.factors.invert(inversion, &mut step[self.factors.plan.rows()..], work)
    }

    /// One pass over as many columns as there are `fits`.
    pub fn solve(
        &mut self,
        (problem, pass): (Problem, Pass),
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&mut [T], Shape),
        fits: &mut [Fit],
    ) -> Result<()> {
        self.reserve(fits.len())?;
        let (plan, scaled, factors) = (&*self.factors.plan, &self.scaled, &self.factors);
        let rows = plan.rows();
        // The caller's index of a place in the vectors.
        let index = |at: usize| if at < rows { at } else { plan.order[at - rows] as usize };
        let [mut input, mut output] = [0..plan.given_rows(), rows..rows + plan.cols()];
        if problem.least_norm {
            (input, output) = (output, input);
        }
        let mirrored = |value: T| if problem.conjugate { value.conjugate() } else { value };
        let kept = |at: usize| at < rows || self.basis.as_ref().is_none_or(|basis| basis[at - rows]);
        let deliver = |at: usize, solution: T| narrow::<T>(solution.widen().scaled(scaled.scales[at]));

        self.lanes.par_iter_mut().zip(fits).enumerate().for_each(|(col, (lane, fit))| {
            let b = &b[b_shape.column(col)];
            *fit = Fit { right_side: b.iter().fold(0.0, |most, b| larger(most, b.modulus())), ..Fit::default() };
            if pass != Pass::Refine {
                lane.given.fill(T::default());
                lane.solution.fill(T::default());
                for at in input.clone() {
                    lane.given[at] = narrow(mirrored(b[index(at)]).widen().scaled(scaled.scales[at]));
                }
                lane.step.copy_from_slice(&lane.given);
            }
            factors.solve(&mut lane.step, problem.parts(pass), &mut lane.work);

            for (at, (solution, &step)) in lane.solution.iter_mut().zip(&lane.step).enumerate() {
                *solution = if kept(at) { *solution + step } else { T::default() };
                let mut size = solution.modulus();
                if output.contains(&at) {
                    // What is checked is what the caller gets, even if that underflows.
                    let delivered = deliver(at, *solution);
                    *solution = narrow(delivered.widen().scaled(scaled.scales[at].recip()));
                    fit.solution = larger(fit.solution, delivered.modulus());
                    size = if at < rows { size } else { delivered.modulus() };
                }
                let maximum = if at < rows { &mut fit.r } else { &mut fit.x };
                *maximum = larger(*maximum, size);
            }
            if pass != Pass::Unchecked {
                let Lane { given, solution, step, terms, .. } = lane;
                check::measure(plan, scaled, problem, check::Vectors { given, solution, residual: step, terms }, fit);
            }
        });
        factors.monitor.check()?;
        for (col, lane) in self.lanes[..x_shape.cols].iter().enumerate() {
            let x = &mut x[x_shape.column(col)];
            output.clone().for_each(|at| x[index(at)] = mirrored(deliver(at, lane.solution[at])));
        }
        Ok(())
    }

    /// The memory held, without the plan, which solvers share.
    pub fn bytes(&self) -> u64 {
        let lane =
            |lane: &Lane<T>| (3 * lane.step.len() + lane.work.len()) * size_of::<T>() + size_of_val(&lane.terms[..]);
        let vectors = size_of_val(&self.values[..]) + self.lanes.iter().map(lane).sum::<usize>();
        vectors as u64 + self.scaled.bytes() + self.factors.bytes()
    }
}

impl<T: Element> Factors<T> {
    /// Takes a step of inverse iteration, and gives ‖v‖.
    pub(super) fn invert(&self, inversion: Inversion, v: &mut [T], work: &mut [T]) -> Result<f64> {
        for (k, v) in (0..).zip(&mut *v) {
            *v = if inversion.restart {
                T::from_complex(random(k).into())
            } else {
                narrow(v.widen().scaled(inversion.factor))
            };
        }
        if inversion.adjoint {
            self.forward(v, work);
        } else {
            self.backward(v, work);
        }
        Ok(self.monitor.check().map(|()| norm(v))?)
    }
}
