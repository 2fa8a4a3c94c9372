//! What a solver did.

use std::time::Duration;

use super::{Engine, Method, Route};
use crate::backend::OutOfCore;
use crate::device::Device;

/// The state of a [`Solver`](crate::Solver) after its last call. What has not happened yet is zero, `None` or `Auto`.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// The factorization in use.
    pub method: Method,
    /// The route in use.
    pub route: Route,
    /// The engine that was asked for.
    pub engine: Engine,
    /// Where the factors are. It is the CPU while the values need threshold pivoting, whatever the context names.
    pub device: Device,
    /// Why the automatic device gave up the GPU that it had chosen, such as a lack of memory with the bytes needed
    /// and free.
    pub moved_to_cpu: Option<String>,
    /// Whether the automatic device began on the CPU and has moved to the GPU, once there had been enough work to repay
    /// starting CUDA.
    pub moved_to_gpu: bool,
    /// Whether our kernels make the largest updates because cuBLAS cannot be used, which is somewhat slower.
    /// [`runtime::libraries`](crate::runtime::libraries) gives the cause.
    pub without_cublas: bool,
    /// Whether the factors are in single precision for a matrix in double.
    pub mixed_precision: bool,
    /// The structural entries of L and, for LU, of U, with the diagonal once. The left-looking route adds the matrix's
    /// entries above its blocks. For QR they are those of R.
    pub factor_entries: u64,
    /// The memory that the solver holds on its device: factors, work space, index maps and the matrix. It is also the
    /// peak, since only recovery allocates for the length of a call.
    pub memory_bytes: u64,
    /// The share of that memory on each of the context's [GPUs](crate::ContextBuilder::gpus), or on each MPI rank. It has
    /// one item if the factors are not divided among several.
    pub memory_bytes_per_part: Vec<u64>,
    /// What is kept where, if the factorization did not fit on the GPU and [used the host's memory](crate::Options::out_of_core).
    pub out_of_core: Option<OutOfCore>,
    /// The number of analyses that this solver ran: 1, or 0 if it was given one, unless new values needed new pivots.
    pub analyses: u64,
    /// The number of factorizations, failed ones included, and those that recovery or a query made.
    pub factorizations: u64,
    /// The number of times that the left-looking route chose pivots: 1, unless new values needed new ones.
    pub pivot_searches: u64,
    /// The time of the last analysis, with its scaling and matching.
    pub analyse_time: Duration,
    /// The time of the last factorization. The first includes setting up the device.
    pub factorize_time: Duration,
    /// The time of the last solve, with its check and refinement.
    pub solve_time: Duration,
    /// The componentwise backward error of the last solve, which the tolerance bounds: the worst of its columns.
    pub backward_error: Option<f64>,
    /// The normwise backward error of the last solve, ‖b − A x‖ / (‖A‖ ‖x‖ + ‖b‖), in infinity norms.
    pub normwise_backward_error: Option<f64>,
    /// Whether the last solve returned, as a [best effort](crate::Options::best_effort), an answer that a strict solve
    /// would have refused or worked on further. The errors above are still those of that answer.
    pub best_effort: bool,
    /// The backward error of the unrefined solve that vouches for the [partial results](crate::Solver#partial-results)
    /// of the factors in use, once one has been asked for.
    pub probe_error: Option<f64>,
    /// The pivots of the factors in use that were replaced, because they were tiny or lacked their expected sign.
    pub replaced_pivots: usize,
    /// Whether the inertia and the determinant are those of the matrix with those replacements, and not of the caller's.
    /// That happens only for a quasi-definite matrix, or under a limit on recovery.
    pub regularized: bool,
    /// The numerical rank, for QR and under [`Options::allow_singular`](crate::Options::allow_singular).
    pub rank: Option<usize>,
    /// For QR, the 2-norm of b − A x in the last solve: the largest of its columns.
    pub residual_norm: Option<f64>,
    /// The most refinement steps that a column of the last solve took.
    pub refinement_steps: u32,
    /// An unknown whose pivot nearly cancelled. The matrix is then singular or close to it, and a small backward error
    /// does not mean that x is accurate. For QR it is the first unknown that a deficient rank leaves at zero.
    pub near_singular: Option<usize>,
    /// The steps of recovery that the current factors and the last solve took.
    pub rungs: Rungs,
}

impl Report {
    /// Drops what held only for the last values.
    pub(super) fn forget_values(&mut self) {
        (self.backward_error, self.normwise_backward_error, self.near_singular) = (None, None, None);
        (self.rank, self.residual_norm, self.best_effort) = (None, None, false);
        let Rungs { matching, double_precision, explicit_factors, .. } = self.rungs;
        self.rungs = Rungs { matching, double_precision, explicit_factors, ..Rungs::default() };
    }
}

/// The steps of recovery, or *rungs*, from the cheapest up.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rungs {
    /// Rows and columns were scaled by powers of two.
    pub scaling: bool,
    /// Large entries were matched to the diagonal.
    pub matching: bool,
    /// A tiny pivot was replaced.
    pub perturbation: bool,
    /// The last solve was refined.
    pub refinement: bool,
    /// [Mixed precision](crate::Options::mixed_precision) was given up. Later factorizations stay in double precision.
    pub double_precision: bool,
    /// The last solve's refinement stalled, and FGMRES took over.
    pub fgmres: bool,
    /// The fronts on a GPU had room for delayed pivots, and it sufficed. Later factorizations keep that room while they use it.
    pub delayed_pivots: bool,
    /// The current values were scaled and matched anew. Later factorizations keep the result.
    pub rematching: bool,
    /// The current values were factorized on the CPU with threshold pivoting. The next values start on the usual device
    /// again, in the order that was found. On the left-looking route, which always pivots, it means a stricter threshold, whose pivots are kept.
    pub threshold_pivoting: bool,
    /// QR's rank was in doubt, so the CPU factorized independent columns, or all of them with row pivoting.
    pub column_pivoting: bool,
    /// The factors could not give a [partial result](crate::Solver#partial-results), and were made again in a form that
    /// can. Later factorizations keep that form.
    pub explicit_factors: bool,
}

impl Rungs {
    /// The names of the rungs that ran, as the fields have them.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        let all = [
            (self.scaling, "scaling"),
            (self.matching, "matching"),
            (self.perturbation, "perturbation"),
            (self.refinement, "refinement"),
            (self.double_precision, "double_precision"),
            (self.fgmres, "fgmres"),
            (self.delayed_pivots, "delayed_pivots"),
            (self.rematching, "rematching"),
            (self.threshold_pivoting, "threshold_pivoting"),
            (self.column_pivoting, "column_pivoting"),
            (self.explicit_factors, "explicit_factors"),
        ];
        all.into_iter().filter_map(|(ran, name)| ran.then_some(name))
    }
}
