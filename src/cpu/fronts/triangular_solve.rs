//! Solving with the panels of one front.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};

use super::dense::{Workers, contiguous, subtract};
use super::pivoted::right_factor;
use super::{look_ahead, vector_solve};
use crate::backend::panel;
use crate::cpu::kernels::{Operand, divide, multiply_in_place};
use crate::numeric::{Element, Kind, Orientation};
use crate::symbolic::{PlacedFront, TILE};

/// One right-hand side goes through a panel of up to this many entries in one call, on one thread. It is the square of
/// two tiles, whose triangle takes a few microseconds to read.
const SMALL_PANEL: usize = 4 * TILE * TILE;

/// The two factors of A = L Rᴴ, or of Aᴴ.
#[derive(Clone, Copy)]
pub struct Sides<'a, T> {
    kind: Kind,
    /// The arenas, which are the same one unless the kind is LU.
    left: &'a [T],
    right: &'a [T],
    pivots: &'a [T],
}

impl<'a, T: Element> Sides<'a, T> {
    pub fn new(kind: Kind, [left, right]: [&'a [T]; 2], pivots: &'a [T], orientation: Orientation) -> Self {
        match kind {
            Kind::Lu if orientation.exchange => Self { kind, left: right, right: left, pivots },
            Kind::Lu => Self { kind, left, right, pivots },
            _ => Self { kind, left, right: left, pivots },
        }
    }

    #[inline]
    pub fn of(self, front: PlacedFront<'_>) -> Panel<'a, T> {
        let (left, pivots) = (panel(self.left, front), self.pivots.get(front.columns()).unwrap_or_default());
        let stored = if self.kind == Kind::Lu { panel(self.right, front) } else { left };
        let (right, signs) = right_factor(self.kind, stored, pivots);
        Panel { left, right, signs, inverted: self.kind != Kind::Cholesky }
    }
}

/// Some columns of L and of R, from their diagonal down. Subscript 1 stands for their pivots' rows, and 2 for the rest.
///
/// The right-hand sides must have contiguous rows or contiguous columns.
#[derive(Clone, Copy)]
pub struct Panel<'a, T> {
    pub left: MatRef<'a, T>,
    /// R, but for the signs.
    pub right: Operand<'a, T>,
    /// The pivots whose signs multiply the columns of `right`. It is empty if there are none to apply.
    pub signs: &'a [T],
    /// Whether the diagonal tiles hold inverse(R)ᴴ and inverse(L)ᴴ instead of triangles.
    pub inverted: bool,
}

impl<T: Element> Panel<'_, T> {
    /// Some of its columns, which must start at a tile.
    pub fn columns(self, columns: Range<usize>) -> Self {
        self.block(columns.start..self.left.nrows(), columns)
    }

    /// Only the rows of its pivots.
    pub fn square(self) -> Self {
        self.block(0..self.left.ncols(), 0..self.left.ncols())
    }

    fn block(self, rows: Range<usize>, cols: Range<usize>) -> Self {
        let (left, signs) =
            (self.left.get(rows.clone(), cols.clone()), self.signs.get(cols.clone()).unwrap_or_default());
        Self { left, right: self.right.block(rows, cols), signs, ..self }
    }

    /// Whether one right-hand side goes through [`vector_solve`] whole.
    #[inline]
    pub fn is_small(&self) -> bool {
        self.left.nrows() * self.left.ncols() <= SMALL_PANEL
    }

    /// X₁ = L₁₁ \ X₁, and X₂ −= L₂₁ X₁.
    pub fn forward(self, mut x1: MatMut<'_, T>, x2: MatMut<'_, T>, workers: Workers<'_>) {
        if look_ahead::suits(x1.shape()) {
            return look_ahead::forward(self, x1, x2, workers);
        }
        self.square().forward_square(x1.rb_mut(), workers);
        subtract(x2, self.left.split_at_row(x1.nrows()).1.into(), x1.rb().into(), workers);
    }

    /// X₁ = R₁₁ᴴ \ (X₁ − R₂₁ᴴ X₂).
    pub fn backward(self, mut x1: MatMut<'_, T>, x2: Operand<'_, T>, workers: Workers<'_>) {
        if look_ahead::suits(x1.shape()) {
            return look_ahead::backward(self, x1, x2, workers);
        }
        let (rows, pivots) = self.left.shape();
        self.apply_signs(x1.rb_mut());
        subtract(x1.rb_mut(), self.right.block(pivots..rows, 0..pivots).adjoint(), x2, workers);
        self.apply_signs(x1.rb_mut());
        self.square().backward_square(x1, workers);
    }

    /// X = L₁₁ \ X, for a square panel.
    pub fn forward_square(self, mut x: MatMut<'_, T>, workers: Workers<'_>) {
        if self.goes_by_columns(x.rb()) {
            (0..x.ncols())
                .for_each(|col| vector_solve::forward(&self, contiguous(x.rb_mut().subcols_mut(col, 1)), &mut []));
        } else if let Some(half) = self.half() {
            let (x1, mut x2) = x.split_at_row_mut(half);
            self.columns(0..half).forward(x1, x2.rb_mut(), workers);
            self.columns(half..self.left.ncols()).forward_square(x2, workers);
        } else if self.inverted {
            multiply_in_place(x.rb_mut().transpose_mut(), self.right.conjugate());
            self.apply_signs(x);
        } else {
            divide(x.transpose_mut(), self.left.transpose().into());
        }
    }

    /// X = R₁₁ᴴ \ X, for a square panel.
    pub fn backward_square(self, mut x: MatMut<'_, T>, workers: Workers<'_>) {
        if self.goes_by_columns(x.rb()) {
            (0..x.ncols())
                .for_each(|col| vector_solve::backward(&self, contiguous(x.rb_mut().subcols_mut(col, 1)), &[]));
        } else if let Some(half) = self.half() {
            let (x1, mut x2) = x.split_at_row_mut(half);
            self.columns(half..self.left.ncols()).backward_square(x2.rb_mut(), workers);
            self.columns(0..half).backward(x1, x2.rb().into(), workers);
        } else if self.inverted {
            multiply_in_place(x.transpose_mut(), self.left.transpose().into());
        } else {
            divide(x.transpose_mut().reverse_cols_mut(), self.right.conjugate().reversed());
        }
    }

    /// Whether a square panel is small enough to solve for each of these right-hand sides alone, and they suit that.
    fn goes_by_columns(&self, x: MatRef<'_, T>) -> bool {
        x.row_stride() == 1 && if x.ncols() == 1 { self.is_small() } else { self.half().is_none() }
    }

    /// Where to split a square panel of more than one tile.
    fn half(&self) -> Option<usize> {
        (self.left.ncols() > TILE).then(|| (self.left.ncols() / 2).next_multiple_of(TILE))
    }

    /// Negates the rows of the negative pivots.
    pub fn apply_signs(&self, mut x: MatMut<'_, T>) {
        for (row, _) in self.signs.iter().enumerate().filter(|(_, pivot)| pivot.real_part() < 0.0) {
            x.rb_mut().row_mut(row).iter_mut().for_each(|x| *x = -*x);
        }
    }
}
