//! An owned list of entries.

use super::Index;
use crate::numeric::Element;
use crate::{Error, Memory, Result};

/// How the stored triangle of a matrix gives the other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Symmetry {
    /// `a[j][i] = a[i][j]`.
    Symmetric,
    /// `a[j][i] = conj(a[i][j])`. For real elements this is the same as `Symmetric`.
    Hermitian,
    /// `a[j][i] = -a[i][j]`.
    SkewSymmetric,
}

impl Symmetry {
    /// The entry across the diagonal from one that holds `value`.
    #[inline]
    pub(crate) fn mirror<T: Element>(self, value: T) -> T {
        match self {
            Self::Symmetric => value,
            Self::Hermitian => value.conjugate(),
            Self::SkewSymmetric => -value,
        }
    }
}

/// A sparse matrix as a list of entries in any order, where duplicates add up.
///
/// Files and model problems come in this form. Nothing is validated until it is uploaded or written.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Triplets<T> {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub cols: usize,
    /// The row of each entry, from 0.
    pub row_indices: Vec<Index>,
    /// The column of each entry, from 0.
    pub col_indices: Vec<Index>,
    /// The value of each entry.
    pub values: Vec<T>,
    /// If set, only one triangle is listed, and this gives the other.
    pub symmetry: Option<Symmetry>,
}

impl<T: Element> Triplets<T> {
    /// A matrix with no entries yet.
    pub fn new(rows: usize, cols: usize) -> Self {
        Self { rows, cols, row_indices: Vec::new(), col_indices: Vec::new(), values: Vec::new(), symmetry: None }
    }

    /// Adds `value` at (`row`, `col`).
    #[inline]
    pub fn push(&mut self, row: usize, col: usize, value: T) {
        // An index past 32 bits saturates, so that validation still finds it out of range.
        self.row_indices.push(Index::try_from(row).unwrap_or(Index::MAX));
        self.col_indices.push(Index::try_from(col).unwrap_or(Index::MAX));
        self.values.push(value);
    }

    /// Reserves space for `more` entries, or fails where pushing them would abort.
    pub(crate) fn reserve(&mut self, more: usize) -> Result<()> {
        let entries = self.values.len() as u64 + more as u64;
        let bytes = entries.saturating_mul((2 * size_of::<Index>() + size_of::<T>()) as u64);
        (self.values.try_reserve_exact(more))
            .and_then(|()| self.row_indices.try_reserve_exact(more))
            .and_then(|()| self.col_indices.try_reserve_exact(more))
            .map_err(|_| Error::OutOfMemory { memory: Memory::Host, needed: bytes, free: None })
    }

    /// The listed entries as (row, column, value), without their mirror images.
    pub fn iter(&self) -> impl Iterator<Item = (usize, usize, T)> + '_ {
        let places = self.row_indices.iter().zip(&self.col_indices);
        places.zip(&self.values).map(|((&row, &col), &value)| (row as usize, col as usize, value))
    }

    /// The same matrix with another element type, converted by [`Element::from_complex`].
    pub fn cast<U: Element>(self) -> Triplets<U> {
        let Self { rows, cols, row_indices, col_indices, values, symmetry } = self;
        let values = values.into_iter().map(|value| U::from_complex(value.to_complex())).collect();
        Triplets { rows, cols, row_indices, col_indices, values, symmetry }
    }
}
