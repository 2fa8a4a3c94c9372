//! The arithmetic behind [`Schur`]'s calls and its checks, on packed columns where the factors are.

use super::Schur;
use crate::backend::MOST_COLUMNS;
use crate::device::{Buffer, Columns, ColumnsMut, SparseContext};
use crate::numeric::{Element, Kind, Operation, random};
use crate::solver::{has_symmetry, not_finite};
use crate::vector::{Algebra, Lines, Moves};
use crate::{Error, Result};

/// The check of a complement multiplies its error by this, in case the random vectors happen to understate it.
const MARGIN: f64 = 10.0;

impl<T: Element> Schur<T> {
    /// Vector operations on the solver's GPU, if it has one. The context must be a clone of the solver's.
    pub(super) fn algebra<'a>(&self, context: &'a SparseContext) -> Algebra<'a> {
        Algebra::following(context, self.solver.gpu().is_some() || self.split.values().is_ok_and(Buffer::is_on_gpu))
    }

    /// Gives the solver the couplings of the current values, and before its first factorization the kinds that suit them.
    pub(super) fn prepare(&mut self, algebra: Algebra<'_>) -> Result<()> {
        self.split.distribute(algebra, self.solver.border.as_mut().expect("a complement's solver has a border"))?;
        if self.solver.kind().is_none() && self.solver.policy.kinds.contains(&Kind::Lu) {
            // Factors of one triangle would give the complement only if the couplings share the interior's symmetry.
            let interior = self.split.interior.as_slice()?;
            let symmetric = |&kind: &Kind| has_symmetry(kind, self.solver.values.pattern(), interior);
            if let Some(kind) = [Kind::Hermitian, Kind::Symmetric].into_iter().find(symmetric)
                && !self.couplings_suit(kind)?
            {
                self.solver.policy.kinds = &[Kind::Lu];
            }
        }
        Ok(())
    }

    /// Factorizes the interior of the split's values, and refuses it unless it is clearly regular.
    pub(super) fn eliminate(&mut self, algebra: Algebra<'_>) -> Result<()> {
        self.complement = None;
        if let Some(slot) = algebra.first_not_finite(self.split.values()?)? {
            return Err(not_finite(self.split.whole.host().given_place(slot)));
        }
        self.prepare(algebra)?;
        self.solver.refactor((&self.split.interior).into()).map_err(of_interior)?;
        // The right-hand sides that follow may all lie in the range of a singular interior.
        if self.solver.policy.accuracy.checked && self.split.whole.rows() > 0 && self.solver.repeat_probe()?.is_none() {
            self.solver.probe()?;
            self.solver.keep_probe()?;
        }
        self.check_regular()
    }

    fn check_regular(&self) -> Result<()> {
        self.solver.evidence.near_singular.map_or(Ok(()), |unknown| Err(of_interior(Error::Singular { unknown })))
    }

    /// Extends values of the chosen unknowns to whole columns x, with x_B = `known` and A_II x_I = b_I − A_IB x_B.
    pub(super) fn extend(
        &mut self,
        algebra: Algebra<'_>,
        mut b: Buffer<T>,
        known: &Buffer<T>,
        cols: usize,
    ) -> Result<Buffer<T>> {
        let (size, mut x) = (self.split.whole.rows(), algebra.context.zeros(b.len()));
        algebra.subtract(Lines::Sparse(&self.split.coupling.matrix), known, &mut b, None)?;
        algebra.move_entries(&self.split.clear, (known, &mut b), cols, false)?;
        check_range(algebra, &b, size, 0)?;
        let (b, to) = (Columns::new(&b, size, cols), ColumnsMut::new(&mut x, size, cols));
        self.solver.solve_into(Operation::Plain, b, to).map_err(of_interior)?;
        self.check_regular()?;
        algebra.move_entries(&self.split.place, (known, &mut x), cols, false).map(|()| x)
    }

    /// Forms the complement: the factorization's by-product if that passes its check, and otherwise by a solve for
    /// each column.
    pub(super) fn form(&mut self, algebra: Algebra<'_>) -> Result<Buffer<T>> {
        let (context, size, count) = (algebra.context, self.split.whole.rows(), self.split.chosen);
        let mut complement = context.zeros(count * count);
        self.took_solves = false;
        if let Some(border) = self.solver.border.as_ref().filter(|border| border.updated) {
            algebra.copy(&border.update, &mut complement)?;
            algebra.move_entries(&self.split.to_complement, (self.split.values()?, &mut complement), 1, true)?;
            let (checked, kind) = (self.solver.policy.accuracy.checked, self.solver.evidence.factors.kind);
            let is_sound = if checked { self.passes(algebra, &complement) } else { self.couplings_suit(kind) };
            if is_sound? {
                return Ok(complement);
            }
        }
        self.took_solves = count > 0;
        let minus_one = context.buffer(&[T::from_complex((-1.0).into())])?;
        for first in (0..count).step_by(MOST_COLUMNS) {
            let cols = MOST_COLUMNS.min(count - first);
            // The columns of S are the chosen rows of −A x, for the x that extend negated unit vectors.
            let (mut units, mut part) = (context.zeros(count * cols), context.zeros(count * cols));
            let diagonal = Moves::new(context, (0..cols).map(|col| [first + col * (count + 1), 0]))?;
            algebra.move_entries(&diagonal, (&minus_one, &mut units), 1, false)?;
            let x = self.extend(algebra, context.zeros(size * cols), &units, cols).map_err(|error| match error {
                Error::OutOfRange { col } => Error::OutOfRange { col: first + col },
                other => other,
            })?;
            algebra.subtract(Lines::Sparse(&self.split.chosen_rows.matrix), &x, &mut part, None)?;
            check_range(algebra, &part, count, first)?;
            let mut all = ColumnsMut::new(&mut complement, count, count).choose(algebra.gpu, true)?;
            algebra.store(&part, all.part(first..first + cols))?;
        }
        Ok(complement)
    }

    /// Whether the interior and its couplings together have the symmetry that factors of this kind assume.
    fn couplings_suit(&self, kind: Kind) -> Result<bool> {
        if kind == Kind::Lu {
            return Ok(true);
        }
        let mut coupled = self.split.interior.to_vec()?;
        self.solver.border.iter().try_for_each(|border| border.couple(&mut coupled, None))?;
        Ok(has_symmetry(kind, self.solver.values.pattern(), &coupled))
    }

    /// Whether, for seeded random v, the checked x that extends v also solves the chosen rows of A x = S v to the
    /// tolerance. One v is weighted by the columns of S and one by those of A, so that no column hides the rest.
    fn passes(&mut self, algebra: Algebra<'_>, complement: &Buffer<T>) -> Result<bool> {
        let (context, size, count) = (algebra.context, self.split.whole.rows(), self.split.chosen);
        let mut weights = context.zeros(count);
        algebra.row_weights(&self.split.chosen_columns.matrix, &mut weights)?;
        let scales = column_scales(algebra, complement, count)?.into_iter().chain(weights.to_vec()?);
        let scales = scales.map(|scale| if scale.is_normal() { scale } else { 1.0 });
        let v: Vec<T> = (0..).zip(scales).map(|(k, scale)| T::from_complex((random(k) * scale).into())).collect();
        let (negated, v) = (context.buffer(&v.iter().map(|&v| -v).collect::<Vec<_>>())?, context.buffer(&v)?);
        let x = match self.extend(algebra, context.zeros(2 * size), &v, 2) {
            Err(Error::OutOfRange { .. }) => return Ok(false),
            x => x?,
        };
        let (mut left, mut bounds) = (context.zeros(2 * count), context.zeros(2 * count));
        algebra.subtract(Lines::Sparse(&self.split.chosen_rows.matrix), &x, &mut left, Some((&mut bounds, None)))?;
        algebra.subtract(Lines::Dense(complement, count), &negated, &mut left, Some((&mut bounds, None)))?;
        let maxima = algebra.measure(
            &context.buffer(&[0, count as u32])?,
            [&left, &context.zeros(2 * count), &v],
            Some(&bounds),
        )?;
        Ok(maxima
            .iter()
            .all(|column| column.bound.is_finite() && self.solver.policy.accuracy.accepts(MARGIN * column.error)))
    }
}

/// The scales of the columns that about equilibrate a square matrix, by the iteration of Ruiz (2001).
fn column_scales<T: Element>(algebra: Algebra<'_>, matrix: &Buffer<T>, size: usize) -> Result<Vec<f64>> {
    let mut scales = vec![1.0; 2 * size];
    // Each sweep halves the exponents that are left.
    for _ in 0..8 {
        let lines = algebra.largest_in_lines(matrix, &scales)?.into_iter().zip(&mut scales);
        let uneven = lines.filter(|(largest, _)| largest.is_normal() && !(0.25..=4.0).contains(largest));
        let mut is_even = true;
        uneven.for_each(|(largest, scale)| (*scale, is_even) = (*scale / largest.sqrt(), false));
        if is_even {
            break;
        }
    }
    Ok(scales.split_off(size))
}

/// Fails if a column of results overflowed. They are numbered from `first`.
pub fn check_range<T: Element>(algebra: Algebra<'_>, values: &Buffer<T>, rows: usize, first: usize) -> Result<()> {
    algebra.first_not_finite(values)?.map_or(Ok(()), |at| Err(Error::OutOfRange { col: first + at / rows }))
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
