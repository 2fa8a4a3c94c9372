//! Too little memory: the error's figures, the move to the CPU, and no abort on the host.

use std::ops::ControlFlow::{Break, Continue};

use sparsefront::{BatchSolver, Device, MemoryManager, Phase, Route, SparseContext, model};

use crate::harness::Stop;
use crate::harness::heap::{GRANTS, on_one_thread};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.alone(|suite| {
        suite.on_gpu("out_of_memory::under_a_limit", &[], under_a_limit);
        suite.on_gpu("out_of_memory::of_a_solve", &[], of_a_solve);
        suite.on_gpu("out_of_memory::of_a_batch", &[], of_a_batch);
        suite.on_gpu("out_of_memory::of_a_resident_batch", &[], of_a_resident_batch);
        suite.on_gpu("out_of_memory::of_real_memory", &[], of_real_memory);
    });
    suite.add("out_of_memory::each_large_allocation_of_the_host", &[], each_large_allocation);
    suite.add("out_of_memory::more_than_any_host", &[], more_than_any_host);
}

/// A limit on the GPU's memory, which lasts until it is dropped.
pub struct Limit;

impl Limit {
    /// Allows this many bytes beyond those in use.
    pub fn leaving(bytes: u64) -> Self {
        let manager = MemoryManager::of_gpu(0);
        manager.set_limit(Some(manager.used() + bytes));
        manager.reset_peak();
        Self
    }
}

impl Drop for Limit {
    fn drop(&mut self) {
        MemoryManager::of_gpu(0).set_limit(None);
    }
}

/// A square and a tall matrix whose factors are dense, and worth a GPU.
fn problems() -> [Triplets<f64>; 2] {
    [definite(&patterns::arrow(420, 1), 1), blocks(1, [160, 90, 0], 1)]
}

/// Options under which the automatic device starts CUDA at once, and factors never go to the host's memory.
fn for_many() -> Options {
    Options::new().expected_factorizations(u64::MAX).out_of_core(false)
}

fn solver(context: &SparseContext, a: &Triplets<f64>) -> Outcome<Solver<f64>> {
    Ok(Solver::with_options(context, &context.upload(a)?, for_many().ordering(Ordering::Natural))?)
}

fn check_answers(solver: &mut Solver<f64>, a: &Triplets<f64>, columns: usize) -> Outcome {
    let x = Random(1).vector::<f64>(a.cols * columns);
    assert_within(&widened(&solver.solve(Columns::new(&product(a, &x), a.rows, columns))?), &widened(&x), 1e-9);
    Ok(())
}

#[track_caller]
fn assert_moved(solver: &Solver<f64>, needed: u64) {
    let (report, words) = (solver.report(), format!("out of device memory: {needed} bytes are needed, and "));
    assert!(report.device == Device::Cpu && report.moved_to_cpu.iter().any(|why| why.contains(&words)), "{report:?}");
}

fn under_a_limit(target: &Target) -> Outcome {
    let manager = MemoryManager::of_gpu(0);
    for a in problems() {
        let mut automatic = solver(&SparseContext::new()?, &a)?;
        let whole = automatic.estimate(1)?.gpu_bytes;
        let limit = Limit::leaving(whole - 1);
        check_answers(&mut automatic, &a, 1)?;
        assert_moved(&automatic, whole);
        assert_eq!(manager.peak(), manager.used());

        let mut named = solver(target.context(), &a)?;
        let whole = named.estimate(1)?.gpu_bytes;
        let Err(Error::OutOfMemory { memory: Memory::Device, needed, free: Some(free) }) = named.factorize() else {
            panic!("the factors fitted");
        };
        assert!(needed == whole && free < whole && free > whole / 2, "{needed} and {free} for {whole}");
        assert_eq!(manager.peak(), manager.used());
        // Raising the limit by exactly the shortfall that the error reported is enough.
        let spare = manager.limit().expect("there is one") - manager.used() + (needed - free);
        drop(limit);
        let _limit = Limit::leaving(spare);
        named.refactor(&a.values)?;
        check_answers(&mut named, &a, 1)?;
        assert_eq!((named.report().device, &named.report().moved_to_cpu), (target.device, &None));
    }
    Ok(())
}

fn of_a_solve(target: &Target) -> Outcome {
    for a in problems() {
        let (mut automatic, mut named) = (solver(&SparseContext::new()?, &a)?, solver(target.context(), &a)?);
        let whole = named.estimate(32)?.gpu_bytes;
        check_answers(&mut automatic, &a, 1).and_then(|()| check_answers(&mut named, &a, 1))?;
        assert_eq!(automatic.report().device, target.device);
        let _limit = Limit::leaving(20_000);
        let refused = named.solve(Columns::new(&vec![1.0; 32 * a.rows], a.rows, 32));
        assert_refused!(refused, Error::OutOfMemory { needed, free: Some(free), .. } if needed == whole && free < whole);
        check_answers(&mut named, &a, 1)?;
        check_answers(&mut automatic, &a, 32)?;
        let whole = automatic.estimate(32)?.gpu_bytes;
        assert_moved(&automatic, whole);
    }
    Ok(())
}

fn of_a_batch(target: &Target) -> Outcome {
    const COUNT: usize = 600;
    let a = whole(&definite::<f64>(&patterns::dense(60), 1));
    let ((x, b), values) = (known_solution(&a, COUNT), a.values.repeat(COUNT));
    let (values, b) = (Columns::new(&values, a.values.len(), COUNT), Columns::new(&b, a.rows, COUNT));
    // With 1,000 bytes the batch starts on the CPU. With 10 MiB it works in chunks on the GPU, and moves when the solve
    // finds no memory left.
    for (spare, device) in [(1000, Device::Cpu), (10 << 20, target.device)] {
        let (context, _limit) = (SparseContext::new()?, Limit::leaving(spare));
        let mut batch = BatchSolver::with_options(&context, &context.upload(&a)?, for_many())?;
        batch.refactor(values)?;
        assert_eq!(batch.report().device, device);
        let _none = Limit::leaving(0);
        assert_close(&batch.solve(b)?, &x);
        assert!(batch.report().device == Device::Cpu && batch.report().moved_to_cpu.is_some());
    }
    {
        // The report names the CPU even if the solve there is cancelled.
        let (context, _limit) = (SparseContext::new()?, Limit::leaving(10 << 20));
        let options = for_many()
            .progress(|now| if (now.phase, now.share) == (Phase::Solving, 1.0) { Break(()) } else { Continue(()) });
        let mut batch = BatchSolver::with_options(&context, &context.upload(&a)?, options)?;
        batch.refactor(values)?;
        assert!(batch.report().chunks > 1);
        let _none = Limit::leaving(0);
        assert_refused!(batch.solve(b), Error::Cancelled);
        assert_eq!((batch.report().device, batch.report().chunks), (Device::Cpu, 1));
    }
    let mut named = BatchSolver::new(target.context(), &target.context().upload(&a)?)?;
    let _limit = Limit::leaving(1000);
    assert_refused!(named.refactor(values), Error::OutOfMemory { needed, free: Some(free), .. } if needed > 10 * free);
    Ok(())
}

/// The GPU has the only copy of the values, which came as sorted rows, or as one triangle with duplicates.
fn of_a_resident_batch(target: &Target) -> Outcome {
    const COUNT: usize = 601;
    let triangle = definite::<Complex64>(&patterns::dense(60), 1);
    let mut sorted = Triplets::new(triangle.rows, triangle.cols);
    let (offsets, cols, entries) = by_rows(&whole(&triangle));
    for row in 0..triangle.rows {
        (offsets[row]..offsets[row + 1]).for_each(|at| sorted.push(row, cols[at], entries[at]));
    }
    for a in [sorted, scattered(&triangle)] {
        // Instance k is k + 1 times the matrix.
        let multiples = |part: &[Complex64]| -> Vec<_> {
            (1..=COUNT).flat_map(|times| part.iter().map(move |value| value * times as f64)).collect()
        };
        let (context, (x, b)) = (SparseContext::new()?, known_solution(&a, 1));
        let mut batch = BatchSolver::with_options(&context, &context.upload(&a)?, for_many())?;
        batch.refactor(Columns::new(&multiples(&a.values), a.values.len(), COUNT))?;
        assert_eq!((batch.report().device, batch.report().chunks), (target.device, 1));
        let _none = Limit::leaving(0);
        assert_close(&batch.solve(Columns::new(&multiples(&b), a.rows, COUNT))?, &x.repeat(COUNT));
        assert!(batch.report().device == Device::Cpu && batch.report().moved_to_cpu.is_some());
    }
    Ok(())
}

/// A buffer takes all but a little of what the driver has free, with no limit set.
fn of_real_memory(target: &Target) -> Outcome {
    const LEFT: u64 = 96 << 20;
    if target.name() == "emulator" {
        return Err(Stop::Ignored("the emulator's memory is the host's".into()));
    }
    let (named, automatic) = (target.context(), SparseContext::new()?);
    let Err(Error::OutOfMemory { free: Some(free), .. }) = named.zeros::<f64>(1 << 40).device_address() else {
        panic!("the driver should refuse 8 TiB, and say what is free");
    };
    let ballast = named.zeros::<f64>((free - LEFT) as usize / 8);
    ballast.device_address()?;
    let mut refused = Vec::new();
    for a in [model::poisson3d(44)?, incidence(&patterns::grid(26, 3), 1)] {
        let mut solver = Solver::with_options(&automatic, &automatic.upload(&a)?, for_many())?;
        let whole = solver.estimate(1)?.gpu_bytes;
        check_answers(&mut solver, &a, 1)?;
        assert_moved(&solver, whole);
        let mut solver = Solver::with_options(named, &named.upload(&a)?, for_many())?;
        let whole = solver.estimate(1)?.gpu_bytes;
        let error = solver.factorize().expect_err("the factors fitted");
        eprintln!("beside a buffer of {} bytes: {error}", free - LEFT);
        assert!(
            matches!(error, Error::OutOfMemory { needed, free: Some(free), .. } if needed == whole && free < whole)
        );
        refused.push((solver, a));
    }
    drop(ballast);
    for (solver, a) in &mut refused {
        check_answers(solver, a, 1)?;
        assert_eq!(solver.report().device, target.device);
    }
    Ok(())
}

/// The matrices are small and their factors are not. An allocation that could not fail would abort the suite.
fn each_large_allocation() -> Outcome {
    const COLUMNS: usize = 32;
    let square = definite::<f64>(&patterns::arrow(300, 1).beside(patterns::chain(1200)), 1);
    let (context, natural) =
        (SparseContext::builder().device(Device::Cpu).build()?, Options::new().ordering(Ordering::Natural));
    let cases = [
        natural.clone(),
        natural.clone().mixed_precision(true),
        natural.clone().method(Method::Ldl),
        natural.clone().method(Method::Lu).route(Route::Fronts),
        natural.clone().route(Route::LeftLooking),
        natural.clone().method(Method::Qr),
    ];
    let (a, (expected, b)) = (context.upload(&square)?, known_solution(&square, COLUMNS));
    let b = Columns::new(&b, square.rows, COLUMNS);
    on_one_thread(|| {
        cases.into_iter().try_for_each(|options| {
            Solver::with_options(&context, &a, options.clone())?.solve(b)?;
            for grants in 0.. {
                let mut solver = Solver::with_options(&context, &a, options.clone())?;
                solver.analyse()?;
                GRANTS.set(grants);
                let solved = solver.solve(b);
                GRANTS.set(u64::MAX);
                assert_close(&solver.solve(b)?, &expected);
                if solved.is_ok() {
                    assert!(grants >= 2, "only {grants} allocations were large");
                    break;
                }
                assert_refused!(solved, Error::OutOfMemory { memory: Memory::Host, .. });
            }
            Ok(())
        })
    })
}

fn more_than_any_host() -> Outcome {
    let mut solver =
        solver(&SparseContext::builder().device(Device::Cpu).build()?, &definite(&patterns::arrow(1 << 20, 1), 1))?;
    let whole = solver.estimate(1)?.cpu_bytes;
    assert!(whole > 1 << 42);
    assert_refused!(solver.factorize(), Error::OutOfMemory { memory: Memory::Host, needed, free: Some(_) } if needed == whole);
    Ok(())
}
