//! Judging factors and answers, and replacing the factors when they fall short.

use std::time::Instant;

use super::Route;
use super::accuracy::{Accuracy, Effort, worst};
use super::engine::Engine;
use super::factorization::Factorization;
use super::probe::{Probed, noise};
use super::strategy::{Strategy, allowed_kinds, asymmetry};
use crate::backend::{Findings, MOST_COLUMNS};
use crate::device::{Columns, ColumnsMut, Device};
use crate::numeric::{Element, Kind, Maxima, Operation, large_residual, tiny_pivot};
use crate::progress::Phase;
use crate::{Error, Result};

/// Why a solve failed.
pub enum Failure {
    /// The factors are still good for other right-hand sides.
    Answer(Error),
    /// Recovery gave up the old factors, and could not make new ones.
    Factors(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Answer(error)
    }
}

impl<T: Element> Factorization<T> {
    /// Whether new factors will do. If not, the next rung is ready to be factorized.
    pub(super) fn vet(&mut self, findings: Findings) -> Result<bool> {
        let (size, delayed) = (self.matrix.rows(), self.fallback.is_some());
        let Some((weakest, column)) = findings.weakest else { return Ok(true) };
        let engine = self.active().0;
        if engine.setup.kind == Kind::Cholesky {
            // Its pivots are true ones, so they can be judged as they are.
            let unknown = engine.setup.plan.order[column as usize] as usize;
            self.report.near_singular = (weakest <= noise::<T>(size)).then_some(unknown);
            return Ok(true);
        }
        self.report.near_singular = None;
        if self.report.route == Route::LeftLooking {
            return self.vet_replay(weakest);
        }
        if weakest > T::EPSILON.sqrt() && !delayed {
            return Ok(true);
        }
        let probed = self.probed()?;
        let solved = probed.solved::<T>();
        let perturbed = weakest < tiny_pivot::<T>() && !delayed;
        let near_singular = probed.near_singular::<T>(size) || (perturbed && probed.leaves_a_direction(size));
        self.report.rungs.perturbation |= perturbed;
        // Otherwise every later solve would need FGMRES to make up for a strategy that no longer suits.
        if probed.effort.fgmres && self.stale && !delayed && self.rematch()? {
            return Ok(false);
        }
        // Only unperturbed factors can tell a singular matrix from one that is nearly so.
        if delayed || (solved && !(perturbed && near_singular)) {
            return Ok(true);
        }
        match self.climb()? {
            true => Ok(false),
            false if solved => Ok(true),
            false => Err(Error::NeedsCpu { unknown: probed.unknown }),
        }
    }

    /// What the probe shows of the factors in use. It runs once for them, and marks the report if it must.
    pub(super) fn probed(&mut self) -> Result<Probed> {
        if let Some(probed) = self.probed {
            return Ok(probed);
        }
        let (engine, probe) = self.active();
        let probed = probe.run(engine, true)?;
        if probed.near_singular::<T>(self.matrix.rows()) {
            self.report.near_singular.get_or_insert(probed.unknown);
        }
        Ok(*self.probed.insert(probed))
    }

    /// Readies the next rung for factorizing, if there is one.
    fn climb(&mut self) -> Result<bool> {
        if self.active().0.circuit().is_some() {
            return self.search_again();
        }
        if self.fallback.is_some() {
            return Ok(false);
        }
        if self.is_mixed() {
            return self.promote();
        }
        let host = self.matrix.host().clone();
        let engine = self.active().0;
        let (values, old, on_cpu) = (engine.values()?, engine.setup.clone(), engine.device == Device::Cpu);
        // A symmetry that holds only to rounding may be just what an ill-conditioned matrix cannot spare.
        let inexact = || asymmetry(old.kind, &host.pattern, &values, 0.0, f64::min).is_some();
        if allowed_kinds::<T>(&self.options).contains(&Kind::Lu) && self.context.on_threads(inexact) {
            return self.change_kind(|kind| kind == Kind::Lu);
        }
        if old.kind == Kind::Cholesky {
            return self.change_kind(|kind| kind != Kind::Cholesky);
        }
        if self.rematch()? {
            return Ok(true);
        }
        if self.options.stay_on_gpu && !on_cpu {
            return Ok(false);
        }
        self.report.rungs.threshold_pivoting = true;
        self.fallback = Some(Engine::on_cpu(&self.context, &self.matrix, old, &values, true)?);
        Ok(true)
    }

    /// Scales and matches the current values anew, once. If that changes anything, it is ready to be factorized.
    fn rematch(&mut self) -> Result<bool> {
        if std::mem::replace(&mut self.rematched, true) {
            return Ok(false);
        }
        let (start, host, engine) = (Instant::now(), self.matrix.host().clone(), self.active().0);
        let (values, old) = (engine.values()?, engine.setup.clone());
        let strategy = self
            .context
            .on_threads(|| Strategy::new(old.kind, &host.pattern, &values, true, &old.monitor))?
            .regular()?;
        let moved = self.options.analysis.as_ref().is_none_or(|analysis| analysis.pivots != strategy.pivots);
        if moved {
            self.analyse_for(&strategy, start)?;
        } else if strategy.scaling == old.scaling {
            return Ok(false);
        }
        self.report.rungs.rematching = true;
        self.adopt(strategy, Some(&values), start).map(|()| true)
    }

    /// Solves for checked views of any number of columns, climbing the ladder as far as that takes.
    pub fn solve(
        &mut self,
        accuracy: &Accuracy,
        operation: Operation,
        b: Columns<'_, T>,
        mut x: ColumnsMut<'_, T>,
    ) -> Result<(), Failure> {
        let (start, report) = ((!accuracy.unchecked).then_some(0.0), &mut self.report);
        (report.backward_error, report.normwise_backward_error, report.refinement_steps) = (start, start, 0);
        (report.rungs.refinement, report.rungs.fgmres) = (false, false);
        let cols = if b.shape.rows == 0 { 0 } else { b.shape.cols };
        for first in (0..cols).step_by(MOST_COLUMNS) {
            self.options.monitor.reach(Phase::Solving, first as f64 / cols as f64).map_err(Error::from)?;
            let part = first..cols.min(first + MOST_COLUMNS);
            let measures = &mut [Maxima::default(); MOST_COLUMNS][..part.len()];
            self.solve_part(accuracy, operation, b.part(part.clone()), &mut x.part(part.clone()), measures)?;
            if accuracy.unchecked {
                continue;
            }
            let report = &mut self.report;
            report.backward_error = Some(worst(measures.iter().map(|m| m.componentwise).chain(report.backward_error)));
            report.normwise_backward_error =
                Some(worst(measures.iter().map(Maxima::normwise).chain(report.normwise_backward_error)));
            part.zip(&*measures).try_for_each(|(col, measures)| self.judge(accuracy, measures, b, col))?;
        }
        Ok(())
    }

    fn solve_part(
        &mut self,
        accuracy: &Accuracy,
        operation: Operation,
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Maxima],
    ) -> Result<(), Failure> {
        loop {
            let needed = |probed: Option<Probed>| probed.map_or(0, |probed| probed.effort.refinement_steps);
            let asked = Accuracy { least_steps: needed(self.probed), doubtful: !self.stable, ..*accuracy };
            let Effort { refinement_steps: steps, fgmres } = asked.solve(self.active().0, operation, b, x, measures)?;
            let report = &mut self.report;
            report.refinement_steps = report.refinement_steps.max(steps);
            report.rungs.refinement |= steps > 0;
            report.rungs.fgmres |= fgmres;
            if accuracy.unchecked {
                return Ok(());
            }

            let excused = !self.stable
                && measures.iter().any(|measures| accuracy.excuses(measures))
                && !measures.iter().any(|measures| accuracy.wants_more(measures));
            if excused && (fgmres || !self.deserves_excuse(steps)?) {
                self.withdraw_excuse(accuracy, operation, b, x, measures)?;
            } else if excused && needed(self.probed) > steps.max(asked.least_steps) {
                continue;
            }

            let mut short = measures.iter().filter(|measures| accuracy.wants_more(measures)).peekable();
            // Good factors are not to blame for an x that the element type cannot hold.
            let climbs = measures.iter().any(|measures| self.wants_double(accuracy, measures))
                || (short.peek().is_some()
                    && !(short.all(Maxima::out_of_range) && self.probed()?.backward_error <= accuracy.tolerance));
            if !(climbs && self.climb().map_err(Failure::Factors)?) {
                return Ok(());
            }
            self.settle().map_err(Failure::Factors)?;
        }
    }

    fn judge(&mut self, accuracy: &Accuracy, measures: &Maxima, b: Columns<'_, T>, col: usize) -> Result<()> {
        if !measures.right_side.is_finite() {
            let row = b.part(col..col + 1).to_vec()?.iter().position(|b| !b.modulus().is_finite()).unwrap_or(0);
            return Err(Error::NotFinite { operand: "right-hand side", row, col });
        }
        if measures.out_of_range() {
            return Err(self
                .report
                .near_singular
                .map_or(Error::OutOfRange { col }, |unknown| Error::Singular { unknown }));
        }
        let accurate = measures.componentwise <= accuracy.tolerance;
        let unexplained = measures.unexplained();
        // With the last rung forbidden, such factors show only that it is needed.
        let forbidden = self.options.stay_on_gpu && self.active().0.device != Device::Cpu;
        if forbidden && (accuracy.wants_more(measures) || (unexplained >= 1.0 && self.report.rungs.perturbation)) {
            return Err(Error::NeedsCpu { unknown: self.probed()?.unknown });
        }
        if unexplained > large_residual::<T>() && (accurate || self.report.rungs.threshold_pivoting) {
            let Probed { growth, unknown, .. } = self.amplified().map_or_else(|| self.probed(), Ok)?;
            // A b outside the range leaves about ε times the probe's growth. One that leaves far less is consistent
            // to working precision, and x is the rounded solution of a regular system.
            let consistent = accurate && unexplained <= growth * T::EPSILON.powf(1.5);
            if unexplained >= 1.0 && !consistent {
                return Err(Error::Singular { unknown });
            }
        }
        if accurate {
            return Ok(());
        }
        Err(Error::Inaccurate { backward_error: measures.componentwise, tolerance: accuracy.tolerance })
    }
}
