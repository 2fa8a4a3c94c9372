//! When the automatic device starts CUDA.
//!
//! Starting takes longer than most small jobs do on the CPU. So work begins there, and the context adds up the time that a
//! GPU would have saved. Once that would have paid for the start, the work moves. All these times are predicted from the
//! plan and none is measured, so a program moves at the same call in every run.

use crate::device::SparseContext;
use crate::solver::Options;

/// The seconds that it takes to start CUDA and load the cached kernels, on an H100 machine.
const START: f64 = 0.4;

/// What a solver that is waiting on the CPU loses against a GPU. It is zero for one that is not waiting.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Loss {
    /// For a refactorization and a solve together.
    pub seconds: f64,
}

impl Loss {
    /// The shares of that time for a factorization, for the first column of a solve, and for each further one. They are
    /// typical of small meshes.
    const SHARES: [f64; 3] = [0.75, 0.25, 0.1];

    pub fn is_waiting(self) -> bool {
        self.seconds > 0.0
    }

    pub fn count_factorization(self, context: &SparseContext) {
        context.add_lost_seconds(Self::SHARES[0] * self.seconds);
    }

    pub fn count_solve(self, context: &SparseContext, columns: usize) {
        context.add_lost_seconds((Self::SHARES[1] + Self::SHARES[2] * columns.saturating_sub(1) as f64) * self.seconds);
    }

    /// Whether a new solver had better start CUDA, given the losses so far and those of the factorizations to come.
    pub fn repays_start(self, context: &SparseContext, options: &Options) -> bool {
        context.has_tried_gpu()
            || context.lost_seconds() + options.factorizations.unwrap_or(1) as f64 * self.seconds >= START
    }

    /// Whether a waiting solver is to move now. That starts CUDA, and ends the wait even if there is no GPU.
    pub fn ends_wait(&mut self, context: &SparseContext) -> bool {
        let due = self.is_waiting() && (context.has_tried_gpu() || context.lost_seconds() >= START);
        if due {
            *self = Self::default();
        }
        due && context.gpu().is_some()
    }
}

/// Makes the start due at once if the caller's data is on a GPU, since CUDA is then running already.
pub fn follow_data(context: &SparseContext, is_on_gpu: bool) {
    context.add_lost_seconds(if is_on_gpu { START } else { 0.0 });
}
