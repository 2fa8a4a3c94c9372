//! Computing with the factors themselves: half solves, samples, selected entries and gradients.
//!
//! All of it needs *explicit factors*, which are those that offer their [`Panels`] and have passed a probe with no
//! refinement. This file gets them.

mod entries;
mod export;
mod gradient;
mod halves;
mod handle;
mod inverse;
mod pivoting;

use std::sync::Arc;

pub use gradient::Gradient;
pub use halves::Factor;
pub use handle::like;
pub use inverse::{Places, Purpose, select};

use self::halves::Pieces;
use self::inverse::Selections;
use super::core::State;
use super::recovery::{Policy, Step};
use super::{Core, Engine, Route};
use crate::backend::qr::no_pivots;
use crate::backend::{NullPivots, Panels, Pivoting, Request};
use crate::device::{Buffer, Columns, ColumnsMut};
use crate::matrix::Index;
use crate::numeric::{Element, Kind, Measures, Operation};
use crate::order::positions;
use crate::progress::Phase;
use crate::symbolic::Plan;
use crate::vector::Algebra;
use crate::{Error, Result, ensure};

/// What a solver keeps for its partial results.
#[derive(Default)]
pub struct Explicit<T> {
    /// Whether the caller has had results of these very factors, or has loaded them.
    pub is_relied_on: bool,
    verdict: Option<Verdict>,
    pieces: Pieces<T>,
    /// The b of the last probe on the host, and a place for x. With them later probes stay on the factors' device.
    test: Option<[Buffer<T>; 2]>,
    lookup: Option<Lookup>,
}

/// What the probe showed of explicit factors.
#[derive(Clone, Copy)]
struct Verdict {
    error: f64,
    /// The least determined unknown, if the matrix is singular to working precision.
    singular: Option<usize>,
}

/// What depends only on the plan.
struct Lookup {
    plan: Arc<Plan>,
    /// The place of each of the caller's rows, and of each unknown, in the order of elimination.
    positions: [Vec<Index>; 2],
    selections: Selections,
}

impl<T: Element> Explicit<T> {
    pub fn forget_factors(&mut self) {
        (self.is_relied_on, self.verdict, self.pieces) = (false, None, Pieces::default());
    }

    /// The state of a second solver with the same factors.
    pub fn fork(&self) -> Self {
        Self { is_relied_on: true, verdict: self.verdict, ..Self::default() }
    }

    pub fn probe_error(&self) -> Option<f64> {
        self.verdict.map(|verdict| verdict.error)
    }

    /// The memory that selections hold on a GPU.
    pub fn bytes(&self) -> u64 {
        self.lookup.as_ref().map_or(0, |lookup| lookup.selections.device_bytes())
    }
}

impl<T: Element> Core<T> {
    /// Makes sure that the factors in use are explicit ones, which `user` needs.
    pub(super) fn require_explicit(&mut self, user: &str) -> Result<()> {
        self.require(user, |core| match core.explicit.verdict {
            Some(_) => Ok(Ok(())),
            None => core.probe_explicit().map(|probed| probed.map(|verdict| core.explicit.verdict = Some(verdict))),
        })
    }

    /// Makes sure that the factors in use offer their panels and are not perturbed. They need pass no probe, since `user`
    /// makes only checked solves with them.
    pub(super) fn require_panels(&mut self, user: &str) -> Result<()> {
        self.require(user, |_| Ok(Ok(())))
    }

    /// Factorizes until the factors have the explicit form and pass the test. The test's inner error is the one to give if no
    /// better factors can be had.
    fn require(&mut self, user: &str, test: fn(&mut Self) -> Result<Result<()>>) -> Result<()> {
        self.options().require_triangular_method(self.values.pattern(), user)?;
        self.end_automatic_precision()?;
        if self.backends.is_empty() && matches!(self.state, State::Unfactorized) {
            self.plan_explicit_factors()?;
        }
        self.factorize()?;
        let mut has_pivoted = false;
        while let Err(fault) = self.check_form(user)?.map_or_else(|fault| Ok(Err(fault)), |()| test(self))? {
            self.mend_explicit(fault, &mut has_pivoted)?;
        }
        self.explicit.is_relied_on = true;
        self.describe();
        Ok(())
    }

    /// As [`Self::require_explicit`], for a result that involves the inverse. Work on that result will follow.
    pub(crate) fn require_regular(&mut self, user: &str) -> Result<()> {
        self.require_explicit(user)?;
        if let Some(unknown) = self.explicit.verdict.and_then(|verdict| verdict.singular) {
            return Err(Error::Singular { unknown });
        }
        Ok(self.options().monitor.reach(Phase::Solving, 0.0)?)
    }

    /// Gives up, for good, every option that leads to other factors than explicit ones.
    pub(super) fn plan_explicit_factors(&mut self) -> Result<()> {
        let options = &mut self.planner.options;
        self.report.rungs.explicit_factors |= options.mixed == Some(true)
            || options.engine != Engine::Native
            || matches!(options.route, Route::LeftLooking | Route::Simplicial);
        (options.engine, options.route, options.mixed, options.whole) =
            (Engine::Native, Route::Fronts, Some(false), true);
        self.policy = Policy::new::<T>(options, self.values.pattern())?;
        Ok(())
    }

    /// Whether the factors in use have the explicit form, as a test of [`Self::require`].
    fn check_form(&mut self, user: &str) -> Result<Result<()>> {
        let weakest = self.evidence.findings.weakest.map_or(0, |(_, unknown)| unknown as usize);
        let singular = Error::Singular { unknown: self.evidence.near_singular.unwrap_or(weakest) };
        ensure!(self.evidence.findings.nullity == 0, singular);
        if self.kind() == Some(Kind::Qr) {
            return Ok(Err(no_pivots(user)));
        } else if self.backends.active().panels().is_none() || self.evidence.is_perturbed() {
            let lacking =
                format!("{user} needs factors whose pivots stay within their fronts, and this matrix has none");
            return Ok(Err(if self.evidence.near_singular.is_some() { singular } else { Error::Invalid(lacking) }));
        }
        Ok(Ok(()))
    }

    /// The backward error that factors must reach with no refinement, to give partial results.
    pub(crate) fn probe_tolerance(&self) -> f64 {
        self.policy.accuracy.tolerance.max(T::EPSILON.powf(0.6))
    }

    /// Probes factors that offer their panels.
    fn probe_explicit(&mut self) -> Result<Result<Verdict>> {
        let tolerance = self.probe_tolerance();
        if self.policy.size == 0 {
            return Ok(Ok(Verdict { error: 0.0, singular: None }));
        } else if let Some(error) = self.repeat_probe()?.filter(|&error| error <= tolerance) {
            return Ok(Ok(Verdict { error, singular: None }));
        }
        let once = self.probe.run_once(&self.policy, &mut self.backends.factors(&self.values))?;
        self.keep_probe()?;
        if once.error.is_nan() || once.error > tolerance {
            return Ok(Err(Error::Inaccurate { backward_error: once.error, tolerance }));
        }
        // Only a whole probe tells a singular matrix from a scaling that the values have drifted from.
        let growth = if self.policy.is_near_singular(once.growth) { self.probe()?.growth } else { once.growth };
        Ok(Ok(Verdict { error: once.error, singular: self.policy.may_be_singular(growth).then_some(growth.unknown) }))
    }

    /// Keeps the right-hand side of the last probe for [`Self::repeat_probe`].
    pub(crate) fn keep_probe(&mut self) -> Result<()> {
        let (context, b) = (&self.values.context, self.probe.right_side());
        if b.len() == self.policy.size {
            self.explicit.test = Some([context.buffer(b)?, context.zeros(b.len())]);
        }
        Ok(())
    }

    /// Solves once for the kept right-hand side, where the factors are. It gives the backward error if the residual is
    /// so small that the matrix cannot be near singular, and `None` if only a probe on the host can tell.
    pub(crate) fn repeat_probe(&mut self) -> Result<Option<f64>> {
        let in_doubt = self.evidence.near_singular.is_some() || self.evidence.has_weak_pivot(&self.policy);
        let Some([b, x]) = self.explicit.test.as_mut().filter(|_| !in_doubt) else { return Ok(None) };
        let (gpu, measures) =
            (Algebra::on(&self.values.context, self.evidence.factors.device).gpu, &mut [Measures::default()]);
        let request =
            Request::new(Operation::Plain, Columns::from(&*b).on(gpu)?, ColumnsMut::from(x).on(gpu)?, measures);
        self.backends.factors(&self.values).pass(request)?;
        // A residual of zero comes from exact arithmetic, and says nothing about the size of x.
        let Measures { error, relative_residual, .. } = measures[0];
        Ok((relative_residual > 0.0 && relative_residual <= self.policy.accuracy.large_residual()).then_some(error))
    }

    /// Factorizes again in the next way that may give explicit factors, or fails with `fault` if there is none.
    fn mend_explicit(&mut self, fault: Error, has_pivoted: &mut bool) -> Result<()> {
        let (factors, was_planned) = (self.evidence.factors, self.options().whole);
        let has_moved_pivots = matches!(factors.pivoting, Pivoting::Threshold | Pivoting::Bounded);
        let is_of_another_form = self.backends.active().panels().is_none() && !has_moved_pivots;
        self.plan_explicit_factors()?;
        let lu_is_open = factors.kind != Kind::Lu && self.policy.kinds.contains(&Kind::Lu);
        let kinds = if is_of_another_form && !was_planned {
            self.policy.kinds.to_vec()
        } else if lu_is_open && (self.evidence.findings.inexact || *has_pivoted) {
            // The order that threshold pivoting found for LDL would not suit LU's own matching.
            self.planner.analysis.take_if(|_| std::mem::take(has_pivoted));
            vec![Kind::Lu]
        } else if matches!(factors.kind, Kind::Cholesky | Kind::Qr) || std::mem::replace(has_pivoted, true) {
            return Err(fault);
        } else {
            self.follow_threshold_pivots()?;
            vec![factors.kind]
        };
        self.report.rungs.explicit_factors = true;
        self.start_attempt();
        // A new matching would undo the order that threshold pivoting found.
        self.attempt.tried_rematch = *has_pivoted;
        self.recover(Step::Switch(kinds), None)
    }

    /// Replaces the analysis by one that takes its pivots as threshold pivoting does for the current values.
    fn follow_threshold_pivots(&mut self) -> Result<()> {
        let unknown = self.evidence.findings.weakest.map_or(0, |(_, unknown)| unknown as usize);
        ensure!(!self.evidence.cpu_is_forbidden, Error::NeedsCpu { unknown });
        if self.planner.options.signs.take().is_some() {
            // The matrix was declared to be Hermitian, which it still is.
            self.planner.options.method = super::Method::Ldl;
        }
        let (recipe, mut made) = (self.threshold_recipe(&[self.evidence.factors.kind])?, None);
        if self.evidence.factors.pivoting != Pivoting::Threshold {
            let variant = super::placement::Variant::DelayedPivots(NullPivots::Keep);
            let backend = &mut made
                .insert(self.backends.make(&self.planner.options, &recipe, variant, &mut self.values)?)
                .backend;
            self.report.factorizations += 1;
            if let Some(unknown) = backend.factorize(&mut self.values, None)?.breakdown {
                return Err(Error::Singular { unknown: unknown as usize });
            }
        }
        let order =
            made.as_ref().map_or_else(|| self.backends.active().pivot_order(), |made| made.backend.pivot_order());
        self.planner.follow(order.ok_or(Error::Singular { unknown })?, recipe.strategy, &self.values).map(drop)
    }

    /// Runs work on the explicit factors, with the context's threads.
    pub(crate) fn with_panels<R: Send>(
        &mut self,
        work: impl FnOnce(&mut dyn Panels<T>) -> Result<R> + Send,
    ) -> Result<R> {
        let backend = self.backends.active();
        self.values.context.on_threads(|| work(backend.panels().expect("the factors are explicit")))
    }

    pub(crate) fn explicit_plan(&mut self) -> Arc<Plan> {
        self.backends.active().panels().expect("the factors are explicit").plan().clone()
    }

    /// What is kept for the plan of the explicit factors.
    fn lookup(&mut self) -> &mut Lookup {
        let (plan, context) = (self.explicit_plan(), &self.values.context);
        self.explicit.lookup.take_if(|lookup| !Arc::ptr_eq(&lookup.plan, &plan));
        self.explicit.lookup.get_or_insert_with(|| {
            let positions = context.on_threads(|| [positions(&plan.row_order), positions(&plan.order)]);
            Lookup { plan, positions, selections: Selections::default() }
        })
    }

    /// Waits for a partial result, and ends the callback's phase.
    fn finish_partial(&mut self) -> Result<()> {
        Algebra::on(&self.values.context, self.evidence.factors.device).finish()?;
        self.describe();
        Ok(self.options().monitor.finish(Phase::Solving)?)
    }
}
