//! Many systems with one pattern.

mod alone;
mod layout;
mod pivots;
mod report;
mod resident;
mod running;

use std::{fmt, sync::Arc, time::Instant};

pub use report::{BatchReport, Solved};

use super::{Options, Solver};
use crate::backend::batch::Program;
use crate::device::{Columns, ColumnsMut, SparseContext, SparseMatrix};
use crate::matrix::{check_size, filled, reserve};
use crate::numeric::Element;
use crate::{Error, Result};
use alone::Problem;
use layout::Layout;

/// Solves many systems that share a pattern: a Monte Carlo run, corners, or a frequency sweep.
///
/// All instances replay one sequence of LU pivots, on the GPU thousands at a time. Each is then checked and refined
/// on its own. Those that the pivots do not suit are regrouped under others, and at last solved alone by a [`Solver`].
///
/// ```
/// use sparsefront::{BatchSolver, Columns, MatrixView, SparseContext};
///
/// let context = SparseContext::new()?;
/// let a = context.upload(MatrixView::triplets(2, 2, &[0, 0, 1], &[0, 1, 1], &[0.0; 3]))?;
/// let mut batch = BatchSolver::new(&context, &a)?;
/// // [2 1; . 4] and [1 1; . 2], a column each.
/// batch.refactor(Columns::new(&[2.0, 1.0, 4.0, 1.0, 1.0, 2.0], 3, 2))?;
/// assert_eq!(batch.solve(Columns::new(&[4.0, 8.0, 4.0, 2.0], 2, 2))?, [1.0, 2.0, 3.0, 1.0]);
/// # Ok::<(), sparsefront::Error>(())
/// ```
pub struct BatchSolver<T> {
    /// With the number of instances that it was made for.
    layout: Option<(Layout<T>, usize)>,
    /// `None` until the first values have come, and then `None` inside if instances go one by one.
    program: Option<Option<Arc<Program>>>,
    /// What became of the last values.
    factorized: Result<()>,
    results: Vec<Result<Solved>>,
    report: BatchReport,
    problem: Problem<T>,
}

impl<T: Element> BatchSolver<T> {
    /// A batch with the pattern of `a`, whose own values play no part.
    pub fn new(context: &SparseContext, a: &SparseMatrix<T>) -> Result<Self> {
        Self::with_options(context, a, Options::new())
    }

    /// A batch with these options. Asking for Cholesky, LDL or the frontal route solves every instance alone.
    /// An ordering or an analysis applies only to instances that are solved alone.
    pub fn with_options(context: &SparseContext, a: &SparseMatrix<T>, mut options: Options) -> Result<Self> {
        options.monitor = options.monitor.fresh();
        options.require_triangles(a, "a batch")?;
        // A solver does no work until it is used, and refuses the same matrices and options.
        Solver::with_options(context, a, options.clone())?;
        Ok(Self {
            layout: None,
            program: None,
            factorized: Err(Error::Invalid("the batch has no values yet: call refactor first".into())),
            results: Vec::new(),
            report: BatchReport::default(),
            problem: Problem { context: context.clone(), matrix: a.clone(), options },
        })
    }

    /// Factorizes a set of values for each of the [`Columns`], in the order of the entries that were uploaded.
    ///
    /// An instance's own faults show when it is solved. If the factors do not all fit on the device, this only keeps a
    /// copy of the values on the host, and each solve factorizes them chunk by chunk. After an error or a cancellation,
    /// every solve gives the same until this has succeeded.
    pub fn refactor<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<()> {
        let (values, context) = (values.into(), self.problem.context.clone());
        Error::check_length("number of values of an instance", self.problem.matrix.host().given, values.shape.rows)?;
        values.check("the array of values")?;
        check_size("the number of instances", values.shape.cols)?;
        self.results.clear();
        self.report.instances = values.shape.cols;
        self.factorized = context.on_threads(|| self.factorize(values));
        self.factorized.clone()
    }

    /// Solves for the same number of right-hand sides of each instance, and returns x as b is laid out: the columns of
    /// the first instance, then those of the second, and so on.
    pub fn solve<'a>(&mut self, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        let b = b.into();
        b.check("the right-hand side")?;
        let (rows, cols) = (b.shape.rows, b.shape.cols);
        let mut x = filled(T::default(), rows * cols)?;
        self.solve_into(b, ColumnsMut::new(&mut x, rows, cols))?;
        Ok(x)
    }

    /// As [`solve`](Self::solve), into the caller's memory.
    ///
    /// `Ok` means that every instance passed its check. After [`Error::Instances`] the others still have their checked
    /// answers in x, the failed ones have NaN, and [`results`](Self::results) says which is which.
    pub fn solve_into<'a>(&mut self, b: impl Into<Columns<'a, T>>, x: impl Into<ColumnsMut<'a, T>>) -> Result<()> {
        let (b, mut x, problem, count) = (b.into(), x.into(), &self.problem, self.report.instances);
        self.results.clear();
        self.factorized.clone()?;
        Error::check_length("rows of the right-hand side", problem.matrix.rows(), b.shape.rows)?;
        Error::check_length("rows of the solution", problem.matrix.cols(), x.shape.rows)?;
        Error::check_length("columns of the solution", b.shape.cols, x.shape.cols)?;
        b.check("the right-hand side")?;
        x.shared().check("the solution")?;
        check_size("the number of right-hand sides", b.shape.cols)?;
        if !b.shape.cols.is_multiple_of(count) {
            let cols = b.shape.cols;
            return Err(Error::Invalid(format!(
                "{cols} right-hand sides cannot be shared out among {count} instances"
            )));
        }

        let start = Instant::now();
        reserve(&mut self.results, count)?;
        self.results.resize(count, Ok(Solved::default()));
        if b.shape.rows * b.shape.cols > 0 {
            self.solve_all(b, x.part(0..b.shape.cols))
                .or_else(|error| self.leave_gpu(None, error).and_then(|()| self.solve_all(b, x)))
                .inspect_err(|_| self.results.clear())?;
            self.describe();
        }
        self.report.solve_time = start.elapsed();
        let results = &self.results;
        let mut failures = results.iter().enumerate().filter_map(|(k, result)| Some((k, result.as_ref().err()?)));
        match failures.next() {
            Some((first, cause)) => {
                Err(Error::Instances { failed: 1 + failures.count(), first, cause: Box::new(cause.clone()) })
            }
            None => Ok(()),
        }
    }

    /// The result of each instance in the last solve.
    pub fn results(&self) -> &[Result<Solved>] {
        &self.results
    }

    /// What the batch has done so far.
    pub fn report(&self) -> &BatchReport {
        &self.report
    }
}

impl<T: Element> fmt::Debug for BatchSolver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let matrix = &self.problem.matrix;
        f.debug_struct("BatchSolver").field("matrix", matrix).field("report", &self.report).finish_non_exhaustive()
    }
}
