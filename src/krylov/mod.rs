//! Iterations on a matrix's current values, with a solver's factors as the preconditioner.

mod conjugate;
mod exact;
mod flexible;
mod pace;

use std::fmt;

use crate::device::{Buffer, SparseContext, SparseMatrix};
use crate::numeric::{Element, Operation, precompiled};
use crate::solver::{Core, Solver, not_finite};
use crate::vector::{Algebra, Term};
use crate::{Error, Result, ensure};
use pace::Pace;

/// Conjugate gradients or FGMRES, preconditioned by a [`Solver`] whose factors may be those of earlier values.
///
/// It runs where the factors are, on the solver's stream, and keeps its vectors for the next call. A step waits for
/// nothing: the host only reads the estimated residual between steps.
///
/// ```
/// use sparsefront::{Krylov, Solver, SparseContext, model};
///
/// let (context, mut entries) = (SparseContext::new()?, model::poisson3d(6)?);
/// let mut a = context.upload(&entries)?;
/// let (mut solver, mut krylov) = (Solver::new(&context, &a)?, Krylov::conjugate_gradients());
/// let (b, mut x) = (context.buffer(&vec![1.0; a.rows()])?, context.zeros(a.rows()));
/// for _ in 0..5 {
///     entries.values.iter_mut().filter(|value| **value > 0.0).for_each(|value| *value *= 1.1);
///     a.set_values(&entries.values)?;
///     if krylov.solve(&a, &mut solver, &b, &mut x)?.steps > 8 {
///         solver.refactor(&entries.values)?;
///     }
/// }
/// # Ok::<(), sparsefront::Error>(())
/// ```
#[must_use]
pub struct Krylov<T> {
    /// The steps of a cycle of FGMRES, or `None` for conjugate gradients.
    restart: Option<usize>,
    tolerance: f64,
    most_steps: usize,
    read_every: usize,
    space: Option<Space<T>>,
}

/// How an iteration reached its tolerance.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Convergence {
    /// The steps taken. Each costs about one solve and one product.
    pub steps: usize,
    /// The true residual, as [`Krylov::tolerance`] measures it.
    pub residual: f64,
}

/// The vectors of an iteration, for one size and one stream.
struct Space<T> {
    weights: Buffer<f64>,
    residual: Buffer<T>,
    /// A correction to x, and then the corrected x until its residual has been checked.
    candidate: Buffer<T>,
    /// The vectors of the method itself.
    vectors: Vec<Buffer<T>>,
    scalars: [Buffer<T>; 4],
    /// Results for the host to read.
    results: Buffer<T>,
    context: SparseContext,
}

/// One run of a method, from the true residual scaled to length 1. It sets `candidate` to the correction for that
/// residual.
struct Cycle<'a, T> {
    algebra: Algebra<'a>,
    a: &'a SparseMatrix<T>,
    solver: &'a mut Core<T>,
    space: &'a mut Space<T>,
    pace: &'a mut Pace,
    /// The estimated residual to stop at.
    target: f64,
    most_steps: usize,
    read_every: usize,
}

impl<T: Element> Krylov<T> {
    /// For a matrix and factors that are both symmetric or Hermitian, and positive definite.
    pub fn conjugate_gradients() -> Self {
        let tolerance = if T::EPSILON == f64::EPSILON { 1e-8 } else { 1e-4 };
        Self { restart: None, tolerance, most_steps: 100, read_every: 1, space: None }
    }

    /// Flexible GMRES, for any matrix. It restarts after this many steps, and keeps two vectors for each that it takes.
    pub fn fgmres(restart: usize) -> Self {
        Self { restart: Some(restart), ..Self::conjugate_gradients() }
    }

    /// The largest ‖D (b − A x)‖₂ / ‖D b‖₂ to accept, by default 1e-8, or 1e-4 in single precision.
    ///
    /// D divides each row by its largest entry, so that a row with a penalty cannot hide the others.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The steps after which to give up, by default 100.
    pub fn max_steps(self, steps: usize) -> Self {
        Self { most_steps: steps, ..self }
    }

    /// The steps between two reads of the estimated residual, by default 1. More wait less, but may overshoot.
    pub fn read_every(self, read_every: usize) -> Self {
        Self { read_every, ..self }
    }

    /// Improves the guess in x until it solves A x = b. The preconditioner factorizes first unless that is done.
    ///
    /// `Ok` means that the residual was computed anew from x, and is within the tolerance. After
    /// [`Error::NotConverged`], or a cancellation by the preconditioner's callback, x is the best that was
    /// checked. A guess that is worse than zero is dropped.
    pub fn solve(
        &mut self,
        a: &SparseMatrix<T>,
        preconditioner: &mut Solver<T>,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
    ) -> Result<Convergence> {
        (calls().solve)(self, a, &mut preconditioner.0, b, x)
    }

    fn iterate(
        &mut self,
        a: &SparseMatrix<T>,
        preconditioner: &mut Core<T>,
        b: &Buffer<T>,
        x: &mut Buffer<T>,
    ) -> Result<Convergence> {
        self.check(a, preconditioner, [b.len(), x.len()])?;
        preconditioner.move_when_due(b.into());
        preconditioner.expect_unjudged_solves()?;
        preconditioner.factorize()?;
        let (context, gpu) = (preconditioner.values.context.clone(), preconditioner.gpu().cloned());
        let (algebra, tolerance, read_every) =
            (Algebra { context: &context, gpu: gpu.as_ref() }, self.tolerance, self.read_every);
        self.space.take_if(|space| space.candidate.len() != b.len() || space.context.stream() != context.stream());
        let space = self.space.get_or_insert_with(|| Space::new(&context, b.len()));
        algebra.row_weights(a, &mut space.weights)?;
        algebra.copy(x, &mut space.candidate)?;
        let [mut length, whole] = space.measure(algebra, a, b)?;
        let clear = |x: &mut Buffer<T>| algebra.combine(Term::real(0.0), None, Term::real(0.0), x);
        // Otherwise a residual that underflows would pass.
        if !whole.is_finite() || T::from_complex((whole * tolerance).into()) == T::default() {
            check_is_zero(b.on_host()?)?;
            return clear(x).map(|()| Convergence { steps: 0, residual: 0.0 });
        }
        if length > whole || length.is_nan() {
            clear(x)?;
            algebra.copy(x, &mut space.candidate)?;
            [length, _] = space.measure(algebra, a, b)?;
        }
        if length.is_nan() {
            let slot = a.values_on_host()?.iter().position(|value| !value.modulus().is_finite());
            return Err(slot.map_or(Error::OutOfRange { col: 0 }, |slot| not_finite(a.host().given_place(slot))));
        }

        let (mut steps, pace) = (0, &mut Pace::new(&preconditioner.options().monitor, tolerance));
        while length > tolerance * whole && steps < self.most_steps {
            algebra.combine(Term::real(0.0), None, Term::real(1.0 / length), &mut space.residual)?;
            let (target, most_steps) = (tolerance * whole / length, self.most_steps - steps);
            let cycle = Cycle { algebra, a, solver: preconditioner, space, pace, target, most_steps, read_every };
            steps += match self.restart {
                Some(restart) => cycle.flexible(restart),
                None => cycle.conjugate(),
            }?;
            algebra.combine(Term::real(1.0), Some(x), Term::real(length), &mut space.candidate)?;
            let [reached, _] = space.measure(algebra, a, b)?;
            if reached >= length || reached.is_nan() {
                break;
            }
            algebra.copy(&space.candidate, x)?;
            length = reached;
        }
        // Where x dwarfs b, rounding alone can make the residual vanish.
        if length <= tolerance * whole && T::EPSILON * space.results.on_host()?[2].real_part() > tolerance * whole {
            let system = (&*a.host().pattern, a.values_on_host()?);
            length = exact::residual(system, x.on_host()?, b.on_host()?, space.weights.on_host()?);
        }
        match length / whole {
            residual if length <= tolerance * whole => pace.finish().map(|()| Convergence { steps, residual }),
            residual => Err(Error::NotConverged { steps, residual, tolerance }),
        }
    }

    fn check(&self, a: &SparseMatrix<T>, preconditioner: &Core<T>, [b, x]: [usize; 2]) -> Result<()> {
        let (rows, tolerance) = (a.rows(), self.tolerance);
        ensure!(rows == a.cols(), Error::NotSquare { rows, cols: a.cols() });
        Error::check_length("rows of the preconditioner", rows, preconditioner.values.matrix.rows())?;
        Error::check_length("columns of the preconditioner", rows, preconditioner.values.matrix.cols())?;
        Error::check_length("rows of the right-hand side", rows, b)?;
        Error::check_length("rows of the solution", rows, x)?;
        ensure!(tolerance > 0.0 && tolerance < 1.0, "the tolerance is {tolerance}, but must lie between 0 and 1");
        let advances = self.read_every > 0 && self.restart != Some(0);
        ensure!(advances, "the steps between two reads, and two restarts, must be at least 1");
        Ok(())
    }
}

/// Fails with what is wrong with a right-hand side whose norm is of no use, unless it is zero.
fn check_is_zero<T: Element>(b: &[T]) -> Result<()> {
    match b.iter().position(|value| !value.to_complex().is_finite()) {
        Some(row) => Err(Error::NotFinite { operand: "right-hand side", row, col: 0 }),
        None if b.iter().all(|&value| value == T::default()) => Ok(()),
        None => Err(Error::OutOfRange { col: 0 }),
    }
}

impl<T: Element> Space<T> {
    fn new(context: &SparseContext, len: usize) -> Self {
        Self {
            weights: context.zeros(len),
            residual: context.zeros(len),
            candidate: context.zeros(len),
            vectors: Vec::new(),
            scalars: [(); 4].map(|()| context.zeros(1)),
            results: context.zeros(3),
            context: context.clone(),
        }
    }

    /// Makes sure that there are this many of the method's vectors.
    fn reserve(&mut self, count: usize) {
        self.vectors.resize_with(count.max(self.vectors.len()), || self.context.zeros(self.candidate.len()));
    }

    /// Sets the residual to that of `candidate`, waits, and gives its weighted norm and that of b. The third
    /// result is the norm of `candidate`.
    fn measure(&mut self, algebra: Algebra<'_>, a: &SparseMatrix<T>, b: &Buffer<T>) -> Result<[f64; 2]> {
        let terms = [Term::real(-1.0), Term::real(1.0)];
        algebra.copy(b, &mut self.residual)?;
        algebra.multiply(terms, (a, Operation::Plain), (&self.candidate).into(), (&mut self.residual).into())?;
        algebra.norm(&self.residual, Some(&self.weights), (&mut self.results, 0))?;
        algebra.norm(b, Some(&self.weights), (&mut self.results, 1))?;
        algebra.norm(&self.candidate, None, (&mut self.results, 2))?;
        self.results.on_host().map(|norms| [norms[0].real_part(), norms[1].real_part()])
    }
}

impl<T> fmt::Debug for Krylov<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = self.restart.map_or("conjugate gradients".into(), |restart| format!("FGMRES({restart})"));
        write!(f, "Krylov({method} to {:e} in at most {} steps)", self.tolerance, self.most_steps)
    }
}

/// The entry points that this crate compiles for one element type.
#[allow(clippy::type_complexity, reason = "each field spells out the signature of a method")]
struct Calls<T> {
    solve: fn(&mut Krylov<T>, &SparseMatrix<T>, &mut Core<T>, &Buffer<T>, &mut Buffer<T>) -> Result<Convergence>,
}

impl<T: Element> Calls<T> {
    const ALL: Self = Self { solve: Krylov::iterate };
}

precompiled!(calls, Calls);
