//! Recovery: what to do when factors or answers fall short.
//!
//! [`decide`] is a pure function from the [`Policy`], the [`Attempt`] so far and the latest [`Evidence`] to the next
//! [`Step`]. It knows neither the element type nor the device. One loop, in `run.rs`, carries the steps out.
//! `docs/internals/recovery.md` lists the transitions, and `tests.rs` has a test for each of them.

mod answers;
mod best_effort;
mod correction;
mod decide;
mod iterate;
mod probe;
mod run;
mod state;
#[cfg(test)]
mod tests;

pub use answers::doubt_enqueued;
pub use decide::{Step, decide, may_add_slack, pivots_are_worth_keeping, slack_is_worth_keeping};
pub use probe::{Effort, ProbeVectors};
pub use state::{Attempt, Evidence, Policy, Probe};
