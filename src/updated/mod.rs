//! Solving with a matrix that has changed by a few sparse columns since it was factorized.

mod cost;
mod terms;
mod woodbury;

use std::fmt;

use self::terms::{Remainder, Terms};
use self::woodbury::Woodbury;
use crate::device::{Columns, ColumnsMut};
use crate::matrix::MatrixView;
use crate::numeric::{Element, Operation, precompiled};
use crate::solver::{Solver, like};
use crate::{Error, Result, ensure};

/// Solves with A ± W Wᴴ or A + U Vᴴ, for a few sparse columns, from the factors of A.
///
/// Changes add up. Each of their columns costs about a solve once, and a vector of memory. The solver factorizes the
/// changed matrix by itself once they have cost as much as that would, or when an answer needs it. The changed matrix may be
/// of any kind, whatever the options declared of A.
///
/// ```
/// use sparsefront::{MatrixView, Solver, SparseContext, UpdatedSolver, model};
///
/// let context = SparseContext::new()?;
/// let mut network = UpdatedSolver::new(Solver::new(&context, &context.upload(&model::poisson2d(30)?)?)?)?;
/// // A new edge of weight 4 between nodes 0 and 450.
/// network.add(MatrixView::triplets(900, 1, &[0, 450], &[0, 0], &[2.0, -2.0]))?;
/// network.solve(&[1.0; 900])?;
/// assert_eq!((network.report().rank, network.report().refactorizations), (1, 0));
/// # Ok::<(), sparsefront::Error>(())
/// ```
pub struct UpdatedSolver<T> {
    /// What solves with the changes keep between calls.
    woodbury: Woodbury<T>,
    solver: Solver<T>,
    /// The changes that the solver's matrix does not have yet.
    terms: Terms<T>,
    /// What rounding has left out of the solver's uploaded values.
    remainders: Vec<Remainder<T>>,
    /// The predicted seconds that the changes have cost so far.
    spent: f64,
    report: UpdateReport,
}

/// The state of an [`UpdatedSolver`] after its last call.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct UpdateReport {
    /// The columns that have been added since the matrix was last factorized.
    pub rank: usize,
    /// How often the changes have been made part of the matrix, to be factorized with it.
    pub refactorizations: u64,
    /// The componentwise backward error of the last solve. While the rank is not 0, it is relative to |A| + |U| |V|ᴴ.
    pub backward_error: Option<f64>,
    /// The refinement steps of the last solve.
    pub refinement_steps: u32,
    /// As [`Report::near_singular`](crate::Report::near_singular).
    pub near_singular: Option<usize>,
}

impl<T: Element> UpdatedSolver<T> {
    /// Starts from the current values of a square matrix, and from the solver's factors if it has any.
    pub fn new(solver: Solver<T>) -> Result<Self> {
        let (rows, cols) = (solver.0.values.matrix.rows(), solver.0.values.matrix.cols());
        ensure!(rows == cols, Error::NotSquare { rows, cols });
        Ok(Self {
            woodbury: Woodbury::default(),
            solver,
            terms: Terms::default(),
            remainders: Vec::new(),
            spent: 0.0,
            report: UpdateReport::default(),
        })
    }

    /// Adds W Wᴴ to the matrix. The work waits for the next solve.
    pub fn add<'a>(&mut self, w: impl Into<MatrixView<'a, T>>) -> Result<()> {
        (calls().change)(self, 1.0, [w.into(); 2])
    }

    /// Subtracts W Wᴴ from the matrix.
    pub fn subtract<'a>(&mut self, w: impl Into<MatrixView<'a, T>>) -> Result<()> {
        (calls().change)(self, -1.0, [w.into(); 2])
    }

    /// Adds U Vᴴ to the matrix.
    pub fn add_product<'a>(&mut self, u: impl Into<MatrixView<'a, T>>, v: impl Into<MatrixView<'a, T>>) -> Result<()> {
        (calls().change)(self, 1.0, [u.into(), v.into()])
    }

    /// As [`Solver::solve`], with the changed matrix. `Ok` means that the answer was checked against that matrix.
    pub fn solve<'a>(&mut self, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        let b = b.into();
        like(b, |x| self.solve_into(b, x))
    }

    /// As [`solve`](Self::solve), into the caller's memory.
    pub fn solve_into<'a, 'x>(&mut self, b: impl Into<Columns<'a, T>>, x: impl Into<ColumnsMut<'x, T>>) -> Result<()> {
        (calls().solve_into)(self, b.into(), x.into())
    }

    /// Makes the changes part of the matrix, and lends its solver, which has all other methods.
    ///
    /// Once that has happened, the solver's entries are those of the whole matrix, row by row and by ascending column.
    pub fn solver(&mut self) -> Result<&mut Solver<T>> {
        (calls().absorb)(self).map(|()| &mut self.solver)
    }

    /// What the solver has done so far.
    pub fn report(&self) -> &UpdateReport {
        &self.report
    }

    fn change(&mut self, sign: f64, factors: [MatrixView<'_, T>; 2]) -> Result<()> {
        self.terms.push(self.solver.0.values.matrix.rows(), sign, factors)?;
        self.report.rank = self.terms.rank;
        Ok(())
    }

    fn solve_changed(&mut self, b: Columns<'_, T>, x: ColumnsMut<'_, T>) -> Result<()> {
        self.solver.0.check_system(Operation::Plain, b, &x)?;
        (self.report.backward_error, self.report.near_singular) = (None, None);
        if self.terms.rank > 0 && self.changes_may_wait(b.shape.cols)? {
            let (core, terms) = (&mut *self.solver.0, &self.terms);
            if let Some(answer) = self.woodbury.solve(core, terms, b)? {
                (self.report.backward_error, self.report.refinement_steps) = (Some(answer.error), answer.steps);
                return core.algebra_of(&core.values.context).store(&answer.x, x);
            }
        }
        self.absorb()?;
        self.solver.0.solve_into(Operation::Plain, b, x)?;
        let (own, solved) = (&mut self.report, &self.solver.0.report);
        (own.backward_error, own.refinement_steps, own.near_singular) =
            (solved.backward_error, solved.refinement_steps, solved.near_singular);
        Ok(())
    }

    /// Whether the old factors are sound, and still cheaper for a solve of this many columns than new ones.
    fn changes_may_wait(&mut self, columns: usize) -> Result<bool> {
        match self.solver.0.expect_unjudged_solves().and_then(|()| self.solver.0.factorize()) {
            Err(error) if error.is_transient() => return Err(error),
            Ok(()) if self.solver.0.evidence.near_singular.is_none() => {}
            _ => return Ok(false),
        }
        let costs = cost::Costs::new(&self.solver.0, &self.terms);
        self.spent += costs.of_solve(self.terms.rank - self.woodbury.known(), columns);
        Ok(costs.fits && self.spent <= costs.absorbing)
    }

    /// Replaces the solver by one for the changed matrix. An error loses nothing.
    fn absorb(&mut self) -> Result<()> {
        // The caller may be about to give the solver other values.
        self.woodbury = Woodbury::default();
        if self.terms.rank > 0 {
            let values = &self.solver.0.values;
            let (sum, remainders) =
                self.terms.added_to(values, if values.version() == 0 { &self.remainders } else { &[] })?;
            *self.solver.0 = self.solver.0.successor(&sum)?;
            (self.terms, self.remainders, self.spent) = (Terms::default(), remainders, 0.0);
            (self.report.rank, self.report.refactorizations) = (0, self.report.refactorizations + 1);
        }
        Ok(())
    }
}

impl<T: Element> fmt::Debug for UpdatedSolver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("UpdatedSolver")
            .field("solver", &self.solver)
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}

/// The entry points that this crate compiles for one element type.
#[allow(clippy::type_complexity, reason = "each field spells out the signature of a method")]
struct Calls<T> {
    change: fn(&mut UpdatedSolver<T>, f64, [MatrixView<'_, T>; 2]) -> Result<()>,
    solve_into: fn(&mut UpdatedSolver<T>, Columns<'_, T>, ColumnsMut<'_, T>) -> Result<()>,
    absorb: fn(&mut UpdatedSolver<T>) -> Result<()>,
}

impl<T: Element> Calls<T> {
    const ALL: Self =
        Self { change: UpdatedSolver::change, solve_into: UpdatedSolver::solve_changed, absorb: UpdatedSolver::absorb };
}

precompiled!(calls, Calls);
