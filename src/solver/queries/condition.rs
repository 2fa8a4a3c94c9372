//! The 1-norm condition estimate of Hager (1984) and Higham (1988), for the equilibrated matrix.

use num_complex::Complex64;

use crate::Result;
use crate::matrix::filled;
use crate::numeric::{Element, Kind, Operation, random};
use crate::solver::Core;
use crate::solver::factors::Factors;
use crate::solver::recovery::{Effort, Step};

/// The estimate nearly always settles in two rounds.
const MOST_ROUNDS: usize = 5;

impl<T: Element> Core<T> {
    pub(in crate::solver) fn reciprocal_condition(&mut self) -> Result<f64> {
        self.factorize_in_full_precision()?;
        // Factors that have solved for the caller's b may yet be unstable for others.
        if self.kind() != Some(Kind::Qr) && self.evidence.findings.nullity == 0 && self.policy.size > 0 {
            self.attempt.answer = None;
            self.recover(Step::Probe, None)?;
        }
        self.estimate_condition()
    }

    /// The reciprocal condition number, from the factors as they are.
    pub(super) fn estimate_condition(&mut self) -> Result<f64> {
        if let Some(own) = self.backends.active().reciprocal_condition()? {
            return Ok(own);
        }
        let least_steps = self.probe()?.refinement_steps;
        reciprocal_condition(&mut self.backends.factors(&self.values), least_steps)
    }
}

/// An estimate of 1 / (‖B‖₁ ‖B⁻¹‖₁) for the equilibrated matrix B. It may be too large, but seldom by more than 3 times.
fn reciprocal_condition<T: Element>(factors: &mut Factors<'_, T>, least_steps: u32) -> Result<f64> {
    let (pattern, values, scaling) = (factors.values.pattern(), factors.values.on_host()?, factors.fresh_scaling()?);
    let n = pattern.rows;
    if n == 0 {
        return Ok(1.0);
    }
    let mut column_sums = filled(0.0, n)?;
    for row in 0..n {
        for (&col, value) in pattern.row(row).iter().zip(&values[pattern.slots(row)]) {
            column_sums[col as usize] += value.modulus() * scaling.rows[row] * scaling.cols[col as usize];
        }
    }
    factors.values.blocks.iter().try_for_each(|blocks| blocks.add_up(&mut column_sums))?;

    // The solves are refined, since those of perturbed factors alone would hide how large the inverse is.
    let mut solve = |operation, v: &[Complex64]| -> Result<Vec<Complex64>> {
        let (inward, outward) =
            if operation == Operation::Plain { (&scaling.rows, &scaling.cols) } else { (&scaling.cols, &scaling.rows) };
        let b: Vec<T> = v.iter().zip(inward).map(|(v, scale)| T::from_complex(v / scale)).collect();
        let mut x = filled(T::default(), n)?;
        let (measures, ..) = factors.solve_accurately(operation, (least_steps, Effort::Iterated), &b, &mut x)?;
        // An x that failed solves for b − r, which may be far longer than b.
        let unstable = measures.error > T::EPSILON.sqrt() && measures.relative_residual.is_finite();
        let length = if unstable { 1.0 + measures.relative_residual } else { 1.0 };
        Ok(x.iter().zip(outward).map(|(x, scale)| x.to_complex() / scale / length).collect())
    };
    let norm = |v: &[Complex64]| {
        Some(v.iter().map(|v| v.norm()).sum::<f64>()).filter(|sum| !sum.is_nan()).unwrap_or(f64::INFINITY)
    };

    // Climb ‖B⁻¹ v‖₁ along its gradient, over the corners of the unit ball.
    // The customary start, all ones, is blind to two unknowns that nearly repeat each other.
    let mut v: Vec<Complex64> = (0..n as u64).map(|k| random(k).into()).collect();
    let (length, mut inverse) = (norm(&v), 0.0);
    v.iter_mut().for_each(|v| *v /= length);
    for _ in 0..MOST_ROUNDS {
        let mut y = solve(Operation::Plain, &v)?;
        if norm(&y) <= inverse {
            break;
        }
        inverse = norm(&y);
        y.iter_mut().for_each(|y| *y = if y.norm().is_normal() { *y / y.norm() } else { Complex64::ONE });
        let gradient = solve(Operation::Adjoint, &y)?;
        let steepest = (0..n).max_by(|&a, &b| gradient[a].norm().total_cmp(&gradient[b].norm())).unwrap_or(0);
        if v[steepest] == Complex64::ONE {
            break;
        }
        v.fill(Complex64::ZERO);
        v[steepest] = Complex64::ONE;
    }
    // An alternating ramp catches the matrices on which that climb stops early.
    let ramp: Vec<_> = (0..n).map(|k| Complex64::from((1.0 + k as f64 / n as f64) * [1.0, -1.0][k % 2])).collect();
    let inverse = inverse.max(norm(&solve(Operation::Plain, &ramp)?) / norm(&ramp));
    Ok((column_sums.into_iter().fold(0.0, f64::max) * inverse).recip().min(1.0))
}
