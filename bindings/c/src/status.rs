//! Statuses and messages.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

use sparsefront::{Error, ErrorKind, Result};

/// What a call returns. Later releases may add values, all of which are failures.
pub type Status = i32;

pub const SPARSEFRONT_OK: Status = 0;
/// An argument is at fault: a null pointer, a bad size or index, or a missing symmetry.
pub const SPARSEFRONT_ERROR_INPUT: Status = 1;
/// The matrix is singular. Under "allow_singular", a right-hand side is also outside its range.
pub const SPARSEFRONT_ERROR_SINGULAR: Status = 2;
pub const SPARSEFRONT_ERROR_NOT_POSITIVE_DEFINITE: Status = 3;
/// The system could not be solved for another numerical reason, such as an answer that failed its check.
pub const SPARSEFRONT_ERROR_NUMERICAL: Status = 4;
/// Some systems of a batch failed, and have NaN. The others have their results.
pub const SPARSEFRONT_ERROR_SOME_FAILED: Status = 5;
pub const SPARSEFRONT_ERROR_MEMORY: Status = 6;
/// The GPU that was asked for is missing or has failed, or a message between ranks has failed.
pub const SPARSEFRONT_ERROR_DEVICE: Status = 7;
/// A file could not be read or written, or does not hold what it should.
pub const SPARSEFRONT_ERROR_FILE: Status = 8;
pub const SPARSEFRONT_ERROR_CANCELLED: Status = 9;
/// The values or a right-hand side hold NaN or infinity.
pub const SPARSEFRONT_ERROR_NOT_FINITE: Status = 10;
/// The library has a fault. The handle that was in use can only be destroyed.
pub const SPARSEFRONT_ERROR_INTERNAL: Status = 11;

thread_local! {
    /// The message of this thread's last failure, and the unknown that it blames.
    static LAST: RefCell<(CString, i64)> = RefCell::new((CString::default(), -1));
}

/// The cause of this thread's last failure. The text is valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn sparsefront_message() -> *const c_char {
    LAST.try_with(|last| last.borrow().0.as_ptr()).unwrap_or(c"".as_ptr())
}

/// The unknown that this thread's last failure blames, counted as the matrix counts, or -1 if it blames none.
#[unsafe(no_mangle)]
pub extern "C" fn sparsefront_blamed_unknown() -> i64 {
    LAST.try_with(|last| last.borrow().1).unwrap_or(-1)
}

/// The version of the library, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn sparsefront_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Runs the body of a call, and turns its error or its panic into a status and a message.
pub(crate) fn guard(body: impl FnOnce() -> Result<()>) -> Status {
    let ((status, unknown), message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return SPARSEFRONT_OK,
        // The library's hints name its own calls.
        Ok(Err(error)) => (classify(&error), error.to_string().replace("`.triangle()`", "a flag for its symmetry")),
        Err(_) => ((SPARSEFRONT_ERROR_INTERNAL, None), "sparsefront panicked, which is a fault of its own".into()),
    };
    let failure = (CString::new(message).unwrap_or_default(), unknown.map_or(-1, |unknown| unknown as i64));
    // A thread that is ending may have lost its variables already.
    _ = LAST.try_with(|last| last.replace(failure));
    status
}

fn classify(error: &Error) -> (Status, Option<usize>) {
    match error {
        Error::Singular { unknown } | Error::StructurallySingular { unknown } => {
            (SPARSEFRONT_ERROR_SINGULAR, Some(*unknown))
        }
        Error::Inconsistent { .. } => (SPARSEFRONT_ERROR_SINGULAR, None),
        Error::NotPositiveDefinite { col } => (SPARSEFRONT_ERROR_NOT_POSITIVE_DEFINITE, Some(*col)),
        Error::NeedsCpu { unknown } | Error::NeedsOneRank { unknown, .. } => {
            (SPARSEFRONT_ERROR_NUMERICAL, Some(*unknown))
        }
        Error::NotFinite { .. } => (SPARSEFRONT_ERROR_NOT_FINITE, None),
        Error::Interior { cause } => classify(cause),
        Error::Instances { cause, .. } => (SPARSEFRONT_ERROR_SOME_FAILED, classify(cause).1),
        Error::OutOfMemory { .. } => (SPARSEFRONT_ERROR_MEMORY, None),
        Error::Io(_) | Error::Saved { .. } => (SPARSEFRONT_ERROR_FILE, None),
        // This includes a failure on one rank, whose kind all ranks know.
        _ => match error.kind() {
            ErrorKind::Input => (SPARSEFRONT_ERROR_INPUT, None),
            ErrorKind::Numerical => (SPARSEFRONT_ERROR_NUMERICAL, None),
            ErrorKind::Cancelled => (SPARSEFRONT_ERROR_CANCELLED, None),
            _ => (SPARSEFRONT_ERROR_DEVICE, None),
        },
    }
}
