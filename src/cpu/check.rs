//! The check of an answer against the caller's matrix.

use std::ops::Range;

use rayon::prelude::*;

use crate::Result;
use crate::backend::Values;
use crate::matrix::{Assembled, Index, Pattern};
use crate::numeric::{Element, Number, Operation};
use crate::numeric::{MEASURES, Measures, larger, nearly_empty, ratio, underflow};

/// The rows that one thread checks at a time.
const GRAIN: usize = 1 << 13;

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
        Ok(Self { pattern, slots, values, conjugate: operation == Operation::Adjoint, row_scale })
    }

    /// The system of a solver's values. Among ranks it has only this rank's rows, and making it is collective.
    pub fn of(values: &'a Values<T>, operation: Operation, row_scale: Option<&'a [f64]>) -> Result<Self> {
        match (operation != Operation::Plain).then(|| values.own_rows_of_transpose()).transpose()?.flatten() {
            Some(Assembled { pattern, values, .. }) => {
                Ok(Self { pattern, slots: None, values, conjugate: operation == Operation::Adjoint, row_scale })
            }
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
        let (solution, chunks) = (infinity_norm(x), residual[rows.clone()].par_chunks_mut(GRAIN).enumerate());
        let parts =
            chunks.map(|(chunk, residual)| self.measure_rows(rows.start + chunk * GRAIN, b, (x, solution), residual));
        parts.reduce(|| [0.0; MEASURES], |a, b| std::array::from_fn(|m| larger(a[m], b[m])))
    }

    /// As [`Self::measure`], on the calling thread alone.
    pub fn measure_alone(self, b: &[T], x: &[T], residual: &mut [T]) -> Measures {
        Measures::from_array(self.measure_rows(0, b, (x, infinity_norm(x)), residual))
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

    fn measure_rows(self, first: usize, b: &[T], x: (&[T], f64), residual: &mut [T]) -> [f64; MEASURES] {
        if self.slots.is_some() || self.conjugate {
            return self.measure_by(|row| self.row(row), first, b, x, residual);
        }
        let stored = |row| {
            let slots = self.pattern.slots(row);
            let cols = self.pattern.indices[slots.clone()].iter().map(|&col| col as usize);
            cols.zip(self.values[slots].iter().copied())
        };
        self.measure_by(stored, first, b, x, residual)
    }

    /// Measures the rows from `first` on. A circuit's rows are so short that the work for each one counts, so what only
    /// a few rows need is computed lazily.
    fn measure_by<Row: Iterator<Item = (usize, T)>>(
        self,
        entries: impl Fn(usize) -> Row,
        first: usize,
        b: &[T],
        (x, solution): (&[T], f64),
        residual: &mut [T],
    ) -> [f64; MEASURES] {
        let threshold = nearly_empty::<T>(self.pattern.rows);
        let mut maxima = [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, solution];
        for (row, (residual, b)) in (first..).zip(residual.iter_mut().zip(&b[first..])) {
            let (mut product, mut bound, mut sum) = (T::Wide::default(), 0.0, 0.0);
            for (col, value) in entries(row) {
                let (known, size) = (x[col], value.modulus());
                product += value.widen() * known.widen();
                bound += size * known.modulus();
                sum += size;
            }
            let left = b.widen() - product;
            *residual = T::from_complex(left.to_complex());
            let (error, right_side) = (left.modulus(), b.modulus());
            let empty = |reach: f64| bound + right_side <= threshold * (reach + right_side);
            let reach = || entries(row).map(|(_, value)| value.modulus()).fold(0.0, f64::max) * solution;
            // The row's sum bounds its largest entry.
            let least = underflow::<T>(sum);
            let reach = (right_side <= least && empty(sum * solution)).then(reach).filter(|&reach| empty(reach));
            let relative = |more: f64| ratio(error, bound + more);
            let strict = relative(reach.map_or(right_side, |reach| reach.min(least).max(right_side)));
            let componentwise = reach.map_or(strict, |reach| relative(reach.max(right_side)));
            let on_diagonal = |&(col, value): &(usize, T)| col == row && value != T::default();
            let diagonal = || entries(row).find(on_diagonal).map_or(sum, |(_, value)| value.modulus());
            let scale = self.row_scale.map_or_else(|| diagonal().sqrt().recip(), |scale| scale[row]);
            let row = [componentwise, strict, error, right_side, error * scale, right_side * scale, sum];
            maxima.iter_mut().zip(row).for_each(|(maximum, value)| *maximum = larger(*maximum, value));
        }
        maxima
    }
}

/// The largest modulus, or NaN if there is one.
pub fn infinity_norm<T: Element>(x: &[T]) -> f64 {
    x.iter().fold(0.0, |norm, x| larger(norm, x.modulus()))
}
