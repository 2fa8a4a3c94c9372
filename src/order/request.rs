//! Everything that the caller says about an order: which kind, for how much work, and what it may be derived from.

use std::sync::Arc;

use super::{Earlier, Ordering};
use crate::matrix::{Index, Pattern};

/// What an analysis is asked for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub ordering: Ordering,
    pub workload: Workload,
    /// The order of a similar pattern, which is repaired if that gives little more fill than a new one.
    pub earlier: Option<Arc<Earlier>>,
    /// A pattern that includes the matrix's, and that the fronts of the whole matrix are planned for in its place.
    pub cover: Option<Arc<Pattern>>,
    /// The order by nested dissection, if MPI ranks have found it together already.
    pub dissected: Option<Arc<Vec<Index>>>,
}

impl From<Ordering> for Request {
    fn from(ordering: Ordering) -> Self {
        Self { ordering, ..Self::default() }
    }
}

/// Where the factorizations will run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Processor {
    #[default]
    Unknown,
    Cpu,
    Gpu,
}

/// The factorizations that have to repay the time spent on an order.
#[derive(Clone, Copy, Debug, Default)]
pub struct Workload {
    /// `None` stands for so many that any saving repays its time.
    pub factorizations: Option<u64>,
    pub processor: Processor,
}

impl Workload {
    /// The flops of a large factorization in a microsecond. They are round figures for 16 cores and for an H100, with
    /// their geometric mean for a processor that is not known yet.
    pub fn flops_per_microsecond(self) -> f64 {
        match self.processor {
            Processor::Cpu => 1e5,
            Processor::Unknown => 1e6,
            Processor::Gpu => 2e7,
        }
    }

    /// Whether saving the first number of microseconds in each factorization repays spending the second once.
    pub fn repays(self, saved: f64, spent: f64) -> bool {
        self.factorizations.is_none_or(|count| count as f64 * saved > spent)
    }
}
