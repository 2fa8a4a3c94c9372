//! Substitution with B = L D Rᵀ, or with Bᵀ = R D Lᵀ.

use faer::linalg::triangular_solve::{
    solve_unit_lower_triangular_in_place, solve_unit_upper_triangular_in_place_with_conj,
};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, MatMut, MatRef, Par};

use super::Delayed;
use super::front::Factor;
use super::pivot::Divisor;
use crate::Result;
use crate::cpu::fronts::dense::subtract_product;
use crate::matrix::{Index, filled};
use crate::numeric::{Element, Kind};

/// The right-hand sides that share one pass over the factors. An estimate: enough to hide the reading of the factors,
/// with a work space that is still small beside them.
const COLUMNS: usize = 8;

pub struct Workspace<T> {
    /// The unknowns. They cannot overwrite the right-hand sides, as a pivot's row and column may differ.
    unknowns: Vec<T>,
    /// One front's rows of the right-hand sides or of the unknowns.
    local: Vec<T>,
}

impl<T: Element> Workspace<T> {
    pub fn new(n: usize, factors: &[Factor<T>]) -> Result<Self> {
        let largest = factors.iter().map(|factor| factor.rows.len()).max().unwrap_or(0);
        Ok(Self { unknowns: filled(T::default(), n * COLUMNS)?, local: filled(T::default(), largest * COLUMNS)? })
    }

    pub fn bytes(&self) -> usize {
        (self.unknowns.len() + self.local.len()) * size_of::<T>()
    }
}

impl<T: Element> Delayed<T> {
    /// x = B \ x, or Bᴴ \ x, in the plan's numbering, for packed columns. An unknown with a zero pivot is set to 0.
    pub fn solve(&mut self, x: &mut [T], adjoint: bool) {
        // Bᴴ x = b is Bᵀ conj(x) = conj(b).
        let transposed = adjoint && self.kind != Kind::Hermitian;
        let conjugate = |x: &mut [T]| {
            if transposed {
                x.iter_mut().for_each(|value| *value = value.conjugate());
            }
        };
        for columns in x.chunks_mut((self.pivots.len() * COLUMNS).max(1)) {
            conjugate(columns);
            self.substitute(columns, transposed);
            conjugate(columns);
        }
    }

    fn substitute(&mut self, x: &mut [T], transposed: bool) {
        let (n, kind) = (self.pivots.len(), self.kind);
        let (unknowns, local) = (&mut self.workspace.unknowns[..x.len()], &mut self.workspace.local[..]);
        for factor in &self.factors {
            let ([(from, l), (to, _)], k) = (factor.sides(transposed), factor.diagonal.len());
            let (mut top, mut bottom) = gather(x, n, from, local).split_at_row_mut(k);
            let (triangle, below) = l.split_at_row(k);
            solve_unit_lower_triangular_in_place(triangle, top.rb_mut(), Par::Seq);
            subtract_product(bottom.rb_mut(), below, top.rb());
            factor.divide(top.rb_mut());
            scatter(bottom.rb(), &from[k..], x, n);
            scatter(top.rb(), &to[..k], unknowns, n);
        }
        for factor in self.factors.iter().rev() {
            let ([_, (to, r)], k) = (factor.sides(transposed), factor.diagonal.len());
            let (mut top, bottom) = gather(unknowns, n, to, local).split_at_row_mut(k);
            let (triangle, below) = r.split_at_row(k);
            let conj = if kind == Kind::Hermitian {
                subtract_product(top.rb_mut(), below.adjoint(), bottom.rb());
                Conj::Yes
            } else {
                subtract_product(top.rb_mut(), below.transpose(), bottom.rb());
                Conj::No
            };
            solve_unit_upper_triangular_in_place_with_conj(triangle.transpose(), conj, top.rb_mut(), Par::Seq);
            scatter(top.rb(), &to[..k], unknowns, n);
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

    /// X = D \ X.
    fn divide(&self, mut x: MatMut<'_, T>) {
        let (mut k, mut blocks) = (0, self.blocks.iter().peekable());
        while let Some(&pivot) = self.diagonal.get(k) {
            if let Some((_, inverse)) = blocks.next_if(|block| block.0 == k) {
                for j in 0..x.ncols() {
                    [x[(k, j)], x[(k + 1, j)]] = inverse.times_column([x[(k, j)], x[(k + 1, j)]]);
                }
                k += 2;
            } else {
                let divisor = (pivot != T::default()).then(|| Divisor::new(pivot));
                for j in 0..x.ncols() {
                    x[(k, j)] = divisor.as_ref().map_or(T::default(), |divisor| divisor.divide(x[(k, j)]));
                }
                k += 1;
            }
        }
    }
}

/// Copies some rows of the columns in `from`, which are `n` long, into `local`.
fn gather<'a, T: Element>(from: &[T], n: usize, rows: &[Index], local: &'a mut [T]) -> MatMut<'a, T> {
    let columns = from.len() / n;
    for (from, to) in from.chunks(n).zip(local.chunks_mut(rows.len())) {
        to.iter_mut().zip(rows).for_each(|(to, &row)| *to = from[row as usize]);
    }
    MatMut::from_column_major_slice_mut(&mut local[..rows.len() * columns], rows.len(), columns)
}

/// The reverse of [`gather`].
fn scatter<T: Element>(local: MatRef<'_, T>, rows: &[Index], to: &mut [T], n: usize) {
    for (from, to) in local.col_iter().zip(to.chunks_mut(n)) {
        from.iter().zip(rows).for_each(|(&value, &row)| to[row as usize] = value);
    }
}
