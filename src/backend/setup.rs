//! What a multifrontal back end is built from.

use std::sync::Arc;

use super::{Pivoting, Properties};
use crate::Result;
use crate::device::Device;
use crate::matrix::Index;
use crate::numeric::{Element, Kind, PivotFloor};
use crate::order::{Scaling, is_odd, positions, tabulate};
use crate::progress::{Monitor, Phase};
use crate::symbolic::Plan;

/// LU scales a row with one nonzero, such as a Dirichlet condition, by this much more than the others. The entry is then
/// the pivot of its column, so no rounding from other rows reaches its unknown, and a zero in b gives an exact zero. The
/// factor is an estimate of how much the rest of the column may grow.
const SINGLETON_WEIGHT: f64 = 16.0;

/// What the caller expects of the pivots of a quasi-definite matrix.
#[derive(Debug)]
pub struct Signs {
    /// The sign of each unknown's pivot, 1 or −1.
    pub expected: Vec<i8>,
    /// The size of a pivot that replaces a wrong or tiny one.
    pub regularization: f64,
}

/// The plan, kind and scaling of a Cholesky, LDL or LU factorization on fronts.
#[derive(Clone)]
pub struct Setup {
    pub plan: Arc<Plan>,
    pub kind: Kind,
    /// `None` if there is no search for pivots, since no scaling would then change the result.
    pub scaling: Option<Arc<Scaling>>,
    /// They are given for a quasi-definite matrix, whose kind is `Hermitian`.
    pub signs: Option<Arc<Signs>>,
    pub monitor: Monitor,
}

impl Setup {
    /// The properties of factors that follow the plan.
    pub fn properties(&self, device: Device, single_precision: bool) -> Properties {
        let pivoting = match (self.kind, &self.signs) {
            (Kind::Cholesky, _) => Pivoting::None,
            (_, Some(_)) => Pivoting::Signed,
            (_, None) => Pivoting::InTiles,
        };
        Properties { kind: self.kind, pivoting, single_precision, device }
    }

    /// The entries of L and, for LU, of U, with the diagonal once.
    pub fn factor_entries(&self) -> u64 {
        self.kind.factor_entries(self.plan.factor_entries, self.plan.size())
    }

    /// Runs a factorization between the callback's reports of its start and its end.
    pub fn monitored<R>(&self, factorize: impl FnOnce() -> Result<R>) -> Result<R> {
        self.monitor.start(Phase::Factorizing, self.plan.flops * self.kind.sides() as f64)?;
        let result = factorize()?;
        Ok(self.monitor.finish(Phase::Factorizing).map(|()| result)?)
    }

    /// What becomes of small pivots in factors that follow the plan and have elements of type `T`.
    pub fn floor<T: Element>(&self) -> PivotFloor {
        match (self.kind, &self.signs) {
            (Kind::Cholesky, _) => PivotFloor::NONE,
            (_, Some(signs)) => PivotFloor::regularizing(signs.regularization),
            (_, None) if self.plan.slack.is_some() => PivotFloor::tested::<T>(),
            (_, None) => PivotFloor::scaled::<T>(),
        }
    }

    /// The extra scale of a row with one nonzero. The rows of a border look like such rows, but must stay unscaled.
    pub fn singleton_weight(&self) -> f64 {
        if self.kind == Kind::Lu && self.plan.border == 0 { SINGLETON_WEIGHT } else { 1.0 }
    }

    /// Whether each pivot is expected to be negative, in the order of elimination. It is empty without signs.
    pub fn negative_pivots(&self) -> Vec<bool> {
        let ordered = |signs: &Arc<Signs>| self.plan.order.iter().map(|&k| signs.expected[k as usize] < 0).collect();
        self.signs.as_ref().map_or_else(Vec::new, ordered)
    }

    /// Whether the plan's orders of the rows and of the columns take an odd number of exchanges together.
    pub fn exchanges_are_odd(&self) -> bool {
        let (rows, cols) = (&self.plan.row_order, &self.plan.order);
        // The permutation that takes each column to its row has short cycles, unlike either order.
        let matching = |position: Vec<Index>| tabulate(cols.len(), |col| rows[position[col] as usize]);
        self.kind == Kind::Lu && rows != cols && is_odd(matching(positions(cols)))
    }
}
