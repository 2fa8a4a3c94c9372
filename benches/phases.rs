//! Each phase on small model problems, for every contender that can run here.
//!
//! Benchmarks are named PROBLEM/PHASE/SOLVER, so `cargo bench --bench phases -- /refactor/` compares one phase.

mod contenders;

use std::time::{Duration, Instant};

use contenders::{Contender, MANY, Problem, Result, entrants};
use criterion::{BenchmarkId, Criterion, SamplingMode, criterion_group, criterion_main};

/// Small enough for nalgebra-sparse and cuSOLVER.
const PROBLEMS: [&str; 4] = ["poisson2d-200", "poisson3d-24", "elasticity-10", "surface-50"];

type Call = fn(&mut dyn Contender) -> Result;

/// What comes before each timed call, and that call.
const PHASES: [(&str, Call, Call); 5] = [
    ("analyse", |it| it.reset(), |it| it.analyse()),
    ("factorize", |it| it.reset().and_then(|()| it.analyse()), |it| it.factorize()),
    ("refactor", |_| Ok(()), |it| it.refactor()),
    ("solve", |_| Ok(()), |it| it.solve(1)),
    ("solve32", |_| Ok(()), |it| it.solve(MANY)),
];

fn phases(criterion: &mut Criterion) {
    for problem in PROBLEMS.map(|name| Problem::new(name).unwrap()) {
        let mut group = criterion.benchmark_group(&problem.name);
        group.sampling_mode(SamplingMode::Flat);
        for entrant in entrants() {
            let Some(mut it) = (entrant.make)(&problem).unwrap() else { continue };
            for (phase, before, call) in PHASES {
                it.reset().and_then(|()| it.analyse()).and_then(|()| it.factorize()).unwrap();
                let mut once = || {
                    before(&mut *it).unwrap();
                    let start = Instant::now();
                    call(&mut *it).unwrap();
                    start.elapsed()
                };
                group.bench_function(BenchmarkId::new(phase, entrant.name), |bencher| {
                    bencher.iter_custom(|calls| (0..calls).map(|_| once()).sum());
                });
            }
        }
        group.finish();
    }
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
