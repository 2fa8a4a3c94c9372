//! Assembling one front, and splitting it into its factors and its contribution block.

use faer::MatMut;

use super::pivot::{Divisor, Inverse};
use crate::Result;
use crate::cpu::fronts::inspect::value_at;
use crate::matrix::{Index, filled, held, try_with_capacity};
use crate::numeric::{Element, Kind};
use crate::symbolic::{Front, Plan};

/// A front being factorized. Its rows and columns are those that its children delayed, then the plan's pivots, then the
/// update rows. In that order a child's rows map to ascending rows, so a lower triangle is added to a lower triangle.
///
/// Eliminated columns hold L and eliminated rows hold U = D Rᵀ, whatever the kind. Of the rest, the symmetric kinds
/// keep only the lower triangle.
pub struct Frontal<T> {
    pub kind: Kind,
    pub size: usize,
    /// The number of fully summed rows and columns, among which pivots are sought.
    pub summed: usize,
    /// Column-major, `size` by `size`.
    pub values: Vec<T>,
    /// For each row of the front, its row in B.
    pub rows: Vec<Index>,
    /// For each column of the front, its column in B.
    pub cols: Vec<Index>,
    /// As [`Factor::diagonal`], so far.
    pub diagonal: Vec<T>,
    /// As [`Factor::blocks`], so far.
    pub blocks: Vec<(usize, Inverse<T>)>,
    /// The number of pivots whose updates have been applied to the fully summed rows and columns.
    pub applied: usize,
}

/// A front's columns of L and R, and its part of D.
pub struct Factor<T> {
    /// For each row of `left`, its row in B. The pivots come first.
    pub rows: Vec<Index>,
    /// For each row of `right`, its column in B. The pivots come first.
    pub cols: Vec<Index>,
    /// L, column-major. Only what is below the diagonal counts.
    pub left: Vec<T>,
    /// R, stored as L is. It is empty for the symmetric kinds.
    pub right: Vec<T>,
    /// The 1 × 1 pivots, and for each 2 × 2 pivot the two numbers that stand for it.
    pub diagonal: Vec<T>,
    /// Where each 2 × 2 pivot starts, ascending, and its inverse.
    pub blocks: Vec<(usize, Inverse<T>)>,
}

/// The Schur complement that a front hands to its parent: first the delayed rows and columns, then the update rows.
pub struct Contribution<T> {
    /// The delayed rows of B.
    rows: Vec<Index>,
    /// The delayed columns of B, which are as many as the delayed rows.
    cols: Vec<Index>,
    /// Column after column, each from its [`first_row`] down.
    values: Vec<T>,
}

/// The first row that a column of a Schur complement keeps.
fn first_row(kind: Kind, col: usize) -> usize {
    if kind == Kind::Lu { 0 } else { col }
}

impl<T: Element> Frontal<T> {
    /// Sums the entries of B and the contributions of the children.
    pub fn assemble(plan: &Plan, front: &Front, children: &[Contribution<T>], b: &[T], kind: Kind) -> Result<Self> {
        let delayed: usize = children.iter().map(|child| child.rows.len()).sum();
        let (size, summed) = (delayed + front.size(), delayed + front.pivots as usize);
        let mut values = filled(T::default(), size.saturating_mul(size))?;
        for (j, column) in (delayed..).zip(front.columns()) {
            for entry in plan.column(column) {
                let i = delayed + entry.row as usize;
                values[i + j * size] = value_at(b, entry.lower);
                if kind == Kind::Lu && i != j {
                    values[j + i * size] = value_at(b, entry.upper);
                }
            }
        }
        let (mut rows, mut cols, mut targets) = (Vec::with_capacity(size), Vec::with_capacity(size), Vec::new());
        for (child, contribution) in plan.children(front).iter().zip(children) {
            targets.clear();
            targets.extend(rows.len()..rows.len() + contribution.rows.len());
            targets.extend(plan.parent_rows[child.update_rows()].iter().map(|&row| delayed + row as usize));
            rows.extend(&contribution.rows);
            cols.extend(&contribution.cols);
            let mut from = contribution.values.iter();
            for (j, &col) in targets.iter().enumerate() {
                let column = &mut values[col * size..][..size];
                targets[first_row(kind, j)..].iter().zip(&mut from).for_each(|(&row, &value)| column[row] += value);
            }
        }
        for indices in [&mut rows, &mut cols] {
            indices.extend(front.first..front.first + front.pivots);
            indices.extend(&plan.rows[front.update_rows()]);
        }
        let diagonal = Vec::with_capacity(summed);
        Ok(Self { kind, size, summed, values, rows, cols, diagonal, blocks: Vec::new(), applied: 0 })
    }

    /// The number of columns eliminated.
    pub fn done(&self) -> usize {
        self.diagonal.len()
    }

    pub fn matrix(&mut self) -> MatMut<'_, T> {
        MatMut::from_column_major_slice_mut(&mut self.values, self.size, self.size)
    }

    /// Splits the front into the part that was eliminated and the Schur complement for its parent.
    pub fn split(self) -> Result<(Factor<T>, Contribution<T>)> {
        let (done, Self { kind, size, summed, values, rows, cols, diagonal, blocks, .. }) = (self.done(), self);
        let rest = size - done;
        let mut complement = try_with_capacity((0..rest).map(|j| rest - first_row(kind, j)).sum())?;
        for j in 0..rest {
            complement.extend_from_slice(&values[(done + j) * size..][done + first_row(kind, j)..size]);
        }
        let contribution =
            Contribution { rows: rows[done..summed].to_vec(), cols: cols[done..summed].to_vec(), values: complement };

        let mut left = filled(T::default(), size * done)?;
        left.copy_from_slice(&values[..size * done]);
        let mut right = filled(T::default(), if kind == Kind::Lu { size * done } else { 0 })?;
        for (k, (column, &pivot)) in right.chunks_mut(size.max(1)).zip(&diagonal).enumerate() {
            if pivot != T::default() {
                let pivot = Divisor::new(pivot);
                (k + 1..size).for_each(|j| column[j] = pivot.divide(values[k + j * size]));
            }
        }
        Ok((Factor { rows, cols, left, right, diagonal, blocks }, contribution))
    }
}

impl<T> Factor<T> {
    pub fn bytes(&self) -> u64 {
        let numbers = held(&self.left) + held(&self.right) + held(&self.diagonal) + held(&self.blocks);
        size_of::<Self>() as u64 + held(&self.rows) + held(&self.cols) + numbers
    }
}
