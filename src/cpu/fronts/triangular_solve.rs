//! Solving with the top square of a front's panels.

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::Conjugate;
use faer::{Accum, MatMut, MatRef, Par};

use super::dense::subtract_product;
use crate::numeric::{Element, convert};
use crate::symbolic::TILE;

/// The right-hand sides that are multiplied by a tile at once, which fill a vector register.
const COPIED_COLUMNS: usize = 8;

/// The top squares of a front's L and R, which are the rows of its pivots.
#[derive(Clone, Copy)]
pub struct Triangles<'a, T> {
    pub left: MatRef<'a, T>,
    pub right: MatRef<'a, T>,
    /// Whether the diagonal tiles hold inverse(R)ᴴ and inverse(L)ᴴ instead of triangles.
    pub inverted: bool,
}

impl<'a, T: Element> Triangles<'a, T> {
    /// The two diagonal halves, and the off-diagonal blocks of L and of R below the first half.
    fn halve(self) -> ([Self; 2], [MatRef<'a, T>; 2]) {
        let half = (self.left.nrows() / 2).next_multiple_of(TILE);
        let ((l11, _, l21, l22), (r11, _, r21, r22)) =
            (self.left.split_at(half, half), self.right.split_at(half, half));
        ([Self { left: l11, right: r11, ..self }, Self { left: l22, right: r22, ..self }], [l21, r21])
    }

    /// X = L \ X.
    pub fn forward(self, x: MatMut<'_, T>) {
        if x.nrows() > TILE {
            let ([first, second], [between, _]) = self.halve();
            let (mut x1, mut x2) = x.split_at_row_mut(between.ncols());
            first.forward(x1.rb_mut());
            subtract_product(x2.rb_mut(), between, x1.rb());
            second.forward(x2);
        } else if self.inverted {
            multiply_in_place(x, self.right.adjoint());
        } else {
            solve_lower_triangular_in_place(self.left, x, Par::Seq);
        }
    }

    /// X = Rᴴ \ X.
    pub fn backward(self, x: MatMut<'_, T>) {
        if x.nrows() > TILE {
            let ([first, second], [_, between]) = self.halve();
            let (mut x1, mut x2) = x.split_at_row_mut(between.ncols());
            second.backward(x2.rb_mut());
            subtract_product(x1.rb_mut(), between.adjoint(), x2.rb());
            first.backward(x1);
        } else if self.inverted {
            multiply_in_place(x, self.left);
        } else {
            solve_upper_triangular_in_place(self.right.adjoint(), x, Par::Seq);
        }
    }
}

/// X = G X, for one tile G.
fn multiply_in_place<T: Element>(mut x: MatMut<'_, T>, g: MatRef<'_, impl Conjugate<Canonical = T>>) {
    let (mut copy, (rows, cols)) = ([T::default(); TILE * COPIED_COLUMNS], x.shape());
    for first in (0..cols).step_by(COPIED_COLUMNS) {
        let columns = x.rb_mut().subcols_mut(first, COPIED_COLUMNS.min(cols - first));
        let mut copy = MatMut::from_row_major_slice_mut(&mut copy[..rows * columns.ncols()], rows, columns.ncols());
        copy.copy_from(&columns);
        matmul(columns, Accum::Replace, g, copy, convert(1.0), Par::Seq);
    }
}
