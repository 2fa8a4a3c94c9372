//! Times every contender on the workloads named, and writes the table and the chart of docs/benchmarks.

mod chart;
#[path = "../contenders/mod.rs"]
mod contenders;
mod results;
mod table;

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use contenders::{Entrant, MANY, Problem, Result, entrants};
use results::{Results, Row};

/// A median is taken over this many calls, or over as many as fit in this time.
const MOST_CALLS: usize = 101;
const TIME_FOR_CALLS: Duration = Duration::from_millis(200);

/// A call of more milliseconds than this is not repeated.
const SLOW_CALL: f64 = 2000.0;

#[derive(Parser)]
struct Arguments {
    /// Model problems or Matrix Market files. With none, the pages are drawn from the results that are there
    workloads: Vec<String>,
    /// Only these solvers
    #[arg(long, value_delimiter = ',')]
    solvers: Vec<String>,
    /// Leave a solver out where one factorization would take it about this many seconds or more
    #[arg(long, default_value_t = 20.0)]
    patience: f64,
    /// The folder of the results. New ones replace those of the same solver and workload
    #[arg(long, default_value = "target/peers")]
    out: PathBuf,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result {
    let Arguments { workloads, solvers, patience, out, .. } = Arguments::parse();
    let mut entrants = entrants();
    if let Some(name) = solvers.iter().find(|&name| entrants.iter().all(|entrant| entrant.name != name)) {
        let known: Vec<_> = entrants.iter().map(|entrant| entrant.name).collect();
        return Err(format!("the solver {name} is not one of those that can run here: {}", known.join(", ")).into());
    }
    entrants.retain(|entrant| solvers.is_empty() || solvers.iter().any(|name| name == entrant.name));

    fs::create_dir_all(&out)?;
    let mut results = Results::load(out.join("measured.tsv"))?;
    for source in workloads {
        let problem = Problem::new(&source).map_err(|error| format!("{source}: {error}"))?;
        for entrant in entrants.iter().filter(|entrant| problem.analysis.flops() < patience * entrant.flops_per_second)
        {
            match measure(entrant, &problem) {
                Ok(Some(row)) => {
                    println!("{row}");
                    results.store(row)?;
                }
                Ok(None) => {}
                Err(error) => eprintln!("{}: {}: {error}", problem.name, entrant.name),
            }
        }
    }
    fs::write(out.join("table.md"), table::write(&results)?)?;
    Ok(fs::write(out.join("chart.svg"), chart::draw(&results)?)?)
}

fn measure(entrant: &Entrant, problem: &Problem) -> Result<Option<Row>> {
    let Some(mut contender) = (entrant.make)(problem)? else { return Ok(None) };
    if entrant.on_gpu {
        // This compiles the kernels, starts the libraries and moves the buffers.
        contender.reset().and_then(|()| contender.analyse()).and_then(|()| contender.refactor())?;
        contender.solve(1).and_then(|()| contender.solve(MANY))?;
    }
    contender.reset()?;
    let times = [
        time_once(|| contender.analyse())?,
        time_once(|| contender.factorize())?,
        median(|| contender.refactor())?,
        median(|| contender.solve(1))?,
        median(|| contender.solve(MANY))?,
    ];
    let (error, factor_size) = (problem.backward_error(&contender.solution()?), contender.factor_size()?);
    Ok(Some(Row::new(entrant.name, &problem.name, times, error, factor_size)))
}

/// Times one call, in milliseconds.
fn time_once(call: impl FnOnce() -> Result) -> Result<f64> {
    let start = Instant::now();
    call().map(|()| start.elapsed().as_secs_f64() * 1e3)
}

fn median(mut call: impl FnMut() -> Result) -> Result<f64> {
    // The first call may allocate.
    let first = time_once(&mut call)?;
    if first > SLOW_CALL {
        return Ok(first);
    }
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < MOST_CALLS && start.elapsed() < TIME_FOR_CALLS {
        times.push(time_once(&mut call)?);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[(times.len() - 1) / 2])
}
