//! What a factorization shows about the values that it was given.

use crate::matrix::{Element, Index, NONE, Number};
use crate::symbolic::Plan;

/// The faults found, each at its first place. Columns are in the order of elimination.
#[derive(Debug, Clone, Copy, Default)]
pub struct Findings {
    /// A slot that holds NaN or infinity.
    pub not_finite: Option<Index>,
    /// A slot that does not mirror the one across the diagonal.
    pub not_hermitian: Option<Index>,
    /// A column whose pivot is not positive.
    pub not_positive: Option<Index>,
    /// The smallest ratio of a pivot to its diagonal entry, and its column.
    pub weakest: Option<(f64, Index)>,
}

/// How far mirror entries may differ, relative to their column's diagonal or to themselves. Assembly in floating point
/// leaves far less, and refinement on the caller's matrix removes what it leaves.
pub fn allowed_asymmetry<T: Element>() -> f64 {
    T::EPSILON.sqrt()
}

#[inline]
pub fn value_at<T: Element>(values: &[T], slot: Index) -> T {
    if slot == NONE { T::default() } else { values[slot as usize] }
}

pub fn inspect<T: Element>(plan: &Plan, values: &[T], arena: &[T]) -> Findings {
    let not_finite = values.iter().position(|value| !value.modulus().is_finite()).map(|slot| slot as Index);
    let mut findings = Findings { not_finite, ..Findings::default() };
    let asymmetry = allowed_asymmetry::<T>();
    for front in &plan.fronts {
        for (j, column) in front.columns().enumerate() {
            let entries = plan.column(column);
            let diagonal = value_at(values, entries[0].lower).modulus();
            for entry in entries {
                let (lower, upper) = (value_at(values, entry.lower).widen(), value_at(values, entry.upper).widen());
                if (lower - upper.conjugate()).modulus() > asymmetry * diagonal.max(lower.modulus()) {
                    findings.not_hermitian =
                        Some(entry.lower.min(entry.upper).min(findings.not_hermitian.unwrap_or(NONE)));
                }
            }
            if findings.not_positive.is_some() {
                continue;
            }
            let root = arena[front.panel + j * (front.panel_stride as usize + 1)].real_part();
            let ratio = root * root / diagonal;
            if root.is_nan() || root <= 0.0 {
                findings.not_positive = Some(column as Index);
            } else if findings.weakest.is_none_or(|(weakest, _)| ratio < weakest) {
                findings.weakest = Some((ratio, column as Index));
            }
        }
    }
    findings
}
