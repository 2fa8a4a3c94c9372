//! The same bits every time, and solvers on many threads.

use std::{sync::Barrier, thread};

use rayon::prelude::*;
use sparsefront::cudarc::driver::CudaContext;
use sparsefront::{Analysis, Buffer, SparseContext, SparseMatrix};

use crate::fronts::all_library;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices: same_bits, moves_between_threads, concurrent_solvers);
    suite.add("cpu::same_bits_with_pivoting", &[], same_bits_with_pivoting);
    suite.add("cpu::f32::solves_with_look_ahead", &[], solves_with_look_ahead::<f32>);
    suite.add("cpu::f64::solves_with_look_ahead", &[], solves_with_look_ahead::<f64>);
    suite.add("cpu::c64::solves_with_look_ahead", &[], solves_with_look_ahead::<Complex64>);
    suite.add("cpu::f64::same_bits_for_a_large_circuit", &[], same_bits_for_a_large_circuit);
    suite.add("cpu::f64::inside_a_parallel_iterator", &[], inside_a_parallel_iterator);
    suite.alone(|suite| suite.on_gpu("f64::beside_waits_for_the_device", &[], beside_waits_for_the_device));
}

/// A worker of the caller's pool that waits for the context's threads must not take the next item meanwhile, or its
/// stack would grow with every item.
fn inside_a_parallel_iterator() -> Outcome {
    let context = SparseContext::builder().device(sparsefront::Device::Cpu).threads(2).build()?;
    let (a, pool) = (parse::<f64>("4 1; 1 3"), rayon::ThreadPoolBuilder::new().num_threads(2).build()?);
    thread_local!(static BUSY: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    let solve = |_| {
        assert!(!BUSY.replace(true), "an item started inside another");
        check_solves(&mut Solver::new(&context, &context.upload(&a)?)?, &a, 1).inspect(|()| BUSY.set(false))
    };
    pool.install(|| (0..200).into_par_iter().with_max_len(1).try_for_each(solve))
}

/// Another thread keeps waiting for the whole device. Such a wait fails if any stream is being captured into a graph,
/// and spoils that capture too.
fn beside_waits_for_the_device(target: &Target) -> Outcome {
    let (a, theirs) = (definite::<f64>(&patterns::grid(target.size(4, 40), 2), 1), CudaContext::new(0)?);
    thread::scope(|scope| {
        let solving =
            scope.spawn(|| (0..target.size(2, 20)).try_for_each(|_| check_solves(&mut target.solver(&a)?, &a, 1)));
        while !solving.is_finished() {
            theirs.synchronize()?;
            thread::yield_now();
        }
        solving.join().unwrap()
    })
}

fn same_bits<T: Element>(target: &Target) -> Outcome {
    // On the CPU the top fronts are large enough to be shared between threads.
    let a = scattered(&definite::<T>(&patterns::grid(target.size(6, 24), 3), 1));
    let known = known_solution(&a, 4);
    let answers = |solver: &mut Solver<T>| -> Outcome<_> {
        let x = solver.solve(Columns::new(&known.1, a.rows, 4))?;
        assert_close(&x, &known.0);
        Ok([x, solver.solve(&known.1[..a.rows])?].concat())
    };
    let mut solver = target.solver(&a)?;
    let first = answers(&mut solver)?;
    for _ in 0..3 {
        solver.refactor(&a.values)?;
        assert!(bits(&answers(&mut solver)?) == bits(&first), "another run differs");
    }
    for threads in [1, 2, 5] {
        let context = target.builder().threads(threads).build()?;
        let mut other = Solver::new(&context, &context.upload(&a)?)?;
        assert_eq!(other.analyse()?.permutation(), solver.analyse()?.permutation());
        assert!(bits(&answers(&mut other)?) == bits(&first), "a solver on {threads} threads differs");
    }
    Ok(())
}

/// Checks the solves with a matrix and with its adjoint, for one right-hand side and for several, on two sizes of pool.
fn check_same_bits_on_cpu<T: Element>(a: &Triplets<T>, options: Options) -> Outcome {
    let answers = |threads: usize| -> Outcome<Vec<T>> {
        let context = SparseContext::builder().device(sparsefront::Device::Cpu).threads(threads).build()?;
        let (mut solver, mut all) = (Solver::with_options(&context, &context.upload(a)?, options.clone())?, Vec::new());
        for (operation, cols) in [(Operation::Plain, 1), (Operation::Plain, 5), (Operation::Adjoint, 5)] {
            let (x, b) = known_solution(&operated(a, operation), cols);
            let found = solver.solve_as(operation, Columns::new(&b, a.rows, cols))?;
            assert_within(&widened(&found), &widened(&x), 1e-9);
            assert!(!solver.report().rungs.fgmres && solver.report().factorizations == 1);
            all.extend(found);
        }
        Ok(all)
    };
    assert!(bits(&answers(1)?) == bits(&answers(3)?));
    Ok(())
}

fn same_bits_with_pivoting() -> Outcome {
    let graph = patterns::grid(14, 3).beside(patterns::family(2, 200, 300));
    for class in [Class::Indefinite, Class::General] {
        check_same_bits_on_cpu(&class.matrix::<f64>(&graph, 1), class.options())?;
    }
    Ok(())
}

/// One right-hand side goes through a wide front in blocks of 128 columns. These fronts end with a block of one column, a
/// whole one and a part of one. The check is off, so that refinement cannot mend a mistake.
fn solves_with_look_ahead<T: Element>() -> Outcome {
    let graph = patterns::front(257, 300).beside(patterns::dense(384)).beside(patterns::dense(700));
    for class in Class::all::<T>() {
        let (a, options) = (class.matrix::<T>(&graph, 1), class.options().ordering(Ordering::Natural).check(false));
        let answers = |threads: usize| -> Outcome<Vec<T>> {
            let context = SparseContext::builder().device(sparsefront::Device::Cpu).threads(threads).build()?;
            let options = options.clone().route(sparsefront::Route::Fronts);
            let (mut solver, mut all) = (Solver::with_options(&context, &context.upload(&a)?, options)?, Vec::new());
            for operation in [Operation::Plain, Operation::Adjoint] {
                let (x, b) = known_solution(&operated(&a, operation), 1);
                let found = solver.solve_as(operation, &b)?;
                assert_close(&found, &x);
                all.extend(found);
            }
            Ok(all)
        };
        assert!(bits(&answers(1)?) == bits(&answers(3)?), "the bits differ for the class {}", class.name());
    }
    Ok(())
}

/// One block is large enough to be divided among threads. A source before it and a sum after it lie outside the block.
fn same_bits_for_a_large_circuit() -> Outcome {
    let mut a = whole(&definite::<f64>(&patterns::family(1200, 12, 6), 1));
    let (sum, source) = (a.rows, a.rows + 1);
    (a.rows, a.cols) = (a.rows + 2, a.cols + 2);
    (0..sum).step_by(3).flat_map(|k| [(sum, k), (k, source)]).for_each(|(row, col)| a.push(row, col, 0.01));
    [sum, source].into_iter().for_each(|k| a.push(k, k, 1.0));
    check_same_bits_on_cpu(&a, Options::new().route(sparsefront::Route::LeftLooking))
}

fn moves_between_threads<T: Element>(target: &Target) -> Outcome {
    fn shareable<S: Send + Sync + 'static>() {}
    shareable::<(SparseContext, SparseMatrix<T>, Buffer<T>, Analysis, Options, Error)>();

    let [first, second] = [1, 2].map(|seed| definite::<T>(&patterns::grid(6, 2), seed));
    let mut solver = target.solver(&first)?;
    check_solves(&mut solver, &first, 1)?;
    let elsewhere = thread::spawn(move || {
        check_solves(&mut solver, &first, 1)?;
        solver.refactor(&second.values)?;
        check_solves(&mut solver, &second, 3)
    });
    elsewhere.join().unwrap()
}

/// The threads record graphs, call cuBLAS, multiply and free memory on one context at the same time.
fn concurrent_solvers<T: Element>(target: &Target) -> Outcome {
    const THREADS: u64 = 4;
    let graph = patterns::family(2, target.size(40, 200), 70).beside(patterns::grid(target.size(4, 40), 2));
    let original = definite::<T>(&graph, 0);
    let (a, start) = (target.context().upload(&original)?, Barrier::new(THREADS as usize));
    let work = |thread: u64| -> Outcome {
        start.wait();
        for round in 0..target.size(1, 10) as u64 {
            let options = sparsefront::testing::tuned(Options::new(), all_library());
            let mut solver = Solver::with_options(target.context(), &a, options)?;
            check_solves(&mut solver, &original, 1)?;
            let own = definite::<T>(&graph, 1 + thread + THREADS * round);
            solver.refactor(&own.values)?;
            check_solves(&mut solver, &own, 1 + thread as usize)?;
            let (x, b) = known_solution(&original, 1);
            assert_close(&a.multiply(&x)?, &b);
        }
        Ok(())
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}
