//! How time and memory grow on the shapes whose elimination trees are deepest, flattest and widest.
//!
//! `cargo bench --bench growth -- --device cuda 100000 1000000` prints a tab-separated row for each shape, method and
//! size. The last column is the largest factor by which a time or a memory grew from the size before.
//! Each row has a process of its own, so that Linux can report its peak resident memory.

use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fs};

use clap::{Parser, ValueEnum};
use sparsefront::{Device, Method, Options, Ordering, Report, Result, Route, Solver, SparseContext, Triplets};

const HEADER: &str = "shape\tmethod\trows\tdevice\troute\tanalyse_ms\tfactor_ms\trefactor_ms\tsolve_ms\t\
                      solver_mb\tprocess_mb\trefinements\tgrowth";

/// The unknowns in each of the disconnected pieces.
const PIECE: usize = 5;

/// A size that compiles the kernels, starts the libraries and wakes the threads before anything is timed.
const WARM_UP: usize = 5000;

/// A warm call is timed this many times, and the quickest counts.
const CALLS: usize = 3;

#[derive(Parser)]
struct Arguments {
    /// The numbers of rows
    #[arg(default_values_t = [100_000, 1_000_000])]
    sizes: Vec<usize>,
    #[arg(long, default_value = "cpu")]
    device: Device,
    #[arg(long, value_delimiter = ',', default_value = "chain,diagonal,arrow,pieces")]
    shapes: Vec<Shape>,
    #[arg(long, value_delimiter = ',', default_value = "cholesky,ldl,lu,qr")]
    methods: Vec<Method>,
    #[arg(long, default_value_t)]
    route: Route,
    /// Eliminate in the matrix's own order, under which a chain's tree is as deep as it can be
    #[arg(long)]
    natural: bool,
    /// Measure only the first shape, method and size, in this process
    #[arg(long, hide = true)]
    child: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Shape {
    /// Tridiagonal
    Chain,
    Diagonal,
    /// A full last row and column. QR refuses dense rows, and gets only the column
    Arrow,
    /// Small rings that do not touch
    Pieces,
}

impl Shape {
    /// The later unknown that `row` is joined to.
    fn neighbour(self, row: usize, size: usize) -> Option<usize> {
        let neighbour = match self {
            Self::Chain => row + 1,
            Self::Diagonal => return None,
            Self::Arrow => size - 1,
            Self::Pieces if row % PIECE == PIECE - 1 => row + 1 - PIECE,
            Self::Pieces => row + 1,
        };
        (neighbour != row && neighbour < size).then_some(neighbour)
    }

    /// A diagonally dominant matrix: definite for Cholesky, indefinite for LDL, and otherwise unsymmetric.
    fn matrix(self, method: Method, size: usize) -> Triplets<f64> {
        let (mut a, mut diagonal) = (Triplets::new(size, size), vec![1.0; size]);
        for (row, col) in (0..size).filter_map(|row| Some((row, self.neighbour(row, size)?))) {
            a.push(row, col, -1.0);
            diagonal[row] += 1.0;
            diagonal[col] += 1.0;
            match (method, self) {
                (Method::Qr, Self::Arrow) => {}
                (Method::Cholesky | Method::Ldl, _) => a.push(col, row, -1.0),
                _ => a.push(col, row, -0.5),
            }
        }
        for (row, value) in diagonal.into_iter().enumerate() {
            a.push(row, row, if method == Method::Ldl && row % 2 == 1 { -value } else { value });
        }
        a
    }
}

/// The columns of [`HEADER`] from `device` to `refinements`.
fn measure(context: &SparseContext, triplets: &Triplets<f64>, options: Options) -> Result<String> {
    let (b, mut x) = (vec![1.0; triplets.rows], vec![0.0; triplets.rows]);
    let mut solver = Solver::with_options(context, &context.upload(triplets)?, options)?;
    let analyse = quickest(1, || solver.analyse().and_then(|_| context.synchronize()))?;
    let factor = quickest(1, || solver.factorize())?;
    let refactor = quickest(CALLS, || solver.refactor(&triplets.values))?;
    let solve = quickest(CALLS, || solver.solve_into(&b, &mut x))?;
    let Report { device, route, memory_bytes, refinement_steps, .. } = *solver.report();
    let figures = [analyse, factor, refactor, solve, memory_bytes as f64 / 1e6, peak_megabytes().unwrap_or(f64::NAN)];
    Ok(format!("{device}\t{route}\t{}\t{refinement_steps}", figures.map(|figure| format!("{figure:.2}")).join("\t")))
}

fn peak_megabytes() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB"))?;
    Some(peak.parse::<f64>().ok()? * 1024e-6)
}

/// The milliseconds of the quickest of some calls.
fn quickest(calls: usize, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..calls).try_fold(f64::INFINITY, |least, _| {
        let start = Instant::now();
        call().map(|()| least.min(start.elapsed().as_secs_f64() * 1e3))
    })
}

fn main() -> Result<()> {
    let Arguments { sizes, device, shapes, methods, route, natural, child, .. } = Arguments::parse();
    if child {
        let context = SparseContext::builder().device(device).build()?;
        let ordering = if natural { Ordering::Natural } else { Ordering::Auto };
        let options = Options::new().method(methods[0]).route(route).ordering(ordering);
        let run = |size| measure(&context, &shapes[0].matrix(methods[0], size), options.clone());
        return run(WARM_UP).and_then(|_| run(sizes[0])).map(|columns| print!("{columns}"));
    }
    println!("{HEADER}");
    for (shape, method) in shapes.iter().flat_map(|shape| methods.iter().map(move |method| (shape, method))) {
        let (shape, mut previous) = (format!("{shape:?}").to_lowercase(), Vec::new());
        for size in &sizes {
            let case = format!("--child --device {device} --route {route} --shapes {shape} --methods {method} {size}");
            let arguments = case.split(' ').chain(natural.then_some("--natural"));
            let output = Command::new(env::current_exe()?).args(arguments).stderr(Stdio::inherit()).output()?;
            if !output.status.success() {
                println!("{shape}\t{method}\t{size}\tfailed with {}", output.status);
                break;
            }
            let columns = String::from_utf8_lossy(&output.stdout);
            let figures: Vec<f64> = columns.split('\t').flat_map(str::parse).take(6).collect();
            let growth = figures.iter().zip(&previous).map(|(new, old)| new / old).reduce(f64::max);
            println!("{shape}\t{method}\t{size}\t{columns}\t{}", growth.map_or(String::new(), |it| format!("{it:.1}")));
            previous = figures;
        }
    }
    Ok(())
}
