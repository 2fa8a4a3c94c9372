//! What a multifrontal back end is built from.

use std::sync::Arc;

use super::{Pivoting, Pivots, Properties};
use crate::Result;
use crate::device::Device;
use crate::numeric::Kind;
use crate::order::Scaling;
use crate::progress::{Monitor, Phase};
use crate::symbolic::Plan;

/// The plan, kind and scaling of a Cholesky, LDL or LU factorization on fronts.
#[derive(Clone)]
pub struct Setup {
    pub plan: Arc<Plan>,
    pub kind: Kind,
    /// `None` for Cholesky, whose result no scaling would change.
    pub scaling: Option<Arc<Scaling>>,
    pub monitor: Monitor,
}

impl Setup {
    /// The properties of factors that follow the plan.
    pub fn properties(&self, device: Device, single_precision: bool) -> Properties {
        let pivoting = if self.kind == Kind::Cholesky { Pivoting::None } else { Pivoting::InTiles };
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

    /// Gives pivots, which are in the order of elimination, their places in the matrix.
    pub fn pivots<T>(&self, values: Vec<T>) -> Pivots<T> {
        Pivots { values, rows: self.plan.row_order.clone(), cols: self.plan.order.clone() }
    }
}
