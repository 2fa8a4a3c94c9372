//! The automatic choice of device, from a model of the seconds that a refactorization and a solve take from host memory.
//!
//! Most constants are least-squares fits to the public matrices and small meshes, on an H100 and 16 Xeon cores. Those two
//! are level at well under a millisecond, where a GPU is bound by its chain of dependent steps. The terms for flops and
//! bytes matter for large fronts, on the many cards that run double precision at 1/32 or 1/64 of the rate of single.

use crate::backend::Setup;
use crate::device::Rates;
use crate::numeric::{Element, Kind};
use crate::solver::Analysis;
use crate::symbolic::qr::QrPlan;

/// The CPU's seconds for each flop, each entry of the factors and each row. The flops of fronts have the time that the
/// suite's large meshes take beyond the other two terms.
const CPU_CHOLESKY: [f64; 3] = [1.0e-12, 6.0e-9, 97e-9];
const CPU_PIVOTED: [f64; 3] = [1.0e-12, 6.8e-9, 420e-9];
const CPU_LEFT_LOOKING: [f64; 3] = [0.17e-9, 13e-9, 30e-9];
const CPU_QR: [f64; 3] = [0.25e-9, 2.8e-9, 47e-9];

/// The GPU's fixed seconds, and its seconds for each pivot of each level's largest front.
const GPU_CHOLESKY: [f64; 2] = [56e-6, 0.55e-6];
const GPU_PIVOTED: [f64; 2] = [56e-6, 1.2e-6];
const GPU_QR: [f64; 2] = [120e-6, 2.8e-6];

/// The GPU's seconds for each visit of a solve to a tier, with that tier's share of the factorization. An estimate.
const GPU_VISIT: f64 = 15e-6;

/// The rates of an H100, which stand in until CUDA has started, and for any rate that the driver does not give.
const TYPICAL: Rates =
    Rates { single_flops: 66_900_000_000_000, double_flops: 33_400_000_000_000, bytes: 3_350_000_000_000 };

/// The share of a GPU's peak rates that large fronts reach. On an H100 they reach 0.85 of the flops and 0.65 of the bytes.
const EFFICIENCY: f64 = 0.7;

/// The times that each entry of the factors passes through a GPU's memory in a refactorization and a solve. An estimate.
const TRANSFERS_PER_ENTRY: f64 = 6.0;

/// Under this many seconds of the left-looking route, no fronts on a GPU are clearly faster.
pub const LEAST_FOR_GPU: f64 = 250e-6;

/// Over this many, planning the fronts takes longer than starting CUDA to see whether there is a GPU for them.
pub const COSTLY_PLAN: f64 = 30e-3;

fn cpu_seconds<T: Element>([flop, entry, row]: [f64; 3], flops: f64, entries: u64, rows: usize) -> f64 {
    let parts = if T::IS_COMPLEX { 2.0 } else { 1.0 };
    parts * (parts * flops * flop + entries as f64 * entry + rows as f64 * row)
}

fn gpu_seconds([least, pivot]: [f64; 2], most_pivots: impl Iterator<Item = Option<usize>>) -> f64 {
    least + pivot * most_pivots.flatten().sum::<usize>() as f64
}

/// The seconds that a card's arithmetic and memory take for these real flops and entries. `single` says that the factors
/// are in single precision, whatever `T` is.
fn card_seconds<T: Element>(card: Option<Rates>, single: bool, flops: f64, entries: u64) -> f64 {
    let (single, parts) = (single || T::EPSILON > f64::EPSILON, if T::IS_COMPLEX { 2.0 } else { 1.0 });
    let rate = |of: &dyn Fn(Rates) -> u64| card.map(of).filter(|&rate| rate > 0).unwrap_or(of(TYPICAL)) as f64;
    let arithmetic = parts * parts * flops / rate(&|card| if single { card.single_flops } else { card.double_flops });
    let bytes = TRANSFERS_PER_ENTRY * parts * entries as f64 * if single { 4.0 } else { 8.0 };
    (arithmetic + bytes / rate(&|card| card.bytes)) / EFFICIENCY
}

/// The predicted seconds of the left-looking route.
pub fn left_looking_seconds<T: Element>(analysis: &Analysis) -> f64 {
    cpu_seconds::<T>(CPU_LEFT_LOOKING, analysis.flops(), analysis.factor_entries(), analysis.size())
}

/// The predicted seconds of Cholesky, LDL or LU on a GPU.
pub fn seconds_on_gpu<T: Element>(Setup { plan, kind, .. }: &Setup, single: bool, card: Option<Rates>) -> f64 {
    let levels = plan.levels.iter().map(|level| &plan.fronts[level.fronts.clone()]);
    let most_pivots = levels.map(|fronts| fronts.iter().map(|front| front.pivots as usize).max());
    let visits = plan.tiers.as_ref().map_or(0, |tiers| tiers.visits(false).count());
    gpu_seconds(if *kind == Kind::Cholesky { GPU_CHOLESKY } else { GPU_PIVOTED }, most_pivots)
        + GPU_VISIT * visits as f64
        + kind.sides() as f64 * card_seconds::<T>(card, single, plan.flops, plan.factor_entries)
}

/// The seconds by which a GPU is predicted to be faster than the CPU on these fronts.
pub fn gpu_saving<T: Element>(setup: &Setup, single: bool, card: Option<Rates>) -> f64 {
    let (plan, rates) = (&setup.plan, if setup.kind == Kind::Cholesky { CPU_CHOLESKY } else { CPU_PIVOTED });
    let (flops, entries) = (setup.kind.sides() as f64 * plan.flops, setup.kind.sides() as u64 * plan.factor_entries);
    cpu_seconds::<T>(rates, flops, entries, plan.size()) - seconds_on_gpu::<T>(setup, single, card)
}

/// The same for QR.
pub fn gpu_saving_for_qr<T: Element>(plan: &QrPlan, card: Option<Rates>) -> f64 {
    let levels = plan.levels.iter().map(|level| &plan.fronts[level.clone()]);
    let gpu = gpu_seconds(GPU_QR, levels.map(|fronts| fronts.iter().map(|front| front.reflectors()).max()));
    cpu_seconds::<T>(CPU_QR, plan.flops, plan.arena as u64, plan.rows() + plan.cols())
        - gpu
        - card_seconds::<T>(card, false, plan.flops, plan.arena as u64)
}
