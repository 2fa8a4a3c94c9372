//! The factors of the back end on fronts, and unchecked solves with them.

use std::sync::Arc;

use super::cholesky;
use super::pivot_tile::PivotRule;
use super::pivoted::{self, right_len};
use super::solve::{Mapping, Sides, Vectors};
use super::tiers::TieredFactors;
use crate::Result;
use crate::backend::{Border, Findings, PivotProduct, Setup};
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

    fn bytes(&self) -> u64;
}

/// Factors in the precision of the system.
pub struct FullPrecision<T> {
    plan: Arc<Plan>,
    kind: Kind,
    scaled: Option<Scaled<T>>,
    floor: PivotFloor,
    /// Whether each pivot is expected to be negative, if the matrix is quasi-definite.
    negative: Vec<bool>,
    /// Cholesky has only the first arena, whose diagonal holds the square roots of its pivots.
    left: Vec<T>,
    right: Vec<T>,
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
        let (right, pivots) = if *kind == Kind::Cholesky { (0, 0) } else { (right_len(plan, *kind), plan.size()) };
        let (slots, columns) = (slots + plan.torn().pow(2), plan.tiers.as_ref().map_or(0, Tiers::complement_columns));
        let scaled = scaling.as_ref().map(|base| Scaled::new(base, slots)).transpose()?;
        Ok(Self {
            plan: plan.clone(),
            kind: *kind,
            floor: setup.floor::<T>(),
            negative: setup.negative_pivots(),
            left: zeroed(plan.layout.arena)?,
            right: zeroed(right)?,
            pivots: zeroed(pivots)?,
            scaled: scaled.map(|scaled| scaled.with_singleton_weight(setup.singleton_weight())),
            vectors: Vectors::new(plan, columns)?,
            columns,
            monitor: monitor.clone(),
        })
    }
}

impl<T: Element> FrontFactors<T> for FullPrecision<T> {
    fn factorize(&mut self, pattern: &Pattern, values: &mut [T], border: Option<&mut Border<T>>) -> Result<Findings> {
        let (plan, kind, monitor) = (&*self.plan, self.kind, &self.monitor);
        let (values, scaling) = match &mut self.scaled {
            Some(scaled) => {
                scaled.update(pattern, values, kind);
                (&mut scaled.values[..], Some(&scaled.scaling))
            }
            None => (values, None),
        };
        let (left, right, pivots) = (&mut self.left[..], &mut self.right[..], &mut self.pivots[..]);
        let rule = PivotRule { kind, floor: self.floor, negative: &self.negative };
        border.iter().for_each(|border| border.couple(values, scaling));
        let untorn = 0..plan.tiers.as_ref().map_or(plan.levels.len(), |tiers| tiers.torn.levels.start);
        match kind {
            Kind::Cholesky => cholesky::factorize(plan, values, left, monitor),
            _ => pivoted::factorize(plan, untorn, rule, values, [left, right], pivots, monitor),
        }
        if let Some(tiers) = plan.tiers.as_ref().filter(|_| plan.torn() > 0) {
            let (given, complement) = values.split_at_mut(tiers.complement_at);
            let sides = Sides::new(kind, left, right, kind.orient(Operation::Plain));
            let factors = TieredFactors { plan, tiers, sides, values: given, adjoint: false, monitor };
            factors.complement(&mut self.vectors, complement)?;
            pivoted::factorize(plan, tiers.torn.levels.clone(), rule, values, [left, right], pivots, monitor);
        }
        if let Some(border) = border {
            border.uncouple(values);
            border.detach(plan, kind, [left, right], pivots);
        }
        monitor.check()?;
        Ok(match kind {
            Kind::Cholesky => Findings::of_roots(plan, values, cholesky::roots(plan, left)),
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
        let plan = &*self.plan;
        if self.columns < b_shape.cols {
            (self.vectors, self.columns) = (Vectors::new(plan, b_shape.cols)?, b_shape.cols);
        }
        let [inward, outward] = Mapping::pair(plan, self.scaled.as_ref().map(|scaled| &scaled.scaling), orientation);
        self.vectors.load(inward, b, b_shape, &self.monitor)?;
        let (sides, monitor) = (Sides::new(self.kind, &self.left, &self.right, orientation), &self.monitor);
        match plan.tiers.as_ref().zip(self.scaled.as_ref()) {
            Some((tiers, Scaled { values, .. })) => {
                TieredFactors { plan, tiers, sides, values, adjoint: orientation.exchange, monitor }
                    .solve(&mut self.vectors)?;
            }
            None => self.vectors.solve(plan, 0..plan.levels.len(), sides, monitor)?,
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

    fn bytes(&self) -> u64 {
        let scaled = self.scaled.as_ref().map_or(0, |scaled| scaled.values.len());
        bytes::<T>(self.left.len() + self.right.len() + self.pivots.len() + scaled + self.vectors.len())
    }
}
