//! Solving with QR factors, refining, and judging the answer.

use super::LeastSquares;
use super::engine::Engine;
use crate::backend::qr::{Fit, Problem};
use crate::backend::{MOST_COLUMNS, Pass};
use crate::device::{Columns, ColumnsMut};
use crate::numeric::{Element, Operation};
use crate::progress::Phase;
use crate::solver::accuracy::{Accuracy, MOST_STEPS, worst};
use crate::{Error, Result};

impl<T: Element> LeastSquares<T> {
    /// Solves for checked views of any number of columns.
    pub fn solve(
        &mut self,
        accuracy: &Accuracy,
        operation: Operation,
        b: Columns<'_, T>,
        mut x: ColumnsMut<'_, T>,
    ) -> Result<()> {
        let (start, report) = ((!accuracy.unchecked).then_some(0.0), &mut self.report);
        (report.backward_error, report.normwise_backward_error, report.residual_norm) = (start, start, start);
        (report.refinement_steps, report.rungs.refinement) = (0, false);
        let (own, problem) = self.choose(operation, b.shape.rows, x.shape.rows)?;
        for first in (0..b.shape.cols).step_by(MOST_COLUMNS) {
            self.options.monitor.reach(Phase::Solving, first as f64 / b.shape.cols as f64)?;
            let part = first..b.shape.cols.min(first + MOST_COLUMNS);
            let fits = &mut [Fit::default(); MOST_COLUMNS][..part.len()];
            let engine =
                own.map_or(&mut self.main, |system| &mut self.own[system]).as_mut().expect("it has factorized");
            let steps = refine(engine, accuracy, problem, b.part(part.clone()), &mut x.part(part.clone()), fits)?;
            self.describe(own);
            if accuracy.unchecked {
                continue;
            }
            let report = &mut self.report;
            report.refinement_steps = report.refinement_steps.max(steps);
            report.rungs.refinement |= steps > 0;
            let raise = |so_far: &mut Option<f64>, of: &dyn Fn(&Fit) -> f64| {
                *so_far = Some(worst(fits.iter().map(of).chain(*so_far)))
            };
            raise(&mut report.backward_error, &|fit| fit.errors(problem).0);
            raise(&mut report.normwise_backward_error, &|fit| fit.errors(problem).1);
            raise(&mut report.residual_norm, &|fit| fit.residual_norm);
            part.zip(&*fits).try_for_each(|(col, fit)| judge(accuracy, problem, fit, b, col))?;
        }
        Ok(())
    }

    /// The system whose own factors serve an operation, unless the main ones do, and the problem for those factors.
    fn choose(&mut self, operation: Operation, equations: usize, unknowns: usize) -> Result<(Option<usize>, Problem)> {
        let (adjoint, conjugate) = (operation != Operation::Plain, operation == Operation::Transpose);
        let least_norm = adjoint != (self.matrix.rows() < self.matrix.cols());
        let library = self.options.engine == crate::Engine::Cusolver && equations > 0;
        if library && equations < unknowns {
            return Err(Error::Invalid(format!(
                "the cusolver engine needs at least as many equations as unknowns, but this system has {equations} for {unknowns}"
            )));
        }
        if self.deficiency.is_none() && !(library && least_norm) {
            return Ok((None, Problem { least_norm, conjugate, last: false }));
        }
        self.prepare(usize::from(adjoint))?;
        Ok((Some(usize::from(adjoint)), Problem { least_norm: false, conjugate, last: false }))
    }
}

/// Solves, then refines while the error is too large. It returns the number of steps.
///
/// A row of huge weight can leave the error near 1 for several steps while x converges, so only an answer that would
/// be accepted stops when it stalls.
fn refine<T: Element>(
    engine: &mut Engine<T>,
    accuracy: &Accuracy,
    problem: Problem,
    b: Columns<'_, T>,
    x: &mut ColumnsMut<'_, T>,
    fits: &mut [Fit],
) -> Result<u32> {
    if accuracy.unchecked {
        return engine.solve((problem, Pass::Unchecked), b, x, fits).map(|()| 0);
    }
    let mut last = f64::INFINITY;
    for steps in 0..=MOST_STEPS {
        engine.solve((Problem { last: steps == MOST_STEPS, ..problem }, Pass::checked(steps)), b, x, fits)?;
        let error = worst(fits.iter().map(|fit| fit.errors(problem).0));
        let stalled =
            error > std::mem::replace(&mut last, error) / 2.0 && error <= accuracy.tolerance.max(accuracy.floor);
        if error <= accuracy.refine_above || stalled || !error.is_finite() {
            return Ok(steps);
        }
    }
    Ok(MOST_STEPS)
}

fn judge<T: Element>(accuracy: &Accuracy, problem: Problem, fit: &Fit, b: Columns<'_, T>, col: usize) -> Result<()> {
    if !fit.right_side.is_finite() {
        let row = b.part(col..col + 1).to_vec()?.iter().position(|b| !b.modulus().is_finite()).unwrap_or(0);
        return Err(Error::NotFinite { operand: "right-hand side", row, col });
    }
    let (backward_error, tolerance) = (fit.errors(problem).0, accuracy.tolerance);
    // Scaling a right-hand side that underflows leaves a system whose solution is zero.
    let vanished = fit.solution == 0.0 && fit.right_side > 0.0 && (problem.least_norm || backward_error > tolerance);
    if !(fit.solution.is_finite() && backward_error.is_finite()) || vanished {
        return Err(Error::OutOfRange { col });
    }
    if backward_error <= tolerance { Ok(()) } else { Err(Error::Inaccurate { backward_error, tolerance }) }
}
