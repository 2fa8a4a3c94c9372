//! From values to factors: making an engine for a strategy, and moving on when the values do not suit it.

use std::{sync::Arc, time::Instant};

use super::engine::Engine;
use super::ladder::Failure;
use super::probe::{Probe, Probed};
use super::strategy::{Strategy, allowed_kinds, not_finite, not_symmetric};
use super::verdict::Queue;
use super::{Options, Report, Route, placement};
use crate::backend::{Border, Setup};
use crate::device::{Columns, Device, SparseContext, SparseMatrix};
use crate::matrix::filled;
use crate::numeric::{Element, Kind};
use crate::{Error, Result};

/// The factors of a solver's current values, and all that is kept to make the next ones quickly.
pub struct Factorization<T> {
    /// The factors by threshold pivoting, while the current values need them.
    pub(super) fallback: Option<Engine<T>>,
    /// Holds the current values, once there is one.
    pub(super) engine: Option<Engine<T>>,
    /// What analysing chose for the uploaded values, until the first factorization.
    pub(super) pending: Option<Strategy>,
    /// An engine on the GPU for that choice, made ahead of the first factorization.
    pub(super) prepared: Option<Engine<T>>,
    /// Whether matching has been tried again for the current values.
    pub(super) rematched: bool,
    /// What a probe showed when the left-looking route last chose pivots, or 0 if none was needed.
    pub(super) searched_growth: f64,
    /// Whether the strategy in use was made for earlier values.
    pub(super) stale: bool,
    /// Whether the factors in use are backward stable under any scaling, as Cholesky's of a symmetric matrix are.
    pub(super) stable: bool,
    pub(super) probe: Probe<T>,
    /// What the probe showed of the factors in use, if it has run.
    pub(super) probed: Option<Probed>,
    pub(super) queue: Queue,
    /// Whether the engine holds values of a call that was enqueued and failed, or was cancelled, which
    /// the ladder has yet to see.
    pub(super) unvetted: bool,
    /// Whether the last factorization was cancelled, so that the next one stands for it.
    interrupted: bool,
    /// That of a Schur complement.
    pub(super) border: Option<Border<T>>,
    pub options: Options,
    pub report: Report,
    pub matrix: SparseMatrix<T>,
    pub context: SparseContext,
}

impl<T: Element> Factorization<T> {
    pub fn new(context: &SparseContext, matrix: &SparseMatrix<T>, mut options: Options) -> Self {
        options.analysis.take_if(|analysis| analysis.qr().is_some());
        Self {
            fallback: None,
            engine: None,
            pending: None,
            prepared: None,
            rematched: false,
            searched_growth: 0.0,
            stale: false,
            probe: Probe::default(),
            probed: None,
            stable: false,
            queue: Queue::default(),
            unvetted: false,
            interrupted: false,
            border: None,
            report: Report { engine: options.engine, ..Report::default() },
            options,
            matrix: matrix.clone(),
            context: context.clone(),
        }
    }

    /// The engine whose factors are in use, and the probe.
    pub(super) fn active(&mut self) -> (&mut Engine<T>, &mut Probe<T>) {
        (self.fallback.as_mut().or(self.engine.as_mut()).expect("factors come from an engine"), &mut self.probe)
    }

    /// Factorizes these values, which are in the caller's order, or else the unvetted or the uploaded ones.
    pub fn factorize(&mut self, given: Option<Columns<'_, T>>) -> Result<()> {
        if given.is_some() {
            self.give_up_fronts();
        }
        (self.fallback, self.rematched) = (None, false);
        self.stale |= !std::mem::take(&mut self.interrupted);
        self.report.forget_values();
        let (start, analyses, unvetted) = (Instant::now(), self.report.analyses, std::mem::take(&mut self.unvetted));
        let outcome = match (&mut self.engine, given) {
            (Some(engine), Some(given)) => engine.set_values(given),
            (Some(_), None) if unvetted => Ok(()),
            _ => {
                let pending = self.pending.clone();
                self.begin(given).inspect_err(|error| {
                    self.pending = pending.filter(|_| matches!(error, Error::Cancelled) && self.engine.is_none());
                })
            }
        }
        .and_then(|()| self.settle());
        let analysing = if self.report.analyses > analyses { self.report.analyse_time } else { Default::default() };
        self.report.factorize_time = start.elapsed().saturating_sub(analysing);
        outcome
    }

    /// Readies the next factorization to take the place of one that was cancelled. The ladder will start again from the
    /// engine that it had come to, which holds the values if there is one.
    pub fn interrupt(&mut self) {
        (self.fallback, self.probed, self.unvetted, self.interrupted) = (None, None, self.engine.is_some(), true);
        self.border.iter_mut().for_each(|border| border.updated = false);
    }

    /// Makes the first engine.
    fn begin(&mut self, given: Option<Columns<'_, T>>) -> Result<()> {
        let (start, host, kinds) = (Instant::now(), self.matrix.host().clone(), allowed_kinds::<T>(&self.options));
        let gather = |given: Columns<'_, T>| {
            let (given, mut slots) = (given.to_vec()?, filled(T::default(), host.values.len())?);
            self.context.on_threads(|| host.gather_values(&given, &mut slots));
            Ok::<_, Error>(slots)
        };
        let values = given.map(gather).transpose()?;
        let placeholders = self.report.analyses > 0 && self.pending.as_ref().is_none_or(|old| old.defect.is_some());
        let strategy = match self.pending.take() {
            Some(strategy) if values.is_none() => strategy,
            _ => self.context.on_threads(|| {
                Strategy::choose(kinds, &host, values.as_ref().unwrap_or(&host.values), &self.options.monitor)
            })?,
        };
        let strategy = strategy.regular()?;
        // Values that could not be factorized, such as zeros, said nothing about where the pivots are.
        self.options.analysis.take_if(|analysis| placeholders && analysis.pivots != strategy.pivots);
        self.adopt(strategy, values.as_deref(), start)?;
        // The device allocates for a caller's values on first use, and the next call must find that done.
        match (self.active().0, given) {
            (engine, Some(given)) if engine.device != Device::Cpu => engine.set_values(given),
            _ => Ok(()),
        }
    }

    /// Replaces the engine by one for this strategy.
    pub(super) fn adopt(&mut self, mut strategy: Strategy, values: Option<&[T]>, start: Instant) -> Result<()> {
        let analysis = self.analysis_for(&strategy, start)?;
        if self.looks_left(strategy.kind, &analysis)? {
            let host = self.matrix.host().clone();
            return self.search(strategy, values.unwrap_or(&host.values)).inspect(|()| self.stale = false);
        }
        self.report.rungs.matching = strategy.matched;
        if let (Some(border), Some(scaling)) = (&self.border, &mut strategy.scaling) {
            // The border's factors are the identity's, and its update is to come out unscaled.
            let scaling = Arc::make_mut(scaling);
            border.unknowns.iter().for_each(|&k| (scaling.rows[k as usize], scaling.cols[k as usize]) = (1.0, 1.0));
        }
        let setup = self.setup(&analysis, strategy.kind, strategy.scaling)?;
        // The old factors go first, so that the two never need memory together.
        (self.engine, self.stale) = (None, false);
        let same = |old: &Setup| {
            Arc::ptr_eq(&old.plan, &setup.plan) && (old.kind, &old.scaling) == (setup.kind, &setup.scaling)
        };
        // Only the first factorization finds one, and it goes on to set any values of the caller's.
        let prepared = self.prepared.take().filter(|engine| same(&engine.setup));
        let make = || Engine::new(&self.context, &self.matrix, setup, values, &self.options);
        self.engine = Some(prepared.map_or_else(make, Ok)?);
        Ok(())
    }

    /// Factorizes the active engine's values, and changes kind or climbs the ladder until the factors are fit for use.
    pub(super) fn settle(&mut self) -> Result<()> {
        let mut refused = [false; 4];
        loop {
            self.report.factorizations += 1;
            self.probed = None;
            self.border.iter_mut().for_each(|border| border.updated = false);
            let engine = self.fallback.as_mut().or(self.engine.as_mut()).expect("factors come from an engine");
            let findings = engine.factorize(self.border.as_mut())?;
            self.describe();
            if let Some(slot) = findings.not_finite {
                return Err(not_finite(self.matrix.host(), slot as usize));
            }
            let setup = &self.active().0.setup;
            let column = findings.breakdown.map(|column| setup.plan.order[column as usize] as usize);
            let kind = setup.kind;
            self.stable = self.is_stable(findings);
            if self.is_mixed() && findings.not_symmetric.is_none() && (findings.imprecise || column.is_some()) {
                // A pivot that is not positive may be rounding's work, so it is never an error.
                if !(column.is_some() && self.change_kind(|other| other != kind && !refused[other as usize])?) {
                    refused = [false; 4];
                    self.promote()?;
                }
                continue;
            }
            let refusal = match (findings.not_symmetric, column) {
                (Some(slot), _) => not_symmetric(self.matrix.host(), slot as usize),
                (None, Some(column)) if kind == Kind::Cholesky => Error::NotPositiveDefinite { col: column },
                (None, Some(_)) if self.report.route == Route::LeftLooking && self.search_again()? => continue,
                (None, Some(unknown)) => return Err(Error::Singular { unknown }),
                (None, None) if self.vet(findings)? => return Ok(()),
                (None, None) => continue,
            };
            refused[kind as usize] = true;
            if !self.change_kind(|kind| !refused[kind as usize])? {
                return Err(refusal);
            }
        }
    }

    /// Moves to another of the allowed kinds, if `eligible` leaves any.
    pub(super) fn change_kind(&mut self, eligible: impl Fn(Kind) -> bool) -> Result<bool> {
        let kinds: Vec<_> = allowed_kinds::<T>(&self.options).iter().copied().filter(|&kind| eligible(kind)).collect();
        if kinds.is_empty() {
            return Ok(false);
        }
        let (start, values) = (Instant::now(), self.active().0.values()?);
        let strategy =
            self.context.on_threads(|| Strategy::choose(&kinds, self.matrix.host(), &values, &self.options.monitor))?;
        self.fallback = None;
        self.adopt(strategy.regular()?, Some(&values), start).map(|()| true)
    }

    /// Factorizes on the CPU, if the automatic device's GPU lacked memory for a solve with this many columns.
    pub fn leave_gpu(&mut self, columns: usize, failure: Failure) -> Result<(), Failure> {
        let (Failure::Answer(error), Some(engine), None) = (&failure, &self.engine, &self.fallback) else {
            return Err(failure);
        };
        let error = engine.restate(&self.options, columns, error.clone());
        let cause = placement::leave(&self.context, &self.options, engine.device, error)?;
        self.engine = Some(engine.moved_to_cpu(cause)?);
        self.settle().map_err(Failure::Factors)
    }

    /// Brings the report up to date with the active engine.
    pub fn describe(&mut self) {
        let Some(engine) = self.fallback.as_ref().or(self.engine.as_ref()) else { return };
        self.report.method = engine.setup.kind.into();
        self.report.route = engine.route();
        self.report.mixed_precision = engine.is_mixed();
        self.report.device = engine.device;
        self.report.moved_to_cpu.clone_from(&self.engine.as_ref().unwrap_or(engine).moved);
        self.report.factor_entries = engine.factor_entries();
        self.report.memory_bytes = engine.bytes();
        self.report.rungs.scaling = engine.setup.scaling.is_some();
    }
}
