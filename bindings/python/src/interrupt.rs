//! Noticing Ctrl-C while the main thread is inside the solver.
//!
//! Python runs its handlers only on the main thread and between bytecodes, but the solver asks whether to go on from any
//! of its threads. So for the length of a call we put our own handler in place. It sets a flag, and tells Python too.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub fn is_interrupted() -> bool {
    INTERRUPTED.load(Relaxed)
}

/// Runs `work` on the main thread, during which [`is_interrupted`] tells whether Ctrl-C has been pressed.
#[cfg(unix)]
pub fn watching<R>(work: impl FnOnce() -> R) -> R {
    use libc::{SIG_DFL, SIG_IGN, SIGINT, sigaction};

    extern "C" fn handle(_: libc::c_int) {
        INTERRUPTED.store(true, Relaxed);
        // SAFETY: Python allows this call from a signal handler, without the GIL.
        unsafe { pyo3::ffi::PyErr_SetInterrupt() }
    }

    struct Restore(sigaction);

    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the action is the one that the system reported.
            unsafe { sigaction(SIGINT, &self.0, std::ptr::null_mut()) };
            INTERRUPTED.store(false, Relaxed);
        }
    }

    // SAFETY: zeros are a valid `sigaction`, and `handle` does only what is allowed in a signal handler.
    let _restore = unsafe {
        let (mut theirs, mut ours): (sigaction, sigaction) = std::mem::zeroed();
        sigaction(SIGINT, std::ptr::null(), &mut theirs);
        (![SIG_DFL, SIG_IGN].contains(&theirs.sa_sigaction)).then(|| {
            ours.sa_sigaction = handle as *const () as libc::sighandler_t;
            sigaction(SIGINT, &ours, std::ptr::null_mut());
            Restore(theirs)
        })
    };
    work()
}

/// On other systems Ctrl-C takes effect once the call has returned.
#[cfg(not(unix))]
pub fn watching<R>(work: impl FnOnce() -> R) -> R {
    work()
}
