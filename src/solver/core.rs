//! The life of a solver: analyse once, take new values often, and factorize them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::analysis::{Planner, Strategy};
use super::backends::Backends;
use super::deferred::Enqueued;
use super::explicit::Explicit;
use super::placement::{self, Place};
use super::queries::Spectrum;
use super::recovery::{
    Attempt, Evidence, Policy, ProbeVectors, Step, pivots_are_worth_keeping, slack_is_worth_keeping,
};
use super::{Analysis, Engine, MatrixType, Method, Options, Report, Route, Rungs};
use crate::backend::{Backend, Border, Pivoting, Values};
use crate::device::{Columns, Device, Gpu, SparseContext, SparseMatrix};
use crate::matrix::{Assembled, Pattern};
use crate::numeric::{Element, Kind};
use crate::order::{Scaling, meanwhile};
use crate::ranks::RowBlocks;
use crate::vector::Algebra;
use crate::{Error, Result};

/// Whether the current values have factors.
pub enum State {
    /// The next call that needs factors makes them. Cancelled work and a lack of memory leave this state.
    Unfactorized,
    /// The factors in use were accepted, or are enqueued.
    Ready,
    /// The values were refused, or never arrived. Every solve fails with this error until new values come.
    Refused(Error),
}

/// Everything behind a [`Solver`](super::Solver). Batches, Schur complements and iterations use it directly.
pub struct Core<T> {
    // Fields drop in the order written: the back ends refer to the values, so they go first.
    pub(super) backends: Backends<T>,
    pub values: Values<T>,
    pub(super) planner: Planner,
    pub(super) state: State,
    pub policy: Policy,
    pub(super) attempt: Attempt,
    pub evidence: Evidence,
    pub(super) probe: ProbeVectors<T>,
    pub(super) spectrum: Spectrum,
    pub(super) explicit: Explicit<T>,
    pub(super) enqueued: Enqueued,
    /// The unknowns left uneliminated, when this factorization serves a Schur complement.
    pub border: Option<Border<T>>,
    pub report: Report,
}

impl<T: Element> Core<T> {
    pub fn new(context: &SparseContext, a: &SparseMatrix<T>, options: Options) -> Result<Self> {
        Self::with_placement(context, (a, &a.host().pattern), options, placement::place)
    }

    /// A solver for the rows of all ranks, of which `own` has this rank's.
    pub(super) fn among_ranks(
        context: &SparseContext,
        blocks: RowBlocks,
        own: Assembled<T>,
        options: Options,
    ) -> Result<Self> {
        let own = SparseMatrix::on_host(context, own);
        let mut core = Self::with_placement(context, (&own, &blocks.pattern), options, placement::place)?;
        core.values.blocks = Some(blocks.into());
        Ok(core)
    }

    /// A solver for a matrix with this whole pattern, whose back ends are made by `place`.
    pub(super) fn with_placement(
        context: &SparseContext,
        (a, pattern): (&SparseMatrix<T>, &Arc<Pattern>),
        mut options: Options,
        place: Place<T>,
    ) -> Result<Self> {
        options.monitor = options.monitor.fresh();
        options.check_serves(context, pattern)?;
        let policy = Policy::new::<T>(&options, pattern)?;
        placement::follow_data(context, a.context().started_gpu().is_some());
        Ok(Self {
            backends: Backends::new(place, &options.monitor),
            values: Values::new(context, a.snapshot()?),
            state: State::Unfactorized,
            attempt: Attempt::default(),
            evidence: Evidence::default(),
            probe: ProbeVectors::default(),
            spectrum: Spectrum::default(),
            explicit: Explicit::default(),
            enqueued: Enqueued::default(),
            border: None,
            report: Report { engine: options.engine, ..Report::default() },
            planner: Planner::new(options, policy.kinds),
            policy,
        })
    }

    /// A solver with the same options for a matrix that differs a little, and perhaps in its kind. It reuses the analysis,
    /// or derives its own from it.
    pub(crate) fn successor(&self, a: &SparseMatrix<T>) -> Result<Self> {
        let mut options = Options { signs: None, origin: None, cover: None, ..self.options().clone() };
        if matches!(options.method, Method::Cholesky | Method::Ldl) {
            options.method = Method::Auto;
        }
        options.route = if options.route == Route::Simplicial { Route::Auto } else { options.route };
        options = match &self.planner.analysis {
            Some(analysis) if a.host().pattern == *self.values.pattern() => options.analysis(analysis),
            Some(analysis) => options.derived_from(analysis, &(0..a.cols()).map(Some).collect::<Vec<_>>()),
            None => options,
        };
        Self::new(&self.values.context, a, options.matrix_type(MatrixType::Unknown))
    }

    /// The scaling of the factors in use, which is the identity if they have none.
    pub(crate) fn scaling(&mut self) -> Result<Scaling> {
        let mut scaling = Scaling { rows: vec![1.0; self.policy.size], cols: vec![1.0; self.policy.size] };
        self.backends.active().read_scaling(&mut scaling).map(|()| scaling)
    }

    /// The entries of L, as far as they are known.
    pub(crate) fn factor_entries(&self) -> u64 {
        self.planner.analysis.as_ref().map_or(0, Analysis::factor_entries)
    }

    /// Vector operations where the factors are. The context must be the solver's, or a clone of it.
    pub(crate) fn algebra_of<'a>(&self, context: &'a SparseContext) -> Algebra<'a> {
        Algebra::on(context, self.evidence.factors.device)
    }

    /// The flops of one real factorization, as far as they are known.
    pub(crate) fn flops(&self) -> f64 {
        self.planner.analysis.as_ref().map_or(0.0, Analysis::flops)
    }

    /// A second solver with the same explicit factors, on this stream of the context.
    pub(super) fn fork(&mut self, context: &SparseContext) -> Result<Self> {
        let mut planner = self.planner.clone();
        planner.options.monitor = planner.options.monitor.fresh();
        let mut values = self.values.fork(context)?;
        Ok(Self {
            backends: self.backends.fork(&mut values, &planner.options.monitor)?,
            values,
            planner,
            state: State::Ready,
            policy: self.policy,
            attempt: self.attempt.clone(),
            evidence: self.evidence.clone(),
            probe: ProbeVectors::default(),
            spectrum: Spectrum::default(),
            explicit: self.explicit.fork(),
            enqueued: Enqueued::default(),
            border: None,
            report: self.report.clone(),
        })
    }

    pub fn options(&self) -> &Options {
        &self.planner.options
    }

    /// Makes every factorization leave the border's unknowns uneliminated. It must come before any analysis.
    pub fn with_border(mut self, border: Border<T>) -> Self {
        self.policy.qr_if_unstable = false;
        self.planner.border.clone_from(&border.unknowns);
        Self { border: Some(border), ..self }
    }

    /// The kind of the factors in use, if there are any.
    pub fn kind(&self) -> Option<Kind> {
        self.backends.in_use().map(|backend| backend.properties().kind)
    }

    /// Where buffers go: to the GPU that was named, or to the one on which the automatic device has put the factors.
    pub fn gpu(&self) -> Option<&Arc<Gpu>> {
        let on_gpu = self.backends.usual().is_some_and(|usual| usual.device != Device::Cpu);
        if on_gpu { self.values.context.started_gpu() } else { self.values.context.named_gpu() }
    }

    /// The analysis in use, or a new one for the uploaded values.
    pub(super) fn plan(&mut self) -> Result<Analysis> {
        self.planner.analyse(self.policy.kinds, &self.values).inspect(|_| self.describe())
    }

    /// Analyses, and on a named GPU also makes the back end that the first factorization will need.
    pub(super) fn analyse(&mut self) -> Result<Analysis> {
        self.values.expects_backend = true;
        let analysis = self.plan()?;
        let wanted = self.values.context.named_gpu().is_some() && self.options().route != Route::LeftLooking;
        // An analysis that was given has come without a strategy. Faults of the values wait for the factorization.
        let is_given = self.planner.analyses == 0 && self.values.version() == 0 && self.backends.is_empty();
        if let Some(gpu) = self.values.context.named_gpu().filter(|_| wanted && is_given) {
            let choose = || self.planner.uploaded_strategy(self.policy.kinds, &self.values);
            if let ((), Err(Error::Cancelled)) =
                meanwhile(self.values.matrix.entries(), self.values.map_sender(gpu), choose)
            {
                return Err(Error::Cancelled);
            }
        }
        let usable = |strategy: &Strategy| strategy.defect.is_none() && analysis.serves(strategy.kind);
        let strategy = self.planner.uploaded.clone().filter(usable);
        if let Some(strategy) = strategy.filter(|_| wanted && self.backends.is_empty()) {
            let start = Instant::now();
            let recipe = self.planner.recipe(strategy, start, &self.values);
            let made = recipe.and_then(|recipe| self.backends.prepare(&self.planner.options, recipe, &mut self.values));
            self.planner.time += start.elapsed();
            self.describe();
            // Any other failure is left for that factorization, which tries again and reports it.
            if let Err(Error::Cancelled) = made {
                return Err(Error::Cancelled);
            }
        }
        Ok(analysis)
    }

    /// Factorizes the current values, unless that is done.
    pub fn factorize(&mut self) -> Result<()> {
        self.collect_enqueued()?;
        match &self.state {
            State::Unfactorized => self.factorize_since(Instant::now()),
            State::Ready => Ok(()),
            State::Refused(error) => Err(error.clone()),
        }
    }

    pub fn refactor(&mut self, given: Columns<'_, T>) -> Result<()> {
        let (given, start) = (given.into_values(self.values.assembled().given)?, Instant::now());
        self.collect_enqueued().inspect_err(|error| self.state = State::Refused(error.clone()))?;
        if self.backends.has_fallback() {
            self.reconsider_route();
        }
        self.move_when_due(given);
        // QR would cost later values their determinant and their enqueued calls.
        if self.qr_stands_in() {
            self.backends.clear();
        }
        // Work that was cancelled is taken up where it stopped.
        let drops_slack = !slack_is_worth_keeping(&self.evidence) && !matches!(self.state, State::Unfactorized);
        self.receive(given)?;
        if drops_slack {
            self.backends.drop_slack()?;
        }
        self.factorize_since(start)
    }

    /// Whether recovery has moved to QR for the current values alone.
    pub(super) fn qr_stands_in(&self) -> bool {
        self.kind() == Some(Kind::Qr) && self.policy.kinds != [Kind::Qr] && self.options().engine == Engine::Native
    }

    /// Takes new values. If they fail to arrive, no solve may answer for the old ones.
    pub(super) fn receive(&mut self, given: Columns<'_, T>) -> Result<()> {
        // The left-looking route promises to factorize on the calling thread.
        let threaded = !self.backends.usual().is_some_and(|usual| usual.pivoting.is_left_looking());
        // A factorization that takes the place of an unfinished one must decide as that one would have.
        self.attempt.stale |= !matches!(self.state, State::Unfactorized);
        let received = given.on(self.gpu()).and_then(|given| self.values.set(given, threaded));
        self.state = received.clone().map_or_else(State::Refused, |()| State::Unfactorized);
        received
    }

    /// Forgets what recovery did for the last values, and returns to the usual back end.
    pub(super) fn start_attempt(&mut self) {
        // Planning for a deficient rank costs as much as an analysis, and the next values will probably need it too.
        self.backends.end_fallback(self.attempt.column_pivoting);
        self.attempt = self.attempt.for_new_values();
        self.evidence.clear();
        self.spectrum = Spectrum::default();
        self.explicit.forget_factors();
        self.report.forget_values();
    }

    fn factorize_since(&mut self, start: Instant) -> Result<()> {
        let (analyses, usual) = (self.planner.analyses, self.backends.usual());
        // A Schur complement's border must stay last.
        let keeps = usual.is_some_and(|usual| pivots_are_worth_keeping(usual.pivoting, &self.evidence))
            && self.border.is_none();
        let first = match self.backends.in_use().filter(|_| keeps).and_then(|fallback| fallback.pivot_order()) {
            Some(order) => Step::FollowPivots(order),
            None if usual.is_some() => Step::Factorize,
            None => Step::Switch(self.policy.kinds.to_vec()),
        };
        self.start_attempt();
        self.values.expects_backend = true;
        let outcome = self.recover(first, None);
        let analysing = if self.planner.analyses > analyses { self.planner.time } else { Duration::ZERO };
        self.report.factorize_time = start.elapsed().saturating_sub(analysing);
        outcome
    }

    /// Gives up factors on the CPU once CUDA is worth starting, so that the next ones are made on the GPU. `given` is the
    /// data of the call in hand.
    pub fn move_when_due(&mut self, given: Columns<'_, T>) {
        placement::follow_data(&self.values.context, !self.values.context.has_tried_gpu() && given.is_on_gpu());
        // Calls in flight must be judged by the back end that they went to.
        if !(self.enqueued.in_flight || matches!(self.state, State::Refused(_)))
            && self.backends.end_wait(&self.values.context)
        {
            self.state = State::Unfactorized;
        }
    }

    /// Takes the left-looking route from now on, if fronts were chosen only for a GPU that the last values had to leave.
    fn reconsider_route(&mut self) {
        let (Some(usual), Some(analysis)) = (self.backends.usual(), &self.planner.analysis) else { return };
        let open = placement::left_looking_is_open(self.options(), &self.values.context, usual.kind);
        if open && usual.device != Device::Cpu && placement::left_looking_suits(self.options(), analysis) {
            (self.planner.options.route, self.policy.kinds, self.state) =
                (Route::LeftLooking, &[Kind::Lu], State::Unfactorized);
            self.backends.clear();
        }
    }

    /// Brings the report up to date. Nothing is ever decided by reading it.
    pub(super) fn describe(&mut self) {
        self.report.replaced_pivots = self.evidence.findings.replaced;
        self.report.regularized = self.evidence.is_perturbed() && self.takes_factors_as_they_are();
        let (report, attempt, ready) = (&mut self.report, &self.attempt, matches!(self.state, State::Ready));
        (report.analyses, report.analyse_time) =
            (self.planner.analyses + self.backends.count_work(report), self.planner.time);
        report.factor_entries = self.planner.analysis.as_ref().map_or(0, Analysis::factor_entries);
        (report.near_singular, report.probe_error) = (self.evidence.near_singular, self.explicit.probe_error());
        let Some((properties, summary)) = self.backends.describe(&self.values, report) else { return };
        report.method = properties.kind.into();
        report.route = match properties.pivoting {
            Pivoting::Searched | Pivoting::Replayed => Route::LeftLooking,
            _ if summary.simplicial => Route::Simplicial,
            _ => Route::Fronts,
        };
        (report.device, report.mixed_precision) = (properties.device, properties.single_precision);
        (report.factor_entries, report.memory_bytes) = (summary.factor_entries, summary.bytes + self.explicit.bytes());
        let probed = self.evidence.probe.is_some() || properties.single_precision || self.policy.size == 0;
        let full_rank = (self.policy.allows_singular() && probed).then_some(self.policy.size);
        report.rank = summary.rank.or(full_rank).filter(|_| ready || attempt.column_pivoting);
        report.near_singular = report.near_singular.or(summary.left_at_zero);
        (report.without_cublas, report.out_of_core) = (summary.without_cublas, summary.out_of_core);
        let parts = self.backends.in_use().map(Backend::bytes_of_parts).filter(|parts| !parts.is_empty());
        report.memory_bytes_per_part.clear();
        report.memory_bytes_per_part.extend(parts.unwrap_or(&[report.memory_bytes]));
        report.memory_bytes = report.memory_bytes_per_part.iter().sum();
        report.rungs = Rungs {
            scaling: !matches!(properties.pivoting, Pivoting::None | Pivoting::Signed),
            perturbation: attempt.perturbed,
            double_precision: attempt.double_precision && !properties.single_precision,
            delayed_pivots: properties.pivoting == Pivoting::Bounded,
            rematching: attempt.rematched,
            threshold_pivoting: attempt.threshold_pivoting,
            column_pivoting: attempt.column_pivoting,
            ..report.rungs
        };
    }
}
