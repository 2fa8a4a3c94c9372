//! The probe: a solve with a seeded random right-hand side.
//!
//! The caller's b may lie in the range of a singular matrix, or miss the unknowns that a perturbed pivot spoils. A
//! random one does neither. If it is solved with a small backward error and x is huge, x is nearly a null vector.

use super::Policy;
use super::state::Probe;
use crate::Result;
use crate::backend::{Growth, Pass, Pivoting};
use crate::numeric::{Element, Number, Operation, random};
use crate::order::Scaling;
use crate::solver::factors::Factors;

/// The vectors of a probe, which are kept so that later probes allocate nothing.
#[derive(Default)]
pub struct ProbeVectors<T> {
    scaling: Scaling,
    b: Vec<T>,
    x: Vec<T>,
    /// A right-hand side for the scaled system.
    random: Vec<T>,
}

impl<T: Element> ProbeVectors<T> {
    /// A seeded random vector of this size, which is drawn on first use.
    pub fn random(&mut self, size: usize) -> &[T] {
        self.random.extend((self.random.len()..size).map(|k| T::from_complex(random(k as u64).into())));
        &self.random
    }

    /// Solves as accurately as the factors allow or, without `refine`, only once.
    pub fn run(&mut self, policy: &Policy, factors: &mut Factors<'_, T>, refine: bool) -> Result<Probe> {
        factors.read_scaling(&mut self.scaling)?;
        let probe = self.run_as_scaled(factors, refine)?;
        // Cholesky's scaling is always fresh, and the left-looking LU has searched again if its scaling was suspect.
        let may_have_drifted = matches!(factors.backend.properties().pivoting, Pivoting::InTiles | Pivoting::Threshold);
        if !(may_have_drifted && policy.is_near_singular(probe.growth)) {
            return Ok(probe);
        }
        // Under a scaling that the values have drifted from, a healthy matrix looks near singular too.
        self.scaling = factors.fresh_scaling()?;
        self.run_as_scaled(factors, refine).map(|again| Probe { spread: again.spread.max(probe.spread), ..again })
    }

    fn run_as_scaled(&mut self, factors: &mut Factors<'_, T>, refine: bool) -> Result<Probe> {
        let [rows, cols] = [exponents(&self.scaling.rows), exponents(&self.scaling.cols)];
        let spread = (rows[1] - rows[0]).max(cols[1] - cols[0]).exp2();
        // A common factor moves from b to x, so that both are as far as can be from the ends of the range.
        let common = ((rows[0] + rows[1] - cols[0] - cols[1]) / 4.0).round().exp2();
        let b = (0..).zip(&self.scaling.rows).map(|(k, scale)| T::from_complex((random(k) * common / scale).into()));
        self.b.clear();
        self.b.extend(b);
        self.x.resize(self.b.len(), T::default());
        let (measures, refinement_steps, took_fgmres) = match refine {
            true => factors.solve_accurately(Operation::Plain, 0, &self.b, &mut self.x)?,
            false => (factors.solve_once(Operation::Plain, Pass::First, &self.b, &mut self.x)?, 0, false),
        };
        let sizes = self.x.iter().zip(&self.scaling.cols).map(|(x, scale)| x.widen().modulus() / scale / common);
        let (unknown, factor) = sizes.enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or_default();
        let (error, relative_residual) = (measures.error, measures.relative_residual);
        Ok(Probe {
            error,
            refinement_steps,
            took_fgmres,
            relative_residual,
            growth: Growth { factor, unknown },
            spread,
        })
    }
}

/// The base-2 logarithms of the least and of the greatest scale.
fn exponents(scales: &[f64]) -> [f64; 2] {
    let (least, most) = scales.iter().fold((f64::MAX, 0.0_f64), |(least, most), &s| (least.min(s), most.max(s)));
    [least.log2(), most.log2()]
}
