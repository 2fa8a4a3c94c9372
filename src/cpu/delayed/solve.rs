//! Substitution with B = L D Rᵀ, or with Bᵀ = R D Lᵀ.

use faer::linalg::triangular_solve::{solve_unit_lower_triangular_in_place, solve_unit_upper_triangular_in_place};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef, Par};

use super::Delayed;
use super::front::Factor;
use super::pivot::Divisor;
use crate::cpu::fronts::dense::subtract_product;
use crate::matrix::Index;
use crate::numeric::{Element, Kind};

/// One of the two triangular factors. A vector for L is indexed by the rows of B, and one for R by its columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Left,
    Right,
}

impl<T: Element> Delayed<T> {
    /// x = B \ x, or Bᴴ \ x, in the plan's numbering. An unknown with a zero pivot is set to 0.
    pub fn solve(&mut self, x: &mut [T], adjoint: bool) {
        let transposed = adjoint && self.kind != Kind::Hermitian;
        let [first, second] = if transposed { [Side::Right, Side::Left] } else { [Side::Left, Side::Right] };
        // Bᴴ x = b is Bᵀ conj(x) = conj(b).
        conjugate_if(transposed, x);
        self.forward(first, x);
        for factor in &self.factors {
            let (own, to) = (&mut self.local[..factor.diagonal.len()], factor.side(second).0);
            own.iter_mut().zip(factor.side(first).0).for_each(|(own, &row)| *own = x[row as usize]);
            factor.divide(own);
            scatter(own, to, &mut self.unknowns);
        }
        x.copy_from_slice(&self.unknowns);
        self.backward(second, x);
        conjugate_if(transposed, x);
    }

    /// x = L \ x, or R \ x.
    pub(super) fn forward(&mut self, side: Side, x: &mut [T]) {
        conjugate_if(self.is_conjugated(side), x);
        for factor in &self.factors {
            let ((indices, panel), k) = (factor.side(side), factor.diagonal.len());
            let (mut top, bottom) = gather(x, indices, &mut self.local).split_at_row_mut(k);
            let (triangle, below) = panel.split_at_row(k);
            solve_unit_lower_triangular_in_place(triangle, top.rb_mut(), Par::Seq);
            subtract_product(bottom, below, top.rb());
            scatter(&self.local, indices, x);
        }
        conjugate_if(self.is_conjugated(side), x);
    }

    /// x = Lᵀ \ x, or Rᵀ \ x.
    pub(super) fn backward(&mut self, side: Side, x: &mut [T]) {
        conjugate_if(self.is_conjugated(side), x);
        for factor in self.factors.iter().rev() {
            let ((indices, panel), k) = (factor.side(side), factor.diagonal.len());
            let (mut top, bottom) = gather(x, indices, &mut self.local).split_at_row_mut(k);
            let (triangle, below) = panel.split_at_row(k);
            subtract_product(top.rb_mut(), below.transpose(), bottom.rb());
            solve_unit_upper_triangular_in_place(triangle.transpose(), top, Par::Seq);
            scatter(&self.local, &indices[..k], x);
        }
        conjugate_if(self.is_conjugated(side), x);
    }

    /// Whether a side is the conjugate of the panels that are stored for it.
    fn is_conjugated(&self, side: Side) -> bool {
        side == Side::Right && self.kind == Kind::Hermitian
    }
}

impl<T: Element> Factor<T> {
    /// The indices and the panel of one side.
    pub(super) fn side(&self, side: Side) -> (&[Index], MatRef<'_, T>) {
        let values = if side == Side::Left || self.right.is_empty() { &self.left } else { &self.right };
        let indices = if side == Side::Left { &self.rows } else { &self.cols };
        (indices, MatRef::from_column_major_slice(values, indices.len(), self.diagonal.len()))
    }

    /// x = D \ x.
    fn divide(&self, x: &mut [T]) {
        let (mut k, mut blocks) = (0, self.blocks.iter().peekable());
        while let Some(&pivot) = self.diagonal.get(k) {
            if let Some((_, inverse)) = blocks.next_if(|block| block.0 == k) {
                [x[k], x[k + 1]] = inverse.times_column([x[k], x[k + 1]]);
                k += 2;
            } else {
                x[k] = if pivot == T::default() { T::default() } else { Divisor::new(pivot).divide(x[k]) };
                k += 1;
            }
        }
    }
}

pub fn conjugate_if<T: Element>(wanted: bool, x: &mut [T]) {
    if wanted && T::IS_COMPLEX {
        x.iter_mut().for_each(|value| *value = value.conjugate());
    }
}

/// Copies some rows of `from` to the start of `local`, and returns them as a column.
fn gather<'a, T: Element>(from: &[T], rows: &[Index], local: &'a mut [T]) -> MatMut<'a, T> {
    local.iter_mut().zip(rows).for_each(|(to, &row)| *to = from[row as usize]);
    MatMut::from_column_major_slice_mut(&mut local[..rows.len()], rows.len(), 1)
}

/// The reverse of [`gather`].
fn scatter<T: Element>(local: &[T], rows: &[Index], to: &mut [T]) {
    local.iter().zip(rows).for_each(|(&value, &row)| to[row as usize] = value);
}
