//! The part of a factorization that depends only on the pattern.

use std::{fmt, sync::Arc};

use crate::device::SparseMatrix;
use crate::matrix::{Element, Pattern};
use crate::order::{Ordering, Pivots};
use crate::symbolic::{self, Plan};
use crate::{Error, Result, SparseContext};

/// The ordering and the plan for one pattern.
///
/// It is immutable and cheap to clone, and serves any number of solvers, on any thread and device and with any element
/// type, through [`Options::analysis`](crate::Options::analysis).
#[derive(Clone)]
pub struct Analysis {
    pub(super) plan: Arc<Plan>,
    pattern: Arc<Pattern>,
    ordering: Arc<Ordering>,
}

impl Analysis {
    /// Analyses the pattern of a square matrix, on the CPU. The result does not depend on the number of threads.
    pub fn new<T: Element>(context: &SparseContext, a: &SparseMatrix<T>, ordering: &Ordering) -> Result<Self> {
        let pattern = a.host().pattern.clone();
        let (plan, ordering) = context.on_threads(|| symbolic::analyse(&pattern, ordering, &Pivots::Diagonal))?;
        Ok(Self { plan: Arc::new(plan), pattern, ordering: Arc::new(ordering) })
    }

    /// The ordering that was used, which is never [`Ordering::Auto`].
    pub fn ordering(&self) -> &Ordering {
        &self.ordering
    }

    /// The unknowns in their order of elimination: the ordering's own, or one with the same fill that suits the plan.
    pub fn permutation(&self) -> Vec<usize> {
        self.plan.order.iter().map(|&unknown| unknown as usize).collect()
    }

    /// The structural entries of the Cholesky factor L, diagonal included.
    pub fn factor_entries(&self) -> u64 {
        self.plan.factor_entries
    }

    /// The floating-point operations of one real factorization. A complex one takes four times as many.
    pub fn flops(&self) -> f64 {
        self.plan.flops
    }

    /// Fails unless `a` has the pattern that was analysed.
    pub(super) fn check_serves<T: Element>(&self, a: &SparseMatrix<T>) -> Result<()> {
        if self.pattern == a.host().pattern {
            return Ok(());
        }
        let Pattern { rows, cols, .. } = *self.pattern;
        Err(Error::Invalid(format!(
            "the analysis is of another pattern ({rows} by {cols} with {} entries) than the matrix's ({} by {} with {})",
            self.pattern.entries(),
            a.rows(),
            a.cols(),
            a.entries(),
        )))
    }
}

impl fmt::Debug for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Analysis({} unknowns, {}, {} entries in L)", self.plan.size(), self.ordering, self.factor_entries())
    }
}
