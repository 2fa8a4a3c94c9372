//! Refactorizing and solving on one thread, beside SuiteSparse's KLU with its default settings.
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

/// The solvers take turns for this long on each matrix, and the least time of each counts.
const TIME_PER_MATRIX: Duration = Duration::from_millis(600);
const LEAST_TURNS: usize = 5;
/// A turn makes as many calls as KLU needs to fill this time, and at least one.
const TURN: Duration = Duration::from_micros(500);

/// Prints one row, and returns our times over KLU's for refactorizing, and for that with a solve.
fn compare(context: &SparseContext, path: &Path) -> Result<[f64; 2]> {
    let problem = Problem::new(&path.to_string_lossy())?;
    let (mut klu, columns) =
        suitesparse::klu(&problem)?.zip(problem.real.as_ref()).ok_or("the matrix must be real and square")?;
    let (n, rows) = (columns.nrows(), CsrMatrix::from(columns));
    let a = context.upload(MatrixView::csr(n, n, rows.row_offsets(), rows.col_indices(), rows.values()))?;
    let (b, mut x) = (&problem.right_sides::<f64>()[..n], vec![0.0; n]);

    let start = Instant::now();
    let mut solver = Solver::new(context, &a)?;
    solver.factorize()?;
    let first = start.elapsed();
    klu.analyse().and_then(|()| klu.factorize())?;
    let klu_first = start.elapsed() - first;

    let (mut least, mut calls, mut turns, start) = ([f64::INFINITY; 4], 1, 0, Instant::now());
    while turns < LEAST_TURNS || start.elapsed() < TIME_PER_MATRIX {
        for (job, least) in least.iter_mut().enumerate() {
            let (ours, solves, start) = (job % 2 == 0, job >= 2, Instant::now());
            for _ in 0..calls {
                if ours {
                    solver.refactor(rows.values())?
                } else {
                    klu.refactor()?
                }
                if solves {
                    if ours { solver.solve_into(b, &mut x)? } else { klu.solve(1)? }
                }
            }
            *least = least.min(start.elapsed().as_secs_f64() / calls as f64);
        }
        (calls, turns) = ((TURN.as_secs_f64() / least[1]).ceil() as usize, turns + 1);
    }

    let report = solver.report();
    let [refactor, klu_refactor, pair, klu_pair] = least.map(|seconds| seconds * 1e6);
    let ratios = [refactor / klu_refactor, pair / klu_pair];
    println!(
        "| {} | {} | {} | {:.2} | {:.2} | {refactor:.1} | {klu_refactor:.1} | {:.2} | {pair:.1} | {klu_pair:.1} | {:.2} \
         | {} | {} | {:.0e} |",
        problem.name,
        report.route,
        report.factor_entries,
        first.as_secs_f64() * 1e3,
        klu_first.as_secs_f64() * 1e3,
        ratios[0],
        ratios[1],
        report.pivot_searches,
        report.refinement_steps,
        report.backward_error.unwrap_or(f64::NAN),
    );
    Ok(ratios)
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
    println!(
        "| matrix | route | entries | first, ms | KLU | refactor, µs | KLU | ratio | with solve, µs | KLU | ratio \
         | searches | refinements | error |\n|{}",
        " --- |".repeat(14)
    );
    let mut means = [1.0; 2];
    for path in &paths {
        let ratios = compare(&context, path).map_err(|error| format!("{}: {error}", path.display()))?;
        means = [0, 1].map(|k| means[k] * ratios[k].powf(1.0 / paths.len() as f64));
    }
    println!("| geometric mean | | | | | | | {:.2} | | | {:.2} | | | |", means[0], means[1]);
    Ok(())
}
