//! Scaling M by powers of two. That changes no digit of Q or R, but keeps squares in range and gives the rank a meaning.

use num_complex::Complex64;

use crate::Result;
use crate::backend::qr::{Equilibration, Inspection, power_below};
use crate::matrix::{NONE, filled};
use crate::numeric::{Element, Number, convert};
use crate::symbolic::qr::QrPlan;

/// The scaled M. `scales` and `norms` have an element for each row, followed by one for each column.
pub struct Scaled<T> {
    pub values: Vec<T>,
    pub scales: Vec<f64>,
    /// The 2-norms after scaling. The norm of a row is taken before the columns are scaled.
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

/// Sets `entries` to those of M, from the caller's values, which come slot by slot. With a `basis`, each column outside
/// it is set to zero except for `spare` in its spare row. The other spare rows are zero.
pub fn gather<T: Element>(plan: &QrPlan, given: &[T], basis: Option<&[bool]>, spare: f64, entries: &mut [T]) {
    for ((entry, &slot), &col) in entries.iter_mut().zip(&plan.slots).zip(&plan.matrix.indices) {
        *entry = match (slot == NONE, basis.is_none_or(|basis| basis[col as usize])) {
            (false, true) if plan.form.adjoint => given[slot as usize].conjugate(),
            (false, true) => given[slot as usize],
            (true, false) => convert(spare),
            _ => T::default(),
        };
    }
}

impl<T: Element> Scaled<T> {
    pub fn new(plan: &QrPlan) -> Result<Self> {
        let lines = || filled(0.0, plan.rows() + plan.cols());
        Ok(Self { values: filled(T::default(), plan.matrix.entries())?, scales: lines()?, norms: lines()? })
    }

    /// Scales the caller's values, which come slot by slot. With a `basis`, each column outside it is set to zero
    /// except for a 1 in its spare row.
    pub fn update(
        &mut self,
        plan: &QrPlan,
        given: &[T],
        basis: Option<&[bool]>,
        equilibration: Equilibration,
    ) -> Inspection {
        gather(plan, given, basis, 1.0, &mut self.values);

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
                *value = convert(value.widen().scaled(scale).scaled(col_scales[col as usize]));
            }
        }
        Inspection { not_finite: given.iter().position(|value| !value.modulus().is_finite()), largest }
    }

    /// The largest norm of a row over the smallest that is not zero.
    pub fn spread_of_rows(&self, plan: &QrPlan) -> f64 {
        let norms = || self.norms[..plan.given_rows()].iter().copied().filter(|&norm| norm > 0.0);
        norms().fold(0.0, f64::max) / norms().fold(f64::INFINITY, f64::min)
    }

    pub fn bytes(&self) -> u64 {
        (size_of_val(&self.values[..]) + 2 * size_of_val(&self.scales[..])) as u64
    }
}
