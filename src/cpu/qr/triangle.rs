//! R as a sparse matrix.

use std::sync::Arc;

use super::factors::Factors;
use crate::Result;
use crate::backend::qr::power_below;
use crate::matrix::{Triplets, filled};
use crate::numeric::{Element, Number, convert};
use crate::progress::Monitor;
use crate::symbolic::qr::QrPlan;

/// Factorizes the caller's values, slot by slot, and gives R in the plan's order and the caller's units.
pub fn triangle<T: Element>(plan: &Arc<QrPlan>, slots: &[T], monitor: &Monitor) -> Result<Triplets<T>> {
    let entries =
        || plan.matrix.indices.iter().zip(&plan.slots).map(|(&col, &slot)| (col as usize, slots[slot as usize]));
    // Scaled columns keep the squares in the reflectors' norms within range.
    let mut scales = filled(0.0_f64, plan.cols())?;
    entries().for_each(|(col, value)| scales[col] = scales[col].max(value.modulus()));
    scales.iter_mut().for_each(|scale| *scale = power_below(*scale));
    let oriented = |value: T| if plan.form.adjoint { value.conjugate() } else { value };
    let values: Vec<T> = entries().map(|(col, value)| convert(oriented(value).widen().scaled(scales[col]))).collect();
    let mut factors = Factors::new(plan, monitor)?;
    factors.factorize(&values)?;

    let mut triangle = Triplets::new(plan.cols(), plan.cols());
    triangle.reserve(plan.factor_entries as usize)?;
    for front in &plan.fronts {
        let (columns, own) = (&plan.columns[front.col_list()], &factors.arena[front.elements()]);
        for (j, (&col, column)) in columns.iter().zip(own.chunks_exact(front.rows.max(1) as usize)).enumerate() {
            let above = columns.iter().zip(column).take((front.pivots as usize).min(j + 1));
            for (&row, value) in above.filter(|(_, value)| **value != T::default()) {
                triangle.push(row as usize, col as usize, convert(value.widen().scaled(scales[col as usize].recip())));
            }
        }
    }
    Ok(triangle)
}
