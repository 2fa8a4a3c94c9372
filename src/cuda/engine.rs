//! Everything that one solver holds on a GPU.

use std::sync::Arc;

use super::Tuning;
use super::factors::Factors;
use super::programs::WIDE;
use super::residual::{Checker, ColumnsArgument};
use super::sweep::Sweep;
use super::tables::Tables;
use super::values::ValueGather;
use crate::Result;
use crate::cpu::{Findings, MOST_COLUMNS, Measures, Operation, Pass, Setup};
use crate::device::{Columns, ColumnsMut, DeviceBuffer, Gpu, Place, Shape, SparseMatrix, Staging};
use crate::matrix::Element;
use crate::order::Scaling;
use crate::symbolic::Plan;

/// Up to this many right-hand sides go one by one, side by side, instead of filling a wide group with zeros.
const NARROW_UP_TO: usize = 2;

/// Fields drop in the order written: whatever refers to memory goes before the memory. Each waits for the stream
/// first, and each keeps the context alive, so that goes last.
pub struct Engine<T> {
    /// For few right-hand sides and for many, made on first use.
    sweeps: [Option<Sweep<T>>; 2],
    factors: Factors,
    checker: Checker<T>,
    gather: Option<ValueGather<T>>,
    tables: Tables<T>,
    /// Packed columns, made on first use: b and x when the caller's are on the host, and the residual.
    b: Option<DeviceBuffer<T>>,
    x: Option<DeviceBuffer<T>>,
    residual: Option<DeviceBuffer<T>>,
    staging: Staging<T>,
    /// The last pass was only queued.
    running: bool,
    plan: Arc<Plan>,
    tuning: Tuning,
}

impl<T: Element> Engine<T> {
    /// An engine with these values, slot by slot, or else with the matrix's own.
    pub fn new(
        gpu: &Arc<Gpu>,
        setup: &Setup,
        matrix: &SparseMatrix<T>,
        values: Option<&[T]>,
        tuning: Tuning,
    ) -> Result<Self> {
        let (plan, host, checker) = (&setup.plan, matrix.host(), Checker::new(gpu, matrix)?);
        let mut tables = Tables::new(gpu, setup, matrix.entries())?;
        match values {
            Some(values) => tables.values.write(values)?,
            None => tables.values.copy_from(&checker.matrix.values)?,
        }
        Ok(Self {
            sweeps: [None, None],
            factors: Factors::new(plan, &tables, &tuning)?,
            checker,
            gather: ValueGather::new(gpu, host, setup.kind)?,
            tables,
            b: None,
            x: None,
            residual: None,
            staging: Staging::new(gpu, host.given.max(plan.size() * MOST_COLUMNS))?,
            running: false,
            plan: plan.clone(),
            tuning,
        })
    }

    /// Queues taking as many values as the matrix was given with, in the caller's order.
    pub fn set_values(&mut self, given: Place<&[T], &DeviceBuffer<T>>) -> Result<()> {
        let slots = &mut self.tables.values;
        match (&mut self.gather, given) {
            (Some(gather), _) => gather.run(given, &mut self.staging, slots),
            (None, Place::Host(values)) => self.staging.upload(values, Shape::packed(values.len(), 1), slots),
            (None, Place::Device(buffer)) => slots.copy_from(buffer),
        }
    }

    pub fn factorize(&mut self) -> Result<Findings> {
        if let Some(scaled) = &mut self.tables.scaled {
            scaled.update(&self.checker.matrix, &self.tables.values)?;
        }
        self.factors.factorize(&self.tables)
    }

    /// The current values, slot by slot.
    pub fn values(&self) -> Result<Vec<T>> {
        self.tables.values.to_vec()
    }

    /// The pivots in the order of elimination.
    pub fn pivots(&self) -> Result<Vec<T>> {
        self.tables.pivots.to_vec()
    }

    /// Copies out the scaling of the last factorization, unless it is Cholesky's.
    pub fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        let Some(scaled) = &self.tables.scaled else { return Ok(()) };
        scaled.scales[0].read_at(0, &mut to.rows)?;
        scaled.scales[1].read_at(0, &mut to.cols)
    }

    /// One pass over checked views of as many columns as there are `measures`. An unchecked one is only queued,
    /// and a host x is written by `finish`.
    pub fn solve(
        &mut self,
        (operation, pass): (Operation, Pass),
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Measures],
    ) -> Result<()> {
        let (gpu, count) = (self.tables.gpu(), measures.len());
        let (packed, len) = (Shape::packed(self.plan.size(), count), self.plan.size() * count);
        let width = if count <= NARROW_UP_TO { 1 } else { WIDE };
        let slot = &mut self.sweeps[usize::from(width > 1)];
        let sweep = match slot.take().filter(|sweep| sweep.capacity() >= count) {
            Some(sweep) => slot.insert(sweep),
            None => slot.insert(Sweep::new(&self.plan, &self.tables, &self.tuning, width, count.div_ceil(width))?),
        };
        let b = match b.data {
            Place::Device(buffer) => ColumnsArgument::new(buffer, b.shape),
            Place::Host(values) => {
                let landed = DeviceBuffer::at_least(&mut self.b, gpu, len)?;
                if pass != Pass::Refine {
                    self.staging.upload(values, b.shape, landed)?;
                }
                ColumnsArgument::new(landed, packed)
            }
        };
        let x = match &x.data {
            Place::Device(buffer) => ColumnsArgument::new(buffer, x.shape),
            Place::Host(_) => ColumnsArgument::new(DeviceBuffer::at_least(&mut self.x, gpu, len)?, packed),
        };
        let residual = ColumnsArgument::new(DeviceBuffer::at_least(&mut self.residual, gpu, len)?, packed);

        let (refine, orientation) = (pass == Pass::Refine, self.tables.kind.orient(operation));
        self.running = pass == Pass::Unchecked;
        // SAFETY: the views were checked against their buffers, which the driver frees only once they are idle.
        unsafe {
            sweep.run(
                &self.tables,
                [if refine { residual } else { b }, x],
                count,
                orientation,
                refine,
                self.checker.measures(),
            )?;
            match pass {
                Pass::Unchecked => Ok(()),
                _ => self.checker.measure((&self.tables, operation), sweep.measure(count), [b, x, residual], measures),
            }
        }
    }

    /// Delivers the x of the last pass.
    pub fn finish(&mut self, x: &mut ColumnsMut<'_, T>) -> Result<()> {
        match (&mut x.data, &self.x) {
            (Place::Host(values), Some(solution)) => self.staging.download(solution, values, x.shape),
            _ if self.running => self.tables.gpu().stream.synchronize(),
            _ => Ok(()),
        }
    }

    /// The device memory held, the uploaded matrix included.
    pub fn bytes(&self) -> u64 {
        let sweeps = self.sweeps.iter().flatten().map(Sweep::bytes);
        let columns = [&self.b, &self.x, &self.residual].into_iter().flatten().map(DeviceBuffer::bytes);
        let fixed = self.factors.bytes() + self.checker.bytes() + self.tables.bytes();
        fixed + sweeps.chain(columns).chain(self.gather.iter().map(ValueGather::bytes)).sum::<u64>()
    }
}
