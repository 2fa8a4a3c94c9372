//! Dense kernels. Work is halved by its shape alone, so the bits do not depend on the number of threads.

use faer::linalg::matmul::{matmul, triangular, triangular::BlockStructure};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::Conjugate;
use faer::{Accum, MatMut, MatRef, Par};

use crate::numeric::{Element, convert};
use crate::order::{in_parallel, join_if};
use crate::progress::{Monitor, UNMONITORED};

/// The multiply-adds that one thread takes at a time. An estimate: about a millisecond, which keeps products wide
/// enough to run near their peak rate.
const GRAIN: usize = 1 << 24;

/// A product with few columns is bound by memory. It counts as having at least this many, so that it is split sooner.
/// An estimate.
const THIN: usize = 64;

/// Up to this order, plain loops beat recursion. An estimate.
const UNBLOCKED: usize = 16;

/// C −= A B.
pub fn subtract_product<T: Element>(
    c: MatMut<'_, T>,
    a: MatRef<'_, impl Conjugate<Canonical = T>>,
    b: MatRef<'_, impl Conjugate<Canonical = T>>,
) {
    subtract_counted(c, a, b, UNMONITORED);
}

/// C −= A B, with the flops reported to the monitor. Like every function here that takes a monitor, it leaves garbage
/// in its result if the monitor stops it.
pub fn subtract_counted<T: Element>(
    c: MatMut<'_, T>,
    a: MatRef<'_, impl Conjugate<Canonical = T>>,
    b: MatRef<'_, impl Conjugate<Canonical = T>>,
    monitor: &Monitor,
) {
    let (m, n) = c.shape();
    if m * n.max(THIN) * a.ncols() <= GRAIN || m.max(n) <= THIN {
        if monitor.advance(2 * m * n * a.ncols()).is_ok() {
            matmul(c, Accum::Add, a, b, convert(-1.0), Par::Seq);
        }
    } else if m >= n {
        let ((c_top, c_bottom), (a_top, a_bottom)) = (c.split_at_row_mut(m / 2), a.split_at_row(m / 2));
        in_parallel(|| subtract_counted(c_top, a_top, b, monitor), || subtract_counted(c_bottom, a_bottom, b, monitor));
    } else {
        let ((c_left, c_right), (b_left, b_right)) = (c.split_at_col_mut(n / 2), b.split_at_col(n / 2));
        in_parallel(|| subtract_counted(c_left, a, b_left, monitor), || subtract_counted(c_right, a, b_right, monitor));
    }
}

/// C −= A Bᴴ, on and below the diagonal. C may be tall: it then holds only the first columns of the product.
pub fn subtract_lower<T: Element>(c: MatMut<'_, T>, a: MatRef<'_, T>, b: MatRef<'_, T>, monitor: &Monitor) {
    let (m, n) = c.shape();
    let (large, b) = (m * n * a.ncols() > 2 * GRAIN, b.subrows(0, n));
    if m > n {
        let ((square, below), (a_top, a_below)) = (c.split_at_row_mut(n), a.split_at_row(n));
        join_if(
            large,
            || subtract_lower(square, a_top, b, monitor),
            || subtract_counted(below, a_below, b.adjoint(), monitor),
        );
    } else if large && n > THIN {
        let (left, right) = c.split_at_col_mut(n / 2);
        let (corner, a_below, b_below) =
            (right.split_at_row_mut(n / 2).1, a.split_at_row(n / 2).1, b.split_at_row(n / 2).1);
        in_parallel(|| subtract_lower(left, a, b, monitor), || subtract_lower(corner, a_below, b_below, monitor));
    } else if monitor.advance(n * n * a.ncols()).is_ok() {
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        triangular::matmul(c, lower, Accum::Add, a, whole, b.adjoint(), whole, convert(-1.0), Par::Seq);
    }
}

/// Factorizes a panel: its top square becomes L, and the rows below are divided by Lᴴ.
///
/// It stops and returns false at a pivot that is not positive, which it leaves on the diagonal.
pub fn cholesky<T: Element>(mut panel: MatMut<'_, T>, monitor: &Monitor) -> bool {
    let pivots = panel.ncols();
    if pivots <= UNBLOCKED {
        return monitor.check().is_ok() && cholesky_unblocked(panel);
    }
    let half = (pivots / 2).next_multiple_of(UNBLOCKED / 2);
    if !cholesky(panel.rb_mut().split_at_col_mut(half).0, monitor) {
        return false;
    }
    let (_, _, done, mut rest) = panel.split_at_mut(half, half);
    subtract_lower(rest.rb_mut(), done.rb(), done.rb(), monitor);
    cholesky(rest, monitor)
}

fn cholesky_unblocked<T: Element>(mut panel: MatMut<'_, T>) -> bool {
    const CONTIGUOUS: &str = "panels are column-major";
    for j in 0..panel.ncols() {
        let (_, _, done, rest) = panel.rb_mut().split_at_mut(j, j);
        let column = rest.col_mut(0).try_as_col_major_mut().expect(CONTIGUOUS).as_slice_mut();
        for earlier in done.rb().col_iter() {
            let earlier = earlier.try_as_col_major().expect(CONTIGUOUS).as_slice();
            let multiplier = earlier[0].conjugate();
            column.iter_mut().zip(earlier).for_each(|(a, &l)| *a -= l * multiplier);
        }
        let pivot = column[0].real_part();
        if pivot.is_nan() || pivot <= 0.0 {
            return false;
        }
        let root = pivot.sqrt();
        column[0] = T::from_complex(root.into());
        column[1..].iter_mut().for_each(|a| *a = a.scaled(1.0 / root));
    }
    true
}
