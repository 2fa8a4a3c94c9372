//! The back end for Cholesky, LDL and LU on a GPU.

use std::sync::Arc;

use bytemuck::Zeroable;

use super::check::call_log::Recorder;
use super::check::residual::{Checker, ColumnsArgument};
use super::cusolver::cholesky::CusolverCholesky;
use super::factors::{FrontFactors, FullPrecision};
use super::programs::{factor_program, tools_program};
use super::single_precision::SinglePrecision;
use super::solve::graph::Solve;
use super::test_solve::{TestColumns, TestState};
use super::{Tuning, slack};
use crate::backend::{
    Backend, Border, CallLog, Findings, MOST_COLUMNS, Panels, Pass, PivotProduct, Pivoting, Properties, Queue, Request,
    Rule, Setup, Substitution, Summary, Values,
};
use crate::device::{
    Columns, ColumnsMut, Device, DeviceBuffer, Gpu, Place, Pointer, Shape, StagedColumns, bytes_of, get_or_insert,
};
use crate::matrix::Index;
use crate::numeric::{Element, Operation, tiny_pivot};
use crate::order::Scaling;
use crate::symbolic::{FrontSlack, Plan};
use crate::{Error, Result};

/// Factors on a GPU, with the check of their answers.
///
/// Fields drop in the order written: whatever refers to memory goes before the memory. Each waits for the stream
/// first, and each keeps the context alive, so that goes last.
pub struct Fronts<T: Element> {
    pub(super) factors: Box<dyn FrontFactors<T>>,
    /// It is made on first use and replaced only with the factors, since their recorded solves point into it.
    recorder: Option<Recorder>,
    pub(super) checker: Checker<T>,
    /// b and x when the caller's are on the host.
    pub(super) staged: StagedColumns<T>,
    /// Packed columns, made on first use.
    residual: Option<DeviceBuffer<T>>,
    /// The vectors of the test solve, if the factors are in single precision.
    pub(super) test_columns: Option<TestColumns<T>>,
    pub(super) test: TestState,
    /// Whether the last pass was only queued.
    running: bool,
    /// Whether the orders of the rows and columns change the sign of the determinant.
    odd: bool,
    without_cublas: bool,
    /// The plan of the factors: the setup's, with slack once that has been added.
    plan: Arc<Plan>,
    /// What factors with slack are made with. It is `None` if there can be no such factors.
    delaying: Option<Tuning>,
    used_slack: Vec<FrontSlack>,
    /// Whether the last factorization is known to have delayed every pivot that failed its test.
    bounded: bool,
    pub(super) setup: Setup,
    pub(super) gpu: Arc<Gpu>,
}

impl<T: Element> Fronts<T> {
    /// A back end on our own kernels.
    pub fn new(
        gpu: &Arc<Gpu>,
        setup: &Setup,
        values: &mut Values<T>,
        tuning: Tuning,
        single_precision: bool,
    ) -> Result<Self> {
        let checker = Checker::new(gpu, &values.matrix)?;
        let factors: Box<dyn FrontFactors<T>> = if single_precision {
            let values = values.move_to_gpu(gpu, &tools_program(T::PRECISION))?;
            Box::new(SinglePrecision::<T, T::Single>::new(gpu, setup, values, tuning)?)
        } else {
            let values = values.move_to_gpu(gpu, &factor_program(T::PRECISION, setup.kind))?;
            Box::new(FullPrecision::new(gpu, setup, values, tuning)?)
        };
        let mut fronts = Self::around(factors, checker, gpu, setup)?;
        let in_tiles = fronts.properties().pivoting == Pivoting::InTiles && !single_precision;
        fronts.delaying = Some(tuning).filter(|_| tuning.delays && in_tiles && setup.plan.can_use_slack());
        if tuning.slack > 0 && fronts.delaying.is_some() {
            fronts.set_slack(&vec![tuning.slack; setup.plan.fronts.len()])?;
        }
        Ok(fronts)
    }

    /// A back end on cuSOLVER's Cholesky.
    pub fn cusolver(gpu: &Arc<Gpu>, setup: &Setup, values: &mut Values<T>) -> Result<Self> {
        let (checker, slots) =
            (Checker::new(gpu, &values.matrix)?, values.move_to_gpu(gpu, &tools_program(T::PRECISION))?);
        Self::around(Box::new(CusolverCholesky::new(gpu, setup, values.pattern(), slots)?), checker, gpu, setup)
    }

    /// A second back end with these factors, which are a fork of this one's.
    pub(super) fn with_factors(&self, factors: FullPrecision<T>, setup: &Setup, values: &Values<T>) -> Result<Self> {
        let gpu = factors.tables.gpu().clone();
        let fork = Self::around(Box::new(factors), Checker::new(&gpu, &values.matrix)?, &gpu, setup)?;
        Ok(Self { delaying: self.delaying, without_cublas: self.without_cublas, ..fork })
    }

    fn around(
        mut factors: Box<dyn FrontFactors<T>>,
        checker: Checker<T>,
        gpu: &Arc<Gpu>,
        setup: &Setup,
    ) -> Result<Self> {
        let staged = StagedColumns::sized_for(gpu, setup.plan.size() * MOST_COLUMNS)?;
        let (odd, setup, gpu) = (setup.exchanges_are_odd(), setup.clone(), gpu.clone());
        Ok(Self {
            test_columns: factors.test_vector().map(|b| TestColumns::new(&gpu, b.len())).transpose()?,
            test: TestState::Needless,
            without_cublas: factors.graph().without_cublas,
            factors,
            recorder: None,
            checker,
            staged,
            residual: None,
            running: false,
            odd,
            plan: setup.plan.clone(),
            delaying: None,
            used_slack: Vec::new(),
            bounded: false,
            setup,
            gpu,
        })
    }

    /// Queues a factorization.
    fn start_factorizing(&mut self, border: Option<&mut Border<T>>) -> Result<()> {
        (self.bounded, self.test) = (false, TestState::Needless);
        if let Some(frozen) = self.factors.full_precision().filter(|factors| factors.tables.is_frozen) {
            let own = FullPrecision::new(&self.gpu, &self.setup, frozen.tables.values.share(), frozen.tuning)?;
            (self.factors, self.recorder) = (Box::new(own), None);
        }
        self.factors.factorize(&self.checker.matrix, border)
    }

    /// Gives each front this many spare rows, and says whether that changed the factors.
    fn set_slack(&mut self, rows: &[Index]) -> Result<bool> {
        let plan = Plan::new(Arc::new(self.setup.plan.with_slack(rows)?))?;
        Ok(plan.size() != self.plan.size() && self.set_plan(Arc::new(plan))?)
    }

    /// Replaces the factors by ones for this plan, and says whether it could. The old ones stay until the new ones have
    /// their memory, so that a lack of it loses nothing.
    fn set_plan(&mut self, plan: Arc<Plan>) -> Result<bool> {
        let (Some(tuning), Some(tables)) = (self.delaying, self.factors.tables()) else { return Ok(false) };
        let setup = Setup { plan, ..self.setup.clone() };
        self.factors = match FullPrecision::new(&self.gpu, &setup, tables.values.share(), tuning) {
            Err(Error::OutOfMemory { .. }) => return Ok(false),
            made => Box::new(made?),
        };
        (self.recorder, self.plan, self.bounded) = (None, setup.plan, false);
        Ok(true)
    }

    /// Waits, and copies out what the last factorization did with the slack. It says whether there is any.
    fn read_slack(&mut self) -> Result<bool> {
        self.used_slack.clear();
        let Some(slack) = self.factors.tables().and_then(|tables| tables.slack.as_ref()) else { return Ok(false) };
        self.used_slack.resize(slack.len(), FrontSlack::zeroed());
        slack.read_at(0, &mut self.used_slack).map(|()| true)
    }

    pub(super) fn recorder(&mut self) -> Result<&mut Recorder> {
        let (measures, findings) = (self.checker.measures(), self.factors.graph().findings());
        // SAFETY: the measures and the findings belong to this back end, which waits before it frees them.
        get_or_insert(&mut self.recorder, || unsafe { Recorder::new::<T>(&self.gpu, measures, findings) })?.ready()
    }

    /// The places of b and x on the device. A b on the host is uploaded if it is `new`, and is otherwise there already.
    fn stage(&mut self, b: Columns<'_, T>, x: &ColumnsMut<'_, T>, new: bool) -> Result<[ColumnsArgument<T>; 2]> {
        let b = if new { self.staged.input(b)? } else { self.staged.last_input(b) };
        let (b, packed) = (ColumnsArgument::of(b), x.shape.to_packed());
        match &x.data {
            Place::Device(buffer) => Ok([b, ColumnsArgument::new(buffer, x.shape)]),
            Place::Host(_) => Ok([b, ColumnsArgument::new(self.staged.output(packed)?, packed)]),
        }
    }

    /// Queues one pass, which does nothing if `idle` is set by then.
    ///
    /// # Safety
    /// The columns must be valid until the stream has run this, and `idle` must be null or the recorder's.
    pub(super) unsafe fn pass(
        &mut self,
        (operation, pass): (Operation, Pass),
        [b, x]: [ColumnsArgument<T>; 2],
        count: usize,
        idle: Pointer<Index>,
    ) -> Result<()> {
        let residual = DeviceBuffer::at_least(&mut self.residual, &self.gpu, self.setup.plan.size() * count)?;
        let residual = ColumnsArgument::new(residual, Shape::packed(self.setup.plan.size(), count));
        let (add, orientation, measures) =
            (pass == Pass::Refine, self.setup.kind.orient(operation), self.checker.measures());
        let request = Solve { b: if add { residual } else { b }, x, count, orientation, add, measures, idle };
        // SAFETY: the caller promises valid columns.
        unsafe {
            let system = self.factors.solve(request, operation)?;
            if pass == Pass::Unchecked { Ok(()) } else { self.checker.queue(system, [b, x, residual], count) }
        }
    }
}

impl<T: Element> Backend<T> for Fronts<T> {
    fn properties(&self) -> Properties {
        let planned = self.setup.properties(Device::Cuda(self.gpu.info.ordinal), self.factors.test_vector().is_some());
        Properties { pivoting: if self.bounded { Pivoting::Bounded } else { planned.pivoting }, ..planned }
    }

    /// The memory includes the uploaded matrix, whose pattern the check reads.
    fn summary(&self) -> Summary {
        let bytes = self.factors.bytes() + self.checker.bytes() + self.staged.bytes() + bytes_of(&self.residual);
        let bytes = bytes + self.test_columns.as_ref().map_or(0, TestColumns::bytes);
        Summary {
            factor_entries: self.setup.factor_entries(),
            bytes,
            without_cublas: self.without_cublas,
            ..Summary::default()
        }
    }

    /// The recorded graph reads the values at the address that they were lent at.
    fn factorize(&mut self, _: &mut Values<T>, border: Option<&mut Border<T>>) -> Result<Findings> {
        let setup = self.setup.clone();
        let mut findings =
            setup.monitored(|| self.start_factorizing(border).and_then(|()| self.factors.graph().read_findings()))?;
        if self.test_columns.is_some() {
            findings.imprecise |= findings.weakest.is_some_and(|(weakest, _)| weakest < tiny_pivot::<f32>());
            self.test = TestState::Due;
        }
        self.bounded = self.read_slack()? && slack::sufficed(&self.used_slack);
        let delayed = self.used_slack.iter().map(|front| front.failures.min(front.rows) as usize).sum();
        Ok(Findings { delayed, ..findings.renumbered(self.plan.named_order()) })
    }

    /// An unchecked pass is only queued, and an x on the host is written by `finish`.
    fn solve(&mut self, _: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let Request { operation, pass, b, x, measures, .. } = request;
        let columns = self.stage(b, &x, pass != Pass::Refine)?;
        self.running = pass == Pass::Unchecked;
        // SAFETY: the views were checked against their buffers, which the driver frees only once they are idle.
        unsafe {
            if let Some(own) = self.pass_with_test((operation, pass), columns, measures.len())? {
                measures[0] = own;
                return Ok(());
            }
            self.pass((operation, pass), columns, measures.len(), Pointer::NULL)?;
        }
        if self.running { Ok(()) } else { self.checker.read(measures) }
    }

    fn finish(&mut self, x: &mut ColumnsMut<'_, T>) -> Result<()> {
        match &mut x.data {
            Place::Host(values) => self.staged.download(values, x.shape),
            Place::Device(_) if self.running => self.gpu.stream.synchronize(),
            Place::Device(_) => Ok(()),
        }
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        Ok(self.factors.pivot_product()?.unpermuted(self.odd))
    }

    fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        let Some([rows, cols]) = self.factors.scales() else { return Ok(()) };
        rows.read_at(0, &mut to.rows)?;
        cols.read_at(0, &mut to.cols)
    }

    fn needs_test_solve(&self) -> bool {
        self.test != TestState::Needless
    }

    fn test_solve(&mut self) -> Result<bool> {
        self.finish_test()
    }

    fn can_add_slack(&self) -> bool {
        self.delaying.is_some() && !self.bounded
    }

    fn add_slack(&mut self) -> Result<bool> {
        let rows = match self.read_slack()? {
            true => slack::enlarged(&self.setup.plan, &self.used_slack),
            false => slack::first_guess(&self.setup.plan),
        };
        self.set_slack(&rows)
    }

    fn drop_slack(&mut self) -> Result<()> {
        let was_added = self.plan.slack.is_some() && self.delaying.is_some_and(|tuning| tuning.slack == 0);
        if was_added { self.set_plan(self.setup.plan.clone()).map(drop) } else { Ok(()) }
    }

    fn substitution(&mut self) -> Option<&mut dyn Substitution<T>> {
        self.factors.substitution().filter(|_| self.bounded)
    }

    fn panels(&mut self) -> Option<&mut dyn Panels<T>> {
        let is_plain = self.plan.tiers.is_none() && self.plan.slack.is_none();
        (is_plain && self.factors.full_precision().is_some()).then_some(self)
    }

    fn queue(&mut self) -> Option<&mut dyn Queue<T>> {
        Some(self)
    }
}

impl<T: Element> Queue<T> for Fronts<T> {
    fn queue_factorization(&mut self, call: u64, weak: f64) -> Result<()> {
        self.start_factorizing(None)?;
        self.queue_test()?;
        self.recorder()?.factors(call, weak)
    }

    fn queue_solve(&mut self, rule: Rule, b: Columns<'_, T>, x: &mut ColumnsMut<'_, T>) -> Result<()> {
        let columns = self.stage(b, x, true)?;
        for step in 0..=rule.most_steps {
            let idle = self.recorder()?.idle(step);
            // SAFETY: the views were checked against their buffers, which the driver frees only once they are idle.
            unsafe {
                self.pass((Operation::Plain, Pass::checked(step)), columns, b.shape.cols, idle)?;
                self.recorder()?.solve(rule, step, columns[0])?;
            }
        }
        self.running = false;
        self.finish(x)
    }

    fn queue_solve_and_product(&mut self, operation: Operation, vectors: [&mut DeviceBuffer<T>; 3]) -> Result<()> {
        vectors[2].fill_bytes(0)?;
        let [b, x, y] = vectors.map(|vector| ColumnsArgument::new(vector, Shape::packed(self.setup.plan.size(), 1)));
        let (orientation, measures) = (self.setup.kind.orient(operation), self.checker.measures());
        let request = Solve { b, x, count: 1, orientation, add: false, measures, idle: Pointer::NULL };
        // SAFETY: the vectors are as long as the system, and wait before they are freed. The check takes y as its
        // right-hand side, and reads each entry of that before it writes the residual there.
        unsafe {
            let system = self.factors.solve(request, operation)?;
            self.checker.queue(system, [y, x, y], 1)
        }
    }

    fn take_log(&mut self, tolerance: f64) -> Result<CallLog> {
        Ok(self.recorder()?.take()?.decode(tolerance, self.plan.named_order()))
    }
}
