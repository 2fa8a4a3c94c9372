//! Fault injection: runs a program once for each CUDA call that it makes, with that call failing.
//!
//! The program makes its objects, uses them and drops them, and checks every result that claims success. This module
//! checks that each error is of the kind `Resource`, and that nothing panics or leaks.

use std::cell::Cell;
use std::env;

use sparsefront::{ErrorKind, MemoryManager, Result, runtime};

use crate::harness::probes::*;
use crate::support::*;

/// If this variable is set, each call is tried with each kind of fault. Otherwise the kinds take turns.
const EXHAUSTIVE: &str = "SPARSEFRONT_WHOLE_SWEEPS";

/// Without that variable, at most this many calls are tried, evenly spaced. Only programs that make several back ends
/// have more.
const MOST_CALLS: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    /// One call fails, and the step is tried again. That must work.
    Retried,
    /// One call fails, and the caller goes on without that step.
    Ignored,
    /// One call fails and so do all later ones, as they do after a kernel has crashed.
    Lasting,
}

pub struct Run {
    fault: Fault,
    errors: Cell<usize>,
}

impl Run {
    pub fn had_errors(&self) -> bool {
        self.errors.get() > 0
    }

    /// Takes the result of a step that is not tried again. An error must be of the kind `Resource`, and is counted.
    #[track_caller]
    pub fn attempt<R>(&self, result: Result<R>) -> Option<R> {
        let error = match result {
            Ok(done) => return Some(done),
            Err(error) => error,
        };
        assert_eq!(error.kind(), ErrorKind::Resource, "{error}");
        self.errors.set(self.errors.get() + 1);
        None
    }

    /// A step that is tried again if the fault asks for that, so it must not change its own input.
    #[track_caller]
    pub fn step<R>(&self, mut step: impl FnMut() -> Result<R>) -> Option<R> {
        match self.attempt(step()) {
            None if self.fault == Fault::Retried => Some(step().expect("the second try failed too")),
            done => done,
        }
    }
}

/// A program under test. It returns `None` if it had to end early because an object could not be made.
pub type Program<'a> = &'a dyn Fn(&Run) -> Option<()>;

pub fn inject_faults(program: Program<'_>) -> Outcome {
    let run = |fault| {
        let run = Run { fault, errors: Cell::new(0) };
        // The automatic device passes over a GPU that has failed.
        runtime::enable_gpu(0);
        assert!(program(&run).is_some() || fault != Fault::Retried, "the program ended early");
        run.errors.get()
    };
    let held = || (emulator_live_objects(), emulator_primary_retains(), MemoryManager::of_gpu(0).used());
    // The first run also compiles, which later ones do not.
    let (before, errors) = (held(), run(Fault::Retried));
    let start = emulator_calls();
    assert_eq!((errors, run(Fault::Retried), held()), (0, 0, before), "with no fault");

    let (calls, exhaustive, mut errors) = (emulator_calls() - start, env::var_os(EXHAUSTIVE).is_some(), 0);
    let stride = if exhaustive { 1 } else { (calls as usize).div_ceil(MOST_CALLS) };
    for (number, call) in (1..=calls).step_by(stride).enumerate() {
        let faults = (0..).zip([Fault::Retried, Fault::Ignored, Fault::Lasting]);
        for (_, fault) in faults.filter(|(turn, _)| exhaustive || number % 3 == *turn) {
            case(format!("call {call} of {calls}, {fault:?}"), || {
                if fault == Fault::Lasting {
                    emulator_fail_from(call)
                } else {
                    emulator_fail_at(call)
                }
                errors += run(fault);
                emulator_fail_at(0);
                assert_eq!(held(), before, "live objects, retains and bytes");
                Ok(())
            })?;
        }
    }
    assert!(errors > 0, "no failure was ever reported");
    Ok(())
}
