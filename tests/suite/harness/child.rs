//! Running one test in a child process of the suite's own executable.

use std::env;
use std::ffi::OsStr;
use std::process::{Command, ExitCode};

use super::{Outcome, Stop};

/// Names the test or the scenario that a child runs in place of the suite.
const NAME: &str = "SPARSEFRONT_TEST_CHILD";

/// A child's exit status when its test cannot run on this machine.
const IGNORED: u8 = 77;

/// The name that this process was told to run, if it is a child.
pub fn assignment() -> Option<String> {
    env::var(NAME).ok()
}

/// Runs the test or the scenario `name` in a child that has these further environment variables.
pub fn in_child(name: &str, variables: &[(&str, &OsStr)]) -> Outcome {
    let output = Command::new(env::current_exe()?).env(NAME, name).envs(variables.iter().copied()).output()?;
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        Some(0) => Ok(()),
        Some(code) if code == i32::from(IGNORED) => Err(Stop::Ignored(messages)),
        _ => Err(Stop::Failed(format!("{name} ended with {}\n{messages}", output.status))),
    }
}

/// Prints the cause of a child's outcome, and returns the exit status that [`in_child`] expects for it.
pub fn exit_status(outcome: Outcome) -> ExitCode {
    let (status, cause) = match outcome {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Stop::Failed(cause)) => (1, cause),
        Err(Stop::Ignored(cause)) => (IGNORED, cause),
    };
    eprint!("{cause}");
    status.into()
}
