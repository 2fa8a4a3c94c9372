//! The check of an answer against the caller's matrix.

use std::ops::Range;

use super::kernels::vectorized;
use super::parallel::{Shared, reduce};
use super::row_measures::{BLOCK, Maxima, RowLimits, RowSizes, RowSums, raise};
use crate::Result;
use crate::backend::Values;
use crate::device::Shape;
use crate::matrix::{Assembled, Index, Pattern};
use crate::numeric::{Element, Number, Operation};
use crate::numeric::{MEASURES, Measures, larger, nearly_empty, underflow};
use crate::order::for_each_chunk;
use crate::progress::{Monitor, UNMONITORED};

/// The entries that one thread checks at a time. An estimate: some tens of microseconds.
const GRAIN: usize = 1 << 14;

/// A matrix with no more entries is checked on the calling thread. An estimate: about as long as waking the pool takes.
const SMALL_MATRIX: usize = 4 * GRAIN;

/// The right-hand sides that share one pass over the matrix. Their sums then fit the registers.
const COLUMNS: usize = 4;

/// The matrix of the system being solved: the caller's, its transpose or its adjoint.
#[derive(Clone, Copy)]
pub struct System<'a, T> {
    pattern: &'a Pattern,
    /// For a transpose, the slot of each entry of `pattern`.
    slots: Option<&'a [Index]>,
    values: &'a [T],
    conjugate: bool,
    /// The scale of each row. If it is `None`, a row's scale is one over the square root of its diagonal entry
    /// or, if that is zero, of the sum of its moduli.
    row_scale: Option<&'a [f64]>,
    /// The entries that one thread checks at a time.
    grain: usize,
}

impl<'a, T: Element> System<'a, T> {
    pub fn new(
        matrix: &'a Assembled<T>,
        values: &'a [T],
        operation: Operation,
        row_scale: Option<&'a [f64]>,
    ) -> Result<Self> {
        let transposed = (operation != Operation::Plain).then(|| matrix.transposed()).transpose()?;
        let (pattern, slots) = transposed.map_or((&*matrix.pattern, None), |t| (&t.pattern, Some(&t.slots[..])));
        Ok(Self::from_rows(pattern, slots, values, operation, row_scale))
    }

    fn from_rows(
        pattern: &'a Pattern,
        slots: Option<&'a [Index]>,
        values: &'a [T],
        operation: Operation,
        row_scale: Option<&'a [f64]>,
    ) -> Self {
        let grain = if pattern.entries() > SMALL_MATRIX { GRAIN } else { usize::MAX };
        Self { pattern, slots, values, conjugate: operation == Operation::Adjoint, row_scale, grain }
    }

    /// The system of a solver's values. Among ranks it has only this rank's rows, and making it is collective.
    pub fn of(values: &'a Values<T>, operation: Operation, row_scale: Option<&'a [f64]>) -> Result<Self> {
        match (operation != Operation::Plain).then(|| values.own_rows_of_transpose()).transpose()?.flatten() {
            Some(Assembled { pattern, values, .. }) => Ok(Self::from_rows(pattern, None, values, operation, row_scale)),
            None => Self::new(values.assembled(), values.on_host()?, operation, row_scale),
        }
    }

    /// The columns and values of a row.
    #[inline]
    pub fn row(self, row: usize) -> impl Iterator<Item = (usize, T)> {
        self.pattern.slots(row).zip(self.pattern.row(row)).map(move |(entry, &col)| {
            let value = self.values[self.slots.map_or(entry, |slots| slots[entry] as usize)];
            (col as usize, if self.conjugate { value.conjugate() } else { value })
        })
    }

    /// One row of A x, in double precision, and of |A| |x|.
    #[inline]
    pub fn row_times(self, row: usize, x: &[T]) -> (T::Wide, f64) {
        let terms = self.row(row).map(|(col, value)| value.widen() * x[col].widen());
        terms.fold(Default::default(), |(sum, sizes), term| (sum + term, sizes + term.modulus()))
    }

    /// Sets `residual` to b − A x, summed in double precision, and measures it.
    pub fn measure(self, b: &[T], x: &[T], residual: &mut [T]) -> Measures {
        Measures::from_array(self.maxima(0..residual.len(), b, x, residual))
    }

    /// As [`Self::measure`], for some of the rows. It gives the maxima that the measures are made from.
    pub fn maxima(self, rows: Range<usize>, b: &[T], x: &[T], residual: &mut [T]) -> [f64; MEASURES] {
        self.maxima_of([self.answer(b, x, residual)], rows, UNMONITORED)[0]
    }

    /// The same system, to be measured on the calling thread alone.
    pub fn alone(self) -> Self {
        Self { grain: usize::MAX, ..self }
    }

    /// As [`Self::measure`], for each column of b and of x. The residuals are packed.
    pub fn measure_columns(
        self,
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&[T], Shape),
        residuals: &mut [T],
        measures: &mut [Measures],
        monitor: &Monitor,
    ) -> Result<()> {
        let (rows, residuals) = (b_shape.rows, &mut residuals[..b_shape.rows * measures.len()]);
        let residuals = Shared::new(residuals);
        let answer = |col: usize| {
            // SAFETY: each column's answer is made once.
            let residual = unsafe { residuals.write(col * rows, rows) };
            self.answer(&b[b_shape.column(col)], &x[x_shape.column(col)], residual)
        };
        let measure = |group: usize, measures: &mut [Measures]| {
            let first = group * COLUMNS;
            if let Ok(measures) = <&mut [Measures; COLUMNS]>::try_from(&mut *measures) {
                let answers = std::array::from_fn(|col| answer(first + col));
                *measures = self.maxima_of(answers, 0..rows, monitor).map(Measures::from_array);
                return;
            }
            for (col, measures) in (first..).zip(measures) {
                *measures = Measures::from_array(self.maxima_of([answer(col)], 0..rows, monitor)[0]);
            }
        };
        if self.pattern.entries() > self.grain {
            for_each_chunk(measures, COLUMNS, 0, &measure);
        } else {
            measures.chunks_mut(COLUMNS).enumerate().for_each(|(group, measures)| measure(group, measures));
        }
        Ok(monitor.check()?)
    }

    /// Clears the residual of each row whose strict error is at most `limit`.
    pub fn clear_solved_rows(self, b: &[T], x: &[T], residual: &mut [T], limit: f64) {
        for (row, (residual, b)) in residual.iter_mut().zip(b).enumerate() {
            let sizes = self.row(row).map(|(col, value)| (value.modulus(), x[col].modulus()));
            let (bound, sum) = sizes.fold((0.0, 0.0), |(bound, sum), (a, x)| (bound + a * x, sum + a));
            if residual.modulus() <= limit * (bound + b.modulus().max(underflow::<T>(sum))) {
                *residual = T::default();
            }
        }
    }

    fn answer<'b>(self, b: &'b [T], x: &'b [T], residual: &'b mut [T]) -> Answer<'b, T> {
        let solution = reduce(0..x.len(), self.grain.saturating_mul(2), &|rows| infinity_norm(&x[rows]), larger);
        Answer { b, x, solution, residual: Shared::new(residual) }
    }

    fn maxima_of<const N: usize>(
        self,
        answers: [Answer<'_, T>; N],
        rows: Range<usize>,
        monitor: &Monitor,
    ) -> [Maxima; N] {
        let pieces = self.pattern.entries().div_ceil(self.grain).max(1);
        let grain = rows.len().div_ceil(pieces).max(1).next_multiple_of(BLOCK);
        let measure = |rows| match monitor.poll() {
            // SAFETY: the ranges do not overlap.
            Ok(()) => unsafe { self.measure_rows(answers, rows) },
            Err(_) => [[0.0; MEASURES]; N],
        };
        reduce(rows, grain, &measure, |a, b| {
            std::array::from_fn(|col| std::array::from_fn(|m| larger(a[col][m], b[col][m])))
        })
    }

    /// # Safety
    /// Nothing else may use these rows of the residuals meanwhile.
    unsafe fn measure_rows<const N: usize>(self, answers: [Answer<'_, T>; N], rows: Range<usize>) -> [Maxima; N] {
        let mut maxima = answers.map(|answer| [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, answer.solution]);
        let (mut sums, mut sizes) = (RowSums::ZERO, [RowSizes::ZERO; N]);
        for first in rows.clone().step_by(BLOCK) {
            let block = first..rows.end.min(first + BLOCK);
            // SAFETY: the caller vouches for these rows.
            let residuals = answers.map(|answer| unsafe { answer.residual.write(first, block.len()) });
            if self.slots.is_some() || self.conjugate {
                sum_rows::<T, _, N, true>(
                    block.clone(),
                    |row| self.row(row),
                    &answers,
                    residuals,
                    &mut sums,
                    &mut sizes,
                );
            } else {
                let stored = |row| {
                    let slots = self.pattern.slots(row);
                    let cols = self.pattern.indices[slots.clone()].iter().map(|&col| col as usize);
                    cols.zip(self.values[slots].iter().copied())
                };
                match self.row_scale {
                    Some(_) => {
                        sum_rows::<T, _, N, false>(block.clone(), stored, &answers, residuals, &mut sums, &mut sizes)
                    }
                    None => {
                        sum_rows::<T, _, N, true>(block.clone(), stored, &answers, residuals, &mut sums, &mut sizes)
                    }
                }
            }
            match self.row_scale {
                Some(scale) => sums.scale[..block.len()].copy_from_slice(&scale[block.clone()]),
                None => sums.scale_by_diagonal(),
            }
            let limits =
                RowLimits { underflow: underflow::<T>(0.0), nearly_empty: nearly_empty::<T>(self.pattern.rows) };
            let largest_entry = |k: usize| self.row(first + k).map(|(_, value)| value.modulus()).fold(0.0, f64::max);
            for (maxima, sizes) in maxima.iter_mut().zip(&sizes) {
                raise(maxima, block.len(), (&sums, sizes), limits, &largest_entry);
            }
        }
        maxima
    }
}

/// One right-hand side, its solution with its infinity norm, and the place for its residual.
#[derive(Clone, Copy)]
struct Answer<'a, T> {
    b: &'a [T],
    x: &'a [T],
    solution: f64,
    residual: Shared<'a, T>,
}

/// Computes the residuals of a block of rows, and the sums that their measures are made from. If `DIAGONAL`, it leaves the
/// modulus of each diagonal entry in the place of the row's scale.
#[inline(never)]
fn sum_rows<T: Element, Row: Iterator<Item = (usize, T)>, const N: usize, const DIAGONAL: bool>(
    block: Range<usize>,
    entries: impl Fn(usize) -> Row,
    answers: &[Answer<'_, T>; N],
    residuals: [&mut [T]; N],
    sums: &mut RowSums,
    sizes: &mut [RowSizes; N],
) {
    let (unknowns, count) = (answers[0].x.len(), block.len().min(BLOCK));
    let (x, b) = (answers.map(|answer| &answer.x[..unknowns]), answers.map(|answer| &answer.b[block.start..][..count]));
    let residuals = residuals.map(|residual| &mut residual[..count]);
    for (k, row) in (0..count).zip(block) {
        let (mut products, mut bounds, mut sum, mut diagonal) = ([T::Wide::default(); N], [0.0; N], 0.0, 0);
        for (col, value) in entries(row) {
            let size = value.modulus();
            for j in 0..N {
                let (known, term) = (x[j][col], value.widen() * x[j][col].widen());
                products[j] += term;
                bounds[j] += if T::IS_COMPLEX { size * known.modulus() } else { term.modulus() };
            }
            sum += size;
            if DIAGONAL {
                diagonal = std::hint::select_unpredictable(col == row, size.to_bits(), diagonal);
            }
        }
        (sums.sum[k], sums.scale[k]) = (sum, f64::from_bits(diagonal));
        for j in 0..N {
            let left = b[j][k].widen() - products[j];
            residuals[j][k] = T::from_complex(left.to_complex());
            (sizes[j].error[k], sizes[j].right_side[k], sizes[j].bound[k]) =
                (left.modulus(), b[j][k].modulus(), bounds[j]);
        }
    }
}

/// The largest modulus, or NaN if there is one.
pub fn infinity_norm<T: Element>(x: &[T]) -> f64 {
    vectorized!(|_simd| {
        let mut largest = 0;
        for x in x {
            largest = x.modulus().abs().to_bits().max(largest);
        }
        f64::from_bits(largest)
    })
}
