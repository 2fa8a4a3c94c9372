//! Everything that one least-squares solver holds on a GPU.

use std::sync::Arc;

use super::fronts::{Fronts, Sweep};
use super::matrix::Matrix;
use super::vectors::Vectors;
use crate::Result;
use crate::backend::qr::{Equilibration, Fit, Inspection, Inversion, Problem, smallest_singular_value};
use crate::backend::{Pass, ValueGather};
use crate::cuda::Tuning;
use crate::cuda::check::residual::ColumnsArgument;
use crate::cuda::cusolver::qr::Library;
use crate::cuda::programs::qr_program;
use crate::device::{Columns, ColumnsMut, DeviceBuffer, Gpu, Place, StagedColumns, Staging};
use crate::matrix::Assembled;
use crate::numeric::{Element, random};
use crate::progress::Monitor;
use crate::symbolic::qr::QrPlan;

/// A solve with cuSOLVER's factors meets one random direction, which may be this many times short of a typical one.
const UNLUCKY: f64 = 64.0;

enum Factors<T> {
    Fronts(Box<Fronts<T>>),
    Library(Library<T>),
}

/// Fields drop in the order written: whatever refers to memory goes before the memory. Each waits for the stream
/// first, and each keeps the context alive, so that goes last.
pub struct Engine<T> {
    factors: Factors<T>,
    vectors: Vectors<T>,
    matrix: Matrix<T>,
    gather: ValueGather<T>,
    /// The caller's values, slot by slot.
    pub values: DeviceBuffer<T>,
    /// Where an estimate of the smallest singular value starts.
    random: DeviceBuffer<T>,
    landing: StagedColumns<T>,
    staging: Staging<T>,
}

impl<T: Element> Engine<T> {
    /// An engine with these values, slot by slot, on our fronts or, without a tuning, on cuSOLVER. The plan must have
    /// no spare rows, and must not be short.
    pub fn new(
        gpu: &Arc<Gpu>,
        plan: &QrPlan,
        host: &Assembled<T>,
        values: &[T],
        tuning: Option<Tuning>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let matrix = Matrix::new(gpu, plan)?;
        let (factors, work, random_len) = match tuning {
            Some(tuning) => {
                let fronts = Box::new(Fronts::new(gpu, plan, &tuning, monitor)?);
                let work = fronts.work_len();
                (Factors::Fronts(fronts), work, plan.cols())
            }
            None => (Factors::Library(Library::new(gpu, &matrix)?), plan.rows(), plan.rows()),
        };
        let random: Vec<T> = (0..random_len as u64).map(|k| T::from_complex(random(k).into())).collect();
        Ok(Self {
            factors,
            vectors: Vectors::new(gpu, &matrix, &plan.order, work)?,
            matrix,
            gather: ValueGather::new(gpu, host, &qr_program(T::PRECISION))?,
            values: DeviceBuffer::from_slice(gpu, values)?,
            random: DeviceBuffer::from_slice(gpu, &random)?,
            landing: StagedColumns::new(gpu)?,
            staging: Staging::new(gpu, host.given)?,
        })
    }

    /// Queues taking as many values as the matrix was given with, in the caller's order.
    pub fn set_values(&mut self, given: Place<&[T], &DeviceBuffer<T>>) -> Result<()> {
        self.gather.run(given, &mut self.staging, &mut self.values)
    }

    pub fn factorize(&mut self, equilibration: Equilibration) -> Result<Inspection> {
        self.matrix.measure(&self.values, equilibration)?;
        match &mut self.factors {
            Factors::Fronts(fronts) => fronts.factorize(&mut self.matrix),
            Factors::Library(library) => library.factorize(&mut self.matrix),
        }?;
        self.matrix.inspection()
    }

    /// As [`smallest_singular_value`]. For cuSOLVER's factors it is only a guess, on the low side.
    pub fn smallest_singular_value(&mut self, threshold: f64) -> Result<f64> {
        let (vectors, random) = (&mut self.vectors, &self.random);
        let system = vectors.system(Problem { least_norm: false, conjugate: false, last: false }, 1)?;
        let (rows, cols) = (system.step.data, system.step.data.at(self.matrix.rows.count()));
        match &mut self.factors {
            Factors::Fronts(fronts) => {
                // SAFETY: the system has room for one step and its work space, and `random` is as long as the columns.
                smallest_singular_value(threshold, |Inversion { restart, factor, adjoint }| unsafe {
                    vectors.scale(cols, if restart { random.pointer() } else { cols }, random.len(), factor)?;
                    fronts.sweep(Sweep::Triangle { adjoint }, 1, system.step)?;
                    vectors.norm(&system)
                })
            }
            Factors::Library(library) if library.factors.has_pivot_within(threshold)? => Ok(0.0),
            // SAFETY: as above, and `random` is as long as the rows.
            Factors::Library(library) => unsafe {
                vectors.scale(rows, random.pointer(), random.len(), 1.0)?;
                library.factors.solve(rows, cols)?;
                vectors.norm(&system).map(|norm| if norm.is_nan() { 0.0 } else { (UNLUCKY * norm).recip() })
            },
        }
    }

    /// One pass over checked views of as many columns as there are `fits`. cuSOLVER has no problem of least norm.
    pub fn solve(
        &mut self,
        pass: (Problem, Pass),
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        fits: &mut [Fit],
    ) -> Result<()> {
        let Self { factors, vectors, matrix, .. } = self;
        self.landing.with_both(b, x, |b, x| {
            let (Place::Device(from), Place::Device(to)) = (b.data, &x.data) else { unreachable!("both have landed") };
            let (columns, count) =
                ([ColumnsArgument::new(from, b.shape), ColumnsArgument::new(to, x.shape)], fits.len());
            // SAFETY: the views were checked against their buffers, and the vectors have the factors' work space.
            unsafe {
                vectors.pass(matrix, pass, columns, fits, |system| match factors {
                    Factors::Fronts(fronts) => fronts.sweep(Sweep::Solve(pass.0.parts(pass.1)), count, system.step),
                    Factors::Library(library) => library.solve(matrix, system, count),
                })
            }
        })
    }

    pub fn bytes(&self) -> u64 {
        let factors = match &self.factors {
            Factors::Fronts(fronts) => fronts.bytes(),
            Factors::Library(library) => library.factors.bytes(),
        };
        let arrays = self.values.bytes() + self.random.bytes() + self.gather.bytes();
        factors + self.vectors.bytes() + self.matrix.bytes() + self.landing.bytes() + arrays
    }
}
