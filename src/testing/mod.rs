//! For this package's own tests. It is no part of the API, and changes without notice.

pub use crate::cuda::{Tuning, programs::all_programs};
use crate::device::compile::Compiler;
pub use crate::device::compile::{Target, compile};
use crate::matrix::Assembled;
use crate::order::Pivots;
use crate::progress::UNMONITORED;
use crate::symbolic::analyse;
pub use crate::symbolic::division::{Action, Lane, Resources, Schedule, Step};
use crate::symbolic::division::{Division, Part, WorkSpace};
use crate::{Options, Ordering, Result, Triplets};

/// The major and minor version of NVRTC. Unlike the list of libraries, this loads no other.
pub fn nvrtc_version() -> Result<(u32, u32)> {
    Compiler::get().map(|compiler| (compiler.version.0, compiler.version.1))
}

/// The options with other thresholds between the GPU's algorithms.
pub fn tuned(mut options: Options, tuning: Tuning) -> Options {
    options.tuning = tuning;
    options
}

/// The schedule of each part, if the factorization of this matrix by nested dissection is divided for these resources.
pub fn schedules(a: &Triplets<f64>, resources: Resources) -> Result<Vec<Schedule>> {
    let pattern = Assembled::new(a.into())?.pattern;
    let (plan, _) = analyse(&pattern, &Ordering::NestedDissection.into(), &Pivots::Diagonal, UNMONITORED)?;
    let (division, space) =
        (Division::new(&plan, resources)?, WorkSpace { per_column: 0, extra: 0, copies_rows: false });
    let schedule = |part| Schedule::new(&part, resources.pool, space).expect("the pool holds three block columns");
    (0..resources.parts).map(|part| Part::new(&plan, &division, part).map(schedule)).collect()
}
