//! A change of low rank, U Vᴴ.

use crate::backend::Values;
use crate::device::{SparseContext, SparseMatrix};
use crate::matrix::{Assembled, Index, MatrixView, Triplets, check_size};
use crate::numeric::Element;
use crate::{Error, Result};

/// The entries of U and of V as (row, column, value), by column.
#[derive(Default)]
pub struct Terms<T> {
    pub u: Vec<(Index, Index, T)>,
    v: Vec<(Index, Index, T)>,
    pub rank: usize,
    /// For each column, the number of entries in its product.
    pub products: Vec<usize>,
}

impl<T: Element> Terms<T> {
    /// Appends the columns of `sign` times U, and those of V. An error changes nothing.
    pub fn push(&mut self, size: usize, sign: f64, [u, v]: [MatrixView<'_, T>; 2]) -> Result<()> {
        [u, v].iter().try_for_each(|factor| Error::check_length("rows of the update", size, factor.shape().0))?;
        Error::check_length("columns of the update's second factor", u.shape().1, v.shape().1)?;
        let (u, v) = (u.sorted_entries("update")?, v.sorted_entries("update")?);
        for left in u.chunk_by(|a, b| a.1 == b.1) {
            // A column that is empty on either side changes nothing.
            let right =
                &v[v.partition_point(|entry| entry.1 < left[0].1)..v.partition_point(|entry| entry.1 <= left[0].1)];
            if !right.is_empty() {
                self.u.extend(left.iter().map(|&(row, _, value)| (row, self.rank as Index, value.scaled(sign))));
                self.v.extend(right.iter().map(|&(row, _, value)| (row, self.rank as Index, value)));
                self.products.push(left.len() * right.len());
                self.rank += 1;
            }
        }
        Ok(())
    }

    /// U and Vᴴ as matrices.
    pub fn upload(&self, context: &SparseContext, size: usize) -> Result<[SparseMatrix<T>; 2]> {
        let (mut u, mut adjoint) = (Triplets::new(size, self.rank), Triplets::new(self.rank, size));
        self.u.iter().for_each(|&(row, col, value)| u.push(row as usize, col as usize, value));
        self.v.iter().for_each(|&(row, col, value)| adjoint.push(col as usize, row as usize, value.conjugate()));
        Ok([context.upload(&u)?, context.upload(&adjoint)?])
    }

    /// A + U Vᴴ, whose entries are its slots.
    pub fn added_to(&self, values: &Values<T>) -> Result<SparseMatrix<T>> {
        let (pattern, slots, context) = (values.pattern(), values.on_host()?, &values.context);
        let (mut sum, entries) =
            (Triplets::new(pattern.rows, pattern.cols), slots.len() + self.products.iter().sum::<usize>());
        check_size("the number of entries in the updated matrix", entries)?;
        sum.reserve(entries)?;
        for row in 0..pattern.rows {
            pattern
                .row(row)
                .iter()
                .zip(&slots[pattern.slots(row)])
                .for_each(|(&col, &value)| sum.push(row, col as usize, value));
        }
        for (left, right) in self.u.chunk_by(|a, b| a.1 == b.1).zip(self.v.chunk_by(|a, b| a.1 == b.1)) {
            for (&(row, _, u), &(col, _, v)) in left.iter().flat_map(|u| right.iter().map(move |v| (u, v))) {
                sum.push(row as usize, col as usize, u * v.conjugate());
            }
        }
        let Assembled { pattern, values, .. } = context.on_threads(|| Assembled::new((&sum).into()))?;
        let given = values.len();
        Ok(SparseMatrix::on_host(context, Assembled::from_parts(pattern, values, given, None)))
    }
}
