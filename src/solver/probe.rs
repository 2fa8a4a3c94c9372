//! Trying factors on a seeded random right-hand side.
//!
//! The caller's b may lie in the range of a singular matrix, or miss the unknowns that a perturbed pivot spoils. A
//! random one does neither. If it is solved with a small backward error and x is huge, x is nearly a null vector.

use super::accuracy::{Accuracy, Effort};
use super::engine::Engine;
use crate::Result;
use crate::backend::Pass;
use crate::cpu::Circuit;
pub use crate::numeric::random;
use crate::numeric::{Element, Kind, Maxima, Number, Operation};
use crate::order::Scaling;

/// What a probe showed, of the equilibrated matrix.
#[derive(Debug, Clone, Copy)]
pub struct Probed {
    pub backward_error: f64,
    pub effort: Effort,
    /// ‖b − B x‖ / ‖b‖.
    pub residual: f64,
    /// ‖x‖ / ‖b‖, a lower bound on the norm of the inverse if the error is small.
    pub growth: f64,
    /// Where x is largest.
    pub unknown: usize,
    /// The largest ratio between the scales of two rows, or of two columns.
    pub spread: f64,
}

/// The relative size of a pivot that should be zero: the rounding errors of up to n eliminations.
pub fn noise<T: Element>(size: usize) -> f64 {
    (16.0 * size as f64 * T::EPSILON).min(T::EPSILON.sqrt())
}

impl Probed {
    pub fn solved<T: Element>(&self) -> bool {
        self.backward_error <= Accuracy::standard::<T>().tolerance
    }

    /// Whether the unknowns are enough alike that a norm of x may stand for each, after so many steps of refinement.
    ///
    /// Pivoting leaks ε of the largest equilibrated unknown into the others, and ε² after a step. Equilibration is not
    /// unique, and may be as far from the true units on one side as it is from the caller's on the other.
    pub fn comparable<T: Element>(&self, steps: u32) -> bool {
        let leak = if steps == 0 { T::EPSILON } else { T::EPSILON.powi(2) };
        leak * self.spread.powi(2) <= Accuracy::standard::<T>().tolerance
    }

    /// Whether x grew as it does through a pivot of noise, allowing for a b with little in that direction. The
    /// second bound keeps large systems in single precision from counting at a modest condition number.
    pub fn near_singular<T: Element>(&self, size: usize) -> bool {
        self.growth.is_nan() || self.growth >= (16.0 * noise::<T>(size)).recip().max(T::EPSILON.powf(-2.0 / 3.0))
    }

    /// Whether as much of b is left as lies along one direction, which is what a singular matrix leaves. A perturbed
    /// pivot bounds x, so that is then the only sign.
    pub fn leaves_a_direction(&self, size: usize) -> bool {
        self.residual * (size as f64).sqrt() >= 1.0 / 256.0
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
    /// Draws the right-hand side of [`Probe::amplify`], unless that is done.
    pub fn prepare(&mut self, size: usize) {
        self.random.extend((self.random.len()..size).map(|k| T::from_complex(random(k as u64).into())));
    }

    /// Solves once with no check, and so leaves the backward error and the residual unknown.
    pub fn amplify(&mut self, circuit: &mut Circuit<T>) -> Probed {
        self.prepare(circuit.scaling.rows.len());
        let (growth, unknown) = circuit.amplify(&self.random);
        let unmeasured = f64::NAN;
        Probed {
            backward_error: unmeasured,
            effort: Effort::default(),
            residual: unmeasured,
            growth,
            unknown,
            spread: unmeasured,
        }
    }

    /// Solves as accurately as the factors allow or, without `refine`, only once.
    pub fn run(&mut self, engine: &mut Engine<T>, refine: bool) -> Result<Probed> {
        engine.read_scaling(&mut self.scaling)?;
        let probed = self.run_as_scaled(engine, refine)?;
        // Left-looking factors have already been replaced if their scaling was suspect.
        let current = engine.setup.kind == Kind::Cholesky || engine.circuit().is_some();
        if current || !probed.near_singular::<T>(self.b.len()) {
            return Ok(probed);
        }
        // A scaling that the values have drifted from makes a healthy matrix look just the same.
        self.scaling = engine.equilibration()?;
        self.run_as_scaled(engine, refine).map(|again| Probed { spread: again.spread.max(probed.spread), ..again })
    }

    fn run_as_scaled(&mut self, engine: &mut Engine<T>, refine: bool) -> Result<Probed> {
        let octaves = |scales: &[f64]| {
            let (least, most) =
                scales.iter().fold((f64::MAX, 0.0_f64), |(least, most), &s| (least.min(s), most.max(s)));
            [least.log2(), most.log2()]
        };
        let [rows, cols] = [octaves(&self.scaling.rows), octaves(&self.scaling.cols)];
        let spread = (rows[1] - rows[0]).max(cols[1] - cols[0]).exp2();
        // A common factor moves from b to x, so that both are as far as can be from the ends of the range.
        let common = ((rows[0] + rows[1] - cols[0] - cols[1]) / 4.0).round().exp2();
        self.b.clear();
        self.b.extend(
            (0..).zip(&self.scaling.rows).map(|(k, scale)| T::from_complex((random(k) * common / scale).into())),
        );
        self.x.resize(self.b.len(), T::default());
        let (mut measures, mut effort) = ([Maxima::default()], Effort::default());
        if refine {
            let (b, x) = ((&self.b).into(), &mut (&mut self.x).into());
            effort = Accuracy::standard::<T>().solve(engine, Operation::Plain, b, x, &mut measures)?;
        } else {
            measures[0] = engine.solve_once((Operation::Plain, Pass::First), &self.b, &mut self.x)?;
        }
        let sizes = self.x.iter().zip(&self.scaling.cols).map(|(x, scale)| x.widen().modulus() / scale / common);
        let (unknown, growth) = sizes.enumerate().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).unwrap_or_default();
        let (backward_error, residual) = (measures[0].componentwise, measures[0].unexplained());
        Ok(Probed { backward_error, effort, residual, growth, unknown, spread })
    }
}
