//! The bodies of [`RaggedBatch`]'s public methods: sharing the systems out between the GPU and solvers of their own.

use std::time::Instant;

use super::RaggedBatch;
use super::apart::Apart;
use super::stack::Stack;
use super::together::Together;
use crate::batch::{BatchReport, Solved, all_succeeded};
use crate::device::{Buffer, Columns, ColumnsMut, Device, SparseContext, SparseMatrix, collect_columns, get_or_insert};
use crate::matrix::{MatrixView, Pattern};
use crate::numeric::{Element, Operation};
use crate::order::{Ordering, for_each_in_parallel, split};
use crate::solver::placement::{self, Loss, Tried};
use crate::solver::{Determinant, Options, Purpose, Route};
use crate::vector::{Algebra, Outer};
use crate::{Error, Result, ensure};

/// The seconds that a GPU saves for each entry of the matrices in a refactorization and a solve, against several CPU
/// threads, and the entries under which it saves none. Both are estimates.
const SECONDS_PER_ENTRY: f64 = 2e-8;
const LEAST_ENTRIES: usize = 50_000;

/// The systems are planned again if new values make this many more of every ten fail their probe.
const MOST_LOST_IN_TEN: usize = 1;

impl<T: Element> RaggedBatch<T> {
    pub(super) fn create(context: &SparseContext, views: &[MatrixView<'_, T>], mut options: Options) -> Result<Self> {
        options.monitor = options.monitor.fresh();
        options.require_triangular_factors(&Pattern::default(), "a batch")?;
        options.accuracy(T::EPSILON)?;
        let is_for_one = options.analysis.is_some() || options.origin.is_some() || options.signs.is_some();
        let is_for_one = is_for_one || matches!(options.ordering, Ordering::Given(_));
        ensure!(
            !is_for_one,
            "systems of differing patterns can share no analysis, no given order and no expected signs"
        );
        let stack = Stack::new(context, views)?;
        let mut values = context.zeros(stack.values[views.len()] as usize);
        let mut parts = split(values.as_mut_slice()?, (0..views.len()).map(|k| stack.values_of(k).len()));
        let spread = |k: usize, part: &mut &mut [T]| {
            stack.systems[k].host().spread_values(&stack.systems[k].host().values, part)
        };
        context.on_threads(|| for_each_in_parallel(&mut parts, 1, spread));
        Ok(Self {
            together: None,
            apart: Apart::new(context, views.len(), &options)?,
            whole: None,
            values,
            state: None,
            unsound_when_planned: 0,
            loss: None,
            results: Vec::new(),
            report: BatchReport { instances: views.len(), chunks: 1, ..BatchReport::default() },
            stack,
            options,
            context: context.clone(),
        })
    }

    pub(super) fn take_values(&mut self, values: Columns<'_, T>) -> Result<()> {
        let values = values.into_values(self.values.len())?;
        placement::follow_data(&self.context, values.is_on_gpu());
        self.apart.forget_values();
        self.results.clear();
        let copy = Algebra::following(&self.context, values.is_on_gpu()).load(values);
        self.values = copy.inspect_err(|error| self.state = Some(Err(error.clone())))?;
        self.state = None;
        self.factorize()
    }

    /// Factorizes the current values, unless that is done.
    fn factorize(&mut self) -> Result<()> {
        if let Some(state) = &self.state {
            return state.clone();
        }
        let start = Instant::now();
        self.report.analyse_time = Default::default();
        let unsound = |together: &Together<T>| together.sound.iter().filter(|&&sound| !sound).count();
        if let Some(together) = &mut self.together {
            together.factorize(&self.values)?;
            if unsound(together) > self.unsound_when_planned + (MOST_LOST_IN_TEN * together.sound.len()).div_ceil(10) {
                (self.together, self.loss) = (None, None);
            }
        }
        if self.together.is_none() && self.is_gpu_due()? {
            let systems =
                self.values.as_slice().map(|given| self.context.on_threads(|| self.stack.with_values(given)))?;
            let mut made = Together::new(&self.context, &self.stack, &systems, &self.options)?;
            self.report.analyse_time = start.elapsed();
            made.iter_mut().try_for_each(|together| together.factorize(&self.values))?;
            self.report.moved_to_gpu = made.is_some()
                && (self.report.moved_to_gpu || self.apart.size()[1] > 0 && self.report.device == Device::Cpu);
            (self.unsound_when_planned, self.report.analyses) =
                (made.as_ref().map_or(0, unsound), self.report.analyses + 1);
            (self.together, self.loss) = (made, Some(Loss::default()));
        }
        if self.together.is_none() {
            self.apart.run((&self.stack, &self.values), &|_| true, &|_, _| Ok(()))?;
            self.loss.unwrap_or_default().count_factorization(&self.context);
            self.report.analyses = self.report.analyses.max(1);
        }
        (self.state, self.report.factorize_time) =
            (Some(Ok(())), start.elapsed().saturating_sub(self.report.analyse_time));
        self.describe();
        Ok(())
    }

    /// Whether to plan the systems for a GPU now.
    fn is_gpu_due(&mut self) -> Result<bool> {
        if let Some(loss) = &mut self.loss {
            return Ok(loss.ends_wait(&self.context));
        } else if self.rows() == 0 || self.options.route == Route::LeftLooking {
            return Ok(false);
        }
        let entries: usize = self.stack.systems.iter().map(SparseMatrix::entries).sum();
        let saving = |_| entries.saturating_sub(LEAST_ENTRIES) as f64 * SECONDS_PER_ENTRY;
        self.loss = match placement::try_gpu(&self.context, &self.options, saving, |_| Ok(()))? {
            Tried::Gpu(..) => return Ok(true),
            Tried::Cpu(_) => Some(Loss::default()),
            Tried::Later(loss) => Some(loss),
        };
        Ok(false)
    }

    fn describe(&mut self) {
        let (report, [entries, bytes]) = (&mut self.report, self.apart.size());
        (report.device, report.factor_entries, report.memory_bytes) = match &self.together {
            Some(Together { core, .. }) => (core.report.device, core.report.factor_entries, core.report.memory_bytes),
            None => (Device::Cpu, entries, bytes),
        };
    }

    fn algebra<'a>(&self, context: &'a SparseContext) -> Algebra<'a> {
        Algebra::on(context, self.report.device)
    }

    pub(super) fn solve_systems(
        &mut self,
        operation: Operation,
        b: Columns<'_, T>,
        x: ColumnsMut<'_, T>,
    ) -> Result<()> {
        let (rows, columns, count) = (self.rows(), b.shape.cols, self.stack.systems.len());
        self.results.clear();
        b.check_rows("the right-hand side", rows)?;
        let x = x.shaped("the solution", rows, columns)?;
        self.factorize()?;
        let (start, context) = (Instant::now(), self.context.clone());
        let b = self.algebra(&context).load(b)?;
        let (mut found, passed) = match self.together.as_mut().filter(|_| columns > 0) {
            Some(together) => together.solve(operation, &b)?,
            None => (context.zeros(b.len()), vec![None; count]),
        };
        let stack = &self.stack;
        let own = |k: usize| (0..columns).flat_map(move |col| stack.rows_of(k).map(move |row| row + col * rows));
        let given = if passed.contains(&None) { b.as_slice()? } else { &[] };
        let alone = self.apart.run((stack, &self.values), &|k| passed[k].is_none(), &|k, core| {
            let b: Vec<T> = own(k).map(|at| given[at]).collect();
            let x = core.solve(operation, Columns::new(&b, stack.rows_of(k).len(), columns))?;
            Ok((x, Solved::from_report(&core.report)))
        })?;
        let mut results: Vec<_> = passed.into_iter().map(|solved| Ok(solved.unwrap_or_default())).collect();
        for (k, outcome) in alone {
            put(&mut found, own(k), outcome.as_ref().ok().map(|(x, _)| &x[..]))?;
            results[k] = outcome.map(|(_, solved)| solved);
        }
        self.algebra(&context).store(&found, x)?;
        self.loss.unwrap_or_default().count_solve(&context, columns);
        (self.results, self.report.solve_time) = (results, start.elapsed());
        self.describe();
        all_succeeded(&self.results)
    }

    pub(super) fn find_gradient(
        &mut self,
        [x, dx]: [Columns<'_, T>; 2],
        [dvalues, db]: [ColumnsMut<'_, T>; 2],
    ) -> Result<()> {
        x.check_rows("the solution", self.rows())?;
        Error::check_length("columns of x's gradient", x.shape.cols, dx.shape.cols)?;
        let dvalues = dvalues.shaped("the values' gradient", self.values.len(), 1)?;
        let mut db = db.shaped("the right-hand side's gradient", self.rows(), x.shape.cols)?;
        // The NaN of a system that failed goes on into its own gradient.
        let solved = self.solve_systems(Operation::Adjoint, dx, db.reborrow());
        if let Ok(()) | Err(Error::Instances { .. }) = solved {
            let (context, stack) = (&self.context, &self.stack);
            let whole = || context.on_threads(|| stack.whole()).map(|whole| SparseMatrix::on_host(context, whole));
            let matrix = match &self.together {
                Some(together) => &together.core.values.matrix,
                None => get_or_insert(&mut self.whole, whole)?,
            };
            Algebra::on(context, self.report.device).subtract_outer(
                matrix,
                Outer { u: db.shared(), v: x, add: false },
                dvalues,
            )?;
        }
        solved
    }

    /// Whether each system needs its own solver for a result that has no check of its own.
    fn unsound(&self) -> Vec<bool> {
        (0..self.stack.systems.len())
            .map(|k| self.together.as_ref().is_none_or(|together| !together.sound[k]))
            .collect()
    }

    pub(super) fn find_determinants(&mut self) -> Result<Vec<Result<Determinant<T>>>> {
        self.factorize()?;
        let (unsound, unknown) = (self.unsound(), Determinant { sign: T::default(), log_modulus: f64::NAN });
        let shared = self.together.as_mut().map(|together| together.determinants(&self.stack)).transpose()?;
        let mut all: Vec<_> = shared.unwrap_or_else(|| vec![unknown; unsound.len()]).into_iter().map(Ok).collect();
        let alone = self.apart.run((&self.stack, &self.values), &|k| unsound[k], &|_, core| core.determinant())?;
        alone.into_iter().for_each(|(k, outcome)| all[k] = outcome);
        Ok(all)
    }

    pub(super) fn find_determinant_gradient(&mut self, dvalues: ColumnsMut<'_, T>) -> Result<()> {
        self.results.clear();
        let dvalues = dvalues.shaped("the values' gradient", self.values.len(), 1)?;
        self.factorize()?;
        let (unsound, stack, mut found) = (self.unsound(), &self.stack, self.context.zeros(self.values.len()));
        self.together.iter_mut().try_for_each(|together| together.log_determinant_gradient(&mut found))?;
        let alone = self.apart.run((stack, &self.values), &|k| unsound[k], &|k, core| {
            collect_columns(stack.values_of(k).len(), 1, |to| core.invert(Purpose::LogDeterminantGradient, to))
        })?;
        let mut results = vec![Ok(Solved { sequence: Some(0), ..Solved::default() }); unsound.len()];
        for (k, outcome) in alone {
            put(&mut found, stack.values_of(k), outcome.as_deref().ok())?;
            results[k] = outcome.map(|_| Solved::default());
        }
        self.algebra(&self.context).store(&found, dvalues)?;
        self.results = results;
        all_succeeded(&self.results)
    }
}

/// Writes one system's result to its places, or NaN if it has none.
fn put<T: Element>(all: &mut Buffer<T>, places: impl Iterator<Item = usize>, own: Option<&[T]>) -> Result<()> {
    let all = all.as_mut_slice()?;
    places.enumerate().for_each(|(k, at)| all[at] = own.map_or(T::from_complex(f64::NAN.into()), |own| own[k]));
    Ok(())
}
