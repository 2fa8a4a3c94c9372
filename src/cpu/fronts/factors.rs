//! The factors of the back end on fronts, and unchecked solves with them.

use std::sync::Arc;

use super::cholesky;
use super::pivoted::{self, right_len};
use super::solve::{Mapping, Sides, Vectors};
use crate::Result;
use crate::backend::{Border, Findings, Setup};
use crate::cpu::delayed::Delayed;
use crate::cpu::scale::Scaled;
use crate::device::Shape;
use crate::matrix::{Index, Pattern, bytes, zeroed};
use crate::numeric::{Element, Kind, Orientation};
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::symbolic::Plan;

/// Factors, of whatever precision, for a system in `T`.
pub trait FrontFactors<T>: Send + Sync {
    /// Factorizes finite values, slot by slot, which are unchanged when it returns, and says what the pivots show.
    fn factorize(&mut self, pattern: &Pattern, values: &mut [T], border: Option<&mut Border<T>>) -> Result<Findings>;

    /// x = A \ b, or x += A \ b.
    fn solve(&mut self, orientation: Orientation, b: (&[T], Shape), x: (&mut [T], Shape), add: bool) -> Result<()>;

    /// The pivots in the order of elimination.
    fn pivots(&self) -> Vec<T>;

    /// The scaling of the last factorization, unless it is Cholesky's.
    fn scaling(&self) -> Option<&Scaling>;

    /// The number of entries, if delayed pivots have made it differ from the plan's.
    fn delayed_entries(&self) -> Option<u64> {
        None
    }

    fn bytes(&self) -> u64;
}

enum Factors<T> {
    /// Factors in the places that the plan gives. Cholesky has only the first arena, whose diagonal holds the square
    /// roots of its pivots.
    Planned { left: Vec<T>, right: Vec<T>, pivots: Vec<T> },
    /// Factors from threshold pivoting, which are allocated by each factorization.
    Delayed(Option<Box<Delayed<T>>>),
}

/// Factors in the precision of the system.
pub struct FullPrecision<T> {
    plan: Arc<Plan>,
    kind: Kind,
    scaled: Option<Scaled<T>>,
    factors: Factors<T>,
    vectors: Vectors<T>,
    /// The most columns that the vectors hold.
    columns: usize,
    monitor: Monitor,
}

impl<T: Element> FullPrecision<T> {
    /// Factors for a matrix with this many slots. With `delayed` they pivot by a threshold instead of within tiles.
    pub fn new(setup: &Setup, slots: usize, delayed: bool) -> Result<Self> {
        let Setup { plan, kind, scaling, monitor } = setup;
        let factors = if delayed {
            Factors::Delayed(None)
        } else {
            let (right, pivots) = if *kind == Kind::Cholesky { (0, 0) } else { (right_len(plan, *kind), plan.size()) };
            Factors::Planned { left: zeroed(plan.layout.arena)?, right: zeroed(right)?, pivots: zeroed(pivots)? }
        };
        let scaled = scaling.as_ref().map(|base| Scaled::new(base, slots)).transpose()?;
        let vectors = Vectors::new(plan, 0)?;
        Ok(Self { plan: plan.clone(), kind: *kind, scaled, factors, vectors, columns: 0, monitor: monitor.clone() })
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
        match &mut self.factors {
            Factors::Planned { left, right, pivots } => {
                border.iter().for_each(|border| border.couple(values, scaling));
                match kind {
                    Kind::Cholesky => cholesky::factorize(plan, values, left, monitor),
                    _ => pivoted::factorize(plan, kind, values, [left, right], pivots, monitor),
                }
                if let Some(border) = border {
                    border.uncouple(values);
                    border.detach(plan, kind, [left, right], pivots);
                }
                monitor.check()?;
                Ok(match kind {
                    Kind::Cholesky => Findings::of_roots(plan, values, cholesky::roots(plan, left)),
                    _ => Findings::of_pivots(pivots),
                })
            }
            Factors::Delayed(factors) => {
                *factors = None;
                let pivots = factors.insert(Box::new(Delayed::new(plan, values, kind, monitor)?)).pivots();
                let breakdown = pivots.iter().position(|&pivot| pivot == T::default()).map(|at| at as Index);
                Ok(Findings { breakdown, ..Findings::of_pivots(pivots) })
            }
        }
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
        match &mut self.factors {
            Factors::Planned { left, right, .. } => {
                self.vectors.load(inward, b, b_shape, &self.monitor)?;
                self.vectors.solve(plan, Sides::new(self.kind, left, right, orientation), &self.monitor)?;
                self.vectors.store(outward, x, x_shape, add, &self.monitor)?;
            }
            Factors::Delayed(factors) => {
                for col in 0..b_shape.cols {
                    self.vectors.load(inward, b, b_shape.part(col..col + 1), &self.monitor)?;
                    factors.iter_mut().for_each(|f| f.solve(self.vectors.only_column(plan), orientation.exchange));
                    self.vectors.store(outward, x, x_shape.part(col..col + 1), add, &self.monitor)?;
                }
            }
        }
        Ok(())
    }

    fn pivots(&self) -> Vec<T> {
        match &self.factors {
            Factors::Planned { left, .. } if self.kind == Kind::Cholesky => {
                cholesky::roots(&self.plan, left).map(|root| T::from_complex((root * root).into())).collect()
            }
            Factors::Planned { pivots, .. } => pivots.clone(),
            Factors::Delayed(factors) => factors.iter().flat_map(|factors| factors.pivots()).copied().collect(),
        }
    }

    fn scaling(&self) -> Option<&Scaling> {
        self.scaled.as_ref().map(|scaled| &scaled.scaling)
    }

    fn delayed_entries(&self) -> Option<u64> {
        if let Factors::Delayed(Some(factors)) = &self.factors { Some(factors.entries()) } else { None }
    }

    fn bytes(&self) -> u64 {
        let scaled = self.scaled.as_ref().map_or(0, |scaled| scaled.values.len());
        let factors = match &self.factors {
            Factors::Planned { left, right, pivots } => bytes::<T>(left.len() + right.len() + pivots.len()),
            Factors::Delayed(factors) => factors.as_ref().map_or(0, |factors| factors.bytes()),
        };
        factors + bytes::<T>(scaled + self.vectors.len())
    }
}
