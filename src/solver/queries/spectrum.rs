//! The inertia and the determinant, from pivots that are really the matrix's.

use super::null_pivots::count_signs;
use crate::backend::{Findings, NullPivots, PivotProduct, Pivoting};
use crate::numeric::{Accuracy, Element, Kind, rounding_asymmetry};
use crate::solver::Core;
use crate::solver::analysis::not_symmetric;
use crate::solver::placement::Variant;
use crate::solver::recovery::{Probe, Step, may_add_slack};
use crate::{Error, Memory, Result, ensure};

/// No eigenvalue is at the level of rounding if the reciprocal condition number is over this many ε.
const REGULAR: f64 = 16.0;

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

/// What has been found out about the pivots of the current values.
#[derive(Default)]
pub struct Spectrum {
    /// The product of the pivots of the factors in use.
    own: Option<PivotProduct>,
    for_inertia: Option<PivotProduct>,
    for_determinant: Option<PivotProduct>,
}

fn is_hermitian(kind: &Kind) -> bool {
    matches!(kind, Kind::Cholesky | Kind::Hermitian)
}

/// Whether a factorization succeeded, where a singular matrix is no error.
fn unless_singular(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(Error::Singular { .. } | Error::StructurallySingular { .. }) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

impl<T: Element> Core<T> {
    pub(in crate::solver) fn inertia(&mut self) -> Result<Inertia> {
        let factorized = self.factorize_unless_singular("the inertia")?;
        let product = self.spectrum.for_inertia.map_or_else(|| self.find_inertia(factorized), Ok)?;
        let PivotProduct { negative, zero, .. } = *self.spectrum.for_inertia.insert(product);
        let (negative, zero) = (negative as usize, zero as usize);
        Ok(Inertia { positive: self.policy.size - negative - zero, negative, zero })
    }

    pub(crate) fn determinant(&mut self) -> Result<Determinant<T>> {
        if !self.factorize_unless_singular("the determinant")? {
            return Ok(Determinant { sign: T::default(), log_modulus: f64::NEG_INFINITY });
        }
        let product = self.spectrum.for_determinant.map_or_else(|| self.find_determinant(), Ok)?;
        let (sign, log_modulus) = self.spectrum.for_determinant.insert(product).sign_and_logarithm();
        Ok(Determinant { sign: T::from_complex(sign), log_modulus })
    }

    /// Makes factors with pivots for `user`, or says `false` if the values are refused as singular.
    fn factorize_unless_singular(&mut self, user: &str) -> Result<bool> {
        let factorized = unless_singular(self.factorize_in_full_precision())?;
        if factorized { self.refuse_qr(user).map(|()| true) } else { Ok(false) }
    }

    fn find_inertia(&mut self, factorized: bool) -> Result<PivotProduct> {
        let own = factorized && is_hermitian(&self.evidence.factors.kind);
        // Factors ignore a small asymmetry, such as light damping. Only the caller can say that it means nothing.
        if !own || (self.evidence.findings.inexact && !self.policy.kinds.iter().all(is_hermitian)) {
            let slots = self.values.on_host()?;
            if let Some(slot) = self.values.asymmetry(slots, Kind::Hermitian, rounding_asymmetry::<T>(), f64::max)? {
                return Err(not_symmetric(self.values.given_place(slot)));
            }
        }
        let mut signs = if own { self.own_signs()? } else { None };
        if own && signs.is_none() && may_add_slack(&self.attempt, &self.evidence) {
            self.attempt.answer = None;
            let recovered = self.recover(Step::AddSlack, None);
            signs = if unless_singular(recovered)? { self.own_signs()? } else { None };
        }
        signs.map_or_else(|| self.threshold_pivots(Kind::Hermitian, NullPivots::Drop), Ok)
    }

    /// The signs of the pivots of the factors in use, if those can be trusted to be the matrix's.
    fn own_signs(&mut self) -> Result<Option<PivotProduct>> {
        let kind = self.evidence.factors.kind;
        if !is_hermitian(&kind) || self.attempt.null_pivots == NullPivots::Raise {
            return Ok(None);
        }
        if !self.pivots_are_beyond_doubt()? {
            let probe = self.probe()?;
            let (close, may_be_singular) = (self.signs_hold(&probe), self.policy.may_be_singular(probe.growth));
            if (!close || may_be_singular) && self.is_stable_with_delays()? {
                let product = self.own_pivots()?;
                return match count_signs(&mut self.backends.factors(&self.values), product) {
                    Err(Error::OutOfMemory { memory: Memory::Device, .. }) => Ok(None),
                    counted => counted,
                };
            }
            let regular = close && (!may_be_singular || self.estimate_condition()? > REGULAR * T::EPSILON);
            if !regular {
                return Ok(None);
            }
        }
        if kind == Kind::Cholesky { Ok(Some(PivotProduct::EMPTY)) } else { self.own_pivots().map(Some) }
    }

    /// Whether the factors delayed their pivots on a GPU, replaced none, and grew little.
    fn is_stable_with_delays(&mut self) -> Result<bool> {
        let bounded = self.evidence.factors.pivoting == Pivoting::Bounded && self.evidence.findings.replaced == 0;
        Ok(bounded && Findings::is_modest(self.own_pivots()?.largest, T::EPSILON))
    }

    fn find_determinant(&mut self) -> Result<PivotProduct> {
        let (factors, findings) = (self.evidence.factors, self.evidence.findings);
        // Refinement makes up for an asymmetry that the factors ignore, but their pivots do not.
        let kind = if findings.inexact { Kind::Lu } else { factors.kind };
        let stable = matches!(factors.pivoting, Pivoting::None | Pivoting::Threshold);
        let own = kind == factors.kind && self.attempt.null_pivots != NullPivots::Raise;
        // Expected signs fix the inertia, but with no search for pivots their sizes may be lost to growth.
        let searched = factors.pivoting != Pivoting::Signed;
        if self.policy.limits_recovery()
            || (!searched && findings.replaced > 0)
            || (own
                && (stable
                    || (searched && self.pivots_are_beyond_doubt()?)
                    || self.is_stable_with_delays()?
                    || self.are_close()?))
        {
            return self.own_pivots();
        }
        self.threshold_pivots(if kind == Kind::Cholesky { Kind::Hermitian } else { kind }, NullPivots::Keep)
    }

    /// Whether the caller has asked for the factors' own results, even if pivots were replaced.
    pub(in crate::solver) fn takes_factors_as_they_are(&self) -> bool {
        self.evidence.factors.pivoting == Pivoting::Signed || self.policy.limits_recovery()
    }

    /// Whether the pivots can be believed with no further solve. Rounding and growth spoil a pivot only if they leave
    /// some pivot small or some other large.
    fn pivots_are_beyond_doubt(&mut self) -> Result<bool> {
        if self.takes_factors_as_they_are() || self.attempt.null_pivots == NullPivots::Drop {
            return Ok(true);
        }
        // Cholesky's weakest pivot is relative to its diagonal entry, which no pivot exceeds.
        let largest = if self.evidence.factors.kind == Kind::Cholesky { 1.0 } else { self.own_pivots()?.largest };
        Ok(self
            .evidence
            .findings
            .weakest
            .is_none_or(|(weakest, _)| weakest > self.policy.small_pivot() * largest.max(1.0)))
    }

    /// Whether a probe shows that the matrix has the inertia of its factors M, but for eigenvalues at the level of rounding.
    ///
    /// If refinement converges for a random b, the spectral radius of I − M⁻¹ A is under 1. No matrix between M and A is
    /// then singular, so no eigenvalue changes its sign on the way.
    fn signs_hold(&self, probe: &Probe) -> bool {
        let converged = !self.policy.residual_suggests_null_vector(probe);
        let backward_stable = probe.refinement_steps == 0 && self.evidence.findings.replaced == 0;
        self.policy.is_solved(probe) && !probe.took_fgmres && (converged || backward_stable)
    }

    /// Whether the factors are those of A + E for an E at the level of rounding, or with ‖A⁻¹ E‖ at most √ε.
    fn are_close(&mut self) -> Result<bool> {
        let probe = self.probe.run_once(&self.policy, &mut self.backends.factors(&self.values))?;
        let close = probe.error <= Accuracy::of::<T>().target || probe.error * probe.growth.factor <= T::EPSILON.sqrt();
        Ok(close && self.evidence.findings.replaced == 0)
    }

    pub(in crate::solver) fn own_pivots(&mut self) -> Result<PivotProduct> {
        let product = self.spectrum.own.map_or_else(|| self.backends.active().pivot_product(), Ok)?;
        Ok(*self.spectrum.own.insert(product))
    }

    /// The pivots of factors that are made for the purpose, by threshold pivoting. Solves keep the factors in use.
    fn threshold_pivots(&mut self, kind: Kind, null_pivots: NullPivots) -> Result<PivotProduct> {
        let weakest = self.evidence.findings.weakest.map_or(0, |(_, unknown)| unknown as usize);
        ensure!(
            !self.evidence.cpu_is_forbidden,
            Error::NeedsCpu { unknown: self.evidence.near_singular.unwrap_or(weakest) }
        );
        let recipe = self.threshold_recipe(&[kind])?;
        let (options, values) = (&self.planner.options, &mut self.values);
        let mut backend = self.backends.make(options, &recipe, Variant::DelayedPivots(null_pivots), values)?.backend;
        self.report.factorizations += 1;
        let findings = backend.factorize(values, None)?;
        self.describe();
        self.bad_values(findings).map_or_else(|| backend.pivot_product(), Err)
    }
}
