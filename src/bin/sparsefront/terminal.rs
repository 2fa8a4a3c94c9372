//! Results on standard output, and messages and progress on standard error. Unlike `println!`, nothing here panics.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use sparsefront::{Options, Progress};

use super::failure::{Blame, Failure};

const STANDARD_OUTPUT: [&str; 3] = ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];

const TICK: Duration = Duration::from_millis(100);

static SILENT: AtomicBool = AtomicBool::new(false);

/// The spinner of the [`phase`] that is running.
static SPINNER: Mutex<Option<ProgressBar>> = Mutex::new(None);

/// Writes a line of results.
pub fn print(line: impl Display) -> Result<(), Failure> {
    writeln!(io::stdout(), "{line}").blame("standard output")
}

/// Writes results, to standard error if the output file `out` is standard output.
pub fn print_beside(out: Option<&Path>, results: String) -> Result<(), Failure> {
    if out.is_some_and(|out| STANDARD_OUTPUT.map(Path::new).contains(&out)) {
        note(results);
        return Ok(());
    }
    print(results)
}

/// Labelled lines, aligned.
pub fn aligned(lines: &[(impl AsRef<str>, String)]) -> String {
    let width = lines.iter().map(|(label, _)| label.as_ref().len()).max().unwrap_or(0);
    lines.iter().map(|(label, text)| format!("{:width$}  {text}", label.as_ref())).collect::<Vec<_>>().join("\n")
}

/// Writes a message. If that fails there is nowhere left to say so.
pub fn note(message: impl Display) {
    if !SILENT.load(Relaxed) {
        let _ = writeln!(io::stderr(), "{message}");
    }
}

/// Drops all later messages, which another MPI rank writes too.
#[cfg(feature = "mpi")]
pub fn silence() {
    SILENT.store(true, Relaxed);
}

/// Runs `work` under a spinner, which shows only if standard error is a terminal.
pub fn phase<R>(name: &'static str, work: impl FnOnce() -> R) -> R {
    let style = ProgressStyle::with_template("{spinner} {msg}{prefix} ({elapsed})").expect("the template is valid");
    let spinner = ProgressBar::new_spinner().with_style(style).with_message(name);
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(TICK);
    }
    *SPINNER.lock().unwrap_or_else(PoisonError::into_inner) = Some(spinner.clone());
    let result = work();
    spinner.finish_and_clear();
    result
}

/// The options of a solver whose progress is to show beside the spinner.
pub fn showing_progress(options: Options) -> Options {
    let show = |Progress { phase, share, .. }| {
        if let Some(spinner) = &*SPINNER.lock().unwrap_or_else(PoisonError::into_inner) {
            let step = if phase.to_string() == spinner.message() { String::new() } else { format!(": {phase}") };
            spinner.set_prefix(format!("{step} {:.0}%", 100.0 * share));
        }
        ControlFlow::Continue(())
    };
    if io::stderr().is_terminal() { options.progress(show) } else { options }
}
