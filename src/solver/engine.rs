//! The seam between the solver and the two engines.

use super::{Analysis, Options, placement};
use crate::cpu::{self, Findings, Measures, Pass};
use crate::device::{Columns, ColumnsMut, Device, Place, SparseContext, SparseMatrix};
use crate::matrix::Element;
use crate::{Error, Result, cuda};

/// Factors on the device that was chosen for them. Views must have been checked against [`Engine::device`].
pub struct Engine<T> {
    kind: Place<cpu::Engine<T>, Box<cuda::Engine<T>>>,
    device: Device,
    context: SparseContext,
}

impl<T: Element> Engine<T> {
    pub fn new(context: &SparseContext, a: &SparseMatrix<T>, analysis: &Analysis, options: &Options) -> Result<Self> {
        let (plan, automatic) = (&analysis.plan, context.device() == Device::Auto);
        let wanted = !automatic || placement::gpu_pays::<T>(plan, context.on_threads(rayon::current_num_threads));
        if let Some(gpu) = wanted.then(|| context.gpu()).flatten() {
            match cuda::Engine::new(gpu, plan, a, options.tuning) {
                Ok(engine) => {
                    let (kind, device) = (Place::Device(Box::new(engine)), Device::Cuda(gpu.info.ordinal));
                    return Ok(Self { kind, device, context: context.clone() });
                }
                Err(error) if automatic => tracing::warn!("moving to the CPU: {error}"),
                Err(error) => return Err(error),
            }
        }
        Ok(Self { kind: Place::Host(cpu::Engine::new(plan, a.host())?), device: Device::Cpu, context: context.clone() })
    }

    pub fn device(&self) -> Device {
        self.device
    }

    pub fn set_values(&mut self, values: Columns<'_, T>) -> Result<()> {
        match (&mut self.kind, values.data) {
            (Place::Device(engine), values) => engine.set_values(values),
            (Place::Host(engine), Place::Host(values)) => {
                self.context.on_threads(|| engine.set_values(values));
                Ok(())
            }
            (Place::Host(_), Place::Device(_)) => Err(out_of_reach()),
        }
    }

    pub fn factorize(&mut self) -> Result<Findings> {
        match &mut self.kind {
            Place::Device(engine) => engine.factorize(),
            Place::Host(engine) => Ok(self.context.on_threads(|| engine.factorize())),
        }
    }

    /// One pass over as many columns as there are `measures`. x is whole only after [`Engine::finish`].
    pub fn solve(
        &mut self,
        pass: Pass,
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Measures],
    ) -> Result<()> {
        match (&mut self.kind, b.data, &mut x.data) {
            (Place::Device(engine), ..) => engine.solve(pass, b, x, measures),
            (Place::Host(engine), Place::Host(b_values), Place::Host(x_values)) => {
                let (b, x) = ((b_values, b.shape), (&mut **x_values, x.shape));
                self.context.on_threads(|| engine.solve(pass, b, x, measures))
            }
            (Place::Host(_), ..) => Err(out_of_reach()),
        }
    }

    pub fn finish(&mut self, x: &mut ColumnsMut<'_, T>) -> Result<()> {
        match &mut self.kind {
            Place::Device(engine) => engine.finish(x),
            Place::Host(_) => Ok(()),
        }
    }

    pub fn bytes(&self) -> u64 {
        match &self.kind {
            Place::Device(engine) => engine.bytes(),
            Place::Host(engine) => engine.bytes(),
        }
    }
}

fn out_of_reach() -> Error {
    Error::Invalid("a buffer is on a GPU, but the solver is on the CPU".into())
}
