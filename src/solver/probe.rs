//! Trying factors on a seeded random right-hand side.
//!
//! The caller's b may lie in the range of a singular matrix, or miss the unknowns that a perturbed pivot spoils. A
//! random one does neither. If it is solved with a small backward error and x is huge, x is nearly a null vector.

use super::accuracy::Accuracy;
use super::engine::Engine;
use crate::Result;
use crate::cpu::{Measures, Operation, Pass};
use crate::matrix::{Element, Number};
use crate::order::Scaling;

/// What a probe showed, of the equilibrated matrix.
#[derive(Debug, Clone, Copy)]
pub struct Probed {
    pub backward_error: f64,
    /// ‖x‖ / ‖b‖, a lower bound on the norm of the inverse if the error is small.
    pub growth: f64,
    /// Where x is largest.
    pub unknown: usize,
}

/// The relative size of a pivot that should be zero: the rounding errors of up to n eliminations.
pub fn noise<T: Element>(size: usize) -> f64 {
    (16.0 * size as f64 * T::EPSILON).min(T::EPSILON.sqrt())
}

impl Probed {
    /// Whether x grew as it does through a pivot of noise, allowing for a b with little in that direction.
    pub fn near_singular<T: Element>(&self, size: usize) -> bool {
        self.growth.is_nan() || self.growth * noise::<T>(size) >= 1.0 / 16.0
    }
}

/// The vectors of a probe, kept so that later ones allocate nothing.
#[derive(Default)]
pub struct Probe<T> {
    scaling: Scaling,
    b: Vec<T>,
    x: Vec<T>,
    /// b before it is scaled.
    random: Vec<T>,
}

impl<T: Element> Probe<T> {
    /// Draws the right-hand side for left-looking factors, unless that is done.
    pub fn prepare(&mut self, size: usize) {
        self.random.extend((self.random.len()..size).map(|k| T::from_complex(random(k as u64).into())));
    }

    /// Solves as accurately as the factors allow or, without `refine`, only once. Left-looking factors are never
    /// perturbed, so their solve is not checked and its backward error is NaN.
    pub fn run(&mut self, engine: &mut Engine<T>, refine: bool) -> Result<Probed> {
        let size = engine.matrix.rows();
        if let Some(circuit) = engine.circuit() {
            self.prepare(size);
            let (growth, unknown) = circuit.amplify(&self.random);
            return Ok(Probed { backward_error: f64::NAN, growth, unknown });
        }
        engine.read_scaling(&mut self.scaling)?;
        self.b.clear();
        self.b.extend((0..).zip(&self.scaling.rows).map(|(k, scale)| T::from_complex((random(k) / scale).into())));
        self.x.resize(self.b.len(), T::default());
        let mut measures = [Measures::default()];
        if refine {
            let (b, mut x) = ((&self.b).into(), (&mut self.x).into());
            Accuracy::standard::<T>().solve(engine, Operation::Plain, b, &mut x, &mut measures)?;
        } else {
            measures[0] = engine.solve_once((Operation::Plain, Pass::First), &self.b, &mut self.x)?;
        }
        let sizes = self.x.iter().zip(&self.scaling.cols).map(|(x, scale)| x.widen().modulus() / scale).enumerate();
        let (unknown, growth) = sizes.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or_default();
        Ok(Probed { backward_error: measures[0].componentwise, growth, unknown })
    }
}

/// The k-th of a fixed sequence of numbers of either sign and of size ½ to 1, by the SplitMix64 mixer.
fn random(k: u64) -> f64 {
    let mut z = (k + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    let centred = (z >> 11) as f64 / (1_u64 << 53) as f64 - 0.5;
    centred + 0.5_f64.copysign(centred)
}
