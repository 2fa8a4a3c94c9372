//! Finding the pivots of Hermitian factors on a GPU that are only rounding errors.
//!
//! The factors are L S Lᴴ, where S holds the signs. Column k of L⁻ᴴ is a vector v with vᴴ A v = S[k], but for the
//! rounding of the factorization. The pivot is *null* if rounding the entries of A could make that product zero, as on
//! the [CPU](crate::cpu). Here L is bounded only loosely, so the product is taken with A itself and not from the factors.

use crate::Result;
use crate::backend::{MOST_SUBSTITUTED, PivotProduct};
use crate::cpu::System;
use crate::cuda::least_raise;
use crate::matrix::{Index, filled};
use crate::numeric::{Element, Number, Operation, random};
use crate::solver::factors::Factors;

/// The random vectors that estimate a norm. With eight, one estimate of a square in a thousand is ten times too small.
const DRAWS: usize = MOST_SUBSTITUTED;

/// The mean square of [`random`].
const MEAN_SQUARE: f64 = 7.0 / 12.0;

/// The multiple of ε |v|ᵀ |A| |v| up to which vᴴ A v is zero.
const NOISE: f64 = 2.0;

/// A pivot is checked if it is within this many times the estimate of its noise. That allows for the estimate's error,
/// and for multipliers of 100.
const MARGIN: f64 = 1e3;

/// The CPU finds more null pivots than this sooner than they can be checked one by one. It is an estimate.
const MOST_SUSPECTS: usize = 256;

/// The counts of `product` with the null pivots as zeros, or `None` if the sign of some pivot stays in doubt.
pub fn count_signs<T: Element>(
    factors: &mut Factors<'_, T>,
    mut product: PivotProduct,
) -> Result<Option<PivotProduct>> {
    let (values, scales) = (factors.values, &factors.scaling()?.rows);
    let Some(solve) = factors.backend.substitution() else { return Ok(None) };
    let pivots = solve.pivots()?;
    let a = System::new(values.assembled(), values.on_host()?, Operation::Plain, None)?;
    let y = solve.forward(&random_columns(a, scales)?)?;
    let sensitivity = |k| y[k..].iter().step_by(pivots.len()).map(|y: &T| y.modulus().powi(2)).sum::<f64>();
    let is_safe = |k| MARGIN * NOISE * T::EPSILON * sensitivity(k) < DRAWS as f64 * MEAN_SQUARE;
    // Large pivots are looked at too, since a spare unknown has a delayed pivot in other units.
    let suspects: Vec<Index> = (0..pivots.len() as Index).filter(|&k| !is_safe(k as usize)).collect();
    if suspects.len() > MOST_SUSPECTS {
        return Ok(None);
    }
    for group in suspects.chunks(MOST_SUBSTITUTED) {
        for (&k, v) in group.iter().zip(solve.backward(group)?.chunks(scales.len())) {
            let (negative, (form, bound)) = (pivots[k as usize].real_part() < 0.0, quadratic_form(a, v));
            // A pivot that was raised for a delay is not A's, so it is not null even if vᴴ A v is zero.
            let small = pivots[k as usize].modulus() <= least_raise(T::PRECISION).powi(2) / 2.0;
            let vanishes = form.abs() <= NOISE * T::EPSILON * bound;
            // The product leaves out the spare rows, whose share in a small pivot is small.
            let factor: f64 = if small { 2.0 } else { 8.0 };
            if small && vanishes && bound.is_finite() {
                (product.zero, product.negative) = (product.zero + 1, product.negative - u32::from(negative));
            } else if vanishes || !(factor.recip()..=factor).contains(&if negative { -form } else { form }) {
                return Ok(None);
            }
        }
    }
    Ok(Some(product))
}

/// Random columns whose entries, once scaled, are as large as the square roots of the scaled matrix's row sums.
fn random_columns<T: Element>(a: System<'_, T>, scales: &[f64]) -> Result<Vec<T>> {
    let mut columns = filled(T::default(), DRAWS * scales.len())?;
    for (row, scale) in scales.iter().enumerate() {
        let sum: f64 = a.row(row).map(|(col, value)| value.modulus() * scale * scales[col]).sum();
        for at in (row..columns.len()).step_by(scales.len()) {
            columns[at] = T::from_complex((random(at as u64) * sum.sqrt() / scale).into());
        }
    }
    Ok(columns)
}

/// vᴴ A v and |v|ᵀ |A| |v|.
fn quadratic_form<T: Element>(a: System<'_, T>, v: &[T]) -> (f64, f64) {
    let (mut form, mut bound) = (0.0, 0.0);
    for (row, left) in v.iter().enumerate().filter(|(_, left)| **left != T::default()) {
        let (sum, sizes) = a.row_times(row, v);
        form += (left.widen().conjugate() * sum).real_part();
        bound += left.modulus() * sizes;
    }
    (form, bound)
}
