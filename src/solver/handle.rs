//! The public [`Solver`]: a thin handle on a [`Core`] that this crate has compiled for each element type.

use std::fmt;

use super::{Analysis, Core, Determinant, Estimate, Inertia, Options, Report};
use crate::Result;
use crate::device::{Columns, ColumnsMut, SparseContext, SparseMatrix};
use crate::numeric::{Element, Operation, precompiled};
use crate::order::Ordering;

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
///
/// # Partial results
/// Half solves, samples, entries of the inverse and the like have no residual of their own. They rest on one *probe* for
/// each factorization: a solve for a random b, which must reach a backward error of ε^0.6, or the tolerance if that is
/// larger, with no refinement. [`Report::probe_error`] has the result.
///
/// They need *explicit factors*: our own Cholesky, LDL or LU of the whole matrix, on fronts, in the matrix's precision
/// and with no perturbed pivot. The solver replaces any others, which [`Rungs::explicit_factors`](crate::Rungs) reports.
/// A matrix that is singular to working precision has no partial results. NaN in an operand, or an overflow, shows only
/// in the result.
pub struct Solver<T>(pub(crate) Box<Core<T>>);

impl<T: Element> Solver<T> {
    /// A solver with the default options. It does no work yet.
    pub fn new(context: &SparseContext, a: &SparseMatrix<T>) -> Result<Self> {
        Self::with_options(context, a, Options::new())
    }

    /// A solver with these options. It does no work yet.
    pub fn with_options(context: &SparseContext, a: &SparseMatrix<T>, options: Options) -> Result<Self> {
        (calls().new)(context, a, options).map(Self)
    }

    /// Orders the unknowns and plans the factorization, unless that is done. The result can serve other solvers.
    ///
    /// On a named GPU it also allocates and sets up the factors, so that the first factorization costs what later ones
    /// do. [`Analysis::new`] allocates nothing there.
    pub fn analyse(&mut self) -> Result<Analysis> {
        (calls().analyse)(&mut self.0)
    }

    /// Analyses, unless that is done, and tells what factorizing and solving for this many right-hand sides at once will
    /// need. It allocates no factors and does not start CUDA. cuSOLVER's needs cannot be told, and a pattern that
    /// matching shows to be singular is an error.
    ///
    /// ```
    /// use sparsefront::{Method, Solver, SparseContext, model};
    ///
    /// let context = SparseContext::new()?;
    /// let mut solver = Solver::new(&context, &context.upload(&model::poisson3d(10)?)?)?;
    /// let estimate = solver.estimate(1)?;
    /// assert_eq!(estimate.method, Method::Cholesky);
    /// assert!(estimate.gpu_bytes > 8 * estimate.factor_entries && estimate.cpu_bytes < 1 << 30);
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn estimate(&mut self, right_hand_sides: usize) -> Result<Estimate> {
        (calls().estimate)(&mut self.0, right_hand_sides)
    }

    /// Factorizes the current values, unless that is done.
    ///
    /// If they are refused, so is every solve, with the same error, until a [`refactor`](Self::refactor) succeeds.
    pub fn factorize(&mut self) -> Result<()> {
        (calls().factorize)(&mut self.0)
    }

    /// Factorizes new values for the same pattern, from the host or from a [`Buffer`](crate::Buffer).
    ///
    /// They come in the order of the entries that were uploaded, duplicates included, and for a triangle only that
    /// triangle. The uploaded matrix does not change. Values of the wrong count leave the solver as it was.
    pub fn refactor<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<()> {
        (calls().refactor)(&mut self.0, values.into())
    }

    /// Solves for one right-hand side or for [`Columns`] of them, and returns the columns of x one after another.
    ///
    /// `Ok` means that the backward error of every column was measured and is within the tolerance, unless the options
    /// ask for a [best effort](Options::best_effort).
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
        (calls().solve)(&mut self.0, operation, b.into())
    }

    /// As [`solve_into`](Self::solve_into), with A, Aᵀ or Aᴴ.
    pub fn solve_into_as<'a>(
        &mut self,
        operation: Operation,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        (calls().solve_into)(&mut self.0, operation, b.into(), x.into())
    }

    /// As [`refactor`](Self::refactor), but with the method and the pivot order as they are, and with no recovery.
    /// The values' faults are reported by [`wait`](Self::wait).
    ///
    /// A solver that has no factors yet, or has [`Options::allow_singular`], makes them at once, as `refactor` does.
    /// So does one that first has to leave the [single precision](Options::mixed_precision) that it chose itself.
    pub fn enqueue_refactor<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<Pending<'_, T>> {
        Ok(Pending { call: (calls().enqueue_refactor)(&mut self.0, values.into())?, solver: self })
    }

    /// As [`solve_into`](Self::solve_into), with up to `max_steps` steps of refinement and no other recovery. **x is
    /// provisional until [`wait`](Self::wait) returns `Ok`.**
    ///
    /// With buffers on a GPU it moves nothing over the bus and waits for nothing, after the first call. The device
    /// decides how many of the steps to take. Later work on the solver's stream sees x, and may overwrite b.
    ///
    /// It factorizes first, and waits for that, unless that is done or enqueued. On the CPU, or for an x on the host,
    /// the work is done when it returns, and is reported in the same way. Factors in a
    /// [single precision](Options::mixed_precision) that the solver chose itself are first made again in double.
    ///
    /// ```
    /// use sparsefront::{Solver, SparseContext, model};
    ///
    /// let context = SparseContext::new()?;
    /// let mut solver = Solver::new(&context, &context.upload(&model::poisson2d(10)?)?)?;
    /// let (mut b, mut x) = (context.buffer(&[1.0; 100])?, context.zeros(100));
    /// for _ in 0..20 {
    ///     solver.enqueue_solve(&b, &mut x, 1)?;
    ///     std::mem::swap(&mut b, &mut x);
    /// }
    /// solver.wait()?;
    /// assert!(solver.report().backward_error.is_some_and(|worst| worst <= 1e-12));
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn enqueue_solve<'a>(
        &mut self,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
        max_steps: u32,
    ) -> Result<Pending<'_, T>> {
        Ok(Pending { call: (calls().enqueue_solve)(&mut self.0, b.into(), x.into(), max_steps)?, solver: self })
    }

    /// Waits for the enqueued calls. `Ok` makes their answers as good as those of [`solve`](Self::solve), and the report
    /// then has their worst backward error and their most refinement steps.
    ///
    /// Otherwise the error is [`Error::Enqueued`], for the first call that failed or that cannot be vouched for. Nothing
    /// is repaired: the answers from that call on are void, and the synchronous calls can make them again.
    ///
    /// [`Error::Enqueued`]: crate::Error::Enqueued
    pub fn wait(&mut self) -> Result<()> {
        (calls().wait)(&mut self.0)
    }

    /// The signs of the eigenvalues of a real symmetric or Hermitian matrix.
    ///
    /// It only counts the signs of the pivots, where the factors are, unless a pivot is small enough to be in doubt.
    /// That takes a solve or two. If the doubt remains, or the method is LU, it factorizes again on the CPU, which the
    /// report counts and [`Options::stay_on_gpu`] forbids. A matrix that is refused as singular has an inertia too.
    /// Factors in [single precision](Options::mixed_precision) are first made again in double.
    pub fn inertia(&mut self) -> Result<Inertia> {
        (calls().inertia)(&mut self.0)
    }

    /// The determinant, at the same costs as the [`inertia`](Self::inertia). It is 0 for a matrix that is refused as
    /// singular, or whose [rank](Report::rank) is not full.
    pub fn determinant(&mut self) -> Result<Determinant<T>> {
        (calls().determinant)(&mut self.0)
    }

    /// An orthonormal basis of the solutions of A x = 0, column after column. It needs [`Options::allow_singular`], and
    /// is empty if the rank is full.
    pub fn null_space(&mut self) -> Result<Vec<T>> {
        self.null_space_as(Operation::Plain)
    }

    /// As [`null_space`](Self::null_space), for A, Aᵀ or Aᴴ. A b is in the range of A if it is orthogonal to the null
    /// space of Aᴴ.
    pub fn null_space_as(&mut self, operation: Operation) -> Result<Vec<T>> {
        (calls().null_space)(&mut self.0, operation)
    }

    /// An estimate of the reciprocal of the 1-norm condition number of the equilibrated matrix, from about five solves.
    ///
    /// The relative error of x is at most about its backward error divided by this. Under [`Element::EPSILON`], the
    /// matrix is singular to working precision. Factors in [single precision](Options::mixed_precision) are first made
    /// again in double.
    ///
    /// For QR it is the smallest singular value over the norm of the largest column, both after scaling, or 0 if the
    /// rank is not full.
    pub fn reciprocal_condition(&mut self) -> Result<f64> {
        (calls().reciprocal_condition)(&mut self.0)
    }

    /// A copy of the current values, in the order of the entries that were uploaded. Of entries that share a place, the
    /// first has their sum and the others have zero.
    pub fn values(&self) -> Result<Vec<T>> {
        (calls().values)(&self.0)
    }

    /// What the solver has done so far.
    pub fn report(&self) -> &Report {
        &self.0.report
    }
}

impl<T: Element> fmt::Debug for Solver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Solver")
            .field("matrix", &self.0.values.matrix)
            .field("report", self.report())
            .finish_non_exhaustive()
    }
}

/// A call that [`Solver::enqueue_solve`] or [`Solver::enqueue_refactor`] has put on the solver's stream.
///
/// Dropping or forgetting it neither waits nor cancels: the solver keeps the outcome for the next wait, and a buffer
/// keeps its memory until the work on it is done.
#[derive(Debug)]
pub struct Pending<'a, T: Element> {
    solver: &'a mut Solver<T>,
    call: u64,
}

impl<T: Element> Pending<'_, T> {
    /// The number that [`Error::Enqueued`] would give this call. They count from 0 after each wait.
    ///
    /// [`Error::Enqueued`]: crate::Error::Enqueued
    pub fn call(&self) -> u64 {
        self.call
    }

    /// Waits for this call and the ones before it, as [`Solver::wait`] does.
    pub fn wait(self) -> Result<()> {
        self.solver.wait()
    }
}

impl Analysis {
    /// Analyses a matrix on the CPU, as a solver with default options would. The values decide only where the
    /// pivots are expected. The result does not depend on the number of threads.
    pub fn new<T: Element>(context: &SparseContext, a: &SparseMatrix<T>, ordering: &Ordering) -> Result<Self> {
        (calls().plan)(&mut Solver::with_options(context, a, Options::new().ordering(ordering.clone()))?.0)
    }
}

/// The core's entry points for one element type.
#[allow(clippy::type_complexity, reason = "each field spells out the signature of a method")]
struct Calls<T> {
    new: fn(&SparseContext, &SparseMatrix<T>, Options) -> Result<Box<Core<T>>>,
    plan: fn(&mut Core<T>) -> Result<Analysis>,
    analyse: fn(&mut Core<T>) -> Result<Analysis>,
    estimate: fn(&mut Core<T>, usize) -> Result<Estimate>,
    factorize: fn(&mut Core<T>) -> Result<()>,
    refactor: fn(&mut Core<T>, Columns<'_, T>) -> Result<()>,
    solve: fn(&mut Core<T>, Operation, Columns<'_, T>) -> Result<Vec<T>>,
    solve_into: fn(&mut Core<T>, Operation, Columns<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
    enqueue_refactor: fn(&mut Core<T>, Columns<'_, T>) -> Result<u64>,
    enqueue_solve: fn(&mut Core<T>, Columns<'_, T>, ColumnsMut<'_, T>, u32) -> Result<u64>,
    wait: fn(&mut Core<T>) -> Result<()>,
    inertia: fn(&mut Core<T>) -> Result<Inertia>,
    determinant: fn(&mut Core<T>) -> Result<Determinant<T>>,
    null_space: fn(&mut Core<T>, Operation) -> Result<Vec<T>>,
    reciprocal_condition: fn(&mut Core<T>) -> Result<f64>,
    values: fn(&Core<T>) -> Result<Vec<T>>,
}

impl<T: Element> Calls<T> {
    const ALL: Self = Self {
        new: |context, a, options| Core::new(context, a, options).map(Box::new),
        plan: Core::plan,
        analyse: Core::analyse,
        estimate: Core::estimate,
        factorize: Core::factorize,
        refactor: Core::refactor,
        solve: Core::solve,
        solve_into: Core::solve_into,
        enqueue_refactor: Core::enqueue_refactor,
        enqueue_solve: Core::enqueue_solve,
        wait: Core::wait,
        inertia: Core::inertia,
        determinant: Core::determinant,
        null_space: Core::null_space,
        reciprocal_condition: Core::reciprocal_condition,
        values: |core| core.values.as_given(),
    };
}

precompiled!(calls, Calls);
