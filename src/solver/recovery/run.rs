//! The loop that carries out the steps of recovery. It decides nothing itself.

use std::time::Instant;

use super::iterate::Criterion;
use super::probe::Effort;
use super::state::Probe;
use super::{Step, decide, may_add_slack};
use crate::backend::{Findings, Pass, Pivoting, Properties, Request};
use crate::device::Device;
use crate::matrix::Index;
use crate::numeric::{Accuracy, Element, Kind, Measures};
use crate::solver::Core;
use crate::solver::analysis::{Recipe, Strategy, not_finite, not_symmetric};
use crate::solver::core::State;
use crate::solver::factors::Steps;
use crate::solver::placement::{self, Tradeoff, Variant};
use crate::solver::queries::Spectrum;
use crate::{Error, Result};

impl<T: Element> Core<T> {
    /// Takes steps, from `first` on, until the factors are accepted and so is the answer to the job, if there is one.
    /// The job's measures go into the evidence.
    pub(in crate::solver) fn recover(&mut self, first: Step, job: Option<&mut Request<'_, T>>) -> Result<()> {
        let outcome = self.take_steps(first, job);
        // A refused answer leaves the factors good for other right-hand sides, and work that was cancelled or lacked
        // memory can be tried again. Any other failure to make factors is final for these values.
        if let (Err(error), State::Unfactorized) = (&outcome, &self.state)
            && !error.is_transient()
        {
            (self.state, self.planner.uploaded) = (State::Refused(error.clone()), None);
        }
        self.describe();
        outcome
    }

    fn take_steps(&mut self, mut step: Step, mut job: Option<&mut Request<'_, T>>) -> Result<()> {
        loop {
            self.attempt.record(&step, &self.evidence);
            let answered = self.attempt.answer.is_some();
            if answered && matches!(step, Step::Accept | Step::AcceptAsBestEffort | Step::Refuse(_)) {
                self.report_answer();
            }
            match (step, job.as_deref_mut()) {
                (Step::Accept, job) => {
                    self.state = State::Ready;
                    if answered || job.is_none() {
                        return Ok(());
                    }
                    step = Step::Refine;
                    continue;
                }
                (Step::AcceptAsBestEffort, _) => {
                    self.report.best_effort = true;
                    return Ok(());
                }
                (Step::Refuse(error), _) => return Err(error),
                (Step::Probe, _) => self.probe().map(drop)?,
                (Step::TestSolve, _) => self.test_solve()?,
                (Step::EstimateGrowth, _) => self.estimate_growth(),
                (Step::CheckSymmetry, _) => self.check_symmetry()?,
                (Step::Refine, Some(job)) => self.refine(job)?,
                (Step::Fgmres, Some(job)) => self.iterate(job, Accuracy::falls_short)?,
                (Step::Sharpen, Some(job)) => self.iterate(job, Accuracy::needs_relaxed_measure)?,
                (Step::RequireStrictMeasure, _) => self.evidence.measures.iter_mut().for_each(|m| m.error = m.strict),
                (step, _) => self.change_factors(step).or_else(|error| self.record_verdict(error))?,
            }
            step = decide(&self.policy, &self.attempt, &self.evidence);
        }
    }

    fn refine(&mut self, job: &mut Request<'_, T>) -> Result<()> {
        let evidence = &mut self.evidence;
        let least = evidence.probe.map_or(0, |probe| probe.refinement_steps);
        let (distrusts_relaxed, keeps_best) = (!evidence.is_stable(), self.policy.best_effort.is_some());
        let steps = Steps { distrusts_relaxed, keeps_best, ..Steps::at_least(least) };
        evidence.measures.resize(job.b.shape.cols, Measures::default());
        let request = &mut Request { measures: &mut evidence.measures, ..job.again(Pass::First) };
        evidence.refinement_steps =
            self.backends.factors(&self.values).refine(&self.policy.accuracy, steps, request)?;
        self.report.refinement_steps = self.report.refinement_steps.max(evidence.refinement_steps);
        self.report.rungs.refinement |= evidence.refinement_steps > 0;
        Ok(())
    }

    fn iterate(&mut self, job: &mut Request<'_, T>, needs_work: Criterion) -> Result<()> {
        self.report.rungs.fgmres = true;
        let request = &mut Request { measures: &mut self.evidence.measures, ..job.again(Pass::First) };
        self.backends.factors(&self.values).iterate(&self.policy.accuracy, request, needs_work)
    }

    fn test_solve(&mut self) -> Result<()> {
        (self.evidence.findings.imprecise, self.evidence.untested) = (!self.backends.active().test_solve()?, false);
        Ok(())
    }

    /// Probes the factors in use, unless that is done.
    pub fn probe(&mut self) -> Result<Probe> {
        if let Some(probe) = self.evidence.probe {
            return Ok(probe);
        }
        // Delaying pivots costs less than the iterations that would make up for not doing so, in every solve.
        let delays =
            may_add_slack(&self.attempt, &self.evidence) || self.evidence.factors.pivoting == Pivoting::Bounded;
        let effort = if delays { Effort::Refined } else { Effort::Iterated };
        let probe = self.probe.run(&self.policy, &mut self.backends.factors(&self.values), effort)?;
        let probe = self.evidence.record_probe(&self.policy, probe);
        self.report.near_singular = self.evidence.near_singular;
        Ok(probe)
    }

    /// Estimates the growth of the factors in use, if their back end can do that cheaply.
    pub(in crate::solver) fn estimate_growth(&mut self) {
        self.evidence.growth = self.backends.active().growth(self.probe.random(self.policy.size));
        // The estimate is unchecked, so it counts only for pivots whose last such estimate a probe confirmed.
        let confirmed = self.attempt.near_singular_at_search && self.evidence.factors.pivoting == Pivoting::Replayed;
        let growth = self.evidence.growth.filter(|_| confirmed);
        growth.into_iter().for_each(|growth| self.evidence.record_growth(&self.policy, growth));
    }

    fn check_symmetry(&mut self) -> Result<()> {
        let asymmetry = self.values.asymmetry(self.values.on_host()?, self.evidence.factors.kind, 0.0, f64::min)?;
        self.evidence.exactly_symmetric = Some(asymmetry.is_none());
        Ok(())
    }

    /// Takes a step that gives up the factors in use.
    fn change_factors(&mut self, step: Step) -> Result<()> {
        let (before, start) = (std::mem::replace(&mut self.state, State::Unfactorized), Instant::now());
        let options = &self.planner.options;
        match step {
            Step::Switch(kinds) => return self.switch(&kinds, start),
            Step::UseDouble => {
                self.planner.options.mixed = Some(false);
                return self.switch(self.policy.kinds, start);
            }
            Step::AddSlack if !self.backends.active().add_slack()? => {
                (self.state, self.evidence.can_add_slack) = (before, false);
                return Ok(());
            }
            Step::Rematch => match self.rematch(start)? {
                Some(strategy) => return self.install(strategy, start),
                None => {
                    (self.state, self.attempt.stale) = (before, false);
                    return Ok(());
                }
            },
            Step::FollowPivots(order) => {
                let strategy = self.planner.follow(order, self.backends.recipe().strategy.clone(), &self.values)?;
                self.install(strategy, start)?;
                // The scaling and the pivots are still those of the last values.
                self.attempt.stale = true;
                return Ok(());
            }
            Step::SearchPivots { .. } => {
                return self.install(Strategy::new(Kind::Lu, &self.values, true, &options.monitor)?.regular()?, start);
            }
            Step::DelayPivots(null_pivots) => {
                let recipe = self.threshold_recipe(&self.kinds_for_threshold_pivoting())?;
                let variant = Variant::DelayedPivots(null_pivots);
                self.backends.fall_back(&self.planner.options, &recipe, variant, &mut self.values)?;
            }
            Step::PivotColumns => {
                let recipe = self.backends.recipe().clone();
                self.backends.fall_back(options, &recipe, Variant::PivotedColumns, &mut self.values)?;
            }
            Step::KeepAllColumns => {
                self.backends.end_fallback(true);
                self.record_factors(Findings::default());
                return Ok(());
            }
            _ => {}
        }
        self.factorize_active()
    }

    /// Factorizes by the cheapest of these kinds that the values suit.
    fn switch(&mut self, kinds: &[Kind], start: Instant) -> Result<()> {
        let is_first = self.backends.usual().is_none();
        let strategy = self.planner.choose(kinds, is_first, &self.values)?;
        self.install(strategy, start)
    }

    /// Takes as evidence an error that passes a verdict on the values before there are factors. Others end recovery.
    fn record_verdict(&mut self, error: Error) -> Result<()> {
        match error {
            // The values have the symmetry of none of the kinds that were left.
            Error::NotSymmetric { .. } => self.attempt.candidates = Some(Vec::new()),
            Error::Singular { .. } | Error::StructurallySingular { .. } => {}
            error => return Err(error),
        }
        let on_gpu = self.values.context.named_gpu().is_some();
        self.evidence.cpu_is_forbidden |= self.forbids_cpu(on_gpu);
        (self.evidence.bad_values, self.attempt.answer) = (Some(error), None);
        Ok(())
    }

    /// Whether the last rungs are closed, which need all values on one CPU.
    fn forbids_cpu(&self, is_on_gpu: bool) -> bool {
        (self.options().stay_on_gpu && is_on_gpu) || self.values.blocks.is_some()
    }

    /// The kind of the factors in use or, if those do not suit the values, all the allowed kinds, as they pivot.
    fn kinds_for_threshold_pivoting(&self) -> Vec<Kind> {
        let pivoted = |&kind: &Kind| match kind {
            Kind::Cholesky => Kind::Hermitian,
            Kind::Qr => Kind::Lu,
            kind => kind,
        };
        match self.evidence.factors.kind {
            kind if self.evidence.bad_values.is_none() && kind != Kind::Qr => vec![pivoted(&kind)],
            _ => self
                .policy
                .kinds
                .iter()
                .chain(self.policy.qr_if_unsymmetric.then_some(&Kind::Qr))
                .map(pivoted)
                .collect(),
        }
    }

    /// A recipe for threshold pivoting by the cheapest of these kinds, with a scaling made for the current values.
    pub(in crate::solver) fn threshold_recipe(&mut self, kinds: &[Kind]) -> Result<Recipe> {
        let usual = self.backends.usual().map(|_| self.backends.recipe()).filter(|_| !self.attempt.stale);
        match usual.filter(|usual| kinds == [usual.strategy.kind] && usual.strategy.scaling.is_some()) {
            Some(usual) => Ok(usual.clone()),
            None => self.planner.extra_recipe(kinds, &self.values),
        }
    }

    /// A strategy from scaling and matching the current values anew, unless it is the one in use.
    fn rematch(&mut self, start: Instant) -> Result<Option<Strategy>> {
        let (old, monitor) = (&self.backends.recipe().strategy, &self.planner.options.monitor);
        let strategy = Strategy::new(old.kind, &self.values, true, monitor)?.regular()?;
        if self.planner.analysis.as_ref().is_none_or(|analysis| analysis.pivots() != &strategy.pivots) {
            self.planner.analyse_for(&strategy, start, &self.values)?;
        } else if strategy.scaling == old.scaling {
            return Ok(None);
        }
        self.attempt.rematched = true;
        Ok(Some(strategy))
    }

    /// Replaces the back ends by one for this strategy, and factorizes.
    fn install(&mut self, strategy: Strategy, start: Instant) -> Result<()> {
        let recipe = self.planner.recipe(strategy, start, &self.values)?;
        let options = &self.planner.options;
        let left_looking = placement::takes_left_looking::<T>(options, &self.values.context, &recipe)?;
        let variant = if left_looking.is_some() {
            self.report.pivot_searches += 1;
            // Estimating the growth of later factors must allocate nothing.
            self.probe.random(self.policy.size);
            let Some(found) =
                placement::search_pivots(options, &recipe, &self.values, self.attempt.threshold_pivoting)?
            else {
                let searched = Properties {
                    kind: Kind::Lu,
                    pivoting: Pivoting::Searched,
                    single_precision: false,
                    device: Device::Cpu,
                };
                self.record_findings(searched, Findings { breakdown: Some(0), ..Findings::default() });
                return Ok(());
            };
            found
        } else {
            Variant::Planned
        };
        let placed = self.backends.replace(options, recipe, variant, &mut self.values)?;
        placed.loss = left_looking.unwrap_or(placed.loss);
        (self.attempt.stale, self.planner.uploaded) = (false, None);
        self.factorize_active()
    }

    /// Factorizes with the back end in use.
    pub(in crate::solver) fn factorize_active(&mut self) -> Result<()> {
        self.report.factorizations += 1;
        self.backends.loss().count_factorization(&self.values.context);
        self.backends.tradeoff().into_iter().for_each(Tradeoff::forget_losses);
        self.evidence.clear();
        self.border.iter_mut().for_each(|border| border.updated = false);
        let findings = self.backends.active().factorize(&mut self.values, self.border.as_mut());
        // A cancelled factorization may have left an update that is garbage.
        self.border.iter_mut().for_each(|border| border.updated &= findings.is_ok());
        findings.map(|findings| self.record_factors(findings))
    }

    /// Takes what the back end in use found as the new evidence.
    pub(in crate::solver) fn record_factors(&mut self, findings: Findings) {
        let properties = self.backends.active().properties();
        self.record_findings(properties, findings);
        self.evidence.can_add_slack = self.backends.active().can_add_slack();
        self.evidence.untested = self.backends.active().needs_test_solve();
    }

    fn record_findings(&mut self, properties: Properties, findings: Findings) {
        self.spectrum = Spectrum::default();
        self.explicit.forget_factors();
        self.evidence.record_factors(&self.policy, properties, findings);
        self.evidence.bad_values = self.bad_values(findings);
        self.evidence.cpu_is_forbidden = self.forbids_cpu(properties.device != Device::Cpu);
        self.attempt.record_factors(&self.evidence);
    }

    /// The error for values that a factorization found not to be finite or not to be symmetric.
    pub(in crate::solver) fn bad_values(&self, findings: Findings) -> Option<Error> {
        let place = |slot: Option<Index>| slot.map(|slot| self.values.given_place(slot as usize));
        place(findings.not_finite).map(not_finite).or(place(findings.not_symmetric).map(not_symmetric))
    }
}
