//! A matrix split into its interior and its chosen unknowns. The values of the parts are moved out of the whole's, on the
//! device where those are.

use crate::backend::{Border, Coupling};
use crate::device::{Buffer, SparseContext, SparseMatrix};
use crate::matrix::{Assembled, Index, MatrixView, NONE, Triplets, bytes, filled};
use crate::numeric::Element;
use crate::vector::{Algebra, Moves, ZERO};
use crate::{Error, Result};

/// A matrix, and the maps from its entries to those of its parts.
pub struct Split<T> {
    /// The whole matrix, whose current values are always in a buffer.
    pub whole: SparseMatrix<T>,
    pub chosen: usize,
    /// The values of the matrix that [`Border`] describes.
    pub interior: Buffer<T>,
    /// A_IB, with empty rows for the chosen unknowns; the chosen rows of A; and the transpose of its chosen columns.
    pub coupling: Part<T>,
    pub chosen_rows: Part<T>,
    pub chosen_columns: Part<T>,
    /// The moves from the whole's values to the interior's, to the border's couplings, and to their places in S.
    to_interior: Moves,
    to_couplings: Moves,
    pub to_complement: Moves,
    /// The moves from whole vectors to those of the chosen unknowns, back, and of zeros to the chosen rows.
    pub pick: Moves,
    pub place: Moves,
    pub clear: Moves,
}

/// A sparse matrix whose values are some of the whole's.
pub struct Part<T> {
    pub matrix: SparseMatrix<T>,
    moves: Moves,
}

impl<T: Element> Part<T> {
    /// From the row, the column and the whole's slot of each entry.
    fn new(context: &SparseContext, [rows, cols]: [usize; 2], mut entries: Vec<[Index; 3]>) -> Result<Self> {
        entries.sort_unstable();
        let mut triplets = Triplets::new(rows, cols);
        entries.iter().for_each(|&[row, col, _]| triplets.push(row as usize, col as usize, T::default()));
        let matrix = SparseMatrix::on_host(context, Assembled::new((&triplets).into())?);
        Ok(Self {
            matrix,
            moves: Moves::new(context, entries.iter().enumerate().map(|(to, entry)| [to, entry[2] as usize]))?,
        })
    }
}

impl<T: Element> Split<T> {
    /// Splits a matrix. It also returns the matrix that the solver is to factorize, and that solver's border.
    pub fn new(
        context: &SparseContext,
        a: &SparseMatrix<T>,
        unknowns: &[usize],
    ) -> Result<(Self, SparseMatrix<T>, Border<T>)> {
        let (host, size, count) = (a.host(), a.rows(), unknowns.len());
        let (pattern, place) = (&host.pattern, places(unknowns, size)?);
        let (mut offsets, mut indices, mut interior) = (vec![0_usize], Vec::<Index>::new(), Vec::new());
        let (mut couplings, mut coupled, mut kept, mut entries) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut coupling, mut chosen_rows, mut chosen_columns, mut own) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for row in 0..size as Index {
            let is_chosen = |unknown: Index| place[unknown as usize] != NONE;
            for (&col, slot) in pattern.row(row as usize).iter().zip(pattern.offsets[row as usize]..) {
                let [i, j] = [row, col].map(|unknown| place[unknown as usize]);
                chosen_rows.extend(is_chosen(row).then_some([i, col, slot]));
                chosen_columns.extend(is_chosen(col).then_some([j, row, slot]));
                coupling.extend((is_chosen(col) && !is_chosen(row)).then_some([row, j, slot]));
                match is_chosen(row) && is_chosen(col) {
                    true => own.push([i as usize + j as usize * count, slot as usize]),
                    false => entries.push((col, slot)),
                }
            }
            if is_chosen(row) {
                // The zero in the first chosen column makes all of them one front.
                entries.extend([(row, NONE), (unknowns[0] as Index, NONE)]);
                entries.sort_unstable();
                entries.dedup();
            }
            for (col, source) in entries.drain(..) {
                let mut value = T::from_complex(f64::from(row == col).into());
                if is_chosen(row) != is_chosen(col) {
                    coupled.push([couplings.len(), source as usize]);
                    couplings.push(Coupling { slot: indices.len() as Index, row, col });
                } else if source != NONE {
                    kept.push([indices.len(), source as usize]);
                    value = host.values[source as usize];
                }
                indices.push(col);
                interior.push(value);
            }
            offsets.push(indices.len());
        }
        let matrix = context.upload(MatrixView::csr(size, size, &offsets, &indices, &interior))?;
        let (values, update) = (context.zeros(couplings.len()), context.zeros(count.saturating_mul(count)));
        let border = Border {
            unknowns: unknowns.iter().map(|&k| k as Index).collect(),
            couplings,
            values,
            update,
            updated: false,
        };
        let mut whole = SparseMatrix::on_host(context, host.with_values(host.values.clone()));
        whole.put_values(context.buffer(&host.values)?);
        let pairs = |pair: fn(usize, usize) -> [usize; 2]| {
            Moves::new(context, unknowns.iter().enumerate().map(|(k, &row)| pair(k, row)))
        };
        let split = Self {
            whole,
            chosen: count,
            interior: context.buffer(&interior)?,
            coupling: Part::new(context, [size, count], coupling)?,
            chosen_rows: Part::new(context, [count, size], chosen_rows)?,
            chosen_columns: Part::new(context, [count, size], chosen_columns)?,
            to_interior: Moves::new(context, kept.into_iter())?,
            to_couplings: Moves::new(context, coupled.into_iter())?,
            to_complement: Moves::new(context, own.into_iter())?,
            pick: pairs(|k, row| [k, row])?,
            place: pairs(|k, row| [row, k])?,
            clear: pairs(|_, row| [row, ZERO])?,
        };
        Ok((split, matrix, border))
    }

    /// The current values of the whole matrix, slot by slot.
    pub fn values(&self) -> Result<&Buffer<T>> {
        Ok(self.whole.set()?.expect("the values are in a buffer"))
    }

    /// Brings the values of the parts and of the border up to date with those of the whole.
    pub fn distribute(&mut self, algebra: Algebra<'_>, border: &mut Border<T>) -> Result<()> {
        let whole = self.whole.set()?.expect("the values are in a buffer");
        algebra.move_entries(&self.to_interior, (whole, &mut self.interior), 1, false)?;
        algebra.move_entries(&self.to_couplings, (whole, &mut border.values), 1, false)?;
        for Part { matrix, moves } in [&mut self.coupling, &mut self.chosen_rows, &mut self.chosen_columns] {
            matrix.replace_values(|values| algebra.move_entries(moves, (whole, values), 1, false))?;
        }
        Ok(())
    }

    /// The bytes that it takes on the solver's device, with S, the update that S is made from, and this many columns.
    pub fn bytes(&self, columns: usize) -> u64 {
        let vectors = self.whole.rows().saturating_mul(columns.max(2));
        self.sparse_bytes() + 2 * (bytes::<T>(self.chosen.saturating_mul(self.chosen)) + bytes::<T>(vectors))
    }

    /// The bytes of the values, the parts and the moves alone, of which the host may have copies too.
    pub fn sparse_bytes(&self) -> u64 {
        let parts = [&self.coupling, &self.chosen_rows, &self.chosen_columns].map(|part| &part.matrix);
        let of_parts =
            parts.map(|part| bytes::<Index>(part.rows() + 5 * part.entries()) + bytes::<T>(2 * part.entries()));
        let values = bytes::<T>(self.whole.entries() + self.interior.len()) + bytes::<usize>(2 * self.whole.entries());
        of_parts.iter().sum::<u64>() + values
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
