//! What a progress callback costs, and the longest time between two of its calls.
//!
//! `cargo bench --bench progress -- DEVICE MODEL...`, as in `cuda:0 poisson3d-100 convection-60`.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use sparsefront::{Columns, Options, Phase, Result, Solver, SparseContext, Triplets, model};

const COLUMNS: usize = 64;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|argument| !argument.starts_with('-'));
    let device = arguments.next().as_deref().unwrap_or("auto").parse()?;
    let context = SparseContext::builder().device(device).build()?;
    for name in arguments {
        let a = model::generate(&name)?.into_triplets::<f64>()?;
        let calls = Arc::new(Mutex::new(Vec::new()));
        let log = calls.clone();
        let with_callback = Options::new().progress(move |progress| {
            log.lock().unwrap().push((progress.phase, Instant::now()));
            ControlFlow::Continue(())
        });
        let (plain, with_callback) = (run(&context, &a, Options::new())?, run(&context, &a, with_callback)?);
        println!("{name} on {device}: refactorizing takes {plain:.1?}, and {with_callback:.1?} with a callback");
        let calls = calls.lock().unwrap();
        for phase in [Phase::Matching, Phase::Ordering, Phase::Planning, Phase::Factorizing, Phase::Solving] {
            let waits = calls.windows(2).filter(|pair| pair[0].0 == phase).map(|pair| pair[1].1 - pair[0].1);
            waits.max().iter().for_each(|wait| println!("    the longest wait after a turn in {phase}: {wait:.0?}"));
        }
    }
    Ok(())
}

/// Goes through all phases, and gives the time of a refactorization.
fn run(context: &SparseContext, a: &Triplets<f64>, options: Options) -> Result<Duration> {
    let (mut solver, b) = (Solver::with_options(context, &context.upload(a)?, options)?, vec![1.0; a.rows * COLUMNS]);
    solver.factorize()?;
    solver.refactor(&a.values)?;
    solver.solve(Columns::new(&b, a.rows, COLUMNS))?;
    Ok(solver.report().factorize_time)
}
