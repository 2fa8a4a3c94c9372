//! Finding the pivots that are only rounding errors, and with them the rank.
//!
//! Pivot k equals uᴴ B v, where uᴴ is row k of L⁻¹ and v is column k of R⁻ᵀ. Changing the entries of B by ε moves it by
//! up to ε |u|ᵀ |B| |v|, and a pivot within that bound is *null*. The size of the pivot alone does not tell: u and v may
//! spread over a whole floating body. L and R are bounded, so a null pivot can be changed after the factorization, and
//! that changes B by no more than the pivot's own size.

use super::Delayed;
use super::pivot::largest;
use super::solve::Side;
use crate::Result;
use crate::backend::NullPivots;
use crate::matrix::filled;
use crate::numeric::{Element, norm, random};

/// The random vectors that estimate a norm. With eight, one estimate of a square in a thousand is ten times too small.
const DRAWS: usize = 8;

/// The mean square of [`random`].
const MEAN_SQUARE: f64 = 7.0 / 12.0;

/// The multiple of ε |u|ᵀ |B| |v| up to which a pivot is null.
const NOISE: f64 = 2.0;

/// A raised pivot gets this share of the bound on its noise, which few pivots of honest rounding fall under.
const RAISED_SHARE: f64 = 1.0 / 16.0;

/// The least and the most ε that a pivot is raised to. The most leaves the backward error well within the tolerance.
const RAISED: [f64; 2] = [2.0, 64.0];

/// The square roots of the sums of the moduli in each row of B, and in each column.
pub type Weights<'a> = [&'a [f64]; 2];

impl<T: Element> Delayed<T> {
    /// Finds the null pivots, and raises them or sets them to zero.
    pub fn treat_null_pivots(&mut self, [rows, cols]: Weights<'_>, treatment: NullPivots) -> Result<()> {
        // Changing a larger pivot would change B too much, however sensitive that pivot is.
        let limit = T::EPSILON.cbrt();
        if self.pivots.iter().all(|pivot| pivot.modulus() > limit) {
            return Ok(());
        }
        let left = self.inverse_norms(Side::Left, rows)?;
        let right = if self.kind.sides() == 1 { left.clone() } else { self.inverse_norms(Side::Right, cols)? };
        for factor in &mut self.factors {
            let noise = |k: usize| NOISE * T::EPSILON * left[factor.rows[k] as usize] * right[factor.cols[k] as usize];
            let is_null = |k: usize| factor.diagonal[k].modulus() <= noise(k).min(limit);
            let mut null: Vec<bool> = (0..factor.diagonal.len()).map(is_null).collect();
            // A 2 × 2 pivot is well conditioned, so it is null as a whole or not at all.
            factor.blocks.retain(|&(k, _)| {
                let both = null[k] && null[k + 1];
                null[k..k + 2].fill(both);
                !both
            });
            for k in (0..null.len()).filter(|&k| null[k]) {
                let least = (RAISED_SHARE * noise(k)).max(RAISED[0] * T::EPSILON).min(RAISED[1] * T::EPSILON);
                let pivot = &mut factor.diagonal[k];
                if treatment == NullPivots::Drop {
                    *pivot = T::default();
                } else if pivot.modulus() < least {
                    *pivot = T::from_complex(least.into());
                }
                self.pivots[factor.cols[k] as usize] = *pivot;
                self.null.push([factor.rows[k], factor.cols[k]]);
            }
        }
        Ok(())
    }

    /// An estimate of the 2-norm of each row of L⁻¹ W or R⁻¹ W, for the diagonal matrix W of these weights.
    pub(super) fn inverse_norms(&mut self, side: Side, weights: &[f64]) -> Result<Vec<f64>> {
        let (mut squares, mut x) = (filled(0.0, weights.len())?, filled(T::default(), weights.len())?);
        for draw in 0..DRAWS {
            let seeds = (draw * weights.len()) as u64..;
            x.iter_mut().zip(weights).zip(seeds).for_each(|((x, w), k)| *x = T::from_complex((w * random(k)).into()));
            self.forward(side, &mut x);
            squares.iter_mut().zip(&x).for_each(|(square, x)| *square += x.modulus().powi(2));
        }
        squares.iter_mut().for_each(|square| *square = (*square / (DRAWS as f64 * MEAN_SQUARE)).sqrt());
        Ok(squares)
    }

    /// Looks for a null vector that no pivot shows, by inverse iteration. If there is one, it gives the row and the
    /// column in which the left and the right null vectors are largest. Eliminating those last leaves a null pivot.
    ///
    /// A Markov chain hides its null vector in this way if the last state to be eliminated is a very rare one.
    pub fn find_hidden_null_vector(&mut self, weights: Weights<'_>) -> Result<Option<[usize; 2]>> {
        let mut x = filled(T::default(), self.pivots.len())?;
        x.iter_mut().zip(0..).for_each(|(x, k)| *x = T::from_complex(random(k).into()));
        let (mut places, mut weighted, mut length) = ([0; 2], [0.0; 2], norm(&x));
        for side in [1, 0, 1] {
            x.iter_mut().for_each(|x| *x = x.scaled(length.recip()));
            self.solve(&mut x, side == 0);
            (length, places[side]) = (norm(&x), largest(&x, 0..x.len()).0);
            if !length.is_finite() {
                return Ok(Some([places[side]; 2]));
            }
            let squares = x.iter().zip(weights[side]).map(|(x, weight)| (x.modulus() / length * weight).powi(2));
            weighted[side] = squares.sum::<f64>().sqrt();
        }
        Ok((length.recip() <= NOISE * T::EPSILON * weighted[0] * weighted[1]).then_some(places))
    }
}
