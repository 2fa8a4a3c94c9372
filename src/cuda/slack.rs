//! How many spare rows each front gets for [delayed pivots](crate::symbolic::FrontSlack).
//!
//! A spare row costs as much as a real one whether it is used or not, so the first guess is small, and the failures that
//! it counts give the next. The numbers are estimates, with which late steps of interior-point runs took two rounds.

use crate::matrix::Index;
use crate::numeric::Precision;
use crate::symbolic::{FrontSlack, Tree};

/// The least c, where a delayed pivot is raised by c². It keeps the spare row's multiplier 1 / c within the threshold of
/// pivoting, and a raised pivot well above those that may be counted as zero.
pub fn least_raise(precision: Precision) -> f64 {
    match precision {
        Precision::Double | Precision::ComplexDouble => 1.0 / 64.0,
        Precision::Single | Precision::ComplexSingle => 1.0 / 8.0,
    }
}

/// The spare rows of each front before any pivot has been tested.
pub fn first_guess(tree: &Tree) -> Vec<Index> {
    tree.fronts.iter().map(|front| 2 + front.pivots / 8).collect()
}

/// Whether every pivot that failed its test found a spare row.
pub fn sufficed(slack: &[FrontSlack]) -> bool {
    slack.iter().all(|front| front.failures <= front.rows)
}

/// The spare rows of each front of `tree`, after a factorization with this slack.
///
/// Half of the pivots that found no spare row are expected to fail in the parent too, once they can get there. A front
/// gets over twice what it is expected to need, which leaves room for later values.
pub fn enlarged(tree: &Tree, slack: &[FrontSlack]) -> Vec<Index> {
    let (mut unserved, mut rows) = (Vec::<Index>::new(), Vec::new());
    for (front, own) in tree.fronts.iter().zip(slack) {
        let from_children: Index = unserved[front.child_indices()].iter().sum();
        let arriving = if front.pivots > 0 { from_children.div_ceil(2) } else { from_children };
        unserved.push(arriving + own.failures.saturating_sub(own.rows));
        let need = own.failures + arriving;
        rows.push(if need > 0 { own.rows.max(need.saturating_add(2).saturating_mul(2)) } else { own.rows });
    }
    rows
}
