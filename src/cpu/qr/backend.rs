//! QR factors in host memory, with checked solves.

use std::sync::Arc;

use rayon::prelude::*;

use super::factors::Factors;
use super::scale::{Scaled, norm};
use super::{check, stiff};
use crate::Result;
use crate::backend::qr::{
    Equilibration, Fit, Inspection, Inversion, Problem, QrFactors, ignored_shares, smallest_singular_value,
};
use crate::backend::{Pass, Request, Values, on_host};
use crate::cpu::check::infinity_norm;
use crate::matrix::{filled, held};
use crate::numeric::{Accuracy, Element, Number, convert, larger, random};
use crate::progress::Monitor;
use crate::symbolic::qr::QrPlan;

/// The vectors of one right-hand side, all scaled.
pub struct Vectors<T> {
    pub given: Vec<T>,
    pub solution: Vec<T>,
    /// The right-hand side of the next pass, and then its solution.
    pub step: Vec<T>,
    /// The size t of the terms of each row, as the check found it.
    pub terms: Vec<f64>,
    work: Vec<T>,
}

/// A QR factorization in host memory.
pub struct Qr<T> {
    /// Which columns are in the basis, if the plan has spare rows to stand in for the others.
    pub basis: Option<Vec<bool>>,
    scaled: Scaled<T>,
    pub(super) factors: Factors<T>,
    /// Whether the factors are those of [`stiff`].
    is_stiff: bool,
    /// A column of the plan whose pivot those found doubtful.
    doubtful: Option<usize>,
    columns: Vec<Vectors<T>>,
}

impl<T: Element> Qr<T> {
    pub fn new(plan: &Arc<QrPlan>, monitor: &Monitor) -> Result<Self> {
        let (scaled, factors) = (Scaled::new(plan)?, Factors::new(plan, monitor)?);
        let mut qr = Self { basis: None, scaled, factors, is_stiff: false, doubtful: None, columns: Vec::new() };
        qr.reserve(1).map(|()| qr)
    }

    fn reserve(&mut self, count: usize) -> Result<()> {
        let (plan, zeros) = (&self.factors.plan, |len| filled(T::default(), len));
        while self.columns.len() < count {
            let [given, solution, step] = [(); 3].map(|()| zeros(plan.rows() + plan.cols()));
            let (terms, work) = (filled(0.0, plan.rows())?, zeros(plan.tallest_front())?);
            self.columns.push(Vectors { given: given?, solution: solution?, step: step?, terms, work });
        }
        Ok(())
    }

    fn pass(&mut self, request: Request<'_, T>) -> Result<()> {
        let (problem, Request { pass, b, x, measures, .. }) =
            (Problem::new(&request, self.factors.plan.form.adjoint), request);
        let ((b, b_shape), (x, x_shape)) = on_host(b, x)?;
        self.reserve(measures.len())?;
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
        let deliver = |at: usize, solution: T| convert::<_, T>(solution.widen().scaled(scaled.scales[at]));
        let mut ignored = ignored_shares(problem, measures, T::EPSILON);
        if self.is_stiff && !problem.least_norm {
            // What was cleared from heavy rows shows in g. Correcting that would let it outweigh the light rows.
            ignored[1] = stiff::cleared_share::<T>();
        }

        self.columns.par_iter_mut().zip(measures).enumerate().for_each(|(col, (own, measures))| {
            let b = &b[b_shape.column(col)];
            let fit = &mut Fit { right_side: infinity_norm(b), ..Fit::default() };
            if pass != Pass::Refine {
                own.given.fill(T::default());
                own.solution.fill(T::default());
                for at in input.clone().filter(|&at| kept(at)) {
                    own.given[at] = convert(mirrored(b[index(at)]).widen().scaled(scaled.scales[at]));
                }
                own.step.copy_from_slice(&own.given);
            } else {
                check::drop_rounding(plan, scaled, ignored, own);
            }
            factors.solve(&mut own.step, problem.parts(pass), &mut own.work);

            for (at, (solution, &step)) in own.solution.iter_mut().zip(&own.step).enumerate() {
                *solution = if kept(at) { *solution + step } else { T::default() };
                let mut size = solution.modulus();
                if output.contains(&at) {
                    // What is checked is what the caller gets, even if that underflows.
                    let delivered = deliver(at, *solution);
                    *solution = convert(delivered.widen().scaled(scaled.scales[at].recip()));
                    fit.solution = larger(fit.solution, delivered.modulus());
                    size = if at < rows { size } else { delivered.modulus() };
                }
                let maximum = if at < rows { &mut fit.r } else { &mut fit.x };
                *maximum = larger(*maximum, size);
            }
            if pass != Pass::Unchecked {
                check::measure(plan, scaled, problem, own, fit);
                *measures = fit.measures(problem, Accuracy::of::<T>().tolerance);
            }
        });
        factors.monitor.check()?;
        for (col, own) in self.columns[..x_shape.cols].iter().enumerate() {
            let x = &mut x[x_shape.column(col)];
            output.clone().for_each(|at| x[index(at)] = mirrored(deliver(at, own.solution[at])));
        }
        Ok(())
    }
}

impl<T: Element> QrFactors<T> for Qr<T> {
    fn factorize(&mut self, values: &Values<T>, equilibration: Equilibration) -> Result<Inspection> {
        let inspection =
            self.scaled.update(&self.factors.plan, values.on_host()?, self.basis.as_deref(), equilibration);
        if inspection.not_finite.is_none() {
            // Under this spread, what rounding leaves of a heavy row is too light to matter.
            let Self { factors, scaled, .. } = self;
            self.is_stiff = !factors.swaps.is_empty() && scaled.spread_of_rows(&factors.plan) * T::EPSILON.sqrt() > 1.0;
            if self.is_stiff {
                self.doubtful = factors.factorize_stiff(&scaled.values)?;
            } else {
                values.context.on_threads(|| factors.factorize(&scaled.values))?;
            }
        }
        Ok(inspection)
    }

    fn smallest_singular_value(&mut self, threshold: f64) -> Result<f64> {
        let Vectors { step, work, .. } = &mut self.columns[0];
        let v = &mut step[self.factors.plan.rows()..];
        smallest_singular_value(threshold, |inversion| self.factors.invert(inversion, v, work))
    }

    fn solve(&mut self, values: &Values<T>, request: Request<'_, T>) -> Result<()> {
        values.context.on_threads(|| self.pass(request))
    }

    fn doubtful_pivot(&self) -> Option<usize> {
        let plan = &self.factors.plan;
        let col = self.doubtful.filter(|_| self.is_stiff)?;
        // If M is the adjoint, its columns are equations, and the pivot's row is the unknown.
        Some(if plan.form.adjoint { plan.pivot_rows[col] } else { plan.order[col] } as usize)
    }

    fn bytes(&self) -> u64 {
        let own = |own: &Vectors<T>| 3 * held(&own.step) + held(&own.work) + held(&own.terms);
        self.columns.iter().map(own).sum::<u64>() + self.scaled.bytes() + self.factors.bytes()
    }
}

impl<T: Element> Factors<T> {
    /// Takes a step of inverse iteration, and gives ‖v‖.
    pub(super) fn invert(&self, inversion: Inversion, v: &mut [T], work: &mut [T]) -> Result<f64> {
        let Inversion { restart, factor, adjoint } = inversion;
        for (k, v) in (0..).zip(&mut *v) {
            *v = if restart { convert(random(k)) } else { convert(v.widen().scaled(factor)) };
        }
        if adjoint {
            self.forward(v, work);
        } else {
            self.backward(v, work);
        }
        Ok(self.monitor.check().map(|()| norm(v))?)
    }
}
