//! Scaling M by powers of two. That changes no digit of Q or R, but keeps squares in range and gives the rank a meaning.

use num_complex::Complex64;

use super::front::narrow;
use crate::Result;
use crate::matrix::{Element, NONE, Number, filled};
use crate::symbolic::qr::QrPlan;

/// What is brought to a norm between 1 and 2. The numbers are those of `kernels/qr_scale.cuh`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Equilibration {
    /// The largest column, by one factor for all.
    Uniform = 0,
    Columns = 1,
    /// The rows, then the columns. It changes a least-squares problem, so it is for square matrices.
    Both = 2,
}

/// What scaling found.
#[derive(Debug, Clone, Copy)]
pub struct Inspection {
    /// The first of the caller's slots that holds NaN or infinity.
    pub not_finite: Option<usize>,
    /// The largest norm of a column, after the rows' scaling and before the columns'.
    pub largest: f64,
}

impl Inspection {
    /// The norm that a relative tolerance on the rank refers to, after scaling.
    pub fn reference(&self, equilibration: Equilibration) -> f64 {
        if equilibration == Equilibration::Uniform { self.largest * power_below(self.largest) } else { 1.0 }
    }
}

/// The scaled M. `scales` and `norms` are of its rows, then of its columns.
pub struct Scaled<T> {
    pub values: Vec<T>,
    pub scales: Vec<f64>,
    /// A row's is that before the columns were scaled.
    pub norms: Vec<f64>,
}

/// √(a² + b²), without overflow in the squares.
#[inline]
pub fn hypot(a: f64, b: f64) -> f64 {
    Complex64::new(a, b).modulus()
}

pub fn norm<T: Element>(v: &[T]) -> f64 {
    v.iter().fold(0.0, |norm, v| hypot(norm, v.modulus()))
}

/// The power of two that brings a norm to between 1 and 2, as far as that is in range.
fn power_below(norm: f64) -> f64 {
    let exponent = (norm.abs().to_bits() >> 52).clamp(1, 2045);
    if norm == 0.0 { 1.0 } else { f64::from_bits((2046 - exponent) << 52) }
}

impl<T: Element> Scaled<T> {
    pub fn new(plan: &QrPlan) -> Result<Self> {
        let lines = || filled(0.0, plan.rows() + plan.cols());
        Ok(Self { values: filled(T::default(), plan.matrix.entries())?, scales: lines()?, norms: lines()? })
    }

    /// Takes the caller's values, slot by slot. With a `basis`, the other columns give way to their spare rows.
    pub fn update(
        &mut self,
        plan: &QrPlan,
        given: &[T],
        basis: Option<&[bool]>,
        equilibration: Equilibration,
    ) -> Inspection {
        for ((value, &slot), &col) in self.values.iter_mut().zip(&plan.slots).zip(&plan.matrix.indices) {
            *value = match (slot == NONE, basis.is_none_or(|basis| basis[col as usize])) {
                (false, true) if plan.form.adjoint => given[slot as usize].conjugate(),
                (false, true) => given[slot as usize],
                (true, false) => T::from_complex(1.0.into()),
                _ => T::default(),
            };
        }

        let (row_scales, col_scales) = self.scales.split_at_mut(plan.rows());
        let (row_norms, col_norms) = self.norms.split_at_mut(plan.rows());
        col_norms.fill(0.0);
        for (row, (scale, size)) in row_scales.iter_mut().zip(row_norms).enumerate() {
            let values = &self.values[plan.matrix.slots(row)];
            *size = norm(values);
            *scale = if equilibration == Equilibration::Both { power_below(*size) } else { 1.0 };
            *size *= *scale;
            for (&col, value) in plan.matrix.row(row).iter().zip(values) {
                col_norms[col as usize] = hypot(col_norms[col as usize], value.modulus() * *scale);
            }
        }
        let largest = col_norms.iter().copied().fold(0.0, f64::max);
        for (scale, size) in col_scales.iter_mut().zip(col_norms) {
            *scale = power_below(if equilibration == Equilibration::Uniform { largest } else { *size });
            *size *= *scale;
        }
        for (row, &scale) in row_scales.iter().enumerate() {
            for (&col, value) in plan.matrix.row(row).iter().zip(&mut self.values[plan.matrix.slots(row)]) {
                *value = narrow(value.widen().scaled(scale).scaled(col_scales[col as usize]));
            }
        }
        Inspection { not_finite: given.iter().position(|value| !value.modulus().is_finite()), largest }
    }

    pub fn bytes(&self) -> u64 {
        (size_of_val(&self.values[..]) + 2 * size_of_val(&self.scales[..])) as u64
    }
}
