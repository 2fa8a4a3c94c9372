//! Behind a batch's calls: choosing its pivots and its layout, and leaving a GPU that lacks memory.

use std::{sync::Arc, time::Instant};

use super::alone::Problem;
use super::layout::Layout;
use super::{BatchReport, BatchSolver, Solved, all_succeeded, pivots};
use crate::backend::batch::{GROUP, Program, Verdict};
use crate::cuda::memory_estimate;
use crate::device::{Columns, ColumnsMut, Device, SparseContext, SparseMatrix};
use crate::matrix::{bytes, check_size, filled, reserve};
use crate::numeric::Element;
use crate::order::{Ordering, Pivots};
use crate::progress::Phase;
use crate::solver::placement::Loss;
use crate::solver::{Core, Estimate, Method, Options, Route, placement};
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
            transposed: None,
            on_fronts: None,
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
        all_succeeded(&self.results)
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
        let (start, matrix) = (Instant::now(), &self.problem.matrix);
        let mut slots = filled(T::default(), matrix.entries())?;
        matrix.host().gather_values(&first.to_vec()?, &mut slots);
        let program = self.program_for(&slots)?;
        self.report.factor_entries = program.as_ref().map_or(0, |program| program.factor_entries as u64);
        self.report.analyses += 1;
        self.report.analyse_time = start.elapsed();
        Ok(program)
    }

    fn program_for(&self, slots: &[T]) -> Result<Option<Arc<Program>>> {
        let (host, options) = (self.problem.matrix.host(), &self.problem.options);
        let shares = matches!(options.method, Method::Auto | Method::Lu)
            && options.route != Route::Fronts
            && options.signs.is_none()
            && BlockAnalysis::new(&host.pattern, &Pivots::Diagonal, &Ordering::Auto.into(), &options.monitor)?
                .elimination
                .flops()
                <= pivots::MOST_TERMS as f64;
        Ok(shares.then(|| pivots::program_for(&host.pattern, slots, &options.monitor)).transpose()?.flatten())
    }

    pub(super) fn find_estimate(&self, instances: usize, right_hand_sides: usize) -> Result<Estimate> {
        let (Problem { context, matrix, options }, host) = (&self.problem, self.problem.matrix.host());
        let choose =
            || if matrix.rows() == 0 { Ok(None) } else { context.on_threads(|| self.program_for(&host.values)) };
        let values = bytes::<T>(host.given.saturating_mul(instances));
        let Some(program) = self.program.clone().map_or_else(choose, Ok)? else {
            // One solver takes the instances in turn, and the host keeps their values.
            let one = Core::new(context, matrix, options.clone())?.estimate(right_hand_sides)?;
            return Ok(Estimate {
                cpu_bytes: one.cpu_bytes + values,
                gpu_host_bytes: one.gpu_host_bytes + values,
                ..one
            });
        };
        let tapes = bytes::<T>(program.rows.saturating_mul(instances.div_ceil(GROUP)).saturating_mul(GROUP));
        let vectors = bytes::<T>((2 * matrix.rows()).saturating_mul(instances).saturating_mul(right_hand_sides.max(1)));
        let (on_host, maps) =
            (host.bytes() + program.bytes(), memory_estimate::matrix(host) + memory_estimate::gather(host));
        let gpu_bytes =
            maps + program.bytes() + tapes + values.max(vectors / 2) + vectors / 2 + bytes::<Verdict>(instances);
        Ok(Estimate {
            method: Method::Lu,
            route: Route::LeftLooking,
            factor_entries: program.factor_entries as u64,
            cpu_bytes: on_host + tapes,
            gpu_bytes,
            least_gpu_bytes: gpu_bytes,
            gpu_host_bytes: on_host,
        })
    }
}
