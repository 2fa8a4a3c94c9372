//! Wall-clock times of calls, in milliseconds.

use std::time::{Duration, Instant};

use sparsefront::Result;

/// A median is of at least `LEAST_CALLS` calls. More follow, up to `MOST_CALLS`, until `PATIENCE` has passed.
const LEAST_CALLS: usize = 5;
const MOST_CALLS: usize = 101;
const PATIENCE: Duration = Duration::from_millis(500);

pub fn milliseconds(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1e6
}

/// The time of one call.
pub fn single(call: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    call().map(|()| milliseconds(start.elapsed()))
}

/// The median time of warm calls. The first call may allocate, and is left out.
pub fn median(mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    call()?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < LEAST_CALLS || (times.len() < MOST_CALLS && start.elapsed() < PATIENCE) {
        times.push(single(&mut call)?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
