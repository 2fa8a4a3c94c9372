//! Tests that watch or break the emulated driver.
//!
//! Libraries load once and the emulator's counters cover the process, so each scenario runs in a child process.

mod cache;
mod devices;
mod faults;
mod injection;
mod libraries;
mod lifetime;
mod machines;
mod placement;
mod precision;

use std::process::ExitCode;

use crate::harness::child::{self, in_child};
use crate::support::*;

type Scenario = (&'static str, fn() -> Outcome);

pub fn register(suite: &mut Suite) {
    cache::register(suite);
    devices::register(suite);
    faults::register(suite);
    libraries::register(suite);
    lifetime::register(suite);
    machines::register(suite);
    placement::register(suite);
    precision::register(suite);
}

/// Runs a scenario and returns its exit status, if this process is a child that was told to.
pub fn run_if_child() -> Option<ExitCode> {
    let wanted = child::assignment()?;
    let scenarios = [
        cache::SCENARIOS,
        devices::SCENARIOS,
        faults::SCENARIOS,
        libraries::SCENARIOS,
        lifetime::SCENARIOS,
        machines::SCENARIOS,
        placement::SCENARIOS,
        precision::SCENARIOS,
    ]
    .concat();
    let (_, scenario) = scenarios.iter().find(|(name, _)| *name == wanted)?;
    Some(child::exit_status(scenario()))
}

fn add(suite: &mut Suite, name: &str, test: impl Fn() -> Outcome + Send + 'static) {
    suite.add(&format!("emulator::{name}"), &[Need::Emulator], test);
}

/// A target on the emulated GPU, with a context of its own.
fn gpu() -> Target {
    Target::new(sparsefront::Device::Cuda(0), true)
}
