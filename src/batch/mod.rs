//! Many systems with one pattern.

mod alone;
mod gradient;
mod layout;
mod pivots;
mod report;
mod resident;
mod running;

use std::{fmt, sync::Arc};

pub(crate) use report::all_succeeded;
pub use report::{BatchReport, Solved};

use crate::Result;
use crate::backend::batch::Program;
use crate::device::{Columns, ColumnsMut, SparseContext, SparseMatrix};
use crate::matrix::filled;
use crate::numeric::{Element, precompiled};
use crate::ragged::RaggedBatch;
use crate::solver::{Determinant, Estimate, Gradient, Options, like, placement::Loss};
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
    /// The batch of the transposes, and the instances on fronts. Gradients and determinants make them.
    transposed: Option<Box<Self>>,
    on_fronts: Option<Box<RaggedBatch<T>>>,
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

    /// As [`Solver::gradient`](crate::Solver::gradient), for a loss of all the instances' solutions x. The gradient for the
    /// values has a column for each instance.
    ///
    /// The shared pivots solve only with A, so this factorizes the transposes of the given `values`, beside the factors
    /// that the batch has.
    pub fn gradient<'a>(
        &mut self,
        values: impl Into<Columns<'a, T>>,
        x: impl Into<Columns<'a, T>>,
        dx: impl Into<Columns<'a, T>>,
    ) -> Result<Gradient<T>> {
        let (values, x) = (values.into(), x.into());
        values.check("the array of values")?;
        let shape = (values.shape.rows, values.shape.cols);
        Gradient::collect(shape, x, |dvalues, db| self.gradient_into(values, x, dx.into(), dvalues, db))
    }

    /// As [`gradient`](Self::gradient), into the caller's memory. Instances fail as in [`solve_into`](Self::solve_into).
    pub fn gradient_into<'a, 'g, 'h>(
        &mut self,
        values: impl Into<Columns<'a, T>>,
        x: impl Into<Columns<'a, T>>,
        dx: impl Into<Columns<'a, T>>,
        dvalues: impl Into<ColumnsMut<'g, T>>,
        db: impl Into<ColumnsMut<'h, T>>,
    ) -> Result<()> {
        (calls().gradient)(self, [values.into(), x.into(), dx.into()], [dvalues.into(), db.into()])
    }

    /// The determinant for each column of `values`. It factorizes them on fronts, as a [`RaggedBatch`] does, beside the
    /// factors that the batch has.
    pub fn determinants<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<Vec<Result<Determinant<T>>>> {
        (calls().on_fronts)(self, values.into())?.determinants()
    }

    /// The gradient of log |det A| for each column of `values`, which are factorized as for
    /// [`determinants`](Self::determinants).
    pub fn log_determinant_gradient<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        let values = values.into();
        like(values, |dvalues| self.log_determinant_gradient_into(values, dvalues))
    }

    /// As [`log_determinant_gradient`](Self::log_determinant_gradient), into the caller's memory. Instances fail as in
    /// [`solve_into`](Self::solve_into).
    pub fn log_determinant_gradient_into<'a, 'g>(
        &mut self,
        values: impl Into<Columns<'a, T>>,
        dvalues: impl Into<ColumnsMut<'g, T>>,
    ) -> Result<()> {
        (calls().determinant_gradient)(self, values.into(), dvalues.into())
    }

    /// What this many instances need if they all stay on the device, with this many right-hand sides each. A batch goes in
    /// chunks if that is more than about half of the free memory.
    ///
    /// Until values have come, it supposes pivots that suit the uploaded ones. It does not start CUDA.
    pub fn estimate(&self, instances: usize, right_hand_sides: usize) -> Result<Estimate> {
        (calls().estimate)(self, instances, right_hand_sides)
    }

    /// The result of each instance in the last solve or gradient.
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
    gradient: fn(&mut BatchSolver<T>, [Columns<'_, T>; 3], [ColumnsMut<'_, T>; 2]) -> Result<()>,
    on_fronts: for<'a> fn(&'a mut BatchSolver<T>, Columns<'_, T>) -> Result<&'a mut RaggedBatch<T>>,
    determinant_gradient: fn(&mut BatchSolver<T>, Columns<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
    estimate: fn(&BatchSolver<T>, usize, usize) -> Result<Estimate>,
}

impl<T: Element> Calls<T> {
    const ALL: Self = Self {
        new: BatchSolver::create,
        refactor: BatchSolver::take_values,
        solve_into: BatchSolver::solve_instances,
        gradient: BatchSolver::find_gradient,
        on_fronts: BatchSolver::factorize_on_fronts,
        determinant_gradient: BatchSolver::find_determinant_gradient,
        estimate: BatchSolver::find_estimate,
    };
}

precompiled!(calls, Calls);
