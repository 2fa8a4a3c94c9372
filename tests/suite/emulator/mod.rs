//! Tests that watch or break the emulated driver.
//!
//! Libraries load once and the emulator's counters cover the process, so each scenario runs in a child process.

mod cache;
mod devices;
mod faults;
mod lifetime;
mod placement;
mod sweep;

use std::env;
use std::ffi::OsStr;
use std::process::{Command, ExitCode};

use crate::harness::Stop;
use crate::support::*;

/// Names the scenario that a child runs in place of the suite.
const SCENARIO: &str = "SPARSEFRONT_TEST_SCENARIO";

/// A child's exit status when its scenario cannot run here.
const IGNORED: u8 = 77;

type Scenario = (&'static str, fn() -> Outcome);

pub fn register(suite: &mut Suite) {
    cache::register(suite);
    devices::register(suite);
    faults::register(suite);
    lifetime::register(suite);
    placement::register(suite);
}

pub fn run_if_child() -> Option<ExitCode> {
    let wanted = env::var(SCENARIO).ok()?;
    let scenarios =
        [cache::SCENARIOS, devices::SCENARIOS, faults::SCENARIOS, lifetime::SCENARIOS, placement::SCENARIOS].concat();
    let (_, scenario) = scenarios.iter().find(|(name, _)| *name == wanted).expect("the scenario is listed");
    let (status, cause) = match scenario() {
        Ok(()) => return Some(ExitCode::SUCCESS),
        Err(Stop::Failed(cause)) => (1, cause),
        Err(Stop::Ignored(cause)) => (IGNORED, cause),
    };
    eprint!("{cause}");
    Some(status.into())
}

fn in_child(scenario: &str, variables: &[(&str, &OsStr)]) -> Outcome {
    let output = Command::new(env::current_exe()?).env(SCENARIO, scenario).envs(variables.iter().copied()).output()?;
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        Some(0) => Ok(()),
        Some(code) if code == i32::from(IGNORED) => Err(Stop::Ignored(said)),
        _ => Err(Stop::Failed(format!("{scenario} ended with {}\n{said}", output.status))),
    }
}

fn add(suite: &mut Suite, name: &str, test: impl Fn() -> Outcome + Send + 'static) {
    suite.add(&format!("emulator::{name}"), &[Need::Emulator], test);
}

/// A context of its own on the emulated GPU.
fn gpu() -> Engine {
    Engine::new(sparsefront::Device::Cuda(0), true)
}
