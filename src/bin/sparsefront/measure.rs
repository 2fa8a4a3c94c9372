//! The benchmark's method: what is run on one matrix, and what is timed.

use sparsefront::{
    Buffer, Columns, ColumnsMut, Device, Element, Options, Report, Result, Solver, SparseContext, Triplets,
};

use crate::terminal::phase;
use crate::{right_side, timing};

/// The number of right-hand sides in the last timed phase.
const MANY: usize = 32;

pub struct Measurement {
    /// Analyse, factor, refactor, solve, and solve for [`MANY`] columns, in milliseconds.
    pub times: [f64; 5],
    /// The normwise backward error of the single solve.
    pub backward_error: f64,
    /// The report after the last phase.
    pub report: Report,
    pub factor_bytes: u64,
    /// The recovery steps that any timed phase took. The last report alone does not list them all.
    pub rungs: Vec<&'static str>,
}

pub fn measure<T: Element>(context: &SparseContext, triplets: &Triplets<T>, options: Options) -> Result<Measurement> {
    let a = phase("assembling", || context.upload(triplets))?;
    let values = context.buffer(&triplets.values)?;
    let b = right_side::manufactured(&a)?.values;
    let (mut one, mut many) = (Vectors::new(context, &b, a.cols(), 1)?, Vectors::new(context, &b, a.cols(), MANY)?);

    let new_solver = || Solver::with_options(context, &a, options.clone());

    // A throw-away solver compiles the kernels and starts the libraries.
    let device = phase("warming up", || -> Result<Device> {
        let mut solver = new_solver()?;
        solver.refactor(&values)?;
        one.solve(&mut solver)?;
        many.solve(&mut solver)?;
        Ok(solver.report().device)
    })?;
    // Time the chosen GPU in a context that names it, so that choosing the device is not part of the times.
    if context.device() == Device::Auto && device != Device::Cpu {
        return measure(&SparseContext::builder().device(device).build()?, triplets, options);
    }

    let mut solver = new_solver()?;
    let (_, analyse) =
        phase("timing the analysis", || timing::single(|| solver.analyse().and_then(|_| context.synchronize())))?;
    let ((), factor) = phase("timing the factorization", || timing::single(|| solver.factorize()))?;
    let after_factor = solver.report().rungs;
    let refactor = phase("timing refactorizations", || timing::median(|| solver.refactor(&values)))?;
    let solve = phase("timing solves", || timing::median(|| one.solve(&mut solver)))?;
    let after_solve = solver.report().rungs;
    let backward_error = solver.report().normwise_backward_error.unwrap_or(f64::NAN);
    let solve_many = phase("timing solves of many columns", || timing::median(|| many.solve(&mut solver)))?;

    let report = solver.report().clone();
    let factor_bytes = report.factor_entries * size_of::<T>() as u64;
    let mut rungs = Vec::new();
    for name in [after_factor, after_solve, report.rungs].iter().flat_map(|taken| taken.names()) {
        if !rungs.contains(&name) {
            rungs.push(name);
        }
    }
    Ok(Measurement {
        times: [analyse, factor, refactor, solve, solve_many],
        backward_error,
        report,
        factor_bytes,
        rungs,
    })
}

/// Right-hand sides and buffers for their solutions, on the context's device.
struct Vectors<T> {
    b: Buffer<T>,
    x: Buffer<T>,
    rows: usize,
    unknowns: usize,
    cols: usize,
}

impl<T: Element> Vectors<T> {
    fn new(context: &SparseContext, column: &[T], unknowns: usize, cols: usize) -> Result<Self> {
        let (b, x) = (context.buffer(&column.repeat(cols))?, context.zeros(unknowns * cols));
        Ok(Self { b, x, rows: column.len(), unknowns, cols })
    }

    fn solve(&mut self, solver: &mut Solver<T>) -> Result<()> {
        let Self { rows, unknowns, cols, .. } = *self;
        solver.solve_into(Columns::new(&self.b, rows, cols), ColumnsMut::new(&mut self.x, unknowns, cols))
    }
}
