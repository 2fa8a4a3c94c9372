//! The null spaces of B and of Bᴴ, once the null pivots are known.
//!
//! If the columns of E pick the null pivots, the columns of N = R⁻ᵀ E span the null space of B, and those of N = L⁻ᴴ E
//! span that of Bᴴ. N may be as large as a dense matrix, so it is only ever applied, by substitution.

use super::Delayed;
use super::solve::{Side, conjugate_if};
use crate::Result;
use crate::matrix::filled;
use crate::numeric::{Element, Number, convert, norm};
use crate::progress::Monitor;

impl<T: Element> Delayed<T> {
    /// The number of null pivots.
    pub fn nullity(&self) -> usize {
        self.null.len()
    }

    /// The place of each null pivot in a vector for this side.
    pub fn null_places(&self, side: Side) -> impl Iterator<Item = usize> {
        self.null.iter().map(move |places| places[usize::from(side == Side::Right)] as usize)
    }

    /// x = N y.
    pub fn expand(&mut self, side: Side, y: &[T], x: &mut [T]) {
        x.fill(T::default());
        self.null_places(side).zip(y).for_each(|(place, &y)| x[place] = y);
        conjugate_if(side == Side::Left, x);
        self.backward(side, x);
        conjugate_if(side == Side::Left, x);
    }

    /// Nᴴ x. It overwrites x.
    pub fn restrict(&mut self, side: Side, x: &mut [T]) -> Vec<T> {
        conjugate_if(side == Side::Right, x);
        self.forward(side, x);
        conjugate_if(side == Side::Right, x);
        self.null_places(side).map(|place| x[place]).collect()
    }

    /// Makes z orthogonal to the columns of W N, for the diagonal matrix W of these weights, which are at most 1.
    ///
    /// It takes up to `most_steps` steps of conjugate gradients on the normal equations, each of which shortens z. It
    /// gives the largest cosine that is left between z and a column.
    pub fn project(
        &mut self,
        side: Side,
        weights: &[f64],
        z: &mut [T],
        most_steps: usize,
        monitor: &Monitor,
    ) -> Result<f64> {
        let (norms, unit) = (self.inverse_norms(side, weights)?, norm(z));
        if !unit.is_normal() {
            return Ok(0.0);
        }
        let norms: Vec<f64> = self.null_places(side).map(|place| norms[place]).collect();
        let scaled = |x: T, factor: f64| convert::<_, T>(x.widen().scaled(factor));
        let (mut work, mut direction) = (filled(T::default(), z.len())?, filled(T::default(), norms.len())?);
        let mut square_before = f64::INFINITY;
        for step in 0.. {
            monitor.poll()?;
            work.iter_mut().zip(&*z).zip(weights).for_each(|((work, &z), weight)| *work = scaled(z, weight / unit));
            let mut gradient = self.restrict(side, &mut work);
            gradient.iter_mut().zip(&norms).for_each(|(gradient, norm)| *gradient = scaled(*gradient, norm.recip()));
            let cosine = gradient.iter().map(|gradient| gradient.modulus()).fold(0.0, f64::max);
            if cosine <= 8.0 * T::EPSILON || step == most_steps {
                return Ok(cosine);
            }
            let square = norm(&gradient).powi(2);
            for ((direction, gradient), norm) in direction.iter_mut().zip(gradient).zip(&norms) {
                *direction = scaled(gradient, norm.recip()) + scaled(*direction, square / square_before);
            }
            square_before = square;
            self.expand(side, &direction, &mut work);
            work.iter_mut().zip(weights).for_each(|(work, &weight)| *work = scaled(*work, weight));
            subtract_projection(z, &work);
        }
        unreachable!("the last step returns")
    }
}

/// Makes z orthogonal to v.
pub fn subtract_projection<T: Element>(z: &mut [T], v: &[T]) {
    let length = norm(v);
    let unit = |v: &T| v.to_complex() / length;
    let along: num_complex::Complex64 = v.iter().zip(&*z).map(|(v, z)| unit(v).conj() * z.to_complex()).sum();
    if along.is_finite() {
        z.iter_mut().zip(v).for_each(|(z, v)| *z = T::from_complex(z.to_complex() - along * unit(v)));
    }
}
