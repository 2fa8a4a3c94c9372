//! One right-hand side through a small panel, in one call.

use super::triangular_solve::Panel;
use crate::cpu::kernels::{GROUP, Simd, subtract_columns, subtract_dots, vectorized};
use crate::numeric::Element;
use crate::symbolic::TILE;

/// x₁ = L₁₁ \ x₁, and x₂ −= L₂₁ x₁.
#[inline(never)]
pub fn forward<T: Element>(panel: &Panel<'_, T>, x1: &mut [T], x2: &mut [T]) {
    vectorized!(|simd| forward_with(simd, panel, x1, x2))
}

/// x₁ = R₁₁ᴴ \ (x₁ − R₂₁ᴴ x₂).
#[inline(never)]
pub fn backward<T: Element>(panel: &Panel<'_, T>, x1: &mut [T], x2: &[T]) {
    vectorized!(|simd| backward_with(simd, panel, x1, x2))
}

#[inline(always)]
fn forward_with<S: Simd, T: Element>(simd: S, panel: &Panel<'_, T>, x1: &mut [T], x2: &mut [T]) {
    let (Panel { left, right, signs, inverted }, pivots) = (*panel, x1.len());
    let (step, mut start) = (if inverted { TILE } else { GROUP }, 0);
    while start < pivots {
        let (own, later) = x1[start..].split_at_mut(step.min(pivots - start));
        let (count, end) = (own.len(), start + own.len());
        if inverted {
            let (b, tile) = (take_negated(own), right.stored.submatrix(start, start, count, count));
            subtract_dots(simd, own, tile, !right.conjugated, &b[..count]);
            apply_signs(own, signs.get(start..).unwrap_or_default());
        } else {
            let triangle = left.submatrix(start, start, count, count);
            for j in 0..count.min(GROUP) {
                let mut rest = own[j];
                for k in 0..j {
                    rest -= triangle[(j, k)] * own[k];
                }
                own[j] = rest.scaled(triangle[(j, j)].real_part().recip());
            }
        }
        subtract_columns(simd, later, left.submatrix(end, start, pivots - end, count), own);
        start = end;
    }
    subtract_columns(simd, x2, left.split_at_row(pivots).1, x1);
}

#[inline(always)]
fn backward_with<S: Simd, T: Element>(simd: S, panel: &Panel<'_, T>, x1: &mut [T], x2: &[T]) {
    let (Panel { left, right, signs, inverted }, pivots) = (*panel, x1.len());
    // Until it is solved, each row is kept multiplied by its sign.
    apply_signs(x1, signs);
    subtract_dots(simd, x1, right.stored.split_at_row(pivots).1, !right.conjugated, x2);
    let (step, mut end) = (if inverted { TILE } else { GROUP }, pivots);
    while end > 0 {
        let start = (end - 1) & !(step - 1);
        let (own, later) = x1[start..].split_at_mut(end - start);
        let count = own.len();
        subtract_dots(simd, own, right.stored.submatrix(end, start, pivots - end, count), !right.conjugated, later);
        if inverted {
            apply_signs(own, signs.get(start..).unwrap_or_default());
            let b = take_negated(own);
            subtract_columns(simd, own, left.submatrix(start, start, count, count), &b[..count]);
        } else {
            let triangle = left.submatrix(start, start, count, count);
            for j in (0..count.min(GROUP)).rev() {
                let mut rest = own[j];
                for k in (j + 1..count.min(GROUP)).rev() {
                    rest -= triangle[(k, j)].conjugate() * own[k];
                }
                own[j] = rest.scaled(triangle[(j, j)].real_part().recip());
            }
        }
        end = start;
    }
}

/// Sets the rows of one tile to zero, and returns their negatives.
#[inline(always)]
fn take_negated<T: Element>(x: &mut [T]) -> [T; TILE] {
    let mut negated = [T::default(); TILE];
    for (negated, x) in negated.iter_mut().zip(x) {
        *negated = -std::mem::take(x);
    }
    negated
}

/// Negates the rows of the negative pivots.
#[inline(always)]
fn apply_signs<T: Element>(x: &mut [T], pivots: &[T]) {
    for (x, pivot) in x.iter_mut().zip(pivots) {
        *x = if pivot.real_part() < 0.0 { -*x } else { *x };
    }
}
