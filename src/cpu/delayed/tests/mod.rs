mod problems;

use num_complex::{Complex32, Complex64};

use super::pivot::Block;
use crate::numeric::{Element, Kind};
use crate::order::Ordering;
use problems::{Problem, Random, backward_error};

const KINDS: [Kind; 3] = [Kind::Lu, Kind::Hermitian, Kind::Symmetric];

/// The backward error allowed, in units of ε.
const ALLOWED: f64 = 20.0;

fn solves_random_systems<T: Element>() {
    let mut random = Random(1);
    for kind in KINDS {
        for round in 0..40 {
            let n = 3 + random.below(120);
            let (make, extra) = ([Problem::<T>::hollow, Problem::saddle][round % 2], n + random.below(2 * n));
            let problem = make(&mut random, n, extra, kind);
            let (plan, mut factors) = problem.factorize([&Ordering::Auto, &Ordering::Natural][round / 2 % 2]);
            let error = backward_error(&problem.dense(&plan), &mut factors, 1 + round % 11);
            assert!(error < ALLOWED, "{kind:?}, round {round}: {error} ε");
        }
    }
}

#[test]
fn zero_diagonals_and_saddle_points_need_no_refinement() {
    solves_random_systems::<f32>();
    solves_random_systems::<f64>();
    solves_random_systems::<Complex32>();
    solves_random_systems::<Complex64>();
}

fn matches_dense<T: Element>() {
    let mut random = Random(2);
    for kind in KINDS {
        for round in 0..30 {
            let n = 3 + random.below(70);
            let problem = [Problem::<T>::hollow, Problem::saddle][round % 2](&mut random, n, 2 * n, kind);
            let (plan, factors) = problem.factorize(&Ordering::Auto);
            let b = problem.dense(&plan);
            let product: Complex64 = factors.pivots().iter().map(|pivot| pivot.to_complex()).product();
            assert!((product / b.determinant() - 1.0).norm() < 1e-8, "{kind:?}, round {round}");
            if kind == Kind::Hermitian {
                assert!(factors.pivots().iter().all(|pivot| pivot.to_complex().im == 0.0));
                let negative = factors.pivots().iter().filter(|pivot| pivot.real_part() < 0.0).count();
                assert_eq!(negative, b.symmetric_eigenvalues().iter().filter(|&&value| value < 0.0).count());
            }
        }
    }
}

#[test]
fn pivots_give_the_determinant_and_the_inertia() {
    matches_dense::<f64>();
    matches_dense::<Complex64>();
}

#[test]
fn a_block_is_reported_by_its_singular_values_at_any_scale() {
    let mut random = Random(3);
    for (kind, scale) in [(Kind::Hermitian, 1.0), (Kind::Symmetric, 1.0), (Kind::Symmetric, 1e-250)] {
        let [a, b, d] = [(); 3].map(|()| random.value::<Complex64>());
        let [a, d] = [a, d].map(|z| if kind == Kind::Hermitian { z.re.into() } else { z });
        let pivots = Block::new(kind, a * scale, b * scale, d * scale).pivots::<Complex64>();
        let [x, y] = pivots.map(|pivot| (pivot / scale).norm());
        let expected = nalgebra::DMatrix::from_row_slice(2, 2, &[a, kind.mirror(b), b, d]).singular_values();
        assert!((x.max(y) - expected[0]).abs() + (x.min(y) - expected[1]).abs() < 1e-13);
    }
}

fn factorizes_large_fronts<T: Element>() {
    let pool = |threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
    for kind in KINDS {
        let problem = Problem::<T>::hollow(&mut Random(4), 700, 3000, kind);
        let [(plan, mut one), (_, mut three)] = [1, 3].map(|n| pool(n).install(|| problem.factorize(&Ordering::Auto)));
        assert!(one.factors.iter().any(|factor| factor.diagonal.len() > 200));
        assert!(one.entries() > plan.factor_entries && one.bytes() > one.entries() * size_of::<T>() as u64);
        let error = backward_error(&problem.dense(&plan), &mut one, 2);
        assert!(error < ALLOWED, "{kind:?}: {error} ε");
        let [mut x, mut y] = [(); 2].map(|()| one.pivots().to_vec());
        one.solve(&mut x, false);
        three.solve(&mut y, false);
        assert!(one.pivots() == three.pivots() && x == y);
    }
}

#[test]
fn large_fronts_are_accurate_and_the_same_on_any_number_of_threads() {
    factorizes_large_fronts::<f64>();
    factorizes_large_fronts::<Complex64>();
}

#[test]
fn many_pivots_fail_in_large_fronts_below_the_root() {
    let mut random = Random(5);
    for kind in KINDS {
        // Two cliques of 100, tied to a third of 60, against which every other column of theirs is small.
        let mut problem = Problem::<Complex64>::new(260, kind);
        for (i, j) in (0..260).flat_map(|i| (0..260).map(move |j| (i, j))) {
            if i / 100 == j / 100 || i.max(j) >= 200 {
                let weak = i.max(j) < 200 && (i % 2 == 0 || j % 2 == 0);
                problem.set(i, j, random.value::<Complex64>() * if weak { 1e-6 } else { 1.0 });
            }
        }
        let (plan, mut factors) = problem.factorize(&Ordering::Natural);
        assert!((33..100).contains(&factors.factors[0].diagonal.len()));
        assert!(backward_error(&problem.dense(&plan), &mut factors, 1) < ALLOWED);
    }
}

#[test]
fn delays_pass_through_fronts_without_pivots() {
    let mut random = Random(6);
    for kind in KINDS {
        let mut problem = Problem::<f64>::new(400, kind);
        for i in 0..399 {
            problem.set(i, i, 1e-3 * random.value::<f64>());
            problem.set(i, 399, 1.0);
            problem.set(399, i, 1.0);
        }
        let (plan, mut factors) = problem.factorize(&Ordering::Natural);
        assert!(plan.fronts.iter().any(|front| front.pivots == 0));
        assert!(backward_error(&problem.dense(&plan), &mut factors, 1) < ALLOWED);
    }
}

fn names_empty_columns<T: Element>() {
    let mut random = Random(7);
    for kind in KINDS {
        for _ in 0..20 {
            let mut problem = Problem::<T>::hollow(&mut random, 80, 240, kind);
            let empty = [random.below(40), 40 + random.below(40)];
            for (&(i, j), value) in &mut problem.entries {
                if empty.contains(&j) || (kind != Kind::Lu && empty.contains(&i)) {
                    *value = T::default();
                }
            }
            let (plan, mut factors) = problem.factorize(&Ordering::Auto);
            for (&unknown, &pivot) in plan.order.iter().zip(factors.pivots()) {
                assert_eq!(pivot == T::default(), empty.contains(&(unknown as usize)), "{kind:?}");
            }
            assert!(backward_error(&problem.dense(&plan), &mut factors, 1) < ALLOWED);
        }
    }
}

#[test]
fn only_dependent_columns_get_zero_pivots() {
    names_empty_columns::<f64>();
    names_empty_columns::<Complex64>();
}

#[test]
fn equal_rows_cancel_exactly_and_tiny_pivots_are_kept() {
    for kind in KINDS {
        let mut problem = Problem::new(3, kind);
        [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter().for_each(|(i, j)| problem.set(i, j, 49.0));
        problem.set(2, 2, 1e-200);
        let mut pivots = problem.factorize(&Ordering::Natural).1.pivots().to_vec();
        pivots.sort_by(f64::total_cmp);
        assert_eq!(pivots, [0.0, 1e-200, 49.0]);
    }
}

#[test]
fn zeros_and_overflow_end_without_delays() {
    for kind in KINDS {
        for value in [0.0, 1e-310, f64::INFINITY, f64::NAN] {
            let mut problem = Problem::<f64>::hollow(&mut Random(8), 300, 100, kind);
            problem.entries.values_mut().for_each(|entry| *entry = value);
            let (plan, mut factors) = problem.factorize(&Ordering::Auto);
            let mut x = vec![1.0; 300];
            factors.solve(&mut x, false);
            if value.is_finite() {
                assert!(factors.pivots().iter().chain(&x).all(|&value| value == 0.0));
                let planned = plan.fronts.iter().filter(|front| front.pivots > 0).map(|front| front.size());
                assert!(planned.eq(factors.factors.iter().map(|factor| factor.rows.len())));
            }
        }
    }
}

#[test]
fn the_empty_matrix_is_solved() {
    for kind in [Kind::Cholesky, Kind::Lu] {
        let (_, mut factors) = Problem::<f64>::new(0, kind).factorize(&Ordering::Auto);
        factors.solve(&mut [], true);
        assert!(factors.pivots().is_empty() && factors.entries() == 0);
    }
}
