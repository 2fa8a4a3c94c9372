//! The memory that each back end will need, with the matrix and the analysis.

use super::{Choice, Demand};
use crate::backend::{Setup, Values};
use crate::cpu::{self, Fill};
use crate::cuda::memory_estimate::MemoryEstimate;
use crate::device::Device;
use crate::matrix::{Assembled, Index, bytes};
use crate::numeric::Element;
use crate::solver::Options;
use crate::solver::analysis::Recipe;
use crate::symbolic::qr::QrPlan;
use crate::{Result, cuda};

fn on_host<T: Element>(a: &Assembled<T>, analysis: u64, backend: u64) -> Demand {
    let held = a.bytes() + analysis;
    Demand { whole: held + backend, held }
}

pub fn fronts_on_host<T: Element>(a: &Assembled<T>, setup: &Setup, single_precision: bool, columns: usize) -> Demand {
    let scaling = if setup.scaling.is_none() { 0 } else { bytes::<f64>(2 * a.pattern.rows) };
    let backend = cpu::memory_estimate::fronts::<T>(setup, a.values.len(), single_precision, columns);
    on_host(a, setup.plan.bytes() + scaling, backend)
}

pub fn left_looking_on_host<T: Element>(a: &Assembled<T>, fill: Fill, columns: usize) -> Demand {
    // The analysis holds the scaling, and the orders of the equations and of the unknowns.
    let analysis = bytes::<f64>(2 * a.pattern.rows) + bytes::<Index>(2 * a.pattern.rows);
    on_host(a, analysis, fill.bytes::<T>(&a.pattern, columns))
}

pub fn qr_on_host<T: Element>(a: &Assembled<T>, plan: &QrPlan, columns: usize) -> Demand {
    on_host(a, plan.bytes(), cpu::memory_estimate::qr::<T>(plan, a.values.len(), columns))
}

/// The need of QR on a GPU, and the bytes of it that are held from the start. QR has no use for the uploaded matrix,
/// but a named GPU holds that.
pub fn qr_on_gpu<T: Element>(
    values: &Values<T>,
    plan: &QrPlan,
    options: &Options,
    columns: usize,
) -> (MemoryEstimate, u64) {
    let a = values.assembled();
    let uploaded = if values.context.device() == Device::Auto { 0 } else { cuda::memory_estimate::matrix(a) };
    let need = cuda::qr::memory_estimate(plan, a, &options.tuning, columns);
    (MemoryEstimate { device: need.device + uploaded, ..need }, uploaded)
}

/// The device memory that the planned back end for a recipe needs, and the part of it that neither the back end nor
/// the values count as theirs.
pub fn planned_on_gpu<T: Element>(
    options: &Options,
    recipe: &Recipe,
    values: &Values<T>,
    columns: usize,
) -> Result<(MemoryEstimate, u64)> {
    if let Some(plan) = recipe.analysis.qr() {
        return Ok(qr_on_gpu(values, plan, options, columns));
    }
    let (setup, card) =
        (recipe.setup(&values.context, options)?, values.context.started_gpu().map(|gpu| gpu.info.rates));
    let single = Choice::new::<T>(options, &setup, card).is_single();
    Ok((cuda::memory_estimate::fronts(&setup, values.assembled(), &options.tuning, single, columns), 0))
}
