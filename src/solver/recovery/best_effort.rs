//! The recovery policy for callers who judge answers themselves.

use super::{Attempt, Evidence, Policy, Step};
use crate::Error;
use crate::solver::Recovery;

/// The step that the strict policy chose, unless it is past the caller's limit or refuses an answer that exists.
pub(super) fn within_limit(step: Step, policy: &Policy, tried: &Attempt, evidence: &Evidence) -> Step {
    // Without factors there is no answer to settle for.
    let Some(limit) = policy.best_effort.filter(|_| evidence.is_complete()) else { return step };
    let allowed = match step {
        Step::Fgmres => limit != Recovery::Refinement,
        Step::Refuse(Error::NotFinite { .. } | Error::OutOfRange { .. }) => true,
        Step::Refuse(_) => false,
        Step::Accept | Step::Refine | Step::RequireStrictMeasure | Step::KeepAllColumns => true,
        Step::TestSolve | Step::UseDouble => true,
        _ => limit == Recovery::Full,
    };
    let faults = (evidence.first_column..).zip(&evidence.measures).filter_map(|(col, measures)| {
        policy.accuracy.check(measures, col).err().filter(|error| !matches!(error, Error::Inaccurate { .. }))
    });
    match tried.answer {
        _ if allowed => step,
        None => Step::Accept,
        Some(_) => faults.map(Step::Refuse).next().unwrap_or(Step::AcceptAsBestEffort),
    }
}
