//! The benchmark's method: what is run on one matrix, and what is timed.

use clap::ValueEnum;
use sparsefront::{
    Buffer, Columns, ColumnsMut, Device, Element, Engine, MemoryManager, Options, Report, Result, Solver,
    SparseContext, Triplets,
};

use super::terminal::phase;
use super::{outcome, right_side, timing};

/// The number of right-hand sides in the last timed phase.
const MANY: usize = 32;

/// One row of the benchmark's table, for a single matrix or for a batch.
pub struct Measurement {
    /// Analyse, factor, refactor, solve, and solve for [`MANY`] columns, in milliseconds. A batch has NaN for the last.
    pub times: [f64; 5],
    /// The normwise backward error of the single solve, or of a batch's worst instance.
    pub backward_error: f64,
    pub factor_entries: u64,
    pub device: Device,
    pub engine: Engine,
    /// What to say about the run on standard error, line by line.
    pub notes: Vec<String>,
}

/// The kind of host memory that holds the values, b and x.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum HostMemory {
    Pageable,
    Pinned,
}

/// The values, a b or an x. A solver gets the whole buffer, or for host memory only a slice of it.
struct Array<T> {
    buffer: Buffer<T>,
    is_on_host: bool,
}

impl<T: Element> Array<T> {
    fn new(context: &SparseContext, values: &[T], host: Option<HostMemory>) -> Result<Self> {
        let mut buffer = context.buffer(values)?;
        match (host, context.device()) {
            (Some(HostMemory::Pinned), _) => buffer.pin()?,
            // It takes its memory now, before factors that are out of core take all that is free.
            (None, Device::Cuda(_)) => buffer.device_address().map(drop)?,
            _ => {}
        }
        Ok(Self { buffer, is_on_host: host.is_some() })
    }

    fn input(&self) -> Result<Columns<'_, T>> {
        Ok(if self.is_on_host { self.buffer.as_slice()?.into() } else { (&self.buffer).into() })
    }

    fn output(&mut self) -> Result<ColumnsMut<'_, T>> {
        Ok(if self.is_on_host { self.buffer.as_mut_slice()?.into() } else { (&mut self.buffer).into() })
    }
}

/// Times one matrix. The values, b and x are on the context's device, unless `host` names memory for them.
pub fn measure<T: Element>(
    context: &SparseContext,
    triplets: &Triplets<T>,
    options: Options,
    host: Option<HostMemory>,
) -> Result<Measurement> {
    let a = phase("assembling", || context.upload(triplets))?;
    let buffers = triplets.values.len() + (1 + MANY) * (a.rows() + a.cols());
    let _beyond = BeyondLimit::new(context, (buffers * size_of::<T>()) as u64);
    let values = Array::new(context, &triplets.values, host)?;
    let b = right_side::manufactured(&a)?.values;
    let (mut one, mut many) =
        (solving(context, &b, [a.cols(), 1], host)?, solving(context, &b, [a.cols(), MANY], host)?);

    let new_solver = || Solver::with_options(context, &a, options.clone());

    // A throw-away solver compiles the kernels and starts the libraries.
    let device = phase("warming up", || -> Result<Device> {
        let mut solver = new_solver()?;
        solver.refactor(values.input()?)?;
        one(&mut solver)?;
        many(&mut solver)?;
        Ok(solver.report().device)
    })?;
    // Time the chosen GPU in a context that names it, so that choosing the device is not part of the times.
    if context.device() == Device::Auto && device != Device::Cpu {
        drop((values, one, many, a));
        return measure(&SparseContext::builder().device(device).build()?, triplets, options, host);
    }

    let mut solver = new_solver()?;
    let analyse =
        phase("timing the analysis", || timing::single(|| solver.analyse().and_then(|_| context.synchronize())))?;
    let factor = phase("timing the factorization", || timing::single(|| solver.factorize()))?;
    let after_factor = solver.report().rungs;
    let refactor = phase("timing refactorizations", || timing::median(|| solver.refactor(values.input()?)))?;
    let solve = phase("timing solves", || timing::median(|| one(&mut solver)))?;
    let Report { rungs: after_solve, mixed_precision: is_mixed, refinement_steps, .. } = *solver.report();
    let backward_error = solver.report().normwise_backward_error.unwrap_or(f64::NAN);
    // The first solve after a refactorization also tests factors in single precision, which neither median shows.
    let pair = || timing::median(|| solver.refactor(values.input()?).and_then(|()| one(&mut solver)));
    let pair = is_mixed.then(|| phase("timing refactorizations with a solve", pair)).transpose()?;
    let solve_many = phase("timing solves of many columns", || timing::median(|| many(&mut solver)))?;

    let Report { device, engine, factor_entries, memory_bytes, rungs: after_many, .. } = *solver.report();
    let ratio = match factor_entries * size_of::<T>() as u64 {
        0 => String::new(),
        factor_bytes => format!(", {:.2} times the factor's size", memory_bytes as f64 / factor_bytes as f64),
    };
    let mut notes = vec![format!("device {device}, memory_bytes {memory_bytes}{ratio}")];
    notes.extend(outcome::division(solver.report()).map(|(label, text)| format!("{label}: {text}")));
    notes.extend(pair.map(|time| {
        format!("mixed precision, {refinement_steps} steps of refinement, {time:.4} ms for a refactorization and its first solve")
    }));
    if host.is_some() {
        notes.push(format!("the values are {} bytes", size_of_val(&triplets.values[..])));
    }
    // The last report alone does not list every recovery step that a timed phase took.
    let mut rungs = Vec::new();
    for name in [after_factor, after_solve, after_many].iter().flat_map(|taken| taken.names()) {
        if !rungs.contains(&name) {
            rungs.push(name);
        }
    }
    if !rungs.is_empty() {
        notes.push(format!("rungs {}", rungs.join(", ")));
    }
    if solver.report().best_effort {
        notes.push("the answer is a best effort".into());
    }
    if context.device() != Device::Cpu && rungs.iter().any(|rung| rung.ends_with("_pivoting")) {
        notes.push("pivoting ran on the CPU, so these are not a GPU's times".into());
    }
    let times = [analyse, factor, refactor, solve, solve_many];
    Ok(Measurement { times, backward_error, factor_entries, device, engine, notes })
}

/// While this lives, the memory limit is higher by the bytes of the benchmark's own values, b and x.
struct BeyondLimit(Option<(MemoryManager, u64)>);

impl BeyondLimit {
    fn new(context: &SparseContext, bytes: u64) -> Self {
        let manager =
            if let Device::Cuda(ordinal) = context.device() { Some(MemoryManager::of_gpu(ordinal)) } else { None };
        let limited = manager.and_then(|manager| Some((manager, manager.limit()?)));
        limited.iter().for_each(|(manager, limit)| manager.set_limit(Some(limit.saturating_add(bytes))));
        Self(limited)
    }
}

impl Drop for BeyondLimit {
    fn drop(&mut self) {
        self.0.iter().for_each(|&(manager, limit)| manager.set_limit(Some(limit)));
    }
}

/// A call that solves for `cols` copies of a right-hand side.
fn solving<T: Element>(
    context: &SparseContext,
    column: &[T],
    [unknowns, cols]: [usize; 2],
    host: Option<HostMemory>,
) -> Result<impl FnMut(&mut Solver<T>) -> Result<()>> {
    let (b, rows) = (Array::new(context, &column.repeat(cols), host)?, column.len());
    let mut x = Array::new(context, &vec![T::default(); unknowns * cols], host)?;
    Ok(move |solver: &mut Solver<T>| {
        solver.solve_into(Columns::new(b.input()?, rows, cols), ColumnsMut::new(x.output()?, unknowns, cols))
    })
}
