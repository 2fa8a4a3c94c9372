//! Multifrontal factorization with threshold pivoting and delayed pivots (Duff and Reid, 1983 and 1984).
//!
//! A pivot must be large against its whole column and its whole row. A front hands the rows and columns in which it
//! finds none to its parent, so fronts follow the plan's tree but outgrow its sizes, and each allocates its own memory.
//!
//! Every kind gives B = L D Rᵀ, up to permutations, with L and R unit lower triangular. For LU, D is diagonal and
//! U = D Rᵀ. Otherwise D also has 2 × 2 blocks, and R is L or its conjugate and is not stored.

mod backend;
mod eliminate;
mod front;
mod ldl;
mod lu;
mod null_pivots;
mod null_space;
mod pivot;
mod solve;
#[cfg(test)]
mod tests;

pub use backend::ThresholdFronts;

use crate::Result;
use crate::backend::PivotOrder;
use crate::matrix::{Index, NONE, filled, held};
use crate::numeric::{Element, Kind};
use crate::order::{Pivots, is_odd, map_in_parallel};
use crate::progress::Monitor;
use crate::symbolic::Plan;
use front::{Contribution, Factor, Frontal};

/// The factors of one matrix, front by front.
pub struct Delayed<T> {
    /// The kind of factorization. It is never `Cholesky`, nor `Symmetric` for a real type.
    kind: Kind,
    /// The fronts that eliminated anything, children first.
    factors: Vec<Factor<T>>,
    pivots: Vec<T>,
    /// The row and the column of each null pivot, once they have been looked for.
    null: Vec<[Index; 2]>,
    /// The unknowns of a solve. They cannot overwrite the right-hand side, as a pivot's row and column may differ.
    unknowns: Vec<T>,
    /// One front's rows of the right-hand side or of the unknowns.
    local: Vec<T>,
}

impl<T: Element> Delayed<T> {
    /// Factorizes the plan's matrix B, in the plan's numbering. The symmetric kinds read only the entries' `lower`
    /// slots. The values must be finite, and scaled so that the largest are near 1.
    ///
    /// A singular matrix is no error: see [`Self::pivots`]. The `postponed` rows and columns, which come in pairs, are
    /// eliminated last.
    pub fn new(plan: &Plan, values: &[T], kind: Kind, postponed: &[[Index; 2]], monitor: &Monitor) -> Result<Self> {
        let kind = match kind {
            Kind::Lu => Kind::Lu,
            Kind::Symmetric if T::IS_COMPLEX => Kind::Symmetric,
            _ => Kind::Hermitian,
        };
        let factors = factorize(plan, values, kind, postponed, monitor)?;
        let mut pivots = filled(T::default(), plan.size())?;
        for factor in &factors {
            factor.cols.iter().zip(&factor.diagonal).for_each(|(&col, &pivot)| pivots[col as usize] = pivot);
        }
        if kind == Kind::Lu && pivots_are_odd(&factors, plan.size())? {
            pivots[0] = -pivots[0];
        }
        let largest = factors.iter().map(|factor| factor.rows.len()).max().unwrap_or(0);
        let (unknowns, local) = (filled(T::default(), plan.size())?, filled(T::default(), largest)?);
        Ok(Self { kind, factors, pivots, null: Vec::new(), unknowns, local })
    }

    /// The pivot that eliminated each column of B, with signs such that their product is det B.
    ///
    /// A 2 × 2 pivot gives two numbers whose product is its determinant and whose magnitudes are its singular values.
    /// If it is Hermitian they are its eigenvalues, so the signs of all give the inertia. A zero marks a column that
    /// is a combination of those eliminated before it.
    pub fn pivots(&self) -> &[T] {
        &self.pivots
    }

    /// The order of the pivots, in the caller's numbering.
    pub fn pivot_order(&self, plan: &Plan) -> PivotOrder {
        let (mut unknowns, mut others) = (Vec::with_capacity(plan.size()), vec![NONE; plan.size()]);
        for factor in &self.factors {
            let unknown = |k: usize| plan.order[factor.cols[k] as usize];
            unknowns.extend((0..factor.diagonal.len()).map(|k| unknown(k) as usize));
            for &(k, _) in &factor.blocks {
                (others[unknown(k) as usize], others[unknown(k + 1) as usize]) = (unknown(k + 1), unknown(k));
            }
            for k in (0..factor.diagonal.len()).filter(|_| self.kind == Kind::Lu) {
                others[unknown(k) as usize] = plan.row_order[factor.rows[k] as usize];
            }
        }
        PivotOrder {
            unknowns,
            pivots: if self.kind == Kind::Lu { Pivots::Matched(others) } else { Pivots::Paired(others) },
        }
    }

    /// The entries of L, and for LU of U too, with the diagonal counted once.
    pub fn entries(&self) -> u64 {
        let entries = |factor: &Factor<T>| {
            let (size, pivots) = (factor.rows.len() as u64, factor.diagonal.len() as u64);
            pivots + self.kind.sides() as u64 * (size * pivots - pivots * (pivots + 1) / 2)
        };
        self.factors.iter().map(entries).sum()
    }

    /// The bytes of host memory that the factors and the work space hold.
    pub fn bytes(&self) -> u64 {
        let factors: u64 = self.factors.iter().map(Factor::bytes).sum();
        factors + held(&self.pivots) + held(&self.unknowns) + held(&self.local)
    }
}

/// Walks the tree level by level. A front sums its children in the plan's order, whichever thread runs it.
fn factorize<T: Element>(
    plan: &Plan,
    values: &[T],
    kind: Kind,
    postponed: &[[Index; 2]],
    monitor: &Monitor,
) -> Result<Vec<Factor<T>>> {
    let mut factors = Vec::new();
    let mut below: Vec<Contribution<T>> = Vec::new();
    for level in &plan.levels {
        let origin = level.fronts.start - below.len();
        let results = map_in_parallel(level.fronts.len(), 1, |k| {
            monitor.check()?;
            let front = &plan.fronts[level.fronts.start + k];
            let children = match front.children.len() {
                0 => &[],
                count => &below[front.children.start as usize - origin..][..count],
            };
            let mut frontal = Frontal::assemble(plan, front, children, values, kind)?;
            frontal.eliminate_except(postponed, monitor)?;
            frontal.split()
        });
        below.clear();
        for result in results {
            let (factor, contribution) = result?;
            below.push(contribution);
            if !factor.diagonal.is_empty() {
                factors.push(factor);
            }
        }
    }
    Ok(factors)
}

/// Whether the permutation that takes each column to its pivot's row is odd.
fn pivots_are_odd<T>(factors: &[Factor<T>], n: usize) -> Result<bool> {
    let mut row_of = filled(NONE, n)?;
    for factor in factors {
        (0..factor.diagonal.len()).for_each(|k| row_of[factor.cols[k] as usize] = factor.rows[k]);
    }
    Ok(is_odd(row_of))
}
