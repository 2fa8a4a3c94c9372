//! Many systems with one pattern.

mod alone;
mod layout;
mod pivots;
mod report;
mod resident;
mod running;

use std::{fmt, sync::Arc};

pub use report::{BatchReport, Solved};

use crate::Result;
use crate::backend::batch::Program;
use crate::device::{Columns, ColumnsMut, SparseContext, SparseMatrix};
use crate::matrix::filled;
use crate::numeric::{Element, precompiled};
use crate::solver::{Options, placement::Loss};
use alone::Problem;
use layout::Layout;

/// Solves many systems that share a pattern: a Monte Carlo run, corners, or a frequency sweep.
///
/// All instances replay one sequence of LU pivots, on the GPU thousands at a time. Each is then checked and refined
/// on its own. Those that the pivots do not suit are regrouped under others, and at last solved alone by a [`Solver`](crate::Solver).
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
    /// The layout, and the number of instances that it was made for.
    layout: Option<(Layout<T>, usize)>,
    /// What that layout loses while it waits for CUDA to be worth starting.
    loss: Loss,
    /// The program of the first pivots. It is `None` until values have come, and `Some(None)` if instances go one by
    /// one.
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

    /// A batch with these options. Asking for Cholesky, LDL, expected signs or the frontal route solves every instance alone.
    /// An ordering or an analysis applies only to instances that are solved alone.
    pub fn with_options(context: &SparseContext, a: &SparseMatrix<T>, options: Options) -> Result<Self> {
        (calls().new)(context, a, options)
    }

    /// Factorizes a set of values for each of the [`Columns`], in the order of the entries that were uploaded.
    ///
    /// An instance's own faults show when it is solved. If the factors do not all fit on the device, this only keeps a
    /// copy of the values on the host, and each solve factorizes them chunk by chunk. After an error or a cancellation,
    /// every solve gives the same until this has succeeded.
    pub fn refactor<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<()> {
        (calls().refactor)(self, values.into())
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
    /// `Ok` means that every instance passed its check. After [`Error::Instances`](crate::Error::Instances) the others still have their checked
    /// answers in x, the failed ones have NaN, and [`results`](Self::results) says which is which.
    pub fn solve_into<'a>(&mut self, b: impl Into<Columns<'a, T>>, x: impl Into<ColumnsMut<'a, T>>) -> Result<()> {
        (calls().solve_into)(self, b.into(), x.into())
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

/// The entry points that this crate compiles for one element type.
#[allow(clippy::type_complexity, reason = "each field spells out the signature of a method")]
struct Calls<T> {
    new: fn(&SparseContext, &SparseMatrix<T>, Options) -> Result<BatchSolver<T>>,
    refactor: fn(&mut BatchSolver<T>, Columns<'_, T>) -> Result<()>,
    solve_into: fn(&mut BatchSolver<T>, Columns<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
}

impl<T: Element> Calls<T> {
    const ALL: Self =
        Self { new: BatchSolver::create, refactor: BatchSolver::take_values, solve_into: BatchSolver::solve_instances };
}

precompiled!(calls, Calls);
