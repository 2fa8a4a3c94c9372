//! The inertia and the determinant, from pivots that are really the matrix's.

use num_complex::Complex64;

use super::Analysis;
use super::accuracy::Accuracy;
use super::condition::reciprocal_condition;
use super::engine::Engine;
use super::factorization::Factorization;
use super::probe::noise;
use super::strategy::{Strategy, asymmetry, has_symmetry, not_symmetric};
use crate::backend::Setup;
use crate::device::Device;
use crate::matrix::Index;
use crate::numeric::{Element, Kind, allowed_asymmetry, tiny_pivot};
use crate::order::{Pivots, Scaling};
use crate::{Error, Result};

/// A matrix has eigenvalues that count as zero if its reciprocal condition number is at most this many ε.
const SINGULAR: f64 = 4.0;

/// How many eigenvalues of a real symmetric or Hermitian matrix have each sign.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Inertia {
    /// The positive ones.
    pub positive: usize,
    /// The negative ones.
    pub negative: usize,
    /// Those that are zero to working precision.
    pub zero: usize,
}

/// A determinant as `sign * log_modulus.exp()`, since it seldom fits a floating-point number.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Determinant<T> {
    /// 1 or −1, or for a complex matrix any number of modulus 1. It is 0 if the determinant is.
    pub sign: T,
    /// The natural logarithm of the modulus.
    pub log_modulus: f64,
}

/// The pivots of a scaled and permuted matrix.
struct TruePivots<T> {
    pivots: Vec<T>,
    scaling: Scaling,
    setup: Setup,
}

impl<T: Element> TruePivots<T> {
    fn of(engine: &Engine<T>) -> Result<Self> {
        let scaling = engine.scaling()?;
        Ok(Self { pivots: engine.pivots(&scaling)?, scaling, setup: engine.setup.clone() })
    }
}

impl<T: Element> Factorization<T> {
    pub fn inertia(&mut self) -> Result<Inertia> {
        let (host, engine) = (self.matrix.host().clone(), self.active().0);
        let (values, kind) = (engine.values()?, engine.setup.kind);
        let geometric_mean = |a: f64, b: f64| a.sqrt() * b.sqrt();
        let find = || asymmetry(Kind::Hermitian, &host.pattern, &values, allowed_asymmetry::<T>(), geometric_mean);
        if let Some(slot) = self.context.on_threads(find) {
            return Err(not_symmetric(&host, slot));
        }
        let pivots = self.true_pivots(if kind == Kind::Cholesky { kind } else { Kind::Hermitian })?.pivots;
        // A small pivot alone does not show a small eigenvalue, and rounding can leave a zero one's pivot large.
        let singular =
            self.probed()?.near_singular::<T>(pivots.len()) && self.reciprocal_condition()? <= SINGULAR * T::EPSILON;
        let smallest = pivots.iter().map(|pivot| pivot.modulus()).fold(f64::MAX, f64::min);
        let noise =
            if singular { (pivots.len() as f64 * T::EPSILON).min(noise::<T>(pivots.len())).max(smallest) } else { 0.0 };
        let count = |sign: f64| pivots.iter().filter(|pivot| sign * pivot.real_part() > noise).count();
        let (positive, negative) = (count(1.0), count(-1.0));
        Ok(Inertia { positive, negative, zero: pivots.len() - positive - negative })
    }

    pub fn determinant(&mut self) -> Result<Determinant<T>> {
        let (host, engine) = (self.matrix.host().clone(), self.active().0);
        let (values, kind) = (engine.values()?, engine.setup.kind);
        // Refinement makes up for an asymmetry that the factors ignore, but their pivots do not.
        let symmetric = self.context.on_threads(|| has_symmetry(kind, &host.pattern, &values));
        let TruePivots { pivots, scaling, setup } = self.true_pivots(if symmetric { kind } else { Kind::Lu })?;
        let scales: f64 = scaling.rows.iter().zip(&scaling.cols).map(|(row, col)| row.ln() + col.ln()).sum();
        let log_modulus = pivots.iter().map(|pivot| pivot.modulus().ln()).sum::<f64>() - scales;
        let permuted = if is_odd(&setup.plan.row_order) == is_odd(&setup.plan.order) { 1.0 } else { -1.0 };
        let unit = |z: Complex64| if z == Complex64::ZERO { z } else { z / z.norm() };
        let sign = pivots.iter().fold(permuted.into(), |sign, pivot| unit(sign * unit(pivot.to_complex())));
        Ok(Determinant { sign: T::from_complex(sign), log_modulus })
    }

    pub fn reciprocal_condition(&mut self) -> Result<f64> {
        let least_steps = self.probed()?.effort.refinement_steps;
        reciprocal_condition(self.active().0, least_steps)
    }

    /// The pivots of the factors in use if they are of this kind and those of the matrix itself. Otherwise those of
    /// factors made for the purpose, by threshold pivoting.
    fn true_pivots(&mut self, kind: Kind) -> Result<TruePivots<T>> {
        let (delayed, stay_on_gpu) = (self.fallback.is_some(), self.options.stay_on_gpu);
        let (engine, probe) = self.active();
        let own = TruePivots::of(engine)?;
        if engine.setup.kind == kind && (delayed || kind == Kind::Cholesky || engine.circuit().is_some()) {
            return Ok(own);
        }
        // The factors are those of A + E, which has A's inertia while ‖A⁻¹ E‖ < 1. A probe estimates both norms.
        let probed = probe.run(engine, false)?;
        let close = probed.backward_error <= Accuracy::standard::<T>().refine_above
            || probed.backward_error * probed.growth <= T::EPSILON.sqrt();
        if engine.setup.kind == kind && close && own.pivots.iter().all(|pivot| pivot.modulus() >= tiny_pivot::<T>()) {
            return Ok(own);
        }
        if stay_on_gpu && engine.device != Device::Cpu {
            return Err(Error::NeedsCpu { unknown: probed.unknown });
        }

        let values = engine.values()?;
        let (matrix, context, monitor) = (&self.matrix, &self.context, &self.options.monitor);
        let strategy = context.on_threads(|| Strategy::new(kind, &matrix.host().pattern, &values, false, monitor))?;
        let serves = |analysis: &Analysis| kind == Kind::Lu || !matches!(*analysis.pivots, Pivots::Matched(_));
        let analyse = || Analysis::with_pivots(context, matrix, &self.options, &strategy.pivots, &[]);
        let analysis = self.options.analysis.clone().filter(serves).map_or_else(analyse, Ok)?;
        let mut engine =
            Engine::on_cpu(context, matrix, self.setup(&analysis, kind, strategy.scaling)?, &values, true)?;
        if let Some(slot) = engine.factorize(None)?.not_symmetric {
            return Err(not_symmetric(matrix.host(), slot as usize));
        }
        TruePivots::of(&engine)
    }
}

/// Whether a permutation takes an odd number of exchanges.
fn is_odd(permutation: &[Index]) -> bool {
    let (mut sorted, mut odd) = (permutation.to_vec(), false);
    for k in 0..sorted.len() {
        while sorted[k] as usize != k {
            let home = sorted[k] as usize;
            sorted.swap(k, home);
            odd = !odd;
        }
    }
    odd
}
