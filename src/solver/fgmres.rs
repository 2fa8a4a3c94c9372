//! Flexible GMRES (Saad, 1993), with the factors as its preconditioner.
//!
//! Factors with k perturbed pivots are those of A plus a matrix of rank k, so about k steps undo the perturbations,
//! however badly refinement fares. The solves run where the factors are; the few Krylov vectors stay on the host.

use num_complex::Complex64;

use super::engine::Engine;
use crate::Result;
use crate::backend::Pass;
use crate::cpu::System;
use crate::matrix::filled;
use crate::numeric::{Element, Maxima, Number, Operation};

/// The most steps of a cycle. Factors that need more are worth replacing.
const MOST_STEPS: usize = 20;

/// The most cycles. Each starts from the true residual, as a step of refinement does.
const MOST_CYCLES: usize = 5;

/// The most cycles of sharpening. Each gains about ε, so these span the range of the element type.
const MOST_SHARPENINGS: usize = 30;

pub struct Fgmres<'a, T> {
    engine: &'a mut Engine<T>,
    operation: Operation,
    values: Vec<T>,
    /// Residuals are minimized in the rows' equilibrated scale.
    weights: Vec<f64>,
}

impl<'a, T: Element> Fgmres<'a, T> {
    pub fn new(engine: &'a mut Engine<T>, operation: Operation) -> Result<Self> {
        let (values, scaling) = (engine.values()?, engine.scaling()?);
        let weights = if operation == Operation::Plain { scaling.rows } else { scaling.cols };
        Ok(Self { engine, operation, values, weights })
    }

    /// Improves x until its backward error reaches `target` or stops falling, and returns the measures of the best.
    pub fn improve(&mut self, b: &[T], x: &mut [T], target: f64) -> Result<Maxima> {
        let error = |measures: &Maxima| measures.componentwise;
        let (matrix, context) = (self.engine.matrix.clone(), self.engine.context.clone());
        let system = System::new(matrix.host(), &self.values, self.operation, Some(&self.weights))?;
        let mut residual = filled(T::default(), b.len())?;
        let mut best = context.on_threads(|| system.measure(b, x, &mut residual));
        let mut trial = x.to_vec();
        if error(&best).is_nan() || best.scaled_residual >= best.scaled_right_side {
            trial.fill(T::default());
            residual.copy_from_slice(b);
        }
        let mut stalls = 0;
        for _ in 0..MOST_CYCLES {
            let correction = cycle(self.engine, self.operation, (system, &self.weights), &residual, 0.0)?;
            trial.iter_mut().zip(correction).for_each(|(x, correction)| *x = sum(*x, correction));
            let measures = context.on_threads(|| system.measure(b, &trial, &mut residual));
            stalls += usize::from(error(&measures) > error(&best) / 2.0);
            if error(&measures) < error(&best) || error(&best).is_nan() {
                best = measures;
                x.copy_from_slice(&trial);
            }
            if error(&best) <= target || stalls == 2 || error(&measures).is_nan() {
                break;
            }
        }
        Ok(best)
    }

    /// Brings the strict error of a nearly right x to `limit` and gives its measures, or else leaves x as it is.
    ///
    /// Refinement cannot: the rounding in the residuals of large rows spoils far smaller unknowns afresh in each step.
    /// So only rows whose error is above `target` are corrected for. An unknown that should be zero then shrinks for
    /// ever, which shows in a correction as large as what it leaves.
    pub fn sharpen(&mut self, b: &[T], x: &mut [T], target: f64, limit: f64) -> Result<Option<Maxima>> {
        let (matrix, context) = (self.engine.matrix.clone(), self.engine.context.clone());
        let system = System::new(matrix.host(), &self.values, self.operation, Some(&self.weights))?;
        let measure = |x: &[T], residual: &mut [T]| context.on_threads(|| system.measure(b, x, residual));
        let (mut trial, mut cleaned, mut residual) = (x.to_vec(), x.to_vec(), filled(T::default(), b.len())?);
        let unit = measure(x, &mut residual).scaled_right_side;
        let (mut before, mut stalls) = (f64::INFINITY, 0);
        for _ in 0..MOST_SHARPENINGS {
            system.clear_solved_rows(b, &trial, &mut residual, target / 4.0);
            let left = residual.iter().zip(&self.weights).map(|(r, weight)| r.modulus() * weight).fold(0.0, f64::max);
            stalls += usize::from(left >= before * T::EPSILON.powf(0.25));
            if stalls == 2 {
                break;
            }
            before = left;
            let correction = cycle(self.engine, self.operation, (system, &self.weights), &residual, unit)?;
            for ((x, cleaned), correction) in trial.iter_mut().zip(&mut cleaned).zip(correction) {
                *x = sum(*x, correction);
                *cleaned = if x.modulus() > 2.0 * correction.modulus() { *x } else { T::default() };
            }
            for candidate in [&cleaned, &trial] {
                let measures = measure(candidate, &mut residual);
                if measures.strict <= limit {
                    x.copy_from_slice(candidate);
                    return Ok(Some(measures));
                }
            }
        }
        Ok(None)
    }
}

fn sum<T: Element>(x: T, correction: T::Wide) -> T {
    T::from_complex((x.widen() + correction).to_complex())
}

/// The correction that leaves the least weighted residual within a Krylov space.
///
/// The solves are for vectors as long as the weighted residual or `unit`, whichever is more, which keeps them in range.
fn cycle<T: Element>(
    engine: &mut Engine<T>,
    operation: Operation,
    (system, weights): (System<'_, T>, &[f64]),
    residual: &[T],
    unit: f64,
) -> Result<Vec<T::Wide>> {
    let mut next: Vec<T::Wide> = residual.iter().zip(weights).map(|(r, &weight)| r.widen().scaled(weight)).collect();
    let start = norm(&next);
    let unit = start.max(unit);
    let (mut basis, mut corrections, mut length) = (Vec::<Vec<T::Wide>>::new(), Vec::new(), start);
    let mut problem = LeastSquares::new();
    while basis.len() < MOST_STEPS && length.is_normal() && problem.residual() > T::EPSILON.powf(0.75) {
        next.iter_mut().for_each(|v| *v = v.scaled(1.0 / length));
        let unweighted = next.iter().zip(weights).map(|(v, weight)| T::from_complex(v.to_complex() * (unit / weight)));
        let mut z = filled(T::default(), residual.len())?;
        engine.solve_once((operation, Pass::Unchecked), &unweighted.collect::<Vec<_>>(), &mut z)?;
        let product = |row| system.row(row).fold(T::Wide::default(), |sum, (col, a)| sum + a.widen() * z[col].widen());
        let product = weights.iter().enumerate().map(|(row, weight)| product(row).scaled(weight / unit)).collect();
        basis.push(std::mem::replace(&mut next, product));
        corrections.push(z);

        let mut column = Vec::new();
        for v in &basis {
            let along = v.iter().zip(&next).fold(T::Wide::default(), |sum, (v, &w)| sum + v.conjugate() * w);
            next.iter_mut().zip(v).for_each(|(w, &v)| *w -= along * v);
            column.push(along.to_complex());
        }
        length = norm(&next);
        problem.push(column, length);
    }
    let mut total = filled(T::Wide::default(), residual.len())?;
    for (z, weight) in corrections.iter().zip(problem.solve()) {
        let weight = T::Wide::from_complex(weight * (start / unit));
        total.iter_mut().zip(z).for_each(|(total, &z)| *total += z.widen() * weight);
    }
    Ok(total)
}

fn norm<T: Element>(v: &[T]) -> f64 {
    let largest = v.iter().map(|v| v.modulus()).fold(f64::MIN_POSITIVE, f64::max);
    largest * v.iter().map(|v| (v.modulus() / largest).powi(2)).sum::<f64>().sqrt()
}

/// min ‖e₁ − H y‖ for a growing Hessenberg matrix H, kept triangular by Givens rotations.
pub struct LeastSquares {
    /// Column by column.
    triangle: Vec<Vec<Complex64>>,
    rotations: Vec<(Complex64, f64)>,
    right_side: Vec<Complex64>,
}

impl LeastSquares {
    pub fn new() -> Self {
        Self { triangle: Vec::new(), rotations: Vec::new(), right_side: vec![Complex64::ONE] }
    }

    pub fn residual(&self) -> f64 {
        self.right_side[self.triangle.len()].norm()
    }

    /// Adds a column, given down to its diagonal and with the real entry below that.
    pub fn push(&mut self, mut column: Vec<Complex64>, below: f64) {
        let rotate = |(c, s): (Complex64, f64), a: Complex64, b: Complex64| (c.conj() * a + s * b, c * b - s * a);
        for (k, &rotation) in self.rotations.iter().enumerate() {
            (column[k], column[k + 1]) = rotate(rotation, column[k], column[k + 1]);
        }
        let last = self.triangle.len();
        let length = column[last].norm().hypot(below);
        let rotation = (column[last] / length, below / length);
        let (kept, left) = rotate(rotation, self.right_side[last], Complex64::ZERO);
        (column[last], self.right_side[last]) = (length.into(), kept);
        self.right_side.push(left);
        self.rotations.push(rotation);
        self.triangle.push(column);
    }

    pub fn solve(mut self) -> Vec<Complex64> {
        for (k, column) in self.triangle.iter().enumerate().rev() {
            let y = self.right_side[k] / column[k];
            self.right_side.iter_mut().zip(&column[..k]).for_each(|(g, r)| *g -= r * y);
            self.right_side[k] = y;
        }
        self.right_side
    }
}
