//! Progress, and cancelling at every turn of the callback.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use sparsefront::testing::{Tuning, tuned};
use sparsefront::{BatchSolver, Device, ErrorKind, Krylov, Phase, Progress, Route, Schur};

use crate::batch::{cramped, mesh};
use crate::batch_instances::{Instances, varied};
use crate::ladder::{hopeless, natural};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    type Test = fn(&Engine) -> Outcome;
    let tests: [(_, Test); 7] = [
        ("fronts", fronts),
        ("recovery", recovery),
        ("least_squares", least_squares),
        ("iterations", iterations),
        ("complement", complement),
        ("batches", batches),
        ("enqueued", enqueued),
    ];
    tests.into_iter().for_each(|(name, test)| suite.on_engines(&format!("cancelling::{name}"), &[], test));
    suite.add("cancelling::analysis", &[], analysis);
    suite.add("cancelling::left_looking", &[], left_looking);
}

/// One run of a scenario, whose callback stops it at one turn.
struct Run {
    turn: usize,
    told: Arc<Mutex<Vec<Progress>>>,
}

impl Run {
    /// Every third run stops by a panic. A GPU's factorizations come in several parts.
    fn options(&self, options: Options) -> Options {
        let (turn, told) = (self.turn, self.told.clone());
        options.progress(move |progress| {
            let mut told = told.lock().unwrap();
            told.push(progress);
            let stops = told.len() - 1 == turn;
            drop(told);
            if stops && turn % 3 == 2 {
                std::panic::resume_unwind(Box::new("a callback's panic"));
            }
            if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }

    /// Makes a call, which must be cancelled at once if its turn came, and otherwise not.
    fn once<R>(&self, call: impl FnOnce() -> sparsefront::Result<R>) -> Outcome<Option<R>> {
        let turns = || self.told.lock().unwrap().len();
        let (before, outcome) = (turns(), call());
        if !(before..turns()).contains(&self.turn) {
            return Ok(Some(outcome?));
        }
        assert_refused!(outcome, error @ Error::Cancelled if error.kind() == ErrorKind::Cancelled);
        assert_eq!(turns() - 1, self.turn, "the callback ran after it had stopped the work");
        Ok(None)
    }

    /// Likewise, and again if it was cancelled.
    fn call<R>(&self, mut call: impl FnMut() -> sparsefront::Result<R>) -> Outcome<R> {
        self.once(&mut call)?.map_or_else(|| Ok(call()?), Ok)
    }

    /// Every other run leaves a cancelled refactorization for the next solve to finish.
    fn refactor(&self, solver: &mut Solver<f64>, values: &[f64]) -> Outcome {
        if self.once(|| solver.refactor(values))?.is_none() && self.turn.is_multiple_of(2) {
            solver.refactor(values)?;
        }
        Ok(())
    }
}

fn in_parts(options: Options) -> Options {
    tuned(options, Tuning { part_flops: 3e4, ..Tuning::default() })
}

/// Runs a scenario with no callback, then stops it at each turn, and expects the same bits. It gives what a whole run
/// was told, which must include the ends of these phases.
fn in_turn(
    options: Options,
    phases: &[Phase],
    scenario: impl Fn(&Run, Options) -> Outcome<Vec<f64>>,
) -> Outcome<Vec<Progress>> {
    let expected = scenario(&Run { turn: usize::MAX, told: Arc::default() }, options.clone())?;
    for turn in 0.. {
        let run = Run { turn, told: Arc::default() };
        let found = scenario(&run, run.options(options.clone()))?;
        let told = run.told.lock().unwrap();
        assert!(bits(&found) == bits(&expected), "other bits after turn {turn}, at {:?}", told.get(turn));
        if told.len() > turn {
            continue;
        }
        for [last, next] in told.windows(2).map(|pair| [pair[0], pair[1]]) {
            let rises = next.phase != last.phase || next.share >= last.share || next.share == 0.0;
            assert!(rises && (0.0..=1.0).contains(&next.share), "{next:?} follows {last:?}");
        }
        for &phase in phases {
            assert!(told.iter().any(|told| (told.phase, told.share) == (phase, 1.0)), "{phase} never ended");
        }
        return Ok(told.clone());
    }
    unreachable!()
}

#[track_caller]
fn assert_told_midway(told: &[Progress], phase: Phase) {
    assert!(told.iter().any(|told| told.phase == phase && (0.1..0.98).contains(&told.share)), "{phase}: {told:?}");
}

/// Uploads `a`, and solves for each set of values in turn.
fn solves(
    engine: &Engine,
    options: Options,
    a: &Triplets<f64>,
    all: &[&Triplets<f64>],
    columns: usize,
) -> Outcome<Vec<Progress>> {
    let (context, b) = (engine.context(), Random(1).vector::<f64>(a.rows * columns));
    let uploaded = context.upload(a)?;
    in_turn(options, &[Phase::Ordering, Phase::Factorizing, Phase::Solving], |run, options| {
        let (mut solver, mut x) = (Solver::with_options(context, &uploaded, options)?, Vec::new());
        for values in all {
            if !std::ptr::eq(*values, a) {
                run.refactor(&mut solver, &values.values)?;
            }
            x.extend(run.call(|| solver.solve(Columns::new(&b, a.rows, columns)))?);
        }
        Ok(x)
    })
}

fn fronts(engine: &Engine) -> Outcome {
    let (graph, options) = (patterns::family(3, 30, 36), in_parts(Options::new().route(Route::Fronts)));
    let graph = if engine.name() == "emulator" { patterns::dense(100) } else { graph.beside(patterns::dense(100)) };
    let [old, new] = [1, 2].map(|seed| definite::<f64>(&graph, seed));
    assert_told_midway(&solves(engine, options.clone(), &old, &[&old, &new], 1)?, Phase::Factorizing);
    let [old, new] = [1, 2].map(|seed| Class::General.hollow::<f64>(&patterns::grid(5, 2), seed));
    assert_told_midway(&solves(engine, options.clone(), &old, &[&new], engine.size(33, 70))?, Phase::Solving);
    if engine.name() != "emulator" {
        let [old, new] = [1, 2].map(|seed| Class::Indefinite.hollow::<f64>(&graph, seed));
        solves(engine, options.mixed_precision(true), &old, &[&new, &old], 1)?;
    }
    Ok(())
}

/// From Cholesky to LDL, from single precision to double, and to the last rung.
fn recovery(engine: &Engine) -> Outcome {
    let options = Options::new().route(Route::Fronts);
    let [old, new] = ["2 1; 1 2", "1 2; 2 1"].map(parse::<f64>);
    solves(engine, options.clone(), &old, &[&old, &new], 1)?;
    let close = parse::<f64>("1 1; 1 1.000000001");
    solves(engine, options.mixed_precision(true), &close, &[&close], 1)?;
    if engine.name() != "emulator" {
        for class in [Class::General, Class::Indefinite] {
            let hard = hopeless::<f64>(class);
            solves(engine, natural(class).route(Route::Fronts), &hard, &[&hard], 1)?;
        }
    }
    Ok(())
}

fn least_squares(engine: &Engine) -> Outcome {
    let [old, new] = [1, 2].map(|seed| blocks::<f64>(1, [engine.size(70, 90), 66, 0], seed));
    assert_told_midway(&solves(engine, in_parts(Options::new()), &old, &[&new], 1)?, Phase::Factorizing);
    let mut deficient = parse::<f64>("1 2 3; 2 4 1; 3 6 .; 1 2 5");
    deficient.cols = 3;
    solves(engine, Options::new(), &deficient, &[&deficient], 1)?;
    let wide = adjoint(&deficient);
    solves(engine, Options::new(), &wide, &[&wide], 1).map(drop)
}

fn analysis() -> Outcome {
    let engine = Engine::new(Device::Cpu, false);
    let a = engine.context().upload(&Class::General.hollow::<f64>(&patterns::grid(24, 2), 1))?;
    let options = Options::new().ordering(Ordering::NestedDissection).route(Route::Fronts);
    let told = in_turn(options, &[Phase::Matching, Phase::Ordering, Phase::Planning], |run, options| {
        let mut solver = Solver::with_options(engine.context(), &a, options)?;
        Ok(run.call(|| solver.analyse())?.permutation().into_iter().map(|unknown| unknown as f64).collect())
    })?;
    assert_told_midway(&told, Phase::Ordering);
    Ok(())
}

fn left_looking() -> Outcome {
    let (engine, graph) = (Engine::new(Device::Cpu, false), patterns::grid(4, 2).beside(patterns::dense(20)));
    let [old, new] = [1, 2].map(|seed| Class::General.hollow::<f64>(&graph, seed));
    // These values need another search.
    let other =
        mapped(&new, |row, col, value| value * if value.norm() > 5.0 && (row + col) % 2 == 1 { 1e-9 } else { 1.0 });
    let told = solves(&engine, Options::new().route(Route::LeftLooking), &old, &[&new, &other], 1)?;
    assert_told_midway(&told, Phase::Factorizing);
    Ok(())
}

fn iterations(engine: &Engine) -> Outcome {
    let [old, new] = [1, 2].map(|seed| definite::<f64>(&patterns::chain(engine.size(6, 40)), seed));
    let (context, b) = (engine.context(), engine.context().buffer(&vec![1.0; old.rows])?);
    let (old, new) = (context.upload(&old)?, context.upload(&new)?);
    for method in [Krylov::conjugate_gradients, || Krylov::fgmres(8)] {
        let told = in_turn(Options::new(), &[Phase::Iterating], |run, options| {
            let (mut solver, mut x) = (Solver::with_options(context, &old, options)?, context.zeros(b.len()));
            let mut krylov = method().max_steps(1000);
            run.call(|| krylov.solve(&new, &mut solver, &b, &mut x))?;
            Ok(x.to_vec()?)
        })?;
        assert_told_midway(&told, Phase::Iterating);
    }
    Ok(())
}

fn complement(engine: &Engine) -> Outcome {
    let a = engine.context().upload(&definite::<f64>(&patterns::grid(5, 2), 1))?;
    let options = tuned(Options::new(), Tuning { part_flops: 1.0, ..Tuning::default() });
    let told = in_turn(options, &[Phase::Factorizing], |run, options| {
        let mut schur = Schur::with_options(engine.context(), &a, &[3, 12, 20], options)?;
        run.call(|| schur.complement().map(<[f64]>::to_vec))
    });
    told.map(drop)
}

fn batches(engine: &Engine) -> Outcome {
    let (a, context) = (mesh::<f64>(), engine.context());
    let uploaded = context.upload(&a)?;
    for (options, count) in [(Options::new(), 19), (cramped(&a), 19), (Options::new().route(Route::Fronts), 3)] {
        let instances = Instances::new(varied(&a, count), 1);
        let values = instances.values();
        let (values, b) = (Columns::new(&values, a.values.len(), count), Columns::new(&instances.b, a.rows, count));
        in_turn(options, &[Phase::Factorizing, Phase::Solving], |run, options| {
            let mut batch = BatchSolver::with_options(context, &uploaded, options)?;
            if run.once(|| batch.refactor(values))?.is_none() {
                assert_refused!(batch.solve(b), Error::Cancelled);
                batch.refactor(values)?;
            }
            run.call(|| batch.solve(b))
        })?;
    }
    Ok(())
}

/// On a GPU these calls neither wait nor run the callback, though the factorization has parts.
fn enqueued(engine: &Engine) -> Outcome {
    let [old, new] = [1, 2].map(|seed| definite::<f64>(&patterns::dense(100), seed));
    let context = engine.builder().build()?;
    let (a, values, b) = (context.upload(&old)?, context.buffer(&new.values)?, context.buffer(&[1.0; 100])?);
    let told = in_turn(in_parts(Options::new()), &[Phase::Factorizing], |run, options| {
        let (mut solver, mut x) = (Solver::with_options(&context, &a, options)?, context.zeros(100));
        run.call(|| solver.factorize())?;
        run.once(|| solver.enqueue_refactor(&values).map(drop))?;
        solver.enqueue_solve(&b, &mut x, 1)?.wait()?;
        Ok(x.to_vec()?)
    })?;
    let ends = told.iter().filter(|told| (told.phase, told.share) == (Phase::Factorizing, 1.0)).count();
    assert_eq!(ends, if engine.device == Device::Cpu { 2 } else { 1 });
    Ok(())
}
