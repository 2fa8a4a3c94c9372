//! The recovery policy, and its rules for new factors. `answers.rs` has its rules for answers.

use super::answers::on_answer;
use super::best_effort::within_limit;
use super::state::Probe;
use super::{Attempt, Evidence, Policy};
use crate::Error;
use crate::backend::{Findings, NullPivots, PivotOrder, Pivoting};
use crate::numeric::Kind;

/// Replayed pivots whose growth is this many times that at the last search may only have a stale scaling, rather than
/// a singular matrix. It is an estimate, meant to lie above the changes between Newton steps.
const SUSPECT_GROWTH: f64 = 1e3;

/// The most times that slack is added for one matching of one set of values. Delayed pivots can fail again in the
/// parent, which shows only once they get there.
const MOST_SLACK_ROUNDS: u32 = 4;

/// Single-precision factors take their test solve at once if their weakest pivot is under this share of that at the last
/// test. It is an estimate: a matrix that turns singular loses nearly all of a pivot, and a Newton step much less.
const SUSPECT_PIVOT: f64 = 0.5;

/// One thing for the solver to do. A step that changes the back end also factorizes with the new one.
#[derive(Debug, Clone)]
pub enum Step {
    /// The factors will do or, if there is an answer, it stands.
    Accept,
    /// The answer goes to the caller with a mark that nothing vouches for it.
    AcceptAsBestEffort,
    Refuse(Error),

    /// Factorize with the back end as it is. It is only ever the first step.
    Factorize,
    /// Plan the usual back end anew in the order that threshold pivoting found for the last values. It is only ever the
    /// first step.
    FollowPivots(PivotOrder),
    /// Solve with a seeded random right-hand side, as accurately as the factors allow.
    Probe,
    /// Find out whether single-precision factors pass their test solve.
    TestSolve,
    /// Solve with a random right-hand side and no check, which shows cheaply whether a probe is needed.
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
    /// Give the fronts on a GPU room for delayed pivots, or more room. If that fails, the factors stay.
    AddSlack,
    /// Scale and match the current values anew. If that changes nothing, the factors stay.
    Rematch,
    /// Have the left-looking LU choose new pivots, by a stricter threshold if `strict`.
    SearchPivots {
        strict: bool,
    },
    /// Factorize these values on the CPU, with threshold pivoting and delayed pivots, and treat null pivots so.
    DelayPivots(NullPivots),
    /// Find the rank of these values on the CPU, and factorize a set of independent columns.
    PivotColumns,
    /// Return to the QR factors without column pivoting.
    KeepAllColumns,
}

/// What to do next, given what has been tried on these values and what the last step showed.
pub fn decide(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Step {
    let step = match tried.answer {
        None => on_factors(policy, tried, evidence),
        Some(stage) => on_answer(policy, tried, evidence, stage),
    };
    within_limit(step, policy, tried, evidence)
}

/// Whether the usual back end should follow the pivots of the factors in use from now on, so that values like the
/// current ones need no threshold pivoting. A near-singular matrix needs it in any order.
pub fn pivots_are_worth_keeping(usual: Pivoting, evidence: &Evidence) -> bool {
    let needed_and_regular = evidence.factors.pivoting == Pivoting::Threshold && evidence.near_singular.is_none();
    matches!(usual, Pivoting::InTiles | Pivoting::Bounded) && needed_and_regular && evidence.is_complete()
}

/// Whether new values should find the slack that the last ones had. It slows every factorization, so it goes if those
/// values could not be served even with it, or neither used it nor were in any doubt.
pub fn slack_is_worth_keeping(evidence: &Evidence) -> bool {
    let served = evidence.is_complete() && evidence.factors.pivoting != Pivoting::Threshold;
    served && (evidence.findings.delayed > 0 || evidence.probe.is_some())
}

fn on_factors(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Step {
    let (factors, findings) = (evidence.factors, evidence.findings);
    let switch = || another_kind(policy, tried, evidence);
    let qr_if = |allowed: bool| allowed.then(|| Step::Switch(vec![Kind::Qr]));
    let singular = |error| treat_as_singular(policy, tried, evidence).unwrap_or(Step::Refuse(error));
    match (&evidence.bad_values, findings.breakdown.map(|unknown| unknown as usize)) {
        (Some(error @ Error::NotSymmetric { .. }), _) => {
            switch().or(qr_if(policy.qr_if_unsymmetric)).unwrap_or(Step::Refuse(error.clone()))
        }
        (Some(error @ Error::NotFinite { .. }), _) => Step::Refuse(error.clone()),
        (Some(error), _) => singular(error.clone()),
        // In single precision a pivot that is not positive may be the work of rounding, so it is never an error.
        (None, Some(_)) if factors.single_precision => switch().unwrap_or(Step::UseDouble),
        (None, None) if findings.imprecise => Step::UseDouble,
        (None, None) if evidence.untested && !test_can_wait(policy, tried, evidence) => Step::TestSolve,
        (None, None) => check_pivots(policy, tried, evidence),
        (None, Some(unknown)) => match factors.pivoting {
            Pivoting::None => {
                let semidefinite = || treat_as_singular(policy, tried, evidence).filter(|_| policy.allows_singular());
                let step = switch().or(qr_if(policy.qr_if_indefinite)).or_else(semidefinite);
                step.unwrap_or(Step::Refuse(Error::NotPositiveDefinite { col: unknown }))
            }
            Pivoting::Orthogonal if evidence.cpu_is_forbidden => Step::Refuse(Error::RankNeedsCpu),
            Pivoting::Orthogonal => Step::PivotColumns,
            Pivoting::Columns if !policy.needs_full_rank => Step::Accept,
            // If the entries grew, the zero pivot may show only that small terms were lost.
            _ => better_factors(policy, tried, evidence).unwrap_or_else(|| singular(Error::Singular { unknown })),
        },
    }
}

/// Whether the test solve can be left to the first solve, which makes it at little cost. No answer is accepted before it.
fn test_can_wait(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> bool {
    let pivots = evidence.findings.weakest.zip(tried.tested_pivot);
    policy.postpones_test && pivots.is_some_and(|((now, _), tested)| now >= SUSPECT_PIVOT * tested)
}

/// Judges factors that are complete by their smallest pivot.
fn check_pivots(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Step {
    let (Findings { weakest, nullity, replaced, .. }, pivoting) = (evidence.findings, evidence.factors.pivoting);
    let (weak, probe) = (evidence.has_weak_pivot(policy), evidence.probe.as_ref());
    let grew = evidence.growth.is_some_and(|growth| policy.is_near_singular(growth));
    // The rank is part of the result, and a singular matrix need not have a weak pivot. A test solve is as good as a probe.
    let needs_rank = policy.allows_singular() && !evidence.factors.single_precision && policy.size > 0;
    // The probe may have little in the direction of the null vector, so after a small pivot a modest residual counts.
    let small = replaced > 0 || weakest.is_some_and(|(pivot, _)| pivot <= policy.small_pivot());
    let suggests_null_vector = |probe: &Probe| {
        policy.may_be_singular(probe.growth) || (small && probe.relative_residual > policy.accuracy.large_residual())
    };
    match (pivoting, probe) {
        // The estimate of the rank was on the edge, and only factors of all the columns give the least norm.
        (Pivoting::Columns, _) => Step::KeepAllColumns,
        (Pivoting::Orthogonal, _) => Step::Accept,
        _ if nullity > 0 => Step::Accept,
        _ if tried.slack_rounds > 0 && may_add_slack(tried, evidence) => Step::AddSlack,
        (_, None) if needs_rank => Step::Probe,
        (_, Some(probe)) if needs_rank && tried.null_pivots == NullPivots::Keep && suggests_null_vector(probe) => {
            treat_as_singular(policy, tried, evidence).unwrap_or(Step::Accept)
        }
        (Pivoting::InTiles | Pivoting::Bounded, Some(probe)) => check_probe_of_tiles(policy, tried, evidence, probe),
        (Pivoting::InTiles | Pivoting::Bounded, None) if weak => Step::Probe,
        // The last rung is always probed, so that the report can say if the matrix is near singular.
        (Pivoting::Threshold, None) if weakest.is_some() => Step::Probe,
        (Pivoting::Searched | Pivoting::Replayed, None) if weak && evidence.growth.is_none() => Step::EstimateGrowth,
        (Pivoting::Replayed, None) if grew => {
            let expected = evidence.growth.is_some_and(|now| now.factor <= SUSPECT_GROWTH * tried.growth_at_search);
            search_again(tried, evidence).filter(|_| !expected).unwrap_or(Step::Accept)
        }
        // Only a checked solve tells a huge inverse from factors whose entries have grown.
        (Pivoting::Searched, None) if grew => Step::Probe,
        (_, Some(probe)) if policy.shows_instability(probe) && pivoting != Pivoting::None => {
            better_factors(policy, tried, evidence).unwrap_or(Step::Accept)
        }
        _ => Step::Accept,
    }
}

/// Judges factors that pivot within tiles by their probe.
fn check_probe_of_tiles(policy: &Policy, tried: &Attempt, evidence: &Evidence, probe: &Probe) -> Step {
    // Otherwise every later solve would need FGMRES to make up for a matching that no longer suits the values.
    if probe.took_fgmres && tried.stale && !tried.tried_rematch {
        return Step::Rematch;
    }
    // Only factors that are not perturbed can tell a singular matrix from one that is nearly so.
    let suspect = policy.is_near_singular(probe.growth) || policy.residual_suggests_null_vector(probe);
    // Beside a huge x, the rows of the small unknowns keep their error under any pivoting.
    let excused = evidence.factors.pivoting == Pivoting::Bounded && policy.is_near_singular(probe.growth);
    let solved = policy.is_solved(probe) || excused;
    if solved && !(suspect && evidence.is_perturbed()) {
        return Step::Accept;
    }
    let last_resort =
        if solved { Step::Accept } else { Step::Refuse(Error::NeedsCpu { unknown: probe.growth.unknown }) };
    better_factors(policy, tried, evidence).unwrap_or(last_resort)
}

/// The step that serves a singular matrix, if the options ask for one and it has not been taken.
fn treat_as_singular(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Option<Step> {
    let step = match evidence.cpu_is_forbidden {
        true => Step::Refuse(Error::RankNeedsCpu),
        false => Step::DelayPivots(policy.null_pivots),
    };
    (policy.null_pivots != NullPivots::Keep && tried.null_pivots == NullPivots::Keep).then_some(step)
}

/// The next step toward better factors, if there is one.
pub(super) fn better_factors(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Option<Step> {
    let factors = evidence.factors;
    let null_pivots = if policy.allows_singular() { NullPivots::Drop } else { NullPivots::Keep };
    let delay = (!evidence.cpu_is_forbidden).then_some(Step::DelayPivots(null_pivots));
    let lu_is_open = factors.kind != Kind::Lu && policy.kinds.contains(&Kind::Lu);
    // A matching mends LU's pivots or a bad scaling for good, while that of a KKT matrix is stale a step later.
    let rematch_first = factors.kind == Kind::Lu || evidence.probe.is_some_and(|probe| probe.badly_scaled);
    let slack_is_next = may_add_slack(tried, evidence) && (tried.tried_rematch || !rematch_first);
    match (factors.pivoting, evidence.exactly_symmetric) {
        (Pivoting::Searched | Pivoting::Replayed, _) => search_again(tried, evidence).or(delay),
        (Pivoting::Signed, _) => delay,
        (Pivoting::Threshold, _) => {
            let grew = !Findings::is_modest(evidence.findings.growth, policy.accuracy.epsilon);
            (grew && policy.qr_if_unstable).then(|| Step::Switch(vec![Kind::Qr]))
        }
        (Pivoting::Orthogonal | Pivoting::Columns, _) => None,
        _ if factors.single_precision => Some(Step::UseDouble),
        _ if slack_is_next => Some(Step::AddSlack),
        (_, None) if lu_is_open => Some(Step::CheckSymmetry),
        // In an ill-conditioned matrix, even an asymmetry at the level of rounding can spoil the answer.
        (_, Some(false)) if lu_is_open => Some(Step::Switch(vec![Kind::Lu])),
        (Pivoting::None, _) => another_kind(policy, tried, evidence),
        _ if !tried.tried_rematch => Some(Step::Rematch),
        _ => delay,
    }
}

/// Whether [`Step::AddSlack`] is open.
pub fn may_add_slack(tried: &Attempt, evidence: &Evidence) -> bool {
    evidence.can_add_slack && tried.slack_rounds < MOST_SLACK_ROUNDS
}

/// A switch to the candidates other than the current kind, if there are any.
fn another_kind(policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Option<Step> {
    let candidates = tried.candidates.as_deref().unwrap_or(policy.kinds);
    let others: Vec<Kind> = candidates.iter().copied().filter(|&kind| kind != evidence.factors.kind).collect();
    (!others.is_empty()).then_some(Step::Switch(others))
}

/// The next search of the left-looking LU: an ordinary one after replayed pivots, and then a strict one.
fn search_again(tried: &Attempt, evidence: &Evidence) -> Option<Step> {
    let step = Step::SearchPivots { strict: evidence.factors.pivoting == Pivoting::Searched };
    (!tried.threshold_pivoting).then_some(step)
}
