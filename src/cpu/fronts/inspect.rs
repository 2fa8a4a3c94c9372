//! What a factorization shows about the values that it was given.

use super::cholesky::roots;
use crate::backend::{Findings, HostPanels, Setup};
use crate::matrix::{Index, NONE};
use crate::numeric::{Element, Kind, Number, size};
use crate::numeric::{allowed_asymmetry, rounding_asymmetry};
use crate::symbolic::Plan;

#[inline]
pub fn value_at<T: Element>(values: &[T], slot: Index) -> T {
    if slot == NONE { T::default() } else { values[slot as usize] }
}

/// The faults that the values show before they are factorized.
pub fn inspect_values<T: Element>(plan: &Plan, kind: Kind, values: &[T]) -> Findings {
    let not_finite = values.iter().position(|value| !value.modulus().is_finite()).map(|slot| slot as Index);
    let asymmetric = |asymmetry: f64| {
        (0..if kind == Kind::Lu { 0 } else { plan.pivots() }).flat_map(move |column| {
            let entries = plan.column(column);
            let diagonal = value_at(values, entries[0].lower).modulus();
            entries.iter().filter(move |entry| {
                let (lower, upper) = (value_at(values, entry.lower).widen(), value_at(values, entry.upper).widen());
                (lower - kind.mirror(upper)).modulus() > asymmetry * diagonal.max(lower.modulus())
            })
        })
    };
    let inexact = asymmetric(rounding_asymmetry::<T>()).next().is_some();
    let first = || asymmetric(allowed_asymmetry::<T>()).map(|entry| entry.lower.min(entry.upper)).min();
    let not_symmetric = inexact.then(first).flatten();
    Findings { not_finite, not_symmetric, inexact, ..Findings::default() }
}

impl Findings {
    /// What the diagonal of Cholesky's L shows.
    pub(super) fn of_roots<T: Element>(plan: &Plan, values: &[T], roots: impl Iterator<Item = f64>) -> Self {
        let mut findings = Self::default();
        for (column, root) in (0..).zip(roots) {
            if root.is_nan() || root <= 0.0 {
                return Self { breakdown: Some(column), ..findings };
            }
            findings.weigh(root * root / value_at(values, plan.column(column as usize)[0].lower).modulus(), column);
        }
        findings
    }

    /// What the pivots show, of which those under `tiny` were replaced.
    pub(in crate::cpu) fn of_pivots<T: Element>(pivots: &[T], tiny: f64) -> Self {
        let mut findings =
            Self { replaced: pivots.iter().filter(|&&pivot| size(pivot) < tiny).count(), ..Self::default() };
        (0..).zip(pivots).for_each(|(column, &pivot)| findings.weigh(size(pivot), column));
        findings
    }

    fn weigh(&mut self, size: f64, column: Index) {
        let size = if size.is_finite() { size } else { 0.0 };
        if self.weakest.is_none_or(|(weakest, _)| size < weakest) {
            self.weakest = Some((size, column));
        }
    }
}

/// What the factorization that gave these factors of the values would have found.
pub fn findings_of<T: Element>(setup: &Setup, values: &[T], panels: &HostPanels<T>) -> Findings {
    let Setup { plan, kind, .. } = setup;
    let Findings { not_finite, not_symmetric, inexact, .. } = inspect_values(plan, *kind, values);
    let of_pivots = match kind {
        Kind::Cholesky => Findings::of_roots(plan, values, roots(plan, &panels.left)),
        _ => Findings::of_pivots(&panels.pivots, setup.floor::<T>().tiny),
    };
    Findings { not_finite, not_symmetric, inexact, ..of_pivots.renumbered(&plan.order) }
}
