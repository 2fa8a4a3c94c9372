//! Factors in single precision for a system in double.
//!
//! Their pivots cannot tell a singular matrix from one that is merely ill-conditioned, so each factorization ends with
//! a *test solve*: refinement must solve for a random right-hand side. However long it is refined, a singular matrix
//! leaves the part of that vector which lies along its null vector, about 1/√n of it.

use super::factors::{FrontFactors, FullPrecision};
use super::schedule::TaskSchedule;
use crate::Result;
use crate::backend::{Border, Findings, MOST_COLUMNS, PivotProduct, Setup};
use crate::cpu::check::infinity_norm;
use crate::device::Shape;
use crate::matrix::{Pattern, filled};
use crate::numeric::{Element, Orientation, convert};
use crate::order::Scaling;

/// Factors of the values rounded to `S`.
pub struct SinglePrecision<S> {
    inner: FullPrecision<S>,
    values: Vec<S>,
    /// Packed columns of b, then of x.
    columns: Vec<S>,
}

impl<S: Element> SinglePrecision<S> {
    pub fn new(setup: &Setup, slots: usize) -> Result<Self> {
        Ok(Self { inner: FullPrecision::new(setup, slots)?, values: filled(S::default(), slots)?, columns: Vec::new() })
    }
}

impl<T: Element, S: Element> FrontFactors<T> for SinglePrecision<S> {
    fn factorize(&mut self, pattern: &Pattern, values: &mut [T], _: Option<&mut Border<T>>) -> Result<Findings> {
        self.values.iter_mut().zip(values).for_each(|(rounded, value)| *rounded = convert(*value));
        if self.values.iter().any(|value| !value.modulus().is_finite()) {
            return Ok(Findings { imprecise: true, ..Findings::default() });
        }
        self.inner.factorize(pattern, &mut self.values, None)
    }

    fn solve(
        &mut self,
        orientation: Orientation,
        (b, b_shape): (&[T], Shape),
        (x, x_shape): (&mut [T], Shape),
        add: bool,
    ) -> Result<()> {
        let (packed, len) = (Shape::packed(b_shape.rows, b_shape.cols), b_shape.rows * b_shape.cols);
        if self.columns.len() < 2 * len {
            self.columns = filled(S::default(), 2 * len)?;
        }
        let (rounded, solved) = self.columns.split_at_mut(len);
        let mut units = [1.0; MOST_COLUMNS];
        for (col, unit) in units[..packed.cols].iter_mut().enumerate() {
            let b = &b[b_shape.column(col)];
            // Each column is divided by the power of two just under its norm, or a residual would soon underflow.
            *unit = f64::from_bits((infinity_norm(b).to_bits() >> 52).clamp(1, 2045) << 52);
            let scale = unit.recip();
            rounded[packed.column(col)].iter_mut().zip(b).for_each(|(to, b)| *to = convert(b.scaled(scale)));
        }
        self.inner.solve(orientation, (rounded, packed), (solved, packed), false)?;
        for (col, &unit) in units[..packed.cols].iter().enumerate() {
            for (x, &solved) in x[x_shape.column(col)].iter_mut().zip(&solved[packed.column(col)]) {
                *x = convert::<S, T>(solved).scaled(unit) + if add { *x } else { T::default() };
            }
        }
        Ok(())
    }

    fn pivot_product(&self) -> PivotProduct {
        self.inner.pivot_product()
    }

    fn scaling(&self) -> Option<&Scaling> {
        self.inner.scaling()
    }

    fn schedule(&self) -> &TaskSchedule {
        self.inner.schedule()
    }

    fn bytes(&self) -> u64 {
        self.inner.bytes() + ((self.values.len() + self.columns.len()) * size_of::<S>()) as u64
    }
}
