//! The choice between fronts and the routes for thin factors.

use super::{Loss, Variant, cost};
use crate::backend::{Setup, Values};
use crate::device::{Device, SparseContext};
use crate::numeric::{Element, Kind};
use crate::solver::analysis::Recipe;
use crate::solver::{Analysis, Options, Route};
use crate::{Result, cpu};

/// Up to this many flops for each entry of L, fronts are too small for dense kernels to repay their assembly. It is an
/// estimate, meant to lie above circuits and below all but small meshes.
const SPARSE_FLOPS_PER_ENTRY: f64 = 40.0;

/// The same for the simplicial LDL. It is about where the two routes are level on one core, for 2D meshes.
const SIMPLICIAL_FLOPS_PER_ENTRY: f64 = 100.0;

/// The threshold of a search for pivots, which leaves nearly all of the matched diagonal and so the fill that was
/// planned. It is an estimate, between the usual 0.001 for circuits and the usual 0.1 for other matrices.
const THRESHOLD: f64 = 0.01;

/// The threshold of a strict search, which is nearly partial pivoting but can still pass over a supply rail's dense row.
const STRICT_THRESHOLD: f64 = 0.5;

/// Whether the options and the device leave the left-looking route open.
pub fn left_looking_is_open(options: &Options, context: &SparseContext, kind: Kind) -> bool {
    match options.route {
        Route::Auto => kind == Kind::Lu && context.named_gpu().is_none(),
        route => route == Route::LeftLooking && kind != Kind::Qr,
    }
}

/// Whether it was asked for, or suits the fill that an analysis predicts.
pub fn left_looking_suits(options: &Options, analysis: &Analysis) -> bool {
    let thin = analysis.flops() <= SPARSE_FLOPS_PER_ENTRY * analysis.factor_entries() as f64;
    options.route == Route::LeftLooking || (thin && !analysis.has_tiers())
}

/// Whether fronts have so much fill that the left-looking route would not suit any order of the matrix.
pub fn is_clearly_thick(fronts: &Analysis) -> bool {
    fronts.flops() > 1.5 * SPARSE_FLOPS_PER_ENTRY * fronts.factor_entries() as f64 && !fronts.has_tiers()
}

/// Whether factors on the CPU take the simplicial route.
pub fn simplicial_suits(options: &Options, Setup { plan, signs, .. }: &Setup) -> bool {
    let thin = plan.flops <= SIMPLICIAL_FLOPS_PER_ENTRY * plan.factor_entries as f64;
    signs.is_some() && (options.route == Route::Simplicial || (options.route == Route::Auto && thin))
}

/// Whether to take the left-looking route, and if so what it loses until CUDA is worth starting. Fronts are planned here
/// only if a GPU could gain by them.
pub fn takes_left_looking<T: Element>(
    options: &Options,
    context: &SparseContext,
    recipe: &Recipe,
) -> Result<Option<Loss>> {
    let Recipe { strategy, analysis } = recipe;
    if !(left_looking_is_open(options, context, strategy.kind) && left_looking_suits(options, analysis)) {
        return Ok(None);
    }
    let automatic = options.route == Route::Auto && context.device() == Device::Auto;
    let (seconds, no_gpu) = (cost::left_looking_seconds::<T>(analysis), || context.gpu().is_none());
    let (most, for_good) = (Loss { seconds: seconds - cost::LEAST_FOR_GPU }, Some(Loss::default()));
    if !(automatic && most.is_waiting()) {
        return Ok(for_good);
    } else if !most.repays_start(context, options) {
        return Ok(Some(most));
    } else if seconds > cost::COSTLY_PLAN && no_gpu() {
        return Ok(for_good);
    }
    let setup = recipe.setup(context, options)?;
    let no_faster = |card| seconds <= cost::seconds_on_gpu::<T>(&setup, false, card);
    let stays = no_faster(None) || context.gpu().is_none_or(|gpu| no_faster(Some(gpu.info.rates)));
    Ok(for_good.filter(|_| stays))
}

/// Searches for the left-looking LU's pivots for the current values. It finds none if growth defeats it.
pub fn search_pivots<T: Element>(
    options: &Options,
    recipe: &Recipe,
    values: &Values<T>,
    strict: bool,
) -> Result<Option<Variant>> {
    let (scaling, monitor) = (recipe.strategy.scaling.clone().expect("LU is scaled"), &options.monitor);
    let blocks = recipe.analysis.blocks(&values.context, &recipe.strategy.pivots, monitor)?;
    let threshold = if strict { cpu::Threshold::Strict(STRICT_THRESHOLD) } else { cpu::Threshold::Sparing(THRESHOLD) };
    let sequence = cpu::search(values.pattern(), values.on_host()?, &scaling, &blocks, threshold, monitor)?;
    Ok(sequence.map(|sequence| Variant::LeftLooking(Box::new(sequence), scaling)))
}
