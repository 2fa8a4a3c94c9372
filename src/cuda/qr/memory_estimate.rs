//! An estimate of the memory that least squares will hold on a GPU, from the plan alone and without starting CUDA.

use super::schedule::Schedule;
use crate::backend::MOST_COLUMNS;
use crate::backend::qr::PANEL;
use crate::cuda::Tuning;
use crate::cuda::check::residual::MOST_PER_LANE;
use crate::cuda::memory_estimate::{MemoryEstimate, SMALL_BUFFERS, WORTH_SCHEDULING, gather};
use crate::matrix::{Assembled, Index, bytes, held};
use crate::numeric::Element;
use crate::symbolic::qr::{QrFront, QrPlan};

/// The peak for our own fronts, with values and `columns` right-hand sides that come from the host.
pub fn memory_estimate<T: Element>(plan: &QrPlan, a: &Assembled<T>, tuning: &Tuning, columns: usize) -> MemoryEstimate {
    let (lines, slots) = (plan.rows() + plan.cols(), plan.slots.len());
    let long = 2 * slots / MOST_PER_LANE;
    let matrix = bytes::<Index>(lines + 2 + 4 * slots + long) + bytes::<T>(slots) + bytes::<f64>(2 * lines);

    let schedule = (bytes::<T>(plan.arena) <= WORTH_SCHEDULING).then(|| Schedule::new(plan, tuning));
    let (triangles, tasks) = schedule.map(|(schedule, tasks, _)| (schedule.triangles, tasks)).unwrap_or_default();
    let lists = plan.front_lists().map(Vec::len).iter().sum::<usize>() + plan.pivot_rows.len();
    let maps = bytes::<Index>(lists) + bytes::<u64>(slots) + bytes::<QrFront>(plan.fronts.len());
    let factors = bytes::<T>(plan.arena) + bytes::<T>(plan.columns.len() + triangles * PANEL * PANEL);

    // A norm has a part for each block of 256 threads, and a thread for every few entries.
    let reals = plan.rows() + long + (plan.rows() + slots / 4) / 256 + 1;
    let column = bytes::<T>(4 * lines + plan.columns.len()) + bytes::<f64>(reals);
    let vectors = bytes::<Index>(plan.cols()) + column * columns.min(MOST_COLUMNS) as u64;
    let values = bytes::<T>(slots + plan.cols());
    let device =
        matrix + size_of_val(&tasks[..]) as u64 + maps + factors + vectors + values + gather(a) + SMALL_BUFFERS;
    MemoryEstimate { device, host: bytes::<T>(plan.cols()) + held(&tasks) }
}
