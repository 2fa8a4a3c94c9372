//! When changes are worth a new factorization. They are once they have cost as much as it would, which is never worse
//! than twice the best choice in hindsight. All times are predicted, so the choice is the same in every run.

use super::terms::Terms;
use crate::device::Device;
use crate::numeric::Element;
use crate::solver::Core;

/// The most columns of changes, whose small dense system is solved on the host.
const MOST_RANK: usize = 256;

/// Their vectors may always take this many columns' memory, and otherwise as much as the factors.
const LEAST_ROOM: usize = 16;

/// The columns that a solve takes at about the cost of one.
const COLUMNS_AT_ONCE: f64 = 4.0;

/// Seconds for a flop of a factorization, for an entry that a solve reads, for an entry of the matrix in an analysis, and
/// for a call. They are round estimates for a few cores and for an H100.
const ON_CPU: [f64; 4] = [2e-11, 5e-10, 2e-7, 1e-6];
const ON_GPU: [f64; 4] = [5e-14, 5e-12, 5e-8, 2e-4];

/// The calls that setting up a new solver amounts to. An estimate.
const CALLS_TO_SET_UP: f64 = 30.0;

pub struct Costs {
    /// Whether the changes are few enough to be kept apart.
    pub fits: bool,
    /// The seconds for analysing and factorizing the changed matrix.
    pub absorbing: f64,
    solve: f64,
    correction: f64,
}

impl Costs {
    /// For a solver that has factors.
    pub fn new<T: Element>(core: &Core<T>, terms: &Terms<T>) -> Self {
        let [flop, entry, analysed, call] = if core.evidence.factors.device == Device::Cpu { ON_CPU } else { ON_GPU };
        let (size, factor) = (core.values.matrix.rows(), core.factor_entries());
        // Each column's product is a dense block of the changed matrix.
        let blocks =
            terms.products.iter().map(|&len| len as f64 * analysed + (len as f64).powf(1.5) * flop).sum::<f64>();
        Self {
            fits: terms.rank <= (factor as usize / size.max(1)).clamp(LEAST_ROOM, MOST_RANK),
            absorbing: core.flops() * flop
                + core.values.matrix.entries() as f64 * analysed
                + blocks
                + CALLS_TO_SET_UP * call,
            solve: 2.0 * factor as f64 * entry + call,
            correction: (size * terms.rank) as f64 * entry + call,
        }
    }

    /// What the changes add to a solve of this many columns, if this many of their own are new.
    pub fn of_solve(&self, new: usize, columns: usize) -> f64 {
        (new as f64 / COLUMNS_AT_ONCE).ceil() * self.solve + columns as f64 * self.correction
    }
}
