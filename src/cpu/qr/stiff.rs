//! Householder QR of one front, for rows whose weights differ by more than half the digits.
//!
//! Row pivoting keeps the rounding errors of heavy rows out of light ones. But a heavy row that depends on others
//! cancels to nothing but its rounding errors, and these would then pose as an equation that outweighs the light rows.
//! So each entry has a *level*, which is about the square of the terms that it was made from, and an entry that is only
//! their rounding is set to zero before it can become a pivot.

use super::front::{exchange, largest, reflect, reflector};
use crate::matrix::Index;
use crate::numeric::{Accuracy, Element, convert};
use crate::progress::Monitor;

/// A pivot is doubtful up to this many times what would be cleared beside it. Rounding errors gather along the
/// elimination, so in a large matrix they can exceed what is cleared. An estimate.
const DOUBTFUL: f64 = 100.0;

/// An entry is cleared if it is under this share of its terms. That is a change which the check accepts.
pub fn cleared_share<T: Element>() -> f64 {
    Accuracy::of::<T>().tolerance / 2.0
}

/// As [`super::front::factorize`] with row pivoting. `levels` has an element for each of the front's.
///
/// It returns the first column whose pivot is no larger than the rounding errors of some row could be.
pub fn factorize<T: Element>(
    (front, levels): (&mut [T], &mut [f64]),
    rows: usize,
    stairs: &[Index],
    (taus, swaps): (&mut [f64], &mut [Index]),
    monitor: &Monitor,
) -> Option<usize> {
    let square = |value: T| value.modulus().powi(2);
    let noise = cleared_share::<T>().powi(2);
    let mut doubtful = None;
    for j in 0..rows.min(stairs.len()) {
        let (front, levels) = (&mut front[j * rows..], &mut levels[j * rows..]);
        let span = j..(stairs[j] as usize).max(j + 1);
        if monitor.advance(4 * span.len() * (stairs.len() - j)).is_err() {
            break;
        }
        // Beside a pivot of its own row's weight, an entry does no harm, and clearing it would only add to the errors.
        // If nothing else is left, the pivot has to be one of them.
        let is_noise = |value: T, level: f64| square(value) < noise * level;
        let pivot =
            span.clone().filter(|&i| !is_noise(front[i], levels[i])).map(|i| square(front[i])).fold(0.0, f64::max);
        for i in span.clone().filter(|_| pivot > 0.0) {
            if is_noise(front[i], levels[i]) && pivot < T::EPSILON * levels[i] {
                front[i] = T::default();
            }
        }
        if span.clone().any(|i| pivot < DOUBTFUL * DOUBTFUL * noise * levels[i]) {
            doubtful = doubtful.or(Some(j));
        }
        let best = j + largest(&front[span.clone()]);
        exchange(front, rows, j, best);
        exchange(levels, rows, j, best);
        swaps[j] = best as Index;

        let ((column, later), (own_levels, later_levels)) = (front.split_at_mut(rows), levels.split_at_mut(rows));
        let (diagonal, scale, tau) = reflector(&column[span.clone()]);
        (column[j], taus[j]) = (diagonal, tau);
        let (v, own_levels) = (&mut column[j + 1..span.end], &own_levels[j + 1..span.end]);
        v.iter_mut().for_each(|x| *x = convert(x.widen() * scale));
        if tau == 0.0 {
            continue;
        }
        for (x, levels) in later.chunks_exact_mut(rows).zip(later_levels.chunks_exact_mut(rows)) {
            reflect(v, tau, &mut x[j..]);
            // Levels mix as the variances of independent errors would. An error in v adds to them in proportion to
            // the entry of R. That share is capped, or the estimate would grow exponentially where errors do not.
            let (top, levels) = levels[span.clone()].split_first_mut().expect("the span has the diagonal");
            let below: f64 = v.iter().zip(&*levels).map(|(&v, level)| square(v) * level).sum();
            let (all, share) = (*top + below, (x[j].modulus() / diagonal.modulus()).min(1.0).powi(2));
            *top = (1.0 - tau).powi(2) * *top + tau * tau * below;
            for ((level, &v), own) in levels.iter_mut().zip(&*v).zip(own_levels) {
                let part = tau * square(v);
                let mixed = (1.0 - 2.0 * part) * *level + tau * part * all;
                *level = if part > 0.0 { mixed.max(share * own) } else { *level };
            }
        }
    }
    doubtful
}
