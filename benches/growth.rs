//! How time and memory grow on the shapes whose elimination trees are deepest, flattest and widest.
//!
//! `cargo bench --bench growth -- --device cuda 100000 1000000` prints a tab-separated row for each shape, method and
//! size. The last column is the largest factor by which a time or a memory grew from the size before.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use clap::{Parser, ValueEnum};
use sparsefront::{Device, Method, Options, Ordering, Report, Result, Route, Solver, SparseContext, Triplets};

const HEADER: &str = "shape\tmethod\trows\tdevice\troute\tanalyse_ms\tfactor_ms\trefactor_ms\tsolve_ms\t\
                      solver_mb\tpeak_heap_mb\tgrowth";

/// The unknowns in each of the disconnected pieces.
const PIECE: usize = 5;

/// A size that compiles the kernels, starts the libraries and wakes the threads before anything is timed.
const WARM_UP: usize = 20_000;

/// The warm calls of which the quickest counts.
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

/// The figures of [`HEADER`] from `analyse_ms` to `peak_heap_mb`. The heap is counted from before the upload.
fn measure(context: &SparseContext, triplets: &Triplets<f64>, options: Options) -> Result<([f64; 6], Report)> {
    let (b, mut x) = (vec![1.0; triplets.rows], vec![0.0; triplets.rows]);
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    let mut solver = Solver::with_options(context, &context.upload(triplets)?, options)?;
    let analyse = quickest(1, || solver.analyse().and_then(|_| context.synchronize()))?;
    let factor = quickest(1, || solver.factorize())?;
    let refactor = quickest(CALLS, || solver.refactor(&triplets.values))?;
    let solve = quickest(CALLS, || solver.solve_into(&b, &mut x))?;
    let report = solver.report().clone();
    let [held, peak] = [report.memory_bytes as f64, (PEAK.load(Relaxed) - before) as f64].map(|bytes| bytes / 1e6);
    Ok(([analyse, factor, refactor, solve, held, peak], report))
}

/// The milliseconds of the quickest of some calls.
fn quickest(calls: usize, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    (0..calls).try_fold(f64::INFINITY, |least, _| {
        let start = Instant::now();
        call().map(|()| least.min(start.elapsed().as_secs_f64() * 1e3))
    })
}

fn main() -> Result<()> {
    let Arguments { sizes, device, shapes, methods, route, natural, .. } = Arguments::parse();
    let context = SparseContext::builder().device(device).build()?;
    let ordering = if natural { Ordering::Natural } else { Ordering::Auto };
    println!("{HEADER}");
    for (shape, &method) in shapes.iter().flat_map(|shape| methods.iter().map(move |method| (shape, method))) {
        let options = Options::new().method(method).route(route).ordering(ordering.clone());
        let run = |size| measure(&context, &shape.matrix(method, size), options.clone());
        run(WARM_UP)?;
        let mut previous: Option<[f64; 6]> = None;
        for &size in &sizes {
            let case = format!("{shape:?}\t{method}\t{size}").to_lowercase();
            let Ok((figures, report)) = run(size).inspect_err(|error| println!("{case}\t{error}")) else { break };
            let ratios = previous.replace(figures).into_iter().flatten().zip(figures).map(|(old, new)| new / old);
            let growth = ratios.reduce(f64::max).map_or(String::new(), |growth| format!("{growth:.1}"));
            let figures = figures.map(|figure| format!("{figure:.1}")).join("\t");
            println!("{case}\t{}\t{}\t{figures}\t{growth}", report.device, report.route);
        }
    }
    Ok(())
}

/// The bytes on the heap, and the most that there have been.
static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn count(more: usize, less: usize) {
    PEAK.fetch_max(HELD.fetch_add(more, Relaxed) + more - less, Relaxed);
    HELD.fetch_sub(less, Relaxed);
}

// SAFETY: every call goes to the system's allocator unchanged, under the contract that its caller has met.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        unsafe { System.realloc(old, layout, size) }
    }

    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        count(0, layout.size());
        unsafe { System.dealloc(old, layout) }
    }
}
