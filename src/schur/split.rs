//! A matrix split into its interior and its chosen unknowns, on the host.

use std::sync::Arc;

use crate::backend::{Border, Coupling};
use crate::device::{SparseContext, SparseMatrix};
use crate::matrix::{Assembled, Index, MatrixView, NONE, filled};
use crate::numeric::{Element, convert};
use crate::{Error, Result};

/// A matrix, and the maps from its entries to those of its interior and its couplings.
pub struct Split<T> {
    pub whole: Arc<Assembled<T>>,
    /// The current values of the whole matrix, slot by slot.
    pub values: Vec<T>,
    pub chosen: Vec<Index>,
    /// Each unknown's place among the chosen, or `NONE`.
    pub place: Vec<Index>,
    /// The values of the matrix that [`Border`] describes, and each one's slot in the whole, or `NONE` for a constant.
    pub interior: Vec<T>,
    sources: Vec<Index>,
    /// The slot in the whole of each coupling.
    coupled: Vec<Index>,
}

impl<T: Element> Split<T> {
    /// Splits a matrix. It also returns the matrix that the solver is to factorize, and that solver's border.
    pub fn new(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        unknowns: &[usize],
    ) -> Result<(Self, SparseMatrix<T>, Border<T>)> {
        let (whole, size) = (a.host().clone(), a.rows());
        let place = places(unknowns, size)?;
        let chosen: Vec<Index> = unknowns.iter().map(|&unknown| unknown as Index).collect();
        let (mut offsets, mut indices, mut sources) = (vec![0_usize], Vec::<Index>::new(), Vec::new());
        let (mut couplings, mut coupled, mut interior, mut entries) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for row in 0..size as Index {
            let is_chosen = |unknown: Index| place[unknown as usize] != NONE;
            let stored = whole.pattern.row(row as usize).iter().copied().zip(whole.pattern.offsets[row as usize]..);
            entries.extend(stored.filter(|&(col, _)| !(is_chosen(row) && is_chosen(col))));
            if is_chosen(row) {
                // The zero in the first chosen column makes all of them one front.
                entries.extend([(row, NONE), (chosen[0], NONE)]);
                entries.sort_unstable();
                entries.dedup();
            }
            for (col, source) in entries.drain(..) {
                let couples = is_chosen(row) != is_chosen(col);
                if couples {
                    couplings.push(Coupling { slot: indices.len() as Index, row, col });
                    coupled.push(source);
                }
                indices.push(col);
                sources.push(if couples { NONE } else { source });
                interior.push(T::from_complex(f64::from(row == col).into()));
            }
            offsets.push(indices.len());
        }
        let (values, update) = (filled(T::default(), coupled.len())?, filled(T::default(), chosen.len().pow(2))?);
        let mut border = Border { unknowns: chosen.clone(), couplings, values, update, updated: false };
        let mut split = Self { values: whole.values.clone(), whole, chosen, place, interior, sources, coupled };
        split.distribute(&mut border);
        let matrix = context.upload(MatrixView::csr(size, size, &offsets, &indices, &split.interior))?;
        Ok((split, matrix, border))
    }

    /// Brings the interior's values and the border's up to date with those of the whole.
    pub fn distribute(&mut self, border: &mut Border<T>) {
        for (value, &source) in self.interior.iter_mut().zip(&self.sources).filter(|&(_, &source)| source != NONE) {
            *value = self.values[source as usize];
        }
        border.values.iter_mut().zip(&self.coupled).for_each(|(value, &source)| *value = self.values[source as usize]);
    }

    /// The columns and values of a row of the whole.
    pub fn row(&self, row: Index) -> impl Iterator<Item = (usize, T)> {
        let (pattern, row) = (&self.whole.pattern, row as usize);
        pattern.row(row).iter().map(|&col| col as usize).zip(self.values[pattern.slots(row)].iter().copied())
    }

    /// A row of A x, and of |A| |x|.
    pub fn product(&self, row: Index, x: &[T]) -> (T::Wide, f64) {
        self.row(row).fold(Default::default(), |(sum, bound), (col, value)| {
            (sum + value.widen() * x[col].widen(), bound + value.modulus() * x[col].modulus())
        })
    }

    /// Turns b into the right-hand side of the interior alone, by moving the terms of the chosen unknowns into it.
    pub fn move_to_right(&self, border: &Border<T>, known: &[T], b: &mut [T]) {
        // Couplings come row by row.
        for row in border.couplings.chunk_by(|a, b| a.row == b.row).map(|run| run[0].row) {
            let terms = self.row(row).filter(|&(col, _)| self.place[col] != NONE);
            let moved = terms.map(|(col, value)| value.widen() * known[self.place[col] as usize].widen());
            b[row as usize] = convert(moved.fold(b[row as usize].widen(), |left, term| left - term));
        }
        self.chosen.iter().for_each(|&row| b[row as usize] = T::default());
    }
}

/// Each unknown's position among the chosen ones, or `NONE`. It fails if one is out of range or is chosen twice.
fn places(unknowns: &[usize], size: usize) -> Result<Vec<Index>> {
    let mut place = filled(NONE, size)?;
    for (k, &unknown) in unknowns.iter().enumerate() {
        let cause = match place.get_mut(unknown).map(|seen| std::mem::replace(seen, k as Index)) {
            Some(NONE) => continue,
            Some(seen) => format!("unknown {unknown} is chosen twice, at positions {seen} and {k}"),
            None => format!("position {k} of the chosen unknowns holds {unknown}, but the matrix has only {size}"),
        };
        return Err(Error::Invalid(cause));
    }
    Ok(place)
}
