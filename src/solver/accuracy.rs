//! Getting the best answer out of given factors: refinement, then FGMRES.

use super::Options;
use super::engine::Engine;
use super::fgmres::Fgmres;
use crate::cpu::{Measures, Operation, Pass, leftover};
use crate::device::{Columns, ColumnsMut, Device};
use crate::matrix::{Element, filled};
use crate::{Error, Result};

/// Refinement that halves the error at every step, and has not arrived after this many, is not going to.
pub const MOST_STEPS: u32 = 30;

/// An error within this many ε is rounding in x itself, which nothing can reduce.
const ROUNDINGS: f64 = 4.0;

/// The limits on the componentwise backward error.
#[derive(Debug, Clone, Copy)]
pub struct Accuracy {
    pub tolerance: f64,
    pub refine_above: f64,
    pub unchecked: bool,
    /// Judge by the strict measure.
    pub strict: bool,
    /// Refinement steps to take whatever the measure says.
    pub least_steps: u32,
    /// A limit on them, which rules out FGMRES too.
    pub most_steps: Option<u32>,
    /// Take one step if the strict measure misses the tolerance.
    pub doubtful: bool,
    pub floor: f64,
}

/// The work that an answer took.
#[derive(Debug, Clone, Copy, Default)]
pub struct Effort {
    pub refinement_steps: u32,
    pub fgmres: bool,
}

impl Accuracy {
    pub fn standard<T: Element>() -> Self {
        let (tolerance, refine_above) = if T::EPSILON == f64::EPSILON { (1e-12, 1e-13) } else { (1e-4, 1e-5) };
        Self {
            tolerance,
            refine_above,
            unchecked: false,
            strict: false,
            least_steps: 0,
            most_steps: None,
            doubtful: false,
            floor: ROUNDINGS * T::EPSILON,
        }
    }

    pub fn new<T: Element>(options: &Options) -> Result<Self> {
        let standard = Self::standard::<T>();
        let tolerance = options.tolerance.unwrap_or(standard.tolerance);
        let refine_above = options.refine_above.unwrap_or(standard.refine_above);
        for (name, value) in [("the tolerance", tolerance), ("the error above which to refine", refine_above)] {
            if !(0.0..1.0).contains(&value) {
                return Err(Error::Invalid(format!("{name} is {value}, but must be at least 0 and less than 1")));
            }
        }
        Ok(Self { tolerance, refine_above: refine_above.min(tolerance), unchecked: options.unchecked, ..standard })
    }

    /// For right-hand sides with no zeros.
    pub fn strict<T: Element>() -> Self {
        Self { strict: true, ..Self::standard::<T>() }
    }

    pub fn error(&self, measures: &Measures) -> f64 {
        if self.strict { measures.strict } else { measures.componentwise }
    }

    /// Whether an answer could pass only by the second denominator.
    pub fn excuses(&self, measures: &Measures) -> bool {
        measures.strict > self.tolerance.max(self.floor)
    }

    /// Whether an answer misses the tolerance in a way that better factors or more iterations could mend.
    pub fn wants_more(&self, measures: &Measures) -> bool {
        let error = self.error(measures);
        measures.right_side.is_finite() && (error.is_nan() || error > self.tolerance.max(self.floor))
    }

    /// Solves for checked views of as many columns as there are `measures`, as accurately as these factors allow.
    pub fn solve<T: Element>(
        &self,
        engine: &mut Engine<T>,
        operation: Operation,
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Measures],
    ) -> Result<Effort> {
        let (rows, cols) = (b.shape.rows, b.shape.cols);
        if engine.device == Device::Cpu && !(b.is_on_host() && x.shared().is_on_host()) {
            // Recovery has left the GPU, and the caller's buffers have not.
            let (b, mut solution) = (b.to_vec()?, filled(T::default(), rows * cols)?);
            let (b, mut view) = (Columns::new(&b, rows, cols), ColumnsMut::new(&mut solution, rows, cols));
            let effort = self.solve(engine, operation, b, &mut view, measures)?;
            return x.write(&solution).map(|()| effort);
        }
        if self.unchecked {
            engine.solve((operation, Pass::Unchecked), b, x, measures)?;
            return engine.finish(x).map(|()| Effort::default());
        }
        let refinement_steps = self.refine(engine, operation, b, x, measures)?;
        engine.finish(x)?;
        // Factors in double precision serve better than iterations on those in single.
        if self.most_steps.is_some() || engine.is_mixed() || !measures.iter().any(|measures| self.wants_more(measures))
        {
            return Ok(Effort { refinement_steps, fgmres: false });
        }
        let mut fgmres = Fgmres::new(engine, operation)?;
        for (col, measures) in measures.iter_mut().enumerate().filter(|(_, measures)| self.wants_more(measures)) {
            let (b, mut x) = (b.part(col..col + 1).to_vec()?, x.part(col..col + 1));
            let mut solution = x.shared().to_vec()?;
            *measures = fgmres.improve(&b, &mut solution, self.refine_above.max(self.floor), |m| self.error(m))?;
            x.write(&solution)?;
            if self.wants_more(measures) {
                // One failure is enough to give these factors up.
                break;
            }
        }
        Ok(Effort { refinement_steps, fgmres: true })
    }

    /// Solves, then refines while the error is too large and falling. It returns the number of steps.
    fn refine<T: Element>(
        &self,
        engine: &mut Engine<T>,
        operation: Operation,
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Measures],
    ) -> Result<u32> {
        let (mut best, mut stalls, most_steps) = (f64::INFINITY, 0, self.most_steps.unwrap_or(MOST_STEPS));
        for steps in 0..=most_steps {
            engine.solve((operation, Pass::checked(steps)), b, x, measures)?;
            let error = worst(measures.iter().map(|m| self.error(m)));
            stalls = if error <= best / 2.0 { 0 } else { stalls + 1 };
            best = best.min(error);
            // An answer that only the second denominator lets pass may still be wrong in its small unknowns.
            let excused = steps == 0 && self.doubtful && measures.iter().any(|m| self.excuses(m));
            // Nor are factors in single precision to be blamed for a residual that they would still reduce.
            let loose =
                engine.is_mixed() && measures.iter().any(|m| self.excuses(m) || m.unexplained() > leftover::<T>());
            // The error does not always fall at once, so an answer that would be refused gets a second chance.
            let stalled = stalls >= if error <= self.tolerance { 1 } else { 2 };
            if (steps >= self.least_steps && !excused && ((error <= self.refine_above && !loose) || stalled))
                || !error.is_finite()
            {
                return Ok(steps);
            }
        }
        Ok(most_steps)
    }
}

/// The largest error, or NaN if any is.
pub fn worst(errors: impl Iterator<Item = f64>) -> f64 {
    errors.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}
