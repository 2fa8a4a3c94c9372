//! Factors in single precision for a system in double.
//!
//! Their pivots cannot tell a singular matrix from one that is merely ill-conditioned, so each factorization ends with
//! a *trial*: refinement must solve for a random right-hand side. A singular matrix leaves its share of that along the
//! null vector, about 1/√n, however long it is refined.

use super::residual::larger;
use super::triangles::{Exact, Triangles};
use super::{Border, Findings, Orientation, Setup};
use crate::Result;
use crate::device::Shape;
use crate::matrix::{Element, Pattern, filled};
use crate::order::Scaling;

/// The most refinement steps of a trial. Factors that need more gain under 40 times a step, and so would make every
/// solve take about ten.
pub const TRIAL_STEPS: u32 = 4;

/// The most of b that a solution may leave [unexplained](super::Measures::unexplained) without raising a doubt.
pub fn leftover<T: Element>() -> f64 {
    T::EPSILON.sqrt()
}

pub fn convert<From: Element, To: Element>(value: From) -> To {
    To::from_complex(value.to_complex())
}

/// Factors of the values rounded to `S`.
pub struct Rounded<S> {
    exact: Exact<S>,
    values: Vec<S>,
    /// Packed columns of b, then of x.
    columns: Vec<S>,
}

impl<S: Element> Rounded<S> {
    pub fn new(setup: &Setup, slots: usize) -> Result<Self> {
        Ok(Self { exact: Exact::new(setup, slots, false)?, values: filled(S::default(), slots)?, columns: Vec::new() })
    }
}

impl<T: Element, S: Element> Triangles<T> for Rounded<S> {
    fn factorize(
        &mut self,
        pattern: &Pattern,
        values: &mut [T],
        _: Option<&mut Border<T>>,
        findings: &mut Findings,
    ) -> Result<()> {
        self.values.iter_mut().zip(values).for_each(|(rounded, value)| *rounded = convert(*value));
        findings.imprecise = self.values.iter().any(|value| !value.modulus().is_finite());
        if findings.imprecise { Ok(()) } else { self.exact.factorize(pattern, &mut self.values, None, findings) }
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
        let mut units = [1.0; super::MOST_COLUMNS];
        for (col, unit) in units[..packed.cols].iter_mut().enumerate() {
            let b = &b[b_shape.column(col)];
            // The power of two under the norm, without which a residual would soon underflow.
            let norm = b.iter().fold(0.0, |norm, b| larger(norm, b.modulus()));
            *unit = f64::from_bits((norm.to_bits() >> 52).clamp(1, 2045) << 52);
            let scale = unit.recip();
            rounded[packed.column(col)].iter_mut().zip(b).for_each(|(to, b)| *to = convert(b.scaled(scale)));
        }
        self.exact.solve(orientation, (rounded, packed), (solved, packed), false)?;
        for (col, &unit) in units[..packed.cols].iter().enumerate() {
            for (x, &solved) in x[x_shape.column(col)].iter_mut().zip(&solved[packed.column(col)]) {
                *x = convert::<S, T>(solved).scaled(unit) + if add { *x } else { T::default() };
            }
        }
        Ok(())
    }

    fn pivots(&self) -> Vec<T> {
        self.exact.pivots().into_iter().map(convert).collect()
    }

    fn scaling(&self) -> Option<&Scaling> {
        self.exact.scaling()
    }

    fn bytes(&self) -> u64 {
        self.exact.bytes() + ((self.values.len() + self.columns.len()) * size_of::<S>()) as u64
    }
}

/// The k-th of a fixed sequence of numbers of either sign and of size ½ to 1, by the SplitMix64 mixer.
pub fn random(k: u64) -> f64 {
    let mut z = (k + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    let centred = (z >> 11) as f64 / (1_u64 << 53) as f64 - 0.5;
    centred + 0.5_f64.copysign(centred)
}
