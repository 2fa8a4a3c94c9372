//! Checks that programs and scripts written for release 0.1.0 still work. See README.md: this folder is never edited.

// A new lint or a deprecation must not force an edit.
#![allow(warnings, future_incompatible, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)]

/// Also compiled without the default features, by the package in minimal/.
#[macro_use]
mod api;
#[cfg(feature = "cli")]
mod command;
mod examples;
mod features;

use std::env;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    if let Ok(name) = env::var(examples::VARIABLE) {
        return examples::run_here(&name);
    }
    let mut tests = [api::tests(), examples::tests(), features::tests()].concat();
    #[cfg(feature = "cli")]
    tests.extend(command::tests());
    let trials = tests.into_iter().map(|(name, test)| Trial::test(name, move || Ok(test()?)));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit()
}
