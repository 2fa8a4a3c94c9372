//! What a solver will need, before it allocates any factor.

use std::time::Instant;

use super::factorization::Factorization;
use super::least_squares::LeastSquares;
use super::room::Demand;
use super::{Engine, Method, Options, Route, Solver};
use crate::backend::Setup;
use crate::cpu::{self, Fill};
use crate::cuda::memory_estimate::Need;
use crate::device::{Device, SparseContext, SparseMatrix};
use crate::matrix::{Index, bytes};
use crate::numeric::{Element, Kind};
use crate::symbolic::qr::QrPlan;
use crate::{Error, Result, cuda};

/// The method that a [`Solver`] will take, and its peak memory on either kind of device.
///
/// The bytes include the uploaded matrix and the analysis, but not the caller's own arrays, nor what CUDA and the
/// threads take for themselves. They hold for fronts while the report shows no recovery. For the left-looking route
/// they suppose that pivots stay where the analysis expects them, and that the pattern is symmetric.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Estimate {
    /// The factorization that the values seem to allow. Only factorizing shows whether Cholesky has to give way to LDL.
    pub method: Method,
    /// The route on the CPU. A GPU takes fronts.
    pub route: Route,
    /// As [`Report::factor_entries`](crate::Report::factor_entries), without the entries above the blocks of the
    /// left-looking route.
    pub factor_entries: u64,
    /// The host memory if the factors are on the CPU.
    pub cpu_bytes: u64,
    /// The device memory if they are on a GPU, or 0 if the options name the left-looking route.
    pub gpu_bytes: u64,
    /// The host memory beside that.
    pub gpu_host_bytes: u64,
}

impl<T: Element> Solver<T> {
    /// Analyses, unless that is done, and tells what factorizing and solving for this many right-hand sides at once will
    /// need. It allocates no factors and does not start CUDA. cuSOLVER's needs cannot be told, and a pattern that
    /// matching shows to be singular is an error.
    ///
    /// ```
    /// use sparsefront::{Method, Solver, SparseContext, model};
    ///
    /// let context = SparseContext::new()?;
    /// let mut solver = Solver::new(&context, &context.upload(&model::poisson3d(10)?)?)?;
    /// let estimate = solver.estimate(1)?;
    /// assert_eq!(estimate.method, Method::Cholesky);
    /// assert!(estimate.gpu_bytes > 8 * estimate.factor_entries && estimate.cpu_bytes < 1 << 30);
    /// # Ok::<(), sparsefront::Error>(())
    /// ```
    pub fn estimate(&mut self, right_hand_sides: usize) -> Result<Estimate> {
        if self.factors.options.engine == Engine::Cusolver {
            return Err(Error::Invalid("an estimate needs the default engine, not cusolver".into()));
        }
        self.plan()?;
        let columns = right_hand_sides.max(1);
        self.least_squares.as_mut().map_or_else(|| self.factors.estimate(columns), |qr| qr.estimate(columns))
    }
}

impl<T: Element> Factorization<T> {
    fn estimate(&mut self, columns: usize) -> Result<Estimate> {
        let (kind, analysis) = match (self.engine.as_ref().map(|engine| engine.setup.kind), &self.options.analysis) {
            (Some(kind), Some(analysis)) => (kind, analysis.clone()),
            _ => {
                let (start, strategy) = (Instant::now(), self.uploaded_strategy()?);
                // Zeros may be placeholders, but no later values can mend the pattern.
                if let Some(defect) = strategy.defect.filter(|defect| defect.structural) {
                    return Err(Error::StructurallySingular { unknown: defect.unknown });
                }
                (strategy.kind, self.analysis_for(&strategy, start)?)
            }
        };
        let (a, options, size) = (&self.matrix, &self.options, self.matrix.rows() as u64);
        let left = (self.may_look_left(kind) && self.sparse_enough(&analysis))
            .then(|| analysis.fill(&self.context, &options.monitor));
        let left = left.transpose()?.map(|fill| left_looking_on_host(a, fill, columns).whole);
        let sides = kind.sides() as u64;
        let mut estimate = Estimate {
            method: kind.into(),
            route: if left.is_some() { Route::LeftLooking } else { Route::Fronts },
            factor_entries: sides * analysis.factor_entries() - (sides - 1) * size,
            cpu_bytes: left.unwrap_or(0),
            gpu_bytes: 0,
            gpu_host_bytes: left.unwrap_or(0),
        };
        if options.route != Route::LeftLooking {
            let (setup, mixed) = (self.setup(&analysis, kind, None)?, options.rounds::<T>());
            let on_host = fronts_on_host(a, &setup, mixed, columns);
            let on_gpu = cuda::memory_estimate::fronts(&setup, a.host(), &options.tuning, mixed, columns);
            estimate.cpu_bytes = left.map_or(on_host.whole, |left| left + setup.plan.bytes());
            (estimate.gpu_bytes, estimate.gpu_host_bytes) = (on_gpu.device, on_host.held + on_gpu.host);
        }
        Ok(estimate)
    }
}

impl<T: Element> LeastSquares<T> {
    fn estimate(&mut self, columns: usize) -> Result<Estimate> {
        let plan = self.plan()?;
        let on_host = qr_on_host(&self.matrix, &plan, columns);
        let on_gpu = qr_on_gpu(&self.context, &self.matrix, &plan, &self.options, columns).0;
        Ok(Estimate {
            method: Method::Qr,
            route: Route::Fronts,
            factor_entries: plan.factor_entries,
            cpu_bytes: on_host.whole,
            gpu_bytes: on_gpu.device,
            gpu_host_bytes: on_host.held + on_gpu.host,
        })
    }
}

fn on_host<T: Element>(a: &SparseMatrix<T>, analysis: u64, engine: u64) -> Demand {
    let held = a.host().bytes() + analysis;
    Demand { whole: held + engine, held }
}

pub fn fronts_on_host<T: Element>(a: &SparseMatrix<T>, setup: &Setup, mixed: bool, columns: usize) -> Demand {
    let scaling = if setup.kind == Kind::Cholesky { 0 } else { bytes::<f64>(2 * a.rows()) };
    on_host(a, setup.plan.bytes() + scaling, cpu::memory_estimate::fronts::<T>(setup, a.entries(), mixed, columns))
}

fn left_looking_on_host<T: Element>(a: &SparseMatrix<T>, fill: Fill, columns: usize) -> Demand {
    // The scaling, and the two orders of the blocks and of the plan.
    let analysis = bytes::<f64>(2 * a.rows()) + bytes::<Index>(4 * a.rows());
    on_host(a, analysis, fill.need::<T>(&a.host().pattern, columns))
}

pub fn qr_on_host<T: Element>(a: &SparseMatrix<T>, plan: &QrPlan, columns: usize) -> Demand {
    on_host(a, plan.bytes(), cpu::memory_estimate::qr::<T>(plan, a.entries(), columns))
}

/// With the bytes of it that are held from the start: QR has no use for the uploaded matrix, but a named GPU holds that.
pub fn qr_on_gpu<T: Element>(
    context: &SparseContext,
    a: &SparseMatrix<T>,
    plan: &QrPlan,
    options: &Options,
    columns: usize,
) -> (Need, u64) {
    let uploaded = if context.device() == Device::Auto { 0 } else { cuda::memory_estimate::matrix(a.host()) };
    let need = cuda::qr::need(plan, a.host(), &options.tuning, columns);
    (Need { device: need.device + uploaded, ..need }, uploaded)
}
