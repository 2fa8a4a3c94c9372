//! One factorization in many threads, which outlives the factors of its solver.

use sparsefront::Factorization;

use crate::partial_results::check_inverse;
use crate::support::{patterns::*, *};

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_devices, all: shared_factors_stay_as_they_were);
    suite.on_routes("f64::shared_factors_in_threads", &[], in_threads);
}

fn shared_factors_stay_as_they_were<T: Element>(target: &Target, class: Class) -> Outcome {
    let [a, later] = [1, 2].map(|seed| class.matrix::<T>(&grid(6, 2), seed));
    let ((_, b), mut solver) = (known_solution(&a, 1), target.solver_with(&later, class.options())?);
    solver.refactor(&a.values)?;
    let (x, factors) = (solver.solve(&b)?, solver.share()?);
    solver.refactor(&later.values)?;
    check_solves(&mut solver, &later, 1)?;
    drop(solver);

    let mut other = factors.solver()?;
    check_solves_as(&mut other, Operation::Adjoint, &a, 3)?;
    check_inverse(&mut other, &a)?;
    assert_determinant(other.determinant()?, Dense::new(&a).determinant(), by_precision::<T>(1e-4, 1e-11));
    assert_eq!((other.report().factorizations, other.report().device), (1, target.device));
    other.refactor(&later.values)?;
    check_solves(&mut other, &later, 1)?;
    assert_eq!(bits(&factors.solve(&b)?), bits(&x));
    Ok(())
}

fn in_threads(target: &Target) -> Outcome {
    fn is_shared<T: Send + Sync + Clone>(_: &T) {}
    let a = Class::General.matrix::<f64>(&grid(target.size(6, 60), 2), 1);
    let (mut solver, context) = (target.solver(&a)?, target.context());
    let factors: Factorization<f64> = solver.share()?;
    is_shared(&factors);
    let solve = |seed: u64| -> Outcome {
        let x = Random(seed).vector::<f64>(a.rows);
        let (b, mut found) = (context.buffer(&product(&a, &x))?, context.zeros(a.rows));
        for _ in 0..target.size(2, 20) {
            factors.solve_into(&b, &mut found)?;
            assert_close(found.as_slice()?, &x);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [1, 2, 3, 4].map(|seed| scope.spawn(move || solve(seed)));
        solver.refactor(&mapped(&a, |_, _, value| -value).values)?;
        threads.into_iter().try_for_each(|thread| thread.join().expect("no thread panics"))
    })
}
