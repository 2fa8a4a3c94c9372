//! Making an engine on the device that has room for it.

use std::sync::Arc;

use super::{Engine, Factors};
use crate::backend::Setup;
use crate::cpu::{self, Circuit};
use crate::device::{Device, Gpu, SparseContext, SparseMatrix};
use crate::numeric::{Element, Kind};
use crate::order::Scaling;
use crate::progress::Monitor;
use crate::solver::Options;
use crate::solver::estimate::fronts_on_host;
use crate::solver::placement::{self, Placed};
use crate::solver::room::Demand;
use crate::symbolic::{Plan, Sequence, Tree};
use crate::{Error, Memory, Result, cuda};

impl<T: Element> Engine<T> {
    /// An engine with these values, slot by slot, or else with the matrix's own.
    pub fn new(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        setup: Setup,
        values: Option<&[T]>,
        options: &Options,
    ) -> Result<Self> {
        let (mixed, tuning) = (options.rounds::<T>(), options.tuning);
        let make = |gpu: &Arc<Gpu>| {
            // cuSOLVER refuses a matrix without rows.
            if options.engine == crate::Engine::Cusolver && a.rows() > 0 {
                return cuda::Engine::new(gpu, &setup, a, values, cuda::Maker::Library);
            }
            let maker = if mixed { cuda::Maker::Rounded(tuning) } else { cuda::Maker::Exact(tuning) };
            let whole = cuda::memory_estimate::fronts(&setup, a.host(), &tuning, mixed, 1).device;
            Demand { whole, held: a.bytes_on(gpu) }.on_gpu(gpu, || cuda::Engine::new(gpu, &setup, a, values, maker))
        };
        match placement::place(context, options, || placement::gpu_pays::<T>(&setup), make)? {
            Placed::Gpu(engine, device) => {
                Ok(Self { device, ..Self::of(Factors::Gpu(Box::new(engine)), context, a, setup) })
            }
            Placed::Cpu(moved) => Ok(Self {
                moved,
                ..Self::planned_on_cpu(context, a, setup, values.unwrap_or(&a.host().values), mixed)?
            }),
        }
    }

    /// The same engine on the CPU, with the current values but no factors yet.
    pub fn moved_to_cpu(&self, cause: String) -> Result<Self> {
        let (setup, values) = (self.setup.clone(), self.values()?);
        Ok(Self {
            moved: Some(cause),
            ..Self::planned_on_cpu(&self.context, &self.matrix, setup, &values, self.is_mixed())?
        })
    }

    fn planned_on_cpu(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        setup: Setup,
        values: &[T],
        mixed: bool,
    ) -> Result<Self> {
        let make = || match mixed {
            true => cpu::Engine::mixed(&setup, a.host(), values),
            false => cpu::Engine::new(&setup, a.host(), values, false),
        };
        let engine = fronts_on_host(a, &setup, mixed, 1).on_host(|| context.threads(), make)?;
        Ok(Self::of(Factors::Cpu(Box::new(engine)), context, a, setup))
    }

    /// An engine on the CPU. With `delayed` it pivots by a threshold, and delays the pivots that fail. Those factors
    /// need about as much as the planned ones at the least.
    pub fn on_cpu(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        setup: Setup,
        values: &[T],
        delayed: bool,
    ) -> Result<Self> {
        let make = || cpu::Engine::new(&setup, a.host(), values, delayed);
        let engine = fronts_on_host(a, &setup, false, 1).on_host(|| context.threads(), make)?;
        Ok(Self::of(Factors::Cpu(Box::new(engine)), context, a, setup))
    }

    /// A left-looking engine with the values that chose this sequence. Its plan holds only the orders.
    pub fn left_looking(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        sequence: Sequence,
        scaling: Arc<Scaling>,
        values: &[T],
        monitor: &Monitor,
    ) -> Result<Self> {
        let place = Factors::Circuit(Box::new(Circuit::new(a.host(), values, &scaling, &sequence)?));
        let plan = Arc::new(Plan::without_fronts(Tree {
            order: sequence.order,
            row_order: sequence.row_order,
            ..Tree::default()
        }));
        Ok(Self::of(
            place,
            context,
            a,
            Setup { plan, kind: Kind::Lu, scaling: Some(scaling), monitor: monitor.clone() },
        ))
    }

    fn of(place: Factors<T>, context: &SparseContext, a: &SparseMatrix<T>, setup: Setup) -> Self {
        Self { place, setup, device: Device::Cpu, moved: None, matrix: a.clone(), context: context.clone() }
    }

    /// The error of a solve for this many columns, with its whole need if the device lacked memory for our fronts.
    pub fn restate(&self, options: &Options, columns: usize, error: Error) -> Error {
        let lacking = matches!(error, Error::OutOfMemory { memory: Memory::Device, .. });
        if !(lacking && self.device != Device::Cpu && options.engine == crate::Engine::Native) {
            return error;
        }
        let need =
            cuda::memory_estimate::fronts(&self.setup, self.matrix.host(), &options.tuning, self.is_mixed(), columns);
        Demand { whole: need.device, held: self.bytes() }.restate(error)
    }
}
