//! The part of a factorization that is reused for new values.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::{Options, Solver};
use crate::cpu::Fill;
use crate::device::SparseMatrix;
use crate::matrix::{Index, Pattern};
use crate::numeric::Element;
use crate::order::{Blocks, Ordering, Pivots};
use crate::progress::Monitor;
use crate::symbolic::qr::{self, Form, QrPlan};
use crate::symbolic::{self, Plan, Tree};
use crate::{Error, Result, SparseContext};

/// The ordering and the plan for one pattern.
///
/// It is immutable and cheap to clone, and serves any number of solvers, on any thread and device and with any element
/// type, through [`Options::analysis`]. A solver whose values do not suit the pivots that it expects makes its own.
///
/// One that was made for [`Route::LeftLooking`](crate::Route::LeftLooking) describes the diagonal blocks of the block
/// triangular form, before pivoting. It plans fronts once a solver needs them.
///
/// One that was made for [`Method::Qr`](crate::Method::Qr) serves no other method. It orders the columns or, for a wide
/// matrix, the rows, and its entries and operations are those of R and of QR.
#[derive(Clone)]
pub struct Analysis {
    /// It has no fronts if there is an outline, or a plan for QR.
    plan: Arc<Plan>,
    outline: Option<Arc<Outline>>,
    qr: Option<Arc<QrPlan>>,
    pub(super) pivots: Arc<Pivots>,
    pattern: Arc<Pattern>,
    ordering: Arc<Ordering>,
}

/// What the left-looking route needs, and what it takes to plan fronts later.
struct Outline {
    blocks: Arc<Blocks>,
    fill: Fill,
    requested: Ordering,
    fronts: OnceLock<Arc<Plan>>,
}

impl Analysis {
    /// Analyses a matrix on the CPU, as a solver with default options would. The values decide only where the
    /// pivots are expected. The result does not depend on the number of threads.
    pub fn new<T: Element>(context: &SparseContext, a: &SparseMatrix<T>, ordering: &Ordering) -> Result<Self> {
        Solver::with_options(context, a, Options::new().ordering(ordering.clone()))?.plan()
    }

    pub(super) fn with_pivots<T: Element>(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        Options { ordering, monitor, .. }: &Options,
        pivots: &Arc<Pivots>,
        border: &[Index],
    ) -> Result<Self> {
        let pattern = a.host().pattern.clone();
        let (plan, ordering) = context.on_threads(|| match border {
            [] => symbolic::analyse(&pattern, ordering, pivots, monitor),
            _ => symbolic::analyse_bordered(&pattern, ordering, pivots, border, monitor),
        })?;
        Ok(Self {
            plan: Arc::new(plan),
            outline: None,
            qr: None,
            pivots: pivots.clone(),
            pattern,
            ordering: Arc::new(ordering),
        })
    }

    /// An analysis for the left-looking route.
    pub(super) fn outline<T: Element>(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        Options { ordering, monitor, .. }: &Options,
        pivots: &Arc<Pivots>,
    ) -> Result<Self> {
        let pattern = a.host().pattern.clone();
        let (blocks, graph) = context.on_threads(|| Blocks::new(&pattern, pivots, ordering, monitor))?;
        let (plan, elimination) = symbolic::outline(&blocks, &graph);
        let (plan, fill) = (Arc::new(plan), Fill::new(&pattern, &graph, &elimination));
        let outline = Outline { blocks: Arc::new(blocks), fill, requested: ordering.clone(), fronts: OnceLock::new() };
        let ordering = Arc::new(if *ordering == Ordering::Auto { Ordering::MinimumDegree } else { ordering.clone() });
        Ok(Self { plan, outline: Some(Arc::new(outline)), qr: None, pivots: pivots.clone(), pattern, ordering })
    }

    /// An analysis for QR.
    pub(super) fn for_qr<T: Element>(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        Options { ordering, monitor, .. }: &Options,
        form: Form,
    ) -> Result<Self> {
        let pattern = a.host().pattern.clone();
        let (qr, ordering) = context.on_threads(|| qr::analyse(&pattern, form, ordering, monitor))?;
        let plan = Arc::new(Plan::without_fronts(Tree {
            order: qr.order.clone(),
            factor_entries: qr.factor_entries,
            flops: qr.flops,
            ..Tree::default()
        }));
        let (pivots, ordering) = (Arc::new(Pivots::Diagonal), Arc::new(ordering));
        Ok(Self { plan, outline: None, qr: Some(Arc::new(qr)), pivots, pattern, ordering })
    }

    pub(super) fn qr(&self) -> Option<&Arc<QrPlan>> {
        self.qr.as_ref()
    }

    /// The plan with fronts.
    pub(super) fn fronts(&self, context: &SparseContext, monitor: &Monitor) -> Result<Arc<Plan>> {
        let Some(outline) = &self.outline else { return Ok(self.plan.clone()) };
        if let Some(plan) = outline.fronts.get() {
            return Ok(plan.clone());
        }
        let (plan, _) =
            context.on_threads(|| symbolic::analyse(&self.pattern, &outline.requested, &self.pivots, monitor))?;
        Ok(outline.fronts.get_or_init(|| Arc::new(plan)).clone())
    }

    /// The ordered blocks for these pivots. Other pivots than the analysis expected need an order of their own, which
    /// costs about as much as the search that follows.
    pub(super) fn blocks(
        &self,
        context: &SparseContext,
        pivots: &Arc<Pivots>,
        monitor: &Monitor,
    ) -> Result<Arc<Blocks>> {
        match &self.outline {
            Some(outline) if self.pivots == *pivots => Ok(outline.blocks.clone()),
            _ => Ok(Arc::new(context.on_threads(|| Blocks::new(&self.pattern, pivots, &self.ordering, monitor))?.0)),
        }
    }

    /// The sizes of the left-looking route's factors.
    pub(super) fn fill(&self, context: &SparseContext, monitor: &Monitor) -> Result<Fill> {
        let outline = || {
            let (blocks, graph) =
                context.on_threads(|| Blocks::new(&self.pattern, &self.pivots, &self.ordering, monitor))?;
            Ok(Fill::new(&self.pattern, &graph, &symbolic::outline(&blocks, &graph).1))
        };
        self.outline.as_ref().map_or_else(outline, |outline| Ok(outline.fill))
    }

    /// The ordering that was used, which is never [`Ordering::Auto`].
    pub fn ordering(&self) -> &Ordering {
        &self.ordering
    }

    /// The unknowns in their order of elimination: the ordering's own, or one with the same fill that suits the plan.
    pub fn permutation(&self) -> Vec<usize> {
        self.plan.order.iter().map(|&unknown| unknown as usize).collect()
    }

    /// For each unknown of the [`permutation`](Self::permutation), the equation that is expected to hold its pivot.
    /// The two differ only where LU matches large entries to the diagonal.
    pub fn row_permutation(&self) -> Vec<usize> {
        let order = if self.qr.is_some() { &self.plan.order } else { &self.plan.row_order };
        order.iter().map(|&row| row as usize).collect()
    }

    /// The structural entries of L, diagonal included. U has as many.
    pub fn factor_entries(&self) -> u64 {
        self.plan.factor_entries
    }

    /// The floating-point operations of one real Cholesky or LDLᵀ factorization. LU takes twice as many, and complex
    /// elements four times.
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
