//! The probe: a solve with a seeded random right-hand side.
//!
//! The caller's b may lie in the range of a singular matrix, or miss the unknowns that a perturbed pivot spoils. A
//! random one does neither. If it is solved with a small backward error and x is huge, x is a checked null vector.

use super::Policy;
use super::state::Probe;
use crate::Result;
use crate::backend::{Growth, Pass, Pivoting};
use crate::numeric::{Element, Measures, Number, Operation, random};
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

    /// Solves as accurately as the factors allow. If x is huge, it makes sure that the scaling is not the cause.
    pub fn run(&mut self, policy: &Policy, factors: &mut Factors<'_, T>) -> Result<Probe> {
        factors.read_scaling(&mut self.scaling)?;
        let probe = self.run_as_scaled(policy, factors, 0, true)?;
        // Unscaled factors get a fresh scaling anyway, and the left-looking LU has searched again if its own was suspect.
        let may_have_drifted = matches!(factors.backend.properties().pivoting, Pivoting::InTiles | Pivoting::Threshold);
        if !(may_have_drifted && policy.is_near_singular(probe.growth)) {
            return Ok(probe);
        }
        // Under a scaling that the values have drifted from, a healthy matrix looks near singular too.
        self.scaling = factors.fresh_scaling()?;
        let mut again = self.run_as_scaled(policy, factors, 0, true)?;
        // A right-hand side can have too little in the direction of a null vector, so another must agree.
        if !policy.is_near_singular(again.growth) {
            again = self.run_as_scaled(policy, factors, 1, true)?;
        }
        // A growth that lies on the threshold can fall to either side of it, so the new one must be clearly smaller.
        let badly_scaled = !policy.is_near_singular(again.growth) && again.growth.factor * 100.0 < probe.growth.factor;
        Ok(Probe { spread: again.spread.max(probe.spread), badly_scaled, ..again })
    }

    /// Solves once, with no refinement, which shows how close the factors themselves are to the matrix.
    pub fn run_once(&mut self, policy: &Policy, factors: &mut Factors<'_, T>) -> Result<Probe> {
        factors.read_scaling(&mut self.scaling)?;
        self.run_as_scaled(policy, factors, 0, false)
    }

    /// Each `draw` has its own right-hand side.
    fn run_as_scaled(
        &mut self,
        policy: &Policy,
        factors: &mut Factors<'_, T>,
        draw: u64,
        refine: bool,
    ) -> Result<Probe> {
        let [rows, cols] = [exponents(&self.scaling.rows), exponents(&self.scaling.cols)];
        let spread = (rows[1] - rows[0]).max(cols[1] - cols[0]).exp2();
        // A common factor moves from b to x, so that both are as far as can be from the ends of the range.
        let common = ((rows[0] + rows[1] - cols[0] - cols[1]) / 4.0).round().exp2();
        let b = (draw << 32..)
            .zip(&self.scaling.rows)
            .map(|(k, scale)| T::from_complex((random(k) * common / scale).into()));
        self.b.clear();
        self.b.extend(b);
        self.x.resize(self.b.len(), T::default());
        let (measures, refinement_steps, took_fgmres) = match refine {
            true => factors.solve_accurately(Operation::Plain, 0, &self.b, &mut self.x)?,
            false => (factors.solve_once(Operation::Plain, Pass::First, &self.b, &mut self.x)?, 0, false),
        };
        let sizes = self.x.iter().zip(&self.scaling.cols).map(|(x, scale)| x.widen().modulus() / scale / common);
        let (unknown, factor) = sizes.enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or_default();
        let Measures { error, relative_residual, .. } = measures;
        let stable = matches!(factors.backend.properties().pivoting, Pivoting::None | Pivoting::Threshold);
        // Unstable factors make x huge too, but then A x = b − r is as huge. An overflow counts if the factors are stable.
        let checked = match factor / (1.0 + relative_residual) {
            _ if !refine || policy.accuracy.accepts(error) || (stable && !factor.is_finite()) => factor,
            bound if bound.is_finite() => bound,
            _ => 0.0,
        };
        let growth = Growth { factor: checked, unknown };
        Ok(Probe { error, refinement_steps, took_fgmres, relative_residual, growth, spread, badly_scaled: false })
    }
}

/// The base-2 logarithms of the least and of the greatest scale.
fn exponents(scales: &[f64]) -> [f64; 2] {
    let (least, most) = scales.iter().fold((f64::MAX, 0.0_f64), |(least, most), &s| (least.min(s), most.max(s)));
    [least.log2(), most.log2()]
}
