//! Each phase on model problems, beside the sparse Cholesky of faer and of nalgebra-sparse.
//!
//! Benchmarks are named PROBLEM/PHASE/SOLVER, so `cargo bench -- /refactor/` compares one phase. Our solves include
//! the accuracy check, which the others do not have. `factorize` starts from an analysis and includes allocation.

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BatchSize, BenchmarkGroup, BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};
use faer::linalg::solvers::Solve;
use faer::sparse::linalg::solvers::{Llt, SymbolicLlt};
use faer::sparse::{SparseColMat, Triplet};
use faer::{Mat, Side};
use nalgebra::DMatrix;
use nalgebra_sparse::factorization::{CscCholesky, CscSymbolicCholesky};
use nalgebra_sparse::{CooMatrix, CscMatrix};
use sparsefront::{
    Analysis, Columns, ColumnsMut, Device, Options, Ordering, Solver, SparseContext, Triplets, gpus, model,
};

/// Small enough for nalgebra-sparse, which works a column at a time on one thread.
const PROBLEMS: [&str; 3] = ["poisson2d-200", "poisson3d-24", "elasticity-10"];
const SOLVES: [(&str, usize); 2] = [("solve", 1), ("solve32", 32)];

type Group<'a> = BenchmarkGroup<'a, WallTime>;

fn phases(criterion: &mut Criterion) {
    let gpu = gpus().ok().and_then(|all| all.first().map(|gpu| Device::Cuda(gpu.ordinal)));
    let open = |device| SparseContext::builder().device(device).build().unwrap();
    let contexts: Vec<_> = [Device::Cpu].into_iter().chain(gpu).map(open).collect();
    for name in PROBLEMS {
        let lower = model::generate(name).unwrap().into_triplets().unwrap();
        let mut group = criterion.benchmark_group(name);
        group.sampling_mode(SamplingMode::Flat);
        for context in &contexts {
            with_sparsefront(&mut group, context, &lower);
        }
        with_faer(&mut group, &lower);
        let a = contexts[0].upload(&lower).unwrap();
        with_nalgebra(&mut group, &lower, &Analysis::new(&contexts[0], &a, &Ordering::Auto).unwrap().permutation());
        group.finish();
    }
}

fn with_sparsefront(group: &mut Group, context: &SparseContext, lower: &Triplets<f64>) {
    let id = |phase| BenchmarkId::new(phase, format!("sparsefront-{}", context.device()));
    let (a, n) = (context.upload(lower).unwrap(), lower.rows);
    let analyse = || Analysis::new(context, &a, &Ordering::Auto).unwrap();
    group.bench_function(id("analyse"), |bencher| bencher.iter(analyse));

    let analysis = analyse();
    let factorize = || {
        let mut solver = Solver::with_options(context, &a, Options::new().analysis(&analysis)).unwrap();
        solver.factorize().unwrap();
        solver
    };
    let mut solver = factorize();
    group.bench_function(id("factorize"), |bencher| {
        bencher.iter_batched(|| (), |()| factorize(), BatchSize::PerIteration);
    });

    let values = context.buffer(&lower.values).unwrap();
    group.bench_function(id("refactor"), |bencher| bencher.iter(|| solver.refactor(&values).unwrap()));

    for (phase, cols) in SOLVES {
        let ones = vec![1.0; n * cols];
        let (b, mut x) = (context.buffer(&ones).unwrap(), context.buffer(&ones).unwrap());
        group.bench_function(id(phase), |bencher| {
            bencher.iter(|| solver.solve_into(Columns::new(&b, n, cols), ColumnsMut::new(&mut x, n, cols)).unwrap());
        });
    }
}

/// faer orders by minimum degree. Its high-level solver has no refactorization apart from a new factorization.
fn with_faer(group: &mut Group, lower: &Triplets<f64>) {
    let id = |phase| BenchmarkId::new(phase, "faer");
    let entries: Vec<_> = lower.iter().map(|(row, col, value)| Triplet::new(row, col, value)).collect();
    let a = SparseColMat::<usize, f64>::try_new_from_triplets(lower.rows, lower.cols, &entries).unwrap();
    let analyse = || SymbolicLlt::try_new(a.symbolic(), Side::Lower).unwrap();
    group.bench_function(id("analyse"), |bencher| bencher.iter(analyse));

    let symbolic = analyse();
    let factorize = || Llt::try_new_with_symbolic(symbolic.clone(), a.as_ref(), Side::Lower).unwrap();
    group.bench_function(id("factorize"), |bencher| {
        bencher.iter_batched(|| (), |()| factorize(), BatchSize::PerIteration);
    });

    let factors = factorize();
    for (phase, cols) in SOLVES {
        let b = Mat::<f64>::ones(lower.rows, cols);
        group.bench_function(id(phase), |bencher| {
            bencher.iter_batched_ref(|| b.clone(), |x| factors.solve_in_place(x.as_mut()), BatchSize::PerIteration);
        });
    }
}

/// nalgebra-sparse orders nothing, so it gets the matrix in our order, and its times leave out finding and applying it.
fn with_nalgebra(group: &mut Group, lower: &Triplets<f64>, order: &[usize]) {
    let id = |phase| BenchmarkId::new(phase, "nalgebra-sparse");
    let a = permuted(lower, order);
    let analyse = || CscSymbolicCholesky::factor(a.pattern().clone());
    group.bench_function(id("analyse"), |bencher| bencher.iter(analyse));

    let symbolic = analyse();
    let factorize = |symbolic| CscCholesky::factor_numerical(symbolic, a.values()).unwrap();
    group.bench_function(id("factorize"), |bencher| {
        bencher.iter_batched(|| symbolic.clone(), factorize, BatchSize::PerIteration);
    });

    let mut factors = factorize(symbolic);
    group.bench_function(id("refactor"), |bencher| bencher.iter(|| factors.refactor(a.values()).unwrap()));

    for (phase, cols) in SOLVES {
        let b = DMatrix::from_element(lower.rows, cols, 1.0);
        group.bench_function(id(phase), |bencher| {
            bencher.iter_batched_ref(|| b.clone(), |x| factors.solve_mut(x), BatchSize::PerIteration);
        });
    }
}

/// Both triangles of P A Pᵀ.
fn permuted(lower: &Triplets<f64>, order: &[usize]) -> CscMatrix<f64> {
    let mut position = vec![0; order.len()];
    for (k, &unknown) in order.iter().enumerate() {
        position[unknown] = k;
    }
    let mut whole = CooMatrix::new(lower.rows, lower.cols);
    for (row, col, value) in lower.iter() {
        whole.push(position[row], position[col], value);
        if row != col {
            whole.push(position[col], position[row], value);
        }
    }
    CscMatrix::from(&whole)
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2));
    targets = phases
}
criterion_main!(benches);
