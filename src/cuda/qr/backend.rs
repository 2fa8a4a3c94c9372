//! QR factors on a GPU, with checked solves.

use std::sync::Arc;

use super::fronts::Fronts;
use super::matrix::Matrix;
use super::schedule::SolveKind;
use super::vectors::Vectors;
use crate::Result;
use crate::backend::qr::{
    Equilibration, Fit, Inspection, Inversion, Problem, QrFactors, ignored_shares, smallest_singular_value,
};
use crate::backend::{MOST_COLUMNS, Request, Values};
use crate::cuda::Tuning;
use crate::cuda::check::residual::ColumnsArgument;
use crate::cuda::cusolver::qr::CusolverFactors;
use crate::cuda::programs::qr_program;
use crate::device::{DeviceBuffer, Gpu, StagedColumns};
use crate::numeric::{Accuracy, Element, random};
use crate::progress::{Monitor, Phase};
use crate::symbolic::qr::QrPlan;

/// cuSOLVER's factors allow only one solve for a random vector, whose growth may be this many times less than typical.
const UNLUCKY: f64 = 64.0;

enum Factors<T> {
    Fronts(Box<Fronts<T>>),
    Cusolver(Box<CusolverFactors<T>>),
}

/// QR factors on a GPU, with the check of their answers.
///
/// Fields drop in the order written: whatever refers to memory goes before the memory. Each waits for the stream
/// first, and each keeps the context alive, so that goes last.
pub struct Qr<T> {
    factors: Factors<T>,
    vectors: Vectors<T>,
    matrix: Matrix<T>,
    /// The values that were lent, slot by slot.
    values: DeviceBuffer<T>,
    /// The vector from which an estimate of the smallest singular value starts.
    random: DeviceBuffer<T>,
    staged: StagedColumns<T>,
    /// Whether the factors are those of the adjoint of the caller's matrix.
    pub adjoint: bool,
    monitor: Monitor,
}

impl<T: Element> Qr<T> {
    /// Factors on our own kernels. The plan must have no spare rows, and must not be short.
    pub fn new(
        gpu: &Arc<Gpu>,
        plan: &QrPlan,
        values: &mut Values<T>,
        tuning: Tuning,
        monitor: &Monitor,
    ) -> Result<Self> {
        Self::of_buffer(values.move_to_gpu(gpu, &qr_program(T::PRECISION))?, plan, Some(tuning), monitor)
    }

    /// Factors of the values in a buffer, on our own kernels or, without a tuning, on cuSOLVER.
    pub fn of_buffer(
        values: DeviceBuffer<T>,
        plan: &QrPlan,
        tuning: Option<Tuning>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let gpu = &values.gpu().clone();
        let matrix = Matrix::new(gpu, plan)?;
        let (factors, work, random_len) = match tuning {
            Some(tuning) => {
                let fronts = Box::new(Fronts::new(gpu, plan, &tuning, monitor)?);
                let work = fronts.work_len();
                (Factors::Fronts(fronts), work, plan.cols())
            }
            None => (Factors::Cusolver(Box::new(CusolverFactors::new(gpu, &matrix)?)), plan.rows(), plan.rows()),
        };
        let random: Vec<T> = (0..random_len as u64).map(|k| T::from_complex(random(k).into())).collect();
        Ok(Self {
            factors,
            vectors: Vectors::new(gpu, &matrix, &plan.order, work)?,
            matrix,
            values,
            random: DeviceBuffer::from_slice(gpu, &random)?,
            staged: StagedColumns::new(gpu)?,
            adjoint: plan.form.adjoint,
            monitor: monitor.clone(),
        })
    }
}

impl<T: Element> QrFactors<T> for Qr<T> {
    fn factorize(&mut self, _: &Values<T>, equilibration: Equilibration) -> Result<Inspection> {
        self.monitor.reach(Phase::Factorizing, 0.0)?;
        self.matrix.measure(&self.values, equilibration)?;
        match &mut self.factors {
            Factors::Fronts(fronts) => fronts.factorize(&mut self.matrix),
            Factors::Cusolver(cusolver) => cusolver.factorize(&mut self.matrix),
        }?;
        let inspection = self.matrix.inspection()?;
        Ok(self.monitor.finish(Phase::Factorizing).map(|()| inspection)?)
    }

    /// For cuSOLVER's factors it is only a guess, on the low side.
    fn smallest_singular_value(&mut self, threshold: f64) -> Result<f64> {
        let (vectors, random) = (&mut self.vectors, &self.random);
        let system = vectors.system(Problem { least_norm: false, conjugate: false, last: false }, 1)?;
        let (rows, cols) = (system.step.data, system.step.data.at(self.matrix.rows.count()));
        match &mut self.factors {
            Factors::Fronts(fronts) => {
                // SAFETY: the system has room for one step and its work space, and `random` is as long as the columns.
                smallest_singular_value(threshold, |Inversion { restart, factor, adjoint }| unsafe {
                    vectors.scale(cols, if restart { random.pointer() } else { cols }, random.len(), factor)?;
                    fronts.solve(SolveKind::Triangular { adjoint }, 1, system.step)?;
                    vectors.norm(&system)
                })
            }
            Factors::Cusolver(cusolver) if cusolver.factors.has_pivot_within(threshold)? => Ok(0.0),
            // SAFETY: as above, and `random` is as long as the rows.
            Factors::Cusolver(cusolver) => unsafe {
                vectors.scale(rows, random.pointer(), random.len(), 1.0)?;
                cusolver.factors.solve(rows, cols)?;
                vectors.norm(&system).map(|norm| if norm.is_nan() { 0.0 } else { (UNLUCKY * norm).recip() })
            },
        }
    }

    /// cuSOLVER's factors cannot solve for the least norm.
    fn solve(&mut self, _: &Values<T>, request: Request<'_, T>) -> Result<()> {
        let (pass, Request { b, mut x, measures, .. }) =
            ((Problem::new(&request, self.adjoint), request.pass), request);
        let fits = &mut [Fit::default(); MOST_COLUMNS][..measures.len()];
        let ignored = ignored_shares(pass.0, measures, T::EPSILON);
        let Self { factors, vectors, matrix, .. } = self;
        self.staged.with_both(b, &mut x, |b, x| {
            let (columns, count) = ([b, x.shared()].map(ColumnsArgument::of), fits.len());
            // SAFETY: the views were checked against their buffers, and the vectors have the factors' work space.
            unsafe {
                vectors.pass(matrix, pass, ignored, columns, fits, |system| match factors {
                    Factors::Fronts(fronts) => {
                        fronts.solve(SolveKind::Augmented(pass.0.parts(pass.1)), count, system.step)
                    }
                    Factors::Cusolver(cusolver) => cusolver.solve(matrix, system, count),
                })
            }
        })?;
        measures.iter_mut().zip(fits).for_each(|(to, fit)| *to = fit.measures(pass.0, Accuracy::of::<T>().tolerance));
        Ok(())
    }

    fn bytes(&self) -> u64 {
        let factors = match &self.factors {
            Factors::Fronts(fronts) => fronts.bytes(),
            Factors::Cusolver(cusolver) => cusolver.factors.bytes(),
        };
        factors + self.vectors.bytes() + self.matrix.bytes() + self.staged.bytes() + self.random.bytes()
    }
}
