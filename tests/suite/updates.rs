//! Solves after changes of low rank.

use sparsefront::{UpdatedSolver, model};

use crate::support::{patterns::*, *};

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_devices, all: every_kernel_of_updates);
    suite.on_routes("f64::updates_refactorize_in_time", &[], refactorize_in_time);
    suite.on_routes("f64::updates_through_a_singular_matrix", &[], through_a_singular_matrix);
    each_type!(suite.on_cpu: updates_with_huge_penalties);
    suite.on_cpu("f64::updates_refused", &[], refusals);
}

fn sparse_columns<T: Element>(rows: usize, cols: usize, random: &mut Random) -> Triplets<T> {
    let mut columns = Triplets::new(rows, cols);
    (0..3 * cols).for_each(|entry| columns.push(random.below(rows), entry % cols, random.element()));
    columns
}

fn column(values: &[f64]) -> Triplets<f64> {
    let mut column = Triplets::new(values.len(), 1);
    values.iter().enumerate().filter(|(_, value)| **value != 0.0).for_each(|(row, &value)| column.push(row, 0, value));
    column
}

/// A += sign U Vᴴ.
fn add_to<T: Element>(a: &mut Triplets<T>, sign: f64, u: &Triplets<T>, v: &Triplets<T>) {
    for ((row, one, left), (col, other, right)) in u.iter().flat_map(|left| v.iter().map(move |right| (left, right))) {
        if one == other {
            a.push(row, col, T::from_complex(sign * left.to_complex() * right.to_complex().conj()));
        }
    }
}

#[track_caller]
fn check<T: Element>(solver: &mut UpdatedSolver<T>, a: &Triplets<T>, cols: usize) -> Outcome {
    let (_, b) = known_solution(a, cols);
    let x = solver.solve(Columns::new(&b, a.rows, cols))?;
    assert!(backward_error(a, &x, &b).componentwise <= tolerance::<T>());
    assert!(solver.report().backward_error.is_some_and(|error| error <= tolerance::<T>()));
    Ok(())
}

fn every_kernel_of_updates<T: Element>(target: &Target, class: Class) -> Outcome {
    let given = mapped(&class.matrix::<T>(&grid(9, 2), 1), |_, _, value| 4.0 * value);
    let (mut a, mut random) = (whole(&given), Random(3));
    let mut solver = UpdatedSolver::new(target.solver_with(&given, class.options())?)?;
    let [w, z, u, v] = [2, 1, 2, 2].map(|cols| sparse_columns::<T>(81, cols, &mut random));
    solver.add(&w)?;
    add_to(&mut a, 1.0, &w, &w);
    check(&mut solver, &a, 1)?;
    solver.subtract(&z)?;
    solver.add_product(&u, &v)?;
    add_to(&mut a, -1.0, &z, &z);
    add_to(&mut a, 1.0, &u, &v);
    check(&mut solver, &a, 3)?;
    assert_eq!((solver.report().rank, solver.report().refactorizations), (5, 0));

    assert_determinant(solver.solver()?.determinant()?, Dense::new(&a).determinant(), by_precision::<T>(1e-3, 1e-10));
    check(&mut solver, &a, 1)?;
    assert_eq!((solver.report().rank, solver.report().refactorizations), (0, 1));
    Ok(())
}

fn refactorize_in_time(target: &Target) -> Outcome {
    let (mut a, mut random) = (whole(&model::poisson2d(8)?), Random(1));
    let (mut solver, rounds) = (UpdatedSolver::new(target.solver(&a)?)?, target.size(20, 100));
    for _ in 0..rounds {
        let w = sparse_columns(64, 2, &mut random);
        solver.add(&w)?;
        add_to(&mut a, 1.0, &w, &w);
        check(&mut solver, &a, 1)?;
    }
    assert!((1..rounds as u64 / 3).contains(&solver.report().refactorizations), "{:?}", solver.report());
    Ok(())
}

/// Cutting a chain's one support leaves it floating, and a new support mends that.
fn through_a_singular_matrix(target: &Target) -> Outcome {
    let mut a = parse::<f64>("2 -1 . .; -1 2 -1 .; . -1 2 -1; . . -1 1");
    let (mut solver, [first, last]) =
        (UpdatedSolver::new(target.solver(&a)?)?, [column(&[1.0, 0.0, 0.0, 0.0]), column(&[0.0, 0.0, 0.0, 3.0])]);
    check(&mut solver, &a, 1)?;
    solver.subtract(&first)?;
    assert_refused!(solver.solve(&[1.0; 4]), Error::Singular { .. });
    solver.add(&last)?;
    add_to(&mut a, -1.0, &first, &first);
    add_to(&mut a, 1.0, &last, &last);
    check(&mut solver, &a, 1)
}

fn updates_with_huge_penalties<T: Element>(target: &Target) -> Outcome {
    let a = whole(&definite::<T>(&grid(5, 2), 1));
    let penalty = |weight: f64| {
        let mut w = Triplets::new(25, 1);
        w.push(12, 0, T::from_complex(Complex64::new(weight, 0.3 * weight)));
        w
    };
    for solves_between in [false, true] {
        let mut solver = UpdatedSolver::new(target.solver(&a)?)?;
        for (sign, weight) in [(1, 1.1e15), (1, 7.3e7), (1, 300.7), (-1, 1.1e15), (-1, 300.7), (-1, 7.3e7)] {
            if sign > 0 { solver.add(&penalty(weight)) } else { solver.subtract(&penalty(weight)) }?;
            if solves_between {
                solver.solver()?.solve(&[real(1.0); 25])?;
            }
        }
        check(&mut solver, &a, 1)?;
    }
    Ok(())
}

fn refusals(target: &Target) -> Outcome {
    assert_refused!(UpdatedSolver::new(target.solver(&column(&[1.0, 2.0]))?), Error::NotSquare { .. });
    let a = parse::<f64>("2 1; 1 2");
    let mut solver = UpdatedSolver::new(target.solver(&a)?)?;
    assert_refused!(solver.add(&column(&[1.0; 3])), Error::Length { expected: 2, found: 3, .. });
    assert_refused!(solver.add_product(&column(&[1.0, 2.0]), &parse("1 1; 2 2")), Error::Length { .. });
    assert_refused!(
        solver.add_product(&column(&[1.0, 2.0]), &column(&[1.0, f64::NAN])),
        Error::NotFinite { row: 1, .. }
    );
    check(&mut solver, &a, 1)?;
    solver.add(&column(&[1.0, 0.0]))?;
    assert_refused!(solver.solve(&[1.0, f64::NAN]), Error::NotFinite { row: 1, col: 0, .. });
    assert_eq!((solver.report().rank, solver.report().refactorizations), (1, 0));
    Ok(())
}
