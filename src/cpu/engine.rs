//! Everything that one solver holds on the CPU.

use std::sync::Arc;

use super::scale::Scaled;
use super::solve::{Mapping, Sides, Vectors};
use super::{Delayed, Findings, Kind, Measures, Operation, Pass, cholesky, inspect, pivoted, residual};
use crate::Result;
use crate::device::Shape;
use crate::matrix::{Assembled, Element, Index, filled};
use crate::order::Scaling;
use crate::symbolic::Plan;

/// What an engine is built for.
#[derive(Clone)]
pub struct Setup {
    pub plan: Arc<Plan>,
    pub kind: Kind,
    /// `None` for Cholesky, whose result no scaling would change.
    pub scaling: Option<Arc<Scaling>>,
}

enum Factors<T> {
    /// In the places that the plan gives. Cholesky has no second arena and keeps its pivots' roots in the first.
    Planned { left: Vec<T>, right: Vec<T>, pivots: Vec<T> },
    /// By threshold pivoting, once there are any.
    Delayed(Option<Box<Delayed<T>>>),
}

/// A factorization in host memory.
pub struct Engine<T> {
    plan: Arc<Plan>,
    kind: Kind,
    matrix: Arc<Assembled<T>>,
    pub values: Vec<T>,
    scaled: Option<Scaled<T>>,
    factors: Factors<T>,
    vectors: Vectors<T>,
    residual: Vec<T>,
}

impl<T: Element> Engine<T> {
    /// An engine with these values, slot by slot. With `delayed` it pivots by a threshold instead of within tiles.
    pub fn new(setup: &Setup, matrix: &Arc<Assembled<T>>, values: &[T], delayed: bool) -> Result<Self> {
        let (Setup { plan, kind, scaling }, zeros) = (setup, |len| filled(T::default(), len));
        let factors = match kind {
            _ if delayed => Factors::Delayed(None),
            Kind::Cholesky => Factors::Planned { left: zeros(plan.arena)?, right: Vec::new(), pivots: Vec::new() },
            _ => Factors::Planned {
                left: zeros(plan.arena)?,
                right: zeros(pivoted::right_len(plan, *kind))?,
                pivots: zeros(plan.size())?,
            },
        };
        let mut own = zeros(values.len())?;
        own.copy_from_slice(values);
        Ok(Self {
            plan: plan.clone(),
            kind: *kind,
            matrix: matrix.clone(),
            values: own,
            scaled: scaling.as_ref().map(|base| Scaled::new(base, values.len())).transpose()?,
            factors,
            vectors: Vectors::new(plan, 0)?,
            residual: Vec::new(),
        })
    }

    /// Takes values in the caller's order.
    pub fn set_values(&mut self, given: &[T]) {
        self.matrix.gather_values(given, &mut self.values);
    }

    pub fn factorize(&mut self) -> Result<Findings> {
        let (plan, kind) = (&*self.plan, self.kind);
        let mut findings = inspect::inspect_values(plan, kind, &self.values);
        if findings.not_finite.is_some() || findings.not_symmetric.is_some() {
            return Ok(findings);
        }
        let values = self.scaled.as_mut().map_or(&self.values, |scaled| {
            scaled.update(&self.matrix.pattern, &self.values, kind);
            &scaled.values
        });
        match &mut self.factors {
            Factors::Planned { left, .. } if kind == Kind::Cholesky => {
                cholesky::factorize(plan, values, left);
                findings.inspect_roots(plan, values, cholesky::roots(plan, left));
            }
            Factors::Planned { left, right, pivots } => {
                pivoted::factorize(plan, kind, values, [left, right], pivots);
                findings.inspect_pivots(pivots);
            }
            Factors::Delayed(factors) => {
                *factors = None;
                let pivots = factors.insert(Box::new(Delayed::new(plan, values, kind)?)).pivots();
                findings.inspect_pivots(pivots);
                findings.breakdown = pivots.iter().position(|&pivot| pivot == T::default()).map(|at| at as Index);
            }
        }
        Ok(findings)
    }

    /// One pass over as many columns as there are `measures`.
    pub fn solve(
        &mut self,
        (operation, pass): (Operation, Pass),
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&mut [T], Shape),
        measures: &mut [Measures],
    ) -> Result<()> {
        let (plan, packed) = (&*self.plan, Shape::packed(b_shape.rows, b_shape.cols));
        if self.residual.len() < packed.rows * packed.cols {
            self.vectors = Vectors::new(plan, packed.cols)?;
            self.residual = filled(T::default(), packed.rows * packed.cols)?;
        }
        let (refine, orientation) = (pass == Pass::Refine, self.kind.orient(operation));
        let (from, from_shape) = if refine { (&self.residual[..], packed) } else { (b, b_shape) };
        let [inward, outward] = Mapping::pair(plan, self.scaled.as_ref().map(|scaled| &scaled.scaling), orientation);
        match &mut self.factors {
            Factors::Planned { left, right, .. } => {
                self.vectors.load(inward, from, from_shape);
                self.vectors.solve(plan, Sides::new(self.kind, left, right, orientation));
                self.vectors.store(outward, x, x_shape, refine);
            }
            Factors::Delayed(factors) => {
                for col in 0..packed.cols {
                    self.vectors.load(inward, from, from_shape.part(col..col + 1));
                    factors.iter_mut().for_each(|f| f.solve(self.vectors.only_column(plan), orientation.exchange));
                    self.vectors.store(outward, x, x_shape.part(col..col + 1), refine);
                }
            }
        }
        if pass != Pass::Unchecked {
            let system = residual::System::new(&self.matrix, &self.values, operation, inward.scale)?;
            for (col, measures) in measures.iter_mut().enumerate() {
                let (b, x) = (&b[b_shape.column(col)], &x[x_shape.column(col)]);
                *measures = system.measure(b, x, &mut self.residual[packed.column(col)]);
            }
        }
        Ok(())
    }

    /// The pivots in the order of elimination.
    pub fn pivots(&self) -> Vec<T> {
        match &self.factors {
            Factors::Planned { left, .. } if self.kind == Kind::Cholesky => {
                cholesky::roots(&self.plan, left).map(|root| T::from_complex((root * root).into())).collect()
            }
            Factors::Planned { pivots, .. } => pivots.clone(),
            Factors::Delayed(factors) => factors.iter().flat_map(|factors| factors.pivots()).copied().collect(),
        }
    }

    /// The scaling of the last factorization, unless it is Cholesky's.
    pub fn scaling(&self) -> Option<&Scaling> {
        self.scaled.as_ref().map(|scaled| &scaled.scaling)
    }

    /// The entries of factors whose structure the plan does not give.
    pub fn delayed_entries(&self) -> Option<u64> {
        if let Factors::Delayed(Some(factors)) = &self.factors { Some(factors.entries()) } else { None }
    }

    /// The memory held, without the plan, which solvers share.
    pub fn bytes(&self) -> u64 {
        let scaled = self.scaled.as_ref().map_or(0, |scaled| scaled.values.len());
        let bytes = |len: usize| (len * size_of::<T>()) as u64;
        bytes(self.values.len() + scaled + self.vectors.len() + self.residual.len())
            + match &self.factors {
                Factors::Planned { left, right, pivots } => bytes(left.len() + right.len() + pivots.len()),
                Factors::Delayed(factors) => factors.as_ref().map_or(0, |factors| factors.bytes()),
            }
    }
}
