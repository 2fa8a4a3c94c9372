//! The back ends that one solver holds.

use super::analysis::Recipe;
use super::factors::Factors;
use super::placement::{Loss, Place, Placed, Tradeoff, Variant};
use super::{Options, Report};
use crate::Result;
use crate::backend::{Backend, Pivoting, Properties, Summary, Values};
use crate::device::{Device, SparseContext};
use crate::numeric::Element;
use crate::progress::Monitor;

/// A back end, and what it was made from.
pub struct Installed<T> {
    pub placed: Placed<T>,
    pub recipe: Recipe,
}

/// The usual back end, which new values start on, and a fallback on the CPU for values that it cannot serve.
pub struct Backends<T> {
    fallback: Option<Box<dyn Backend<T>>>,
    /// An earlier fallback that is kept for reuse.
    spare: Option<Box<dyn Backend<T>>>,
    usual: Option<Installed<T>>,
    /// A usual back end that was made ahead of the first factorization.
    prepared: Option<Installed<T>>,
    /// The analyses that back ends have made on their own account.
    analyses: u64,
    /// Whether a back end on the CPU was given up because CUDA had become worth starting.
    has_waited: bool,
    place: Place<T>,
    monitor: Monitor,
}

impl<T: Element> Backends<T> {
    pub fn new(place: Place<T>, monitor: &Monitor) -> Self {
        Self {
            fallback: None,
            spare: None,
            usual: None,
            prepared: None,
            analyses: 0,
            has_waited: false,
            place,
            monitor: monitor.clone(),
        }
    }

    /// Back ends with a fork of the usual one, which must be in use and offer its panels.
    pub fn fork(&mut self, values: &mut Values<T>, monitor: &Monitor) -> Result<Self> {
        let Installed { placed, recipe } = self.usual.as_mut().expect("factors come from a back end");
        let backend = placed.backend.panels().expect("the factors are explicit").fork(values, monitor)?;
        let placed =
            Placed { backend, moved_to_cpu: placed.moved_to_cpu.clone(), loss: Loss::default(), tradeoff: None };
        let usual = Some(Installed { placed, recipe: recipe.clone() });
        Ok(Self { usual, has_waited: self.has_waited, ..Self::new(self.place, monitor) })
    }

    pub fn is_empty(&self) -> bool {
        self.usual.is_none() && self.prepared.is_none()
    }

    pub fn has_fallback(&self) -> bool {
        self.fallback.is_some()
    }

    /// The properties of the usual back end, if there is one.
    pub fn usual(&self) -> Option<Properties> {
        self.usual.as_ref().map(|usual| usual.placed.backend.properties())
    }

    /// What the back end in use loses while it waits for CUDA to be worth starting.
    pub fn loss(&self) -> Loss {
        self.usual.as_ref().filter(|_| !self.has_fallback()).map(|usual| usual.placed.loss).unwrap_or_default()
    }

    /// The costs of single precision, if placement chose that for the back end in use.
    pub fn tradeoff(&mut self) -> Option<&mut Tradeoff> {
        self.usual.as_mut().filter(|_| self.fallback.is_none())?.placed.tradeoff.as_mut()
    }

    /// Keeps the usual back end's precision, however many solves follow.
    pub fn drop_tradeoff(&mut self) {
        self.usual.iter_mut().for_each(|usual| usual.placed.tradeoff = None);
    }

    /// Gives up a back end that has waited long enough for a GPU, and says whether it did.
    pub fn end_wait(&mut self, context: &SparseContext) -> bool {
        let waiting = self.usual.as_mut().filter(|_| self.fallback.is_none());
        let moves = waiting.is_some_and(|usual| usual.placed.loss.ends_wait(context));
        if moves {
            self.clear();
            self.has_waited = true;
        }
        moves
    }

    /// What the usual back end was made from. There must be one.
    pub fn recipe(&self) -> &Recipe {
        &self.usual.as_ref().expect("factors come from a back end").recipe
    }

    /// The back end whose factors are in use, if there is one.
    pub fn in_use(&self) -> Option<&dyn Backend<T>> {
        self.fallback.as_deref().or(self.usual.as_ref().map(|usual| &*usual.placed.backend))
    }

    /// The back end whose factors are in use. There must be one.
    pub fn active(&mut self) -> &mut (dyn Backend<T> + 'static) {
        let usual = self.usual.as_mut().map(|usual| &mut usual.placed.backend);
        &mut **self.fallback.as_mut().or(usual).expect("factors come from a back end")
    }

    /// The factors in use, with the values that they are of.
    pub fn factors<'a>(&'a mut self, values: &'a Values<T>) -> Factors<'a, T> {
        let usual = self.usual.as_mut().map(|usual| &mut usual.placed.backend);
        let backend = &mut **self.fallback.as_mut().or(usual).expect("factors come from a back end");
        Factors { backend, values, monitor: &self.monitor }
    }

    /// Makes a back end that is not kept here.
    pub fn make(
        &self,
        options: &Options,
        recipe: &Recipe,
        variant: Variant,
        values: &mut Values<T>,
    ) -> Result<Placed<T>> {
        (self.place)(options, recipe, variant, values)
    }

    /// Makes the planned back end, for [`Self::replace`] to use if it is given the same recipe.
    pub fn prepare(&mut self, options: &Options, recipe: Recipe, values: &mut Values<T>) -> Result<()> {
        self.prepared = Some(Installed { placed: self.make(options, &recipe, Variant::Planned, values)?, recipe });
        Ok(())
    }

    /// Replaces the usual back end. The old ones go first, so that two sets of factors never need memory together.
    pub fn replace(
        &mut self,
        options: &Options,
        recipe: Recipe,
        variant: Variant,
        values: &mut Values<T>,
    ) -> Result<&mut Placed<T>> {
        self.clear();
        // Single precision may have been given up since a back end was prepared.
        let is_allowed =
            |placed: &Placed<T>| options.mixed != Some(false) || !placed.backend.properties().single_precision;
        let prepared = self.prepared.take().filter(|made| made.recipe.is_same(&recipe) && is_allowed(&made.placed));
        let placed = prepared.map_or_else(|| self.make(options, &recipe, variant, values), |made| Ok(made.placed))?;
        if placed.backend.properties().device == Device::Cpu {
            values.move_to_host()?;
        }
        Ok(&mut self.usual.insert(Installed { placed, recipe }).placed)
    }

    pub fn drop_slack(&mut self) -> Result<()> {
        self.usual.iter_mut().try_for_each(|usual| usual.placed.backend.drop_slack())
    }

    pub fn clear(&mut self) {
        (self.fallback, self.spare, self.usual) = (None, None, None);
    }

    /// Puts a fallback in use. Only one with pivoted columns is ever kept as a spare.
    pub fn fall_back(
        &mut self,
        options: &Options,
        recipe: &Recipe,
        variant: Variant,
        values: &mut Values<T>,
    ) -> Result<()> {
        let spare = self.spare.take_if(|_| matches!(variant, Variant::PivotedColumns));
        self.fallback = None;
        let make = || self.make(options, recipe, variant, values).map(|placed| placed.backend);
        self.fallback = Some(spare.map_or_else(make, Ok)?);
        Ok(())
    }

    /// Returns to the usual back end. A fallback with pivoted columns becomes the spare one if `keep` is set.
    pub fn end_fallback(&mut self, keep: bool) {
        let worth_keeping = |fallback: &dyn Backend<T>| keep && fallback.properties().pivoting == Pivoting::Columns;
        self.spare = self.fallback.take().filter(|fallback| worth_keeping(&**fallback)).or(self.spare.take());
    }

    /// Adds the factorizations that back ends made on their own account to the report, and gives their analyses so far.
    pub fn count_work(&mut self, report: &mut Report) -> u64 {
        let usual = self.usual.iter_mut().map(|usual| &mut usual.placed.backend);
        for work in usual.chain(&mut self.fallback).chain(&mut self.spare).map(|backend| backend.take_extra_work()) {
            self.analyses += work.analyses;
            report.factorizations += work.factorizations;
        }
        self.analyses
    }

    /// Reports how the usual back end came about, and describes the one in use. Its summary counts all the memory that
    /// the solver holds on its device.
    pub fn describe(&self, values: &Values<T>, report: &mut Report) -> Option<(Properties, Summary)> {
        if let Some(usual) = &self.usual {
            report.moved_to_cpu.clone_from(&usual.placed.moved_to_cpu);
            report.moved_to_gpu = self.has_waited && usual.placed.backend.properties().device != Device::Cpu;
            report.rungs.matching = usual.recipe.strategy.matched;
        }
        let idle = self.usual.iter().filter(|_| self.has_fallback());
        let others = idle.map(|usual| &usual.placed.backend).chain(&self.spare);
        let (properties, mut summary) = self.in_use().map(|active| (active.properties(), active.summary()))?;
        let beside = others.filter(|other| other.properties().device == properties.device);
        summary.bytes += beside.map(|other| other.summary().bytes).sum::<u64>();
        summary.bytes += if properties.device == Device::Cpu { values.host_bytes() } else { values.device_bytes() };
        Some((properties, summary))
    }
}
