//! From values to an analysis: choosing a strategy, and ordering and planning for it.

use std::{sync::Arc, time::Instant};

use super::factorization::Factorization;
use super::strategy::{Strategy, allowed_kinds};
use super::{Analysis, Route};
use crate::backend::Setup;
use crate::numeric::{Element, Kind};
use crate::order::{Pivots, Scaling};
use crate::{Error, Result, cuda};

impl<T: Element> Factorization<T> {
    /// The analysis in use, or a new one for the uploaded values. Their faults wait for the factorization, since
    /// they may be placeholders.
    pub fn analyse(&mut self) -> Result<Analysis> {
        if let Some(analysis) = &self.options.analysis {
            self.report.factor_entries = self.report.factor_entries.max(analysis.factor_entries());
            return Ok(analysis.clone());
        }
        let (start, host) = (Instant::now(), self.matrix.host().clone());
        let strategy = match self.uploaded_strategy() {
            Ok(strategy) => strategy,
            Err(error) if error.is_transient() => return Err(error),
            Err(_) => Strategy::new(Kind::Cholesky, &host.pattern, &host.values, false, &self.options.monitor)?,
        };
        self.analyse_for(&strategy, start)
    }

    /// The choice for the uploaded values, which is kept for the first factorization.
    pub(super) fn uploaded_strategy(&mut self) -> Result<Strategy> {
        let (kinds, host) = (allowed_kinds::<T>(&self.options), self.matrix.host());
        let choose = || self.context.on_threads(|| Strategy::choose(kinds, host, &host.values, &self.options.monitor));
        let strategy = self.pending.take().map_or_else(choose, Ok)?;
        Ok(self.pending.insert(strategy).clone())
    }

    /// On a named GPU, sets up what the first factorization of the uploaded values will need. A failure is dropped
    /// here, since that factorization tries again and reports it.
    pub fn prepare(&mut self) -> Result<()> {
        let wanted =
            self.prepared.is_none() && self.context.named_gpu().is_some() && self.options.route != Route::LeftLooking;
        let Some(strategy) = self.pending.clone().filter(|strategy| wanted && strategy.defect.is_none()) else {
            return Ok(());
        };
        let start = Instant::now();
        let adopted = self.adopt(strategy, None, start);
        self.prepared = self.engine.take_if(|_| adopted.is_ok());
        self.report.analyse_time += start.elapsed();
        if let Err(Error::Cancelled) = adopted { adopted } else { Ok(()) }
    }

    /// Replaces the analysis by one with the strategy's pivots. The time since `start` counts as analysis.
    pub(super) fn analyse_for(&mut self, strategy: &Strategy, start: Instant) -> Result<Analysis> {
        let border = self.border.as_ref().map_or(&[][..], |border| &border.unknowns);
        let analyse = || Analysis::with_pivots(&self.context, &self.matrix, &self.options, &strategy.pivots, border);
        let outline = || Analysis::outline(&self.context, &self.matrix, &self.options, &strategy.pivots);
        let outline = self.may_look_left(strategy.kind).then(outline).transpose()?;
        let analysis = match (outline.filter(|outline| self.sparse_enough(outline)), self.context.named_gpu()) {
            (Some(outline), _) => Ok(outline),
            (None, Some(gpu)) if self.options.rounds::<T>() => {
                cuda::warm_up::<T::Single, _>(gpu, strategy.kind, self.matrix.entries(), analyse)
            }
            (None, Some(gpu)) => cuda::warm_up::<T, _>(gpu, strategy.kind, self.matrix.entries(), analyse),
            (None, None) => analyse(),
        }?;
        self.report.analyses += 1;
        self.report.analyse_time = start.elapsed();
        self.report.factor_entries = analysis.factor_entries();
        Ok(self.options.analysis.insert(analysis).clone())
    }

    /// The analysis in use if it can serve this strategy at all: the ladder replaces it if its pivots turn out badly.
    pub(super) fn analysis_for(&mut self, strategy: &Strategy, start: Instant) -> Result<Analysis> {
        let serves = |analysis: &Analysis| strategy.kind == Kind::Lu || !matches!(*analysis.pivots, Pivots::Matched(_));
        self.options.analysis.clone().filter(serves).map_or_else(|| self.analyse_for(strategy, start), Ok)
    }

    /// What an engine on the fronts of this analysis is built for.
    pub(super) fn setup(&self, analysis: &Analysis, kind: Kind, scaling: Option<Arc<Scaling>>) -> Result<Setup> {
        let monitor = self.options.monitor.clone();
        Ok(Setup { plan: analysis.fronts(&self.context, &monitor)?, kind, scaling, monitor })
    }
}
