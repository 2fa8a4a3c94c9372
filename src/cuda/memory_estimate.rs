//! The memory that a back end on a GPU will hold, from a plan alone and without starting CUDA.
//!
//! Each sum follows the allocations of a constructor, on the same schedules. The test suite compares it with the peak
//! that the memory manager sees.

use super::Tuning;
use super::factor::graph::WORKSPACE_BYTES;
use super::factor::schedule::FactorSchedule;
use super::factors::solve_for;
use super::solve::narrow_schedule::SolveSchedule;
use super::solve::wide_schedule::WideSchedule;
use super::tables::{Front, VectorLayout, sources_len};
use crate::backend::{MOST_COLUMNS, Setup};
use crate::matrix::{Assembled, Index, bytes, held};
use crate::numeric::Element;
use crate::symbolic::{Entry, Plan};

/// A bound on the buffers whose sizes do not follow the problem's: findings, measures and call logs.
pub(super) const SMALL_BUFFERS: u64 = 4096;

/// A factor of more bytes than this fits no GPU, and its schedules might not fit the host.
pub(super) const WORTH_SCHEDULING: u64 = 1 << 39;

/// The bytes that a back end needs at its peak.
#[derive(Debug, Clone, Copy, Default)]
pub struct MemoryEstimate {
    pub device: u64,
    /// The host memory for lists on their way to the device.
    pub host: u64,
}

/// The estimate for [`Fronts`](super::Fronts) on our kernels, if its values and `columns` right-hand sides come from
/// the host.
pub fn fronts<T: Element>(
    setup: &Setup,
    a: &Assembled<T>,
    tuning: &Tuning,
    mixed: bool,
    columns: usize,
) -> MemoryEstimate {
    let (size, slots) = (setup.plan.size(), a.values.len());
    let vectors = size * columns.min(MOST_COLUMNS);
    let (MemoryEstimate { device, host }, rounding) = match mixed {
        true => (
            // The test solve has five vectors, and goes through a solve as a second column.
            factors::<T::Single>(setup, slots, tuning, [2, columns]),
            bytes::<T>(slots + 5 * size + (2 * size).saturating_sub(vectors))
                + bytes::<T::Single>(vectors.max(2 * size)),
        ),
        false => (factors::<T>(setup, slots, tuning, [1, columns]), 0),
    };
    MemoryEstimate { device: device + rounding + matrix(a) + gather(a) + bytes::<T>(3 * vectors) + SMALL_BUFFERS, host }
}

/// A generous bound on the device memory of [`fronts`] for one right-hand side, which takes no time to find.
pub fn bound_for_fronts<T: Element>(Setup { plan, .. }: &Setup, a: &Assembled<T>) -> u64 {
    4 * (plan.bytes() + a.bytes() + bytes::<T>(plan.layout.arena)) + (1 << 30)
}

/// The bytes of the uploaded pattern and values, and of the longest possible list of long rows.
pub fn matrix<T: Element>(a: &Assembled<T>) -> u64 {
    let slots = a.values.len();
    bytes::<Index>(a.pattern.rows + 1 + slots + slots / super::check::residual::MOST_PER_LANE) + bytes::<T>(slots)
}

/// The bytes of the map from the caller's entries to slots, and of the staged entries.
pub fn gather<T: Element>(a: &Assembled<T>) -> u64 {
    a.gather.as_ref().map_or(0, |map| bytes::<Index>(map.offsets.len() + map.sources.len()) + bytes::<T>(a.given))
}

/// The bytes of the scaled values and their scales, if there are any.
pub(super) fn scaled<T: Element>(setup: &Setup, slots: usize) -> u64 {
    let size = setup.plan.size();
    if setup.scaling.is_none() { 0 } else { bytes::<f64>(4 * size) + bytes::<u32>(2 * size) + bytes::<T>(slots) }
}

/// The bytes of the fronts as kernels see them, and of the maps from parents to children. The host makes both.
fn made(plan: &Plan) -> u64 {
    bytes::<Front>(plan.fronts.len()) + bytes::<i32>(sources_len(plan))
}

/// The bytes of a plan's tables, without the arena, the values and the positions.
pub(super) fn maps<T: Element>(plan: &Plan) -> u64 {
    let pivots = bytes::<T>(plan.size()) + bytes::<bool>(plan.size());
    made(plan) + bytes::<Index>(plan.rows.len() + plan.size() + 1) + bytes::<Entry>(plan.entries.len()) + pivots
}

/// The solver's own solves have `own` right-hand sides, and the caller's have `columns`.
fn factors<T: Element>(setup: &Setup, slots: usize, tuning: &Tuning, [own, columns]: [usize; 2]) -> MemoryEstimate {
    let Setup { plan, kind, .. } = setup;
    let (size, layout) = (plan.size(), VectorLayout::new(plan));
    let positions = bytes::<Index>(2 * size);
    let numbers = kind.sides() as u64 * bytes::<T>(plan.layout.arena + 32) + bytes::<T>(slots);
    let couplings = plan.tiers.as_ref().map_or(0, |tiers| tiers.bytes() + bytes::<T>(plan.torn().pow(2)));
    let device = maps::<T>(plan) + positions + numbers + scaled::<T>(setup, slots) + couplings;
    let mut estimate = MemoryEstimate { device, host: made(plan) + positions };
    if numbers > WORTH_SCHEDULING {
        return estimate;
    }
    let mut add = |device: usize, host: u64| {
        estimate.device += device as u64;
        estimate.host = estimate.host.max(host);
    };
    let schedule = FactorSchedule::new(plan, *kind, tuning, size_of::<T>());
    add(schedule.bytes() as usize + schedule.library_branches() * WORKSPACE_BYTES, 2 * schedule.bytes());

    // The last pass takes the columns that are left over.
    let mut solves = [None; 3];
    for count in [own, columns % MOST_COLUMNS, columns.min(MOST_COLUMNS)].into_iter().filter(|&count| count > 0) {
        let (slot, width) = solve_for(plan, tuning, count);
        solves[slot] = solves[slot].max(Some((width, count.next_multiple_of(width))));
    }
    let complement = plan.tiers.as_ref().map(|tiers| (1, tiers.complement_columns())).filter(|_| plan.torn() > 0);
    for (width, count) in solves.into_iter().chain([complement]).flatten() {
        let len = layout.rows(width) * count;
        let fits_in_arena = plan.layout.panels_end().next_multiple_of(32) + len <= plan.layout.arena;
        let vectors = if fits_in_arena { 0 } else { len * size_of::<T>() };
        if width == 1 {
            let schedule = SolveSchedule::new(plan, tuning, count);
            add(vectors + schedule.bytes() as usize, schedule.host_bytes());
        } else {
            let WideSchedule { tiles, .. } = WideSchedule::new(plan, tuning);
            add(vectors + size_of_val(&tiles[..]), held(&tiles));
        }
    }
    estimate
}
