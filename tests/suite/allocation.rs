//! Once warm, refactorizing and solving allocate nothing.

use sparsefront::Route;

use crate::harness::heap::ALLOCATIONS;
use crate::harness::probes::emulator_allocations;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_devices, all: no_host_allocation);
    suite.add("left_looking_allocates_nothing", &[], left_looking);
    suite.add("simplicial_solves_allocate_nothing", &[], simplicial);
    suite.on_devices("f64::no_host_allocation::qr", &[], |target| warm_fits(target, || ALLOCATIONS.get()));
    suite.alone(|suite| {
        suite.on_gpu("f64::no_device_allocation::qr", &[Need::Emulator], |target| {
            warm_fits(target, || emulator_allocations() as u64)
        });
        for class in Class::all::<f64>() {
            suite.on_gpu(&format!("f64::no_device_allocation::{}", class.name()), &[Need::Emulator], move |target| {
                check_warm_calls::<f64>(target, class, &patterns::front(70, 40), || emulator_allocations() as u64)
            });
        }
    });
}

/// Allocations are counted for each thread, so the problem is small enough that all the work stays on this one.
fn no_host_allocation<T: Element>(target: &Target, class: Class) -> Outcome {
    check_warm_calls::<T>(target, class, &patterns::grid(8, 2).beside(patterns::front(70, 40)), || ALLOCATIONS.get())
}

/// The context has a pool of threads, which this route must not use: handing work to them would allocate.
fn left_looking() -> Outcome {
    let context = sparsefront::SparseContext::builder().device(sparsefront::Device::Cpu).threads(2).build()?;
    let a = scattered(&definite::<f64>(&patterns::grid(8, 2).beside(patterns::front(70, 40)), 1));
    let (expected, b) = known_solution(&a, 1);
    let mut solver = Solver::with_options(&context, &context.upload(&a)?, Options::new().route(Route::LeftLooking))?;
    let mut x = solver.solve_as(Operation::Adjoint, &b)?;
    let before = ALLOCATIONS.get();
    for _ in 0..100 {
        solver.refactor(&a.values)?;
        solver.solve_into(&b, &mut x)?;
        solver.solve_into_as(Operation::Adjoint, &b, &mut x)?;
    }
    assert_eq!(ALLOCATIONS.get(), before);
    assert_close(&x, &expected);
    Ok(())
}

/// The same for the simplicial route's solves, at a size whose check would otherwise go to the pool.
fn simplicial() -> Outcome {
    let context = sparsefront::SparseContext::builder().device(sparsefront::Device::Cpu).threads(2).build()?;
    let a = definite::<f64>(&patterns::chain(30_000), 1);
    let options = Options::new().quasi_definite(&vec![1; a.rows], 1e-8).route(Route::Simplicial);
    let ((expected, b), mut solver) =
        (known_solution(&a, 1), Solver::with_options(&context, &context.upload(&a)?, options)?);
    let (mut x, before) = (solver.solve(&b)?, ALLOCATIONS.get());
    (0..100).try_for_each(|_| solver.solve_into(&b, &mut x))?;
    assert_eq!(ALLOCATIONS.get(), before);
    assert_close(&x, &expected);
    Ok(())
}

fn check_warm_calls<T: Element>(
    target: &Target,
    class: Class,
    graph: &patterns::Graph,
    allocations: fn() -> u64,
) -> Outcome {
    const COLS: usize = 9;
    let a = class.hollow::<T>(graph, 1);
    let (n, (expected, b)) = (a.rows, known_solution(&a, COLS));
    let (values, b_buffer) = (target.context().buffer(&a.values)?, target.context().buffer(&b)?);
    let (mut x, mut x_buffer) = (b.clone(), target.context().buffer(&b)?);
    let mut solver = target.solver(&a)?;
    let mut round = || -> Outcome<u64> {
        let before = allocations();
        solver.refactor(&a.values)?;
        solver.solve_into(&b[..n], &mut x[..n])?;
        solver.solve_into_as(Operation::Adjoint, &b[..n], &mut x[..n])?;
        solver.solve_into(Columns::new(&b, n, COLS), ColumnsMut::new(&mut x, n, COLS))?;
        solver.refactor(&values)?;
        solver.solve_into(Columns::new(&b_buffer, n, COLS), ColumnsMut::new(&mut x_buffer, n, COLS))?;
        Ok(allocations() - before)
    };
    assert!(round()? > 0, "the counter missed the first round");
    assert_eq!([round()?, round()?], [0, 0]);
    assert_close(&x, &expected);
    assert_close(&x_buffer.to_vec()?, &expected);
    Ok(())
}

fn warm_fits(target: &Target, allocations: fn() -> u64) -> Outcome {
    let a = scattered(&blocks::<f64>(2, [60, 30, 25], 1));
    let (expected, mut solver) = (Random(1).vector::<f64>(a.cols), target.solver(&a)?);
    let (b, mut x, mut y) = (product(&a, &expected), expected.clone(), vec![0.0; a.rows]);
    let mut round = || -> Outcome<u64> {
        let before = allocations();
        solver.refactor(&a.values)?;
        solver.solve_into(&b, &mut x)?;
        solver.solve_into_as(Operation::Adjoint, &expected, &mut y)?;
        Ok(allocations() - before)
    };
    assert!(round()? > 0, "the counter missed the first round");
    assert_eq!([round()?, round()?], [0, 0]);
    assert_close(&x, &expected);
    Ok(())
}
