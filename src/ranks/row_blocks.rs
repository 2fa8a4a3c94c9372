//! A square matrix of which each rank has some consecutive rows.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;

use super::Ranks;
use crate::matrix::{Assembled, Index, MatrixView, Pattern, accumulate, check_size, filled, zeroed};
use crate::numeric::{Element, larger};
use crate::{Error, Result, ensure};

/// Every rank has the whole pattern, and whole vectors. It has values only for its own rows, as a matrix of the whole
/// size whose other rows are empty.
pub struct RowBlocks {
    pub ranks: Ranks,
    /// The first row of each rank, followed by the number of rows.
    starts: Vec<usize>,
    pub pattern: Arc<Pattern>,
}

impl RowBlocks {
    /// Stacks the ranks' blocks of rows in their order. It also gives this rank's block at the whole size.
    pub fn new<T: Element>(ranks: &Ranks, block: Assembled<T>) -> Result<(Self, Assembled<T>)> {
        let shapes = ranks
            .gather("the shapes of the blocks", [block.pattern.rows, block.pattern.cols, block.pattern.entries()])?;
        let [starts, slots] = [0, 2].map(|field| starts_of(shapes.iter().map(|shape| shape[field])));
        let size = starts[ranks.size()];
        if let Some((rank, &[_, cols, _])) =
            shapes.iter().enumerate().find(|(_, shape)| shape[0] > 0 && shape[1] != size)
        {
            ensure!(
                shapes.iter().all(|other| other[0] == 0 || other[1] == cols),
                "the ranks have {size} rows in all, but rank {rank}'s have {cols} columns"
            );
            return Err(Error::NotSquare { rows: size, cols });
        }
        check_size("the number of entries on all ranks", slots[ranks.size()])?;
        let (rank, mut lengths, mut indices) = (ranks.rank(), filled(0, size + 1)?, zeroed(slots[ranks.size()])?);
        (0..block.pattern.rows).for_each(|row| lengths[1 + starts[rank] + row] = block.pattern.row(row).len() as Index);
        indices[slots[rank]..slots[rank + 1]].copy_from_slice(&block.pattern.indices);
        let square = |mut offsets: Vec<Index>, indices| {
            accumulate(&mut offsets);
            Arc::new(Pattern { rows: size, cols: size, offsets, indices })
        };
        let own = square(lengths.clone(), Arc::unwrap_or_clone(block.pattern).indices);
        ranks.complete(&mut lengths[1..], starts.iter().copied())?;
        ranks.complete(&mut indices, slots.iter().copied())?;
        let blocks = Self { ranks: ranks.clone(), starts, pattern: square(lengths, indices) };
        Ok((blocks, Assembled::from_parts(own, block.values, block.given, block.gather)))
    }

    pub fn rows_of(&self, rank: usize) -> Range<usize> {
        self.starts[rank]..self.starts[rank + 1]
    }

    pub fn own_rows(&self) -> Range<usize> {
        self.rows_of(self.ranks.rank())
    }

    /// The slots of the whole pattern that are in a rank's rows.
    pub fn slots_of(&self, rank: usize) -> Range<usize> {
        self.pattern.offsets[self.starts[rank]] as usize..self.pattern.offsets[self.starts[rank + 1]] as usize
    }

    /// The first of the slots that the ranks have found among their own, as a slot of the whole pattern.
    pub fn first_slot(&self, own: Option<usize>) -> Result<Option<usize>> {
        let whole = own.map_or(usize::MAX, |slot| self.slots_of(self.ranks.rank()).start + slot);
        Ok(self.ranks.gather("the first slot", whole)?.into_iter().find(|&slot| slot != usize::MAX))
    }

    /// Fills in the other ranks' rows of a vector.
    pub fn complete<V: Pod>(&self, vector: &mut [V]) -> Result<()> {
        self.ranks.complete(vector, self.starts.iter().copied())
    }

    /// Fills in the other ranks' part of a list with an item for each slot of the whole pattern.
    pub fn complete_slots<V: Pod>(&self, list: &mut [V]) -> Result<()> {
        self.ranks.complete(list, self.starts.iter().map(|&row| self.pattern.offsets[row] as usize))
    }

    /// Replaces each magnitude by the largest over the ranks. NaN is the largest of all.
    pub fn maximize(&self, own: &mut [f64]) -> Result<()> {
        let (mut all, len) = (own.repeat(self.ranks.size()), own.len());
        self.ranks.complete(&mut all, (0..=self.ranks.size()).map(|rank| rank * len))?;
        all.iter().zip((0..len).cycle()).for_each(|(&other, at)| own[at] = larger(own[at], other));
        Ok(())
    }

    /// Replaces a vector by its sum over the ranks.
    pub fn add_up(&self, vector: &mut [f64]) -> Result<()> {
        self.reduce(vector, |sum, term| sum + term)
    }

    /// Combines each element of a vector over the ranks, starting from 0.
    pub fn reduce(&self, vector: &mut [f64], combine: fn(f64, f64) -> f64) -> Result<()> {
        let sent: Vec<_> = (0..self.ranks.size()).map(|rank| &vector[self.rows_of(rank)]).collect();
        let (terms, own) = (self.ranks.exchange_lists(&sent)?.0, self.own_rows());
        own.clone().for_each(|row| {
            vector[row] = terms[row - own.start..].iter().step_by(own.len()).copied().fold(0.0, combine)
        });
        self.complete(vector)
    }

    /// This rank's rows of the transpose, given its rows of the matrix.
    pub fn transpose<T: Element>(&self, own: &Pattern, values: &[T]) -> Result<Assembled<T>> {
        let transposed = own.transposed()?;
        let (by_columns, size) = (&transposed.pattern, own.rows);
        let rows: Vec<_> = (0..size).flat_map(|row| by_columns.slots(row).map(move |_| row as Index)).collect();
        let values: Vec<_> = transposed.slots.iter().map(|&slot| values[slot as usize]).collect();
        let ends: Vec<_> = self.starts.iter().map(|&row| by_columns.offsets[row] as usize).collect();
        let (rows, cols) = (self.deal(&rows, &ends)?, self.deal(&by_columns.indices, &ends)?);
        Assembled::new(MatrixView::triplets(size, size, &rows, &cols, &self.deal(&values, &ends)?))
    }

    /// Sends each rank the stretch of a list between two of the ends, and gives what arrives.
    fn deal<V: Pod>(&self, list: &[V], ends: &[usize]) -> Result<Vec<V>> {
        Ok(self.ranks.exchange_lists(&ends.windows(2).map(|ends| &list[ends[0]..ends[1]]).collect::<Vec<_>>())?.0)
    }
}

/// Where each of these lengths starts if they follow each other, and then their sum.
pub fn starts_of(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut end = 0;
    [0].into_iter()
        .chain(lengths)
        .map(|len| {
            end += len;
            end
        })
        .collect()
}
