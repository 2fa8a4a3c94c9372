//! The public [`DistributedSolver`]: a [`Core`] on every rank, and the agreement of the ranks after each call.

use std::fmt;
use std::ops::Range;

use super::core::State;
use super::recovery::{Attempt, Evidence, ProbeVectors};
use super::{Analysis, Core, Determinant, Engine, Inertia, Method, Options, Report, Route};
use crate::device::{Columns, ColumnsMut, SparseContext};
use crate::matrix::{Assembled, MatrixView, zeroed};
use crate::numeric::{Element, Operation, precompiled};
use crate::order::Ordering;
use crate::ranks::{Ranks, RowBlocks};
use crate::{Error, Result, ensure};

/// Solves a square system A x = b by Cholesky, LDL or LU on several MPI ranks, each with a GPU or with CPU threads.
///
/// Each rank gives a block of consecutive rows of A, in the order of the ranks, and has the same rows of b and x. A block
/// may be empty, so one rank may also give the whole matrix. Neither the values nor the factors are ever collected on one
/// rank. Every rank does get the whole pattern, and whole vectors while it solves.
///
/// The methods do what those of [`Solver`](crate::Solver) do, and answers pass the same check. All but `rows` and `report`
/// are collective. They succeed on all ranks, or fail on all with the same error. Rows and columns in an error are those
/// of the whole matrix, except in the message of an [`Error::OnRank`].
pub struct DistributedSolver<T>(Box<Core<T>>);

impl<T: Element> DistributedSolver<T> {
    /// A solver for the matrix of which `rows` is this rank's block, with as many columns as the whole. A block with no rows
    /// may have any number of columns.
    ///
    /// The options must be the same on all ranks, but for the progress callback. The contexts may differ, and the
    /// automatic device takes a GPU whenever there is one. There is no QR, no `allow_singular`, no other route than fronts
    /// and no other engine, and a context has one GPU at most. Mixed precision has no effect.
    pub fn new<'a>(
        context: &SparseContext,
        ranks: &Ranks,
        rows: impl Into<MatrixView<'a, T>>,
        options: Options,
    ) -> Result<Self> {
        ranks.agree((calls().new)(context, ranks, rows.into(), options)).map(Self)
    }

    /// The rows of the whole matrix that are this rank's.
    pub fn rows(&self) -> Range<usize> {
        self.0.values.own_rows()
    }

    /// Orders the unknowns and plans the factorization, unless that is done.
    pub fn analyse(&mut self) -> Result<Analysis> {
        self.collective("analysing", calls().analyse)
    }

    /// Factorizes the current values, unless that is done.
    pub fn factorize(&mut self) -> Result<()> {
        self.collective("factorizing", calls().factorize)
    }

    /// Factorizes new values. Each rank gives those of its own block, in the order of that block's entries.
    pub fn refactor<'a>(&mut self, values: impl Into<Columns<'a, T>>) -> Result<()> {
        (calls().refactor)(self, values.into())
    }

    /// Solves for this rank's rows of one or more right-hand sides, and returns its rows of x, column after column.
    pub fn solve<'a>(&mut self, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        self.solve_as(Operation::Plain, b)
    }

    /// As [`solve`](Self::solve), with A, Aᵀ or Aᴴ. The rows of b and x are the same for all three.
    pub fn solve_as<'a>(&mut self, operation: Operation, b: impl Into<Columns<'a, T>>) -> Result<Vec<T>> {
        (calls().solve)(self, operation, b.into(), None)
    }

    /// As [`solve`](Self::solve), into the caller's memory. After an error the contents of x are unspecified.
    pub fn solve_into<'a>(&mut self, b: impl Into<Columns<'a, T>>, x: impl Into<ColumnsMut<'a, T>>) -> Result<()> {
        self.solve_into_as(Operation::Plain, b, x)
    }

    /// As [`solve_into`](Self::solve_into), with A, Aᵀ or Aᴴ.
    pub fn solve_into_as<'a>(
        &mut self,
        operation: Operation,
        b: impl Into<Columns<'a, T>>,
        x: impl Into<ColumnsMut<'a, T>>,
    ) -> Result<()> {
        (calls().solve)(self, operation, b.into(), Some(x.into())).map(drop)
    }

    /// The signs of the eigenvalues of a real symmetric or Hermitian matrix. If they stay in doubt, as they do for a
    /// singular matrix, the error is [`Error::NeedsOneRank`].
    pub fn inertia(&mut self) -> Result<Inertia> {
        self.collective("finding the inertia", calls().inertia)
    }

    /// The determinant, on the same terms as the [`inertia`](Self::inertia).
    pub fn determinant(&mut self) -> Result<Determinant<T>> {
        self.collective("finding the determinant", calls().determinant)
    }

    /// An estimate of the reciprocal of the 1-norm condition number of the equilibrated matrix.
    pub fn reciprocal_condition(&mut self) -> Result<f64> {
        self.collective("estimating the condition", calls().reciprocal_condition)
    }

    /// What the solver has done so far. Only the device and the times differ between the ranks. The memory is that of
    /// all ranks together.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// Runs a collective call that has no arguments. Ranks that make different calls stay as they were.
    fn collective<R>(&mut self, name: &str, call: fn(&mut Core<T>) -> Result<R>) -> Result<R> {
        self.0.blocks().ranks.begin(name, Ok(()))?;
        self.together(call)
    }

    /// Runs a call that all ranks have begun. If the ranks may have stopped at different points, all go back to their values alone.
    fn together<R>(&mut self, call: impl FnOnce(&mut Core<T>) -> Result<R>) -> Result<R> {
        let core = &mut *self.0;
        // Values that did not arrive on every rank must stay refused, or old and new ones would be mixed.
        let refusal = if let State::Refused(error) = &core.state { Some(error.clone()) } else { None };
        let result = call(core).map_err(|error| match error {
            Error::NeedsCpu { unknown } => Error::NeedsOneRank { unknown },
            Error::RankNeedsCpu => Error::NeedsOneRank { unknown: core.evidence.near_singular.unwrap_or(0) },
            error => error,
        });
        let (result, diverged) = core.blocks().ranks.conclude(result);
        if diverged {
            (calls().start_again)(core);
            core.state = refusal.map_or(State::Unfactorized, State::Refused);
        }
        result
    }

    /// Values of the wrong count on any rank leave the solver as it was. If they fail to arrive on one, it has none.
    fn refactor_together(&mut self, given: Columns<'_, T>) -> Result<()> {
        let (ranks, core) = (self.0.blocks().ranks.clone(), &mut *self.0);
        let given = ranks.begin("refactorizing", given.into_values(core.values.assembled().given))?;
        let received = ranks.agree(core.receive(given));
        received.inspect_err(|error| core.state = State::Refused(error.clone()))?;
        self.together(Core::factorize)
    }

    /// Gives this rank's rows of x, unless they go into `x`.
    fn solve_together(
        &mut self,
        operation: Operation,
        b: Columns<'_, T>,
        x: Option<ColumnsMut<'_, T>>,
    ) -> Result<Vec<T>> {
        let (rows, ranks) = (self.rows(), self.0.blocks().ranks.clone());
        let own = ranks.begin("solving", check_views(rows.len(), b, x.as_ref()).and_then(|()| b.to_vec()))?;
        let counts = ranks.agree(ranks.gather("the numbers of right-hand sides", [rows.len(), b.shape.cols]))?;
        let mut counts = counts.into_iter().filter(|&[rows, _]| rows > 0).map(|[_, cols]| cols);
        let cols = counts.next().unwrap_or(0);
        ensure!(counts.all(|other| other == cols), "the ranks have different numbers of right-hand sides");
        self.together(|core| {
            let size = core.policy.size;
            let (mut whole, mut solution) = (zeroed(size * cols)?, zeroed(size * cols)?);
            for (col, whole) in whole.chunks_mut(size.max(1)).enumerate() {
                whole[rows.clone()].copy_from_slice(&own[col * rows.len()..][..rows.len()]);
                core.values.complete(whole)?;
            }
            ranks.synchronize("solving for an operation", operation as usize)?;
            core.solve_into(operation, Columns::new(&whole, size, cols), ColumnsMut::new(&mut solution, size, cols))?;
            let own =
                solution.chunks(size.max(1)).flat_map(|column| &column[rows.clone()]).copied().collect::<Vec<_>>();
            match x {
                Some(x) if !own.is_empty() => x.on(None)?.write(&own).map(|()| Vec::new()),
                _ => Ok(own),
            }
        })
    }
}

/// Fails unless b and x have a rank's rows, and fit each other and their arrays.
fn check_views<T: Element>(rows: usize, b: Columns<'_, T>, x: Option<&ColumnsMut<'_, T>>) -> Result<()> {
    b.check_rows("the right-hand side", rows)?;
    x.iter().try_for_each(|x| {
        x.shared().check_rows("the solution", rows)?;
        Error::check_length("columns of the solution", b.shape.cols, x.shape.cols)
    })
}

impl<T: Element> Core<T> {
    fn of_block(
        context: &SparseContext,
        ranks: &Ranks,
        rows: MatrixView<'_, T>,
        options: Options,
    ) -> Result<Box<Self>> {
        ensure!(context.other_gpus().is_empty(), "an MPI rank works on one device, but its context has several GPUs");
        let block = context.on_threads(|| Assembled::new(rows))?;
        let options = options.for_ranks()?;
        ranks.synchronize(&format!("{:?} with {}", T::PRECISION, options.shared_by_ranks()), 0)?;
        let (blocks, own) = RowBlocks::new(ranks, block)?;
        Self::among_ranks(context, blocks, own, options).map(Box::new)
    }

    fn blocks(&self) -> &RowBlocks {
        self.values.blocks.as_ref().expect("a distributed solver has blocks of rows")
    }

    /// Forgets all that only some of the ranks may have.
    fn start_again(&mut self) {
        self.backends.clear();
        self.values.forget_transpose();
        (self.planner.analysis, self.planner.uploaded, self.planner.analyses) = (None, None, 0);
        (self.attempt, self.evidence, self.probe) = (Attempt::default(), Evidence::default(), ProbeVectors::default());
    }
}

impl Options {
    /// These options as ranks can follow them. No ordering then depends on a rank's device.
    fn for_ranks(self) -> Result<Self> {
        let lacking = [
            (self.method == Method::Qr, "QR"),
            (self.engine != Engine::Native, "the cusolver engine"),
            (!matches!(self.route, Route::Auto | Route::Fronts), "any route but fronts"),
            (self.allow_singular, "`allow_singular`"),
        ];
        if let Some((_, what)) = lacking.into_iter().find(|&(asked, _)| asked) {
            return Err(Error::Invalid(format!("a solver on MPI ranks does not have {what}")));
        }
        Ok(Self { route: Route::Fronts, whole: true, mixed: Some(false), factorizations: None, ..self })
    }

    /// What has to be the same on all ranks, as text.
    fn shared_by_ranks(&self) -> String {
        let Self { method, matrix_type, best_effort, tolerance, refine_above, unchecked, .. } = self;
        let signs = self
            .signs
            .as_ref()
            .map(|signs| (crc32fast::hash(bytemuck::cast_slice(&signs.expected)), signs.regularization));
        let given = [self.analysis.is_some(), self.origin.is_some()];
        let ordering = std::mem::discriminant::<Ordering>(&self.ordering);
        format!("{:?}", (method, matrix_type, best_effort, tolerance, refine_above, unchecked, signs, given, ordering))
    }
}

impl<T: Element> fmt::Debug for DistributedSolver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DistributedSolver")
            .field("rows", &self.rows())
            .field("report", self.report())
            .finish_non_exhaustive()
    }
}

/// The entry points for one element type.
#[allow(clippy::type_complexity, reason = "each field spells out the signature of a method")]
struct Calls<T> {
    new: fn(&SparseContext, &Ranks, MatrixView<'_, T>, Options) -> Result<Box<Core<T>>>,
    analyse: fn(&mut Core<T>) -> Result<Analysis>,
    factorize: fn(&mut Core<T>) -> Result<()>,
    refactor: fn(&mut DistributedSolver<T>, Columns<'_, T>) -> Result<()>,
    solve: fn(&mut DistributedSolver<T>, Operation, Columns<'_, T>, Option<ColumnsMut<'_, T>>) -> Result<Vec<T>>,
    inertia: fn(&mut Core<T>) -> Result<Inertia>,
    determinant: fn(&mut Core<T>) -> Result<Determinant<T>>,
    reciprocal_condition: fn(&mut Core<T>) -> Result<f64>,
    start_again: fn(&mut Core<T>),
}

impl<T: Element> Calls<T> {
    const ALL: Self = Self {
        new: Core::of_block,
        analyse: Core::plan,
        factorize: Core::factorize,
        refactor: DistributedSolver::refactor_together,
        solve: DistributedSolver::solve_together,
        inertia: Core::inertia,
        determinant: Core::determinant,
        reciprocal_condition: Core::reciprocal_condition,
        start_again: Core::start_again,
    };
}

precompiled!(calls, Calls);
