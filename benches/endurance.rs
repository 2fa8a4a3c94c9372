//! Shows that memory stays flat over long use, and that a factor of more than 2³¹ entries is solved right.
//!
//! ```text
//! cargo bench --bench endurance -- [DEVICE] [rounds[=100000]] [lives[=1000]] [large[=150]]
//! ```
//!
//! `rounds` refactorizes and solves, `lives` makes and drops a context with all that is in it, and `large` solves
//! poisson3d of that size. The default is all three, on `cuda:0`.

use std::{env, fs, process::ExitCode, sync::Arc, time::Instant};

use sparsefront::cudarc::driver::CudaContext;
use sparsefront::{BatchSolver, Columns, Device, MemoryManager, Method, Options, Route, Solver, SparseContext};
use sparsefront::{Triplets, model};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
type Part = fn(&MemoryMeter, usize) -> Result;

const PARTS: [(&str, usize, Part); 3] = [("rounds", 100_000, rounds), ("lives", 1000, lives), ("large", 150, large)];

const METHODS: [Method; 4] = [Method::Cholesky, Method::Ldl, Method::Lu, Method::Qr];

/// How often a part reads the memory. The first reading comes after the warm-up, and is the baseline for the others.
const READINGS: usize = 10;

/// The growth that each figure may show. The driver hands out blocks of 2 MiB, and the host's allocator keeps some of
/// what is freed. The manager counts every byte.
const SLACK: [(&str, i64); 3] = [("the driver's", 2 << 20), ("the manager's", 0), ("the resident", 8 << 20)];

/// These matrices have condition numbers under 10⁴.
const MOST_FORWARD_ERROR: f64 = 1e-9;

struct MemoryMeter {
    device: Device,
    /// This keeps the primary context alive. Destroying it would free, and so hide, whatever had leaked in it.
    cuda: Option<(Arc<CudaContext>, MemoryManager)>,
}

impl MemoryMeter {
    fn new(device: Device) -> Result<Self> {
        // Building our context first gives an error that says what is missing, where cudarc would panic.
        let context = SparseContext::builder().device(device).build()?;
        let cuda = match context.device() {
            Device::Cuda(ordinal) => Some((CudaContext::new(ordinal)?, MemoryManager::of_gpu(ordinal))),
            Device::Cpu => None,
            _ => return Err("name a device: cpu, cuda or cuda:N".into()),
        };
        Ok(Self { device, cuda })
    }

    fn context(&self) -> Result<SparseContext> {
        Ok(SparseContext::builder().device(self.device).build()?)
    }

    /// The device's free bytes, the bytes that the memory manager counts as used, and the process's resident bytes.
    fn read(&self) -> Result<[i64; 3]> {
        let status = fs::read_to_string("/proc/self/status")?;
        let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB"));
        let resident = resident.ok_or("the system does not give the resident memory")?.parse::<i64>()? * 1024;
        let Some((cuda, manager)) = &self.cuda else { return Ok([0, 0, resident]) };
        Ok([cuda.mem_get_info()?.0 as i64, manager.used() as i64, resident])
    }

    /// Runs `count` steps, and fails if the memory grows after the first tenth of them.
    fn stays_flat(&self, count: usize, mut step: impl FnMut(usize) -> Result) -> Result {
        println!("{:>8} {:>8} {:>16} {:>16} {:>16}", "steps", "seconds", "device free", "manager", "resident");
        let (start, mut first, mut growth) = (Instant::now(), None, [0; 3]);
        for reading in 0..READINGS {
            let steps = reading * count / READINGS..(reading + 1) * count / READINGS;
            steps.clone().try_for_each(&mut step)?;
            let ([free, managed, resident], seconds) = (self.read()?, start.elapsed().as_secs_f64());
            println!("{:>8} {seconds:>8.1} {free:>16} {managed:>16} {resident:>16}", steps.end);
            let used = [-free, managed, resident];
            let first = *first.get_or_insert(used);
            growth = [0, 1, 2].map(|k| used[k] - first[k]);
        }
        match SLACK.iter().zip(growth).find(|&(&(_, slack), growth)| growth > slack) {
            Some(((whose, _), growth)) => Err(format!("{whose} memory grew by {growth} bytes").into()),
            None => Ok(()),
        }
    }
}

/// A symmetric matrix, stored as a triangle, with a known solution.
struct System {
    a: Triplets<f64>,
    x: Vec<f64>,
    b: Vec<f64>,
}

impl System {
    fn new(a: Triplets<f64>) -> Self {
        let (x, mut b): (Vec<_>, _) = ((0..a.cols).map(|k| (k as f64).sin() + 2.0).collect(), vec![0.0; a.rows]);
        for (row, col, value) in a.iter() {
            b[row] += value * x[col];
            b[col] += if row == col { 0.0 } else { value * x[row] };
        }
        Self { a, x, b }
    }

    /// Returns the largest relative error in a solution of (factor A) x = b, and fails if it is too large.
    fn check(&self, x: &[f64], factor: f64) -> Result<f64> {
        let errors = x.iter().zip(&self.x).map(|(found, known)| (found * factor / known - 1.0).abs());
        let error = errors.max_by(f64::total_cmp).unwrap_or(f64::NAN);
        if error <= MOST_FORWARD_ERROR { Ok(error) } else { Err(format!("x is wrong by {error:.1e}").into()) }
    }
}

fn options(method: Method) -> Options {
    Options::new().method(method).route(if method == Method::Lu { Route::Fronts } else { Route::Auto })
}

/// The methods take turns, each with new values every time.
fn rounds(meter: &MemoryMeter, count: usize) -> Result {
    let (system, context) = (System::new(model::poisson2d(10)?), meter.context()?);
    let a = context.upload(&system.a)?;
    let solvers = METHODS.map(|method| Solver::with_options(&context, &a, options(method)));
    let mut solvers = solvers.into_iter().collect::<sparsefront::Result<Vec<_>>>()?;
    let (mut values, mut x) = (system.a.values.clone(), system.x.clone());
    meter.stays_flat(count, |round| {
        let (solver, factor) = (&mut solvers[round % METHODS.len()], 1.0 + round as f64 / count as f64);
        values.iter_mut().zip(&system.a.values).for_each(|(value, first)| *value = factor * first);
        solver.refactor(&values)?;
        solver.solve_into(&system.b, &mut x)?;
        system.check(&x, factor).map(drop)
    })
}

/// Each step makes and drops a context with one solver in it. The methods and a batch take turns.
fn lives(meter: &MemoryMeter, count: usize) -> Result {
    const INSTANCES: usize = 4;
    let system = System::new(model::poisson2d(10)?);
    let (values, b) = (system.a.values.repeat(INSTANCES), system.b.repeat(INSTANCES));
    meter.stays_flat(count, |life| {
        let context = meter.context()?;
        let a = context.upload(&system.a)?;
        let x = match METHODS.get(life % (METHODS.len() + 1)) {
            Some(&method) => Solver::with_options(&context, &a, options(method))?.solve(&system.b)?,
            None => {
                let mut batch = BatchSolver::new(&context, &a)?;
                batch.refactor(Columns::new(&values, system.a.values.len(), INSTANCES))?;
                batch.solve(Columns::new(&b, system.b.len(), INSTANCES))?
            }
        };
        x.chunks(system.x.len()).try_for_each(|x| system.check(x, 1.0).map(drop))
    })
}

/// One right-hand side and then several, which have kernels of their own.
fn large(meter: &MemoryMeter, side: usize) -> Result {
    let (system, context) = (System::new(model::poisson3d(side)?), meter.context()?);
    let mut solver = Solver::new(&context, &context.upload(&system.a)?)?;
    for cols in [1, 8] {
        let x = solver.solve(Columns::new(&system.b.repeat(cols), system.b.len(), cols))?;
        let report = solver.report();
        if cols == 1 {
            let entries = report.factor_entries;
            println!("{} unknowns, {} on {}", system.b.len(), report.method, report.device);
            println!("{entries} entries in the factor, or {:.2} × 2³¹", entries as f64 / 2_f64.powi(31));
            println!("{} bytes held", report.memory_bytes);
            println!("analysis {:.2?}, factorization {:.2?}", report.analyse_time, report.factorize_time);
        }
        let error = x.chunks(system.x.len()).try_fold(0.0, |most, x| system.check(x, 1.0).map(|e| e.max(most)))?;
        let (backward, steps) = (report.backward_error.unwrap_or(f64::NAN), report.refinement_steps);
        println!(
            "{cols} of x in {:.2?}: error {error:.1e}, backward error {backward:.1e}, {steps} refinement steps",
            report.solve_time
        );
    }
    Ok(())
}

fn run() -> Result {
    let (mut device, mut chosen) = (Device::Cuda(0), Vec::new());
    // Cargo adds `--bench`.
    for argument in env::args().skip(1).filter(|argument| argument != "--bench") {
        let (name, size) = argument.split_once('=').map_or((&*argument, None), |(name, size)| (name, Some(size)));
        match PARTS.iter().find(|part| part.0 == name) {
            Some(&(name, usual, part)) => chosen.push((name, size.map_or(Ok(usual), str::parse)?, part)),
            None => device = argument.parse().map_err(|_| format!("{argument} is neither a part nor a device"))?,
        }
    }
    let meter = MemoryMeter::new(device)?;
    for &(name, size, part) in if chosen.is_empty() { &PARTS[..] } else { &chosen } {
        println!("\n{name}={size} on {device}");
        part(&meter, size)?;
    }
    Ok(())
}

fn main() -> ExitCode {
    run().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
