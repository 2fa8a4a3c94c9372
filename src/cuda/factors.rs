//! The factors that an engine holds, and solves with them that nothing checks.

use std::sync::Arc;

use super::Tuning;
use super::check::residual::{ColumnsArgument, System};
use super::factor::border::DeviceBorder;
use super::factor::graph::Factors;
use super::programs::WIDE;
use super::solve::graph::Sweep;
use super::tables::Tables;
use crate::Result;
use crate::backend::{Border, Setup};
use crate::device::{DeviceBuffer, DeviceMatrix, Gpu, Kernel, Pointer};
use crate::matrix::Index;
use crate::numeric::{Element, Operation, Orientation, allowed_asymmetry, rounding_asymmetry};
use crate::symbolic::Plan;

/// Up to this many right-hand sides go one by one, side by side, instead of filling a wide group with zeros.
const NARROW_UP_TO: usize = 2;

/// The width of the groups that `count` right-hand sides go in.
pub fn width(count: usize) -> usize {
    if count <= NARROW_UP_TO { 1 } else { WIDE }
}

/// Which of the three sweeps takes `count` right-hand sides, and its width.
pub fn sweep_for(plan: &Plan, tuning: &Tuning, count: usize) -> (usize, usize) {
    let width = if plan.factor_entries.saturating_mul(count as u64) < tuning.narrow_entries { 1 } else { width(count) };
    (usize::from(count > NARROW_UP_TO) + usize::from(width > 1), width)
}

/// x = A \ b, or x += A \ b, for `count` columns. It clears their measures and sets ‖x‖.
#[derive(Clone, Copy)]
pub struct Request<T> {
    pub b: ColumnsArgument<T>,
    pub x: ColumnsArgument<T>,
    pub count: usize,
    pub orientation: Orientation,
    pub add: bool,
    pub measures: Pointer<u32>,
    /// Null, or the one flag that makes the kernels return at once.
    pub idle: Pointer<Index>,
}

/// Factors, of whatever precision, for a system in `T`.
pub trait Triangles<T>: Send + Sync {
    /// The system's values, slot by slot.
    fn values(&self) -> &DeviceBuffer<T>;

    fn values_mut(&mut self) -> &mut DeviceBuffer<T>;

    /// Queues a factorization and its inspection. With a border it waits.
    fn factorize(&mut self, matrix: &DeviceMatrix<T>, border: Option<&mut Border<T>>) -> Result<()>;

    fn factors(&mut self) -> &mut Factors;

    /// The right-hand side that tries factors in single precision.
    fn trial(&self) -> Option<&DeviceBuffer<T>> {
        None
    }

    /// Queues a solve, and gives what [`Checker`](super::residual::Checker) needs for it.
    ///
    /// # Safety
    /// As for [`Sweep::run_unless`].
    unsafe fn solve(&mut self, request: Request<T>, operation: Operation) -> Result<(System<T>, (&Kernel, usize))>;

    /// The scales of the rows and of the columns, unless the factors are Cholesky's.
    fn scales(&self) -> Option<&[DeviceBuffer<f64>; 2]>;

    /// The pivots in the order of elimination.
    fn pivots(&self) -> Result<Vec<T>>;

    fn bytes(&self) -> u64;
}

/// Factors in the precision of the system. Fields drop in the order written: the graphs go before the tables.
pub struct Exact<T> {
    /// For few right-hand sides, for many side by side and for wide groups, made on first use.
    sweeps: [Option<Sweep<T>>; 3],
    pub factors: Factors,
    border: Option<DeviceBorder<T>>,
    pub tables: Tables<T>,
    plan: Arc<Plan>,
    tuning: Tuning,
}

impl<T: Element> Exact<T> {
    pub fn new(gpu: &Arc<Gpu>, setup: &Setup, slots: usize, tuning: Tuning) -> Result<Self> {
        let tables = Tables::new(gpu, setup, DeviceBuffer::new(gpu, slots)?)?;
        let factors = Factors::new(&setup.plan, &tables, &tuning, &setup.monitor)?;
        Ok(Self { sweeps: [None, None, None], factors, border: None, tables, plan: setup.plan.clone(), tuning })
    }

    /// Queues scaling the values, which have the pattern of `matrix`.
    pub fn scale<M>(&mut self, matrix: &DeviceMatrix<M>) -> Result<()> {
        self.tables.scaled.iter_mut().try_for_each(|scaled| scaled.update(matrix, &self.tables.values))
    }
}

impl<T: Element> Triangles<T> for Exact<T> {
    fn values(&self) -> &DeviceBuffer<T> {
        &self.tables.values
    }

    fn values_mut(&mut self) -> &mut DeviceBuffer<T> {
        &mut self.tables.values
    }

    fn factorize(&mut self, matrix: &DeviceMatrix<T>, border: Option<&mut Border<T>>) -> Result<()> {
        self.factors.clear_findings()?;
        self.scale(matrix)?;
        if let Some(border) = border.filter(|_| self.plan.border > 0) {
            let device = self.border.take().map_or_else(|| DeviceBorder::new(&self.plan, &self.tables, border), Ok)?;
            self.border.insert(device).factorize(&self.tables, border, || self.factors.run(&self.tables))?;
        } else {
            self.factors.run(&self.tables)?;
        }
        self.factors.inspect(&self.tables, [rounding_asymmetry::<T>(), allowed_asymmetry::<T>()])
    }

    fn factors(&mut self) -> &mut Factors {
        &mut self.factors
    }

    unsafe fn solve(&mut self, request: Request<T>, operation: Operation) -> Result<(System<T>, (&Kernel, usize))> {
        let Request { b, x, count, orientation, add, measures, idle } = request;
        let (slot, width) = sweep_for(&self.plan, &self.tuning, count);
        let (tables, slot) = (&self.tables, &mut self.sweeps[slot]);
        let sweep = match slot.take().filter(|sweep| sweep.capacity() >= count) {
            Some(sweep) => slot.insert(sweep),
            None => slot.insert(Sweep::new(&self.plan, tables, &self.tuning, width, count.div_ceil(width))?),
        };
        // SAFETY: the caller's promise.
        unsafe { sweep.run_unless(tables, [b, x], count, orientation, add, [measures, idle]) }?;
        Ok((System { idle, ..(tables, operation).into() }, sweep.measure(count)))
    }

    fn scales(&self) -> Option<&[DeviceBuffer<f64>; 2]> {
        self.tables.scaled.as_ref().map(|scaled| &scaled.scales)
    }

    fn pivots(&self) -> Result<Vec<T>> {
        self.tables.pivots.to_vec()
    }

    fn bytes(&self) -> u64 {
        let made = self.sweeps.iter().flatten().map(Sweep::bytes).chain(self.border.iter().map(DeviceBorder::bytes));
        self.factors.bytes() + self.tables.bytes() + made.sum::<u64>()
    }
}
