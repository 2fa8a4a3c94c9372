//! The arithmetic behind [`Schur`]'s calls and its checks, on packed columns on the host.

use super::Schur;
use crate::backend::MOST_COLUMNS;
use crate::device::Columns;
use crate::matrix::{NONE, filled};
use crate::numeric::{Element, Kind, Number, Operation, convert, random, ratio};
use crate::solver::{has_symmetry, not_finite};
use crate::{Error, Result};

/// The check of a complement multiplies its error by this, in case the random vectors happen to understate it.
const MARGIN: f64 = 10.0;

impl<T: Element> Schur<T> {
    /// Factorizes the interior of the split's values, and refuses it unless it is clearly regular.
    pub(super) fn eliminate(&mut self) -> Result<()> {
        self.complement = None;
        if let Some(slot) = self.split.values.iter().position(|value| !value.modulus().is_finite()) {
            return Err(not_finite(&self.split.whole, slot));
        }
        self.split.distribute(self.solver.border.as_mut().expect("a complement's solver has a border"));
        if self.solver.kind().is_none() && self.solver.policy.kinds.contains(&Kind::Lu) {
            // Factors of one triangle would give the complement only if the couplings share the interior's symmetry.
            let symmetric = |&kind: &Kind| has_symmetry(kind, self.solver.values.pattern(), &self.split.interior);
            let kind = [Kind::Hermitian, Kind::Symmetric].into_iter().find(symmetric);
            if kind.is_some_and(|kind| !self.couplings_suit(kind)) {
                self.solver.policy.kinds = &[Kind::Lu];
            }
        }
        self.solver.refactor((&self.split.interior).into()).map_err(of_interior)?;
        // The right-hand sides that follow may all lie in the range of a singular interior.
        if self.solver.policy.accuracy.checked && !self.split.place.is_empty() {
            self.solver.probe()?;
        }
        self.check_regular()
    }

    fn check_regular(&self) -> Result<()> {
        self.solver.evidence.near_singular.map_or(Ok(()), |unknown| Err(of_interior(Error::Singular { unknown })))
    }

    /// Extends values of the chosen unknowns to whole columns x, with x_B = `known` and A_II x_I = b_I − A_IB x_B.
    pub(super) fn extend(&mut self, mut b: Vec<T>, known: &[T], cols: usize) -> Result<Vec<T>> {
        let (size, count) = (self.split.place.len(), self.split.chosen.len());
        let border = self.solver.border.as_ref().expect("a complement's solver has a border");
        for (col, b) in b.chunks_exact_mut(size.max(1)).enumerate() {
            self.split.move_to_right(border, &known[col * count..][..count], b);
        }
        check_range(&b, size, 0)?;
        let mut x = self.solver.solve(Operation::Plain, Columns::new(&b, size, cols)).map_err(of_interior)?;
        self.check_regular()?;
        for (at, &known) in known.iter().enumerate() {
            x[at / count * size + self.split.chosen[at % count] as usize] = known;
        }
        Ok(x)
    }

    /// The chosen rows of A x, each with its row of |A| |x|.
    pub(super) fn reactions<'a>(&'a self, x: &'a [T]) -> impl Iterator<Item = (T::Wide, f64)> {
        let columns = x.chunks_exact(self.split.place.len().max(1));
        columns.flat_map(|x| self.split.chosen.iter().map(|&row| self.split.product(row, x)))
    }

    /// Forms the complement: the factorization's by-product if that passes its check, and otherwise by a solve for
    /// each column.
    pub(super) fn form(&mut self) -> Result<Vec<T>> {
        let (size, count) = (self.split.place.len(), self.split.chosen.len());
        let mut complement = filled(T::default(), count * count)?;
        self.took_solves = false;
        if let Some(border) = self.solver.border.as_ref().filter(|border| border.updated) {
            complement.copy_from_slice(&border.update);
            for (k, &row) in self.split.chosen.iter().enumerate() {
                let own = self.split.row(row).filter(|&(col, _)| self.split.place[col] != NONE);
                own.for_each(|(col, value)| complement[k + self.split.place[col] as usize * count] += value);
            }
            let (checked, kind) = (self.solver.policy.accuracy.checked, self.solver.evidence.factors.kind);
            let sound = if checked { self.passes(&complement)? } else { self.couplings_suit(kind) };
            if sound {
                return Ok(complement);
            }
        }
        self.took_solves = count > 0;
        for first in (0..count).step_by(MOST_COLUMNS) {
            let cols = MOST_COLUMNS.min(count - first);
            let mut units = filled(T::default(), count * cols)?;
            (0..cols).for_each(|col| units[first + col * (count + 1)] = T::from_complex(1.0.into()));
            let x = self.extend(filled(T::default(), size * cols)?, &units, cols).map_err(|error| match error {
                Error::OutOfRange { col } => Error::OutOfRange { col: first + col },
                other => other,
            })?;
            let part = &mut complement[first * count..][..cols * count];
            part.iter_mut().zip(self.reactions(&x)).for_each(|(entry, (sum, _))| *entry = convert(sum));
            check_range(part, count, first)?;
        }
        Ok(complement)
    }

    /// Whether the interior and its couplings together have the symmetry that factors of this kind assume.
    fn couplings_suit(&self, kind: Kind) -> bool {
        let mut coupled = self.split.interior.clone();
        self.solver.border.iter().for_each(|border| border.couple(&mut coupled, None));
        has_symmetry(kind, self.solver.values.pattern(), &coupled)
    }

    /// Whether, for seeded random v, the checked x that extends v also solves the chosen rows of A x = S v to the
    /// tolerance. One v is weighted by the columns of S and one by those of A, so that no column hides the rest.
    fn passes(&mut self, complement: &[T]) -> Result<bool> {
        let (size, count) = (self.split.place.len(), self.split.chosen.len());
        let mut largest = filled(0.0_f64, count)?;
        for (&col, value) in self.split.whole.pattern.indices.iter().zip(&self.split.values) {
            if let Some(largest) = largest.get_mut(self.split.place[col as usize] as usize) {
                *largest = largest.max(value.modulus());
            }
        }
        let scales = column_scales(complement, count).into_iter().chain(largest.into_iter().map(f64::recip));
        let scales = scales.map(|scale| if scale.is_normal() { scale } else { 1.0 });
        let v: Vec<T> = (0..).zip(scales).map(|(k, scale)| T::from_complex((random(k) * scale).into())).collect();
        let x = match self.extend(filled(T::default(), 2 * size)?, &v, 2) {
            Err(Error::OutOfRange { .. }) => return Ok(false),
            x => x?,
        };
        let mut rows: Vec<_> = self.reactions(&x).collect();
        for (rows, v) in rows.chunks_exact_mut(count.max(1)).zip(v.chunks_exact(count.max(1))) {
            for (column, v) in complement.chunks_exact(count).zip(v) {
                for ((left, bound), entry) in rows.iter_mut().zip(column) {
                    *left -= entry.widen() * v.widen();
                    *bound += entry.modulus() * v.modulus();
                }
            }
        }
        let accepts = |error| self.solver.policy.accuracy.accepts(MARGIN * error);
        Ok(rows.iter().all(|(left, bound)| bound.is_finite() && accepts(ratio(left.modulus(), *bound))))
    }
}

/// The scales of the columns that about equilibrate a square matrix, by the iteration of Ruiz (2001).
fn column_scales<T: Element>(matrix: &[T], size: usize) -> Vec<f64> {
    let (mut rows, mut cols) = (vec![1.0; size], vec![1.0; size]);
    // Each sweep halves the exponents that are left.
    for _ in 0..8 {
        let (mut of_rows, mut of_cols) = (vec![0.0_f64; size], vec![0.0_f64; size]);
        for ((column, col), of_col) in matrix.chunks_exact(size.max(1)).zip(&cols).zip(&mut of_cols) {
            for ((entry, row), of_row) in column.iter().zip(&rows).zip(&mut of_rows) {
                let scaled = entry.modulus() * row * col;
                (*of_row, *of_col) = (of_row.max(scaled), of_col.max(scaled));
            }
        }
        let lines = rows.iter_mut().zip(of_rows).chain(cols.iter_mut().zip(of_cols));
        let uneven = lines.filter(|(_, largest)| largest.is_normal() && !(0.25..=4.0).contains(largest));
        let mut even = true;
        uneven.for_each(|(scale, largest)| (*scale, even) = (*scale / largest.sqrt(), false));
        if even {
            break;
        }
    }
    cols
}

/// Fails if a column of results overflowed. They are numbered from `first`.
pub fn check_range<T: Element>(values: &[T], rows: usize, first: usize) -> Result<()> {
    let at = values.iter().position(|value| !value.modulus().is_finite());
    at.map_or(Ok(()), |at| Err(Error::OutOfRange { col: first + at / rows }))
}

/// Says that a verdict on the matrix is about its interior.
fn of_interior(error: Error) -> Error {
    match error {
        Error::Singular { .. } | Error::StructurallySingular { .. } | Error::NotPositiveDefinite { .. } => {
            Error::Interior { cause: Box::new(error) }
        }
        other => other,
    }
}
