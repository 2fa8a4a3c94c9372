//! Singular matrices: whether the pattern or the values are at fault, and the unknown that is named.

use std::ops::Range;

use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_routes, pivoted:
        singular_pattern, singular_by_stored_zeros, equal_columns, floating_part, pivoting_meets_not_finite,
    );
}

const SCALES: [f64; 3] = [1.0, 1e-30, 1e30];

/// A regular matrix with the block `fault` shuffled into it, and the new indices of the unknowns `part` of that block.
fn with_fault<T: Element>(class: Class, fault: &Triplets<T>, part: Range<usize>) -> (Triplets<T>, Vec<usize>) {
    let regular = whole(&class.hollow::<T>(&patterns::grid(9, 2), 1));
    let size = fault.rows + regular.rows;
    let (mut a, cols) = (Triplets::new(size, size), Random(1).permutation(size));
    // An unsymmetric matrix gets its rows in another order, so that a row cannot pass for an unknown.
    let rows = Random(1 + u64::from(class == Class::General)).permutation(size);
    for (start, block) in [(0, fault), (fault.rows, &regular)] {
        block.iter().for_each(|(row, col, value)| a.push(rows[start + row], cols[start + col], value));
    }
    (a, cols[part].to_vec())
}

/// Solves at each scale, on a new solver. `check` gets the error, or else the unknown that the report marks as near
/// singular.
fn at_each_scale<T: Element>(
    target: &Target,
    a: &Triplets<T>,
    check: &dyn Fn(sparsefront::Result<Option<usize>>),
) -> Outcome {
    // A b in the range of A is the harder one to notice.
    for (scale, consistent) in SCALES.into_iter().flat_map(|scale| [(scale, false), (scale, true)]) {
        case((scale, consistent), || {
            let a = mapped(a, |_, _, value| value * scale);
            let b = if consistent { known_solution(&a, 1).1 } else { vec![real(scale); a.rows] };
            let mut solver = target.solver(&a)?;
            let outcome = solver.solve(&b).map(|_| solver.report().near_singular);
            // Matching finds some faults before there is a factorization, and so before a route is taken.
            if outcome.is_ok() || solver.report().factorizations > 0 {
                target.assert_route(&solver);
            }
            check(outcome);
            Ok(())
        })?;
    }
    Ok(())
}

fn assert_names(outcome: sparsefront::Result<Option<usize>>, support: &[usize]) {
    match outcome {
        Ok(Some(unknown)) | Err(Error::Singular { unknown }) => assert!(support.contains(&unknown), "{outcome:?}"),
        _ => panic!("{outcome:?} does not say singular"),
    }
}

fn singular_pattern<T: Element>(target: &Target, class: Class) -> Outcome {
    let mut faults = vec![(".", 0..1), (". . 1; . . 2; 1 2 3", 0..2)];
    if class == Class::General {
        faults.extend([(". 1; . 2", 0..1), ("1 2 1; . . 3; . . 4", 0..2)]);
    }
    for (text, part) in faults {
        let (a, support) = with_fault::<T>(class, &parse(text), part);
        at_each_scale(target, &a, &|outcome| {
            assert_refused!(outcome, Error::StructurallySingular { unknown } if support.contains(&unknown));
        })?;
    }
    Ok(())
}

fn singular_by_stored_zeros<T: Element>(target: &Target, class: Class) -> Outcome {
    let (a, support) = with_fault::<T>(class, &parse("0 0 1; 0 0 2; 1 2 3"), 0..2);
    let is_named = |outcome: sparsefront::Result<Option<usize>>| {
        assert_refused!(outcome, Error::Singular { unknown } if support.contains(&unknown));
    };
    at_each_scale(target, &a, &is_named)?;

    // The zeros arrive after the analysis, and leave again.
    let regular = with_fault::<T>(class, &parse("5 1 1; 1 -5 2; 1 2 3"), 0..2).0;
    let mut solver = target.solver(&regular)?;
    solver.factorize()?;
    is_named(solver.refactor(&a.values).map(|()| None));
    is_named(solver.solve(&vec![real(1.0); a.rows]).map(|_| None));
    solver.refactor(&regular.values)?;
    target.assert_route(&solver);
    check_solves(&mut solver, &regular, 1)
}

fn equal_columns<T: Element>(target: &Target, class: Class) -> Outcome {
    let text = if class == Class::General { "1 1 2; 3 3 1; 2 2 7" } else { "3 3 1; 3 3 1; 1 1 -2" };
    let (a, support) = with_fault::<T>(class, &parse(text), 0..2);
    at_each_scale(target, &a, &|outcome| assert_names(outcome, &support))
}

/// Rounding leaves a tiny pivot, and no zero.
fn floating_part<T: Element>(target: &Target, class: Class) -> Outcome {
    let (graph, mut random) = (patterns::grid(9, 2), Random(2));
    let mut floating = Triplets::<T>::new(graph.size, graph.size);
    for &(i, j) in &graph.edges {
        let [there, back] = [(); 2].map(|()| real::<T>(random.between(0.5, 1.5)));
        let back = if class == Class::General { back } else { there };
        for (row, col, value) in [(i, i, there), (i, j, -there), (j, j, back), (j, i, -back)] {
            floating.push(row, col, value);
        }
    }
    let (a, support) = with_fault(class, &floating, 0..graph.size);
    at_each_scale(target, &a, &|outcome| assert_names(outcome, &support))
}

/// Matching permutes the rows and scaling changes the values, yet the errors name the caller's places.
fn pivoting_meets_not_finite<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = with_fault::<T>(class, &parse("1"), 0..0).0;
    let (row, col, _) = a.iter().filter(|(row, col, _)| row != col).nth(40).expect("the mesh has more entries");
    let mut solver = target.solver(&a)?;
    for value in [f64::NAN, f64::INFINITY] {
        let bad = with_entry(&a, (row, col), value.into());
        solver.refactor(&a.values)?;
        let buffer = target.context().buffer(&bad.values)?;
        for outcome in [target.solver(&bad)?.factorize(), solver.refactor(&bad.values), solver.refactor(&buffer)] {
            assert_refused!(outcome, Error::NotFinite { operand: "matrix", row: i, col: j } if (i, j) == (row, col));
        }

        solver.refactor(&a.values)?;
        let (factorizations, mut b) = (solver.report().factorizations, known_solution(&a, 3).1);
        b[2 * a.rows + 17] = real(value);
        for operation in OPERATIONS {
            let outcome = solver.solve_as(operation, Columns::new(&b, a.rows, 3));
            assert_refused!(outcome, Error::NotFinite { operand: "right-hand side", row: 17, col: 2 });
        }
        check_solves(&mut solver, &a, 3)?;
        assert_eq!(solver.report().factorizations, factorizations);
        target.assert_route(&solver);
    }
    Ok(())
}
