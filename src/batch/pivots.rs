//! One sequence of pivots with the instances that it has factorized, on either device.

use std::{ops::Range, sync::Arc};

use super::alone::Problem;
use crate::backend::batch::{Limits, Program, Verdict};
use crate::cpu::batch;
use crate::cpu::choose_sequence;
use crate::device::{Columns, ColumnsMut, Gpu, Place};
use crate::matrix::{Index, Pattern};
use crate::numeric::{Element, random};
use crate::progress::Monitor;
use crate::solver::placement::Demand;
use crate::{Error, Result, cuda};

/// Shared pivots are held to a stricter threshold than one system's, since they must suit other values too.
const THRESHOLD: f64 = 0.1;

/// Nominal values cancel by accident, and hide entries that every other instance has. Pivots are chosen for values
/// that are off by up to this fraction.
const JITTER: f64 = 0.02;

/// Above this many multiply-adds an instance, its program would take hundreds of megabytes, and dense fronts do better.
pub const MOST_TERMS: usize = 1 << 25;

/// The most bytes that writing out a program takes for each term and for each entry of the factors, in lists that grow
/// by doubling and would abort if they could not. Both are estimates.
const WRITING_BYTES: [usize; 2] = [32, 160];

/// The program whose pivots suit values near these, slot by slot, unless it would be too long. If the values are
/// singular, their zeros count as small entries.
pub fn program_for<T: Element>(pattern: &Pattern, values: &[T], monitor: &Monitor) -> Result<Option<Arc<Program>>> {
    let arbitrary = |slot| T::from_complex((T::EPSILON.sqrt() * random(slot)).into());
    let near = |(slot, value): (u64, &T)| {
        if value.modulus().is_finite() { value.scaled(1.0 + JITTER * random(slot)) } else { arbitrary(slot) }
    };
    let mut values: Vec<T> = (0..).zip(values).map(near).collect();
    let mut chosen = choose_sequence(pattern, &values, THRESHOLD, monitor);
    if let Err(Error::Singular { .. }) = chosen {
        let zeros = (0..).zip(&mut values).filter(|(_, value)| **value == T::default());
        zeros.for_each(|(slot, value)| *value = arbitrary(slot));
        chosen = choose_sequence(pattern, &values, THRESHOLD, monitor);
    }
    let sequence = match chosen {
        Ok(Some(sequence)) => sequence,
        Ok(None) | Err(Error::Singular { .. }) => return Ok(None),
        Err(error) => return Err(error),
    };
    let terms: usize =
        (0..pattern.rows).flat_map(|j| sequence.upper(j)).map(|&k| sequence.lower(k as usize).len()).sum();
    let entries: usize = (0..pattern.rows).map(|j| 1 + sequence.lower(j).len() + sequence.upper(j).len()).sum();
    let demand = Demand { whole: (WRITING_BYTES[0] * terms + WRITING_BYTES[1] * entries) as u64, held: 0 };
    let write = || demand.on_host(|| 0, || Program::new(pattern, &values, &sequence).map(Arc::new));
    (terms <= MOST_TERMS).then(write).transpose()
}

/// Instances that share one sequence of pivots.
///
/// Views must have been checked, and must be on the instances' device. The monitor counts each factorization and each
/// right-hand side.
pub struct Shared<T>(Place<batch::Replay<T>, Box<cuda::Replay<T>>>, Monitor);

fn misplaced() -> Error {
    Error::Invalid("a buffer is not on the batch's device".into())
}

impl<T: Element> Shared<T> {
    pub fn new(gpu: Option<&Arc<Gpu>>, program: &Arc<Program>, problem: &Problem<T>) -> Result<Self> {
        let (a, monitor) = (&problem.matrix, &problem.options.monitor);
        let replay = match gpu {
            Some(gpu) => Place::Device(Box::new(cuda::Replay::new(gpu, program, a)?)),
            None => Place::Host(batch::Replay::new(program.clone(), a.host().clone(), monitor.clone())),
        };
        Ok(Self(replay, monitor.clone()))
    }

    pub fn factorize(&mut self, values: Columns<'_, T>) -> Result<()> {
        match (&mut self.0, values.data) {
            (Place::Host(engine), Place::Host(data)) => engine.factorize(data, values.shape),
            (Place::Device(engine), Place::Device(data)) => {
                engine.factorize(data, values.shape)?;
                Ok(self.1.advance(values.shape.cols)?)
            }
            _ => Err(misplaced()),
        }
    }

    /// Factorizes some instances of `all`, which holds every one.
    pub fn factorize_members(&mut self, all: &Self, members: &[Index]) -> Result<()> {
        match (&mut self.0, &all.0) {
            (Place::Host(engine), Place::Host(all)) => engine.factorize_members(all, members),
            (Place::Device(engine), Place::Device(all)) => engine.factorize_members(all, members),
            _ => Err(misplaced()),
        }
    }

    pub fn solve(&mut self, b: Columns<'_, T>, x: &mut ColumnsMut<'_, T>, limits: Limits) -> Result<&[Verdict]> {
        match (&mut self.0, b.data, &mut x.data) {
            (Place::Host(engine), Place::Host(from), Place::Host(to)) => {
                engine.solve((from, b.shape), (to, x.shape), limits)
            }
            (Place::Device(engine), Place::Device(from), Place::Device(to)) => {
                let verdicts = engine.solve((from, b.shape), (to, x.shape), limits)?;
                self.1.advance(verdicts.len() * limits.each as usize)?;
                Ok(verdicts)
            }
            _ => Err(misplaced()),
        }
    }

    /// Visits the instances at these places with their values, slot by slot.
    pub fn each_instance(&self, places: Range<usize>, mut visit: impl FnMut(usize, &[T])) -> Result<()> {
        match &self.0 {
            Place::Host(engine) => places.for_each(|place| visit(place, engine.values(place))),
            Place::Device(engine) => engine.each_instance(places, visit)?,
        }
        Ok(())
    }

    /// The values of the instance at a place.
    pub fn values(&self, place: usize) -> Result<Vec<T>> {
        let mut values = Vec::new();
        self.each_instance(place..place + 1, |_, slots| values = slots.to_vec()).map(|()| values)
    }

    pub fn bytes(&self) -> u64 {
        match &self.0 {
            Place::Host(engine) => engine.bytes(),
            Place::Device(engine) => engine.bytes(),
        }
    }
}
