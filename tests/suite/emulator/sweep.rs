//! Runs a *life*, from making its objects to dropping them, once for each of its calls, with that call failing.
//!
//! A life checks whatever claims to have worked. The sweep checks that each error blames the device, and that nothing
//! panics or leaks.

use std::cell::Cell;
use std::env;

use sparsefront::{ErrorKind, MemoryManager, Result, runtime};

use crate::harness::probes::*;
use crate::support::*;

/// Makes a sweep try each call with each fault. Otherwise the faults take turns.
const WHOLE: &str = "SPARSEFRONT_WHOLE_SWEEPS";

/// Nor does it then try more calls than this, evenly spaced. Only lives that make several engines have more.
const MOST_CALLS: usize = 400;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Fault {
    /// One call fails, and the step is tried again. That must work.
    Retried,
    /// One call fails, and the caller goes on without that step.
    Ignored,
    /// So do all later calls, as after a kernel's crash.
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

    /// One try.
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

/// It ends early if an object cannot be made.
pub type Life<'a> = &'a dyn Fn(&Run) -> Option<()>;

pub fn sweep(life: Life<'_>) -> Outcome {
    let run = |fault| {
        let run = Run { fault, errors: Cell::new(0) };
        // The automatic device passes over a GPU that has failed.
        runtime::enable_gpu(0);
        assert!(life(&run).is_some() || fault != Fault::Retried, "the life ended early");
        run.errors.get()
    };
    let held = || (emulator_live_objects(), emulator_primary_retains(), MemoryManager::of_gpu(0).used());
    // The first run also compiles, which later ones do not.
    let (before, errors) = (held(), run(Fault::Retried));
    let start = emulator_calls();
    assert_eq!((errors, run(Fault::Retried), held()), (0, 0, before), "with no fault");

    let (calls, whole, mut errors) = (emulator_calls() - start, env::var_os(WHOLE).is_some(), 0);
    let stride = if whole { 1 } else { (calls as usize).div_ceil(MOST_CALLS) };
    for (number, call) in (1..=calls).step_by(stride).enumerate() {
        let faults = (0..).zip([Fault::Retried, Fault::Ignored, Fault::Lasting]);
        for (_, fault) in faults.filter(|(turn, _)| whole || number % 3 == *turn) {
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
