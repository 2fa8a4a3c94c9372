//! Half solves, exported factors, samples and selected entries, against dense arithmetic.

use nalgebra::DMatrix;
use sparsefront::testing::{Tuning, tuned};
use sparsefront::{Device, Factor, MatrixView, Places, Route, model};

use crate::fronts::all_tiled;
use crate::support::{patterns::*, *};

pub fn register(suite: &mut Suite) {
    each_class!(suite.on_devices, all: factors_multiply_to_the_matrix, every_kernel_of_the_inverse, entries_of_solutions);
    each_class!(suite.on_devices, pivoted: inverse_under_matching);
    each_type!(suite.on_devices: every_kernel_of_sampling, triangle_of_qr);
    suite.on_routes("f64::other_factors_give_way", &[], other_factors_give_way);
    suite.on_devices("f64::samples_have_the_covariance", &[], samples_have_the_covariance);
    suite.on_devices("f64::inverse_of_random_trees", &[], inverse_of_random_trees);
    suite.on_devices("f64::inverse_of_large_meshes", &[], inverse_of_large_meshes);
    suite.on_devices("f64::partial_results_of_hard_pivots", &[], hard_pivots);
    suite.on_devices("f64::partial_results_refused", &[], refusals);
    suite.on_gpu("f64::partial_results_after_cusolver", &[], |target| other_factors_give_way(&target.with_cusolver()));
    suite.alone(|suite| suite.on_gpu("f64::partial_results_stay_on_the_gpu", &[], stay_on_the_gpu));
}

const CHAIN: [Factor; 7] = [
    Factor::RowScaling,
    Factor::RowPermutation,
    Factor::Lower,
    Factor::Diagonal,
    Factor::Upper,
    Factor::ColumnPermutation,
    Factor::ColumnScaling,
];

#[track_caller]
pub fn assert_matches<T: Element>(found: &[T], expected: &[Complex64]) {
    assert_within(&widened(found), expected, by_precision::<T>(1e-3, 1e-10));
}

pub fn inverse_of<T: Element>(a: &Triplets<T>) -> DMatrix<Complex64> {
    Dense::new(a).0.try_inverse().expect("the matrix is regular")
}

/// The matrix in other units, so that its scaling is not the identity.
fn rescaled<T: Element>(a: &Triplets<T>) -> Triplets<T> {
    mapped(a, |row, col, value| value * (1 + row % 3) as f64 * (1 + col % 3) as f64)
}

/// Checks the diagonal, the pattern and a few places that the factors do not hold.
pub fn check_inverse<T: Element>(solver: &mut Solver<T>, a: &Triplets<T>) -> Outcome {
    let (inverse, last) = (inverse_of(a), a.rows - 1);
    assert_matches(&solver.inverse(Places::Diagonal)?, inverse.diagonal().as_slice());
    let on_pattern: Vec<_> = a.iter().map(|(row, col, _)| inverse[(row, col)]).collect();
    assert_matches(&solver.inverse(Places::Pattern)?, &on_pattern);
    let places = [(0, last), (last, 0), (last / 2, last / 3), (0, 0), (0, last)];
    assert_matches(&solver.inverse(Places::At(&places))?, &places.map(|place| inverse[place]));
    assert!(solver.report().probe_error.is_some_and(|error| error <= by_precision::<T>(1e-4, 1e-9)));
    Ok(())
}

fn factors_multiply_to_the_matrix<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = rescaled(&class.matrix::<T>(&front(70, 9).beside(grid(4, 2)), 1));
    let options = tuned(class.options().ordering(Ordering::Natural), Tuning { narrow_entries: 0, ..Tuning::default() });
    let (mut solver, size) = (target.solver_with(&a, options)?, a.rows);
    let mut dense = |factor| solver.factor(factor).map(|factor| Dense::new(&factor).0);
    let chain = CHAIN.map(&mut dense).into_iter().collect::<Result<Vec<_>, _>>()?;
    let (left, right) = (dense(Factor::Left)?, dense(Factor::Right)?);
    for product in [chain.iter().fold(DMatrix::identity(size, size), |product, next| product * next), &left * &right] {
        assert_within(product.as_slice(), Dense::new(&a).0.as_slice(), by_precision::<T>(1e-4, 1e-13));
    }
    let [_, _, lower, pivots, upper, ..] = &chain[..] else { unreachable!() };
    assert_eq!((lower, upper), (&lower.lower_triangle(), &upper.upper_triangle()));
    assert!(class == Class::Definite || lower.diagonal().iter().chain(&upper.diagonal()).all(|&one| one == 1.0.into()));
    let has_pairs = (1..size).any(|k| pivots[(k, k - 1)] != 0.0.into());
    assert_eq!(has_pairs, class.method() == Method::Ldl);
    if class != Class::General {
        let mirrored = if class == Class::ComplexSymmetric { lower.transpose() } else { lower.adjoint() };
        assert_within(upper.as_slice(), mirrored.as_slice(), by_precision::<T>(1e-5, 1e-14));
    }

    let all = CHAIN.iter().zip(&chain).chain([(&Factor::Left, &left), (&Factor::Right, &right)]);
    for ((&factor, matrix), (operation, cols)) in
        all.flat_map(|one| OPERATIONS.into_iter().zip([3, 1, 2]).map(move |way| (one, way)))
    {
        case((factor, operation), || {
            let matrix = match operation {
                Operation::Plain => matrix.clone(),
                Operation::Transpose => matrix.transpose(),
                _ => matrix.adjoint(),
            };
            let x = Random(2).vector::<T>(size * cols);
            let y = matrix * DMatrix::from_vec(size, cols, widened(&x));
            assert_matches(&solver.multiply_by(factor, operation, Columns::new(&x, size, cols))?, y.as_slice());
            let y: Vec<T> = y.iter().map(|&y| T::from_complex(y)).collect();
            assert_matches(&solver.solve_with(factor, operation, Columns::new(&y, size, cols))?, &widened(&x));
            Ok(())
        })?;
    }
    assert_eq!((solver.report().factorizations, solver.report().device), (1, target.device));
    Ok(())
}

fn every_kernel_of_the_inverse<T: Element>(target: &Target, class: Class) -> Outcome {
    let shapes = [
        (grid(7, 2).beside(family(11, 2, 5)), Ordering::NestedDissection, Tuning::default()),
        (
            if target.name() == "cuda" { front(330, 150) } else { front(target.size(135, 270), 70) },
            Ordering::Natural,
            all_tiled(),
        ),
    ];
    for (graph, ordering, tuning) in shapes {
        let [first, second] = [1, 2].map(|seed| rescaled(&class.matrix::<T>(&graph, seed)));
        let mut solver = target.solver_with(&first, tuned(class.options().ordering(ordering), tuning))?;
        solver.inverse(Places::Diagonal)?;
        solver.refactor(&second.values)?;
        let (inverse, found) = (inverse_of(&second), solver.inverse(Places::Pattern)?);
        assert_matches(&found, &second.iter().map(|(row, col, _)| inverse[(row, col)]).collect::<Vec<_>>());
        assert_eq!((solver.report().factorizations, solver.report().device), (2, target.device));
    }
    Ok(())
}

fn inverse_of_random_trees(target: &Target) -> Outcome {
    for seed in 0..target.size(6, 40) as u64 {
        let mut random = Random(seed);
        let class = random.pick(&[Class::Definite, Class::Indefinite, Class::General]);
        let mut graph = diagonal(1 + random.below(target.size(90, 260)));
        let edges = (0..random.below(3 * graph.size)).map(|_| [0; 2].map(|_| random.below(graph.size)));
        let edges: std::collections::BTreeSet<_> =
            edges.filter(|[i, j]| i != j).map(|[i, j]| (i.max(j), i.min(j))).collect();
        graph.edges.extend(edges);
        let (a, tuning) =
            (scattered(&class.matrix::<f64>(&graph, seed)), random.pick(&[Tuning::default(), all_tiled()]));
        case(seed, || check_inverse(&mut target.solver_with(&a, tuned(class.options(), tuning))?, &a))?;
    }
    Ok(())
}

/// Fronts with blocks in strips and with several diagonal blocks. Each row of A Z = I reads Z only on the pattern of Aᵀ.
fn inverse_of_large_meshes(target: &Target) -> Outcome {
    let graph = if target.name() == "emulator" {
        front(3, 530)
    } else {
        grid(if target.device == Device::Cpu { 24 } else { 40 }, 3)
    };
    for class in Class::all::<f64>().take(target.size(1, 3)) {
        let a = whole(&class.matrix::<f64>(&graph, 3));
        let transposed: Vec<_> = a.iter().map(|(row, col, _)| (col, row)).collect();
        let ordering = if target.name() == "emulator" { Ordering::Natural } else { Ordering::Auto };
        let inverse = target.solver_with(&a, class.options().ordering(ordering))?.inverse(Places::At(&transposed))?;
        let mut ones = vec![0.0; a.rows];
        a.iter().zip(inverse).for_each(|((row, _, value), entry)| ones[row] += value * entry);
        assert!(largest(ones.iter().map(|one| one - 1.0)) < 1e-11, "{class:?}");
    }
    Ok(())
}

/// Matched pivots move the inverse's diagonal off the fronts. A few such entries take solves, and many take wider fronts.
fn inverse_under_matching<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = class.hollow::<T>(&grid(6, 2), 1);
    let mut solver = target.solver_with(&a, class.options())?;
    check_inverse(&mut solver, &a)?;
    assert!(solver.report().rungs.matching);
    if class == Class::General && T::EPSILON == f64::EPSILON && !T::IS_COMPLEX {
        let mut shifted = whole(&definite::<T>(&chain(400), 1));
        shifted.row_indices.iter_mut().for_each(|row| *row = (*row + 30) % 400);
        let mut solver = target.solver(&shifted)?;
        check_inverse(&mut solver, &shifted)?;
        let analyses = solver.report().analyses;
        assert!(analyses > 1 && solver.report().rungs.explicit_factors, "{:?}", solver.report());
        solver.refactor(&shifted.values)?;
        check_inverse(&mut solver, &shifted)?;
        assert_eq!(solver.report().analyses, analyses);
    }
    Ok(())
}

fn entries_of_solutions<T: Element>(target: &Target, class: Class) -> Outcome {
    let a = rescaled(&class.matrix::<T>(&grid(9, 2).beside(front(70, 9)).beside(dense(120)), 1));
    let (mut solver, size) = (target.solver_with(&a, tuned(class.options(), all_tiled()))?, a.rows);
    let cases: [(&[usize], &[usize], &[usize]); 4] = [
        (&[3], &[0], &[77, 3, 77]),
        (&[90, 3, 3, 100], &[0, 9, 9, 2], &[150, 85, 0]),
        (&[0, size - 1], &[0, 0], &[size - 2, 100, 5]),
        (&[], &[], &[4]),
    ];
    for ((rows, cols, wanted), operation) in cases.into_iter().zip(OPERATIONS.into_iter().cycle()) {
        let (values, count) = (Random(1).vector::<T>(rows.len()), cols.iter().max().map_or(1, |last| last + 1));
        let mut dense = DMatrix::zeros(size, count);
        (0..rows.len()).for_each(|k| dense[(rows[k], cols[k])] += values[k].to_complex());
        let (b, x) =
            (MatrixView::triplets(size, count, rows, cols, &values), inverse_of(&operated(&a, operation)) * dense);
        assert_matches(&solver.solve_entries(operation, b, wanted)?, x.select_rows(wanted).as_slice());
        // Only a whole solve has a backward error.
        assert_eq!(solver.report().backward_error.is_some(), rows.contains(&(size - 1)));
        assert_matches(&solver.solve_sparse(operation, b)?, x.as_slice());
        solver.refactor(&a.values)?;
    }
    Ok(())
}

/// Whitening the samples gives the noise back, which must be the same for any matrix, width and device.
fn every_kernel_of_sampling<T: Element>(target: &Target) -> Outcome {
    let (a, cpu) = (definite::<T>(&grid(7, 2), 1), Target::new(Device::Cpu, false));
    let mut identity = cpu.solver(&mapped(&definite::<T>(&diagonal(49), 1), |_, _, _| 1.0.into()))?;
    let white = identity.sample(7, 35)?;
    let noise = widened(&identity.multiply_by(Factor::Right, Operation::Plain, Columns::new(&white, 49, 35))?);
    for (method, count) in [(Method::Cholesky, 35), (Method::Ldl, 2)] {
        let options = tuned(Options::new().method(method), Tuning { narrow_entries: 0, ..Tuning::default() });
        let mut solver = target.solver_with(&a, options)?;
        let samples = solver.sample(7, count)?;
        assert_eq!(bits(&samples), bits(&solver.sample(7, count)?));
        assert_ne!(samples, solver.sample(8, count)?);
        let whitened = solver.multiply_by(Factor::Left, Operation::Adjoint, Columns::new(&samples, 49, count))?;
        assert_matches(&whitened, &noise[..49 * count]);
    }
    let variance = noise.iter().map(|z| z.norm_sqr()).sum::<f64>() / noise.len() as f64;
    let square = noise.iter().map(|z| z * z).sum::<Complex64>() / noise.len() as f64;
    assert_abs_diff_eq!(variance, 1.0, epsilon = 0.1);
    assert_abs_diff_eq!(square.norm(), if T::IS_COMPLEX { 0.0 } else { 1.0 }, epsilon = 0.1);
    Ok(())
}

fn samples_have_the_covariance(target: &Target) -> Outcome {
    let (a, count) = (model::poisson2d(3)?, target.size(4_000, 100_000));
    let samples = DMatrix::from_vec(9, count, target.solver(&a)?.sample(1, count)?);
    let (covariance, noise) = (&samples * samples.transpose() / count as f64, (count as f64).sqrt().recip());
    assert_within(&widened(covariance.as_slice()), inverse_of(&a).as_slice(), 6.0 * noise);
    assert!(samples.column_mean().amax() < 3.0 * noise);
    let kurtosis = samples.row(4).iter().map(|x| x.powi(4)).sum::<f64>() / count as f64 / covariance[(4, 4)].powi(2);
    assert_abs_diff_eq!(kurtosis, 3.0, epsilon = 20.0 * noise);
    Ok(())
}

fn triangle_of_qr<T: Element>(target: &Target) -> Outcome {
    let tall = rescaled(&incidence::<T>(&grid(5, 2), 1));
    let normal = Dense::new(&tall).0.adjoint() * Dense::new(&tall).0;
    for a in [adjoint(&tall), tall] {
        let mut solver = target.solver(&a)?;
        let upper = Dense::new(&solver.factor(Factor::Upper)?).0;
        assert_eq!(upper, upper.upper_triangle());
        let half = upper * Dense::new(&solver.factor(Factor::ColumnPermutation)?).0;
        assert_within((half.adjoint() * half).as_slice(), normal.as_slice(), by_precision::<T>(1e-5, 1e-13));
        assert_bad_input(solver.factor(Factor::Lower), "QR has only");
        assert_refused!(solver.inverse(Places::Diagonal), Error::NotSquare { .. });
    }
    Ok(())
}

/// Factors in single precision, in block triangular form, left-looking or cuSOLVER's are replaced once, and say so.
fn other_factors_give_way(target: &Target) -> Outcome {
    let mut triangular = whole(&definite::<f64>(&grid(6, 3), 1));
    let kept: Vec<_> = triangular.iter().filter(|&(row, col, _)| row >= col).collect();
    triangular = Triplets::new(216, 216);
    kept.into_iter().for_each(|(row, col, value)| triangular.push(row, col, value));
    for (a, mixed) in [(definite(&grid(6, 2), 1), true), (triangular, false)] {
        let mut solver = target.solver_with(&a, Options::new().mixed_precision(mixed))?;
        check_recovers(&mut solver, Operation::Plain, &a)?;
        check_inverse(&mut solver, &a)?;
        let report = solver.report().clone();
        assert!(
            report.rungs.explicit_factors && report.route == Route::Fronts && !report.mixed_precision,
            "{report:?}"
        );
        solver.refactor(&a.values)?;
        assert_eq!(solver.report().probe_error, None);
        check_inverse(&mut solver, &a)?;
        assert_eq!(
            (solver.report().factorizations, solver.report().device),
            (report.factorizations + 1, target.device)
        );
    }
    Ok(())
}

/// The analysis expects the pivots on a diagonal that the values then leave empty.
fn hard_pivots(target: &Target) -> Outcome {
    for class in [Class::Indefinite, Class::General] {
        let easy = class.matrix::<f64>(&family(12, 1, 14), 1);
        let easy =
            mapped(
                &easy,
                |row, col, value| {
                    if row == col { 100.0.into() } else { (value.re * (row * col + 1) as f64).sin().into() }
                },
            );
        let hard = mapped(&easy, |row, col, value| if row == col { 0.0.into() } else { value });
        let mut solver = target.solver_with(&easy, class.options().ordering(Ordering::Natural))?;
        solver.factorize()?;
        solver.refactor(&hard.values)?;
        case(class, || check_inverse(&mut solver, &hard))?;
        assert_eq!(solver.report().device, target.device);
    }
    // In this order the first pivot is tiny but of the right sign, and its growth swamps the last.
    let grown = parse::<f64>("1e-10 1 1; 1 -1 0.3; 1 0.3 -2");
    let mut solver =
        target.solver_with(&grown, Options::new().ordering(Ordering::Natural).quasi_definite(&[1, -1, -1], 1e-8))?;
    assert_determinant(solver.determinant()?, Dense::new(&grown).determinant(), 1e-12);
    // A pivot of the wrong sign is replaced, so the factors are those of another matrix.
    let a = parse::<f64>("1 2 .; 2 1 1; . 1 3");
    let mut solver = target.solver_with(&a, Options::new().quasi_definite(&[1, 1, 1], 1e-8))?;
    check_inverse(&mut solver, &a)?;
    assert!(solver.report().rungs.explicit_factors && solver.report().replaced_pivots == 0);
    Ok(())
}

fn refusals(target: &Target) -> Outcome {
    let mut solver = target.solver(&parse::<f64>("1 2; 2 1"))?;
    assert_refused!(solver.sample(0, 1), Error::NotPositiveDefinite { .. });
    assert_bad_input(target.solver(&parse::<f64>("2 1; . 2"))?.sample(0, 1), "sampling needs");
    assert_bad_input(solver.inverse(Places::At(&[(0, 0), (1, 2)])), "place 1 is (1, 2)");
    assert_bad_input(solver.inverse_into(Places::Diagonal, &mut [0.0; 3]), "its place is 3 by 1");
    assert_bad_input(solver.solve_with(Factor::Lower, Operation::Plain, &[1.0]), "has 1 rows, but needs 2");
    let unit = MatrixView::triplets(2, 1, &[1], &[0], &[1.0]);
    assert_bad_input(solver.solve_entries(Operation::Plain, unit, &[2]), "wanted row 0 is 2");
    let not_finite = MatrixView::triplets(2, 1, &[1], &[0], &[f64::NAN]);
    assert_refused!(solver.solve_entries(Operation::Plain, not_finite, &[0]), Error::NotFinite { row: 1, .. });

    // A floating mesh, whose last pivot is only rounding.
    let mut floating = whole(&mapped(&definite::<f64>(&grid(6, 2), 1), |row, col, value| {
        (f64::from(row != col) * -value.norm()).into()
    }));
    let springs: Vec<_> = floating.iter().collect();
    springs.into_iter().for_each(|(row, _, value)| floating.push(row, row, -value));
    for allowed in [false, true] {
        let mut solver = target.solver_with(&floating, Options::new().allow_singular(allowed))?;
        assert_refused!(solver.inverse(Places::Diagonal), Error::Singular { .. });
    }
    let mut empty = target.solver(&Triplets::<f64>::new(0, 0))?;
    assert!(empty.inverse(Places::Diagonal)?.is_empty() && empty.sample(0, 3)?.is_empty());
    assert!(empty.factor(Factor::Lower)?.values.is_empty() && empty.share()?.solve(&[])?.is_empty());
    Ok(())
}

fn stay_on_the_gpu(target: &Target) -> Outcome {
    let (context, a) = (target.context(), model::poisson2d(24)?);
    let (mut solver, values, b) = (target.solver(&a)?, context.buffer(&a.values)?, context.buffer(&[1.0; 576])?);
    let (mut x, mut y, mut entries) = (context.zeros(576), context.zeros(576), context.zeros(a.values.len()));
    let mut round = || -> Outcome<_> {
        solver.refactor(&values)?;
        solver.inverse_into(Places::Diagonal, &mut x)?;
        solver.log_determinant_gradient_into(&mut entries)?;
        solver.sample_into(1, &mut x)?;
        solver.solve_with_into(Factor::Left, Operation::Plain, &b, &mut y)?;
        solver.multiply_by_into(Factor::Left, Operation::Plain, &y, &mut x)?;
        solver.gradient_into(&b, &x, &b, &mut entries, &mut y)?;
        solver.share()?.solve_into(&b, &mut x)?;
        Ok(context.counters())
    };
    // The second round sends the right-hand side of the probe.
    let (_, before, after) = (round()?, round()?, round()?);
    let moved = after.since(before).uploaded_bytes + after.since(before).downloaded_bytes;
    assert!(moved < 8 * 576, "{moved} bytes crossed the bus");
    Ok(())
}
