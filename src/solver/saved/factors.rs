//! The records of saved factors, and putting factors that have been read in place of a solver's.

use std::ops::Range;
use std::sync::Arc;

use super::records::{Reader, Writer, damaged, fault};
use super::{FACTORS, read_contents};
use crate::backend::HostPanels;
use crate::matrix::zeroed;
use crate::numeric::{Accuracy, Element, Kind};
use crate::order::{Pivots, Scaling};
use crate::solver::analysis::{Recipe, Strategy};
use crate::solver::core::State;
use crate::solver::placement::Variant;
use crate::solver::recovery::decide;
use crate::solver::{Analysis, Core, Method};
use crate::symbolic::{Plan, TILE};
use crate::{Error, Result, cpu, ensure};

// Files hold the inverses of diagonal tiles of 64 pivots. Another size would have to convert them.
const _: () = assert!(TILE == 64);

/// Values whose checksum differs pass if the factors solve them to within this many times the least attainable error.
const ROUNDING_MARGIN: f64 = 8.0;

/// The kinds and the element types, as files number them.
const KINDS: [Kind; 4] = [Kind::Cholesky, Kind::Hermitian, Kind::Symmetric, Kind::Lu];
const TYPES: [&str; 4] = ["f32", "f64", "Complex32", "Complex64"];

/// The saved part of each column of each panel, as a range of an arena: all from the diagonal down, or with pivoting
/// from the top of the diagonal tile.
fn columns(plan: &Plan, kind: Kind) -> impl Iterator<Item = Range<usize>> {
    plan.placed(0..plan.fronts.len()).flat_map(move |front| {
        (0..front.pivots as usize).map(move |col| {
            let start = front.place.panel + col * front.place.panel_stride as usize;
            start + if kind == Kind::Cholesky { col } else { col - col % TILE }..start + front.size()
        })
    })
}

/// What a file of factors holds.
struct Saved<T> {
    analysis: Analysis,
    kind: Kind,
    /// That of the values that were factorized.
    checksum: u64,
    panels: HostPanels<T>,
}

impl<T: Element> Core<T> {
    pub(super) fn write_factors(&mut self, writer: &mut Writer<'_>) -> Result<()> {
        let (plan, kind, panels) =
            (self.explicit_plan(), self.evidence.factors.kind, self.with_panels(|panels| panels.read())?);
        writer.record(&[FACTORS])?;
        self.backends.recipe().analysis.write(Some(&plan), writer)?;
        writer.record(&[
            T::PRECISION as u64,
            kind as u64,
            panels.scaling.is_some().into(),
            self.checksum_of_values()?,
        ])?;
        panels
            .scaling
            .iter()
            .flat_map(|scaling| [&scaling.rows, &scaling.cols])
            .try_for_each(|scales| writer.record(scales))?;
        writer.record(&panels.pivots)?;
        let len = columns(&plan, kind).map(|column| column.len()).sum();
        for arena in [&panels.left, &panels.right].into_iter().take(kind.sides()) {
            writer.record_in_pieces(len, &mut columns(&plan, kind).map(|column| &arena[column]))?;
        }
        Ok(())
    }

    fn read_factors(&self, reader: &mut Reader<'_>) -> Result<Saved<T>> {
        ensure!(read_contents(reader)? == FACTORS, fault("holds an analysis, but no factors"));
        let analysis = Analysis::read(&self.values.context, self.values.pattern(), reader)?;
        let ([element, kind, scaled, checksum], size) = (reader.array::<u64, 4>()?, self.policy.size);
        let suits = |&&kind: &&Kind| {
            let may_be = if scaled == 0 {
                [Kind::Cholesky, Kind::Hermitian].contains(&kind)
            } else {
                scaled == 1 && kind != Kind::Cholesky
            };
            may_be && analysis.serves(kind) && (kind != Kind::Symmetric || element >= 2)
        };
        let known = TYPES.get(element as usize).zip(KINDS.get(kind as usize).filter(suits)).zip(analysis.own_fronts());
        let ((&element, &kind), plan) = known.ok_or_else(|| damaged("it names no known kind of factors"))?;
        let own = TYPES[T::PRECISION as usize];
        ensure!(element == own, fault(format!("has factors in {element}, but the matrix is in {own}")));
        let mut scales = || {
            let scales = reader.record::<f64>(size)?;
            let is_power = |scale: &f64| scale.is_normal() && *scale > 0.0 && scale.to_bits() << 12 == 0;
            if scales.iter().all(is_power) { Ok(scales) } else { Err(damaged("a scale is not a power of two")) }
        };
        let scaling = if scaled == 1 { Some(Scaling { rows: scales()?, cols: scales()? }) } else { None };
        let pivots = reader.record(if kind == Kind::Cholesky { 0 } else { size })?;
        let mut side = || {
            reader.record_with(columns(plan, kind).map(|column| column.len()).sum(), |fill| {
                let mut arena = zeroed(plan.layout.panels_end())?;
                columns(plan, kind).try_for_each(|column| fill(&mut arena[column])).map(|()| Arc::new(arena))
            })
        };
        let (left, right) = (side()?, if kind == Kind::Lu { side()? } else { Arc::default() });
        Ok(Saved { analysis, kind, checksum, panels: HostPanels { left, right, pivots, scaling } })
    }

    /// Reads factors, and takes them for the current values if they are theirs. Otherwise the solver goes on as if it
    /// had not factorized yet.
    pub(super) fn load_factors(&mut self, reader: &mut Reader<'_>) -> Result<()> {
        self.collect_enqueued()?;
        if let State::Refused(error) = &self.state {
            return Err(error.clone());
        }
        let saved = self.read_factors(reader)?;
        let before = (self.planner.clone(), self.policy, self.report.rungs);
        let outcome = self.install_saved(saved);
        if outcome.is_err() {
            self.backends.clear();
            self.start_attempt();
            ((self.planner, self.policy, self.report.rungs), self.state) = (before, State::Unfactorized);
        }
        self.describe();
        outcome
    }

    fn install_saved(&mut self, Saved { analysis, kind, checksum, panels }: Saved<T>) -> Result<()> {
        let is_expected = kind == Kind::Cholesky || panels.scaling.is_some() || self.options().signs.is_some();
        ensure!(
            is_expected,
            fault("has the factors of a quasi-definite matrix, so the solver must be told that it is one")
        );
        self.plan_explicit_factors()?;
        let method = Method::from(kind);
        ensure!(
            self.policy.kinds.contains(&kind),
            fault(format!("has factors by {method:?}, which the options rule out"))
        );
        let (pivots, scaling) = (analysis.pivots().clone(), panels.scaling.clone().map(Arc::new));
        let strategy = Strategy { kind, matched: *pivots != Pivots::Diagonal, pivots, scaling, defect: None };
        (self.planner.analysis, self.planner.uploaded, self.state) =
            (Some(analysis.clone()), None, State::Unfactorized);
        self.start_attempt();
        let recipe = Recipe { strategy, analysis };
        let (setup, slots) = (recipe.setup(&self.values.context, self.options())?, self.values.on_host()?);
        let findings = self.values.context.on_threads(|| cpu::findings_of(&setup, slots, &panels));
        self.backends.replace(&self.planner.options, recipe, Variant::Planned, &mut self.values)?;
        self.with_panels(|own| own.write(panels))?;
        self.record_factors(findings);
        if let Some(error @ Error::NotFinite { .. }) = &self.evidence.bad_values {
            return Err(error.clone());
        }
        // Values that were summed in another order differ from those that were saved by rounding alone.
        let is_close = |core: &mut Self| {
            let probe = core.probe.run_once(&core.policy, &mut core.backends.factors(&core.values));
            probe.map(|probe| probe.error <= Accuracy::of::<T>().attainable(0.0) * ROUNDING_MARGIN)
        };
        let is_sound = self.evidence.is_complete() && !self.evidence.is_perturbed();
        let fits = is_sound && (checksum == self.checksum_of_values()? || is_close(self)?);
        ensure!(fits, fault("has the factors of a matrix with this pattern, but with other values"));
        self.attempt.stale = false;
        self.recover(decide(&self.policy, &self.attempt, &self.evidence), None)?;
        self.explicit.is_relied_on = true;
        Ok(())
    }

    /// The CRC-32 of the current values, slot by slot.
    fn checksum_of_values(&self) -> Result<u64> {
        Ok(crc32fast::hash(bytemuck::cast_slice(self.values.on_host()?)).into())
    }
}
