//! Behind a batch's calls: choosing its pivots and its layout, and leaving a GPU that lacks memory.

use std::{sync::Arc, time::Instant};

use super::alone::Problem;
use super::layout::Layout;
use super::{BatchReport, BatchSolver, Solved, pivots};
use crate::backend::batch::Program;
use crate::device::{Columns, ColumnsMut, Device, SparseContext, SparseMatrix};
use crate::matrix::{check_size, filled, reserve};
use crate::numeric::Element;
use crate::order::{Ordering, Pivots};
use crate::progress::Phase;
use crate::solver::placement::Loss;
use crate::solver::{Core, Method, Options, Route, placement};
use crate::symbolic::BlockAnalysis;
use crate::{Error, Result, ensure};

impl<T: Element> BatchSolver<T> {
    pub(super) fn create(context: &SparseContext, a: &SparseMatrix<T>, mut options: Options) -> Result<Self> {
        options.monitor = options.monitor.fresh();
        options.require_triangular_factors(&a.host().pattern, "a batch")?;
        // A solver does no work until it is used, and refuses the same matrices and options.
        Core::new(context, a, options.clone())?;
        Ok(Self {
            layout: None,
            loss: Loss::default(),
            program: None,
            factorized: Err(Error::Invalid("the batch has no values yet: call refactor first".into())),
            results: Vec::new(),
            report: BatchReport::default(),
            problem: Problem { context: context.clone(), matrix: a.clone(), options },
        })
    }

    pub(super) fn take_values(&mut self, values: Columns<'_, T>) -> Result<()> {
        let context = self.problem.context.clone();
        Error::check_length("number of values of an instance", self.problem.matrix.host().given, values.shape.rows)?;
        values.check("the array of values")?;
        check_size("the number of instances", values.shape.cols)?;
        self.results.clear();
        self.report.instances = values.shape.cols;
        self.factorized = context.on_threads(|| self.factorize(values));
        self.factorized.clone()
    }

    pub(super) fn solve_instances(&mut self, b: Columns<'_, T>, mut x: ColumnsMut<'_, T>) -> Result<()> {
        let (problem, count) = (&self.problem, self.report.instances);
        self.results.clear();
        self.factorized.clone()?;
        Error::check_length("rows of the right-hand side", problem.matrix.rows(), b.shape.rows)?;
        Error::check_length("rows of the solution", problem.matrix.cols(), x.shape.rows)?;
        Error::check_length("columns of the solution", b.shape.cols, x.shape.cols)?;
        b.check("the right-hand side")?;
        x.shared().check("the solution")?;
        let cols = b.shape.cols;
        check_size("the number of right-hand sides", cols)?;
        ensure!(cols.is_multiple_of(count), "{cols} right-hand sides cannot be shared out among {count} instances");

        let start = Instant::now();
        reserve(&mut self.results, count)?;
        self.results.resize(count, Ok(Solved::default()));
        if b.shape.rows * cols > 0 {
            self.solve_all(b, x.part(0..cols))
                .or_else(|error| self.leave_gpu(None, error).and_then(|()| self.solve_all(b, x)))
                .inspect_err(|_| self.results.clear())?;
            self.loss.count_solve(&self.problem.context, cols / count);
            self.report_layout();
        }
        self.report.solve_time = start.elapsed();
        let results = &self.results;
        let mut failures = results.iter().enumerate().filter_map(|(k, result)| Some((k, result.as_ref().err()?)));
        let Some((first, cause)) = failures.next() else { return Ok(()) };
        Err(Error::Instances { failed: 1 + failures.count(), first, cause: Box::new(cause.clone()) })
    }

    fn factorize(&mut self, values: Columns<'_, T>) -> Result<()> {
        let count = values.shape.cols;
        if count == 0 || self.problem.matrix.rows() == 0 {
            return Ok(());
        }
        let program = match &self.program {
            Some(program) => program.clone(),
            None => self.analyse(values.part(0..1)).map(|program| self.program.insert(program).clone())?,
        };
        let start = Instant::now();
        self.problem.options.monitor.start(Phase::Factorizing, count as f64)?;
        placement::follow_data(&self.problem.context, values.is_on_gpu());
        let moves = self.loss.ends_wait(&self.problem.context);
        self.layout.take_if(|(_, made_for)| moves || *made_for < count);
        let (layout, _) = match &mut self.layout {
            Some(layout) => layout,
            empty => {
                let layout;
                (layout, self.report.device, self.report.moved_to_cpu, self.loss) =
                    Layout::new(&self.problem, program.as_ref(), count)?;
                empty.insert((layout, count))
            }
        };
        layout.refactor(values).or_else(|error| self.leave_gpu(Some(values), error))?;
        self.loss.count_factorization(&self.problem.context);
        self.report.moved_to_gpu = (self.report.moved_to_gpu || moves) && self.report.device != Device::Cpu;
        self.report_layout();
        self.report.factorize_time = start.elapsed();
        Ok(self.problem.options.monitor.finish(Phase::Factorizing)?)
    }

    /// Takes the instances to the CPU, if the error is that the automatic device's GPU lacked memory. Their values are
    /// the `new` ones, or else those that the layout holds.
    fn leave_gpu(&mut self, new: Option<Columns<'_, T>>, error: Error) -> Result<()> {
        let (problem, count) = (&self.problem, self.report.instances);
        let (Some(Some(program)), Some((old, _))) = (&self.program, &self.layout) else { return Err(error) };
        let cause = placement::leave(&problem.context, &problem.options, self.report.device, error)?;
        // The other lane may have been cancelled meanwhile.
        problem.options.monitor.check()?;
        let held;
        let values = match new {
            Some(values) => values,
            None => {
                held = old.values(problem, count)?;
                Columns::new(&*held, problem.matrix.host().given, count)
            }
        };
        let mut layout = Layout::on_cpu(problem, program, count)?;
        problem.context.on_threads(|| layout.refactor(values))?;
        (self.layout, self.report.device, self.report.moved_to_cpu) = (Some((layout, count)), Device::Cpu, Some(cause));
        self.report_layout();
        Ok(())
    }

    /// Solves on the layout, which a batch with anything to solve has.
    fn solve_all(&mut self, b: Columns<'_, T>, x: ColumnsMut<'_, T>) -> Result<()> {
        let (Some((layout, _)), problem, results) = (&mut self.layout, &self.problem, &mut self.results) else {
            return Ok(());
        };
        let factorizations = if let Layout::Chunked { .. } = layout { results.len() } else { 0 };
        problem.options.monitor.start(Phase::Solving, (factorizations + b.shape.cols) as f64)?;
        // A GPU's lanes stay off the thread pool, where one that waited for the other could hold the only thread.
        let on_cpu = self.report.device == Device::Cpu;
        let x = x.on(problem.context.started_gpu().filter(|_| !on_cpu))?;
        let solve = || layout.solve(problem, b, x, results);
        if on_cpu { problem.context.on_threads(solve) } else { solve() }?;
        Ok(problem.options.monitor.finish(Phase::Solving)?)
    }

    fn report_layout(&mut self) {
        let Some((layout, _)) = &self.layout else { return };
        (self.report.chunks, self.report.memory_bytes) = (layout.chunks(self.report.instances), layout.bytes());
    }

    /// The program for the first instance's pivots, unless the instances are better solved one by one.
    fn analyse(&mut self, first: Columns<'_, T>) -> Result<Option<Arc<Program>>> {
        let (start, Problem { matrix, options, .. }) = (Instant::now(), &self.problem);
        let (host, mut slots) = (matrix.host(), filled(T::default(), matrix.entries())?);
        host.gather_values(&first.to_vec()?, &mut slots);
        let shares = matches!(options.method, Method::Auto | Method::Lu)
            && options.route != Route::Fronts
            && options.signs.is_none()
            && BlockAnalysis::new(&host.pattern, &Pivots::Diagonal, &Ordering::Auto.into(), &options.monitor)?
                .elimination
                .flops()
                <= pivots::MOST_TERMS as f64;
        let program =
            shares.then(|| pivots::program_for(&host.pattern, &slots, &options.monitor)).transpose()?.flatten();
        self.report.factor_entries = program.as_ref().map_or(0, |program| program.factor_entries as u64);
        self.report.analyses += 1;
        self.report.analyse_time = start.elapsed();
        Ok(program)
    }
}
