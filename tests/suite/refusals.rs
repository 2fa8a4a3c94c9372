//! Values that cannot be solved with, and the place that each error names.

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_type!(suite.on_devices:
        matrix_not_finite, right_side_not_finite, not_hermitian, not_positive_definite, missing_diagonal, out_of_range,
    );
}

fn not_finite<T: Element>() -> Vec<Complex64> {
    let real = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].map(Complex64::from);
    let imaginary = [f64::NAN, f64::INFINITY].map(|part| Complex64::new(1.0, part));
    real.into_iter().chain(imaginary.into_iter().filter(|_| T::IS_COMPLEX)).collect()
}

fn matrix_not_finite<T: Element>(target: &Target) -> Outcome {
    let lower = definite::<T>(&patterns::grid(5, 2), 1);
    let (upper, both) = (adjoint(&lower), whole(&lower));
    for (a, place) in [(&lower, (13, 8)), (&lower, (24, 24)), (&upper, (8, 13)), (&both, (13, 8)), (&both, (8, 13))] {
        let is_named = |result: sparsefront::Result<()>| {
            assert_refused!(result, Error::NotFinite { operand: "matrix", row, col } if (row, col) == place);
        };
        let mut solver = target.solver(&with_entry(a, place, f64::NAN.into()))?;
        is_named(solver.factorize());
        for value in not_finite::<T>() {
            is_named(solver.refactor(&with_entry(a, place, value).values));
        }
        solver.refactor(&a.values)?;
        check_solves(&mut solver, a, 1)?;
    }
    Ok(())
}

fn right_side_not_finite<T: Element>(target: &Target) -> Outcome {
    let a = definite::<T>(&patterns::grid(4, 2), 2);
    let mut solver = target.solver(&a)?;
    for (cols, place) in [(1, (15, 0)), (5, (3, 4)), (35, (7, 33))] {
        for value in not_finite::<T>() {
            let mut b = known_solution(&a, cols).1;
            b[place.1 * a.rows + place.0] = T::from_complex(value);
            let buffer = target.context().buffer(&b)?;
            for b in [Columns::new(&b, a.rows, cols), Columns::new(&buffer, a.rows, cols)] {
                assert_refused!(
                    solver.solve(b),
                    Error::NotFinite { operand: "right-hand side", row, col } if (row, col) == place
                );
            }
        }
        // No NaN may stay behind in the work space, even in columns that the next solve leaves unused.
        check_solves(&mut solver, &a, cols.min(3))?;
    }
    Ok(())
}

fn not_hermitian<T: Element>(target: &Target) -> Outcome {
    let check = |a: &Triplets<T>, (i, j)| -> Outcome {
        let result = target.solver_with(a, cholesky())?.solve(&vec![real(1.0); a.rows]);
        assert_refused!(result, Error::NotSymmetric { row, col } if [(i, j), (j, i)].contains(&(row, col)));
        Ok(())
    };
    let a = whole(&definite::<T>(&patterns::grid(5, 2), 3));
    check(&with_entry(&a, (13, 8), 0.1.into()), (13, 8))?;
    check(&with_entry(&a, (8, 13), 0.1.into()), (13, 8))?;
    // One triangle that was not declared as such.
    check(&parse("5 .; 2 3"), (1, 0))?;
    check(&parse("5 2; . 3"), (1, 0))?;
    if T::IS_COMPLEX {
        check(&with_entry(&a, (6, 6), Complex64::new(9.0, 1.0)), (6, 6))?;
        let mut symmetric = definite::<T>(&patterns::chain(2), 3);
        symmetric.symmetry = Some(Symmetry::Symmetric);
        check(&symmetric, (1, 0))?;
    }
    Ok(())
}

/// Lowering one diagonal entry changes no earlier pivot, so that column is the first to fail in any order.
fn not_positive_definite<T: Element>(target: &Target) -> Outcome {
    for graph in [patterns::dense(7), patterns::dense(70), patterns::dense(150), patterns::grid(12, 2)] {
        let a = definite::<T>(&graph, 4);
        let shuffled = Ordering::Given(Random(4).permutation(a.rows));
        let mut solver = target.solver_with(&a, cholesky().ordering(shuffled))?;
        let order = solver.analyse()?.permutation();
        // The last value is positive, and its pivot turns negative only when the other columns are eliminated.
        for (step, value) in [(0, 0.0), (a.rows / 2, -1.0), (a.rows - 3, -1.0), (a.rows - 1, 1e-3)] {
            let bad = order[step];
            case((a.rows, step), || {
                let result = solver.refactor(&with_entry(&a, (bad, bad), value.into()).values);
                assert_refused!(result, Error::NotPositiveDefinite { col: column } if column == bad);
                Ok(())
            })?;
        }
        solver.refactor(&a.values)?;
        check_solves(&mut solver, &a, 1)?;
    }
    Ok(())
}

fn missing_diagonal<T: Element>(target: &Target) -> Outcome {
    for (text, bad) in [("4 1 .; 1 . 1; . 1 4", 1), ("4 1 .; 1 4 .; . . .", 2), (".", 0)] {
        let result = target.solver_with(&parse::<T>(text), cholesky())?.factorize();
        assert_refused!(result, Error::NotPositiveDefinite { col: column } if column == bad);
    }
    Ok(())
}

fn out_of_range<T: Element>(target: &Target) -> Outcome {
    let huge = by_precision::<T>(1e30, 1e200);
    for (entry, b) in [(1.0 / huge, huge), (huge, 1.0 / huge)] {
        let mut solver = target.solver(&parse::<T>(&entry.to_string()))?;
        assert_refused!(solver.solve(Columns::new(&reals(&[entry, b]), 1, 2)), Error::OutOfRange { col: 1 });
        check_gives(&mut solver, &[entry], &[1.0])?;
    }
    Ok(())
}
