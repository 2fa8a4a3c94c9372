//! The probe: a solve with a seeded random right-hand side.
//!
//! The caller's b may lie in the range of a singular matrix, or miss the unknowns that a perturbed pivot spoils. A
//! random one does neither. If it is solved with a small backward error and x is huge, x is a checked null vector.

use super::Policy;
use super::state::Probe;
use crate::Result;
use crate::backend::{Growth, Pass, Pivoting, Properties};
use crate::cpu::System;
use crate::numeric::{Element, Kind, Measures, Number, Operation, random};
use crate::order::Scaling;
use crate::solver::factors::Factors;

/// How far a probe's solve goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Once,
    Refined,
    /// FGMRES runs if refinement falls short.
    Iterated,
}

/// The vectors of a probe, which are kept so that later probes allocate nothing.
#[derive(Default)]
pub struct ProbeVectors<T> {
    scaling: Scaling,
    /// The last scaling that was made for a probe, with the version of its values and the kind of its factors.
    fresh: Option<((u64, Kind), Scaling)>,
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

    /// The right-hand side of the last probe.
    pub fn right_side(&self) -> &[T] {
        &self.b
    }

    /// Solves with this effort. If x is huge, it makes sure that the scaling is not the cause.
    pub fn run(&mut self, policy: &Policy, factors: &mut Factors<'_, T>, effort: Effort) -> Result<Probe> {
        factors.read_scaling(&mut self.scaling)?;
        let probe = self.run_as_scaled(policy, factors, 0, effort)?;
        // Unscaled factors get a fresh scaling anyway, and the left-looking LU has searched again if its own was suspect.
        let Properties { kind, pivoting, .. } = factors.backend.properties();
        let may_have_drifted = matches!(pivoting, Pivoting::InTiles | Pivoting::Bounded | Pivoting::Threshold);
        if !(may_have_drifted && policy.is_near_singular(probe.growth)) {
            return Ok(probe);
        }
        // Under a scaling that the values have drifted from, a healthy matrix looks near singular too.
        if kind != Kind::Lu && self.is_near_singular_in_any_units(policy, factors, probe.growth)? {
            return Ok(probe);
        }
        let key = (factors.values.version(), kind);
        let kept = self.fresh.take().filter(|(made_for, _)| *made_for == key);
        let fresh = kept.map_or_else(|| factors.fresh_scaling(), |(_, scaling)| Ok(scaling))?;
        self.scaling.clone_from(&self.fresh.insert((key, fresh)).1);
        let mut again = self.run_as_scaled(policy, factors, 0, effort)?;
        // A right-hand side can have too little in the direction of a null vector, so another must agree.
        if !policy.is_near_singular(again.growth) {
            again = self.run_as_scaled(policy, factors, 1, effort)?;
        }
        // A growth that lies on the threshold can fall to either side of it, so the new one must be clearly smaller.
        let badly_scaled = !policy.is_near_singular(again.growth) && again.growth.factor * 100.0 < probe.growth.factor;
        Ok(Probe { spread: again.spread.max(probe.spread), badly_scaled, ..again })
    }

    /// Solves once, with no refinement, which shows how close the factors themselves are to the matrix.
    pub fn run_once(&mut self, policy: &Policy, factors: &mut Factors<'_, T>) -> Result<Probe> {
        factors.read_scaling(&mut self.scaling)?;
        self.run_as_scaled(policy, factors, 0, Effort::Once)
    }

    /// Whether a symmetric matrix is near singular under every scaling, given that the last solve grew so. That spares
    /// a matching, which on a GPU costs many factorizations. `false` proves nothing.
    ///
    /// The test is a step of inverse iteration, from a random b as large as |A| |x| in each row. Its solution z is a
    /// null vector if |z|ᵀ |A z| is tiny beside |z|ᵀ |A| |z|, and no scaling changes either sum.
    fn is_near_singular_in_any_units(
        &mut self,
        policy: &Policy,
        factors: &mut Factors<'_, T>,
        growth: Growth,
    ) -> Result<bool> {
        let values = factors.values;
        let a = System::of(values, Operation::Plain, None)?;
        for (row, b) in self.b.iter_mut().enumerate() {
            *b = T::from_complex((random(row as u64) * a.row_times(row, &self.x).1 / growth.factor).into());
        }
        values.complete(&mut self.b)?;
        factors.solve_accurately(Operation::Plain, (0, Effort::Refined), &self.b, &mut self.x)?;
        let (mut left, mut bound) = (0.0, 0.0);
        for (row, z) in self.x.iter().enumerate() {
            let (product, sizes) = a.row_times(row, &self.x);
            (left, bound) = (left + z.modulus() * product.modulus(), bound + z.modulus() * sizes);
        }
        if let Some(blocks) = &values.blocks {
            let all = blocks.ranks.gather("the sums of a probe", [left, bound])?;
            (left, bound) = [0, 1].map(|sum| all.iter().map(|rank| rank[sum]).sum()).into();
        }
        let factor = bound / f64::max(left, T::EPSILON * bound);
        Ok(factor.is_finite() && policy.is_near_singular(Growth { factor, ..growth }))
    }

    /// Each `draw` has its own right-hand side.
    fn run_as_scaled(
        &mut self,
        policy: &Policy,
        factors: &mut Factors<'_, T>,
        draw: u64,
        effort: Effort,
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
        let (measures, refinement_steps, took_fgmres) = match effort {
            Effort::Once => (factors.solve_once(Operation::Plain, Pass::First, &self.b, &mut self.x)?, 0, false),
            _ => factors.solve_accurately(Operation::Plain, (0, effort), &self.b, &mut self.x)?,
        };
        let sizes = self.x.iter().zip(&self.scaling.cols).map(|(x, scale)| x.widen().modulus() / scale / common);
        let (unknown, factor) = sizes.enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or_default();
        let Measures { error, relative_residual, .. } = measures;
        let stable = matches!(factors.backend.properties().pivoting, Pivoting::None | Pivoting::Threshold);
        // Unstable factors make x huge too, but then A x = b − r is as huge. An overflow counts if the factors are stable.
        let checked = match factor / (1.0 + relative_residual) {
            _ if effort == Effort::Once || policy.accuracy.accepts(error) || (stable && !factor.is_finite()) => factor,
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
