//! A solver's settings.

use std::{ops::ControlFlow, sync::Arc};

use super::analysis::Origin;
use super::{Analysis, Engine, MatrixType, Method, Recovery, Route};
use crate::backend::Signs;
use crate::cuda::Tuning;
use crate::matrix::Pattern;
use crate::numeric::{Accuracy, Element};
use crate::order::Ordering;
use crate::progress::{Monitor, Progress};
use crate::{Error, Result};

/// The settings of a [`Solver`](crate::Solver).
///
/// ```
/// use sparsefront::{Method, Options, Ordering};
///
/// let options = Options::new().method(Method::Cholesky).ordering(Ordering::NestedDissection).tolerance(1e-10);
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) method: Method,
    pub(crate) route: Route,
    pub(super) engine: Engine,
    pub(super) rank_tolerance: Option<f64>,
    pub(super) matrix_type: MatrixType,
    pub(crate) stay_on_gpu: bool,
    pub(crate) allow_singular: bool,
    pub(super) least_norm: bool,
    pub(crate) signs: Option<Arc<Signs>>,
    pub(crate) best_effort: Option<Recovery>,
    pub(crate) ordering: Ordering,
    pub(crate) factorizations: Option<u64>,
    pub(crate) origin: Option<Arc<Origin>>,
    pub(crate) analysis: Option<Analysis>,
    pub(super) tolerance: Option<f64>,
    pub(super) refine_above: Option<f64>,
    pub(super) unchecked: bool,
    /// Whether factors are to be in single precision. `None` leaves that to placement.
    pub(super) mixed: Option<bool>,
    pub(super) in_core: bool,
    /// Whether the factors must be one set of fronts for the whole matrix: not for its diagonal blocks, and not divided
    /// by one process.
    pub(super) whole: bool,
    /// A pattern that includes the matrix's, and that fronts must hold for the sake of a selected inverse.
    pub(super) cover: Option<Arc<Pattern>>,
    pub(crate) monitor: Monitor,
    pub(crate) tuning: Tuning,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses the factorization. The default is [`Method::Auto`].
    pub fn method(self, method: Method) -> Self {
        Self { method, ..self }
    }

    /// Chooses fronts, the left-looking LU or the simplicial LDL. The default is [`Route::Auto`].
    pub fn route(self, route: Route) -> Self {
        Self { route, ..self }
    }

    /// Chooses whose code factorizes. The default is [`Engine::Native`].
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// For QR, counts singular values up to this share of the norm of the largest column (for a wide matrix, row) as
    /// zero.
    ///
    /// By default the columns are first scaled to equal norms, so that their units do not matter, and the share is the
    /// larger size of the matrix times ε, kept between 32 ε and ε^¾. A tolerance under 32 ε stands for 32 ε with that
    /// scaling.
    pub fn rank_tolerance(self, tolerance: f64) -> Self {
        Self { rank_tolerance: Some(tolerance), ..self }
    }

    /// Declares the type of the matrix, which then decides the automatic method.
    pub fn matrix_type(self, matrix_type: MatrixType) -> Self {
        Self { matrix_type, ..self }
    }

    /// Forbids factorizing on the CPU what the GPU's pivoting cannot handle, or a deficient rank. Such a matrix is
    /// then refused.
    pub fn stay_on_gpu(self, stay_on_gpu: bool) -> Self {
        Self { stay_on_gpu, ..self }
    }

    /// Lets a GPU that cannot hold a Cholesky, LDL or LU factorization keep part of it in the host's memory, which is the
    /// default. [`Report::out_of_core`](crate::Report::out_of_core) tells whether it did.
    ///
    /// Without it, such a factorization is [`Error::OutOfMemory`] on a named GPU, and the automatic device moves to the CPU.
    pub fn out_of_core(self, out_of_core: bool) -> Self {
        Self { in_core: !out_of_core, ..self }
    }

    /// Solves a square system that is singular on purpose, such as a floating structure or a closed cavity.
    ///
    /// Any b in the range of A then gets a checked solution, and any other is [`Error::Inconsistent`]. The report has
    /// the [rank](crate::Report::rank), and [`Solver::null_space`](crate::Solver::null_space) gives a basis. A matrix
    /// that turns out to be singular is factorized on the CPU, and need only be symmetric if it was declared definite.
    ///
    /// ```
    /// use sparsefront::{MatrixView, Options, Solver, SparseContext};
    ///
    /// let context = SparseContext::new()?;
    /// let spring = context.upload(MatrixView::csr(2, 2, &[0, 2, 4], &[0, 1, 0, 1], &[1.0, -1.0, -1.0, 1.0]))?;
    /// let mut solver = Solver::with_options(&context, &spring, Options::new().allow_singular(true))?;
    /// let x: Vec<f64> = solver.solve(&[3.0, -3.0])?;
    /// assert_eq!((x[0] - x[1], solver.report().rank), (3.0, Some(1)));
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn allow_singular(self, allow_singular: bool) -> Self {
        Self { allow_singular, ..self }
    }

    /// Of the many solutions of a [singular](Self::allow_singular) system, or the many least-squares solutions
    /// when QR finds a deficient rank, returns the one with the least 2-norm.
    pub fn least_norm(self, least_norm: bool) -> Self {
        Self { least_norm, ..self }
    }

    /// Declares the matrix quasi-definite: symmetric or Hermitian, and with pivots of these `signs`, 1 or −1 for each
    /// unknown, in any order of elimination. A regularized KKT matrix is so.
    ///
    /// No matching and no search for pivots runs. A pivot of the wrong sign, or under a thousandth of `regularization`,
    /// is replaced by `regularization` with the right sign, and is [counted](crate::Report::replaced_pivots). Answers
    /// are still refined against the matrix itself, and checked.
    pub fn quasi_definite(self, signs: &[i8], regularization: f64) -> Self {
        Self { signs: Some(Arc::new(Signs { expected: signs.to_vec(), regularization })), ..self }
    }

    /// Ends recovery at this limit, and then returns the best x instead of a refusal.
    ///
    /// `Ok` no longer means that the answer passed its check: [`Report::best_effort`](crate::Report::best_effort) says
    /// whether it did. Bad input, values that cannot be factorized at all, and an x out of range are still errors, and
    /// enqueued calls stay strict.
    pub fn best_effort(self, limit: Recovery) -> Self {
        Self { best_effort: Some(limit), ..self }
    }

    /// Chooses the order of elimination. The default is [`Ordering::Auto`].
    pub fn ordering(self, ordering: Ordering) -> Self {
        Self { ordering, ..self }
    }

    /// Says how many times the solver will factorize, so that it spends on ordering only what those repay. The automatic
    /// device also starts CUDA at once if that many will repay it. The default is to order as for very many.
    ///
    /// The number is only a hint, and the solver may factorize more often. It must be at least 1.
    pub fn expected_factorizations(self, count: u64) -> Self {
        Self { factorizations: Some(count), ..self }
    }

    /// Derives the order from the analysis of a pattern that has changed a little since. `numbers` has, for each unknown,
    /// the number that it had there, or `None` if it is new. Entries may have come and gone anywhere.
    ///
    /// Only the parts that the change touches are ordered again, and the analysis then reports [`Ordering::Derived`]. A
    /// whole new order is made instead if much has changed, or if the fill for each unknown would differ by a tenth from that of
    /// the last whole order. So an analysis can be derived from a derived one at every step.
    ///
    /// ```
    /// use sparsefront::{Options, Ordering, Solver, SparseContext, model};
    ///
    /// let (context, mut a) = (SparseContext::new()?, model::poisson2d(60)?);
    /// let earlier = Solver::new(&context, &context.upload(&a)?)?.analyse()?;
    /// // One more unknown, tied to unknowns 7 and 9.
    /// (a.rows, a.cols) = (3601, 3601);
    /// [(7, -0.1), (9, -0.1), (3600, 4.0)].into_iter().for_each(|(col, value)| a.push(3600, col, value));
    /// let numbers: Vec<_> = (0..3600).map(Some).chain([None]).collect();
    /// let options = Options::new().derived_from(&earlier, &numbers);
    /// let analysis = Solver::with_options(&context, &context.upload(&a)?, options)?.analyse()?;
    /// assert_eq!(*analysis.ordering(), Ordering::Derived);
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn derived_from(self, earlier: &Analysis, numbers: &[Option<usize>]) -> Self {
        Self { origin: Some(Arc::new(Origin { analysis: earlier.clone(), numbers: numbers.to_vec() })), ..self }
    }

    /// Reuses an analysis of the same pattern, and with it its ordering.
    pub fn analysis(self, analysis: &Analysis) -> Self {
        Self { analysis: Some(analysis.clone()), ..self }
    }

    /// The largest componentwise backward error that a solve returns as `Ok`: by default 1e-12, or 1e-4 in single
    /// precision.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance: Some(tolerance), ..self }
    }

    /// The backward error above which a solve refines: by default 1e-13, or 1e-5 in single precision. A solve always
    /// refines above the tolerance. With 0 it refines for as long as that helps. It also goes on while the residual is
    /// over 1,000 times this, relative to b, and the backward error is well above rounding.
    pub fn refine_above(self, backward_error: f64) -> Self {
        Self { refine_above: Some(backward_error), ..self }
    }

    /// With `true`, keeps the factors of an `f64` or `Complex64` matrix in single precision, which halves their memory.
    /// Answers are refined against the matrix itself, and meet the same tolerance. With `false` the factors are in double.
    ///
    /// Without this call the solver chooses. It takes single precision only on a GPU whose double precision is at least 16
    /// times slower, and only for a matrix that is large enough to gain by it. It returns to double for good when a call
    /// needs more than checked solves, such as an enqueued one, or when so many solves follow one factorization that double
    /// is cheaper.
    ///
    /// In either case, factors in double precision replace single ones for good if the values are out of their range or too
    /// ill-conditioned for them, or if the inertia, determinant, condition or a partial result is asked for. Single precision is
    /// never used on the left-looking route, on a quasi-definite matrix, or with the [`check`](Self::check) off.
    /// [`Report::mixed_precision`](crate::Report::mixed_precision) tells.
    pub fn mixed_precision(self, mixed: bool) -> Self {
        Self { mixed: Some(mixed), ..self }
    }

    /// Calls `callback` as long work goes on, some twenty times a second, and cancels the call in hand
    /// with [`Error::Cancelled`] if it breaks or panics.
    ///
    /// It runs on any of the solver's threads, one call at a time. After a cancellation the solver keeps the values that
    /// it was given, and the next call that needs their factors makes them.
    ///
    /// ```
    /// use std::ops::ControlFlow::{Break, Continue};
    /// use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    /// use sparsefront::{Error, Options, Phase, Solver, SparseContext, model};
    ///
    /// static STOP: AtomicBool = AtomicBool::new(true);
    /// let options = Options::new().progress(|progress| {
    ///     println!("{}: {:.0}%", progress.phase, 100.0 * progress.share);
    ///     if progress.phase == Phase::Factorizing && STOP.load(Relaxed) { Break(()) } else { Continue(()) }
    /// });
    /// let context = SparseContext::new()?;
    /// let mut solver = Solver::with_options(&context, &context.upload(&model::poisson2d(10)?)?, options)?;
    /// assert!(matches!(solver.solve(&[1.0; 100]), Err(Error::Cancelled)));
    /// STOP.store(false, Relaxed);
    /// solver.solve(&[1.0; 100])?;
    /// # Ok::<(), Error>(())
    /// ```
    pub fn progress(self, callback: impl Fn(Progress) -> ControlFlow<()> + Send + Sync + 'static) -> Self {
        Self { monitor: Monitor::new(Arc::new(callback)), ..self }
    }

    /// The limits on the backward error, for elements with this ε. It fails if one is out of its range.
    pub(crate) fn accuracy(&self, epsilon: f64) -> Result<Accuracy> {
        let standard = Accuracy::standard(epsilon);
        let (tolerance, target) =
            (self.tolerance.unwrap_or(standard.tolerance), self.refine_above.unwrap_or(standard.target));
        for (name, value) in [("the tolerance", tolerance), ("the error above which to refine", target)] {
            if !(0.0..1.0).contains(&value) {
                return Err(Error::Invalid(format!("{name} is {value}, but must be at least 0 and less than 1")));
            }
        }
        Ok(Accuracy { tolerance, target: target.min(tolerance), epsilon, checked: !self.unchecked })
    }

    /// Whether the other options let fronts be in single precision for a system in `T`.
    fn allows_single_precision<T: Element>(&self) -> bool {
        !self.unchecked && self.signs.is_none() && self.engine == Engine::Native && T::EPSILON == f64::EPSILON
    }

    /// Whether they are to be so on any device.
    pub(super) fn asks_single_precision<T: Element>(&self) -> bool {
        self.mixed == Some(true) && self.allows_single_precision::<T>()
    }

    /// Whether placement may choose it. A rank needs double precision, and a limit on recovery may forbid the probe that an
    /// answer from single precision needs. A caller who refines less than usual relies on the accuracy of a first pass.
    pub(super) fn leaves_precision_open<T: Element>(&self) -> bool {
        let recovers_fully = self.best_effort.is_none_or(|limit| limit == Recovery::Full);
        let refines_fully = self.refine_above.is_none_or(|error| error <= Accuracy::standard(T::EPSILON).target);
        let suits = recovers_fully && refines_fully && !self.allow_singular;
        self.mixed.is_none() && self.allows_single_precision::<T>() && suits
    }

    /// Turns the check of each solve, and with it refinement, on (the default) or off. With it off, `Ok` says nothing
    /// about the answer.
    pub fn check(self, check: bool) -> Self {
        Self { unchecked: !check, ..self }
    }
}
