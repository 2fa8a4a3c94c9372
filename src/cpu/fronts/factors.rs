//! The factors of the back end on fronts, and unchecked solves with them.

use std::sync::Arc;

use super::cholesky;
use super::pivot_tile::PivotRule;
use super::pivoted::{self, right_len};
use super::reorder::{Mapping, Positions};
use super::schedule::TaskSchedule;
use super::solve::Vectors;
use super::tiers::TieredFactors;
use super::triangular_solve::Sides;
use crate::Result;
use crate::backend::{Border, Findings, HostPanels, PivotProduct, Setup};
use crate::cpu::scale::Scaled;
use crate::device::Shape;
use crate::matrix::{Pattern, bytes, zeroed};
use crate::numeric::{Element, Kind, Operation, Orientation, PivotFloor};
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::symbolic::{Plan, Tiers};

/// Factors, of whatever precision, for a system in `T`.
pub trait FrontFactors<T>: Send + Sync {
    /// Factorizes finite values, slot by slot, which are unchanged when it returns, and says what the pivots show.
    fn factorize(&mut self, pattern: &Pattern, values: &mut [T], border: Option<&mut Border<T>>) -> Result<Findings>;

    /// x = A \ b, or x += A \ b.
    fn solve(&mut self, orientation: Orientation, b: (&[T], Shape), x: (&mut [T], Shape), add: bool) -> Result<()>;

    /// The product of the pivots, for the matrix in the plan's order and the caller's units.
    fn pivot_product(&self) -> PivotProduct;

    /// The scaling of the last factorization, if it scaled the matrix.
    fn scaling(&self) -> Option<&Scaling>;

    /// The factors themselves, if they are in the precision of the system.
    fn full_precision(&self) -> Option<&FullPrecision<T>> {
        None
    }

    fn full_precision_mut(&mut self) -> Option<&mut FullPrecision<T>> {
        None
    }

    fn schedule(&self) -> &TaskSchedule;

    fn bytes(&self) -> u64;
}

/// What a solve works with.
type Prepared<'a, T> = (&'a mut Vectors<T>, &'a TaskSchedule, Sides<'a, T>, [Mapping<'a>; 2]);

/// Factors in the precision of the system.
pub struct FullPrecision<T> {
    plan: Arc<Plan>,
    schedule: TaskSchedule,
    positions: Positions,
    kind: Kind,
    scaled: Option<Scaled<T>>,
    floor: PivotFloor,
    /// Whether each pivot is expected to be negative, if the matrix is quasi-definite.
    negative: Vec<bool>,
    /// Only LU has the second arena. For Cholesky, the diagonal of the first holds the square roots of the pivots. Other
    /// back ends may share the arenas, so a factorization then takes new ones.
    left: Arc<Vec<T>>,
    right: Arc<Vec<T>>,
    pivots: Vec<T>,
    vectors: Vectors<T>,
    /// The most columns that the vectors hold.
    columns: usize,
    monitor: Monitor,
}

impl<T: Element> FullPrecision<T> {
    /// Factors for a matrix with this many slots.
    pub fn new(setup: &Setup, slots: usize) -> Result<Self> {
        let Setup { plan, kind, scaling, monitor, .. } = setup;
        let pivots = if *kind == Kind::Cholesky { 0 } else { plan.size() };
        let (slots, columns) = (slots + plan.torn().pow(2), plan.tiers.as_ref().map_or(0, Tiers::complement_columns));
        let scaled = scaling.as_ref().map(|base| Scaled::new(base, slots)).transpose()?;
        Ok(Self {
            plan: plan.clone(),
            schedule: TaskSchedule::new(plan)?,
            positions: Positions::new(plan)?,
            kind: *kind,
            floor: setup.floor::<T>(),
            negative: setup.negative_pivots(),
            left: zeroed(plan.layout.arena)?.into(),
            right: zeroed(right_len(plan, *kind))?.into(),
            pivots: zeroed(pivots)?,
            scaled: scaled.map(|scaled| scaled.with_singleton_weight(setup.singleton_weight())),
            vectors: Vectors::new(plan, columns)?,
            columns,
            monitor: monitor.clone(),
        })
    }

    /// The factors of the matrix, or of its adjoint.
    pub fn sides(&self, orientation: Orientation) -> Sides<'_, T> {
        Sides::new(self.kind, [&self.left, &self.right], &self.pivots, orientation)
    }

    /// Vectors for this many columns, with the schedule, the factors and the mappings for b and for x.
    pub fn prepare(&mut self, orientation: Orientation, columns: usize) -> Result<Prepared<'_, T>> {
        self.reserve(columns)?;
        let mappings =
            Mapping::pair(&self.plan, &self.positions, self.scaled.as_ref().map(|scaled| &scaled.scaling), orientation);
        Ok((
            &mut self.vectors,
            &self.schedule,
            Sides::new(self.kind, [&self.left, &self.right], &self.pivots, orientation),
            mappings,
        ))
    }

    fn reserve(&mut self, columns: usize) -> Result<()> {
        if self.columns < columns {
            (self.vectors, self.columns) = (Vectors::new(&self.plan, columns)?, columns);
        }
        Ok(())
    }

    /// The factors, whose arenas are shared and not copied.
    pub fn read(&self) -> HostPanels<T> {
        let (left, right, pivots) = (self.left.clone(), self.right.clone(), self.pivots.clone());
        HostPanels { left, right, pivots, scaling: self.scaling().cloned() }
    }

    pub fn write(&mut self, panels: HostPanels<T>) -> Result<()> {
        self.right = if self.kind == Kind::Lu { panels.right } else { Arc::default() };
        (self.left, self.pivots) = (panels.left, panels.pivots);
        self.scaled.iter_mut().zip(panels.scaling).for_each(|(scaled, scaling)| scaled.scaling = scaling);
        Ok(())
    }
}

/// An arena of this length that no other back end has. It is the one given, if that will do.
fn unshared<T: Element>(arena: &mut Arc<Vec<T>>, len: usize) -> Result<&mut [T]> {
    if Arc::get_mut(arena).is_none_or(|own| own.len() != len) {
        *arena = zeroed(len)?.into();
    }
    Ok(Arc::get_mut(arena).expect("the arena has one owner"))
}

impl<T: Element> FrontFactors<T> for FullPrecision<T> {
    fn factorize(&mut self, pattern: &Pattern, values: &mut [T], border: Option<&mut Border<T>>) -> Result<Findings> {
        let (plan, schedule, kind, monitor) = (&*self.plan, &self.schedule, self.kind, &self.monitor);
        let (values, scaling) = match &mut self.scaled {
            Some(scaled) => {
                scaled.update(pattern, values, kind);
                (&mut scaled.values[..], Some(&scaled.scaling))
            }
            None => (values, None),
        };
        let (left, pivots) = (unshared(&mut self.left, plan.layout.arena)?, &mut self.pivots[..]);
        let right = unshared(&mut self.right, right_len(plan, kind))?;
        let rule = PivotRule { kind, floor: self.floor, negative: &self.negative };
        border.iter().try_for_each(|border| border.couple(values, scaling))?;
        let untorn = 0..plan.tiers.as_ref().map_or(plan.levels.len(), |tiers| tiers.torn.levels.start);
        let factorized = match kind {
            Kind::Cholesky => cholesky::factorize((plan, schedule), untorn, values, left, monitor),
            _ => pivoted::factorize((plan, schedule), untorn, rule, values, [left, right], pivots, monitor),
        };
        border.iter().for_each(|border| border.uncouple(values));
        factorized?;
        if let Some(tiers) = plan.tiers.as_ref().filter(|_| plan.torn() > 0) {
            let (given, complement) = values.split_at_mut(tiers.complement_at);
            let sides = Sides::new(kind, [left, right], pivots, kind.orient(Operation::Plain));
            let factors = TieredFactors { plan, schedule, tiers, sides, values: given, adjoint: false, monitor };
            factors.complement(&mut self.vectors, complement)?;
            pivoted::factorize(
                (plan, schedule),
                tiers.torn.levels.clone(),
                rule,
                values,
                [left, right],
                pivots,
                monitor,
            )?;
        }
        if let Some(border) = border {
            border.detach(plan, kind, [left, right], pivots)?;
        }
        monitor.check()?;
        Ok(match kind {
            Kind::Cholesky => Findings::of_cholesky(plan, values, left),
            _ => Findings::of_pivots(pivots, rule.floor.tiny),
        })
    }

    fn solve(
        &mut self,
        orientation: Orientation,
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&mut [T], Shape),
        add: bool,
    ) -> Result<()> {
        self.reserve(b_shape.cols)?;
        let (plan, schedule) = (&*self.plan, &self.schedule);
        let [inward, outward] =
            Mapping::pair(plan, &self.positions, self.scaled.as_ref().map(|scaled| &scaled.scaling), orientation);
        self.vectors.load(inward, b, b_shape, &self.monitor)?;
        let (sides, monitor) =
            (Sides::new(self.kind, [&self.left, &self.right], &self.pivots, orientation), &self.monitor);
        match plan.tiers.as_ref().zip(self.scaled.as_ref()) {
            Some((tiers, Scaled { values, .. })) => {
                TieredFactors { plan, schedule, tiers, sides, values, adjoint: orientation.exchange, monitor }
                    .solve(&mut self.vectors)?;
            }
            None => self.vectors.solve((plan, schedule), 0..plan.levels.len(), sides, monitor)?,
        }
        self.vectors.store(outward, x, x_shape, add, &self.monitor)
    }

    fn pivot_product(&self) -> PivotProduct {
        if self.kind == Kind::Cholesky {
            return PivotProduct::of(cholesky::roots(&self.plan, &self.left).map(|root| (root * root).into()));
        }
        let product = PivotProduct::of(self.pivots.iter().map(|&pivot| self.floor.usable(pivot)));
        self.scaled.as_ref().map_or(product, |scaled| product.unscaled(&scaled.scaling))
    }

    fn scaling(&self) -> Option<&Scaling> {
        self.scaled.as_ref().map(|scaled| &scaled.scaling)
    }

    fn full_precision(&self) -> Option<&Self> {
        Some(self)
    }

    fn full_precision_mut(&mut self) -> Option<&mut Self> {
        Some(self)
    }

    fn schedule(&self) -> &TaskSchedule {
        &self.schedule
    }

    fn bytes(&self) -> u64 {
        let scaled = self.scaled.as_ref().map_or(0, |scaled| scaled.values.len());
        bytes::<T>(self.left.len() + self.right.len() + self.pivots.len() + scaled + self.vectors.len())
            + self.schedule.bytes()
            + self.positions.bytes()
    }
}
