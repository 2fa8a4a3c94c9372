//! Cholesky, LDL and LU on a GPU: whole if they fit and only one GPU is named, and otherwise divided.

use std::sync::Arc;

use super::{Choice, Demand, Placed};
use crate::backend::{Setup, Values};
use crate::cuda::divided::memory::{self, Beside};
use crate::cuda::{self, divided::Divided};
use crate::device::Gpu;
use crate::numeric::Element;
use crate::solver::analysis::Recipe;
use crate::solver::{Engine, Options};
use crate::{Error, Memory, Result};

pub fn fronts<T: Element>(
    gpu: &Arc<Gpu>,
    options: &Options,
    (recipe, setup): (&Recipe, &Setup),
    values: &mut Values<T>,
) -> Result<Placed<T>> {
    let is_asked = !values.context.other_gpus().is_empty() || options.tuning.least_memory;
    // cuSOLVER refuses a matrix without rows.
    if options.engine == Engine::Cusolver && values.matrix.rows() > 0 {
        return cuda::Fronts::cusolver(gpu, setup, values).map(Placed::new);
    } else if may_divide(options, values) && setup.plan.tiers.is_none() && is_asked {
        return divided(gpu, options, recipe, values);
    }
    let choice = Choice::new::<T>(options, setup, Some(gpu.info.rates));
    let placed = match (whole(gpu, (options, choice), setup, values), choice) {
        // The rounded values take memory too, so with little fill double precision may need less.
        (Err(Error::OutOfMemory { .. }), Choice::Automatic(_)) => whole(gpu, (options, Choice::Full), setup, values),
        (placed, _) => placed,
    };
    match placed {
        // The host's memory is an integrated GPU's own.
        Err(error @ Error::OutOfMemory { memory: Memory::Device, needed, .. }) if !gpu.info.integrated => {
            match least_out_of_core(options, recipe, values)? {
                Some(least) if least < needed => divided(gpu, options, recipe, values),
                _ => Err(error),
            }
        }
        placed => placed,
    }
}

fn whole<T: Element>(
    gpu: &Arc<Gpu>,
    (options, choice): (&Options, Choice),
    setup: &Setup,
    values: &mut Values<T>,
) -> Result<Placed<T>> {
    let (matrix, held) = (values.matrix.clone(), values.matrix.bytes_on(gpu) + values.device_bytes());
    let (single, is_named) = (choice.is_single(), values.context.named_gpu().is_some());
    let need = || cuda::memory_estimate::fronts(setup, matrix.host(), &options.tuning, single, 1);
    let bound = cuda::memory_estimate::bound_for_fronts(setup, matrix.host());
    let mut make = || cuda::Fronts::new(gpu, setup, values, options.tuning, single);
    // Only a named GPU has had its programs loaded during the analysis.
    let (precision, entries) = (choice.precision::<T>(), matrix.entries());
    let make = || if is_named { make() } else { cuda::warm_up(gpu, (precision, setup.kind), entries, || (), make) };
    let backend = Demand::on_gpu_if_under(gpu, bound, || Demand::of_gpu(gpu, need(), held), make)?;
    let tradeoff = if let Choice::Automatic(tradeoff) = choice { Some(tradeoff) } else { None };
    Ok(Placed { tradeoff, ..Placed::new(backend) })
}

/// Divided factors are always those of the whole matrix, in its own precision.
pub fn divided<T: Element>(
    gpu: &Arc<Gpu>,
    options: &Options,
    recipe: &Recipe,
    values: &mut Values<T>,
) -> Result<Placed<T>> {
    let setup = recipe.whole_setup(&values.context, options)?;
    Divided::new(gpu, &setup, values, options.tuning, !options.in_core).map(Placed::new)
}

fn may_divide<T: Element>(options: &Options, values: &Values<T>) -> bool {
    !options.whole && options.engine == Engine::Native && values.matrix.rows() > 0
}

/// The least memory of one GPU if the host's holds the rest, provided that the options and the method allow that.
pub fn least_out_of_core<T: Element>(options: &Options, recipe: &Recipe, values: &Values<T>) -> Result<Option<u64>> {
    // Fronts for the whole of a block triangular matrix are many times larger than those for its blocks.
    let is_open = !options.in_core && may_divide(options, values) && recipe.analysis.qr().is_none();
    let setup =
        is_open.then(|| recipe.setup(&values.context, options)).transpose()?.filter(|setup| setup.plan.tiers.is_none());
    Ok(setup.map(|setup| memory::least::<T>(&setup, Beside::of_first(&setup, values.assembled(), 1), 1)))
}
