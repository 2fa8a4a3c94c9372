//! Matrices whose structure or signs would cost much fill or time if the solver did not see them.

use sparsefront::Route;

use crate::batch_instances::{Instances, varied};
use crate::harness::heap::ALLOCATIONS;
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_routes: block_triangular, nearly_triangular, central_convection, dirichlet_rows);
    suite.on_routes("f64::sum_row", &[], sum_row);
    suite.on_devices("f64::tiers_of_meshes", &[], tiers_of_meshes);
    suite.on_devices("f64::tiers_with_other_calls", &[], tiers_with_other_calls);
    suite.on_devices("f64::tiers_with_bad_values", &[], tiers_with_bad_values);
    suite.add("tearing_takes_few_unknowns", &[], tearing_takes_few_unknowns);
    suite.on_devices("f64::batch_fill", &[], batch_fill);
}

/// Dense diagonal blocks of `side` unknowns, with `couplings` entries above them in each row and `loops` entries below
/// them in all. The rows are rotated by `shift`, which matching has to undo.
fn triangular<T: Element>(size: usize, side: usize, couplings: usize, loops: usize, shift: usize) -> Triplets<T> {
    let (mut a, random) = (Triplets::new(size, size), &mut Random(size as u64));
    let mut push = |row: usize, col: usize, weight: f64, random: &mut Random| {
        let value = weight * (random.element::<T>().to_complex() + if row == col { 4.0 } else { 0.0 });
        a.push((row + shift) % size, col, T::from_complex(value));
    };
    for row in 0..size {
        let (start, end) = (row - row % side, row - row % side + side);
        (start..end).for_each(|col| push(row, col, if row == col { 1.0 } else { 1.0 / side as f64 }, random));
        for _ in 0..if start > 0 { couplings } else { 0 } {
            push(row, random.below(start), 0.3, random);
        }
    }
    (0..loops).for_each(|k| push(k, size - 1 - random.below(size / 2), 0.3, random));
    a
}

#[track_caller]
fn assert_fill<T: Element>(solver: &Solver<T>, a: &Triplets<T>, most: usize) {
    let entries = solver.report().factor_entries as usize;
    assert!(entries <= most * a.values.len(), "{entries} entries for {}", a.values.len());
}

/// Checks solves with each operator, new values, the fill and the determinant.
fn check_thin<T: Element>(target: &Target, a: &Triplets<T>, fill: usize) -> Outcome {
    let mut solver = target.solver(a)?;
    OPERATIONS.into_iter().try_for_each(|operation| check_solves_as(&mut solver, operation, a, 1))?;
    let other = mapped(a, |row, col, value| value * (1.0 + 0.1 * ((row + 2 * col) % 5) as f64));
    solver.refactor(&other.values)?;
    check_solves(&mut solver, &other, 2)?;
    target.assert_route(&solver);
    assert_fill(&solver, a, fill);
    // The natural order keeps the whole matrix on fronts.
    let (cpu, whole) = (Target::new(sparsefront::Device::Cpu, false), Options::new().ordering(Ordering::Natural));
    let mut reference = cpu.solver_with(&other.clone().cast::<Complex64>(), whole)?;
    assert_determinant(solver.determinant()?, reference.determinant()?, by_precision::<T>(1e-3, 1e-10));
    assert_fill(&solver, a, fill);
    assert!(reference.report().factor_entries > 3 * solver.report().factor_entries);
    Ok(())
}

fn block_triangular<T: Element>(target: &Target) -> Outcome {
    check_thin(target, &triangular::<T>(300, 3, 2, 0, 7), 2)
}

fn nearly_triangular<T: Element>(target: &Target) -> Outcome {
    check_thin(target, &triangular::<T>(400, 1, 5, 8, 0), 3)
}

/// Blocks with trees and large fronts of their own, more tiers than are kept, and more torn unknowns than are
/// computed together, each with enough right-hand sides for a wide solve.
fn tiers_of_meshes(target: &Target) -> Outcome {
    let (mesh, random) = (Class::General.matrix::<f64>(&patterns::grid(9, 2), 1), &mut Random(1));
    let mut meshes = Triplets::new(6 * mesh.rows, 6 * mesh.rows);
    for start in (0..meshes.rows).step_by(mesh.rows) {
        for (row, col, value) in mesh.iter() {
            meshes.push(start + row, start + col, value);
            if start > 0 && row < col {
                meshes.push(start + row, random.below(start), 0.05 * value);
            }
        }
    }
    let mut chain = triangular::<f64>(target.size(600, 2000), 1, 4, 0, 0);
    (1..chain.rows).step_by(3).for_each(|row| chain.push(row, row.saturating_sub(3), 0.3));
    for (name, a, fill) in
        [("meshes", meshes, 4), ("loops", triangular(900, 1, 6, 60, 0), 3), ("chain", chain, target.size(40, 3))]
    {
        case(name, || {
            let tuning = sparsefront::testing::Tuning { narrow_entries: 0, ..Default::default() };
            let mut solver = target.solver_with(&a, sparsefront::testing::tuned(Options::new(), tuning))?;
            check_solves(&mut solver, &a, 9)?;
            check_solves_as(&mut solver, Operation::Transpose, &a, 1)?;
            assert_fill(&solver, &a, fill);
            Ok(())
        })?;
    }
    Ok(())
}

/// The first is large enough to be torn without a comparison. In the second, the loops join blocks.
fn tearing_takes_few_unknowns() -> Outcome {
    for a in [triangular::<f64>(20_000, 1, 6, 20, 0), triangular(3000, 5, 2, 30, 0)] {
        let mut solver = Target::new(sparsefront::Device::Cpu, false).solver(&a)?;
        check_solves(&mut solver, &a, 1)?;
        let fill = (solver.report().factor_entries as usize).saturating_sub(a.values.len());
        assert!(fill <= a.values.len() / 5, "{fill} entries of fill for {}", a.values.len());
    }
    Ok(())
}

fn tiers_with_other_calls(target: &Target) -> Outcome {
    let a = triangular::<f64>(400, 1, 5, 8, 0);
    let mut mixed = target.solver_with(&a, Options::new().mixed_precision(true))?;
    check_recovers(&mut mixed, Operation::Plain, &a)?;
    assert!(mixed.report().mixed_precision);
    assert_fill(&mixed, &a, 3);

    let (mut solver, (expected, b)) = (target.solver(&a)?, known_solution(&a, 1));
    let (estimate, mut x) = (solver.estimate(1)?, solver.solve(&b)?);
    assert_eq!(estimate.factor_entries, solver.report().factor_entries);
    for warm in [false, true] {
        let before = ALLOCATIONS.get();
        solver.refactor(&a.values)?;
        solver.solve_into(&b, &mut x)?;
        assert!(!warm || ALLOCATIONS.get() == before);
    }
    x.fill(0.0);
    solver.enqueue_refactor(&a.values)?;
    solver.enqueue_solve(&b, &mut x, 1)?;
    solver.wait()?;
    assert_close(&x, &expected);
    Ok(())
}

fn tiers_with_bad_values(target: &Target) -> Outcome {
    let a = triangular::<f64>(400, 1, 5, 8, 0);
    let mut solver = target.solver(&a)?;
    solver.factorize()?;
    // The entries of the loops come last, after a coupling.
    for entry in [a.values.len() - 1, a.values.len() - 9] {
        let (mut values, place) = (a.values.clone(), (a.row_indices[entry] as usize, a.col_indices[entry] as usize));
        values[entry] = f64::NAN;
        assert!(matches!(solver.refactor(&values), Err(Error::NotFinite { row, col, .. }) if (row, col) == place));
    }
    solver.refactor(&a.values)?;
    check_solves(&mut solver, &a, 1)?;

    // Threshold pivoting, which finds the rank, needs fronts of the whole matrix.
    let singular = mapped(&a, |row, _, value| if row == 200 { Complex64::ZERO } else { value });
    let mut solver = target.solver_with(&a, Options::new().allow_singular(true))?;
    solver.factorize()?;
    solver.refactor(&singular.values)?;
    let b = known_solution(&singular, 1).1;
    assert_within(&widened(&product(&singular, &solver.solve(&b)?)), &widened(&b), 1e-10);
    assert_eq!(solver.report().rank, Some(399));
    Ok(())
}

/// Central differences on a square grid, with a cell Péclet number of twice the drift.
fn convection<T: Element>(side: usize, drift: f64) -> Triplets<T> {
    let mut a = Triplets::new(side * side, side * side);
    for k in 0..side * side {
        a.push(k, k, real(4.0));
        for step in [(k % side > 0).then_some(1), (k >= side).then_some(side)].into_iter().flatten() {
            a.push(k, k - step, real(-1.0 - drift));
            a.push(k - step, k, real(-1.0 + drift));
        }
    }
    a
}

fn central_convection<T: Element>(target: &Target) -> Outcome {
    let mut gentle = target.solver(&convection::<T>(12, 0.5))?;
    gentle.factorize()?;
    for drift in [50.0, by_precision::<T>(200.0, 1e5)] {
        let a = convection::<T>(12, drift);
        let (mut solver, b) = (target.solver(&a)?, known_solution(&a, 1).1);
        solver.factorize()?;
        solver.refactor(&a.values)?;
        assert!(backward_error(&a, &solver.solve(&b)?, &b).componentwise <= tolerance::<T>());
        target.assert_route(&solver);
        assert_no_recovery(&solver);
        assert_eq!(solver.report().factor_entries, gentle.report().factor_entries, "at a drift of {drift}");
    }
    Ok(())
}

/// The rows are replaced only by a refactorization, and keep their stored zeros.
fn dirichlet_rows<T: Element>(target: &Target) -> Outcome {
    let free = mapped(&Class::General.matrix::<T>(&patterns::grid(8, 2), 1), |_, _, value| 1e11 * value);
    let is_fixed = |row: usize| row.is_multiple_of(5);
    // The columns keep entries that are larger than the identity's, however the rows are scaled.
    let a = mapped(&free, |row, col, value| match is_fixed(row) {
        true => f64::from(u8::from(row == col)).into(),
        false => value * if is_fixed(col) { 5.0 } else { 1.0 },
    });
    let b: Vec<T> = (0..a.rows).map(|row| real(if is_fixed(row) { 0.0 } else { 1e11 })).collect();
    for first in [&free, &a] {
        let mut solver = target.solver(first)?;
        solver.factorize()?;
        solver.refactor(&a.values)?;
        let x = solver.solve(&b)?;
        assert!((0..a.rows).filter(|&row| is_fixed(row)).all(|row| x[row] == T::default()));
        assert!(backward_error(&a, &x, &b).componentwise <= tolerance::<T>());
        target.assert_route(&solver);
        assert_no_recovery(&solver);
    }
    Ok(())
}

/// The balance equations of a queue, with one of them replaced by the sum of the probabilities.
fn queue(size: usize, load: f64, sum_row: usize) -> Triplets<f64> {
    let mut a = Triplets::new(size, size);
    for k in 0..size {
        a.push(sum_row, k, 1.0);
        if k > 0 {
            let flows = [(k, k - 1, load), (k, k, -1.0), (k - 1, k, 1.0), (k - 1, k - 1, -load)];
            flows.into_iter().filter(|&(row, ..)| row != sum_row).for_each(|(row, col, rate)| a.push(row, col, rate));
        }
    }
    a
}

fn sum_row(target: &Target) -> Outcome {
    let size = target.size(300, 1500);
    for (load, row) in [(1.001, 0), (1.0, size / 2), (0.99, size - 1), (1.02, 0)] {
        case((load, row), || {
            let a = queue(size, load, row);
            let (mut solver, mut b) = (target.solver(&a)?, vec![0.0; size]);
            b[row] = 1.0;
            solver.factorize()?;
            solver.refactor(&a.values)?;
            let powers: Vec<f64> = (0..size).map(|k| load.powi(k as i32)).collect();
            let expected: Vec<f64> = powers.iter().map(|power| power / powers.iter().sum::<f64>()).collect();
            assert_within(&widened(&solver.solve(&b)?), &widened(&expected), 1e-8);
            target.assert_route(&solver);
            assert_fill(&solver, &a, 3);
            assert!(target.route == Route::Fronts || solver.report().pivot_searches == 1);
            Ok(())
        })?;
    }
    Ok(())
}

fn batch_fill(target: &Target) -> Outcome {
    let size = target.size(399, 3999);
    for a in [triangular::<f64>(size, 3, 2, 0, 0), triangular(size, 1, 5, 8, 0)] {
        let instances = Instances::new(varied(&a, 3), 1);
        let mut batch = instances.batch(target, Options::new())?;
        instances.check_healthy(&mut batch)?;
        assert!(batch.report().factor_entries as usize <= 3 * a.values.len(), "{:?}", batch.report());
    }
    Ok(())
}
