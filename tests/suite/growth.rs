//! Well-conditioned matrices whose factors grow under partial pivoting, or that come in wild units. None is singular.

use std::f64::consts::TAU;

use sparsefront::BatchSolver;

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_routes: periodic_bands, wilkinson);
    each_type!(suite.on_devices: batch_of_periodic_bands);
    suite.on_routes("f64::mesh_in_wild_units", &[], mesh_in_wild_units);
}

/// The circulant whose stencil starts one place left of the diagonal.
fn circulant<T: Element>(n: usize, stencil: &[Complex64]) -> Triplets<T> {
    let mut a = Triplets::new(n, n);
    for (row, (offset, &value)) in (0..n).flat_map(|row| stencil.iter().enumerate().map(move |entry| (row, entry))) {
        a.push(row, (row + n + offset - 1) % n, T::from_complex(value));
    }
    a
}

/// The eigenvalues of that circulant.
fn eigenvalues(n: usize, stencil: &[Complex64]) -> Vec<Complex64> {
    let wave = |k: usize, offset: usize| Complex64::cis(TAU * k as f64 * (offset as f64 - 1.0) / n as f64);
    (0..n).map(|k| stencil.iter().enumerate().map(|(offset, value)| value * wave(k, offset)).sum()).collect()
}

/// Stencils of four entries and a condition number under 30. The first two are convection and a weak diagonal.
fn stencils<T: Element>(n: usize) -> impl Iterator<Item = Vec<Complex64>> {
    let known = [[-6.8, 1.6, 6.2, 0.0], [0.0, 0.19, 0.57, 0.0]].map(|stencil| widened(&reals::<T>(&stencil)));
    let random = (0..).map(|seed| widened(&Random(seed).vector::<T>(4))).filter(move |stencil| {
        let sizes: Vec<f64> = eigenvalues(n, stencil).iter().map(|value| value.norm()).collect();
        sizes.iter().all(|size| 30.0 * size > largest(sizes.iter().copied()))
    });
    known.into_iter().chain(random)
}

/// Checks that the solver takes the matrix for what it is.
fn check_regular<T: Element>(solver: &mut Solver<T>, a: &Triplets<T>, least_reciprocal: f64) -> Outcome {
    check_recovers(solver, Operation::Plain, a)?;
    check_recovers(solver, Operation::Adjoint, a)?;
    let reciprocal = solver.reciprocal_condition()?;
    assert!(
        reciprocal >= least_reciprocal && solver.report().near_singular.is_none(),
        "{reciprocal:e}: {:?}",
        solver.report()
    );
    Ok(())
}

fn periodic_bands<T: Element>(target: &Target) -> Outcome {
    let n = target.size(150, 400);
    for (stencil, number) in stencils::<T>(n).zip(0..seeds(target.size(2, 8))?) {
        case(&stencil, || {
            let a = circulant::<T>(n, &stencil);
            let ordering = if number % 4 == 1 { Ordering::Natural } else { Ordering::Auto };
            let mut solver = target.solver_with(&a, Options::new().ordering(ordering.clone()))?;
            // A unit right-hand side can be solved by factors that are of no use for any other.
            let mut unit = vec![T::default(); n];
            unit[5] = real(1.0);
            assert!(backward_error(&a, &solver.solve(&unit)?, &unit).normwise <= tolerance::<T>());
            assert!(solver.reciprocal_condition()? > 1e-4);
            check_regular(&mut solver, &a, 1e-4)?;
            target.assert_route(&solver);
            if !target.is_cusolver() {
                let values = eigenvalues(n, &stencil);
                let sign = values.iter().map(|value| value / value.norm()).product();
                let expected = Determinant { sign, log_modulus: values.iter().map(|value| value.norm().ln()).sum() };
                let mut fresh = target.solver_with(&a, Options::new().ordering(ordering))?;
                assert_determinant(fresh.determinant()?, expected, by_precision::<T>(1e-2, 1e-8));
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Partial pivoting doubles the last column at every step.
fn wilkinson<T: Element>(target: &Target) -> Outcome {
    let n = target.size(70, 150);
    let mut a = Triplets::<T>::new(n, n);
    for row in 0..n {
        (0..=row).for_each(|col| a.push(row, col, real(if col == row { 1.0 } else { -1.0 })));
        (row + 1..n).last().into_iter().for_each(|col| a.push(row, col, real(1.0)));
    }
    let mut solver = target.solver_with(&a, Options::new().ordering(Ordering::Natural))?;
    check_regular(&mut solver, &a, 1e-4)?;
    target.assert_route(&solver);
    Ok(())
}

fn batch_of_periodic_bands<T: Element>(target: &Target) -> Outcome {
    let n = target.size(150, 400);
    let all: Vec<Triplets<T>> =
        stencils::<T>(n).take(target.size(2, 6)).map(|stencil| circulant(n, &stencil)).collect();
    let mut batch = BatchSolver::new(target.context(), &target.context().upload(&all[0])?)?;
    let values: Vec<T> = all.iter().flat_map(|a| a.values.clone()).collect();
    let (x, b): (Vec<_>, Vec<_>) = all.iter().map(|a| known_solution(a, 1)).unzip();
    batch.refactor(Columns::new(&values, 4 * n, all.len()))?;
    let found = batch.solve(Columns::new(&b.concat(), n, all.len()))?;
    assert_within(&widened(&found), &widened(&x.concat()), 100.0 * tolerance::<T>());
    assert!(batch.results().iter().flatten().all(|solved| solved.near_singular.is_none()));
    Ok(())
}

/// Convection on a grid, with each row and each column in units of its own between 1e-30 and 1e30.
fn mesh_in_wild_units(target: &Target) -> Outcome {
    let (graph, mut random) = (patterns::grid(target.size(12, 100), 2), Random(1));
    let [rows, cols] =
        [(); 2].map(|()| (0..graph.size).map(|_| 10_f64.powf(random.between(-30.0, 30.0))).collect::<Vec<_>>());
    let mut a = Triplets::new(graph.size, graph.size);
    let entries = graph.edges.iter().flat_map(|&(i, j)| [(i, j, -1.4), (j, i, -0.6)]);
    entries
        .chain((0..graph.size).map(|i| (i, i, 4.0)))
        .for_each(|(i, j, value)| a.push(i, j, rows[i] * value * cols[j]));
    let mut solver = target.solver(&a)?;
    let x = solver.solve(&product(&a, &cols.iter().map(|col| col.recip()).collect::<Vec<_>>()))?;
    assert_close(&x.iter().zip(&cols).map(|(x, col)| x * col).collect::<Vec<_>>(), &vec![1.0; graph.size]);
    let reciprocal = solver.reciprocal_condition()?;
    assert!(reciprocal > 1e-9 && solver.report().near_singular.is_none(), "{reciprocal:e}: {:?}", solver.report());
    target.assert_route(&solver);
    Ok(())
}
