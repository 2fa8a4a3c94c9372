//! The inertia, the determinant and the condition estimate, against dense algebra.

use sparsefront::Device;

use crate::recovery::{natural, needs_threshold_pivoting, singular_tile};
use crate::support::*;

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_routes, all: inertia_and_determinant, condition_estimate);
    each_class!(suite.on_devices, pivoted: queries_with_perturbed_pivots);
    each_type!(suite.on_routes: determinant_of_permutations, inertia_of_singular);
    each_type!(suite.on_devices: queries_of_an_empty_matrix);
}

fn check_queries<T: Element>(solver: &mut Solver<T>, class: Class, a: &Triplets<T>, relative: f64) -> Outcome {
    let dense = Dense::new(a);
    assert_determinant(solver.determinant()?, dense.determinant(), relative);
    match class.symmetry() {
        Some(Symmetry::Hermitian) => assert_eq!(solver.inertia()?, dense.inertia()),
        _ => assert_refused!(solver.inertia(), Error::NotSymmetric { .. }),
    }
    // The queries must leave the factors fit for solving.
    let b = known_solution(a, 1).1;
    assert!(backward_error(a, &solver.solve(&b)?, &b).relaxed <= tolerance::<T>());
    Ok(())
}

fn inertia_and_determinant<T: Element>(target: &Target, class: Class) -> Outcome {
    for (seed, graph) in (0..).zip([patterns::dense(5), patterns::grid(8, 2), patterns::family(2, 30, 70)]) {
        // The last has a determinant far beyond the range of any float.
        let huge = mapped(&class.hollow::<T>(&graph, seed + 5), |_, _, value| value * 1e30);
        for (number, a) in [class.matrix(&graph, seed), class.hollow(&graph, seed), huge].iter().enumerate() {
            for method in [Method::Auto, Method::Lu] {
                case((graph.size, number, method), || {
                    let mut solver = target.solver_with(a, Options::new().method(method))?;
                    check_queries(&mut solver, class, a, 100.0 * tolerance::<T>())?;
                    target.assert_route(&solver);
                    Ok(())
                })?;
            }
        }
    }

    // Unperturbed factors give both results themselves, with no second factorization on the CPU.
    let a = class.hollow::<T>(&patterns::grid(8, 2), 1);
    check_queries(&mut target.solver_with(&a, Options::new().stay_on_gpu(true))?, class, &a, 100.0 * tolerance::<T>())
}

/// A perturbation that is larger than c² changes the sign of an eigenvalue.
fn queries_with_perturbed_pivots<T: Element>(target: &Target, class: Class) -> Outcome {
    let (mild, small) = (singular_tile::<T>(class, &[1.0, 0.5]), by_precision::<T>(1e-2, 6e-5));
    for a in [&mild, &singular_tile(class, &[0.5, small]), &needs_threshold_pivoting(class)] {
        let mut solver = target.solver_with(a, natural(class))?;
        // Rounding moves a determinant by ε times the condition number. Perturbed factors would miss by far more.
        let relative = (16.0 * T::EPSILON / Dense::new(a).reciprocal_condition()).min(0.5);
        case(a.rows, || check_queries(&mut solver, class, a, relative))?;
        assert!(solver.report().rungs.perturbation);
    }
    if target.device != Device::Cpu {
        let mut solver = target.solver_with(&mild, natural(class).stay_on_gpu(true))?;
        assert_refused!(solver.determinant(), Error::NeedsCpu { .. });
    }
    Ok(())
}

fn determinant_of_permutations<T: Element>(target: &Target) -> Outcome {
    for (size, seed) in (2..14).chain([70, 71]).zip(0..) {
        let mut a = Triplets::<T>::new(size, size);
        Random(seed).permutation(size).into_iter().enumerate().for_each(|(row, col)| a.push(row, col, real(3.0)));
        let mut solver = target.solver(&a)?;
        assert_determinant(solver.determinant()?, Dense::new(&a).determinant(), tolerance::<T>());
        target.assert_route(&solver);
    }
    Ok(())
}

fn queries_of_an_empty_matrix<T: Element>(target: &Target) -> Outcome {
    for method in [Method::Auto, Method::Ldl, Method::Lu] {
        let mut solver = target.solver_with(&Triplets::<T>::new(0, 0), Options::new().method(method))?;
        assert_eq!(solver.inertia()?, Inertia { positive: 0, negative: 0, zero: 0 });
        assert_eq!(solver.determinant()?, Determinant { sign: real(1.0), log_modulus: 0.0 });
        assert_eq!(solver.reciprocal_condition()?, 1.0);
    }
    Ok(())
}

/// An eigenvalue of rounding noise has no sign.
fn inertia_of_singular<T: Element>(target: &Target) -> Outcome {
    let a = with_entry(&parse::<T>("1 . 1; . -5 .; 1 . 1"), (2, 2), (1.0 + T::EPSILON).into());
    let mut solver = target.solver(&a)?;
    assert_eq!(solver.inertia()?, Inertia { positive: 1, negative: 1, zero: 1 });
    assert!(solver.reciprocal_condition()? <= T::EPSILON);
    target.assert_route(&solver);
    Ok(())
}

/// These matrices are equilibrated but for a few powers of two, which the bounds allow for.
fn condition_estimate<T: Element>(target: &Target, class: Class) -> Outcome {
    let mut matrices = vec![class.matrix::<T>(&patterns::grid(8, 2), 1), class.hollow(&patterns::dense(70), 2)];
    if class == Class::Definite {
        matrices.push(with_entry(&parse("1 1; 1 1"), (1, 1), (1.0 + T::EPSILON.sqrt()).into()));
    } else {
        matrices.extend([singular_tile(class, &[0.5, by_precision::<T>(5e-2, 6e-5)]), needs_threshold_pivoting(class)]);
    }
    for (number, a) in matrices.iter().enumerate() {
        let expected = Dense::new(a).reciprocal_condition();
        for scale in [1.0, 2_f64.powi(-60)] {
            let mut solver = target.solver_with(&mapped(a, |_, _, value| value * scale), natural(class))?;
            let found = solver.reciprocal_condition()?;
            target.assert_route(&solver);
            assert!((0.25..=8.0).contains(&(found / expected)), "matrix {number}: {found:e} against {expected:e}");
        }
    }
    Ok(())
}
