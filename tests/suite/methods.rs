//! The choice of method: from the values, from the caller's options, and again when the values change.

use sparsefront::{MatrixType, MatrixView};

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_devices, all:
        automatic_method, forced_methods, declared_types, refactor_changes_class, zeros_come_first, rows_or_columns,
        analysis_across_methods, every_operation,
    );
    each_type!(suite.on_devices: positive_diagonal_but_indefinite, refactor_breaks_a_forced_symmetry, skew_symmetric);
}

/// Matrices of all classes with one pattern, stored whole and in one order.
fn on_one_pattern<T: Element>(class: Class, seed: u64) -> Triplets<T> {
    let graph = patterns::grid(9, 2);
    let dense = Dense::new(&class.matrix::<T>(&graph, seed));
    mapped(&whole(&definite(&graph, 0)), |row, col, _| dense.0[(row, col)])
}

fn automatic_method<T: Element>(target: &Target, class: Class) -> Outcome {
    let graph = patterns::grid(9, 2);
    let (full, hollow) = (class.matrix::<T>(&graph, 1), class.hollow::<T>(&graph, 1));
    for a in [whole(&full), scattered(&full), whole(&hollow), adjoint(&hollow), full, hollow] {
        let mut solver = target.solver(&a)?;
        check_solves(&mut solver, &a, 1)?;
        assert_eq!((solver.report().method, solver.report().factorizations), (class.method(), 1));
    }
    Ok(())
}

/// Checks that the options solve by `method` or, without one, refuse the class for the right reason.
fn check_options<T: Element>(target: &Target, class: Class, options: Options, method: Option<Method>) -> Outcome {
    let a = on_one_pattern::<T>(class, 2);
    let mut solver = target.solver_with(&a, options)?;
    match (method, solver.factorize()) {
        (Some(method), outcome) => {
            outcome?;
            assert_eq!(solver.report().method, method);
            check_solves(&mut solver, &a, 1)?;
        }
        (None, outcome) if class == Class::Indefinite && solver.report().method == Method::Cholesky => {
            assert_refused!(outcome, Error::NotPositiveDefinite { .. });
        }
        (None, outcome) => assert_refused!(outcome, Error::NotSymmetric { .. }),
    }
    Ok(())
}

fn forced_methods<T: Element>(target: &Target, class: Class) -> Outcome {
    let methods =
        [(Method::Cholesky, class == Class::Definite), (Method::Ldl, class != Class::General), (Method::Lu, true)];
    methods.into_iter().try_for_each(|(method, suits)| {
        case(method, || check_options::<T>(target, class, Options::new().method(method), suits.then_some(method)))
    })
}

fn declared_types<T: Element>(target: &Target, class: Class) -> Outcome {
    let hermitian = class.symmetry() == Some(Symmetry::Hermitian);
    let types = [
        (MatrixType::General, Some(Method::Lu)),
        (
            MatrixType::Symmetric,
            (class == Class::ComplexSymmetric || hermitian && !T::IS_COMPLEX).then_some(Method::Ldl),
        ),
        (MatrixType::Hermitian, hermitian.then_some(Method::Ldl)),
        (MatrixType::PositiveDefinite, (class == Class::Definite).then_some(Method::Cholesky)),
    ];
    types.into_iter().try_for_each(|(declared, method)| {
        case(declared, || check_options::<T>(target, class, Options::new().matrix_type(declared), method))
    })
}

fn refactor_changes_class<T: Element>(target: &Target, class: Class) -> Outcome {
    let first = on_one_pattern::<T>(class, 3);
    for other in Class::all::<T>().filter(|&other| other != class) {
        let second = on_one_pattern::<T>(other, 4);
        let buffer = target.context().buffer(&second.values)?;
        for values in [Columns::from(&second.values), Columns::from(&buffer)] {
            case(other, || {
                let mut solver = target.solver(&first)?;
                solver.factorize()?;
                solver.refactor(values)?;
                check_solves(&mut solver, &second, 1)?;

                // The solver keeps the method that it moved to.
                let factorizations = solver.report().factorizations;
                solver.refactor(values)?;
                assert_eq!((solver.report().factorizations, solver.report().analyses), (factorizations + 1, 1));
                solver.refactor(&first.values)?;
                check_solves(&mut solver, &first, 1)
            })?;
        }
    }
    Ok(())
}

/// Zeros say nothing about the symmetry or the pivots, whether they were analysed, refused or never looked at.
fn zeros_come_first<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = whole(&class.hollow::<T>(&patterns::grid(9, 2), 5));
    let (zeros, buffer) = (mapped(&a, |_, _, _| Complex64::ZERO), target.context().buffer(&a.values)?);
    for (before, values) in
        [("nothing", Columns::from(&buffer)), ("analyse", (&a.values).into()), ("factorize", (&buffer).into())]
    {
        case(before, || {
            let mut solver = target.solver(&zeros)?;
            match before {
                "analyse" => drop(solver.analyse()?),
                "factorize" => assert_refused!(solver.factorize(), Error::Singular { .. }),
                _ => {}
            }
            solver.refactor(values)?;
            check_solves(&mut solver, &a, 1)?;
            assert_eq!(solver.report().method, class.method());
            Ok(())
        })?;
    }
    Ok(())
}

fn rows_or_columns<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = whole(&class.hollow::<T>(&patterns::grid(9, 2), 6));
    let (n, rows, cols) = (a.rows, by_rows(&a), by_columns(&a));
    let mut csr = target.solver(MatrixView::csr(n, n, &rows.0, &rows.1, &rows.2))?;
    let mut csc = target.solver(MatrixView::csc(n, n, &cols.0, &cols.1, &cols.2))?;
    for operation in OPERATIONS {
        let (x, b) = known_solution(&operated(&a, operation), 1);
        let found = csr.solve_as(operation, &b)?;
        assert_close(&found, &x);
        assert_eq!(bits(&found), bits(&csc.solve_as(operation, &b)?));
        csc.refactor(&cols.2)?;
    }
    Ok(())
}

fn analysis_across_methods<T: Element>(target: &Target, class: Class) -> Outcome {
    let analysis = target.solver(&on_one_pattern::<T>(class, 7))?.analyse()?;
    for other in Class::all::<T>() {
        let a = on_one_pattern::<T>(other, 8);
        let mut solver = target.solver_with(&a, Options::new().analysis(&analysis))?;
        check_solves(&mut solver, &a, 1)?;
        assert_eq!((solver.report().method, solver.report().analyses), (other.method(), 0));
    }

    // Pivots that were matched for one method must not mislead another.
    let hollow = whole(&class.hollow::<T>(&patterns::grid(9, 2), 9));
    for (first, second) in [(class.method(), Method::Lu), (Method::Lu, class.method())] {
        let analysis = target.solver_with(&hollow, Options::new().method(first))?.analyse()?;
        check_solves(&mut target.solver_with(&hollow, Options::new().method(second).analysis(&analysis))?, &hollow, 1)?;
    }
    Ok(())
}

fn every_operation<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = class.hollow::<T>(&patterns::grid(5, 2).beside(patterns::dense(70)), 10);
    let mut solver = target.solver(&a)?;
    for (cols, operation) in [1, 2, 9, 35].into_iter().flat_map(|cols| OPERATIONS.map(|operation| (cols, operation))) {
        case((cols, operation), || check_solves_as(&mut solver, operation, &a, cols))?;
    }
    assert_eq!(solver.report().factorizations, 1);
    Ok(())
}

fn positive_diagonal_but_indefinite<T: Element>(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<T>("1 3; 3 1"))?;
    check_gives(&mut solver, &[7.0, 5.0], &[1.0, 2.0])?;
    assert_eq!((solver.report().method, solver.report().analyses), (Method::Ldl, 1));
    Ok(())
}

fn refactor_breaks_a_forced_symmetry<T: Element>(target: &Target) -> Outcome {
    let a = on_one_pattern::<T>(Class::Indefinite, 11);
    let broken = with_entry(&a, (13, 4), 3.0.into());
    for options in [Options::new().method(Method::Ldl), Options::new().matrix_type(MatrixType::Hermitian)] {
        let mut solver = target.solver_with(&a, options)?;
        solver.factorize()?;
        assert_refused!(solver.refactor(&broken.values), Error::NotSymmetric { .. });
        assert_refused!(solver.solve(&vec![real(1.0); a.rows]), Error::NotSymmetric { .. });
        solver.refactor(&a.values)?;
        check_solves(&mut solver, &a, 1)?;
    }
    Ok(())
}

fn skew_symmetric<T: Element>(target: &Target) -> Outcome {
    let mut a = parse::<T>(". . . .; 3 . . .; . 1 . .; 1 . 4 .");
    a.symmetry = Some(Symmetry::SkewSymmetric);
    let mut solver = target.solver(&a)?;
    check_solves(&mut solver, &a, 1)?;
    assert_eq!(solver.report().method, Method::Lu);
    Ok(())
}
