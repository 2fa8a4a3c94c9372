//! The process's record of which GPUs have been disabled and which have failed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use super::sync::lock;
use crate::device::loading::functions::{cublas, cuda, cusolver, cusparse, nvrtc};
use crate::{Error, Result};

static DISABLED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

/// The message of each GPU's first failure.
static FAILED: Mutex<BTreeMap<usize, String>> = Mutex::new(BTreeMap::new());

/// Keeps the automatic choice off `cuda:N`, and refuses new contexts that name it. Existing contexts go on using it.
pub fn disable_gpu(ordinal: usize) {
    lock(&DISABLED).insert(ordinal);
}

/// Undoes [`disable_gpu`], and forgets that the GPU has failed.
pub fn enable_gpu(ordinal: usize) {
    lock(&DISABLED).remove(&ordinal);
    lock(&FAILED).remove(&ordinal);
}

pub fn check_enabled(ordinal: usize) -> Result<()> {
    match lock(&DISABLED).contains(&ordinal) {
        true => Err(Error::Unavailable(format!("the program has disabled cuda:{ordinal}"))),
        false => Ok(()),
    }
}

/// Why the automatic choice must pass over a GPU that is otherwise suitable.
pub fn obstacle(ordinal: usize) -> Option<String> {
    let disabled = lock(&DISABLED).contains(&ordinal).then(|| "the program has disabled it".into());
    disabled.or_else(|| lock(&FAILED).get(&ordinal).map(|cause| format!("it has failed: {cause}")))
}

/// Records the error if it is a fault of the GPU itself. A lack of memory is not, since the next problem may be smaller.
pub fn note_failure(ordinal: usize, error: &Error) {
    let out_of_memory = [
        cuda::OUT_OF_MEMORY,
        nvrtc::OUT_OF_MEMORY,
        cublas::OUT_OF_MEMORY,
        cusparse::OUT_OF_MEMORY,
        cusolver::OUT_OF_MEMORY,
    ];
    if matches!(error, Error::Device { status, .. } if status.is_none_or(|status| !out_of_memory.contains(&status))) {
        lock(&FAILED).entry(ordinal).or_insert_with(|| error.to_string());
    }
}

/// Logs a failure in a destructor, which has no caller to return it to. It says whether the result was a success.
pub fn log_failure(result: Result<()>) -> bool {
    result.inspect_err(|error| tracing::warn!("while releasing the GPU: {error}")).is_ok()
}
