//! The automatic device begins on the CPU, and moves once the work would have paid for starting CUDA.

use sparsefront::{BatchSolver, Device, Route, SparseContext};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    suite.on_gpu("f64::moves_after_enough_refactorizations", &[], |target| moves(target, true));
    suite.on_gpu("f64::moves_after_enough_solves", &[], |target| moves(target, false));
    suite.on_gpu("f64::starts_where_the_work_or_the_data_is", &[], starts_at_once);
    suite.on_gpu("f64::circuit_moves_to_fronts", &[], circuit_moves);
    suite.on_gpu("f64::batch_moves", &[], batch_moves);
}

/// Many small blocks, for which a GPU saves some tens of milliseconds.
fn blocks(upper: f64) -> Triplets<f64> {
    let mut a = Triplets::new(60_000, 60_000);
    for at in (0..a.rows).step_by(4) {
        for (row, col) in (0..16).map(|k| (k / 4, k % 4)) {
            a.push(
                at + row,
                at + col,
                if row == col {
                    5.0
                } else if row < col {
                    upper
                } else {
                    1.0
                },
            );
        }
    }
    a
}

fn automatic(a: &Triplets<f64>, options: Options) -> Outcome<Solver<f64>> {
    let context = SparseContext::builder().device(Device::Auto).build()?;
    Ok(Solver::with_options(&context, &context.upload(a)?, options)?)
}

/// The number of steps that ran on the CPU. Each answer is checked, up to the first on the GPU.
fn steps_until_moved(target: &Target, solver: &mut Solver<f64>, a: &Triplets<f64>, refactors: bool) -> Outcome<usize> {
    let (x, b) = known_solution(a, 1);
    for step in 0..2000 {
        let scale = if refactors { 1.0 + step as f64 } else { 1.0 };
        if refactors {
            solver.refactor(&a.values.iter().map(|value| value * scale).collect::<Vec<_>>())?;
        }
        assert_close(&solver.solve(&b)?.iter().map(|x| x * scale).collect::<Vec<_>>(), &x);
        assert_eq!(solver.report().moved_to_gpu, solver.report().device == target.device);
        if solver.report().moved_to_gpu {
            return Ok(step);
        }
    }
    panic!("it never moved");
}

fn moves(target: &Target, refactors: bool) -> Outcome {
    let a = blocks(1.0);
    let mut steps = Vec::new();
    for _ in 0..2 {
        let mut solver = automatic(&a, Options::new())?;
        steps.push(steps_until_moved(target, &mut solver, &a, refactors)?);
        assert_eq!(solver.report().analyses, 1);
    }
    assert!(steps[0] > 5 && steps[0] == steps[1], "{steps:?}");
    Ok(())
}

fn starts_at_once(target: &Target) -> Outcome {
    let a = blocks(1.0);
    let mut announced = automatic(&a, Options::new().expected_factorizations(1000))?;
    announced.factorize()?;

    let mut from_buffer = automatic(&a, Options::new())?;
    let values = target.context().buffer(&a.values)?;
    values.device_address()?;
    from_buffer.refactor(&values)?;

    let context = SparseContext::builder().device(Device::Auto).build()?;
    let mut from_matrix = Solver::new(&context, &target.context().upload(&a)?)?;
    from_matrix.factorize()?;

    for mut solver in [announced, from_buffer, from_matrix] {
        let report = solver.report();
        assert_eq!((report.device, report.moved_to_gpu, report.factorizations), (target.device, false, 1));
        check_solves(&mut solver, &a, 1)?;
    }
    Ok(())
}

fn circuit_moves(target: &Target) -> Outcome {
    let a = blocks(0.5);
    let mut solver = automatic(&a, Options::new())?;
    solver.factorize()?;
    assert_eq!(solver.report().route, Route::LeftLooking);
    assert!(steps_until_moved(target, &mut solver, &a, true)? > 5);
    assert_eq!(solver.report().route, Route::Fronts);
    Ok(())
}

fn batch_moves(target: &Target) -> Outcome {
    let (a, count) = (whole(&definite::<f64>(&patterns::dense(60), 1)), 512);
    let (context, (x, b)) = (SparseContext::builder().device(Device::Auto).build()?, known_solution(&a, 1));
    let (mut batch, values) = (BatchSolver::new(&context, &context.upload(&a)?)?, a.values.repeat(count));
    for step in 0..200 {
        batch.refactor(Columns::new(&values, a.values.len(), count))?;
        assert_eq!(batch.report().moved_to_gpu, batch.report().device == target.device);
        if batch.report().moved_to_gpu {
            assert!(step > 5);
            assert_close(&batch.solve(Columns::new(&b.repeat(count), a.rows, count))?, &x.repeat(count));
            return Ok(());
        }
    }
    panic!("it never moved");
}
