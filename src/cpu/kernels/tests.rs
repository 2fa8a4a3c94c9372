//! Each kernel against plain loops, for each element type and each instruction set that this processor has.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatRef};
use num_complex::{Complex32, Complex64};

use super::simd::{FORCED, Portable};
use super::*;
use crate::numeric::{Element, random};

/// Runs a generic test in every combination.
macro_rules! everywhere {
    ($test:ident) => {
        let mut sets = vec![InstructionSet::Portable(Portable)];
        #[cfg(target_arch = "x86_64")]
        sets.extend(x86::Avx2::detect().map(InstructionSet::Avx2));
        #[cfg(target_arch = "x86_64")]
        sets.extend(x86::Avx512::detect().map(InstructionSet::Avx512));
        for set in sets.drain(..) {
            FORCED.set(Some(set));
            [$test::<f32>, $test::<f64>, $test::<Complex32>, $test::<Complex64>].iter().for_each(|test| test());
        }
    };
}

fn matrix<T: Element>(rows: usize, cols: usize, seed: u64) -> Mat<T> {
    let part = |i: usize, j: usize, part: u64| random(seed << 40 | ((i * cols + j) as u64) << 1 | part);
    Mat::from_fn(rows, cols, |i, j| T::from_complex(Complex64::new(part(i, j, 0), part(i, j, 1))))
}

fn product<T: Element>(a: Operand<'_, T>, b: Operand<'_, T>, (i, j): (usize, usize), signs: &[T]) -> Complex64 {
    let sign = |k: usize| signs.get(k).map_or(1.0, |pivot| pivot.real_part().signum());
    (0..a.stored.ncols()).map(|k| a.entry(i, k).to_complex() * b.entry(k, j).to_complex() * sign(k)).sum()
}

#[track_caller]
fn assert_near<T: Element>(found: T, expected: Complex64) {
    let gap = (found.to_complex() - expected).norm();
    assert!(gap <= 100.0 * T::EPSILON * (5.0 + expected.norm()), "{found:?} for {expected} in {:?}", FORCED.get());
}

fn column<T: Element>(matrix: MatRef<'_, T>) -> Vec<T> {
    matrix.col(0).iter().copied().collect()
}

#[test]
fn products_in_every_layout() {
    fn test<T: Element>() {
        // The last three have two blocks of terms, of rows and of packed columns.
        let shapes = [(1, 1, 0), (5, 7, 3), (33, 13, 9), (67, 6, 2), (9, 70, 260), (390, 26, 12), (3, 1160, 2)];
        for (case, (rows, cols, depth)) in shapes.into_iter().cycle().take(6 * shapes.len()).enumerate() {
            let (variant, signs) = (case / shapes.len(), column(matrix::<T>(depth, 1, 4).rb()));
            let stored =
                [(rows, depth), (depth, rows), (depth, cols), (cols, depth)].map(|(m, n)| matrix::<T>(m, n, 1));
            let [a, a_across, b, b_across] = stored.each_ref().map(|stored| Operand::from(stored.rb()));
            let (a, b) = match variant {
                0 | 3 => (a, b_across.adjoint()),
                1 | 4 => (a_across.adjoint(), b),
                _ => (a.conjugate(), b.conjugate()),
            };
            let (part, signs) =
                if variant < 3 { (Part::All, &[][..]) } else { (Part::Lower(4 - variant as isize), &signs[..]) };
            let mode = [Mode::Subtract, Mode::SetNegative, Mode::Set][case % 3];
            let (before, mut c) = (matrix::<T>(rows + 1, cols + 1, 3), matrix::<T>(rows + 1, cols + 1, 3));
            multiply(c.get_mut(..rows, ..cols), part, mode, [a, b], signs);
            for (i, j) in (0..=cols).flat_map(|j| (0..=rows).map(move |i| (i, j))) {
                if i == rows || j == cols {
                    assert_eq!(c[(i, j)], before[(i, j)]);
                } else if i >= part.first_row(j) {
                    let (old, new) = (before[(i, j)].to_complex(), product(a, b, (i, j), signs));
                    assert_near(c[(i, j)], [old - new, -new, new][case % 3]);
                }
            }
        }
    }
    everywhere!(test);
}

#[test]
fn a_block_of_a_product_has_the_bits_of_the_whole() {
    fn test<T: Element>() {
        let (a, b) = (matrix::<T>(70, 300, 1), matrix::<T>(60, 300, 2));
        let (a, b) = (Operand::from(a.rb()), Operand::from(b.rb()).adjoint());
        let (mut whole, mut block) = (matrix::<T>(70, 60, 3), matrix::<T>(70, 60, 3));
        multiply(whole.rb_mut(), Part::All, Mode::Subtract, [a, b], &[]);
        let operands = [a.block(3..14, 0..300), b.block(0..300, 5..9)];
        multiply(block.get_mut(3..14, 5..9), Part::All, Mode::Subtract, operands, &[]);
        assert!(block.get(3..14, 5..9) == whole.get(3..14, 5..9));
    }
    everywhere!(test);
}

#[test]
fn products_in_place_and_with_one_vector() {
    fn test<T: Element>() {
        for (rows, cols) in [(1, 1), (7, 3), (16, 4), (401, 9)] {
            let (a, g) = (matrix::<T>(rows, cols, 1), matrix::<T>(cols, cols, 2));
            let (mut x, operand) = (a.clone(), Operand::from(a.rb()));
            multiply_in_place(x.rb_mut(), g.rb().into());
            (0..rows).for_each(|i| assert_near(x[(i, cols - 1)], product(operand, g.rb().into(), (i, cols - 1), &[])));

            let (mut y, short, long) = (vec![T::default(); rows], column(g.rb()), column(x.rb()));
            vectorized!(|simd| subtract_columns(simd, &mut y, a.rb(), &short));
            (0..rows).for_each(|i| assert_near(-y[i], x[(i, 0)].to_complex()));
            vectorized!(|simd| add_to(simd, &mut y, &long));
            y.iter().for_each(|&y| assert_near(y, Complex64::ZERO));
            for (conjugate, across) in [(false, operand.transpose()), (true, operand.adjoint())] {
                let mut y = vec![T::default(); cols];
                vectorized!(|simd| subtract_dots(simd, &mut y, a.rb(), conjugate, &long));
                (0..cols).for_each(|j| assert_near(-y[j], product(across, x.rb().into(), (j, 0), &[])));
            }
        }
    }
    everywhere!(test);
}

#[test]
fn cholesky_and_division() {
    fn test<T: Element>() {
        for (rows, cols) in [(1, 1), (6, 6), (37, 14)] {
            let mut a = matrix::<T>(rows, cols, 1);
            (0..cols).for_each(|j| a[(j, j)] = T::from_complex(30.0.into()));
            let mut l = a.clone();
            assert!(cholesky(l.rb_mut()));
            (0..cols).for_each(|j| (0..j).for_each(|i| l[(i, j)] = T::default()));
            let upper = Operand::from(l.get(..cols, ..)).adjoint();
            for (i, j) in (0..cols).flat_map(|j| (j..rows).map(move |i| (i, j))) {
                assert_near(a[(i, j)], product(l.rb().into(), upper, (i, j), &[]));
            }
            let mut x = a.clone();
            divide(x.rb_mut().reverse_cols_mut(), upper.adjoint().reversed());
            (0..cols).for_each(|j| {
                assert_near(a[(rows - 1, j)], product(x.rb().into(), upper.adjoint(), (rows - 1, j), &[]))
            });

            a[(cols - 1, cols - 1)] = T::default();
            assert!(!cholesky(a.rb_mut()) && a[(cols - 1, cols - 1)].real_part() <= 0.0);
        }
    }
    everywhere!(test);
}

#[test]
fn a_child_lands_in_its_rows_and_columns() {
    fn test<T: Element>() {
        let rows: Vec<u32> = (10..90).filter(|&row| row > 50 || random(row.into()) > 0.0).collect();
        let (child, mut parent) = (matrix::<T>(rows.len(), rows.len(), 1), matrix::<T>(80, 80, 2));
        let mut expected = parent.clone();
        extend_add(parent.rb_mut(), [10, 10], child.rb(), Part::Lower(0), [&rows, &rows]);
        for (j, &col) in rows.iter().enumerate() {
            (j..rows.len()).for_each(|i| expected[(rows[i] as usize - 10, col as usize - 10)] += child[(i, j)]);
        }
        assert!((0..80).all(|j| (j..80).all(|i| parent[(i, j)] == expected[(i, j)])));
    }
    everywhere!(test);
}
