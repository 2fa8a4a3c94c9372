//! Analysing, refactorizing and solving on one thread, beside SuiteSparse's KLU with its default settings.
//!
//! `cargo bench --features suitesparse --bench klu -- [FILE.mtx ...]` needs Debian's `libsuitesparse-dev`. It times the files
//! named, and the circuits of the folder `SPARSEFRONT_MATRICES` if that is set. Each solver gets the matrix in its own
//! layout, and ours has its default options, so every solve of ours is checked.

mod contenders;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs};

use contenders::{Problem, Result, suitesparse};
use nalgebra_sparse::CsrMatrix;
use sparsefront::{Device, MatrixView, Solver, SparseContext};

/// The solvers take turns for this long at each job, and the least time of each counts.
const TIME_PER_JOB: Duration = Duration::from_millis(200);
const LEAST_TURNS: usize = 5;
/// A turn makes as many calls as KLU needs to fill this time, and at least one.
const TURN: Duration = Duration::from_micros(500);

/// What is timed: the analysis with the first factorization, once and then repeatedly, a refactorization, a solve, and
/// those two in turn, which also shows any recovery that only the first solve with new factors needs.
const JOBS: [&str; 5] = ["first", "first, repeated", "refactor", "solve", "both"];

/// Prints one row, and returns our speed over KLU's in each of the [`JOBS`].
fn compare(context: &SparseContext, path: &Path) -> Result<[f64; JOBS.len()]> {
    let problem = Problem::new(&path.to_string_lossy())?;
    let (mut klu, columns) =
        suitesparse::klu(&problem)?.zip(problem.real.as_ref()).ok_or("the matrix must be real and square")?;
    let (n, rows) = (columns.nrows(), CsrMatrix::from(columns));
    let a = context.upload(MatrixView::csr(n, n, rows.row_offsets(), rows.col_indices(), rows.values()))?;
    let (b, mut x) = (&problem.right_sides::<f64>()[..n], vec![0.0; n]);

    let ours_first = || -> Result<_> {
        let mut solver = Solver::new(context, &a)?;
        solver.factorize()?;
        Ok(solver)
    };
    let start = Instant::now();
    let mut solver = ours_first()?;
    let first = start.elapsed();
    klu.analyse().and_then(|()| klu.factorize())?;
    let mut least = [[f64::INFINITY; 2]; JOBS.len()];
    least[0] = [first, start.elapsed() - first].map(|time| time.as_secs_f64());

    for (job, least) in least.iter_mut().enumerate().skip(1) {
        let (mut calls, mut turns, start) = (1, 0, Instant::now());
        while turns < LEAST_TURNS || start.elapsed() < TIME_PER_JOB {
            for (ours, least) in [true, false].into_iter().zip(&mut *least) {
                let start = Instant::now();
                for _ in 0..calls {
                    match (job, ours) {
                        (1, true) => drop(ours_first()?),
                        (1, false) => klu.reset().and_then(|()| klu.analyse()).and_then(|()| klu.factorize())?,
                        (2, true) => solver.refactor(rows.values())?,
                        (2, false) => klu.refactor()?,
                        (3, true) => solver.solve_into(b, &mut x)?,
                        (3, false) => klu.solve(1)?,
                        (_, true) => solver.refactor(rows.values()).and_then(|()| solver.solve_into(b, &mut x))?,
                        (_, false) => klu.refactor().and_then(|()| klu.solve(1))?,
                    }
                }
                *least = least.min(start.elapsed().as_secs_f64() / calls as f64);
            }
            (calls, turns) = ((TURN.as_secs_f64() / least[1]).ceil() as usize, turns + 1);
        }
    }

    let report = solver.report();
    let cells = least.map(|[ours, klu]| format!("{:.1} | {:.1} | {:.2}", ours * 1e6, klu * 1e6, klu / ours));
    println!(
        "| {} | {} | {} | {} | {} | {} | {:.0e} |",
        problem.name,
        report.route,
        report.factor_entries,
        cells.join(" | "),
        report.pivot_searches,
        report.refinement_steps,
        report.backward_error.unwrap_or(f64::NAN),
    );
    Ok(least.map(|[ours, klu]| klu / ours))
}

fn main() -> Result<()> {
    let mut paths = Vec::new();
    if let Some(folder) = env::var_os("SPARSEFRONT_MATRICES").map(PathBuf::from) {
        let manifest = fs::read_to_string(folder.join("MANIFEST.tsv"))?;
        let circuits = manifest.lines().filter(|line| line.split('\t').any(|cell| cell == "circuit"));
        paths.extend(circuits.filter_map(|line| Some(folder.join(format!("{}.mtx.gz", line.split_once('\t')?.0)))));
    }
    paths.extend(env::args().skip(1).filter(|argument| !argument.starts_with("--")).map(PathBuf::from));
    if paths.is_empty() {
        return Err("name Matrix Market files, or set SPARSEFRONT_MATRICES".into());
    }

    let context = SparseContext::builder().device(Device::Cpu).threads(1).build()?;
    let titles = JOBS.map(|job| format!("{job}, µs | KLU | speed")).join(" | ");
    println!(
        "| matrix | route | entries | {titles} | searches | refinements | error |\n|{}",
        " --- |".repeat(6 + 3 * JOBS.len())
    );
    let mut means = [1.0; JOBS.len()];
    for path in &paths {
        let speeds = compare(&context, path).map_err(|error| format!("{}: {error}", path.display()))?;
        means.iter_mut().zip(speeds).for_each(|(mean, speed)| *mean *= speed.powf(1.0 / paths.len() as f64));
    }
    println!("| geometric mean | | | {} | | | |", means.map(|mean| format!("| | {mean:.2}")).join(" | "));
    Ok(())
}
