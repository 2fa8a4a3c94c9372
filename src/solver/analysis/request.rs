//! Turning the options into a request for an order.

use std::mem::replace;
use std::sync::Arc;

use super::{Analysis, Structure};
use crate::device::{Device, SparseContext};
use crate::matrix::{Index, NONE, filled};
use crate::order::{Earlier, Ordering, Processor, Request, Workload, tabulate};
use crate::solver::Options;
use crate::{Error, Result, ensure, symbolic};

/// An earlier analysis, and the number that each unknown had in it.
#[derive(Debug)]
pub struct Origin {
    pub analysis: Analysis,
    pub numbers: Vec<Option<usize>>,
}

impl Origin {
    /// Fails unless there is a number or `None` for each of `size` unknowns, and no number is out of range or repeated.
    pub fn check(&self, size: usize) -> Result<()> {
        Error::check_length("the length of the list of earlier unknowns", size, self.numbers.len())?;
        let mut successors = filled(NONE, self.analysis.0.pattern.cols)?;
        for (new, old) in (0..).zip(&self.numbers).filter_map(|(new, old)| Some((new, (*old)?))) {
            let count = successors.len();
            ensure!(old < count, "unknown {new} is said to have been {old}, but the earlier analysis has only {count}");
            let other = replace(&mut successors[old], new);
            ensure!(other == NONE, "unknowns {other} and {new} are both said to have been unknown {old}");
        }
        Ok(())
    }

    /// What a repair starts from, if the analysis has fronts of its whole matrix, in an order that was meant to save fill.
    fn earlier(&self) -> Option<Arc<Earlier>> {
        let (Structure::Fronts(plan), false) =
            (&self.analysis.0.structure, self.analysis.0.ordering == Ordering::Natural)
        else {
            return None;
        };
        let numbers = tabulate(self.numbers.len(), |new| self.numbers[new].map_or(NONE, |old| old as Index));
        Some(Arc::new(symbolic::earlier(plan, &numbers, self.analysis.0.fresh_fill)))
    }
}

impl Options {
    /// The request for an order of a square matrix's unknowns.
    pub(super) fn request(&self, context: &SparseContext) -> Request {
        let earlier = self.origin.as_ref().and_then(|origin| context.on_threads(|| origin.earlier()));
        Request { earlier, ..self.fresh_request(context) }
    }

    /// A request that derives nothing.
    pub(super) fn fresh_request(&self, context: &SparseContext) -> Request {
        let processor = match context.device() {
            Device::Auto => Processor::Unknown,
            Device::Cpu => Processor::Cpu,
            Device::Cuda(_) => Processor::Gpu,
        };
        let workload = Workload { factorizations: self.factorizations, processor };
        Request { ordering: self.ordering.clone(), workload, earlier: None, cover: self.cover.clone(), dissected: None }
    }
}
