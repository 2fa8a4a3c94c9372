//! The seam between the least-squares solver and its engines.

use std::sync::Arc;

use crate::backend::Pass;
use crate::backend::qr::{Equilibration, Fit, Inspection, Problem, smallest_singular_value};
use crate::cpu::qr::{self};
use crate::device::{Columns, ColumnsMut, Device, Gpu, Place, SparseContext, SparseMatrix};
use crate::matrix::filled;
use crate::numeric::Element;
use crate::progress::{Monitor, Phase};
use crate::solver::Options;
use crate::solver::estimate::{qr_on_gpu, qr_on_host};
use crate::solver::placement::{self, Placed};
use crate::solver::room::Demand;
use crate::symbolic::qr::QrPlan;
use crate::{Result, cuda};

enum Factors<T> {
    Gpu(Box<cuda::qr::Engine<T>>),
    Cpu(Box<qr::Engine<T>>),
}

/// QR factors on the device that was chosen for them.
pub struct Engine<T> {
    factors: Factors<T>,
    pub plan: Arc<QrPlan>,
    pub device: Device,
    /// Why the automatic device is not on the GPU that it chose.
    pub moved: Option<String>,
    monitor: Monitor,
    context: SparseContext,
}

impl<T: Element> Engine<T> {
    /// An engine with these values, slot by slot. The plan must not be short.
    pub fn new(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        plan: &Arc<QrPlan>,
        values: &[T],
        options: &Options,
    ) -> Result<Self> {
        let make = |gpu: &Arc<Gpu>| {
            let make = |tuning| cuda::qr::Engine::new(gpu, plan, a.host(), values, tuning, &options.monitor);
            // cuSOLVER refuses a matrix without columns.
            if options.engine == crate::Engine::Cusolver && plan.cols() > 0 {
                return make(None);
            }
            let (need, held) = qr_on_gpu(context, a, plan, options, 1);
            Demand { whole: need.device, held }.on_gpu(gpu, || make(Some(options.tuning)))
        };
        match placement::place(context, options, || placement::gpu_pays_for_qr::<T>(plan), make)? {
            Placed::Gpu(engine, device) => {
                let factors = Factors::Gpu(Box::new(engine));
                Ok(Self {
                    factors,
                    plan: plan.clone(),
                    device,
                    moved: None,
                    monitor: options.monitor.clone(),
                    context: context.clone(),
                })
            }
            Placed::Cpu(moved) => Ok(Self { moved, ..Self::on_cpu(context, a, plan, values, &options.monitor)? }),
        }
    }

    pub fn on_cpu(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        plan: &Arc<QrPlan>,
        values: &[T],
        monitor: &Monitor,
    ) -> Result<Self> {
        let make = || qr::Engine::new(plan, Columns::from(values).to_vec()?, monitor);
        let factors = Factors::Cpu(Box::new(qr_on_host(a, plan, 1).on_host(|| context.threads(), make)?));
        Ok(Self {
            factors,
            plan: plan.clone(),
            device: Device::Cpu,
            moved: None,
            monitor: monitor.clone(),
            context: context.clone(),
        })
    }

    pub fn cpu(&mut self) -> Option<&mut qr::Engine<T>> {
        if let Factors::Cpu(engine) = &mut self.factors { Some(engine) } else { None }
    }

    /// The first unknown that is not in the basis, if there is a basis.
    pub fn left_out(&self) -> Option<usize> {
        let Factors::Cpu(engine) = &self.factors else { return None };
        engine
            .basis
            .iter()
            .flatten()
            .zip(&self.plan.order)
            .filter(|&(&kept, _)| !kept)
            .map(|(_, &col)| col as usize)
            .min()
    }

    /// Takes values of `a` in the caller's order.
    pub fn set_values(&mut self, a: &SparseMatrix<T>, given: Columns<'_, T>) -> Result<()> {
        match &mut self.factors {
            Factors::Gpu(engine) => engine.set_values(given.data),
            Factors::Cpu(engine) => gather(&self.context, a, given, &mut engine.values),
        }
    }

    /// Takes values slot by slot.
    pub fn set_slots(&mut self, values: &[T]) -> Result<()> {
        match &mut self.factors {
            Factors::Gpu(engine) => engine.values.write(values)?,
            Factors::Cpu(engine) => engine.values.copy_from_slice(values),
        }
        Ok(())
    }

    /// The current values, slot by slot.
    pub fn values(&self) -> Result<Vec<T>> {
        match &self.factors {
            Factors::Gpu(engine) => engine.values.to_vec(),
            Factors::Cpu(engine) => Columns::from(&engine.values).to_vec(),
        }
    }

    pub fn factorize(&mut self, equilibration: Equilibration) -> Result<Inspection> {
        match &mut self.factors {
            Factors::Gpu(engine) => {
                self.monitor.reach(Phase::Factorizing, 0.0)?;
                let inspection = engine.factorize(equilibration)?;
                Ok(self.monitor.finish(Phase::Factorizing).map(|()| inspection)?)
            }
            Factors::Cpu(engine) => self.context.on_threads(|| engine.factorize(equilibration)),
        }
    }

    /// As [`smallest_singular_value`], of the scaled matrix.
    pub fn smallest_singular_value(&mut self, threshold: f64) -> Result<f64> {
        match &mut self.factors {
            _ if self.plan.cols() == 0 => Ok(f64::INFINITY),
            Factors::Gpu(engine) => engine.smallest_singular_value(threshold),
            Factors::Cpu(engine) => smallest_singular_value(threshold, |inversion| engine.invert(inversion)),
        }
    }

    /// One pass over checked views of as many columns as there are `fits`.
    pub fn solve(
        &mut self,
        pass: (Problem, Pass),
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        fits: &mut [Fit],
    ) -> Result<()> {
        self.monitor.poll()?;
        match (&mut self.factors, b.data, &mut x.data) {
            (Factors::Gpu(engine), ..) => engine.solve(pass, b, x, fits),
            (Factors::Cpu(engine), Place::Host(b_values), Place::Host(x_values)) => {
                let (b, x) = ((b_values, b.shape), (&mut **x_values, x.shape));
                self.context.on_threads(|| engine.solve(pass, b, x, fits))
            }
            // Finding the rank has left the GPU, and the caller's buffers have not.
            (Factors::Cpu(_), ..) => {
                let (rows, cols) = (x.shape.rows, x.shape.cols);
                let (copy, mut solution) = (b.to_vec()?, filled(T::default(), rows * cols)?);
                self.solve(
                    pass,
                    Columns::new(&copy, b.shape.rows, cols),
                    &mut ColumnsMut::new(&mut solution, rows, cols),
                    fits,
                )?;
                if rows == 0 { Ok(()) } else { x.write(&solution) }
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        match &self.factors {
            Factors::Gpu(engine) => engine.bytes(),
            Factors::Cpu(engine) => engine.bytes(),
        }
    }
}

/// Sums values of `a` that are in the caller's order into their slots on the host.
pub fn gather<T: Element>(
    context: &SparseContext,
    a: &SparseMatrix<T>,
    given: Columns<'_, T>,
    slots: &mut [T],
) -> Result<()> {
    let mut sum = |given: &[T]| context.on_threads(|| a.host().gather_values(given, slots));
    match given.data {
        Place::Host(values) => sum(values),
        Place::Device(_) => sum(&given.to_vec()?),
    }
    Ok(())
}
