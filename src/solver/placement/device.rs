//! Trying the GPU, and moving to the CPU when the automatic device allows that.

use std::sync::Arc;

use super::Loss;
use crate::device::{Device, Gpu, Rates, SparseContext, runtime};
use crate::solver::{Engine, Options};
use crate::{Error, Memory, Result};

/// The outcome of [`try_gpu`].
pub enum Tried<R> {
    /// It was made, on this GPU.
    Gpu(R, Device),
    /// The caller must make it on the CPU. If a GPU was tried, this says why that failed.
    Cpu(Option<String>),
    /// The caller must make it on the CPU for now, because CUDA is not yet worth starting.
    Later(Loss),
}

/// Makes something on the context's GPU, if it has one. The automatic device passes over a GPU that does not pay or
/// that fails, except for cuSOLVER, which needs it. `saving` predicts the seconds that a GPU saves in a refactorization and a
/// solve, from the GPU's rates once CUDA has started.
pub fn try_gpu<R>(
    context: &SparseContext,
    options: &Options,
    saving: impl Fn(Option<Rates>) -> f64,
    make: impl FnOnce(&Arc<Gpu>) -> Result<R>,
) -> Result<Tried<R>> {
    let automatic = is_automatic(context, options);
    let gpu = match options.engine {
        Engine::Cusolver => Some(context.required_gpu()?),
        Engine::Native if automatic => match (Loss { seconds: saving(None) }) {
            loss if !loss.is_waiting() => None,
            loss if loss.repays_start(context, options) => {
                context.gpu().filter(|gpu| saving(Some(gpu.info.rates)) > 0.0)
            }
            loss => return Ok(Tried::Later(loss)),
        },
        Engine::Native => context.gpu(),
    };
    let Some(gpu) = gpu else { return Ok(Tried::Cpu(None)) };
    match make(gpu) {
        Ok(made) => Ok(Tried::Gpu(made, Device::Cuda(gpu.info.ordinal))),
        Err(error) if automatic => {
            runtime::note_failure(gpu.info.ordinal, &error);
            Ok(Tried::Cpu(Some(give_up(&error))))
        }
        Err(error) => Err(error),
    }
}

/// Gives the cause for the report, if work on `device` lacked memory there and the automatic device may get round that
/// by moving to the CPU. Otherwise it fails with the error.
pub fn leave(context: &SparseContext, options: &Options, device: Device, error: Error) -> Result<String> {
    let lacking = matches!(error, Error::OutOfMemory { memory: Memory::Device, .. }) && device != Device::Cpu;
    if lacking && is_automatic(context, options) { Ok(give_up(&error)) } else { Err(error) }
}

fn is_automatic(context: &SparseContext, options: &Options) -> bool {
    context.device() == Device::Auto && options.engine == Engine::Native
}

fn give_up(error: &Error) -> String {
    tracing::warn!("moving to the CPU: {error}");
    error.to_string()
}
