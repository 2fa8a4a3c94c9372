//! Judging factors and answers, and refining until an answer passes.

use super::engine::Engine;
use super::{Options, Report};
use crate::cpu::{Findings, MOST_COLUMNS, Measures, Pass};
use crate::device::{Columns, ColumnsMut};
use crate::matrix::{Assembled, Element, Index};
use crate::symbolic::Plan;
use crate::{Error, Result};

/// Refinement that halves the error at every step, and has not arrived after this many, is not going to.
const MOST_STEPS: u32 = 30;

/// The limits on the componentwise backward error.
#[derive(Debug, Clone, Copy)]
pub struct Accuracy {
    tolerance: f64,
    refine_above: f64,
    unchecked: bool,
}

/// The unknown whose pivot cancelled most.
#[derive(Debug, Clone, Copy, Default)]
pub struct Weakest {
    pub unknown: usize,
    pub near_singular: bool,
}

/// Turns what a factorization found into an error in the caller's numbering, or says how close it came to one.
pub fn judge_factors<T: Element>(findings: Findings, plan: &Plan, matrix: &Assembled<T>) -> Result<Weakest> {
    let unknown = |column: Index| plan.order[column as usize] as usize;
    if let Some((row, col)) = findings.not_finite.map(|slot| matrix.given_place(slot as usize)) {
        return Err(Error::NotFinite { operand: "matrix", row, col });
    }
    if let Some((row, col)) = findings.not_hermitian.map(|slot| matrix.given_place(slot as usize)) {
        return Err(Error::NotHermitian { row, col });
    }
    if let Some(column) = findings.not_positive {
        return Err(Error::NotPositiveDefinite { column: unknown(column) });
    }
    // A pivot that should be zero comes out as the rounding errors of up to n eliminations.
    let noise = (16.0 * plan.size() as f64 * T::EPSILON).min(T::EPSILON.sqrt());
    let weakest = |(ratio, column)| Weakest { unknown: unknown(column), near_singular: ratio <= noise };
    Ok(findings.weakest.map(weakest).unwrap_or_default())
}

impl Accuracy {
    pub fn new<T: Element>(options: &Options) -> Result<Self> {
        let (tolerance, refine_above) = if T::EPSILON == f64::EPSILON { (1e-12, 1e-13) } else { (1e-4, 1e-5) };
        let (tolerance, refine_above) =
            (options.tolerance.unwrap_or(tolerance), options.refine_above.unwrap_or(refine_above));
        for (name, value) in [("the tolerance", tolerance), ("the error above which to refine", refine_above)] {
            if !(0.0..1.0).contains(&value) {
                return Err(Error::Invalid(format!("{name} is {value}, but must be at least 0 and less than 1")));
            }
        }
        Ok(Self { tolerance, refine_above: refine_above.min(tolerance), unchecked: options.unchecked })
    }

    /// Solves for checked views of any number of columns, and records the errors in `report`.
    pub fn solve<T: Element>(
        &self,
        engine: &mut Engine<T>,
        weakest: Weakest,
        b: Columns<'_, T>,
        mut x: ColumnsMut<'_, T>,
        report: &mut Report,
    ) -> Result<()> {
        let start = (!self.unchecked).then_some(0.0);
        (report.backward_error, report.normwise_backward_error, report.refinement_steps) = (start, start, 0);
        let cols = if b.shape.rows == 0 { 0 } else { b.shape.cols };
        for first in (0..cols).step_by(MOST_COLUMNS) {
            let part = first..cols.min(first + MOST_COLUMNS);
            let measures = &mut [Measures::default(); MOST_COLUMNS][..part.len()];
            let mut x = x.part(part.clone());
            if self.unchecked {
                engine.solve(Pass::Unchecked, b.part(part), &mut x, measures)?;
            } else {
                let steps = self.refine(engine, b.part(part.clone()), &mut x, measures)?;
                report.refinement_steps = report.refinement_steps.max(steps);
                report.backward_error =
                    Some(worst(measures.iter().map(|m| m.componentwise).chain(report.backward_error)));
                report.normwise_backward_error =
                    Some(worst(measures.iter().map(Measures::normwise).chain(report.normwise_backward_error)));
                part.zip(&*measures).try_for_each(|(col, measures)| self.judge(measures, weakest, b, col))?;
            }
            engine.finish(&mut x)?;
        }
        Ok(())
    }

    /// Solves, then refines while the error is too large and falling. It returns the number of steps.
    fn refine<T: Element>(
        &self,
        engine: &mut Engine<T>,
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Measures],
    ) -> Result<u32> {
        let (mut best, mut stalls) = (f64::INFINITY, 0);
        for steps in 0..=MOST_STEPS {
            engine.solve(if steps == 0 { Pass::First } else { Pass::Refine }, b, x, measures)?;
            let error = worst(measures.iter().map(|m| m.componentwise));
            stalls = if error <= best / 2.0 { 0 } else { stalls + 1 };
            best = best.min(error);
            // The error does not always fall at once, so an answer that would be refused gets a second chance.
            let stalled = stalls >= if error <= self.tolerance { 1 } else { 2 };
            if error <= self.refine_above || stalled || !error.is_finite() {
                return Ok(steps);
            }
        }
        Ok(MOST_STEPS)
    }

    fn judge<T: Element>(&self, measures: &Measures, weakest: Weakest, b: Columns<'_, T>, col: usize) -> Result<()> {
        if !measures.right_side.is_finite() {
            let row = b.find_not_finite(col)?.unwrap_or(0);
            return Err(Error::NotFinite { operand: "right-hand side", row, col });
        }
        if !(measures.solution.is_finite() && measures.residual.is_finite()) {
            return Err(Error::OutOfRange { col });
        }
        if measures.solution == 0.0 && measures.right_side > 0.0 {
            return Err(Error::OutOfRange { col });
        }
        if measures.scaled_residual > 0.0 && measures.scaled_residual >= measures.scaled_right_side {
            return Err(Error::Singular { unknown: weakest.unknown });
        }
        if measures.componentwise <= self.tolerance {
            return Ok(());
        }
        Err(Error::Inaccurate { backward_error: measures.componentwise, tolerance: self.tolerance })
    }
}

/// The largest error, or NaN if any is.
fn worst(errors: impl Iterator<Item = f64>) -> f64 {
    errors.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}
