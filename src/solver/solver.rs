//! The solver's life: analyse once, factorize often, solve more often.

use std::{fmt, sync::Arc, time::Instant};

use super::accuracy::Accuracy;
use super::dispatch::not_by_qr;
use super::factorization::Factorization;
use super::ladder::Failure;
use super::least_squares::LeastSquares;
use super::{Analysis, Determinant, Inertia, Options, Report};
use crate::device::{Columns, ColumnsMut, Device, Gpu, SparseContext, SparseMatrix};
use crate::matrix::zeroed;
use crate::numeric::{Element, Operation};
use crate::progress::Phase;
use crate::{Error, ErrorKind, Result};

/// Solves A x = b for one pattern, any values and any right-hand sides. If A is not square it does so by least
/// squares, as [`Method::Qr`](crate::Method::Qr) describes.
///
/// Each call does the earlier phases if they have not run yet, and all but the enqueued ones return once the device has
/// finished. After the first of each kind, [`refactor`](Self::refactor) and [`solve_into`](Self::solve_into) allocate
/// nothing, unless the report shows a recovery. A solver keeps its context and matrix alive, has its own copy of the
/// values, and can move between threads.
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
    pub(super) factors: Factorization<T>,
    /// For QR. The other factors then hold nothing but the matrix and the context.
    pub(super) least_squares: Option<Box<LeastSquares<T>>>,
    /// `None` until the values have been factorized. A failure stays, and is the result of every solve.
    pub(super) outcome: Option<Result<()>>,
    /// Values whose factorization was cancelled before any engine had them, in the caller's order.
    waiting: Option<Vec<T>>,
    pub(super) accuracy: Accuracy,
}

impl<T: Element> Solver<T> {
    /// A solver with the default options. It does no work yet.
    pub fn new(context: &SparseContext, a: &SparseMatrix<T>) -> Result<Self> {
        Self::with_options(context, a, Options::new())
    }

    /// A solver with these options. It does no work yet.
    pub fn with_options(context: &SparseContext, a: &SparseMatrix<T>, mut options: Options) -> Result<Self> {
        options.monitor = options.monitor.fresh();
        let takes_qr = options.takes_qr(context, a)?;
        options.analysis.iter().try_for_each(|analysis| analysis.check_serves(a))?;
        let accuracy = Accuracy::new::<T>(&options)?;
        let a = &a.snapshot()?;
        let least_squares =
            takes_qr.then(|| LeastSquares::new(context, a, options.clone()).map(Box::new)).transpose()?;
        Ok(Self {
            factors: Factorization::new(context, a, options),
            least_squares,
            outcome: None,
            waiting: None,
            accuracy,
        })
    }

    /// Orders the unknowns and plans the factorization, unless that is done. The result can serve other solvers.
    ///
    /// On a named GPU it also allocates and sets up the factors, so that the first factorization costs what later ones
    /// do. [`Analysis::new`] allocates nothing there.
    pub fn analyse(&mut self) -> Result<Analysis> {
        self.plan().and_then(|analysis| self.factors.prepare().map(|()| analysis))
    }

    pub(super) fn plan(&mut self) -> Result<Analysis> {
        self.least_squares.as_mut().map_or_else(|| self.factors.analyse(), |qr| qr.analyse())
    }

    /// Factorizes the current values, unless that is done.
    ///
    /// If they are refused, so is every solve, with the same error, until a [`refactor`](Self::refactor) succeeds.
    pub fn factorize(&mut self) -> Result<()> {
        self.collect()?;
        if let Some(outcome) = &self.outcome {
            return outcome.clone();
        }
        if let Some(values) = self.waiting.take() {
            return self.refactor(&values);
        }
        let (uploaded, outcome) = (!self.factors.unvetted, self.factorize_values(None));
        // The uploaded values are still there, so a lack of memory can be tried again.
        match outcome {
            Err(error) if uploaded && error.kind() == ErrorKind::Resource => Err(error),
            outcome => self.conclude(outcome),
        }
    }

    /// Factorizes new values for the same pattern, from the host or from a [`Buffer`](crate::Buffer).
    ///
    /// They come in the order of the entries that were uploaded, duplicates included, and for a triangle only that
    /// triangle. The uploaded matrix does not change. Values of the wrong count leave the solver as it was.
    pub fn refactor<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<()> {
        let values = values.into().into_values(self.factors.matrix.host().given)?;
        let values = self.receive(values, true)?;
        self.waiting = None;
        let mut outcome = self.factorize_values(Some(values));
        let held = self.least_squares.as_ref().map_or(self.factors.engine.is_some(), |qr| qr.device().is_some());
        if matches!(outcome, Err(Error::Cancelled)) && !held {
            outcome = values.to_vec().map(|values| self.waiting = Some(values)).and(outcome);
        }
        self.conclude(outcome)
    }

    /// Solves for one right-hand side or for [`Columns`] of them, and returns the columns of x one after another.
    ///
    /// `Ok` means that the backward error of every column was measured, and is within the tolerance.
    pub fn solve<'a>(&mut self, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        self.solve_as(Operation::Plain, b)
    }

    /// As [`solve`](Self::solve), into the caller's memory. Each of b and x may be a slice or a buffer.
    /// After an error the contents of x are unspecified.
    pub fn solve_into<'a>(&mut self, b: impl Into<Columns<'a, T>>, x: impl Into<ColumnsMut<'a, T>>) -> Result<()> {
        self.solve_into_as(Operation::Plain, b, x)
    }

    /// As [`solve`](Self::solve), with A, Aᵀ or Aᴴ. All three use the same factors.
    pub fn solve_as<'a>(&mut self, operation: Operation, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        let b = b.into();
        let (rows, cols) = (self.check_right_side(operation, b)?, b.shape.cols);
        let mut x = zeroed(rows.saturating_mul(cols))?;
        self.solve_into_as(operation, b, ColumnsMut::new(&mut x, rows, cols))?;
        Ok(x)
    }

    /// As [`solve_into`](Self::solve_into), with A, Aᵀ or Aᴴ.
    pub fn solve_into_as<'a>(
        &mut self,
        operation: Operation,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        let (b, x) = (b.into(), x.into());
        self.check_system_as(operation, b, &x)?;
        self.factorize()?;
        let start = Instant::now();
        let (b, mut x) = (b.on(self.gpu())?, x.on(self.gpu())?);
        if let Some(qr) = &mut self.least_squares {
            let solved = qr.solve(&self.accuracy, operation, b, x.part(0..b.shape.cols)).or_else(|error| {
                qr.leave_gpu(b.shape.cols, error).and_then(|()| qr.solve(&self.accuracy, operation, b, x))
            });
            qr.report.solve_time = start.elapsed();
            return solved.and_then(|()| Ok(self.factors.options.monitor.finish(Phase::Solving)?));
        }
        let factors = &mut self.factors;
        let solved = factors.solve(&self.accuracy, operation, b, x.part(0..b.shape.cols)).or_else(|failure| {
            factors.leave_gpu(b.shape.cols, failure).and_then(|()| factors.solve(&self.accuracy, operation, b, x))
        });
        self.factors.describe();
        self.factors.report.solve_time = start.elapsed();
        match solved {
            Ok(()) => Ok(self.factors.options.monitor.finish(Phase::Solving)?),
            Err(Failure::Answer(error)) => Err(error),
            Err(Failure::Factors(error)) => self.conclude(Err(error)),
        }
    }

    /// The signs of the eigenvalues of a real symmetric or Hermitian matrix.
    ///
    /// It costs about two solves. But if pivots were perturbed, or the method is LU, the factors do not tell, and it
    /// factorizes again on the CPU, unless [`Options::stay_on_gpu`] forbids that.
    pub fn inertia(&mut self) -> Result<Inertia> {
        self.factorize_exactly()?;
        self.refuse_qr("the inertia")?;
        self.factors.inertia()
    }

    /// The determinant. If pivots were perturbed it factorizes again, as [`inertia`](Self::inertia) does.
    pub fn determinant(&mut self) -> Result<Determinant<T>> {
        self.factorize_exactly()?;
        self.refuse_qr("the determinant")?;
        self.factors.determinant()
    }

    /// An estimate of the reciprocal of the 1-norm condition number of the equilibrated matrix, from about five solves.
    ///
    /// The relative error of x is at most about its backward error divided by this. Under [`Element::EPSILON`], the
    /// matrix is singular to working precision.
    ///
    /// For QR it is the smallest singular value over the norm of the largest column, both after scaling, or 0 if the
    /// rank is not full.
    pub fn reciprocal_condition(&mut self) -> Result<f64> {
        self.factorize_exactly()?;
        self.least_squares.as_mut().map_or_else(|| self.factors.reciprocal_condition(), |qr| qr.reciprocal_condition())
    }

    /// What the solver has done so far.
    pub fn report(&self) -> &Report {
        self.least_squares.as_ref().map_or(&self.factors.report, |qr| &qr.report)
    }

    pub(super) fn refuse_qr(&self, user: &str) -> Result<()> {
        if self.least_squares.is_some() { Err(not_by_qr(user)) } else { Ok(()) }
    }

    pub(super) fn check_system(&self, b: Columns<'_, T>, x: &ColumnsMut<'_, T>) -> Result<()> {
        self.check_system_as(Operation::Plain, b, x)
    }

    fn check_system_as(&self, operation: Operation, b: Columns<'_, T>, x: &ColumnsMut<'_, T>) -> Result<()> {
        Error::check_length("rows of the solution", self.check_right_side(operation, b)?, x.shape.rows)?;
        Error::check_length("columns of the solution", b.shape.cols, x.shape.cols)?;
        x.shared().check("the solution")
    }

    /// Where buffers go: to the GPU that was named, or that the automatic device has put the factors on.
    pub(super) fn gpu(&self) -> Option<&Arc<Gpu>> {
        let Factorization { engine, context, .. } = &self.factors;
        let device = self.least_squares.as_ref().map_or(engine.as_ref().map(|engine| engine.device), |qr| qr.device());
        let moved = device.is_some_and(|device| device != Device::Cpu);
        if moved { context.started_gpu() } else { context.named_gpu() }
    }

    /// It gives the number of unknowns.
    fn check_right_side(&self, operation: Operation, b: Columns<'_, T>) -> Result<usize> {
        let (rows, cols) = (self.factors.matrix.rows(), self.factors.matrix.cols());
        let (equations, unknowns) = if operation == Operation::Plain { (rows, cols) } else { (cols, rows) };
        Error::check_length("rows of the right-hand side", equations, b.shape.rows)?;
        b.check("the right-hand side").map(|()| unknowns)
    }
}

impl<T: Element> fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let matrix = &self.factors.matrix;
        f.debug_struct("Solver").field("matrix", matrix).field("report", self.report()).finish_non_exhaustive()
    }
}
