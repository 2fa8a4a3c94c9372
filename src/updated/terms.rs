//! A change of low rank, U Vᴴ.

use crate::backend::Values;
use crate::device::{SparseContext, SparseMatrix};
use crate::matrix::{Assembled, Index, MatrixView, Triplets, check_size};
use crate::numeric::Element;
use crate::{Error, Result};

/// A row, a column, and a part of that entry which is too small for the entry itself to hold.
pub type Remainder<T> = (usize, usize, T);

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

    /// A + U Vᴴ, whose entries are its slots, and what rounding has left out of it. `left_out` is the same for A.
    ///
    /// The sums are exact, so that a huge term leaves no trace when it is later subtracted again.
    pub fn added_to(
        &self,
        values: &Values<T>,
        left_out: &[Remainder<T>],
    ) -> Result<(SparseMatrix<T>, Vec<Remainder<T>>)> {
        let (pattern, slots, context) = (values.pattern(), values.on_host()?, &values.context);
        let entries = slots.len() + left_out.len() + self.products.iter().sum::<usize>();
        check_size("the number of entries in the updated matrix", entries)?;
        let mut all = Triplets::new(pattern.rows, pattern.cols);
        all.reserve(entries)?;
        for row in 0..pattern.rows {
            let own = pattern.row(row).iter().zip(&slots[pattern.slots(row)]);
            own.for_each(|(&col, &value)| all.push(row, col as usize, value));
        }
        left_out.iter().for_each(|&(row, col, value)| all.push(row, col, value));
        for (left, right) in self.u.chunk_by(|a, b| a.1 == b.1).zip(self.v.chunk_by(|a, b| a.1 == b.1)) {
            for (&(row, _, u), &(col, _, v)) in left.iter().flat_map(|u| right.iter().map(move |v| (u, v))) {
                all.push(row as usize, col as usize, u * v.conjugate());
            }
        }
        let Assembled { pattern, mut values, gather, .. } = context.on_threads(|| Assembled::new((&all).into()))?;
        let mut remainders = Vec::new();
        for (slot, sources) in gather
            .iter()
            .flat_map(|map| map.offsets.windows(2).map(|ends| &map.sources[ends[0] as usize..ends[1] as usize]))
            .enumerate()
        {
            if sources.len() > 1 {
                let mut parts = exact_sum(sources.iter().map(|&source| all.values[source as usize]));
                values[slot] = parts.iter().fold(T::default(), |sum, &part| sum + part);
                parts = exact_sum(parts.into_iter().chain([-values[slot]]));
                let (row, col) = pattern.locate(slot);
                remainders
                    .extend(parts.into_iter().filter(|part| part.modulus().is_finite()).map(|part| (row, col, part)));
            }
        }
        let given = values.len();
        Ok((SparseMatrix::on_host(context, Assembled::from_parts(pattern, values, given, None)), remainders))
    }
}

/// Nonzero numbers whose sum is exactly that of the terms, the smallest first (Shewchuk, 1997).
fn exact_sum<T: Element>(terms: impl Iterator<Item = T>) -> Vec<T> {
    let mut parts: Vec<T> = Vec::new();
    for mut carried in terms {
        for part in &mut parts {
            let sum = carried + *part;
            let of_part = sum - carried;
            (*part, carried) = ((carried - (sum - of_part)) + (*part - of_part), sum);
        }
        parts.push(carried);
        parts.retain(|part| *part != T::default());
    }
    parts
}
