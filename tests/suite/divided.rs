//! Factors that are divided among several GPUs of one process, or between a GPU and the host's memory.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use sparsefront::testing::{Tuning, tuned};
use sparsefront::{MemoryManager, Phase, Places, Report, Route, Schur, SparseContext, model};

use crate::out_of_memory::Limit;
use crate::support::{patterns::Graph, *};

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_gpu, all: out_of_core, on_several_gpus);
    suite.on_gpu("divided::front_larger_than_the_gpu", &[], front_larger_than_the_gpu);
    suite.on_gpu("divided::odd_shapes", &[], odd_shapes);
    suite.on_gpu("divided::many_parts", &[], many_parts);
    suite.on_gpu("divided::faults_of_the_values", &[], faults_of_the_values);
    suite.on_gpu("divided::recovery_and_queries", &[], recovery_and_queries);
    suite.on_gpu("divided::other_tools", &[], other_tools);
    suite.on_gpu("divided::cancellation", &[], cancellation);
    suite.alone(|suite| {
        suite.on_gpu("divided::least_memory", &[], least_memory);
        suite.on_gpu("divided::making_room_for_a_solve", &[], making_room_for_a_solve);
    });
}

/// The options for factors that take the least memory that will do.
pub fn squeezed(options: Options) -> Options {
    tuned(options, Tuning { least_memory: true, ..Tuning::default() })
}

/// A context that names the first GPU so many times.
fn parts(count: usize) -> Outcome<SparseContext> {
    Ok(SparseContext::builder().gpus(&vec![0; count]).build()?)
}

fn solver<T: Element>(context: &SparseContext, a: &Triplets<T>, options: Options) -> Outcome<Solver<T>> {
    Ok(Solver::with_options(context, &context.upload(a)?, options.route(Route::Fronts))?)
}

/// Factorizes twice, and solves with A and with its transpose or adjoint for several numbers of columns.
fn check<T: Element>(context: &SparseContext, class: Class, graph: &Graph, options: Options) -> Outcome<Report> {
    let [first, second] = [1, 2].map(|seed| class.matrix::<T>(graph, seed));
    let mut solver = solver(context, &first, options)?;
    check_solves(&mut solver, &first, 1)?;
    solver.refactor(&second.values)?;
    check_solves_as(&mut solver, Operation::Transpose, &second, 2)?;
    if class != Class::Definite {
        check_solves_as(&mut solver, Operation::Adjoint, &second, 1)?;
    }
    let report = solver.report().clone();
    assert_eq!((report.device, report.factorizations, report.method), (context.device(), 2, class.method()));
    assert_eq!(report.refinement_steps, 0, "refinement may be hiding wrong factors");
    Ok(report)
}

fn out_of_core<T: Element>(target: &Target, class: Class) -> Outcome {
    let graph = patterns::grid(target.size(13, 36), 3);
    let report = check::<T>(target.context(), class, &graph, squeezed(class.options()))?;
    let kept = report.out_of_core.expect("the factors fitted");
    assert!(kept.factor_bytes_on_host > 0 && kept.host_bytes >= kept.factor_bytes_on_host, "{kept:?}");
    assert!(kept.factor_bytes_on_gpu + kept.factor_bytes_on_host >= report.factor_entries * size_of::<T>() as u64);
    Ok(())
}

fn on_several_gpus<T: Element>(target: &Target, class: Class) -> Outcome {
    let (count, graph) = (2 + usize::from(T::IS_COMPLEX), patterns::grid(target.size(10, 36), 3));
    let report = check::<T>(&parts(count)?, class, &graph, class.options().ordering(Ordering::NestedDissection))?;
    assert_eq!((report.memory_bytes_per_part.len(), report.out_of_core), (count, None));
    assert_eq!(report.memory_bytes_per_part.iter().sum::<u64>(), report.memory_bytes);
    Ok(())
}

/// The first front and its contribution block take several windows. The arrow fills in to one front that two parts share.
fn front_larger_than_the_gpu(_: &Target) -> Outcome {
    for (count, class, graph) in
        [(1, Class::General, patterns::front(600, 200)), (2, Class::Definite, patterns::arrow(1600, 1))]
    {
        let report =
            check::<f64>(&parts(count)?, class, &graph, squeezed(class.options().ordering(Ordering::Natural)))?;
        assert!(report.out_of_core.is_some_and(|kept| kept.factor_bytes_on_host > 0));
    }
    Ok(())
}

/// Some parts get nothing, and some fronts have no pivots or no parent.
fn odd_shapes(_: &Target) -> Outcome {
    let forest =
        patterns::grid(6, 3).beside(patterns::chain(40)).beside(patterns::dense(70)).beside(patterns::diagonal(9));
    let graphs = [
        patterns::diagonal(1),
        patterns::diagonal(50),
        patterns::chain(300),
        patterns::arrow(200, 2),
        patterns::family(20, 5, 70),
        forest,
    ];
    let context = parts(3)?;
    for (graph, class) in graphs.iter().flat_map(|graph| [Class::Definite, Class::General].map(|class| (graph, class)))
    {
        case((graph.size, class.name()), || check::<f64>(&context, class, graph, class.options()).map(drop))?;
    }
    assert_bad_input(SparseContext::builder().gpus(&[]).build(), "the list of GPUs is empty");
    assert_refused!(SparseContext::builder().gpus(&[0, 999]).build(), Error::Unavailable(_));
    Ok(())
}

/// More than eight parts pass a block column on from one to the next. 40 columns take several groups.
fn many_parts(target: &Target) -> Outcome {
    let a = definite::<f64>(&patterns::dense(target.size(650, 3000)), 1);
    let mut solver = solver(&parts(10)?, &a, cholesky())?;
    check_solves(&mut solver, &a, 40)?;
    assert_no_recovery(&solver);
    Ok(())
}

fn faults_of_the_values(target: &Target) -> Outcome {
    let a = whole(&definite::<f64>(&patterns::grid(9, 3), 1));
    let (mut divided, mut single) = (solver(&parts(3)?, &a, cholesky())?, target.solver_with(&a, cholesky())?);
    divided.factorize().and(single.factorize())?;
    for (place, value) in
        [((5, 5), -1.0), ((700, 700), -1.0), ((364, 364), -1.0), ((400, 400), f64::NAN), ((11, 10), 5.0)]
    {
        let values = with_entry(&a, place, value.into()).values;
        assert_eq!(
            divided.refactor(&values).unwrap_err().to_string(),
            single.refactor(&values).unwrap_err().to_string()
        );
    }
    divided.refactor(&a.values)?;
    check_solves(&mut divided, &a, 1)
}

/// A saddle point problem needs 2 × 2 pivots and refinement, and a hollow unsymmetric matrix a matching.
fn recovery_and_queries(target: &Target) -> Outcome {
    let stokes = model::generate(&format!("stokes-{}", target.size(5, 14)))?.into_triplets::<f64>()?;
    for a in [stokes, Class::General.hollow(&patterns::grid(target.size(7, 20), 3), 1)] {
        let (mut divided, mut single) = (solver(&parts(2)?, &a, squeezed(Options::new()))?, target.solver(&a)?);
        let b = known_solution(&a, 9).1;
        let x = divided.solve(Columns::new(&b, a.rows, 9))?;
        assert_within(&widened(&x), &widened(&single.solve(Columns::new(&b, a.rows, 9))?), 1e-9);
        assert_eq!(divided.inertia().ok(), single.inertia().ok());
        let [found, expected] = [divided.determinant()?, single.determinant()?];
        assert_eq!(found.sign, expected.sign);
        assert_abs_diff_eq!(found.log_modulus, expected.log_modulus, epsilon = 1e-8 * a.rows as f64);
        assert_eq!((divided.report().device, divided.report().memory_bytes_per_part.len()), (target.device, 2));
    }
    Ok(())
}

/// Enqueued calls and Schur complements work on divided factors. Partial results move them to the first GPU.
fn other_tools(target: &Target) -> Outcome {
    let (context, a) = (parts(2)?, definite::<f64>(&patterns::grid(7, 3), 1));
    let ((x, b), mut divided) = (known_solution(&a, 1), solver(&context, &a, Options::new())?);
    let (b_on_gpu, mut found) = (context.buffer(&b)?, context.zeros(a.rows));
    divided.factorize()?;
    divided.enqueue_refactor(&context.buffer(&a.values)?)?;
    divided.enqueue_solve(&b_on_gpu, &mut found, 1)?.wait()?;
    assert_close(&found.to_vec()?, &x);
    assert_close(&divided.inverse(Places::Diagonal)?, &target.solver(&a)?.inverse(Places::Diagonal)?);
    assert_eq!(divided.report().memory_bytes_per_part.len(), 1);
    let schur = |context: &SparseContext| Schur::new(context, &context.upload(&a)?, &[3, 100, 200]);
    assert_close(schur(&context)?.complement()?, schur(target.context())?.complement()?);
    Ok(())
}

fn cancellation(target: &Target) -> Outcome {
    let (a, stop) = (definite::<f64>(&patterns::grid(target.size(10, 30), 3), 1), Arc::new(AtomicBool::new(true)));
    let stopping = stop.clone();
    let options = Options::new().progress(move |now| {
        if now.phase == Phase::Factorizing && (0.2..0.99).contains(&now.share) && stopping.load(Relaxed) {
            Break(())
        } else {
            Continue(())
        }
    });
    let mut solver = solver(
        &parts(2)?,
        &a,
        tuned(options, Tuning { part_flops: Some(1.0), least_memory: true, ..Tuning::default() }),
    )?;
    assert_refused!(solver.factorize(), Error::Cancelled);
    stop.store(false, Relaxed);
    check_solves(&mut solver, &a, 1)
}

/// The estimate's least memory is enough for everything, and one byte less is refused. Each limit repeats its bits.
fn least_memory(target: &Target) -> Outcome {
    let manager = MemoryManager::of_gpu(0);
    let stokes = model::generate(&format!("stokes-{}", target.size(9, 24)))?.into_triplets::<f64>()?;
    for a in [stokes, Class::General.matrix(&patterns::grid(target.size(14, 40), 3), 1)] {
        let (before, b) = (manager.used(), known_solution(&a, 3).1);
        let estimate = target.solver(&a)?.estimate(1)?;
        assert!(estimate.least_gpu_bytes < estimate.gpu_bytes, "{estimate:?}");
        let solve = |bytes: u64, options: Options| {
            let _limit = Limit::leaving(bytes);
            let mut solver = target.solver_with(&a, options)?;
            solver.refactor(&a.values)?;
            let x = solver.solve_as(Operation::Transpose, Columns::new(&b, a.rows, 3))?;
            assert!(solver.report().out_of_core.is_some() && solver.report().device == target.device);
            assert!(
                solver.report().memory_bytes <= bytes
                    && manager.peak() - before <= solver.report().memory_bytes + 16384
            );
            Ok(x)
        };
        let least = estimate.least_gpu_bytes;
        assert_eq!(bits(&solve(least, Options::new())?), bits(&solve(least, Options::new())?));
        assert_refused!(solve(least - 1, Options::new()), Error::OutOfMemory { needed, .. } if needed == least);
        assert_refused!(solve(least, Options::new().out_of_core(false)), Error::OutOfMemory { needed, .. } if needed == estimate.gpu_bytes);
    }
    Ok(())
}

/// The automatic device stays on a GPU that holds the factors, but not 32 right-hand sides beside them.
fn making_room_for_a_solve(target: &Target) -> Outcome {
    let (context, a) = (SparseContext::new()?, definite::<f64>(&patterns::grid(target.size(14, 40), 3), 1));
    context.raw_handles();
    let mut solver = solver(&context, &a, Options::new().expected_factorizations(u64::MAX))?;
    let _limit = Limit::leaving(solver.estimate(1)?.gpu_bytes);
    check_solves(&mut solver, &a, 1)?;
    check_solves(&mut solver, &a, 32)?;
    let report = solver.report();
    assert_eq!((report.device, report.factorizations, &report.moved_to_cpu), (target.device, 2, &None));
    Ok(())
}
