//! The recovery policy's rules for answers.
//!
//! The relaxed measure compares a row with the largest unknown. It allows for the rounding that is left in unknowns
//! that should be zero, but would just as well allow a small unknown that is wrong. The strict measure has no such
//! blind spot, so an answer that passes only by the relaxed one is trusted only if its factors make that safe.

use super::decide::better_factors;
use super::state::{Probe, Stage};
use super::{Attempt, Evidence, Policy, Step};
use crate::Error;
use crate::backend::{CallLog, Growth, NullPivots};
use crate::numeric::{Accuracy, Kind, Measures};

pub(super) fn on_answer(policy: &Policy, tried: &Attempt, evidence: &Evidence, stage: Stage) -> Step {
    if !policy.accuracy.checked {
        return Step::Accept;
    }
    let columns = || (evidence.first_column..).zip(&evidence.measures);
    // A right-hand side that is not finite stops the refinement of the others, so their errors say nothing about the factors.
    if let Some((row, col)) = columns().find_map(|(col, measures)| Some((measures.not_finite?, col))) {
        return Step::Refuse(Error::NotFinite { operand: "right-hand side", row, col });
    }
    // A b in the range of a singular matrix gets an accurate answer too, so only the test solve vouches for the factors.
    if evidence.untested || evidence.findings.imprecise {
        return if evidence.untested { Step::TestSolve } else { Step::UseDouble };
    }
    // QR is backward stable, so refinement is all that its answers can get. With null pivots, an iteration would only
    // bring back the huge x.
    let improvable = evidence.factors.kind != Kind::Qr && evidence.findings.nullity == 0;
    let improvement =
        || improve_answer(policy, tried, evidence, stage).or_else(|| blame_factors(policy, tried, evidence));
    let verdict = || columns().find_map(|(col, measures)| judge(policy, tried, evidence, measures, col));
    improvable.then(improvement).flatten().or_else(verdict).unwrap_or(Step::Accept)
}

/// The next thing that the factors in use can do for the answer, if it needs anything.
fn improve_answer(policy: &Policy, tried: &Attempt, evidence: &Evidence, stage: Stage) -> Option<Step> {
    let (accuracy, single) = (&policy.accuracy, evidence.factors.single_precision);
    let short = evidence.measures.iter().any(|measures| accuracy.falls_short(measures));
    let relaxed = !evidence.is_stable() && evidence.measures.iter().any(|m| accuracy.needs_relaxed_measure(m));
    // Factors in double precision serve better than iterations on those in single.
    let distrust = if single { Step::RequireStrictMeasure } else { Step::Sharpen };
    match (stage, &evidence.probe) {
        // If a null vector dominates x, its small entries are noise, and the report says so already.
        (Stage::Sharpened, _) => evidence.near_singular.is_none().then_some(Step::RequireStrictMeasure),
        (Stage::Refined, _) if short => (!single).then_some(Step::Fgmres),
        _ if short || !relaxed || stage == Stage::Strict => None,
        _ if stage == Stage::Iterated || (single && evidence.factors.kind != Kind::Cholesky) => Some(distrust),
        (_, None) => Some(Step::Probe),
        (_, Some(probe)) if relaxed_measure_is_safe(policy, tried, evidence, probe, evidence.refinement_steps) => {
            (probe.refinement_steps > evidence.refinement_steps).then_some(Step::Refine)
        }
        _ => Some(distrust),
    }
}

/// Whether what the factors leave in small unknowns, after so many steps of refinement, can only be harmless rounding.
fn relaxed_measure_is_safe(policy: &Policy, tried: &Attempt, evidence: &Evidence, probe: &Probe, steps: u32) -> bool {
    let (epsilon, factors) = (policy.accuracy.epsilon, evidence.factors);
    let rough = !policy.is_solved(probe) || probe.took_fgmres || (tried.perturbed && !tried.threshold_pivoting);
    // Pivoting mixes rows, and so leaks ε of the largest equilibrated unknown into the others, or ε² after a step.
    // Equilibration is not unique. It may be off by the spread in either direction, so the bound has the spread's square.
    let leak = if steps == 0 { epsilon } else { epsilon.powi(2) } * probe.spread.powi(2);
    let harmless = !factors.single_precision && Accuracy::standard(epsilon).accepts(leak);
    !rough && (factors.kind == Kind::Cholesky || harmless)
}

/// The step toward better factors, if the answer shows that they are needed and there is one.
fn blame_factors(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Option<Step> {
    let accuracy = &policy.accuracy;
    // Single-precision factors pass no verdict: whatever looks wrong is left to factors in double.
    let suspect =
        |m: &Measures| accuracy.falls_short(m) || m.out_of_range || m.relative_residual > accuracy.large_residual();
    if evidence.factors.single_precision && evidence.measures.iter().any(suspect) {
        return Some(Step::UseDouble);
    }
    let mut short = evidence.measures.iter().filter(|measures| accuracy.falls_short(measures)).peekable();
    short.peek()?;
    // Good factors are not to blame for an x that the element type cannot hold.
    match (short.all(|measures| measures.out_of_range), &evidence.probe) {
        (true, None) => Some(Step::Probe),
        (true, Some(probe)) if accuracy.accepts(probe.error) => None,
        _ => better_factors(policy, tried, evidence),
    }
}

/// The refusal of the final answer in one column, or the step that must come before it. `None` accepts it.
fn judge(policy: &Policy, tried: &Attempt, evidence: &Evidence, measures: &Measures, col: usize) -> Option<Step> {
    let (accuracy, residual) = (&policy.accuracy, measures.relative_residual);
    let verdict = accuracy.check(measures, col);
    match (&verdict, evidence.near_singular) {
        (Ok(()) | Err(Error::Inaccurate { .. }), Some(unknown)) if evidence.findings.nullity > 0 => {
            let consistent = verdict.is_ok() && measures.imbalance.max(residual) <= policy.largest_imbalance();
            let rank = policy.size - evidence.findings.nullity;
            let error =
                if policy.allows_singular() { Error::Inconsistent { col, rank } } else { Error::Singular { unknown } };
            return (!consistent).then_some(Step::Refuse(error));
        }
        // Perturbed pivots may have made it overflow, which only the last rung could show.
        (Err(Error::OutOfRange { .. }), unknown) if evidence.cpu_is_forbidden && tried.perturbed => {
            return Some(Step::Refuse(Error::NeedsCpu { unknown: unknown.unwrap_or(0) }));
        }
        (Err(Error::OutOfRange { .. }), Some(unknown)) => return Some(Step::Refuse(Error::Singular { unknown })),
        (Ok(()) | Err(Error::Inaccurate { .. }), _) if evidence.factors.kind != Kind::Qr => {}
        _ => return verdict.err().map(Step::Refuse),
    }
    // With the last rung forbidden, such an answer shows only that the rung is needed.
    if evidence.cpu_is_forbidden && (accuracy.falls_short(measures) || (residual >= 1.0 && tried.perturbed)) {
        let refusal = |probe: Probe| Step::Refuse(Error::NeedsCpu { unknown: probe.growth.unknown });
        return Some(evidence.probe.map_or(Step::Probe, refusal));
    }
    let large = residual > accuracy.large_residual() && (verdict.is_ok() || tried.threshold_pivoting);
    let step = large.then(|| explain_large_residual(policy, tried, evidence, measures)).flatten();
    step.or(verdict.err().map(Step::Refuse))
}

/// What to do about an answer whose residual is large beside b. A huge x makes any backward error small, so that says
/// nothing here. `None` means that the matrix is only ill-conditioned.
fn explain_large_residual(policy: &Policy, tried: &Attempt, evidence: &Evidence, measures: &Measures) -> Option<Step> {
    let (accuracy, residual) = (&policy.accuracy, measures.relative_residual);
    // A random right-hand side can miss a null vector. The answer's residual over its backward error is a lower bound on
    // its own growth, which is evidence too.
    let own_growth = residual.min(measures.unscaled_residual) / measures.error.max(accuracy.epsilon);
    let may_be_singular = |growth: Growth| {
        policy.may_be_singular(growth) || policy.may_be_singular(Growth { factor: own_growth, ..growth })
    };
    match evidence.growth {
        None if evidence.factors.pivoting.is_left_looking() => return Some(Step::EstimateGrowth),
        Some(growth) if residual < 1.0 && !may_be_singular(growth) => return None,
        _ => {}
    }
    let Some(Probe { growth, badly_scaled, .. }) = evidence.probe else { return Some(Step::Probe) };
    // A b outside the range leaves about ε times the growth. One that leaves far less, and little in the caller's
    // units, is consistent to working precision, and x is the rounded solution of a regular system.
    let consistent = residual <= growth.factor * accuracy.epsilon.powf(1.5)
        && measures.unscaled_residual <= accuracy.large_residual();
    // Perturbed factors can keep a probe small under any scaling.
    let only_scaled = badly_scaled && !(evidence.is_perturbed() && may_be_singular(growth));
    if accuracy.accepts(measures.error) && (consistent || only_scaled) {
        return None;
    }
    let treatment = if policy.allows_singular() { NullPivots::Drop } else { NullPivots::Raise };
    let unexamined = may_be_singular(growth) && tried.null_pivots == NullPivots::Keep;
    match evidence.cpu_is_forbidden {
        false if unexamined => Some(Step::DelayPivots(treatment)),
        _ if residual >= 1.0 => Some(Step::Refuse(Error::Singular { unknown: growth.unknown })),
        _ => (unexamined && residual > policy.largest_imbalance())
            .then_some(Step::Refuse(Error::NeedsCpu { unknown: growth.unknown })),
    }
}

/// Why the answers of enqueued calls cannot be vouched for, now that their factors have had this probe.
pub fn doubt_enqueued(
    policy: &Policy,
    tried: &Attempt,
    evidence: &Evidence,
    probe: &Probe,
    log: &CallLog,
) -> Option<&'static str> {
    let perturbed = tried.perturbed && !tried.threshold_pivoting;
    let safe = relaxed_measure_is_safe(policy, tried, evidence, probe, log.least_steps.unwrap_or(0));
    let hurried = !evidence.is_stable() && log.least_steps.is_some_and(|steps| steps < probe.refinement_steps);
    let grew = evidence.growth.is_some_and(|growth| policy.is_near_singular(growth));
    if evidence.near_singular.is_some() || grew || (perturbed && policy.residual_suggests_null_vector(probe)) {
        Some("the matrix is singular, or close to it")
    } else if !policy.is_solved(probe) || probe.took_fgmres {
        Some("the factors are too far from the matrix")
    } else if log.used_relaxed_measure && !safe {
        Some("the smallest unknowns need more work than an enqueued solve can do")
    } else {
        hurried.then_some("the factors need more steps of refinement than were taken")
    }
}
