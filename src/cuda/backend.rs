//! Everything that one solver holds on a GPU.

use std::sync::Arc;

use super::Tuning;
use super::check::call_log::Judge;
use super::check::residual::{Checker, ColumnsArgument};
use super::cusolver::cholesky::Library;
use super::factors::{Exact, Request, Triangles};
use super::programs::{factor_program, tools_program};
use super::single_precision::Rounded;
use crate::Result;
use crate::backend::{Border, Findings, Ledger, MOST_COLUMNS, Pass, Rule, Setup, ValueGather};
use crate::device::{Columns, ColumnsMut, DeviceBuffer, Gpu, Place, Pointer, Shape, SparseMatrix, Staging};
use crate::matrix::Index;
use crate::numeric::{Element, Kind, Maxima, Operation, TEST_SOLVE_STEPS};
use crate::order::Scaling;

/// What makes the factors.
#[derive(Debug, Clone, Copy)]
pub enum Maker {
    /// Our fronts.
    Exact(Tuning),
    /// Our fronts, in single precision.
    Rounded(Tuning),
    /// cuSOLVER's Cholesky.
    Library,
}

/// Fields drop in the order written: whatever refers to memory goes before the memory. Each waits for the stream
/// first, and each keeps the context alive, so that goes last.
pub struct Engine<T> {
    triangles: Box<dyn Triangles<T>>,
    /// Made on first use, and never replaced: recorded solves point into it.
    judge: Option<Judge>,
    checker: Checker<T>,
    gather: ValueGather<T>,
    /// Packed columns, made on first use: b and x when the caller's are on the host, and the residual.
    b: Option<DeviceBuffer<T>>,
    x: Option<DeviceBuffer<T>>,
    residual: Option<DeviceBuffer<T>>,
    staging: Staging<T>,
    /// The last pass was only queued.
    running: bool,
    size: usize,
    kind: Kind,
    gpu: Arc<Gpu>,
}

impl<T: Element> Engine<T> {
    /// An engine with these values, slot by slot, or else with the matrix's own.
    pub fn new(
        gpu: &Arc<Gpu>,
        setup: &Setup,
        matrix: &SparseMatrix<T>,
        values: Option<&[T]>,
        maker: Maker,
    ) -> Result<Self> {
        let (host, checker, size) = (matrix.host(), Checker::new(gpu, matrix)?, setup.plan.size());
        let (mut triangles, program): (Box<dyn Triangles<T>>, _) = match maker {
            Maker::Rounded(tuning) => (
                Box::new(Rounded::<T, T::Single>::new(gpu, setup, matrix.entries(), tuning)?),
                tools_program(T::PRECISION),
            ),
            Maker::Exact(tuning) => {
                (Box::new(Exact::new(gpu, setup, matrix.entries(), tuning)?), factor_program(T::PRECISION, setup.kind))
            }
            Maker::Library => (Box::new(Library::new(gpu, setup, &host.pattern)?), tools_program(T::PRECISION)),
        };
        match values {
            Some(values) => triangles.values_mut().write(values)?,
            None => triangles.values_mut().copy_from(&checker.matrix.values)?,
        }
        Ok(Self {
            triangles,
            judge: None,
            checker,
            gather: ValueGather::new(gpu, host, &program)?,
            b: None,
            x: None,
            residual: None,
            staging: Staging::new(gpu, host.given.max(size * MOST_COLUMNS))?,
            running: false,
            size,
            kind: setup.kind,
            gpu: gpu.clone(),
        })
    }

    pub fn is_mixed(&self) -> bool {
        self.triangles.trial().is_some()
    }

    /// Queues taking as many values as the matrix was given with, in the caller's order.
    pub fn set_values(&mut self, given: Place<&[T], &DeviceBuffer<T>>) -> Result<()> {
        self.gather.run(given, &mut self.staging, self.triangles.values_mut())
    }

    /// A plan with a border needs `border`.
    pub fn factorize(&mut self, border: Option<&mut Border<T>>) -> Result<Findings> {
        self.start_factorizing(border)?;
        self.triangles.factors().read_findings()
    }

    fn start_factorizing(&mut self, border: Option<&mut Border<T>>) -> Result<()> {
        self.triangles.factorize(&self.checker.matrix, border)?;
        let packed = Shape::packed(self.size, 1);
        let Some(b) = self.triangles.trial().map(|b| ColumnsArgument::new(b, packed)) else { return Ok(()) };
        let x = ColumnsArgument::new(DeviceBuffer::at_least(&mut self.x, &self.gpu, self.size)?, packed);
        let (measures, findings) = (self.checker.measures(), self.triangles.factors().findings());
        for step in 0..=TEST_SOLVE_STEPS {
            let idle = self.judge()?.idle(step);
            // SAFETY: b, x, the measures and the findings are this engine's own.
            unsafe {
                self.pass((Operation::Plain, Pass::checked(step)), [b, x], 1, idle)?;
                self.judge()?.trial::<T>(step, measures, findings)?;
            }
        }
        Ok(())
    }

    /// Queues a factorization and its entry in the ledger, where a pivot of at most `weak` raises a doubt.
    pub fn enqueue_factorization(&mut self, call: u64, weak: f64) -> Result<()> {
        self.start_factorizing(None)?;
        let findings = self.triangles.factors().findings();
        // SAFETY: the findings are this engine's own.
        unsafe { self.judge()?.factors(call, weak, findings) }
    }

    /// Queues a solve for checked views, its refinement and its entry in the ledger. It waits only for a host x.
    pub fn enqueue_solve(&mut self, rule: Rule, b: Columns<'_, T>, x: &mut ColumnsMut<'_, T>) -> Result<()> {
        let columns = self.land(b, x, true)?;
        let (measures, findings) = (self.checker.measures(), self.triangles.factors().findings());
        for step in 0..=rule.most_steps {
            let idle = self.judge()?.idle(step);
            // SAFETY: the views were checked against their buffers, which the driver frees only once they are idle.
            unsafe {
                self.pass((Operation::Plain, Pass::checked(step)), columns, b.shape.cols, idle)?;
                self.judge()?.solve((rule, step), columns[0], measures, findings)?;
            }
        }
        self.running = false;
        self.finish(x)
    }

    /// Waits, and gives the ledger, which starts again.
    pub fn take_ledger(&mut self) -> Result<Ledger> {
        self.judge()?.take()
    }

    fn judge(&mut self) -> Result<&mut Judge> {
        let judge = self.judge.take().map_or_else(|| Judge::new::<T>(&self.gpu), Ok)?;
        self.judge.insert(judge).ready()
    }

    /// The current values, slot by slot.
    pub fn values(&self) -> Result<Vec<T>> {
        self.triangles.values().to_vec()
    }

    /// The pivots in the order of elimination.
    pub fn pivots(&self) -> Result<Vec<T>> {
        self.triangles.pivots()
    }

    /// Copies out the scaling of the last factorization, unless it is Cholesky's.
    pub fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        let Some([rows, cols]) = self.triangles.scales() else { return Ok(()) };
        rows.read_at(0, &mut to.rows)?;
        cols.read_at(0, &mut to.cols)
    }

    /// One pass over checked views of as many columns as there are `measures`. An unchecked one is only queued,
    /// and a host x is written by `finish`.
    pub fn solve(
        &mut self,
        (operation, pass): (Operation, Pass),
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Maxima],
    ) -> Result<()> {
        let columns = self.land(b, x, pass != Pass::Refine)?;
        self.running = pass == Pass::Unchecked;
        // SAFETY: the views were checked against their buffers, which the driver frees only once they are idle.
        unsafe { self.pass((operation, pass), columns, measures.len(), Pointer::NULL) }?;
        if self.running { Ok(()) } else { self.checker.read(measures) }
    }

    /// Where b and x are on the device. A b from the host is there already unless it is `new`.
    fn land(&mut self, b: Columns<'_, T>, x: &ColumnsMut<'_, T>, new: bool) -> Result<[ColumnsArgument<T>; 2]> {
        let (packed, len) = (Shape::packed(self.size, b.shape.cols), self.size * b.shape.cols);
        let b = match b.data {
            Place::Device(buffer) => ColumnsArgument::new(buffer, b.shape),
            Place::Host(values) => {
                let landed = DeviceBuffer::at_least(&mut self.b, &self.gpu, len)?;
                if new {
                    self.staging.upload(values, b.shape, landed)?;
                }
                ColumnsArgument::new(landed, packed)
            }
        };
        let x = match &x.data {
            Place::Device(buffer) => ColumnsArgument::new(buffer, x.shape),
            Place::Host(_) => ColumnsArgument::new(DeviceBuffer::at_least(&mut self.x, &self.gpu, len)?, packed),
        };
        Ok([b, x])
    }

    /// Queues one pass, which does nothing if `idle` is set by then.
    ///
    /// # Safety
    /// The columns must be valid until the stream has run this, and `idle` must be null or the judge's.
    unsafe fn pass(
        &mut self,
        (operation, pass): (Operation, Pass),
        [b, x]: [ColumnsArgument<T>; 2],
        count: usize,
        idle: Pointer<Index>,
    ) -> Result<()> {
        let residual = DeviceBuffer::at_least(&mut self.residual, &self.gpu, self.size * count)?;
        let residual = ColumnsArgument::new(residual, Shape::packed(self.size, count));
        let (add, orientation, measures) = (pass == Pass::Refine, self.kind.orient(operation), self.checker.measures());
        let request = Request { b: if add { residual } else { b }, x, count, orientation, add, measures, idle };
        // SAFETY: the caller's promise, and the kernel is the one for this many columns.
        unsafe {
            let (system, kernel) = self.triangles.solve(request, operation)?;
            if pass == Pass::Unchecked { Ok(()) } else { self.checker.queue(system, kernel, [b, x, residual], count) }
        }
    }

    /// Delivers the x of the last pass.
    pub fn finish(&mut self, x: &mut ColumnsMut<'_, T>) -> Result<()> {
        match (&mut x.data, &self.x) {
            (Place::Host(values), Some(solution)) => self.staging.download(solution, values, x.shape),
            _ if self.running => self.gpu.stream.synchronize(),
            _ => Ok(()),
        }
    }

    /// The device memory held, the uploaded matrix included.
    pub fn bytes(&self) -> u64 {
        let columns = [&self.b, &self.x, &self.residual].into_iter().flatten().map(DeviceBuffer::bytes);
        self.triangles.bytes() + self.checker.bytes() + self.gather.bytes() + columns.sum::<u64>()
    }
}
