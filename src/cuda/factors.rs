//! The factors of the back end on a GPU, and unchecked solves with them.

use std::sync::Arc;

use super::Tuning;
use super::check::residual::System;
use super::factor::border::DeviceBorder;
use super::factor::{graph::Factors, schedule::FactorSchedule};
use super::inverse::Inverse;
use super::programs::WIDE;
use super::solve::complement::Complement;
use super::solve::graph::{MappingArgument, Solve, TriangularSolve};
use super::solve::halves::Halves;
use super::tables::Tables;
use crate::Result;
use crate::backend::{Border, MOST_SUBSTITUTED, PivotProduct, Setup, Substitution};
use crate::device::{DeviceBuffer, DeviceMatrix, Gpu, bytes_of, get_or_insert};
use crate::matrix::Index;
use crate::numeric::{Element, Operation, allowed_asymmetry, rounding_asymmetry};
use crate::order::meanwhile;
use crate::symbolic::Plan;

/// Up to this many right-hand sides go one by one, side by side, instead of filling a wide group with zeros.
pub const NARROW_UP_TO: usize = 2;

/// The width of the groups that `count` right-hand sides go in.
fn width(count: usize) -> usize {
    if count <= NARROW_UP_TO { 1 } else { WIDE }
}

/// Which of the three recorded solves takes `count` right-hand sides, and the width of its groups.
pub fn solve_for(plan: &Plan, tuning: &Tuning, count: usize) -> (usize, usize) {
    let width = if plan.factor_entries.saturating_mul(count as u64) < tuning.narrow_entries { 1 } else { width(count) };
    (usize::from(count > NARROW_UP_TO) + usize::from(width > 1), width)
}

/// Factors, of whatever precision, for a system in `T`.
pub trait FrontFactors<T: Element>: Send + Sync {
    /// Queues a factorization and its inspection.
    fn factorize(&mut self, matrix: &DeviceMatrix<T>, border: Option<&mut Border<T>>) -> Result<()>;

    /// The recorded factorization, which holds the findings.
    fn graph(&mut self) -> &mut Factors;

    /// The factors themselves, if they are our own and in the precision of the system.
    fn full_precision(&self) -> Option<&FullPrecision<T>> {
        None
    }

    fn full_precision_mut(&mut self) -> Option<&mut FullPrecision<T>> {
        None
    }

    fn tables(&self) -> Option<&Tables<T>> {
        self.full_precision().map(|factors| &factors.tables)
    }

    /// The right-hand side of the test solve, if the factors are in single precision.
    fn test_vector(&self) -> Option<&DeviceBuffer<T>> {
        None
    }

    /// Queues a solve, and gives what [`Checker`](super::check::residual::Checker) needs for it.
    ///
    /// # Safety
    /// As for [`TriangularSolve::run`].
    unsafe fn solve(&mut self, request: Solve<T>, operation: Operation) -> Result<System<T>>;

    /// The scales of the rows and of the columns, if the factors are of a scaled matrix.
    fn scales(&self) -> Option<&[DeviceBuffer<f64>; 2]>;

    /// The product of the pivots, for the matrix in the plan's order and the caller's units. It waits.
    fn pivot_product(&mut self) -> Result<PivotProduct>;

    fn substitution(&mut self) -> Option<&mut dyn Substitution<T>> {
        None
    }

    /// The memory held, without the values that were lent.
    fn bytes(&self) -> u64;
}

/// Factors in the precision of the system. Fields drop in the order written: the graphs go before the tables.
pub struct FullPrecision<T> {
    /// The recorded solves for few right-hand sides, for many side by side, and for wide groups. Each is made on first
    /// use.
    solves: [Option<TriangularSolve<T>>; 3],
    /// The solves for the Schur complement of the torn unknowns, if there are any.
    complement: Option<Complement<T>>,
    /// The solves that look for null pivots. They are made on first use.
    halves: Option<Halves<T>>,
    /// The rows of the vectors that hold y, and the selected inversion. Each is made on first use.
    pub rows_of_y: Option<DeviceBuffer<Index>>,
    pub inverse: Option<Inverse<T>>,
    pub factors: Factors,
    border: Option<DeviceBorder>,
    pub tables: Tables<T>,
    plan: Arc<Plan>,
    pub tuning: Tuning,
}

impl<T: Element> FullPrecision<T> {
    /// Factors of the values, slot by slot, that each factorization finds in `values`.
    pub fn new(gpu: &Arc<Gpu>, setup: &Setup, values: DeviceBuffer<T>, tuning: Tuning) -> Result<Self> {
        let schedule = || {
            FactorSchedule::for_this_machine::<T>(&tuning.on(gpu, T::PRECISION), |tuning| {
                FactorSchedule::new(&setup.plan, setup.kind, tuning, size_of::<T>())
            })
        };
        let (tables, schedule) = meanwhile(setup.plan.rows.len(), || Tables::new(gpu, setup, values), schedule);
        Self::on_tables(tables?, &schedule, setup, tuning)
    }

    /// The same factors, frozen, for other values of which they are the factors too. The result cannot factorize.
    pub fn fork(&self, setup: &Setup, values: DeviceBuffer<T>) -> Result<Self> {
        Self::on_tables(self.tables.fork(&self.plan, values)?, &FactorSchedule::default(), setup, self.tuning)
    }

    fn on_tables(tables: Tables<T>, schedule: &FactorSchedule, setup: &Setup, tuning: Tuning) -> Result<Self> {
        let factors = Factors::new(&setup.plan, schedule, &tables, &tuning, &setup.monitor)?;
        let complement = (setup.plan.torn() > 0).then(|| Complement::new(&setup.plan, &tables, &tuning)).transpose()?;
        Ok(Self {
            solves: [None, None, None],
            complement,
            halves: None,
            rows_of_y: None,
            inverse: None,
            factors,
            border: None,
            tables,
            plan: setup.plan.clone(),
            tuning,
        })
    }

    /// Queues factorizing the scaled values. With torn unknowns the graph runs twice, since their front is made from
    /// the factors of the others. Those are thin, so a graph for that front alone would save little.
    pub fn run(&self) -> Result<()> {
        if let Some(complement) = &self.complement {
            self.factors.run(&self.tables)?;
            complement.run(&self.tables)?;
        }
        self.factors.run(&self.tables)
    }

    /// The solve that takes `count` columns, which is made unless that is done.
    pub fn solve_of(&mut self, count: usize) -> Result<(&mut TriangularSolve<T>, &Tables<T>)> {
        let (slot, width) = solve_for(&self.plan, &self.tuning, count);
        self.solves[slot].take_if(|solve| solve.capacity() < count);
        let make = || TriangularSolve::new(&self.plan, &self.tables, &self.tuning, width, count.div_ceil(width));
        Ok((get_or_insert(&mut self.solves[slot], make)?, &self.tables))
    }

    /// Narrow solves for up to this many columns.
    pub fn halves(&mut self, columns: usize) -> Result<(&mut Halves<T>, &Tables<T>)> {
        self.halves.take_if(|halves| halves.solve.capacity() < columns);
        let make = || Halves::new(&self.plan, &self.tables, &self.tuning, columns);
        Ok((get_or_insert(&mut self.halves, make)?, &self.tables))
    }

    /// Queues scaling the values, which have the pattern of `matrix`.
    pub fn scale<M>(&mut self, matrix: &DeviceMatrix<M>) -> Result<()> {
        self.tables.scaled.iter_mut().try_for_each(|scaled| scaled.update(matrix, &self.tables.values))
    }
}

impl<T: Element> FrontFactors<T> for FullPrecision<T> {
    fn factorize(&mut self, matrix: &DeviceMatrix<T>, border: Option<&mut Border<T>>) -> Result<()> {
        self.factors.clear_findings()?;
        self.scale(matrix)?;
        if let Some(border) = border.filter(|_| self.plan.border > 0) {
            let device = get_or_insert(&mut self.border, || DeviceBorder::new(&self.plan, &self.tables, border))?;
            device.factorize(&self.tables, border, || self.factors.run(&self.tables))?;
        } else {
            self.run()?;
        }
        self.factors.inspect(&self.tables, [rounding_asymmetry::<T>(), allowed_asymmetry::<T>()])
    }

    fn graph(&mut self) -> &mut Factors {
        &mut self.factors
    }

    fn full_precision(&self) -> Option<&Self> {
        Some(self)
    }

    fn full_precision_mut(&mut self) -> Option<&mut Self> {
        Some(self)
    }

    unsafe fn solve(&mut self, request: Solve<T>, operation: Operation) -> Result<System<T>> {
        let Solve { count, idle, .. } = request;
        let (solve, tables) = self.solve_of(count)?;
        // SAFETY: the caller promises valid columns.
        unsafe { solve.run(tables, request) }?;
        let row_scale = MappingArgument::pair(tables, tables.kind.orient(operation))[0].scale;
        Ok(System { values: tables.values.pointer(), row_scale, operation, idle, scratch: solve.scratch() })
    }

    fn scales(&self) -> Option<&[DeviceBuffer<f64>; 2]> {
        self.tables.scaled.as_ref().map(|scaled| &scaled.scales)
    }

    fn pivot_product(&mut self) -> Result<PivotProduct> {
        self.factors.pivot_product(&self.tables)
    }

    fn substitution(&mut self) -> Option<&mut dyn Substitution<T>> {
        Some(self)
    }

    fn bytes(&self) -> u64 {
        let solves: u64 = self.solves.iter().flatten().map(TriangularSolve::bytes).sum();
        let complement = self.complement.as_ref().map_or(0, Complement::bytes);
        self.factors.bytes()
            + self.tables.bytes()
            + solves
            + complement
            + self.halves.as_ref().map_or(0, Halves::bytes)
            + bytes_of(&self.rows_of_y)
            + self.inverse.as_ref().map_or(0, Inverse::bytes)
            + self.border.as_ref().map_or(0, DeviceBorder::bytes)
    }
}

impl<T: Element> Substitution<T> for FullPrecision<T> {
    fn pivots(&self) -> Result<Vec<T>> {
        self.tables.pivots.to_vec()
    }

    fn forward(&mut self, b: &[T]) -> Result<Vec<T>> {
        self.halves(MOST_SUBSTITUTED).and_then(|(halves, tables)| halves.forward(tables, b))
    }

    fn backward(&mut self, pivots: &[Index]) -> Result<Vec<T>> {
        self.halves(MOST_SUBSTITUTED).and_then(|(halves, tables)| halves.backward(tables, pivots))
    }
}
