//! The automatic choice of device, from a rough model of the time of one factorization.

use super::Analysis;
use crate::Error;
use crate::cpu::Setup;
use crate::device::{Gpu, runtime};
use crate::matrix::Element;
use crate::symbolic::qr::QrPlan;

/// Seconds of one CPU thread for each flop, and for each entry of the factor.
const CPU_FLOP: f64 = 1.0 / 30e9;
const CPU_ENTRY: f64 = 10e-9;

/// Threads beyond this many add little, since the top of the tree and the memory bus limit them.
const USEFUL_THREADS: usize = 8;

/// Seconds of a GPU for each flop, for each level, and for each pivot of a level's largest front.
const GPU_FLOP: f64 = 1.0 / 10e12;
const GPU_LEVEL: f64 = 30e-6;
const GPU_PIVOT: f64 = 0.4e-6;

/// For QR: seconds of one CPU thread and of a GPU for each flop, and of a GPU for each reflector of a level's largest
/// front. Estimates.
const CPU_QR_FLOP: f64 = 1.0 / 8e9;
const GPU_QR_FLOP: f64 = 1.0 / 2e12;
const GPU_REFLECTOR: f64 = 3e-6;

/// Starting CUDA takes about a second, which a saving under this many seconds needs hundreds of factorizations to repay.
const LEAST_SAVING: f64 = 5e-3;

/// Seconds of the left-looking route for each flop, and for each entry of the factors. Estimates.
const LEFT_LOOKING_FLOP: f64 = 0.5e-9;
const LEFT_LOOKING_ENTRY: f64 = 3e-9;

/// Whether left-looking LU takes so long that a GPU could save enough.
pub fn gpu_may_pay<T: Element>(analysis: &Analysis) -> bool {
    let flops = analysis.flops() * if T::IS_COMPLEX { 4.0 } else { 1.0 };
    2.0 * (flops * LEFT_LOOKING_FLOP + analysis.factor_entries() as f64 * LEFT_LOOKING_ENTRY) > LEAST_SAVING
}

pub fn gpu_pays<T: Element>(setup: &Setup, threads: usize) -> bool {
    let (plan, sides) = (&setup.plan, setup.kind.sides() as f64);
    let flops = sides * plan.flops * if T::IS_COMPLEX { 4.0 } else { 1.0 };
    let cpu = (flops * CPU_FLOP + sides * plan.factor_entries as f64 * CPU_ENTRY) / threads.min(USEFUL_THREADS) as f64;
    let latency = plan.levels.iter().map(|level| {
        let pivots = plan.fronts[level.fronts.clone()].iter().map(|front| front.pivots).max().unwrap_or(0);
        GPU_LEVEL + GPU_PIVOT * f64::from(pivots)
    });
    cpu - (flops * GPU_FLOP + latency.sum::<f64>()) > LEAST_SAVING
}

pub fn gpu_pays_for_qr<T: Element>(plan: &QrPlan, threads: usize) -> bool {
    let flops = plan.flops * if T::IS_COMPLEX { 4.0 } else { 1.0 };
    let cpu = (flops * CPU_QR_FLOP + plan.arena as f64 * CPU_ENTRY) / threads.min(USEFUL_THREADS) as f64;
    let latency = plan.levels.iter().map(|level| {
        let reflectors = plan.fronts[level.clone()].iter().map(|front| front.reflectors()).max().unwrap_or(0);
        GPU_LEVEL + GPU_REFLECTOR * reflectors as f64
    });
    cpu - (flops * GPU_QR_FLOP + latency.sum::<f64>()) > LEAST_SAVING
}

/// Notes that the automatic device is moving to the CPU, because an engine could not be made on the GPU.
pub fn give_up(gpu: &Gpu, error: &Error) {
    tracing::warn!("moving to the CPU: {error}");
    runtime::note_failure(gpu.info.ordinal, error);
}
