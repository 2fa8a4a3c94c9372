//! The left-looking route's ladder: replay the pivots, search for new ones, and search again more strictly.

use super::engine::Engine;
use super::factorization::Factorization;
use super::strategy::Strategy;
use crate::Result;
use crate::cpu::{Kind, search};
use crate::matrix::Element;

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
        let threshold = if self.report.rungs.threshold_pivoting { STRICT_THRESHOLD } else { THRESHOLD };
        self.report.pivot_searches += 1;
        self.report.rungs.matching = strategy.matched;
        let blocks = analysis.blocks(&self.context, &strategy.pivots)?;
        let sequence = search(pattern, values, &scaling, &blocks, threshold)?;
        self.engine = Some(Engine::left_looking(&self.context, &self.matrix, sequence, scaling, values)?);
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
        let strategy = Strategy::new(Kind::Lu, &self.matrix.host().pattern, &values, true)?.regular()?;
        self.search(strategy, &values).map(|()| true)
    }

    /// Whether replayed pivots will do, given the weakest.
    pub(super) fn vet_replay(&mut self, weakest: f64) -> Result<bool> {
        let (size, (engine, probe)) = (self.matrix.rows(), self.active());
        let searched = engine.circuit().is_some_and(|circuit| circuit.searched);
        let probed = (weakest <= T::EPSILON.sqrt()).then(|| probe.run(engine, false)).transpose()?;
        if searched {
            self.searched_growth = probed.map_or(0.0, |probed| probed.growth);
            // Its vector is made now, so that later factorizations allocate nothing.
            self.probe.prepare(size);
        }
        let suspect = probed.filter(|probed| probed.near_singular::<T>(size));
        self.report.near_singular = suspect.map(|probed| probed.unknown);
        let expected = searched || suspect.is_none_or(|probed| probed.growth <= SUSPECT_GROWTH * self.searched_growth);
        Ok(expected || !self.search_again()?)
    }
}
