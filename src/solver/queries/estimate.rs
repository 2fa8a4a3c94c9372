//! What a solver will need, before it allocates any factor.

use std::time::Instant;

use crate::numeric::Element;
use crate::solver::analysis::Recipe;
use crate::solver::placement::{self, estimates};
use crate::solver::{Core, Engine, Method, Route};
use crate::{Error, Result, cuda};

/// The method that a [`Solver`](crate::Solver) will take, and its peak memory on either kind of device.
///
/// The bytes include the uploaded matrix and the analysis, but not the caller's own arrays, nor what CUDA and the
/// threads take for themselves. They hold for fronts while the report shows no recovery. For the left-looking route
/// they suppose that pivots stay where the analysis expects them, and that the pattern is symmetric. They are for
/// factors in single precision only if [`mixed_precision`](crate::Options::mixed_precision) asks for those.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Estimate {
    /// The factorization that the values seem to allow. Only factorizing shows whether Cholesky has to give way to LDL.
    pub method: Method,
    /// The route on the CPU. A GPU always takes fronts.
    pub route: Route,
    /// As [`Report::factor_entries`](crate::Report::factor_entries), without the entries above the blocks of the
    /// left-looking route.
    pub factor_entries: u64,
    /// The host memory if the factors are on the CPU.
    pub cpu_bytes: u64,
    /// The device memory if the factors are on a GPU, or 0 if the options name the left-looking route.
    pub gpu_bytes: u64,
    /// The least device memory with which one GPU can do the work, for any number of right-hand sides if it is under
    /// `gpu_bytes`. The host then [holds what does not fit](crate::Options::out_of_core), which can be as much again as
    /// `gpu_bytes`.
    pub least_gpu_bytes: u64,
    /// The host memory that is needed as well if the factors are on a GPU.
    pub gpu_host_bytes: u64,
}

impl<T: Element> Core<T> {
    pub(crate) fn estimate(&mut self, right_hand_sides: usize) -> Result<Estimate> {
        if self.options().engine == Engine::Cusolver {
            return Err(Error::Invalid("an estimate needs the default engine, not cusolver".into()));
        }
        let (analysis, columns) = (self.plan()?, right_hand_sides.max(1));
        let Some(plan) = analysis.qr() else { return self.estimate_square(columns) };
        let on_host = estimates::qr_on_host(self.values.assembled(), plan, columns);
        let on_gpu = estimates::qr_on_gpu(&self.values, plan, self.options(), columns).0;
        Ok(Estimate {
            method: Method::Qr,
            route: Route::Fronts,
            factor_entries: plan.factor_entries,
            cpu_bytes: on_host.whole,
            gpu_bytes: on_gpu.device,
            least_gpu_bytes: on_gpu.device,
            gpu_host_bytes: on_host.held + on_gpu.host,
        })
    }

    /// The recipe of the usual back end, or the one that the uploaded values will get.
    fn expected_recipe(&mut self) -> Result<Recipe> {
        if self.backends.usual().is_some() {
            return Ok(self.backends.recipe().clone());
        }
        let (start, strategy) = (Instant::now(), self.planner.uploaded_strategy(self.policy.kinds, &self.values)?);
        // Zeros may be placeholders, but no later values can mend the pattern.
        if let Some(defect) = strategy.defect.filter(|defect| defect.structural && !self.policy.allows_singular()) {
            return Err(Error::StructurallySingular { unknown: defect.unknown });
        }
        self.planner.recipe(strategy, start, &self.values).inspect(|_| self.describe())
    }

    fn estimate_square(&mut self, columns: usize) -> Result<Estimate> {
        let (recipe, single) = (self.expected_recipe()?, self.options().asks_single_precision::<T>());
        let (a, context, options) = (self.values.assembled(), &self.values.context, self.options());
        let (kind, analysis) = (recipe.strategy.kind, &recipe.analysis);
        let looks_left =
            placement::left_looking_is_open(options, context, kind) && placement::left_looking_suits(options, analysis);
        let fill = looks_left.then(|| analysis.fill(context, &options.monitor)).transpose()?;
        let left_looking = fill.map(|fill| estimates::left_looking_on_host(a, fill, columns).whole);
        let mut estimate = Estimate {
            method: kind.into(),
            route: if looks_left { Route::LeftLooking } else { Route::Fronts },
            factor_entries: kind.factor_entries(analysis.factor_entries(), analysis.size()),
            cpu_bytes: left_looking.unwrap_or(0),
            gpu_bytes: 0,
            least_gpu_bytes: 0,
            gpu_host_bytes: left_looking.unwrap_or(0),
        };
        if options.route != Route::LeftLooking {
            let setup = recipe.setup(context, options)?;
            let on_host = estimates::fronts_on_host(a, &setup, single, columns);
            let on_gpu = cuda::memory_estimate::fronts(&setup, a, &options.tuning, single, columns);
            estimate.cpu_bytes = left_looking.map_or(on_host.whole, |bytes| bytes + setup.plan.bytes());
            (estimate.gpu_bytes, estimate.gpu_host_bytes) = (on_gpu.device, on_host.held + on_gpu.host);
            let least = placement::least_out_of_core(options, &recipe, &self.values)?;
            estimate.least_gpu_bytes = least.unwrap_or(u64::MAX).min(on_gpu.device);
        }
        Ok(estimate)
    }
}
