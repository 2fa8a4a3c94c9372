//! What is behind a solver's handle: a solver of this process alone, or its part of one on several ranks.

use sparsefront::{DistributedSolver, Element, Error, Ranks, Report, Result, Solver};

pub enum AnySolver<T> {
    Single(Solver<T>),
    Distributed(OnRanks<T>),
}

pub struct OnRanks<T> {
    solver: DistributedSolver<T>,
    ranks: Ranks,
    /// Whether this rank has told the others that the arguments of the current call are good.
    has_begun: bool,
}

impl<T: Element> OnRanks<T> {
    /// Lends the solver if no rank has refused its arguments. Only [`AnySolver::collectively`]'s `call` may use this, once.
    pub fn begin(&mut self) -> Result<&mut DistributedSolver<T>> {
        self.has_begun = true;
        self.ranks.agree(Ok(&mut self.solver))
    }
}

impl<T: Element> AnySolver<T> {
    pub fn distributed(solver: DistributedSolver<T>, ranks: &Ranks) -> Self {
        Self::Distributed(OnRanks { solver, ranks: ranks.clone(), has_begun: false })
    }

    /// The solver, for a call that ranks do not have.
    pub fn single(&mut self) -> Result<&mut Solver<T>> {
        match self {
            Self::Single(solver) => Ok(solver),
            Self::Distributed(_) => Err(Error::Invalid("a solver on MPI ranks does not have this function".into())),
        }
    }

    pub fn report(&self) -> &Report {
        match self {
            Self::Single(solver) => solver.report(),
            Self::Distributed(on_ranks) => on_ranks.solver.report(),
        }
    }

    /// Runs a call that checks its arguments, reaches the solver through [`either`], and writes its results.
    ///
    /// The first and the last of those steps can fail on one rank alone. So every rank takes part in exactly two
    /// agreements, one after each, however far it gets.
    pub fn collectively(&mut self, call: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let result = call(self);
        let Self::Distributed(OnRanks { ranks, has_begun, .. }) = self else { return result };
        ranks.agree(if std::mem::take(has_begun) { result } else { ranks.agree(result) })
    }
}

/// Calls a method that both kinds of solver have, within [`AnySolver::collectively`].
macro_rules! either {
    ($solver:ident.$method:ident($($argument:expr),*)) => {
        match $solver {
            $crate::any_solver::AnySolver::Single(solver) => solver.$method($($argument),*),
            $crate::any_solver::AnySolver::Distributed(on_ranks) => {
                on_ranks.begin().and_then(|solver| solver.$method($($argument),*))
            }
        }
    };
}
pub(crate) use either;

/// As [`with_handle`](crate::handle::with_handle), for a call that is collective on ranks.
macro_rules! with_any_solver {
    (|$solver:ident, $info:pat_param| $body:expr) => {
        $crate::handle::with_handle!(|$solver, $info| $solver.collectively(|$solver| $body))
    };
}
pub(crate) use with_any_solver;

/// As [`with_handle`](crate::handle::with_handle), for a call that ranks do not have.
macro_rules! with_single_solver {
    (|$solver:ident, $info:pat_param| $body:expr) => {
        $crate::handle::with_handle!(|$solver, $info| $solver.single().and_then(|$solver| $body))
    };
}
pub(crate) use with_single_solver;
