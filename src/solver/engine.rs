//! The seam between the solver and the engines.

use std::sync::Arc;

use super::strategy::Strategy;
use super::{Options, Route, placement};
use crate::cpu::{self, Border, Circuit, Findings, Kind, Measures, Operation, Pass, Sequence, Setup};
use crate::device::{Columns, ColumnsMut, Device, Place, SparseContext, SparseMatrix};
use crate::matrix::Element;
use crate::order::Scaling;
use crate::symbolic::Plan;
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
    pub matrix: SparseMatrix<T>,
    pub context: SparseContext,
}

impl<T: Element> Engine<T> {
    /// An engine with these values, slot by slot, or else with the matrix's own.
    pub fn new(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        setup: Setup,
        values: Option<&[T]>,
        options: &Options,
    ) -> Result<Self> {
        let library = options.engine == crate::Engine::Cusolver;
        let maker = match library {
            // cuSOLVER refuses a matrix without rows.
            true if a.rows() > 0 => cuda::Maker::Library,
            _ if options.rounds::<T>() => cuda::Maker::Rounded(options.tuning),
            _ => cuda::Maker::Exact(options.tuning),
        };
        let automatic = context.device() == Device::Auto && !library;
        let wanted = !automatic || placement::gpu_pays::<T>(&setup);
        if let Some(gpu) = if library { Some(context.required_gpu()?) } else { wanted.then(|| context.gpu()).flatten() }
        {
            match cuda::Engine::new(gpu, &setup, a, values, maker) {
                Ok(engine) => {
                    let (place, device) = (Factors::Gpu(Box::new(engine)), Device::Cuda(gpu.info.ordinal));
                    return Ok(Self { place, setup, device, matrix: a.clone(), context: context.clone() });
                }
                Err(error) if automatic => placement::give_up(gpu, &error),
                Err(error) => return Err(error),
            }
        }
        let values = values.unwrap_or(&a.host().values);
        if !options.rounds::<T>() {
            return Self::on_cpu(context, a, setup, values, false);
        }
        let place = Factors::Cpu(Box::new(cpu::Engine::mixed(&setup, a.host(), values)?));
        Ok(Self { place, setup, device: Device::Cpu, matrix: a.clone(), context: context.clone() })
    }

    /// An engine on the CPU. With `delayed` it pivots by a threshold, and delays the pivots that fail.
    pub fn on_cpu(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        setup: Setup,
        values: &[T],
        delayed: bool,
    ) -> Result<Self> {
        let place = Factors::Cpu(Box::new(cpu::Engine::new(&setup, a.host(), values, delayed)?));
        Ok(Self { place, setup, device: Device::Cpu, matrix: a.clone(), context: context.clone() })
    }

    /// A left-looking engine with the values that chose this sequence. Its plan holds only the orders.
    pub fn left_looking(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        sequence: Sequence,
        scaling: Arc<Scaling>,
        values: &[T],
    ) -> Result<Self> {
        let place = Factors::Circuit(Box::new(Circuit::new(a.host(), values, &scaling, &sequence)?));
        let plan = Arc::new(Plan { order: sequence.order, row_order: sequence.row_order, ..Plan::default() });
        let setup = Setup { plan, kind: Kind::Lu, scaling: Some(scaling) };
        Ok(Self { place, setup, device: Device::Cpu, matrix: a.clone(), context: context.clone() })
    }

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
        match &mut self.place {
            Factors::Gpu(engine) => engine.factorize(border),
            Factors::Cpu(engine) => self.context.on_threads(|| engine.factorize(border)),
            Factors::Circuit(circuit) => Ok(circuit.factorize()),
        }
    }

    /// One pass over as many columns as there are `measures`. x is whole only after [`Engine::finish`].
    pub fn solve(
        &mut self,
        pass: (Operation, Pass),
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Measures],
    ) -> Result<()> {
        match (&mut self.place, b.data, &mut x.data) {
            (Factors::Gpu(engine), ..) => engine.solve(pass, b, x, measures),
            (Factors::Cpu(engine), Place::Host(b_values), Place::Host(x_values)) => {
                let (b, x) = ((b_values, b.shape), (&mut **x_values, x.shape));
                self.context.on_threads(|| engine.solve(pass, b, x, measures))
            }
            (Factors::Circuit(circuit), Place::Host(b_values), Place::Host(x_values)) => {
                circuit.solve(pass, (b_values, b.shape), (x_values, x.shape), measures)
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
    pub fn solve_once(&mut self, pass: (Operation, Pass), b: &[T], x: &mut [T]) -> Result<Measures> {
        let (mut x, mut measures) = (x.into(), [Measures::default()]);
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
        let fresh = self.context.on_threads(|| Strategy::new(kind, pattern, &values, false))?.scaling;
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
