//! Our solver and others behind one interface, for the benchmarks to time.

#![allow(dead_code, reason = "each benchmark uses a part")]

mod ours;
mod problem;
mod rust;
#[cfg(feature = "suitesparse")]
pub mod suitesparse;

use ours::Memory;
pub use problem::{Class, Problem};
use sparsefront::{Complex64, Device, Engine, gpus};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The number of right-hand sides in the last phase.
pub const MANY: usize = 32;

/// A solver with its problem. The methods must first be called in the order listed, and each returns when its work is
/// done.
pub trait Contender {
    /// Forgets the analysis and the factors.
    fn reset(&mut self) -> Result;

    fn analyse(&mut self) -> Result;

    fn factorize(&mut self) -> Result;

    /// A solver without a call for this factorizes anew on the same analysis.
    fn refactor(&mut self) -> Result {
        self.factorize()
    }

    /// Solves for one copy of the problem's b, or for [`MANY`].
    fn solve(&mut self, cols: usize) -> Result;

    /// The solution for one copy of b.
    fn solution(&self) -> Result<Vec<Complex64>>;

    fn factor_size(&mut self) -> Result<Option<FactorSize>> {
        Ok(None)
    }
}

/// The size of a factorization.
pub struct FactorSize {
    pub entries: u64,
    pub flops: f64,
    pub factor_bytes: u64,
    /// What a solve must read of the factors.
    pub solve_bytes: u64,
    pub memory_bytes: u64,
    /// What a refactorization is given.
    pub value_bytes: u64,
}

/// A contender set up for a problem, or `None` if it has no method for that class of problem.
pub type Made<'a> = Result<Option<Box<dyn Contender + 'a>>>;

/// A solver that can be benchmarked, and the function that sets it up for a problem.
pub struct Entrant {
    pub name: &'static str,
    pub on_gpu: bool,
    /// A rough estimate of its speed, in the flops that our analysis counts. It serves to skip problems that would take
    /// too long.
    pub flops_per_second: f64,
    pub make: fn(&Problem) -> Made<'_>,
}

/// The solvers that can run on this machine. Those whose names end in `-host` or `-pinned` take the values, b and x in
/// host memory.
pub fn entrants() -> Vec<Entrant> {
    let gpu = |name, flops_per_second, make| Entrant { name, on_gpu: true, flops_per_second, make };
    let cpu = |name, flops_per_second, make| Entrant { name, on_gpu: false, flops_per_second, make };
    let mut all = vec![
        gpu("sparsefront", 1e13, |problem| ours::make(problem, Device::Cuda(0), Engine::Native, Memory::Device)),
        gpu("sparsefront-host", 1e13, |problem| ours::make(problem, Device::Cuda(0), Engine::Native, Memory::Host)),
        gpu("sparsefront-pinned", 1e13, |problem| ours::make(problem, Device::Cuda(0), Engine::Native, Memory::Pinned)),
        gpu("sparsefront-auto-host", 1e13, |problem| ours::make(problem, Device::Auto, Engine::Native, Memory::Host)),
        gpu("sparsefront-cusolver", 1e10, |problem| {
            ours::make(problem, Device::Cuda(0), Engine::Cusolver, Memory::Device)
        }),
        cpu("sparsefront-cpu", 2e11, |problem| ours::make(problem, Device::Cpu, Engine::Native, Memory::Host)),
        cpu("faer", 2e10, rust::faer),
        cpu("nalgebra-sparse", 1e9, rust::nalgebra),
    ];
    #[cfg(feature = "suitesparse")]
    all.extend([
        cpu("klu", 5e8, suitesparse::klu),
        cpu("cholmod", 2e10, suitesparse::cholmod),
        cpu("umfpack", 1e10, suitesparse::umfpack),
    ]);
    let has_gpu = gpus().is_ok_and(|all| !all.is_empty());
    all.retain(|entrant| has_gpu || !entrant.on_gpu);
    all
}

fn widened(x: &[f64]) -> Result<Vec<Complex64>> {
    Ok(x.iter().map(Complex64::from).collect())
}
