//! Compares mixed precision with double: `cargo run --release --example precision [DEVICE] [MODEL...]`.
//!
//! It prints the table in docs/guide/finite-elements.md. Each time is the median of seven calls, after one that warms
//! up. The values and vectors are in buffers, so the times include no transfers.

use std::time::Instant;

use sparsefront::market::Matrix;
use sparsefront::{Element, Options, Result, Solver, SparseContext, Triplets, model};

const MODELS: [&str; 5] = ["poisson2d-700", "poisson3d-64", "elasticity-30", "convection-48", "helmholtz-48"];

fn median_ms(mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    call()?;
    let timed = (0..7).map(|_| Instant::now()).map(|start| call().map(|()| start.elapsed().as_secs_f64() * 1e3));
    let mut times = timed.collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[3])
}

/// Prints two rows for one matrix: with factors in double precision, and with factors in single precision.
fn compare<T: Element>(context: &SparseContext, name: &str, entries: &Triplets<T>) -> Result<()> {
    let (a, values) = (context.upload(entries)?, context.buffer(&entries.values)?);
    let known: Vec<T> = (0..a.rows()).map(|k| T::from_complex((2.0 + (k as f64).sin()).into())).collect();
    let (b, mut x) = (context.buffer(&a.multiply(&known)?)?, context.zeros(a.rows()));
    let analysis = Solver::new(context, &a)?.analyse()?;
    for mixed in [false, true] {
        let mut solver = Solver::with_options(context, &a, Options::new().analysis(&analysis).mixed_precision(mixed))?;
        let (refactor, solve) = (median_ms(|| solver.refactor(&values))?, median_ms(|| solver.solve_into(&b, &mut x))?);
        let report = solver.report();
        println!(
            "| {name}, {} | {} | {:.0} | {refactor:.1} | {solve:.2} | {} | {:.0e} |",
            report.method,
            ["double", "mixed, given up", "mixed"][usize::from(mixed) + usize::from(report.mixed_precision)],
            report.memory_bytes as f64 / 1e6,
            report.refinement_steps,
            report.backward_error.unwrap_or(f64::NAN),
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let context = SparseContext::builder().device(arguments.next().as_deref().unwrap_or("cuda").parse()?).build()?;
    let named: Vec<String> = arguments.collect();
    println!("| matrix on {} | precision | MB | refactor, ms | solve, ms | steps | backward error |", context.device());
    println!("| --- | --- | ---: | ---: | ---: | ---: | ---: |");
    for name in if named.is_empty() { MODELS.map(String::from).to_vec() } else { named } {
        match model::generate(&name)? {
            Matrix::Real(entries) => compare(&context, &name, &entries)?,
            Matrix::Complex(entries) => compare(&context, &name, &entries)?,
        }
    }
    Ok(())
}
