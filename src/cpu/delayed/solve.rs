//! Substitution with B = L D Rᵀ, or with Bᵀ = R D Lᵀ.

use faer::linalg::triangular_solve::{
    solve_unit_lower_triangular_in_place, solve_unit_upper_triangular_in_place_with_conj,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef, Par};

use super::Delayed;
use super::front::Factor;
use super::pivot::Divisor;
use crate::cpu::fronts::dense::subtract_product;
use crate::matrix::Index;
use crate::numeric::{Element, Kind};

impl<T: Element> Delayed<T> {
    /// x = B \ x, or Bᴴ \ x, in the plan's numbering. An unknown with a zero pivot is set to 0.
    pub fn solve(&mut self, x: &mut [T], adjoint: bool) {
        // Bᴴ x = b is Bᵀ conj(x) = conj(b).
        let conjugate = |x: &mut [T]| x.iter_mut().for_each(|value| *value = value.conjugate());
        if adjoint && self.kind != Kind::Hermitian {
            conjugate(x);
            self.substitute(x, true);
            conjugate(x);
        } else {
            self.substitute(x, false);
        }
    }

    fn substitute(&mut self, x: &mut [T], transposed: bool) {
        let (kind, unknowns, local) = (self.kind, &mut self.unknowns, &mut self.local);
        for factor in &self.factors {
            let ([(from, l), (to, _)], k) = (factor.sides(transposed), factor.diagonal.len());
            let (mut top, bottom) = gather(x, from, local).split_at_row_mut(k);
            let (triangle, below) = l.split_at_row(k);
            solve_unit_lower_triangular_in_place(triangle, top.rb_mut(), Par::Seq);
            subtract_product(bottom, below, top.rb());
            factor.divide(&mut local[..k]);
            scatter(&local[k..], &from[k..], x);
            scatter(local, &to[..k], unknowns);
        }
        for factor in self.factors.iter().rev() {
            let ([_, (to, r)], k) = (factor.sides(transposed), factor.diagonal.len());
            let (mut top, bottom) = gather(unknowns, to, local).split_at_row_mut(k);
            let (triangle, below) = r.split_at_row(k);
            let conj = if kind == Kind::Hermitian {
                subtract_product(top.rb_mut(), below.adjoint(), bottom.rb());
                Conj::Yes
            } else {
                subtract_product(top.rb_mut(), below.transpose(), bottom.rb());
                Conj::No
            };
            solve_unit_upper_triangular_in_place_with_conj(triangle.transpose(), conj, top, Par::Seq);
            scatter(local, &to[..k], unknowns);
        }
        x.copy_from_slice(unknowns);
    }
}

impl<T: Element> Factor<T> {
    /// The indices and the panel of the forward substitution, and those of the backward one.
    fn sides(&self, transposed: bool) -> [(&[Index], MatRef<'_, T>); 2] {
        let panel = |values| MatRef::from_column_major_slice(values, self.rows.len(), self.diagonal.len());
        let right = if self.right.is_empty() { &self.left } else { &self.right };
        let (left, right) = ((&self.rows[..], panel(&self.left[..])), (&self.cols[..], panel(&right[..])));
        if transposed { [right, left] } else { [left, right] }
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

/// Copies some rows of `from` to the start of `local`, and returns them as a column.
fn gather<'a, T: Element>(from: &[T], rows: &[Index], local: &'a mut [T]) -> MatMut<'a, T> {
    local.iter_mut().zip(rows).for_each(|(to, &row)| *to = from[row as usize]);
    MatMut::from_column_major_slice_mut(&mut local[..rows.len()], rows.len(), 1)
}

/// The reverse of [`gather`].
fn scatter<T: Element>(local: &[T], rows: &[Index], to: &mut [T]) {
    local.iter().zip(rows).for_each(|(&value, &row)| to[row as usize] = value);
}
