//! What a factorization shows about the values that it was given.

use std::ops::Range;

use super::cholesky::roots_of;
use crate::backend::{Findings, HostPanels, Setup};
use crate::cpu::parallel::reduce;
use crate::matrix::{Index, NONE};
use crate::numeric::{Element, Kind, Number, size};
use crate::numeric::{allowed_asymmetry, rounding_asymmetry};
use crate::symbolic::Plan;

/// The entries that one thread inspects at a time. An estimate: some tens of microseconds.
const GRAIN: usize = 1 << 14;

#[inline]
pub fn value_at<T: Element>(values: &[T], slot: Index) -> T {
    if slot == NONE { T::default() } else { values[slot as usize] }
}

/// The faults that the values show before they are factorized.
pub fn inspect_values<T: Element>(plan: &Plan, kind: Kind, values: &[T]) -> Findings {
    inspect_in_pieces(plan, kind, values, GRAIN)
}

/// The same, on the calling thread alone.
pub fn inspect_values_alone<T: Element>(plan: &Plan, kind: Kind, values: &[T]) -> Findings {
    inspect_in_pieces(plan, kind, values, usize::MAX)
}

/// A thread takes about `piece` entries of the plan, or four times as many values.
fn inspect_in_pieces<T: Element>(plan: &Plan, kind: Kind, values: &[T], piece: usize) -> Findings {
    let first_not_finite = |slots: Range<usize>| {
        let (first, values) = (slots.start, &values[slots]);
        // The size bounds the modulus, and a pass without branches is several times as fast.
        let suspect = values.iter().fold(false, |suspect, &value| suspect | !size(value).is_finite());
        suspect.then(|| values.iter().position(|value| !value.modulus().is_finite()))?.map(|at| (first + at) as Index)
    };
    let not_finite = reduce(0..values.len(), piece.saturating_mul(4), &first_not_finite, Option::or);
    // Whether any entry is inexact, and the first slot that is beyond what is allowed.
    let asymmetry = |columns: Range<usize>| {
        let (mut inexact, mut first) = (false, NONE);
        for entries in columns.map(|column| plan.column(column)) {
            for entry in entries {
                let (lower, upper) = (value_at(values, entry.lower), kind.mirror(value_at(values, entry.upper)));
                if lower != upper {
                    let gap = (lower.widen() - upper.widen()).modulus();
                    let scale = value_at(values, entries[0].lower).modulus().max(lower.widen().modulus());
                    inexact |= gap > rounding_asymmetry::<T>() * scale;
                    if gap > allowed_asymmetry::<T>() * scale {
                        first = first.min(entry.lower).min(entry.upper);
                    }
                }
            }
        }
        (inexact, first)
    };
    let columns = if kind == Kind::Lu { 0 } else { plan.pivots() };
    let grain = piece.saturating_mul(columns).div_ceil(plan.entries.len().max(1)).max(1);
    let (inexact, first) = reduce(0..columns, grain, &asymmetry, |a, b| (a.0 | b.0, a.1.min(b.1)));
    Findings { not_finite, not_symmetric: (first != NONE).then_some(first), inexact, ..Findings::default() }
}

impl Findings {
    /// What the diagonal of Cholesky's L shows, in an arena.
    pub(super) fn of_cholesky<T: Element>(plan: &Plan, values: &[T], arena: &[T]) -> Self {
        let of_fronts = |fronts: Range<usize>| {
            let first = plan.fronts.get(fronts.start).map_or(0, |front| front.first);
            Self::of_roots(plan, values, first, roots_of(plan, fronts, arena))
        };
        // Each root is in a cache line of its own.
        let grain = (GRAIN / 8 * plan.fronts.len()).div_ceil(plan.size().max(1)).max(1);
        reduce(0..plan.fronts.len(), grain, &of_fronts, Self::followed_by)
    }

    /// What the diagonal of Cholesky's L shows, from the column `first` on.
    pub(super) fn of_roots<T: Element>(
        plan: &Plan,
        values: &[T],
        first: Index,
        roots: impl Iterator<Item = f64>,
    ) -> Self {
        let mut findings = Self::default();
        for (column, root) in (first..).zip(roots) {
            if root.is_nan() || root <= 0.0 {
                return Self { breakdown: Some(column), ..findings };
            }
            findings.weigh(root * root / value_at(values, plan.column(column as usize)[0].lower).modulus(), column);
        }
        findings
    }

    /// What the pivots show, of which those under `tiny` were replaced.
    pub(in crate::cpu) fn of_pivots<T: Element>(pivots: &[T], tiny: f64) -> Self {
        let of_columns = |columns: Range<usize>| {
            let (first, pivots) = (columns.start as Index, &pivots[columns]);
            let mut findings =
                Self { replaced: pivots.iter().filter(|&&pivot| size(pivot) < tiny).count(), ..Self::default() };
            (first..).zip(pivots).for_each(|(column, &pivot)| findings.weigh(size(pivot), column));
            findings
        };
        reduce(0..pivots.len(), GRAIN, &of_columns, Self::followed_by)
    }

    /// What some pivots and the next ones show together. Those after a breakdown mean nothing.
    fn followed_by(mut self, later: Self) -> Self {
        if self.breakdown.is_some() {
            return self;
        }
        later.weakest.into_iter().for_each(|(size, column)| self.weigh(size, column));
        Self { breakdown: later.breakdown, replaced: self.replaced + later.replaced, ..self }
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
        Kind::Cholesky => Findings::of_cholesky(plan, values, &panels.left),
        _ => Findings::of_pivots(&panels.pivots, setup.floor::<T>().tiny),
    };
    Findings { not_finite, not_symmetric, inexact, ..of_pivots.renumbered(&plan.order) }
}
