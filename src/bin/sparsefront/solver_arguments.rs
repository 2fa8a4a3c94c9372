//! The options of the commands that run a solver.

use clap::{Args, ValueEnum};
use sparsefront::{
    ContextBuilder, Device, Element, Engine, MemoryManager, Method, Options, Recovery, Route, SparseContext, Triplets,
};

use super::terminal;

/// The precision of the factors. Answers meet the same tolerance in each.
#[derive(Clone, Copy, ValueEnum)]
enum Precision {
    Auto,
    Double,
    Mixed,
}

#[derive(Args)]
pub struct SolverArguments {
    /// The factorization: auto, cholesky, ldl, lu or qr
    #[arg(long, default_value_t)]
    pub method: Method,
    /// How to eliminate: auto, fronts, left-looking (LU on the CPU, for circuits) or simplicial (with --quasi-definite)
    #[arg(long, default_value_t)]
    route: Route,
    /// The factors' precision: double, mixed (single, with answers refined to double), or auto (for bench, mixed on a GPU that is slow in double)
    #[arg(long, value_enum, default_value_t = Precision::Auto, hide_possible_values = true)]
    precision: Precision,
    /// Where to run: auto, cpu, cuda or cuda:N
    #[arg(long, default_value_t)]
    device: Device,
    /// Divide the factors among these GPUs, such as 0,1,2,3. Under mpirun, a machine's ranks take them in turn
    #[arg(long, value_name = "N,N", value_delimiter = ',', conflicts_with = "device")]
    gpus: Vec<usize>,
    /// Use at most this much of each GPU's memory, such as 8GiB or 500MB, and keep what does not fit in the host's. Under mpirun it is each rank's limit
    #[arg(long, value_name = "SIZE", value_parser = |text: &str| parse_size::parse_size(text.trim()))]
    memory_limit: Option<u64>,
    /// Keep no part of a GPU's factorization in the host's memory
    #[arg(long)]
    in_core: bool,
    /// Whose factorization: native, or cusolver (NVIDIA's deprecated sparse Cholesky and QR)
    #[arg(long, default_value_t)]
    pub engine: Engine,
    /// Spend on ordering and on starting CUDA only what N factorizations repay [default: many for bench, otherwise 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    factorizations: Option<u64>,
    /// The largest backward error of an answer, or of the probe behind an inverse if that is over 4e-10 [default: 1e-12]
    #[arg(long, value_name = "ERROR", allow_negative_numbers = true)]
    tolerance: Option<f64>,
    /// For QR, count singular values up to TOL times the largest column's norm (row's, if wide) as zero
    #[arg(long, value_name = "TOL", allow_negative_numbers = true)]
    rank_tolerance: Option<f64>,
    /// Refuse a matrix that the GPU's pivoting cannot handle, instead of finishing on the CPU
    #[arg(long)]
    stay_on_gpu: bool,
    /// Solve a singular system if it is consistent, and report the rank
    #[arg(long)]
    pub allow_singular: bool,
    /// Where there are many solutions, give the one of least norm
    #[arg(long)]
    pub least_norm: bool,
    /// Expect each pivot to have the sign of its diagonal entry, and search for none
    #[arg(long)]
    quasi_definite: bool,
    /// The size of a pivot that replaces one of the wrong sign, or a tiny one
    #[arg(
        long,
        value_name = "SIZE",
        default_value = "1e-8",
        requires = "quasi_definite",
        allow_negative_numbers = true
    )]
    regularization: f64,
    /// Give the best answer with a warning instead of a refusal, and end recovery at LIMIT: refinement, fgmres or full
    #[arg(long, value_name = "LIMIT", num_args = 0..=1, require_equals = true, default_missing_value = "full")]
    best_effort: Option<Recovery>,
}

impl SolverArguments {
    pub fn context(&self) -> sparsefront::Result<SparseContext> {
        let builder = SparseContext::builder().device(self.device);
        self.open(if self.gpus.is_empty() { builder } else { builder.gpus(&self.gpus) })
    }

    /// The context of the rank that has this number among those of its machine. They take the machine's GPUs in turn.
    #[cfg(feature = "mpi")]
    pub fn context_of_rank(&self, local_rank: usize, threads: usize) -> sparsefront::Result<SparseContext> {
        let mut gpus: Vec<_> = self.gpus.iter().map(|&ordinal| Device::Cuda(ordinal)).collect();
        if gpus.is_empty() && self.device == Device::Auto && SparseContext::new()?.device() == Device::Auto {
            let usable = sparsefront::runtime::devices().into_iter().filter(|status| status.obstacle.is_none());
            gpus.extend(usable.map(|status| status.device).filter(|&device| device != Device::Cpu));
        }
        let device = gpus.get(local_rank % gpus.len().max(1)).copied().unwrap_or(self.device);
        self.open(SparseContext::builder().device(device).threads(threads))
    }

    /// Makes a context, and puts the memory limit on every GPU that it may use.
    fn open(&self, builder: ContextBuilder) -> sparsefront::Result<SparseContext> {
        terminal::phase("opening the device", || {
            let context = builder.build()?;
            if self.memory_limit.is_some() && context.device() != Device::Cpu {
                let gpus = sparsefront::gpus().unwrap_or_default();
                gpus.iter().for_each(|gpu| MemoryManager::of_gpu(gpu.ordinal).set_limit(self.memory_limit));
            }
            Ok(context)
        })
    }

    /// The options for a solver of this matrix. `factorizations` is the command's default for that flag.
    pub fn options<T: Element>(&self, a: &Triplets<T>, factorizations: u64) -> Options {
        self.options_with(&self.signs(a), factorizations)
    }

    /// The signs that the pivots are expected to have. It is empty unless the matrix is said to be quasi-definite.
    pub fn signs<T: Element>(&self, a: &Triplets<T>) -> Vec<i8> {
        if self.quasi_definite { diagonal_signs(a) } else { Vec::new() }
    }

    /// As [`Self::options`], for a matrix with these [`signs`](Self::signs).
    pub fn options_with(&self, signs: &[i8], factorizations: u64) -> Options {
        let options =
            Options::new().method(self.method).route(self.route).engine(self.engine).out_of_core(!self.in_core);
        let options =
            options.stay_on_gpu(self.stay_on_gpu).allow_singular(self.allow_singular).least_norm(self.least_norm);
        let options = options.expected_factorizations(self.factorizations.unwrap_or(factorizations));
        let options = self.rank_tolerance.into_iter().fold(options, Options::rank_tolerance);
        let options = self.tolerance.into_iter().fold(options, Options::tolerance);
        let options = self.best_effort.into_iter().fold(options, Options::best_effort);
        let options = match self.precision {
            Precision::Auto => options,
            Precision::Double => options.mixed_precision(false),
            Precision::Mixed => options.mixed_precision(true),
        };
        if self.quasi_definite { options.quasi_definite(signs, self.regularization) } else { options }
    }

    /// The options for one solve whose condition is then estimated. That takes factors in double precision, so single
    /// ones could only add to the time.
    pub fn options_for_diagnosis<T: Element>(&self, a: &Triplets<T>) -> Options {
        self.options(a, 1).mixed_precision(matches!(self.precision, Precision::Mixed))
    }
}

/// The signs of the diagonal. A zero is a constraint's, and so gets the sign that is rarer among the other entries.
fn diagonal_signs<T: Element>(a: &Triplets<T>) -> Vec<i8> {
    let mut diagonal = vec![0.0; a.rows];
    a.iter().filter(|(row, col, _)| row == col).for_each(|(row, _, value)| diagonal[row] += value.to_complex().re);
    let sign = |&entry: &f64| i8::from(entry > 0.0) - i8::from(entry < 0.0);
    let mostly_negative = diagonal.iter().map(|entry| i64::from(sign(entry))).sum::<i64>() < 0;
    diagonal
        .iter()
        .map(sign)
        .map(|sign| {
            if sign != 0 {
                sign
            } else if mostly_negative {
                1
            } else {
                -1
            }
        })
        .collect()
}
