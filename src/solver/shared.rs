//! One factorization that many threads solve with.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::{Core, Report, Solver};
use crate::Result;
use crate::device::{Columns, ColumnsMut, SparseContext, SparseStream, lock};
use crate::numeric::{Element, Operation, precompiled};

/// An immutable handle on one factorization, made by [`Solver::share`].
///
/// Clones share the factors, and any number of threads can solve with them at once. They stay as they are when their
/// solver factorizes again or is dropped.
///
/// ```
/// use sparsefront::{Solver, SparseContext, model};
///
/// let context = SparseContext::new()?;
/// let factors = Solver::new(&context, &context.upload(&model::poisson2d(10)?)?)?.share()?;
/// let [one, two] = std::thread::scope(|scope| {
///     let factors = &factors;
///     [1.0, 2.0].map(|load| scope.spawn(move || factors.solve(&[load; 100]))).map(|thread| thread.join().unwrap())
/// });
/// assert_eq!(2.0 * one?[0], two?[0]);
/// # Ok::<(), sparsefront::Error>(())
/// ```
#[derive(Clone)]
pub struct Factorization<T>(Arc<Shared<T>>);

struct Shared<T> {
    /// Solvers that no thread is using now. Each has a stream and a work space of its own.
    idle: Mutex<Vec<Solver<T>>>,
    /// The solver that the others are forks of. It does no work itself.
    original: Mutex<Core<T>>,
    report: Report,
    context: SparseContext,
}

impl<T: Element> Solver<T> {
    /// A handle on the current factors, which are made first if need be. They must have the form of
    /// [explicit ones](Self#partial-results).
    ///
    /// On a GPU this copies the factors, without the work space around them. On the CPU the solver takes new memory when it
    /// next factorizes.
    pub fn share(&mut self) -> Result<Factorization<T>> {
        (calls().share)(&mut self.0)
    }
}

impl<T: Element> Factorization<T> {
    /// A solver that has these factors without copying them, on a new stream. It has every method of a solver. If it
    /// factorizes, it takes memory of its own, and these factors stay as they are.
    pub fn solver(&self) -> Result<Solver<T>> {
        self.solver_on(&self.0.context.new_stream()?)
    }

    /// As [`solver`](Self::solver), on a given stream of the factors' context.
    pub fn solver_on(&self, stream: &SparseStream) -> Result<Solver<T>> {
        let mut context = self.0.context.clone();
        context.set_stream(stream)?;
        (calls().fork)(&mut lock(&self.0.original), &context).map(Solver)
    }

    /// As [`Solver::solve`]. Each call borrows a work space, and there are as many as calls have run at once.
    pub fn solve<'a>(&self, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        self.solve_as(Operation::Plain, b)
    }

    /// As [`Solver::solve_into`].
    pub fn solve_into<'a>(&self, b: impl Into<Columns<'a, T>>, x: impl Into<ColumnsMut<'a, T>>) -> Result<()> {
        self.solve_into_as(Operation::Plain, b, x)
    }

    /// As [`Solver::solve_as`].
    pub fn solve_as<'a>(&self, operation: Operation, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        self.with_solver(|solver| solver.solve_as(operation, b))
    }

    /// As [`Solver::solve_into_as`].
    pub fn solve_into_as<'a>(
        &self,
        operation: Operation,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        self.with_solver(|solver| solver.solve_into_as(operation, b, x))
    }

    /// The solver's report as it was when the factors were shared.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    fn with_solver<R>(&self, work: impl FnOnce(&mut Solver<T>) -> Result<R>) -> Result<R> {
        let idle = lock(&self.0.idle).pop();
        let mut solver = idle.map_or_else(|| self.solver(), Ok)?;
        let result = work(&mut solver);
        // A solver whose recovery made other factors would give later calls other bits.
        if solver.0.explicit.is_relied_on {
            lock(&self.0.idle).push(solver);
        }
        result
    }
}

impl<T: Element> fmt::Debug for Factorization<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Factorization").field("report", self.report()).finish_non_exhaustive()
    }
}

fn share<T: Element>(core: &mut Core<T>) -> Result<Factorization<T>> {
    core.require_panels("sharing the factors")?;
    let (context, report) = (core.values.context.clone(), core.report.clone());
    context.synchronize()?;
    let original = core.fork(&context)?.into();
    Ok(Factorization(Arc::new(Shared { idle: Mutex::default(), original, report, context })))
}

/// The entry points that this crate compiles for one element type.
#[allow(clippy::type_complexity, reason = "each field spells out the signature of a method")]
struct Calls<T> {
    share: fn(&mut Core<T>) -> Result<Factorization<T>>,
    fork: fn(&mut Core<T>, &SparseContext) -> Result<Box<Core<T>>>,
}

impl<T: Element> Calls<T> {
    const ALL: Self = Self { share, fork: |core, context| core.fork(context).map(Box::new) };
}

precompiled!(calls, Calls);
