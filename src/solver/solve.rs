//! Solving for the caller's right-hand sides.

use std::{ops::Range, time::Instant};

use super::core::State;
use super::factors::{Steps, worst};
use super::placement::{self, Demand, Variant, estimates};
use super::recovery::Step;
use super::{Core, Engine};
use crate::backend::{MOST_COLUMNS, Pass, Request};
use crate::device::{Buffer, Columns, ColumnsMut, Device};
use crate::matrix::zeroed;
use crate::numeric::{Accuracy, Element, Kind, Measures, Operation};
use crate::progress::Phase;
use crate::{Error, Memory, Result};

/// The ranges of columns that go into one pass each. A system with no equations and no unknowns has none.
pub fn parts<T>(b: Columns<'_, T>, x: &ColumnsMut<'_, T>) -> impl Iterator<Item = Range<usize>> + use<T> {
    let cols = if b.shape.rows == 0 && x.shape.rows == 0 { 0 } else { b.shape.cols };
    (0..cols).step_by(MOST_COLUMNS).map(move |first| first..cols.min(first + MOST_COLUMNS))
}

impl<T: Element> Core<T> {
    /// Solves, and returns the columns of x one after another.
    pub fn solve(&mut self, operation: Operation, b: Columns<'_, T>) -> Result<Vec<T>> {
        let (rows, cols) = (self.check_right_side(operation, b)?, b.shape.cols);
        let mut x = zeroed(rows.saturating_mul(cols))?;
        self.solve_into(operation, b, ColumnsMut::new(&mut x, rows, cols)).map(|()| x)
    }

    pub fn solve_into(&mut self, operation: Operation, b: Columns<'_, T>, x: ColumnsMut<'_, T>) -> Result<()> {
        self.check_system(operation, b, &x)?;
        // A Schur complement's solves belong to the factors that it was made from, and so do partial results.
        if self.border.is_none() && !self.explicit.is_relied_on {
            self.move_when_due(b);
        }
        self.use_double_when_due(b.shape.cols)?;
        self.factorize()?;
        self.backends.loss().count_solve(&self.values.context, b.shape.cols);
        let start = Instant::now();
        let (b, x) = (b.on(self.gpu())?, &mut x.on(self.gpu())?);
        let solved = self.solve_in_parts(operation, b, x).or_else(|error| {
            self.make_room(b.shape.cols, error)?;
            self.solve_in_parts(operation, b, x)
        });
        self.report.solve_time = start.elapsed();
        solved?;
        Ok(self.options().monitor.finish(Phase::Solving)?)
    }

    fn solve_in_parts(&mut self, operation: Operation, b: Columns<'_, T>, x: &mut ColumnsMut<'_, T>) -> Result<()> {
        let (report, start) = (&mut self.report, self.policy.accuracy.checked.then_some(0.0));
        (report.backward_error, report.normwise_backward_error, report.refinement_steps) = (start, start, 0);
        report.residual_norm = start.filter(|_| self.evidence.factors.kind == Kind::Qr);
        (report.rungs.refinement, report.rungs.fgmres, report.best_effort) = (false, false, false);
        for part in parts(b, x) {
            self.options().monitor.reach(Phase::Solving, part.start as f64 / b.shape.cols as f64)?;
            self.evidence.first_column = part.start;
            let job = &mut Request::new(operation, b.part(part.clone()), x.part(part), &mut []);
            self.recover(Step::Refine, Some(job))?;
            if let Some(tradeoff) = self.backends.tradeoff() {
                tradeoff.count_solve(self.evidence.refinement_steps, job.b.shape.cols);
            }
        }
        Ok(())
    }

    /// Adds the measures of an answer, which is final, to the report.
    pub(super) fn report_answer(&mut self) {
        let (report, measures) = (&mut self.report, &self.evidence.measures);
        let raise = |so_far: &mut Option<f64>, measure: fn(&Measures) -> f64| {
            *so_far = so_far.map(|so_far| worst(measures.iter().map(measure).chain([so_far])));
        };
        raise(&mut report.backward_error, |measures| measures.error);
        raise(&mut report.normwise_backward_error, |measures| measures.normwise);
        raise(&mut report.residual_norm, |measures| measures.residual_norm);
    }

    /// Factorizes again out of core or, on the automatic device, on the CPU, if the error is that the GPU lacked memory
    /// for this many columns.
    fn make_room(&mut self, columns: usize, error: Error) -> Result<()> {
        let lacking =
            matches!(error, Error::OutOfMemory { memory: Memory::Device, .. }) && self.values.blocks.is_none();
        let (options, device) = (&self.planner.options, self.evidence.factors.device);
        if !(lacking && matches!(self.state, State::Ready) && device != Device::Cpu && options.engine == Engine::Native)
        {
            return Err(error);
        }
        // The error is to name the solver's whole need, and not only the allocation that failed.
        let recipe = self.backends.recipe().clone();
        let (need, uploaded) = estimates::planned_on_gpu(options, &recipe, &self.values, columns)?;
        let held = self.backends.active().summary().bytes + self.values.device_bytes() + uploaded;
        let error = Demand { whole: need.device, held }.restate(error);
        let least = placement::least_out_of_core(options, &recipe, &self.values)?;
        let fits =
            matches!(error, Error::OutOfMemory { free: Some(free), .. } if least.is_some_and(|least| least <= free));
        let cause = (!fits).then(|| placement::leave(&self.values.context, options, device, error)).transpose()?;
        self.state = State::Unfactorized;
        let placed = self.backends.replace(
            options,
            recipe,
            if fits { Variant::Divided } else { Variant::OnCpu },
            &mut self.values,
        )?;
        placed.moved_to_cpu = cause.or(placed.moved_to_cpu.take());
        self.recover(Step::Factorize, None)
    }

    /// Sets x to what the factors make of b, with no check and no refinement. It factorizes first unless that is done.
    ///
    /// With the factors and x on a GPU it only queues work on the solver's stream, and after the first call it
    /// allocates nothing. Otherwise x is ready when it returns.
    pub fn precondition(&mut self, b: Columns<'_, T>, x: ColumnsMut<'_, T>) -> Result<()> {
        self.check_system(Operation::Plain, b, &x)?;
        self.factorize()?;
        self.apply_factors(b, x)
    }

    /// As [`Self::precondition`], for views that have been checked and with the factors as they are.
    pub(super) fn apply_factors(&mut self, b: Columns<'_, T>, x: ColumnsMut<'_, T>) -> Result<()> {
        self.apply_factors_as(Operation::Plain, b, x)
    }

    /// What square factors make of packed columns, in a new buffer.
    pub(crate) fn apply_to_packed(&mut self, operation: Operation, b: &Buffer<T>) -> Result<Buffer<T>> {
        let (size, mut x) = (self.policy.size, self.values.context.zeros(b.len()));
        let columns = b.len() / size;
        self.apply_factors_as(operation, Columns::new(b, size, columns), ColumnsMut::new(&mut x, size, columns))
            .map(|()| x)
    }

    /// As [`Self::apply_factors`], with A, Aᵀ or Aᴴ.
    fn apply_factors_as(&mut self, operation: Operation, b: Columns<'_, T>, x: ColumnsMut<'_, T>) -> Result<()> {
        let (b, mut x) = (b.on(self.gpu())?, x.on(self.gpu())?);
        self.options().monitor.rest();
        self.backends.loss().count_solve(&self.values.context, b.shape.cols);
        let unchecked = Accuracy { checked: false, ..self.policy.accuracy };
        let mut factors = self.backends.factors(&self.values);
        for part in parts(b, &x) {
            let measures = &mut [Measures::default(); MOST_COLUMNS][..part.len()];
            let job = &mut Request::new(operation, b.part(part.clone()), x.part(part), measures);
            if factors.backend.properties().device == Device::Cpu || job.x.shared().is_on_host() {
                factors.refine(&unchecked, Steps::at_least(0), job)?;
            } else {
                factors.pass(job.again(Pass::Unchecked))?;
            }
        }
        Ok(())
    }

    /// Fails unless b and x fit the matrix, each other and their arrays.
    pub(crate) fn check_system(&self, operation: Operation, b: Columns<'_, T>, x: &ColumnsMut<'_, T>) -> Result<()> {
        let (equations, unknowns) = (b.shape.rows, self.check_right_side(operation, b)?);
        Error::check_length("rows of the solution", unknowns, x.shape.rows)?;
        Error::check_length("columns of the solution", b.shape.cols, x.shape.cols)?;
        x.shared().check("the solution")?;
        if self.options().engine == Engine::Cusolver && (1..unknowns).contains(&equations) {
            return Err(Error::Invalid(format!(
                "the cusolver engine needs at least as many equations as unknowns, but this system has {equations} for {unknowns}"
            )));
        }
        Ok(())
    }

    /// Fails unless b fits the matrix and its array, and gives the number of unknowns.
    fn check_right_side(&self, operation: Operation, b: Columns<'_, T>) -> Result<usize> {
        let unknowns = self.check_shape(operation, b.shape.rows)?;
        b.check("the right-hand side").map(|()| unknowns)
    }

    /// Fails unless the system has this many equations, and gives the number of unknowns.
    pub(super) fn check_shape(&self, operation: Operation, rows_of_b: usize) -> Result<usize> {
        let (rows, cols) = (self.values.matrix.rows(), self.values.matrix.cols());
        let (equations, unknowns) = if operation == Operation::Plain { (rows, cols) } else { (cols, rows) };
        Error::check_length("rows of the right-hand side", equations, rows_of_b).map(|()| unknowns)
    }
}
