//! The inertia and the determinant, from pivots that are really the matrix's.

use num_complex::Complex64;

use crate::backend::{Pivoting, Pivots};
use crate::matrix::Index;
use crate::numeric::{Accuracy, Element, Kind, allowed_asymmetry};
use crate::order::Scaling;
use crate::solver::Core;
use crate::solver::analysis::{Recipe, Strategy, Subject, asymmetry, has_symmetry, not_symmetric};
use crate::solver::factors::Factors;
use crate::solver::placement::Variant;
use crate::{Error, Result};

/// A matrix has eigenvalues that count as zero if its reciprocal condition number is at most this many ε.
const SINGULAR: f64 = 4.0;

/// How many eigenvalues of a real symmetric or Hermitian matrix have each sign.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Inertia {
    /// The number of positive eigenvalues.
    pub positive: usize,
    /// The number of negative eigenvalues.
    pub negative: usize,
    /// The number of eigenvalues that are zero to working precision.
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

impl<T: Element> Core<T> {
    pub(in crate::solver) fn inertia(&mut self) -> Result<Inertia> {
        self.factorize_in_full_precision()?;
        self.refuse_qr("the inertia")?;
        let (pattern, values, kind) = (self.values.pattern(), self.values.on_host()?, self.evidence.factors.kind);
        let geometric_mean = |a: f64, b: f64| a.sqrt() * b.sqrt();
        let find = || asymmetry(Kind::Hermitian, pattern, values, allowed_asymmetry::<T>(), geometric_mean);
        if let Some(slot) = self.values.context.on_threads(find) {
            return Err(not_symmetric(self.values.assembled(), slot));
        }
        let pivots = self.true_pivots(if kind == Kind::Cholesky { kind } else { Kind::Hermitian })?.0.values;
        // A small pivot alone does not show a small eigenvalue, and rounding can leave a zero eigenvalue's pivot large.
        let growth = self.probe()?.growth;
        let singular = self.policy.is_near_singular(growth) && self.estimate_condition()? <= SINGULAR * T::EPSILON;
        let smallest = pivots.iter().map(|pivot| pivot.modulus()).fold(f64::MAX, f64::min);
        let noise = (pivots.len() as f64 * T::EPSILON).min(self.policy.pivot_noise()).max(smallest);
        let count =
            |sign: f64| pivots.iter().filter(|p| sign * p.real_part() > if singular { noise } else { 0.0 }).count();
        let (positive, negative) = (count(1.0), count(-1.0));
        Ok(Inertia { positive, negative, zero: pivots.len() - positive - negative })
    }

    pub(in crate::solver) fn determinant(&mut self) -> Result<Determinant<T>> {
        self.factorize_in_full_precision()?;
        self.refuse_qr("the determinant")?;
        let (pattern, values, kind) = (self.values.pattern(), self.values.on_host()?, self.evidence.factors.kind);
        // Refinement makes up for an asymmetry that the factors ignore, but their pivots do not.
        let symmetric = self.values.context.on_threads(|| has_symmetry(kind, pattern, values));
        let (Pivots { values: pivots, rows, cols }, scaling) =
            self.true_pivots(if symmetric { kind } else { Kind::Lu })?;
        let scales: f64 = scaling.rows.iter().zip(&scaling.cols).map(|(row, col)| row.ln() + col.ln()).sum();
        let log_modulus = pivots.iter().map(|pivot| pivot.modulus().ln()).sum::<f64>() - scales;
        let permuted = if is_odd(&rows) == is_odd(&cols) { 1.0 } else { -1.0 };
        let unit = |z: Complex64| if z == Complex64::ZERO { z } else { z / z.norm() };
        let sign = pivots.iter().fold(permuted.into(), |sign, pivot| unit(sign * unit(pivot.to_complex())));
        Ok(Determinant { sign: T::from_complex(sign), log_modulus })
    }

    /// The pivots of the factors in use, if they are of this kind and are those of the matrix itself. Otherwise they
    /// come from factors that are made for the purpose, by threshold pivoting.
    fn true_pivots(&mut self, kind: Kind) -> Result<(Pivots<T>, Scaling)> {
        let (factors, properties) = (&mut self.backends.factors(&self.values), self.evidence.factors);
        let own = scaled_pivots(factors)?;
        if properties.kind == kind && properties.pivoting != Pivoting::InTiles {
            return Ok(own);
        }
        // The factors are those of A + E, which has A's inertia while ‖A⁻¹ E‖ < 1. A probe estimates both norms.
        let probe = self.probe.run(&self.policy, factors, false)?;
        let close = probe.error <= Accuracy::of::<T>().target || probe.error * probe.growth.factor <= T::EPSILON.sqrt();
        if properties.kind == kind && close && own.0.values.iter().all(|p| p.modulus() >= self.policy.tiny_pivot) {
            return Ok(own);
        }
        if self.evidence.cpu_is_forbidden {
            return Err(Error::NeedsCpu { unknown: probe.growth.unknown });
        }

        let (options, values) = (&self.planner.options, &mut self.values);
        let strategy = Strategy::new(kind, values, false, &options.monitor)?;
        let subject =
            Subject { context: &values.context, pattern: values.pattern(), pivots: &strategy.pivots, options };
        let serving = self.planner.analysis.clone().filter(|analysis| analysis.serves(kind));
        let recipe = Recipe { analysis: serving.map_or_else(|| subject.fronts(&[]), Ok)?, strategy };
        let backend = &mut *self.backends.make(options, &recipe, Variant::DelayedPivots, values)?.backend;
        if let Some(slot) = backend.factorize(values, None)?.not_symmetric {
            return Err(not_symmetric(values.assembled(), slot as usize));
        }
        scaled_pivots(&Factors { backend, values, monitor: &options.monitor })
    }
}

/// The pivots of the equilibrated matrix, and the scaling that equilibrates it.
fn scaled_pivots<T: Element>(factors: &Factors<'_, T>) -> Result<(Pivots<T>, Scaling)> {
    let (mut pivots, scaling) = (factors.backend.pivots()?, factors.scaling()?);
    // Cholesky factorizes the matrix unscaled.
    if factors.backend.properties().kind == Kind::Cholesky {
        for (pivot, &unknown) in pivots.values.iter_mut().zip(&pivots.cols) {
            *pivot = pivot.scaled(scaling.rows[unknown as usize]).scaled(scaling.cols[unknown as usize]);
        }
    }
    Ok((pivots, scaling))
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
