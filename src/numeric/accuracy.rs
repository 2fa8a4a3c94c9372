//! The one rule for refining an answer, and the one for accepting it.
//!
//! Solves, enqueued solves, batches, least squares and Schur complements all use them. `kernels/common/refinement.cuh`
//! has the rule for refining once more, for decisions that are taken on a GPU.

use super::{Element, Measures};
use crate::{Error, Result};

/// Refinement that halves the error at every step, and has not arrived after this many, is not going to.
pub const MOST_REFINEMENT_STEPS: u32 = 30;

/// The most refinement steps in the test solve of single-precision factors. Factors that need more gain under a factor
/// of 40 in each step, and so would make every solve take about ten.
pub const TEST_SOLVE_STEPS: u32 = 4;

/// An error within this many ε is the rounding of x itself, which nothing can reduce.
const ROUNDINGS: f64 = 4.0;

/// The limits on the backward error.
#[derive(Debug, Clone, Copy)]
pub struct Accuracy {
    /// The largest error that is accepted.
    pub tolerance: f64,
    /// The error at which refinement stops. It is at most the tolerance.
    pub target: f64,
    /// The ε of the element type.
    pub epsilon: f64,
    /// Whether answers are measured at all.
    pub checked: bool,
}

impl Accuracy {
    /// The default limits for an element type.
    pub fn of<T: Element>() -> Self {
        Self::standard(T::EPSILON)
    }

    /// The default limits for the element types that have this ε.
    pub fn standard(epsilon: f64) -> Self {
        let (tolerance, target) = if epsilon == f64::EPSILON { (1e-12, 1e-13) } else { (1e-4, 1e-5) };
        Self { tolerance, target, epsilon, checked: true }
    }

    /// An error, raised to the least that rounding lets an answer reach.
    pub fn attainable(&self, error: f64) -> f64 {
        error.max(ROUNDINGS * self.epsilon)
    }

    /// A [relative residual](Measures::relative_residual) above this suggests a singular matrix or poor factors.
    pub fn large_residual(&self) -> f64 {
        self.epsilon.sqrt()
    }

    /// Whether an answer leaves a residual that is large beside b, and is far enough from rounding for a step to help.
    pub fn residual_can_shrink(&self, measures: &Measures) -> bool {
        measures.unscaled_residual > 1e3 * self.target && measures.error > 8.0 * ROUNDINGS * self.epsilon
    }

    /// Whether an answer could pass only by the relaxed measure.
    pub fn needs_relaxed_measure(&self, measures: &Measures) -> bool {
        measures.strict > self.attainable(self.tolerance)
    }

    /// Whether an answer misses the tolerance in a way that better factors or more iterations could mend.
    pub fn falls_short(&self, measures: &Measures) -> bool {
        measures.not_finite.is_none() && (measures.error.is_nan() || measures.error > self.attainable(self.tolerance))
    }

    /// Whether a backward error is within the tolerance. NaN is not.
    pub fn accepts(&self, error: f64) -> bool {
        error <= self.tolerance
    }

    /// Accepts the answer to the right-hand side in column `col`, or says what is wrong with it.
    pub fn check(&self, measures: &Measures, col: usize) -> Result<()> {
        match measures.not_finite {
            Some(row) => Err(Error::NotFinite { operand: "right-hand side", row, col }),
            None if measures.out_of_range => Err(Error::OutOfRange { col }),
            None if self.accepts(measures.error) => Ok(()),
            None => Err(Error::Inaccurate { backward_error: measures.error, tolerance: self.tolerance }),
        }
    }
}

/// The course of one iterative refinement. A step *stalls* if it fails to halve the error.
pub struct Refinement {
    /// The steps taken after the first solve.
    pub steps: u32,
    /// The steps to take even if the error is small enough.
    pub least_steps: u32,
    most_steps: u32,
    patience: Option<u32>,
    accuracy: Accuracy,
    stalls: u32,
    /// The error that the next step must halve.
    reference: f64,
}

impl Refinement {
    /// An answer within the tolerance stops at its first stall. Any other stops after `patience` stalls in a row, each
    /// measured against the best error so far. Without a `patience` it never gives up, and since its error may then
    /// rise for a while, each step is measured against the one before.
    pub fn new(accuracy: Accuracy, most_steps: u32, patience: Option<u32>) -> Self {
        Self { steps: 0, least_steps: 0, most_steps, patience, accuracy, stalls: 0, reference: f64::INFINITY }
    }

    /// Takes the error after the latest pass, and says whether to take another step, which it then counts. An answer
    /// that is `rough` by some other measure goes on past the target, until it stalls.
    pub fn goes_on(&mut self, error: f64, rough: bool) -> bool {
        self.stalls = if error <= self.reference / 2.0 { 0 } else { self.stalls + 1 };
        self.reference = if self.patience.is_some() { self.reference.min(error) } else { error };
        let stalled = self.stalls >= if self.accuracy.accepts(error) { 1 } else { self.patience.unwrap_or(u32::MAX) };
        let done = self.steps >= self.least_steps && (stalled || (error <= self.accuracy.target && !rough));
        let goes_on = !done && error.is_finite() && self.steps < self.most_steps;
        self.steps += u32::from(goes_on);
        goes_on
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The steps that a refinement takes if its passes leave these errors.
    fn steps(mut refinement: Refinement, errors: &[f64], rough: bool) -> u32 {
        assert!(errors.iter().any(|&error| !refinement.goes_on(error, rough)), "it never stopped");
        refinement.steps
    }

    fn refinement(most_steps: u32, patience: u32) -> Refinement {
        Refinement::new(Accuracy::of::<f64>(), most_steps, Some(patience))
    }

    #[test]
    fn refinement_stops_at_the_target_unless_the_answer_is_rough() {
        let errors = [1e-8, 1e-14, 1e-16, 1e-16];
        assert_eq!(steps(refinement(30, 2), &errors, false), 1);
        assert_eq!(steps(refinement(30, 2), &errors, true), 3);
    }

    #[test]
    fn only_an_answer_that_would_be_refused_outlasts_a_stall() {
        assert_eq!(steps(refinement(30, 2), &[9e-13, 8e-13, 1e-16], false), 1);
        assert_eq!(steps(refinement(30, 2), &[9e-6, 8e-6, 1e-9, 1e-9, 1e-9], false), 4);
        assert_eq!(steps(refinement(30, 1), &[9e-6, 8e-6, 1e-9], false), 1);
    }

    #[test]
    fn without_a_patience_refinement_outlasts_a_rising_error() {
        let refinement = Refinement::new(Accuracy::of::<f64>(), 30, None);
        assert_eq!(steps(refinement, &[1.1e-12, 1.0, 1.0, 1.0, 9e-13, 8e-13, 0.0], false), 5);
    }

    #[test]
    fn the_limits_on_the_steps_hold() {
        assert_eq!(steps(refinement(2, 2), &[1e-1, 1e-2, 1e-3, 1e-4], false), 2);
        assert_eq!(steps(Refinement { least_steps: 2, ..refinement(30, 2) }, &[0.0; 4], false), 2);
        assert_eq!(steps(Refinement { least_steps: 2, ..refinement(30, 2) }, &[f64::NAN], false), 0);
    }

    #[test]
    fn a_refusal_names_the_first_cause() {
        let check = |measures| Accuracy::of::<f64>().check(&measures, 3);
        let bad = Measures { error: f64::NAN, out_of_range: true, not_finite: Some(5), ..Measures::default() };
        assert!(matches!(check(bad), Err(Error::NotFinite { row: 5, col: 3, .. })));
        assert!(matches!(check(Measures { not_finite: None, ..bad }), Err(Error::OutOfRange { col: 3 })));
        assert!(matches!(check(Measures { error: f64::NAN, ..Measures::default() }), Err(Error::Inaccurate { .. })));
        assert!(check(Measures { error: 1e-12, ..Measures::default() }).is_ok());
    }
}
