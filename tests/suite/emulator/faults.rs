//! Every part of the API while the driver or a library fails.
//!
//! Most scenarios turn the check off, so that a mishandled fault shows as a wrong answer.

use sparsefront::testing::{Tuning, tuned};
use sparsefront::{BatchSolver, Krylov, Report, Route, Schur, SparseContext, SparseMatrix};

use super::injection::{Run, inject_faults};
use super::{Scenario, add, gpu, in_child};
use crate::fronts::all_library;
use crate::harness::probes::{emulator_calls, emulator_fail_at};
use crate::least_squares::rectangle;
use crate::support::*;

const DEFINITE: [&str; 2] = ["4 1; 1 3", "2 -1; -1 5"];
const TALL: [&str; 2] = ["1 .; 1 1; 1 2", "2 .; 1 3; 1 1"];

pub const SCENARIOS: &[Scenario] = &[
    ("faults::context_switches", || inject_faults(&|run| solver(run, named(run)?, unchecked(), &DEFINITE[..1], 1))),
    ("faults::cholesky", || inject_faults(&|run| solver(run, named(run)?, unchecked(), &DEFINITE, 1))),
    ("faults::ldl", || inject_faults(&|run| solver(run, named(run)?, unchecked(), &["0 1; 1 0", "1 2; 2 1"], 1))),
    ("faults::lu", || inject_faults(&|run| solver(run, named(run)?, unchecked(), &[". 1; 2 3", ". 2; 1 1"], 1))),
    ("faults::recovery", || inject_faults(&recovery)),
    ("faults::qr", || inject_faults(&|run| solver(run, named(run)?, unchecked(), &TALL, 1))),
    ("faults::deficient_qr", || inject_faults(&|run| solver(run, named(run)?, Options::new(), &["1 2; 2 4; 1 2"], 1))),
    ("faults::many_columns", || {
        inject_faults(&|run| solver(run, named(run)?, tuned(unchecked(), wide()), &DEFINITE[..1], 9))
    }),
    ("faults::mixed", || {
        inject_faults(&|run| solver(run, named(run)?, mixed(), &["4 1; 1 3", "5 1; 1 3", "1 1; 1 1.000000001"], 1))
    }),
    ("faults::csrchol", || inject_faults(&|run| solver(run, named(run)?, cusolver(), &DEFINITE, 1))),
    ("faults::csrqr", || inject_faults(&|run| solver(run, named(run)?, cusolver(), &TALL, 1))),
    ("faults::cublas", || inject_faults(&cublas)),
    ("faults::divided", || {
        let two_parts = |run: &Run| run.step(|| SparseContext::builder().gpus(&[0, 0]).build());
        inject_faults(&|run| {
            solver(run, two_parts(run)?, unchecked(), &["4 . 1; . 3 1; 1 2 5", "2 . 1; . 5 1; 3 1 7"], 1)
        })
    }),
    ("faults::automatic", || inject_faults(&automatic)),
    ("faults::enqueued", || inject_faults(&enqueued)),
    ("faults::queries", || inject_faults(&queries)),
    ("faults::batch", || inject_faults(&|run| batch(run, Options::new()))),
    ("faults::chunked_batch", || {
        inject_faults(&|run| batch(run, tuned(unchecked(), Tuning { batch_bytes: 1, ..wide() })))
    }),
    ("faults::krylov", || inject_faults(&krylov)),
    ("faults::schur", || inject_faults(&schur)),
    ("faults::buffers", || inject_faults(&buffers)),
    ("faults::long_copies", long_copies),
    ("faults::adopted", adopted),
    ("faults::compiler", compiler),
];

/// Only the first scenario also fails the pushes and pops of the CUDA context around each call. They are the same in
/// every scenario, and make up most of the calls.
pub fn register(suite: &mut Suite) {
    add(suite, SCENARIOS[0].0, || in_child(SCENARIOS[0].0, &[]));
    for (name, _) in &SCENARIOS[1..] {
        add(suite, name, || in_child(name, &[("EMULATOR_SPARE_SWITCHES", "1".as_ref())]));
    }
}

fn unchecked() -> Options {
    Options::new().check(false)
}

fn mixed() -> Options {
    Options::new().mixed_precision(true)
}

fn cusolver() -> Options {
    unchecked().engine(sparsefront::Engine::Cusolver)
}

fn wide() -> Tuning {
    Tuning { narrow_entries: 0, ..Tuning::default() }
}

fn named(run: &Run) -> Option<SparseContext> {
    run.step(|| gpu().builder().build())
}

fn upload(run: &Run, text: &str) -> Option<(SparseContext, SparseMatrix<f64>)> {
    let context = named(run)?;
    run.step(|| context.upload(&parse::<f64>(text))).map(|a| (context, a))
}

#[track_caller]
fn check(found: Option<Vec<f64>>, expected: &[f64]) {
    found.into_iter().for_each(|found| assert_close(&found, expected));
}

fn solver(run: &Run, context: SparseContext, options: Options, matrices: &[&str], cols: usize) -> Option<()> {
    let matrices: Vec<_> = matrices.iter().map(|text| scattered(&rectangle(text))).collect();
    solve_each(run, context, options, &matrices, cols).map(drop)
}

/// Solves with each matrix, in slices and in buffers by turns. If new values fail, no solve may answer for the old.
fn solve_each(
    run: &Run,
    context: SparseContext,
    options: Options,
    all: &[Triplets<f64>],
    cols: usize,
) -> Option<Vec<Report>> {
    let uploaded = run.step(|| context.upload(&all[0]))?;
    let mut solver = run.step(|| Solver::with_options(&context, &uploaded, options.clone()))?;
    run.step(|| solver.analyse());
    let mut reports = Vec::new();
    for (turn, a) in all.iter().enumerate() {
        let b = product(a, &Random(1).vector(a.cols * cols));
        let [values, b_buffer] = [&a.values, &b].map(|values| context.buffer(values).unwrap());
        let (values, b_view) = match turn % 2 {
            0 => (Columns::from(&a.values), Columns::new(&b, a.rows, cols)),
            _ => (Columns::from(&values), Columns::new(&b_buffer, a.rows, cols)),
        };
        if turn > 0 {
            run.step(|| solver.refactor(values));
        }
        let mut x = context.zeros(a.cols * cols);
        let solved = run.step(|| solver.solve_into(b_view, ColumnsMut::new(&mut x, a.cols, cols)));
        check(solved.and_then(|()| run.step(|| x.to_vec())).map(|x| product(a, &x)), &b);
        reports.push(solver.report().clone());
    }
    Some(reports)
}

fn recovery(run: &Run) -> Option<()> {
    let all = ["4 1; 1 3", "1 2; 2 1", "1 2; 3 1", "1 2; 1 2.00000000000001", "3 1; 2 4"].map(parse);
    let reports = solve_each(run, named(run)?, Options::new(), &all, 1)?;
    let taken = reports.iter().map(|report| (report.method, report.rungs.threshold_pivoting));
    let methods = [Method::Cholesky, Method::Ldl, Method::Lu, Method::Lu, Method::Lu];
    assert!(run.had_errors() || taken.eq(methods.into_iter().zip([false, false, false, true, false])), "{reports:?}");
    Some(())
}

/// Fronts whose updates go to cuBLAS, which is captured into the graph.
fn cublas(run: &Run) -> Option<()> {
    let options = tuned(unchecked(), Tuning { small_front: 0, ..all_library() }).ordering(Ordering::Natural);
    solve_each(run, named(run)?, options, &[definite(&patterns::family(2, 66, 2), 1)], 1).map(drop)
}

/// The smallest system for which the automatic device chooses the GPU. Whichever call fails first, the CPU can take
/// over.
fn automatic(run: &Run) -> Option<()> {
    let (options, a) = (unchecked().method(Method::Lu).route(Route::Fronts), definite(&patterns::diagonal(170), 1));
    let (context, options) = (SparseContext::new().unwrap(), options.expected_factorizations(u64::MAX));
    solve_each(run, context, options, &[a.clone(), mapped(&a, |_, _, value| value * 2.0)], 1).map(drop)
}

fn enqueued(run: &Run) -> Option<()> {
    let (context, a) = upload(run, DEFINITE[0])?;
    let (mut solver, mut x) = (run.step(|| Solver::new(&context, &a))?, context.zeros(2));
    run.step(|| solver.factorize());
    // A failed enqueued call must not affect later calls, even if the wait for it fails too.
    run.step(|| match solver.enqueue_solve(&[f64::NAN; 2], &mut x, 0).map(drop).and(solver.wait()) {
        Err(Error::Enqueued { .. }) => Ok(()),
        other => other.map(|()| panic!("NaN was accepted")),
    });
    let values = context.buffer(&parse::<f64>(DEFINITE[1]).values).unwrap();
    run.step(|| solver.enqueue_refactor(&values).map(drop));
    let solved = run.step(|| solver.enqueue_solve(&[0.0, 9.0], &mut x, 1).map(drop).and(solver.wait()));
    check(solved.and_then(|()| run.step(|| x.to_vec())), &[1.0, 2.0]);
    check(run.step(|| solver.solve(&[1.0, 4.0])), &[1.0, 1.0]);
    // The solver is dropped with this call in flight.
    run.step(|| solver.enqueue_refactor(&values).map(drop))
}

fn queries(run: &Run) -> Option<()> {
    let (context, a) = upload(run, "1 2; 2 1")?;
    let mut solver = run.step(|| Solver::with_options(&context, &a, mixed()))?;
    // The determinant replaces the single-precision factors. If that fails, the solver may need its values again.
    let found = (0..2).find_map(|_| run.attempt(solver.determinant()));
    let found =
        found.or_else(|| run.attempt(solver.refactor(&[1.0, 2.0, 2.0, 1.0]).and_then(|()| solver.determinant())));
    check(found.map(|found| vec![found.sign * found.log_modulus.exp()]), &[-3.0]);
    run.step(|| solver.inertia()).inspect(|found| assert_eq!((found.positive, found.negative), (1, 1)));
    check(run.step(|| solver.solve_as(Operation::Transpose, &[5.0, 4.0])), &[1.0, 2.0]);
    Some(())
}

/// The first instance's pivots do not suit the second, which is therefore solved alone.
fn batch(run: &Run, options: Options) -> Option<()> {
    let (context, a) = upload(run, DEFINITE[0])?;
    let mut batch = run.step(|| BatchSolver::with_options(&context, &a, options.clone()))?;
    let b = context.buffer(&[6.0, 7.0, 2.0, 1.0]).unwrap();
    for (factor, x) in [(1.0, [1.0, 2.0, 1.0, 2.0]), (2.0, [0.5, 1.0, 0.5, 1.0])] {
        let values = [4.0, 1.0, 1.0, 3.0, 0.0, 1.0, 1.0, 0.0].map(|value| value * factor);
        run.step(|| batch.refactor(Columns::new(&values, 4, 2)));
        check(run.step(|| batch.solve(Columns::new(&b, 2, 2))), &x);
    }
    Some(())
}

fn krylov(run: &Run) -> Option<()> {
    let (context, a) = upload(run, DEFINITE[0])?;
    let (mut solver, b) = (run.step(|| Solver::new(&context, &a))?, context.buffer(&[6.0, 7.0]).unwrap());
    for mut krylov in [Krylov::conjugate_gradients(), Krylov::fgmres(2)] {
        let mut x = context.zeros(2);
        let solved = run.step(|| krylov.solve(&a, &mut solver, &b, &mut x));
        check(solved.and_then(|_| run.step(|| x.to_vec())), &[1.0, 2.0]);
    }
    Some(())
}

fn schur(run: &Run) -> Option<()> {
    let (context, a) = upload(run, DEFINITE[0])?;
    let mut schur = run.step(|| Schur::new(&context, &a, &[1]))?;
    check(run.step(|| schur.complement().map(<[f64]>::to_vec)), &[2.75]);
    // New values that are only on the GPU.
    let mut values = context.buffer(&parse::<f64>(DEFINITE[1]).values).unwrap();
    run.step(|| values.device_address_mut())?;
    run.step(|| schur.refactor(&values));
    check(run.step(|| schur.condense(&[4.0, 3.0])), &[5.0]);
    Some(())
}

/// Products and sums on two streams. If new values fail, no product may use the old.
fn buffers(run: &Run) -> Option<()> {
    let (first, mut a) = upload(run, "0 0; 0 0")?;
    let mut second = first.clone();
    second.set_stream(&run.step(|| first.new_stream())?).unwrap();
    let [mut x, values] = [&[3.0, 4.0][..], &[1.0, 2.0, 0.0, 1.0]].map(|values| first.buffer(values).unwrap());
    let (mut y, mut length) = (first.zeros(2), first.scalar());
    run.step(|| x.pin());
    run.step(|| first.norm(&x, &mut length))?;
    run.step(|| a.set_values(&[9.0; 4]));
    run.step(|| a.set_values(&values));
    check(run.step(|| a.multiply(&[1.0, 2.0])), &[5.0, 2.0]);
    run.step(|| second.multiply(&length, &a, Operation::Transpose, &x, 0.0, &mut y))?;
    let length = if run.step(|| y.resize(4)).is_some() { 4 } else { 2 };
    check(run.step(|| y.to_vec()), &[15.0, 50.0, 0.0, 0.0][..length]);
    let mut both = [0.0; 4];
    let x = Columns::new(&values, 2, 2);
    let done = run.step(|| first.multiply(1.0, &a, Operation::Plain, x, 0.0, ColumnsMut::new(&mut both, 2, 2)));
    check(done.map(|()| both.to_vec()), &[5.0, 2.0, 2.0, 1.0]);
    Some(())
}

fn adopted() -> Outcome {
    let owner = gpu().builder().build()?;
    let handles = owner.raw_handles().unwrap();
    // SAFETY: the stream belongs to the context, and their owner outlives every run.
    let builder = unsafe { SparseContext::builder().adopt_raw(handles.context, handles.stream) };
    inject_faults(&|run| solver(run, run.step(|| builder.clone().build())?, unchecked(), &DEFINITE[..1], 1))
}

/// A program whose text contains "include" is never cached, so every run calls the compiler.
fn compiler() -> Outcome {
    let context = gpu().builder().build()?;
    let programs = context.programs()?;
    inject_faults(&|run| {
        run.step(|| programs.add("mine", "extern \"C\" __global__ void included() {}", &[]))?;
        let kernel = run.step(|| programs.kernel("mine", "included"));
        programs.remove("mine");
        kernel.map(drop)
    })?;
    inject_faults(&|run| {
        run.step(|| match programs.add("broken", "#include <absent>", &[]) {
            Err(Error::Build { .. }) => Ok(()),
            other => other.map(|()| panic!("it was built")),
        })
    })
}

/// A long copy asks for pinned memory to go faster, and must do without it.
fn long_copies() -> Outcome {
    let values = vec![1.0; 300_000];
    let copy = |failing: i64| -> Outcome<_> {
        let context = SparseContext::builder().device(sparsefront::Device::Cuda(0)).build()?;
        let before = emulator_calls();
        emulator_fail_at(failing);
        let copied = context.buffer(&values).and_then(|mut x| context.scale(2.0, &mut x).and_then(|()| x.to_vec()));
        emulator_fail_at(0);
        assert!(copied.iter().flatten().all(|&x| x == 2.0), "call {failing}");
        Ok((copied, emulator_calls() - before))
    };
    let (copied, calls) = copy(0)?;
    assert_eq!(copied?.len(), values.len());
    for failing in 1..=calls {
        let copied = copy(failing)?.0.map(drop);
        assert!(
            !matches!(copied, Err(Error::OutOfMemory { memory: sparsefront::Memory::Pinned, .. })),
            "call {failing}"
        );
    }
    Ok(())
}
