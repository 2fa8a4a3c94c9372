//! The seam between the solver and the engines.

mod making;

use std::sync::Arc;

use super::Route;
use super::strategy::Strategy;
use crate::backend::{Border, Findings, Pass, Setup};
use crate::cpu::{self, Circuit};
use crate::device::{Columns, ColumnsMut, Device, Place, SparseContext, SparseMatrix};
use crate::numeric::{Element, Kind, Maxima, Operation};
use crate::order::Scaling;
use crate::progress::Phase;
use crate::{Error, Result, cuda};

enum Factors<T> {
    Gpu(Box<cuda::Engine<T>>),
    Cpu(Box<cpu::Engine<T>>),
    /// Its calls take microseconds, so they do not go through the context's threads.
    Circuit(Box<Circuit<T>>),
}

/// Factors on the device that was chosen for them. Views must be checked, and within that device's reach.
pub struct Engine<T> {
    place: Factors<T>,
    pub setup: Setup,
    pub device: Device,
    /// Why the automatic device is not on the GPU that it chose.
    pub moved: Option<String>,
    pub matrix: SparseMatrix<T>,
    pub context: SparseContext,
}

impl<T: Element> Engine<T> {
    pub fn route(&self) -> Route {
        if let Factors::Circuit(_) = self.place { Route::LeftLooking } else { Route::Fronts }
    }

    pub fn circuit(&mut self) -> Option<&mut Circuit<T>> {
        if let Factors::Circuit(circuit) = &mut self.place { Some(circuit) } else { None }
    }

    pub fn gpu(&mut self) -> Option<&mut cuda::Engine<T>> {
        if let Factors::Gpu(engine) = &mut self.place { Some(engine) } else { None }
    }

    /// Whether the factors are in a lower precision than `T`.
    pub fn is_mixed(&self) -> bool {
        match &self.place {
            Factors::Gpu(engine) => engine.is_mixed(),
            Factors::Cpu(engine) => engine.is_mixed(),
            _ => false,
        }
    }

    /// Takes values in the caller's order.
    pub fn set_values(&mut self, values: Columns<'_, T>) -> Result<()> {
        match (&mut self.place, values.data) {
            (Factors::Gpu(engine), values) => engine.set_values(values),
            (Factors::Cpu(engine), Place::Host(values)) => {
                self.context.on_threads(|| engine.set_values(values));
                Ok(())
            }
            (Factors::Cpu(_), Place::Device(_)) => Err(out_of_reach()),
            (Factors::Circuit(circuit), Place::Host(values)) => {
                circuit.set_values(values);
                Ok(())
            }
            (Factors::Circuit(circuit), Place::Device(_)) => values.to_vec().map(|values| circuit.set_values(&values)),
        }
    }

    /// A plan with a border needs `border`.
    pub fn factorize(&mut self, border: Option<&mut Border<T>>) -> Result<Findings> {
        let Setup { plan, kind, monitor, .. } = &self.setup;
        let work = match &self.place {
            Factors::Circuit(circuit) => circuit.entries() as f64,
            _ => plan.flops * kind.sides() as f64,
        };
        monitor.start(Phase::Factorizing, work)?;
        let findings = match &mut self.place {
            Factors::Gpu(engine) => engine.factorize(border),
            Factors::Cpu(engine) => self.context.on_threads(|| engine.factorize(border)),
            Factors::Circuit(circuit) => Ok(circuit.factorize(monitor)),
        }?;
        monitor.finish(Phase::Factorizing)?;
        Ok(findings)
    }

    /// One pass over as many columns as there are `measures`. x is whole only after [`Engine::finish`].
    pub fn solve(
        &mut self,
        pass: (Operation, Pass),
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Maxima],
    ) -> Result<()> {
        self.setup.monitor.poll()?;
        match (&mut self.place, b.data, &mut x.data) {
            (Factors::Gpu(engine), ..) => engine.solve(pass, b, x, measures),
            (Factors::Cpu(engine), Place::Host(b_values), Place::Host(x_values)) => {
                let (b, x) = ((b_values, b.shape), (&mut **x_values, x.shape));
                self.context.on_threads(|| engine.solve(pass, b, x, measures))
            }
            (Factors::Circuit(circuit), Place::Host(b_values), Place::Host(x_values)) => {
                circuit.solve(pass, (b_values, b.shape), (x_values, x.shape), measures, &self.setup.monitor)
            }
            _ => Err(out_of_reach()),
        }
    }

    pub fn finish(&mut self, x: &mut ColumnsMut<'_, T>) -> Result<()> {
        match &mut self.place {
            Factors::Gpu(engine) => engine.finish(x),
            _ => Ok(()),
        }
    }

    /// One pass over one column on the host.
    pub fn solve_once(&mut self, pass: (Operation, Pass), b: &[T], x: &mut [T]) -> Result<Maxima> {
        let (mut x, mut measures) = (x.into(), [Maxima::default()]);
        self.solve(pass, b.into(), &mut x, &mut measures)?;
        self.finish(&mut x)?;
        Ok(measures[0])
    }

    /// The current values, slot by slot.
    pub fn values(&self) -> Result<Vec<T>> {
        match &self.place {
            Factors::Gpu(engine) => engine.values(),
            Factors::Cpu(engine) => Columns::from(&engine.values).to_vec(),
            Factors::Circuit(circuit) => Columns::from(&circuit.values).to_vec(),
        }
    }

    /// The pivots of the matrix under [`Engine::read_scaling`], in the order of elimination.
    pub fn pivots(&self, scaling: &Scaling) -> Result<Vec<T>> {
        let mut pivots = match &self.place {
            Factors::Gpu(engine) => engine.pivots()?,
            Factors::Cpu(engine) => engine.pivots(),
            Factors::Circuit(circuit) => circuit.pivots(),
        };
        if self.setup.kind == Kind::Cholesky {
            for (pivot, &unknown) in pivots.iter_mut().zip(&self.setup.plan.order) {
                *pivot = pivot.scaled(scaling.rows[unknown as usize]).scaled(scaling.cols[unknown as usize]);
            }
        }
        Ok(pivots)
    }

    /// Sets `to` to the scaling that equilibrates the current values. Cholesky's gives a unit diagonal.
    pub fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        let pattern = &self.matrix.host().pattern;
        to.rows.resize(pattern.rows, 1.0);
        to.cols.resize(pattern.rows, 1.0);
        match &self.place {
            _ if self.setup.kind == Kind::Cholesky => {
                let values = self.values()?;
                for (k, scale) in to.rows.iter_mut().enumerate() {
                    *scale = pattern.find(k, k).map_or(1.0, |slot| values[slot].modulus().sqrt().recip());
                }
                to.cols.copy_from_slice(&to.rows);
            }
            Factors::Gpu(engine) => engine.read_scaling(to)?,
            Factors::Cpu(engine) => engine.scaling().into_iter().for_each(|scaling| {
                to.rows.copy_from_slice(&scaling.rows);
                to.cols.copy_from_slice(&scaling.cols);
            }),
            Factors::Circuit(circuit) => {
                to.rows.copy_from_slice(&circuit.scaling.rows);
                to.cols.copy_from_slice(&circuit.scaling.cols);
            }
        }
        Ok(())
    }

    pub fn scaling(&self) -> Result<Scaling> {
        let mut scaling = Scaling::default();
        self.read_scaling(&mut scaling)?;
        Ok(scaling)
    }

    /// A scaling made for the current values. That of the factors may date from values far from them.
    pub fn equilibration(&self) -> Result<Scaling> {
        let (kind, pattern, values) = (self.setup.kind, &self.matrix.host().pattern, self.values()?);
        let fresh = self
            .context
            .on_threads(|| Strategy::new(kind, pattern, &values, false, &self.setup.monitor.nested()))?
            .scaling;
        fresh.map_or_else(|| self.scaling(), |scaling| Ok(Arc::unwrap_or_clone(scaling)))
    }

    /// The entries of L and, for LU, of U, with the diagonal once.
    pub fn factor_entries(&self) -> u64 {
        let delayed = match &self.place {
            Factors::Gpu(_) => None,
            Factors::Cpu(engine) => engine.delayed_entries(),
            Factors::Circuit(circuit) => return circuit.entries(),
        };
        let (plan, sides) = (&self.setup.plan, self.setup.kind.sides() as u64);
        delayed.unwrap_or(sides * plan.factor_entries - (sides - 1) * plan.size() as u64)
    }

    pub fn bytes(&self) -> u64 {
        match &self.place {
            Factors::Gpu(engine) => engine.bytes(),
            Factors::Cpu(engine) => engine.bytes(),
            Factors::Circuit(circuit) => circuit.bytes(),
        }
    }
}

fn out_of_reach() -> Error {
    Error::Invalid("a buffer is on a GPU, but the solver is on the CPU".into())
}
