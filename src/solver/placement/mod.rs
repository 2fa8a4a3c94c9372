//! Placement: which back end serves a recipe, and on which device.
//!
//! [`place`] is the only code that names the back ends. A new one needs a line there.

mod cost;
mod device;
pub mod estimates;
mod late_start;
mod memory;
mod on_gpu;
mod precision;
mod route;

use std::sync::Arc;

pub use device::{Tried, leave, try_gpu};
pub use late_start::{Loss, follow_data};
pub use memory::{Demand, free_on_host};
pub(super) use on_gpu::least_out_of_core;
pub use precision::{Choice, Tradeoff, likely_precision};
pub(super) use route::{is_clearly_thick, left_looking_is_open, left_looking_suits, search_pivots, takes_left_looking};

use super::analysis::Recipe;
use super::{Engine, Options, Route};
use crate::backend::qr::{FullRank, QrFactors, RankTest, factors_for};
use crate::backend::{Backend, NullPivots, Values};
use crate::device::{Device, Gpu};
use crate::distributed::{Distributed, Settings};
use crate::numeric::Element;
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::symbolic::Sequence;
use crate::symbolic::qr::QrPlan;
use crate::{Error, Result, cpu, cuda};

/// Which of the back ends for a recipe is wanted.
pub enum Variant {
    /// The one that follows the analysis, on the device that suits it.
    Planned,
    /// The same on the GPU, with as little of its memory as is free now.
    Divided,
    /// The same on the CPU.
    OnCpu,
    /// The left-looking LU with these pivots, which were found under this scaling.
    LeftLooking(Box<Sequence>, Arc<Scaling>),
    /// Fronts on the CPU with threshold pivoting.
    DelayedPivots(NullPivots),
    /// QR on the CPU of a set of independent columns.
    PivotedColumns,
}

/// A back end that has no factors yet.
pub struct Placed<T> {
    pub backend: Box<dyn Backend<T>>,
    /// Why the automatic device is not on the GPU that it chose.
    pub moved_to_cpu: Option<String>,
    /// What it loses while it waits for CUDA to be worth starting.
    pub loss: Loss,
    /// The costs of single precision, if placement chose that itself and may return to double for speed.
    pub tradeoff: Option<Tradeoff>,
}

impl<T> Placed<T> {
    pub fn new(backend: impl Backend<T> + 'static) -> Self {
        Self { backend: Box::new(backend), moved_to_cpu: None, loss: Loss::default(), tradeoff: None }
    }
}

/// The type of [`place`].
pub(super) type Place<T> = fn(&Options, &Recipe, Variant, &mut Values<T>) -> Result<Placed<T>>;

/// Makes a back end for the current values.
pub(super) fn place<T: Element>(
    options: &Options,
    recipe: &Recipe,
    variant: Variant,
    values: &mut Values<T>,
) -> Result<Placed<T>> {
    if let Some(blocks) = &values.blocks {
        let settings = Settings { tuning: options.tuning, out_of_core: !options.in_core };
        return Distributed::new(blocks, &recipe.whole_setup(&values.context, options)?, values, settings)
            .map(Placed::new);
    }
    match (variant, recipe.analysis.qr()) {
        (variant, Some(plan)) => qr(options, plan, variant, values),
        (Variant::LeftLooking(sequence, scaling), None) => {
            cpu::LeftLooking::new(values, *sequence, &scaling, &options.monitor).map(Placed::new)
        }
        (variant, None) => fronts(options, recipe, variant, values),
    }
}

fn fronts<T: Element>(
    options: &Options,
    recipe: &Recipe,
    variant: Variant,
    values: &mut Values<T>,
) -> Result<Placed<T>> {
    let context = &values.context.clone();
    let delays = matches!(variant, Variant::DelayedPivots(_));
    let setup = &if delays { recipe.whole_setup(context, options) } else { recipe.setup(context, options) }?;
    let is_single = |card| Choice::new::<T>(options, setup, card).is_single() && !delays;
    let on_gpu = |gpu: &Arc<Gpu>| match variant {
        Variant::Divided => on_gpu::divided(gpu, options, recipe, values),
        _ => on_gpu::fronts(gpu, options, (recipe, setup), values),
    };
    let (moved_to_cpu, loss) = match variant {
        Variant::Planned | Variant::Divided if options.route != Route::Simplicial => {
            match try_gpu(context, options, |card| cost::gpu_saving::<T>(setup, is_single(card), card), on_gpu)? {
                Tried::Gpu(mut placed, _) => {
                    // A return to double precision gains no time if the factors would then go to the CPU.
                    let needs_single =
                        || cost::gpu_saving::<T>(setup, false, context.gpu().map(|gpu| gpu.info.rates)) <= 0.0;
                    placed.tradeoff.take_if(|_| context.device() == Device::Auto && needs_single());
                    return Ok(placed);
                }
                Tried::Cpu(cause) => (cause, Loss::default()),
                Tried::Later(loss) => (None, loss),
            }
        }
        _ => Default::default(),
    };
    let (slots, single) = (values.matrix.entries(), is_single(None));
    let on_cpu = || match variant {
        Variant::DelayedPivots(null_pivots) => {
            cpu::ThresholdFronts::new(setup, slots, null_pivots, options.least_norm).map(Placed::new)
        }
        _ if route::simplicial_suits(options, setup) => cpu::Simplicial::new(setup).map(Placed::new),
        _ => cpu::Fronts::new(setup, slots, single).map(Placed::new),
    };
    // Delayed pivots need at least about as much memory as planned ones.
    let placed =
        estimates::fronts_on_host(values.assembled(), setup, single, 1).on_host(|| context.threads(), on_cpu)?;
    Ok(Placed { moved_to_cpu, loss, ..placed })
}

fn qr<T: Element>(
    options: &Options,
    plan: &Arc<QrPlan>,
    variant: Variant,
    values: &mut Values<T>,
) -> Result<Placed<T>> {
    let (context, monitor) = (&values.context.clone(), &options.monitor);
    let test = RankTest::new(values.pattern(), options.rank_tolerance, T::EPSILON)?;
    // A short plan shows the rank to be deficient whatever the values are, so no GPU is tried.
    if plan.short && options.stay_on_gpu && context.named_gpu().is_some() {
        return Err(Error::RankNeedsCpu);
    }
    if plan.short || matches!(variant, Variant::PivotedColumns) {
        return Ok(Placed::new(cpu::qr::Deficient::new(plan, test, options.least_norm, monitor, qr_on_cpu)));
    }
    let on_gpu = |gpu: &Arc<Gpu>| -> Result<Box<dyn QrFactors<T>>> {
        // cuSOLVER refuses a matrix without columns.
        if options.engine == Engine::Cusolver && plan.cols() > 0 {
            return factors_for(plan, values, &mut |values| {
                Ok(Box::new(cuda::CusolverQr::new(gpu, plan, values, monitor)?))
            });
        }
        let (need, uploaded) = estimates::qr_on_gpu(values, plan, options, 1);
        Demand::of_gpu(gpu, need, uploaded + values.device_bytes()).on_gpu(gpu, || {
            factors_for(plan, values, &mut |values| {
                Ok(Box::new(cuda::qr::Qr::new(gpu, plan, values, options.tuning, monitor)?))
            })
        })
    };
    let (moved_to_cpu, loss) = match variant {
        Variant::Planned => match try_gpu(context, options, |card| cost::gpu_saving_for_qr::<T>(plan, card), on_gpu)? {
            Tried::Gpu(factors, device) => return Ok(Placed::new(FullRank::new(factors, device, plan, test))),
            Tried::Cpu(cause) => (cause, Loss::default()),
            Tried::Later(loss) => (None, loss),
        },
        _ => Default::default(),
    };
    let factors = factors_for(plan, values, &mut |values| Ok(Box::new(qr_on_cpu(plan, values, monitor)?)))?;
    Ok(Placed { moved_to_cpu, loss, ..Placed::new(FullRank::new(factors, Device::Cpu, plan, test)) })
}

fn qr_on_cpu<T: Element>(plan: &Arc<QrPlan>, values: &Values<T>, monitor: &Monitor) -> Result<cpu::qr::Qr<T>> {
    let demand = estimates::qr_on_host(values.assembled(), plan, 1);
    demand.on_host(|| values.context.threads(), || cpu::qr::Qr::new(plan, monitor))
}
