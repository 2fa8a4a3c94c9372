//! The solver's life: analyse once, factorize often, solve more often.

use std::{fmt, time::Instant};

use super::accuracy::{Accuracy, Weakest, judge_factors};
use super::engine::Engine;
use super::{Analysis, Method, Options, Report};
use crate::device::{Columns, ColumnsMut, SparseContext, SparseMatrix};
use crate::matrix::{Element, filled};
use crate::{Error, ErrorKind, Result, cuda};

/// Solves A x = b for one pattern, any values and any right-hand sides.
///
/// Each call does the earlier phases if they have not run yet, and returns once the device has finished. After the
/// first of each kind, [`refactor`](Self::refactor) and [`solve_into`](Self::solve_into) allocate nothing. A solver
/// keeps its context and matrix alive, has its own copy of the values, and can move between threads.
///
/// ```
/// use sparsefront::{MatrixView, Solver, SparseContext};
///
/// let context = SparseContext::new()?;
/// let a = context.upload(MatrixView::csr(2, 2, &[0, 2, 4], &[0, 1, 0, 1], &[4.0, 2.0, 2.0, 5.0]))?;
/// let mut solver = Solver::new(&context, &a)?;
/// assert_eq!(solver.solve(&[8.0, 12.0])?, [1.0, 2.0]);
///
/// solver.refactor(&[1.0, 1.0, 1.0, 5.0])?;
/// assert_eq!(solver.solve(&[3.0, 11.0])?, [1.0, 2.0]);
/// # Ok::<(), sparsefront::Error>(())
/// ```
pub struct Solver<T> {
    engine: Option<Engine<T>>,
    /// `None` until the values have been factorized. A failure stays, and is the result of every solve.
    outcome: Option<Result<Weakest>>,
    accuracy: Accuracy,
    options: Options,
    report: Report,
    matrix: SparseMatrix<T>,
    context: SparseContext,
}

impl<T: Element> Solver<T> {
    /// A solver with the default options. It does no work yet.
    pub fn new(context: &SparseContext, a: &SparseMatrix<T>) -> Result<Self> {
        Self::with_options(context, a, Options::new())
    }

    /// A solver with these options. It does no work yet.
    pub fn with_options(context: &SparseContext, a: &SparseMatrix<T>, options: Options) -> Result<Self> {
        if a.rows() != a.cols() {
            return Err(Error::NotSquare { rows: a.rows(), cols: a.cols() });
        }
        options.analysis.iter().try_for_each(|analysis| analysis.check_serves(a))?;
        let method = match options.method {
            Method::Auto | Method::Cholesky => Method::Cholesky,
        };
        Ok(Self {
            engine: None,
            outcome: None,
            accuracy: Accuracy::new::<T>(&options)?,
            options,
            report: Report { method, ..Report::default() },
            matrix: a.clone(),
            context: context.clone(),
        })
    }

    /// Orders the unknowns and plans the factorization, unless that is done. The result can serve other solvers.
    pub fn analyse(&mut self) -> Result<Analysis> {
        let analysis = match &self.options.analysis {
            Some(analysis) => analysis.clone(),
            None => {
                let start = Instant::now();
                let analyse = || Analysis::new(&self.context, &self.matrix, &self.options.ordering);
                let analysis = match self.context.named_gpu() {
                    Some(gpu) => cuda::warm_up::<T, _>(gpu, self.matrix.entries(), analyse),
                    None => analyse(),
                }?;
                self.report.analyses += 1;
                self.report.analyse_time = start.elapsed();
                self.options.analysis.insert(analysis).clone()
            }
        };
        self.report.factor_entries = analysis.factor_entries();
        Ok(analysis)
    }

    /// Factorizes the current values, unless that is done.
    ///
    /// If they are refused, so is every solve, with the same error, until a [`refactor`](Self::refactor) succeeds.
    pub fn factorize(&mut self) -> Result<()> {
        self.weakest().map(|_| ())
    }

    /// Factorizes new values for the same pattern, from the host or from a [`Buffer`](crate::Buffer).
    ///
    /// They come in the order of the entries that were uploaded, duplicates included, and for a triangle only that
    /// triangle. The uploaded matrix does not change. Values of the wrong count leave the solver as it was.
    pub fn refactor<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<()> {
        let values = values.into();
        Error::check_length("number of values", self.matrix.host().given, values.len())?;
        values.check_reach("the array of values", self.context.device())?;
        let outcome = self.run_factorization(Some(values));
        self.outcome.insert(outcome).clone().map(|_| ())
    }

    /// Solves for one right-hand side or for [`Columns`] of them, and returns the columns of x one after another.
    ///
    /// `Ok` means that the backward error of every column was measured, and is within the tolerance.
    pub fn solve<'a>(&mut self, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        let b = b.into();
        self.check_right_side(b)?;
        let (rows, cols) = (self.matrix.cols(), b.shape.cols);
        let mut x = filled(T::default(), rows * cols)?;
        self.solve_into(b, ColumnsMut::new(&mut x, rows, cols))?;
        Ok(x)
    }

    /// As [`solve`](Self::solve), into the caller's memory. Each of b and x may be on the host or on the solver's GPU.
    /// After an error the contents of x are unspecified.
    pub fn solve_into<'a>(&mut self, b: impl Into<Columns<'a, T>>, x: impl Into<ColumnsMut<'a, T>>) -> Result<()> {
        let (b, x) = (b.into(), x.into());
        self.check_right_side(b)?;
        Error::check_length("rows of the solution", self.matrix.cols(), x.shape.rows)?;
        Error::check_length("columns of the solution", b.shape.cols, x.shape.cols)?;
        x.shared().check("the solution", self.context.device())?;

        let weakest = self.weakest()?;
        let start = Instant::now();
        let engine = self.engine.as_mut().expect("factors come from an engine");
        let solved = self.accuracy.solve(engine, weakest, b, x, &mut self.report);
        self.report.memory_bytes = engine.bytes();
        self.report.solve_time = start.elapsed();
        solved
    }

    /// What the solver has done so far.
    pub fn report(&self) -> &Report {
        &self.report
    }

    fn check_right_side(&self, b: Columns<'_, T>) -> Result<()> {
        Error::check_length("rows of the right-hand side", self.matrix.rows(), b.shape.rows)?;
        b.check("the right-hand side", self.context.device())
    }

    /// The outcome of factorizing the current values, which happens now if it has not yet.
    fn weakest(&mut self) -> Result<Weakest> {
        if let Some(outcome) = &self.outcome {
            return outcome.clone();
        }
        let outcome = self.run_factorization(None);
        // The uploaded values are still there, so a lack of memory can be tried again.
        if !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Resource) {
            self.outcome = Some(outcome.clone());
        }
        outcome
    }

    fn run_factorization(&mut self, values: Option<Columns<'_, T>>) -> Result<Weakest> {
        let analysis = self.analyse()?;
        let start = Instant::now();
        let engine = match &mut self.engine {
            Some(engine) => engine,
            empty => empty.insert(Engine::new(&self.context, &self.matrix, &analysis, &self.options)?),
        };
        let report = &mut self.report;
        (report.backward_error, report.normwise_backward_error, report.near_singular) = (None, None, None);
        report.device = engine.device();
        report.factorizations += 1;
        values.map_or(Ok(()), |values| engine.set_values(values))?;
        let findings = engine.factorize()?;
        report.memory_bytes = engine.bytes();
        report.factorize_time = start.elapsed();
        let weakest = judge_factors(findings, &analysis.plan, self.matrix.host())?;
        report.near_singular = weakest.near_singular.then_some(weakest.unknown);
        Ok(weakest)
    }
}

impl<T: Element> fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver").field("matrix", &self.matrix).field("report", &self.report).finish_non_exhaustive()
    }
}
