//! The left-looking route's ladder: replay the pivots, search for new ones, and search again more strictly.

use super::engine::Engine;
use super::factorization::Factorization;
use super::probe::Probed;
use super::strategy::Strategy;
use crate::Result;
use crate::cpu::search;
use crate::numeric::{Element, Kind};

/// The threshold of a search, which leaves nearly all of the matched diagonal and so the fill that was planned. An
/// estimate, between the usual 0.001 for circuits and the usual 0.1 for other matrices.
const THRESHOLD: f64 = 0.01;

/// That of the last rung, which is nearly partial pivoting but can still pass over a rail's row.
const STRICT_THRESHOLD: f64 = 0.5;

/// A probe that grows this many times more than at the last search may show a stale scaling, not a singular matrix.
/// An estimate, above the changes between Newton steps.
const SUSPECT_GROWTH: f64 = 1e3;

impl<T: Element> Factorization<T> {
    /// Replaces the engine by a left-looking one with pivots for these values, slot by slot.
    pub(super) fn search(&mut self, strategy: Strategy, values: &[T]) -> Result<()> {
        let analysis = self.options.analysis.as_ref().expect("an analysis chose the route");
        let (pattern, scaling) = (&self.matrix.host().pattern, strategy.scaling.expect("LU is scaled"));
        let monitor = &self.options.monitor;
        let threshold = if self.report.rungs.threshold_pivoting { STRICT_THRESHOLD } else { THRESHOLD };
        self.report.pivot_searches += 1;
        self.report.rungs.matching = strategy.matched;
        let blocks = analysis.blocks(&self.context, &strategy.pivots, monitor)?;
        let sequence = search(pattern, values, &scaling, &blocks, threshold, monitor)?;
        // Until here the old engine has kept the values, in case of a cancellation. Fronts go before the new one comes.
        self.engine.take_if(|engine| engine.circuit().is_none());
        self.engine = Some(Engine::left_looking(&self.context, &self.matrix, sequence, scaling, values, monitor)?);
        Ok(())
    }

    /// Readies the next rung for factorizing, if there is one.
    pub(super) fn search_again(&mut self) -> Result<bool> {
        if self.report.rungs.threshold_pivoting {
            return Ok(false);
        }
        let engine = self.active().0;
        let (values, searched) = (engine.values()?, engine.circuit().is_some_and(|circuit| circuit.searched));
        (self.report.rungs.rematching, self.report.rungs.threshold_pivoting) = (true, searched);
        let strategy =
            Strategy::new(Kind::Lu, &self.matrix.host().pattern, &values, true, &self.options.monitor)?.regular()?;
        self.search(strategy, &values).map(|()| true)
    }

    /// A probe's growth, if the factors are left-looking. They are never perturbed, so that needs no check. It marks
    /// the report if it must.
    pub(super) fn amplified(&mut self) -> Option<Probed> {
        let (engine, probe) = self.active();
        let probed = probe.amplify(engine.circuit()?);
        if probed.near_singular::<T>(self.matrix.rows()) {
            self.report.near_singular.get_or_insert(probed.unknown);
        }
        Some(probed)
    }

    /// Whether replayed pivots will do, given the weakest.
    pub(super) fn vet_replay(&mut self, weakest: f64) -> Result<bool> {
        let growth = (weakest <= T::EPSILON.sqrt()).then(|| self.amplified()).flatten().map_or(0.0, |p| p.growth);
        if self.active().0.circuit().is_some_and(|circuit| circuit.searched) {
            self.searched_growth = growth;
            // Later factorizations then allocate nothing.
            self.probe.prepare(self.matrix.rows());
            return Ok(true);
        }
        let expected = self.report.near_singular.is_none() || growth <= SUSPECT_GROWTH * self.searched_growth;
        Ok(expected || !self.search_again()?)
    }
}
