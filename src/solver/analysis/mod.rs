//! The part of a factorization that is reused for new values, and the choices that lead to it.

mod among_ranks;
mod curvature;
mod kinds;
mod planner;
mod request;
mod saved;
mod stacked;
mod strategy;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use planner::{Planner, Recipe};
pub use request::Origin;
pub use strategy::{Strategy, has_symmetry, not_finite, not_symmetric};

use crate::cpu::Fill;
use crate::matrix::{Index, Pattern};
use crate::numeric::Kind;
use crate::order::{Blocks, Ordering, Pivots, Request};
use crate::progress::Monitor;
use crate::symbolic::qr::{self, Form, QrPlan};
use crate::symbolic::{self, BlockAnalysis, Plan};
use crate::{Error, Result, SparseContext};

/// The ordering and the plan for one pattern.
///
/// It is immutable and cheap to clone. Through [`Options::analysis`](crate::Options::analysis) it serves any number of
/// solvers, on any thread and device and with any element type. A solver makes its own if its values do not suit the
/// pivots that this one expects.
///
/// An analysis that was made for [`Route::LeftLooking`](crate::Route::LeftLooking) describes the diagonal blocks of
/// the block triangular form, before pivoting. It plans fronts once a solver needs them. An analysis for LU on fronts
/// describes those blocks too, if they save much fill.
///
/// An analysis that was made for [`Method::Qr`](crate::Method::Qr) serves no other method. It orders the columns or, for
/// a wide matrix, the rows. It counts the entries of R and the operations of QR.
#[derive(Clone)]
pub struct Analysis(Arc<Shared>);

struct Shared {
    structure: Structure,
    pivots: Arc<Pivots>,
    pattern: Arc<Pattern>,
    /// The ordering that was used.
    ordering: Ordering,
    factor_entries: u64,
    flops: f64,
    /// The entries of L for each unknown, in this analysis or, if it is derived, in the last one that was not.
    fresh_fill: f64,
}

enum Structure {
    Fronts(Arc<Plan>),
    /// Fronts of the diagonal blocks, which serve only LU with pivots where they are expected.
    Tiers(Arc<Plan>, LaterPlans),
    /// For the left-looking route.
    Blocks {
        blocks: Arc<Blocks>,
        fill: Fill,
        later: LaterPlans,
    },
    Qr(Arc<QrPlan>),
}

/// The plans of fronts that are made only if a solver needs them after all.
struct LaterPlans {
    requested: Request,
    whole: OnceLock<Arc<Plan>>,
    for_lu: OnceLock<Arc<Plan>>,
}

impl LaterPlans {
    fn new(requested: &Request) -> Self {
        Self { requested: requested.clone(), whole: OnceLock::new(), for_lu: OnceLock::new() }
    }
}

/// What is to be analysed, and how.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub context: &'a SparseContext,
    pub pattern: &'a Arc<Pattern>,
    pub pivots: &'a Arc<Pivots>,
    pub request: &'a Request,
    pub monitor: &'a Monitor,
}

impl Subject<'_> {
    /// An analysis for Cholesky, LDL or LU on fronts, whose last front holds the `border` if there is one.
    fn fronts(self, border: &[Index]) -> Result<Analysis> {
        let Self { pattern, request, monitor, .. } = self;
        let (plan, ordering) = self.context.on_threads(|| match border {
            [] => symbolic::analyse(pattern, request, self.pivots, monitor),
            _ => symbolic::analyse_bordered(pattern, request, self.pivots, border, monitor),
        })?;
        Ok(self.finish(ordering, plan.factor_entries, plan.flops, Structure::Fronts(Arc::new(plan))))
    }

    /// An analysis for LU on fronts, which may have tiers.
    fn fronts_for_lu(self) -> Result<Analysis> {
        let Self { request, monitor, .. } = self;
        let (plan, used) =
            self.context.on_threads(|| symbolic::analyse_lu(self.pattern, request, self.pivots, monitor))?;
        let (entries, flops, plan) = (plan.factor_entries, plan.flops, Arc::new(plan));
        let structure = match plan.tiers {
            Some(_) => Structure::Tiers(plan, LaterPlans::new(request)),
            None => Structure::Fronts(plan),
        };
        Ok(self.finish(used, entries, flops, structure))
    }

    /// An analysis for the left-looking route.
    fn blocks(self) -> Result<Analysis> {
        let Self { request, monitor, .. } = self;
        let BlockAnalysis { blocks, graph, elimination } =
            self.context.on_threads(|| BlockAnalysis::new(self.pattern, self.pivots, request, monitor))?;
        let (blocks, fill) = (Arc::new(blocks), Fill::new(self.pattern, &graph, &elimination));
        let structure = Structure::Blocks { blocks, fill, later: LaterPlans::new(request) };
        let used = match &request.ordering {
            Ordering::Auto | Ordering::Derived => Ordering::MinimumDegree,
            named => named.clone(),
        };
        Ok(self.finish(used, elimination.factor_entries(), elimination.flops(), structure))
    }

    /// An analysis for the QR of the matrix or of its adjoint, whichever is tall.
    fn qr(self) -> Result<Analysis> {
        let Self { pattern, request, monitor, .. } = self;
        let form = Form { adjoint: pattern.rows < pattern.cols, spares: false };
        let (plan, ordering) =
            self.context.on_threads(|| qr::analyse_with_stretching(pattern, form, request, monitor))?;
        Ok(self.finish(ordering, plan.factor_entries, plan.flops, Structure::Qr(Arc::new(plan))))
    }

    fn finish(self, ordering: Ordering, factor_entries: u64, flops: f64, structure: Structure) -> Analysis {
        let (pivots, pattern) = (self.pivots.clone(), self.pattern.clone());
        let earlier = self.request.earlier.as_ref().filter(|_| ordering == Ordering::Derived);
        let fresh_fill = earlier.map_or(factor_entries as f64 / pattern.cols.max(1) as f64, |earlier| earlier.fill);
        Analysis(Arc::new(Shared { structure, pivots, pattern, ordering, factor_entries, flops, fresh_fill }))
    }
}

impl Analysis {
    /// The ordering that was used, which is never [`Ordering::Auto`].
    pub fn ordering(&self) -> &Ordering {
        &self.0.ordering
    }

    /// The unknowns in their order of elimination: the ordering's own, or one with the same fill that suits the plan.
    ///
    /// As [`Ordering::Given`] it reproduces this analysis, unless that uses the block triangular form on fronts.
    pub fn permutation(&self) -> Vec<usize> {
        self.order().iter().map(|&unknown| unknown as usize).collect()
    }

    /// For each unknown of the [`permutation`](Self::permutation), the equation that is expected to hold its pivot.
    /// The two differ only where LU matches large entries to the diagonal.
    pub fn row_permutation(&self) -> Vec<usize> {
        self.order().iter().map(|&unknown| self.0.pivots.row_of(unknown) as usize).collect()
    }

    /// The structural entries of L, diagonal included. U has as many. Where fronts hold only the diagonal blocks of a
    /// block triangular form, half of the other entries of the matrix count as L's.
    pub fn factor_entries(&self) -> u64 {
        self.0.factor_entries
    }

    /// The floating-point operations of one real Cholesky or LDLᵀ factorization. LU takes twice as many, and complex
    /// elements four times.
    pub fn flops(&self) -> f64 {
        self.0.flops
    }

    fn order(&self) -> &[Index] {
        match &self.0.structure {
            Structure::Fronts(plan) if plan.border == 0 => &plan.postorder,
            Structure::Fronts(plan) | Structure::Tiers(plan, _) => &plan.order,
            Structure::Blocks { blocks, .. } => &blocks.order,
            Structure::Qr(plan) => plan.given_order(),
        }
    }

    /// The number of unknowns that it orders.
    pub(super) fn size(&self) -> usize {
        self.order().len()
    }

    /// Where it expects the pivots.
    pub(super) fn pivots(&self) -> &Arc<Pivots> {
        &self.0.pivots
    }

    /// Whether a factorization of this kind can use it at all. Recovery replaces it if its pivots turn out badly.
    pub(super) fn serves(&self, kind: Kind) -> bool {
        (kind == Kind::Qr) == self.qr().is_some() && (kind == Kind::Lu || !matches!(*self.0.pivots, Pivots::Matched(_)))
    }

    pub(super) fn qr(&self) -> Option<&Arc<QrPlan>> {
        if let Structure::Qr(plan) = &self.0.structure { Some(plan) } else { None }
    }

    /// Whether it was made for fronts in tiers.
    pub(super) fn has_tiers(&self) -> bool {
        matches!(self.0.structure, Structure::Tiers(..))
    }

    /// The plan of fronts for the whole matrix, which is made on first use if the analysis is of its diagonal blocks.
    pub(super) fn fronts(&self, context: &SparseContext, monitor: &Monitor) -> Result<Arc<Plan>> {
        let Shared { structure, pattern, pivots, .. } = &*self.0;
        let LaterPlans { requested, whole, .. } = match structure {
            Structure::Fronts(plan) => return Ok(plan.clone()),
            Structure::Tiers(_, later) | Structure::Blocks { later, .. } => later,
            Structure::Qr(_) => unreachable!("an analysis for QR serves no other method"),
        };
        if let Some(plan) = whole.get() {
            return Ok(plan.clone());
        }
        let (plan, _) = context.on_threads(|| symbolic::analyse(pattern, requested, pivots, monitor))?;
        Ok(whole.get_or_init(|| Arc::new(plan)).clone())
    }

    /// The plan of fronts for LU with pivots where they are expected, which may have tiers.
    pub(super) fn fronts_for_lu(&self, context: &SparseContext, monitor: &Monitor) -> Result<Arc<Plan>> {
        let Shared { structure, pattern, pivots, .. } = &*self.0;
        let LaterPlans { requested, whole, for_lu } = match structure {
            Structure::Tiers(plan, _) => return Ok(plan.clone()),
            Structure::Blocks { later, .. } => later,
            _ => return self.fronts(context, monitor),
        };
        if let Some(plan) = for_lu.get() {
            return Ok(plan.clone());
        }
        let plan = Arc::new(context.on_threads(|| symbolic::analyse_lu(pattern, requested, pivots, monitor))?.0);
        Ok(for_lu.get_or_init(|| if plan.tiers.is_some() { plan } else { whole.get_or_init(|| plan).clone() }).clone())
    }

    /// The ordered blocks for these pivots. Other pivots than the analysis expected need an order of their own, which
    /// costs about as much as the search that follows.
    pub(super) fn blocks(
        &self,
        context: &SparseContext,
        pivots: &Arc<Pivots>,
        monitor: &Monitor,
    ) -> Result<Arc<Blocks>> {
        match &self.0.structure {
            Structure::Blocks { blocks, .. } if self.0.pivots == *pivots => Ok(blocks.clone()),
            _ => {
                let analyse = || BlockAnalysis::new(&self.0.pattern, pivots, &self.0.ordering.clone().into(), monitor);
                Ok(Arc::new(context.on_threads(analyse)?.blocks))
            }
        }
    }

    /// The sizes of the left-looking route's factors.
    pub(super) fn fill(&self, context: &SparseContext, monitor: &Monitor) -> Result<Fill> {
        let Shared { structure, pattern, pivots, ordering, .. } = &*self.0;
        if let Structure::Blocks { fill, .. } = structure {
            return Ok(*fill);
        }
        let analysis = context.on_threads(|| BlockAnalysis::new(pattern, pivots, &ordering.clone().into(), monitor))?;
        Ok(Fill::new(pattern, &analysis.graph, &analysis.elimination))
    }

    /// Fails unless this is the pattern that was analysed.
    fn check_pattern(&self, pattern: &Arc<Pattern>) -> Result<()> {
        if self.0.pattern == *pattern {
            return Ok(());
        }
        let [own, other] = [&self.0.pattern, pattern].map(|p| format!("{} by {} with {}", p.rows, p.cols, p.entries()));
        Err(Error::Invalid(format!("the analysis is of another pattern ({own} entries) than the matrix's ({other})")))
    }
}

impl fmt::Debug for Analysis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Analysis({} unknowns, {}, {} entries in L)", self.size(), self.0.ordering, self.0.factor_entries)
    }
}
