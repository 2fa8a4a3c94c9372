//! The memory that the back ends on the CPU will hold, from a plan alone.
//!
//! Each sum follows the allocations of a constructor, and the test suite compares it with what the allocator sees.

use super::fronts::pivoted::right_len;
use super::fronts::reorder::Positions;
use super::fronts::schedule::TaskSchedule;
use crate::backend::{MOST_COLUMNS, Setup};
use crate::matrix::bytes;
use crate::numeric::{Element, Kind};
use crate::symbolic::qr::QrPlan;

/// The bytes of [`Fronts`](super::Fronts) and of its `slots` values, with passes over up to `columns` right-hand sides.
pub fn fronts<T: Element>(setup: &Setup, slots: usize, mixed: bool, columns: usize) -> u64 {
    let (size, columns) = (setup.plan.size(), columns.min(MOST_COLUMNS));
    let own = bytes::<T>(slots + size * columns);
    if !mixed {
        return own + factors::<T>(setup, slots, columns);
    }
    let rounded = bytes::<T::Single>(slots + 2 * size * columns);
    own + bytes::<T>(2 * size) + rounded + factors::<T::Single>(setup, slots, columns)
}

fn factors<T>(Setup { plan, kind, scaling, .. }: &Setup, slots: usize, columns: usize) -> u64 {
    let (vectors, columns) =
        plan.tiers.as_ref().map_or((1, columns), |tiers| (2, columns.max(tiers.complement_columns())));
    let common =
        bytes::<T>(plan.layout.arena) + bytes::<T>((vectors * plan.size() + 2 * plan.widest_level()) * columns);
    // If there is no memory even for the schedule, it is far too small to matter beside the factors.
    let common = common + TaskSchedule::new(plan).map_or(0, |schedule| schedule.bytes()) + Positions::bytes_for(plan);
    let slots = slots + plan.torn().pow(2);
    let scaled = if scaling.is_some() { bytes::<T>(slots) + bytes::<f64>(2 * plan.size()) } else { 0 };
    common + if *kind == Kind::Cholesky { 0 } else { bytes::<T>(right_len(plan, *kind) + plan.size()) + scaled }
}

/// The bytes of [`Qr`](super::qr::Qr) and of its `slots` values, with passes over up to `columns` right-hand sides.
pub fn qr<T: Element>(plan: &QrPlan, slots: usize, columns: usize) -> u64 {
    let lines = plan.rows() + plan.cols();
    let scaled = bytes::<T>(plan.matrix.entries()) + bytes::<f64>(2 * lines);
    let factors = bytes::<T>(plan.arena) + bytes::<f64>(plan.columns.len());
    let column = bytes::<T>(3 * lines + plan.tallest_front()) + bytes::<f64>(plan.rows());
    // Stretching keeps three copies of the values, and one more of b and x.
    let (slots, column) = match plan.stretching {
        Some(_) => (slots + 3 * plan.matrix.entries(), column + bytes::<T>(lines)),
        None => (slots, column),
    };
    bytes::<T>(slots) + scaled + factors + column * columns.min(MOST_COLUMNS) as u64
}
