//! What computing with a factorization costs, beside the call that it is best compared with.
//!
//! `cargo bench --bench factors -- cuda poisson2d-1000 poisson3d-64 ragged-4096` prints a tab-separated row for each
//! measure. The names are those of real, positive definite model problems, or `ragged-N` for a batch of N meshes.

use std::time::Instant;

use sparsefront::{
    Analysis, Columns, ColumnsMut, Device, MatrixView, Operation, Options, Places, RaggedBatch, Result, Solver,
    SparseContext, Triplets, UpdatedSolver, model,
};

/// A time is the median of this many calls, after one that may allocate.
const CALLS: usize = 7;

const SAMPLES: usize = 32;
const RANK: usize = 8;

/// One system in this many of a batch is also solved by itself.
const IN_TURN: usize = 8;

fn timed<R>(call: impl FnOnce() -> Result<R>) -> Result<(f64, R)> {
    let start = Instant::now();
    call().map(|result| (start.elapsed().as_secs_f64() * 1e3, result))
}

/// The median of the milliseconds that `call` gives.
fn median_of(mut call: impl FnMut(usize) -> Result<f64>) -> Result<f64> {
    let mut times = (0..=CALLS).map(&mut call).collect::<Result<Vec<_>>>()?.split_off(1);
    times.sort_by(f64::total_cmp);
    Ok(times[CALLS / 2])
}

/// Dropping a result is not timed.
fn median<R>(mut call: impl FnMut() -> Result<R>) -> Result<f64> {
    median_of(|_| timed(&mut call).map(|(time, _)| time))
}

fn print(name: &str, measure: &str, own: f64, beside: &str, other: f64) {
    println!("{name}\t{measure}\t{own:.3}\t{beside}\t{other:.3}\t{:.3}", own / other);
}

fn one_matrix(context: &SparseContext, name: &str) -> Result<()> {
    let triplets = model::generate(name)?.into_triplets::<f64>()?;
    let (a, values, size) = (context.upload(&triplets)?, context.buffer(&triplets.values)?, triplets.rows);
    let (b, mut x, mut db) = (context.buffer(&vec![1.0; size])?, context.zeros(size), context.zeros(size));
    let (mut solver, mut entries) = (Solver::new(context, &a)?, context.zeros(values.len()));
    let refactor = median(|| solver.refactor(&values))?;
    let solve = median(|| solver.solve_into(&b, &mut x))?;

    // Each inversion follows new values, so its time includes their probe.
    let (held, factor) = (solver.report().memory_bytes, 8 * solver.report().factor_entries);
    for (measure, places, to) in
        [("inverse's diagonal", Places::Diagonal, &mut db), ("inverse on the pattern", Places::Pattern, &mut entries)]
    {
        let time = median_of(|_| {
            solver.refactor(&values).and_then(|()| timed(|| solver.inverse_into(places, &mut *to))).map(|it| it.0)
        })?;
        print(name, measure, time, "refactor", refactor);
    }
    print(name, "inverse's MB", (solver.report().memory_bytes - held) as f64 / 1e6, "factor's MB", factor as f64 / 1e6);
    print(name, "gradient", median(|| solver.gradient_into(&b, &x, &b, &mut entries, &mut db))?, "solve", solve);

    let (many, mut solutions) = (context.buffer(&vec![1.0; size * SAMPLES])?, context.zeros(size * SAMPLES));
    let wide = median(|| {
        solver.solve_into(Columns::new(&many, size, SAMPLES), ColumnsMut::new(&mut solutions, size, SAMPLES))
    })?;
    print(
        name,
        "32 samples",
        median(|| solver.sample_into(1, ColumnsMut::new(&mut solutions, size, SAMPLES)))?,
        "solve 32",
        wide,
    );

    let node = |k: usize| (k * 2_654_435_761) % size;
    let mut entry = |k| {
        timed(|| {
            solver.solve_entries(
                Operation::Plain,
                MatrixView::triplets(size, 1, &[node(k)], &[0], &[1.0]),
                &[node(k + 9)],
            )
        })
    };
    print(name, "one entry", median_of(|k| entry(k).map(|it| it.0))?, "solve", solve);

    let (factors, rows) = (solver.share()?, (0..2 * RANK).map(node).collect::<Vec<_>>());
    let (cols, weights) = ((0..2 * RANK).map(|k| k / 2).collect::<Vec<_>>(), [1.0, -1.0].repeat(RANK));
    let update = median_of(|_| {
        let mut own = factors.solver()?;
        own.solve_into(
            Columns::new(&many, size, RANK).with_stride(size),
            ColumnsMut::new(&mut solutions, size, RANK).with_stride(size),
        )?;
        own.solve_into(&b, &mut x)?;
        let mut updated = UpdatedSolver::new(own)?;
        let edges = MatrixView::triplets(size, RANK, &rows, &cols, &weights);
        let (time, ()) = timed(|| updated.add(edges).and_then(|()| updated.solve_into(&b, &mut x)))?;
        assert_eq!(updated.report().refactorizations, 0);
        Ok(time)
    })?;
    print(name, "update of rank 8 and solve", update, "refactor", refactor);

    let mut file = Vec::new();
    solver.analyse()?.save(&mut file)?;
    drop((solver, factors));
    let set_up =
        |options| Solver::with_options(context, &a, options).and_then(|mut solver| solver.analyse().map(|_| solver));
    let load = median(|| set_up(Options::new().analysis(&Analysis::load(context, &a, &file[..])?)))?;
    print(name, "load an analysis", load, "analyse", median(|| set_up(Options::new()))?);
    Ok(())
}

/// A triangulated strip of this many nodes, whose diagonals follow the seed.
fn mesh(nodes: usize, seed: usize) -> Triplets<f64> {
    let (width, mut a) = (nodes.isqrt(), Triplets::new(nodes, nodes));
    for node in 0..nodes {
        a.push(node, node, 8.5);
        let leans_back = (node * node + seed).is_multiple_of(3);
        let steps = [(1, node % width > 0), (width, true), (width + 1, leans_back && node % width > 0)];
        for other in steps.into_iter().filter(|step| step.1).filter_map(|(step, _)| node.checked_sub(step)) {
            a.push(node, other, -1.0);
            a.push(other, node, -1.0);
        }
    }
    a
}

fn ragged(context: &SparseContext, name: &str, count: usize) -> Result<()> {
    let systems: Vec<_> = (0..count).map(|k| mesh(100 + k * 7919 % 1901, k)).collect();
    let values = context.buffer(&systems.iter().flat_map(|a| a.values.iter().copied()).collect::<Vec<_>>())?;
    let rows = systems.iter().map(|a| a.rows).sum();
    let (b, mut x) = (context.buffer(&vec![1.0; rows])?, context.zeros(rows));
    let mut first =
        || RaggedBatch::new(context, &systems).and_then(|mut batch| batch.solve_into(&b, &mut x).map(|()| batch));
    first()?;
    let (whole, mut batch) = timed(first)?;
    let again = median(|| batch.refactor(&values).and_then(|()| batch.solve_into(&b, &mut x)))?;

    let mut in_turn = [0.0; 2];
    for a in systems.iter().step_by(IN_TURN) {
        let (values, b, mut x) =
            (context.buffer(&a.values)?, context.buffer(&vec![1.0; a.rows])?, context.zeros(a.rows));
        let solve = || {
            Solver::new(context, &context.upload(a)?)
                .and_then(|mut solver| solver.solve_into(&b, &mut x).map(|()| solver))
        };
        let (time, mut solver) = timed(solve)?;
        solver.refactor(&values)?;
        in_turn[0] += time * IN_TURN as f64;
        in_turn[1] +=
            timed(|| solver.refactor(&values).and_then(|()| solver.solve_into(&b, &mut x)))?.0 * IN_TURN as f64;
    }
    print(name, "first answers", whole, "in turn", in_turn[0]);
    print(name, "refactor and solve", again, "in turn", in_turn[1]);
    Ok(())
}

fn main() -> Result<()> {
    let mut words = std::env::args().skip(1).filter(|word| word != "--bench");
    let device: Device = words.next().as_deref().unwrap_or("cpu").parse()?;
    let (context, names) = (SparseContext::builder().device(device).build()?, words.collect::<Vec<_>>());
    println!("workload\tmeasure\tms\tbeside\tms\tratio");
    for name in if names.is_empty() { vec!["poisson3d-40".into()] } else { names } {
        match name.strip_prefix("ragged-").and_then(|count| count.parse().ok()) {
            Some(count) => ragged(&context, &name, count)?,
            None => one_matrix(&context, &name)?,
        }
    }
    Ok(())
}
