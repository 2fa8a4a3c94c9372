//! Each phase of least squares on a model problem, beside faer's sparse QR and, on a GPU, cuSOLVER's.
//!
//! Benchmarks are named as in `phases.rs`. Ours and cuSOLVER's include the rank test and the check, which faer lacks.

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use faer::Mat;
use faer::linalg::solvers::SolveLstsq;
use faer::sparse::linalg::solvers::{Qr, SymbolicQr};
use faer::sparse::{SparseColMat, Triplet};
use sparsefront::{Analysis, Device, Engine, Options, Ordering, Solver, SparseContext, Triplets, gpus, model};

/// Small enough for cuSOLVER.
const PROBLEM: &str = "surface-100";

type Group<'a> = BenchmarkGroup<'a, WallTime>;

fn least_squares(criterion: &mut Criterion) {
    let a = model::generate(PROBLEM).unwrap().into_triplets().unwrap();
    let mut group = criterion.benchmark_group(PROBLEM);
    group.sampling_mode(SamplingMode::Flat);
    with_sparsefront(&mut group, Device::Cpu, Engine::Native, &a);
    if let Some(gpu) = gpus().unwrap_or_default().first() {
        for engine in [Engine::Native, Engine::Cusolver] {
            with_sparsefront(&mut group, Device::Cuda(gpu.ordinal), engine, &a);
        }
    }
    with_faer(&mut group, &a);
    group.finish();
}

fn with_sparsefront(group: &mut Group, device: Device, engine: Engine, triplets: &Triplets<f64>) {
    let id = |phase| BenchmarkId::new(phase, format!("{engine}-{device}"));
    let context = SparseContext::builder().device(device).build().unwrap();
    let a = context.upload(triplets).unwrap();
    group.bench_function(id("analyse"), |bencher| {
        bencher.iter(|| Analysis::new(&context, &a, &Ordering::Auto).unwrap())
    });

    let mut solver = Solver::with_options(&context, &a, Options::new().engine(engine)).unwrap();
    let values = context.buffer(&triplets.values).unwrap();
    solver.refactor(&values).unwrap();
    group.bench_function(id("refactor"), |bencher| bencher.iter(|| solver.refactor(&values).unwrap()));

    let (b, mut x) = (context.buffer(&vec![1.0; a.rows()]).unwrap(), context.zeros(a.cols()));
    group.bench_function(id("solve"), |bencher| bencher.iter(|| solver.solve_into(&b, &mut x).unwrap()));
}

/// faer orders by COLAMD. Its high-level solver refactorizes by factorizing anew on the same analysis.
fn with_faer(group: &mut Group, triplets: &Triplets<f64>) {
    let id = |phase| BenchmarkId::new(phase, "faer");
    let entries: Vec<_> = triplets.iter().map(|(row, col, value)| Triplet::new(row, col, value)).collect();
    let a = SparseColMat::<usize, f64>::try_new_from_triplets(triplets.rows, triplets.cols, &entries).unwrap();
    let analyse = || SymbolicQr::try_new(a.symbolic()).unwrap();
    group.bench_function(id("analyse"), |bencher| bencher.iter(analyse));

    let symbolic = analyse();
    let factorize = || Qr::try_new_with_symbolic(symbolic.clone(), a.as_ref()).unwrap();
    group.bench_function(id("refactor"), |bencher| bencher.iter(factorize));

    let (factors, b) = (factorize(), Mat::<f64>::ones(triplets.rows, 1));
    group.bench_function(id("solve"), |bencher| bencher.iter(|| factors.solve_lstsq(&b)));
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    targets = least_squares
}
criterion_main!(benches);
