//! The recovery policy, and its rules for new factors. `answers.rs` has its rules for answers.

use super::answers::on_answer;
use super::{Attempt, Evidence, Policy};
use crate::Error;
use crate::backend::Pivoting;
use crate::numeric::Kind;

/// Replayed pivots whose growth is this many times that at the last search may only have a stale scaling, rather than
/// a singular matrix. It is an estimate, meant to lie above the changes between Newton steps.
const SUSPECT_GROWTH: f64 = 1e3;

/// One thing for the solver to do. A step that changes the back end also factorizes with the new one.
#[derive(Debug, Clone)]
pub enum Step {
    /// The factors will do or, if there is an answer, it stands.
    Accept,
    Refuse(Error),

    /// Factorize with the back end as it is. It is only ever the first step.
    Factorize,
    /// Solve with a seeded random right-hand side, as accurately as the factors allow.
    Probe,
    /// Solve with a random right-hand side and no check, which is enough for factors that are never perturbed.
    EstimateGrowth,
    /// Find out whether the values are symmetric to the last bit.
    CheckSymmetry,

    /// Solve, and refine for at least as many steps as the probe needed.
    Refine,
    /// Run FGMRES on the columns that miss the tolerance.
    Fgmres,
    /// Work on the small unknowns of the columns that pass only by the relaxed measure.
    Sharpen,
    /// Judge the answer by the strict measure from now on.
    RequireStrictMeasure,

    /// Take the cheapest of these kinds that the values suit.
    Switch(Vec<Kind>),
    /// Replace single-precision factors by double-precision ones, for good.
    UseDouble,
    /// Scale and match the current values anew. If that changes nothing, the factors stay.
    Rematch,
    /// Have the left-looking LU choose new pivots, by a stricter threshold if `strict`.
    SearchPivots {
        strict: bool,
    },
    /// Factorize these values on the CPU, with threshold pivoting and delayed pivots.
    DelayPivots,
    /// Find the rank of these values on the CPU, and factorize a set of independent columns.
    PivotColumns,
    /// Return to the QR factors without column pivoting.
    KeepAllColumns,
}

/// What to do next, given what has been tried on these values and what the last step showed.
pub fn decide(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Step {
    match tried.answer {
        None => on_factors(policy, tried, evidence),
        Some(stage) => on_answer(policy, tried, evidence, stage),
    }
}

fn on_factors(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Step {
    let (factors, findings) = (evidence.factors, evidence.findings);
    let switch = || another_kind(policy, tried, evidence);
    let or_qr = |allowed: bool, error| if allowed { Step::Switch(vec![Kind::Qr]) } else { Step::Refuse(error) };
    match (&evidence.bad_values, findings.breakdown.map(|unknown| unknown as usize)) {
        (Some(error @ Error::NotFinite { .. }), _) => Step::Refuse(error.clone()),
        (Some(error), _) => switch().unwrap_or_else(|| or_qr(policy.qr_if_unsymmetric, error.clone())),
        // In single precision a pivot that is not positive may be the work of rounding, so it is never an error.
        (None, Some(_)) if factors.single_precision => switch().unwrap_or(Step::UseDouble),
        (None, None) if findings.imprecise => Step::UseDouble,
        (None, None) => check_pivots(policy, tried, evidence),
        (None, Some(unknown)) => match factors.pivoting {
            Pivoting::None => {
                switch().unwrap_or_else(|| or_qr(policy.qr_if_indefinite, Error::NotPositiveDefinite { col: unknown }))
            }
            Pivoting::Orthogonal if evidence.cpu_is_forbidden => Step::Refuse(Error::RankNeedsCpu),
            Pivoting::Orthogonal => Step::PivotColumns,
            Pivoting::Columns if !policy.needs_full_rank => Step::Accept,
            _ => search_again(tried, evidence).unwrap_or(Step::Refuse(Error::Singular { unknown })),
        },
    }
}

/// Judges factors that are complete by their smallest pivot.
fn check_pivots(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Step {
    let weak = evidence.has_weak_pivot(policy);
    match evidence.factors.pivoting {
        // The estimate of the rank was on the edge, and only factors of all the columns give the least norm.
        Pivoting::Columns => Step::KeepAllColumns,
        Pivoting::Searched | Pivoting::Replayed if weak && evidence.growth.is_none() => Step::EstimateGrowth,
        Pivoting::Replayed if evidence.near_singular.is_some() => {
            let expected = evidence.growth.is_some_and(|now| now.factor <= SUSPECT_GROWTH * tried.growth_at_search);
            search_again(tried, evidence).filter(|_| !expected).unwrap_or(Step::Accept)
        }
        Pivoting::InTiles if weak => check_weak_pivot(policy, tried, evidence),
        // The last rung is always probed, so that the report can say if the matrix is near singular.
        Pivoting::Threshold if evidence.probe.is_none() && evidence.findings.weakest.is_some() => Step::Probe,
        _ => Step::Accept,
    }
}

/// Judges factors that pivot within tiles and have a weak pivot, by a probe.
fn check_weak_pivot(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Step {
    let Some(probe) = &evidence.probe else { return Step::Probe };
    // Otherwise every later solve would need FGMRES to make up for a matching that no longer suits the values.
    if probe.took_fgmres && tried.stale && !tried.tried_rematch {
        return Step::Rematch;
    }
    // Only factors that are not perturbed can tell a singular matrix from one that is nearly so.
    let suspect = policy.is_near_singular(probe.growth) || policy.leaves_a_direction(probe);
    let solved = policy.is_solved(probe);
    if solved && !(suspect && evidence.is_perturbed(policy)) {
        return Step::Accept;
    }
    let last_resort =
        if solved { Step::Accept } else { Step::Refuse(Error::NeedsCpu { unknown: probe.growth.unknown }) };
    better_factors(policy, tried, evidence).unwrap_or(last_resort)
}

/// The next step toward better factors, if there is one.
pub(super) fn better_factors(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Option<Step> {
    let factors = evidence.factors;
    if !matches!(factors.pivoting, Pivoting::None | Pivoting::InTiles) {
        return search_again(tried, evidence);
    }
    let lu_is_open = factors.kind != Kind::Lu && policy.kinds.contains(&Kind::Lu);
    match evidence.exactly_symmetric {
        _ if factors.single_precision => Some(Step::UseDouble),
        None if lu_is_open => Some(Step::CheckSymmetry),
        // A symmetry that holds only to rounding may be just what an ill-conditioned matrix cannot spare.
        Some(false) if lu_is_open => Some(Step::Switch(vec![Kind::Lu])),
        _ if factors.kind == Kind::Cholesky => another_kind(policy, tried, evidence),
        _ if !tried.tried_rematch => Some(Step::Rematch),
        _ => (!evidence.cpu_is_forbidden).then_some(Step::DelayPivots),
    }
}

/// A switch to the candidates other than the current kind, if there are any.
fn another_kind(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Option<Step> {
    let candidates = tried.candidates.as_deref().unwrap_or(policy.kinds);
    let others: Vec<Kind> = candidates.iter().copied().filter(|&kind| kind != evidence.factors.kind).collect();
    (!others.is_empty()).then_some(Step::Switch(others))
}

/// The next search of the left-looking LU: an ordinary one after replayed pivots, and then a strict one.
fn search_again(tried: &Attempt, evidence: &Evidence) -> Option<Step> {
    let pivoting = evidence.factors.pivoting;
    let step = Step::SearchPivots { strict: pivoting == Pivoting::Searched };
    (pivoting.is_left_looking() && !tried.threshold_pivoting).then_some(step)
}
