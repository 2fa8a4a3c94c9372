//! Cholesky's factorization of a narrow panel, and division by a small triangle.
//!
//! Both look left: a product updates a few columns at a time, which are then finished in registers.

use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};

use super::operand::{Operand, Part};
use super::product::{Mode, multiply};
use super::simd::{Simd, vectorized};
use super::tile::WIDTH;
use crate::numeric::{Element, convert};

/// X = X U⁻¹, for an upper triangular U with a real diagonal. The columns of X must be contiguous.
pub fn divide<T: Element>(mut x: MatMut<'_, T>, upper: Operand<'_, T>) {
    for start in (0..x.ncols()).step_by(WIDTH) {
        let columns = start..x.ncols().min(start + WIDTH);
        let (done, rest) = x.rb_mut().split_at_col_mut(start);
        let mut next = rest.subcols_mut(0, columns.len());
        if start > 0 {
            let operands = [done.rb().into(), upper.block(0..start, columns.clone())];
            multiply(next.rb_mut(), Part::All, Mode::Subtract, operands, &[]);
        }
        divide_columns(next, upper.block(columns.clone(), columns));
    }
}

/// Factorizes a panel with contiguous columns: its top square becomes L, and the rows below are divided by Lᴴ.
///
/// It stops and returns false at a pivot that is not positive, which it leaves on the diagonal.
pub fn cholesky<T: Element>(mut panel: MatMut<'_, T>) -> bool {
    for start in (0..panel.ncols()).step_by(WIDTH) {
        let (_, _, done, rest) = panel.rb_mut().split_at_mut(start, start);
        let count = rest.ncols().min(WIDTH);
        let mut next = rest.subcols_mut(0, count);
        if start > 0 {
            let operands = [done.rb().into(), Operand::from(done.rb().subrows(0, count)).adjoint()];
            multiply(next.rb_mut(), Part::All, Mode::Subtract, operands, &[]);
        }
        let (mut square, below) = next.split_at_row_mut(count);
        if !cholesky_square(square.rb_mut()) {
            return false;
        }
        divide_columns(below, Operand::from(square.rb()).adjoint());
    }
    true
}

fn cholesky_square<T: Element>(mut a: MatMut<'_, T>) -> bool {
    let order = a.ncols().min(WIDTH);
    for j in 0..order {
        let pivot = a[(j, j)].real_part();
        if pivot.is_nan() || pivot <= 0.0 {
            return false;
        }
        let root = pivot.sqrt();
        a[(j, j)] = convert(root);
        (j + 1..order).for_each(|i| a[(i, j)] = a[(i, j)].scaled(1.0 / root));
        for k in j + 1..order {
            let factor = a[(k, j)].conjugate();
            (k..order).for_each(|i| a[(i, k)] = a[(i, k)] - a[(i, j)] * factor);
        }
    }
    true
}

/// [`divide`] for at most [`WIDTH`] columns.
#[inline(never)]
fn divide_columns<T: Element>(x: MatMut<'_, T>, upper: Operand<'_, T>) {
    assert!((x.row_stride() == 1 || x.nrows() <= 1) && x.ncols() <= WIDTH);
    let (mut above, mut reciprocals) = ([[T::default(); WIDTH]; WIDTH], [0.0; WIDTH]);
    for j in 0..x.ncols() {
        (0..j).for_each(|k| above[j][k] = -upper.entry(k, j));
        reciprocals[j] = upper.entry(j, j).real_part().recip();
    }
    vectorized!(|simd| substitute(simd, x, &above, &reciprocals))
}

#[inline(always)]
fn substitute<S: Simd, T: Element>(simd: S, x: MatMut<'_, T>, above: &[[T; WIDTH]; WIDTH], reciprocals: &[f64; WIDTH]) {
    let ((rows, cols), lanes) = (x.shape(), simd.lanes::<T>());
    for top in (0..rows).step_by(lanes) {
        let (mask, whole) = (simd.mask::<T>(lanes.min(rows - top)), top + lanes <= rows);
        let at = |j: usize| x.as_ptr_mut().wrapping_offset(top as isize + j as isize * x.col_stride());
        let mut solved = [simd.zero::<T>(); WIDTH];
        for j in 0..WIDTH {
            if j < cols {
                // SAFETY: the mask keeps to the rows of a column of X.
                let mut sum = unsafe { simd.load_masked(at(j), mask) };
                for k in 0..j {
                    sum = simd.add_multiple(sum, solved[k], simd.factor(above[j][k]));
                }
                solved[j] = simd.mul_add(sum, simd.splat_parts(reciprocals[j], reciprocals[j]), simd.zero());
            }
        }
        for (j, &solved) in solved.iter().enumerate() {
            if j < cols {
                // SAFETY: as above, and X is borrowed exclusively.
                unsafe { if whole { simd.store(at(j), solved) } else { simd.store_masked(at(j), mask, solved) } };
            }
        }
    }
}
