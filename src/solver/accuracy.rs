//! Getting the best answer out of given factors: refinement, then FGMRES.

use super::Options;
use super::engine::Engine;
use super::fgmres::Fgmres;
use crate::backend::Pass;
use crate::device::{Columns, ColumnsMut, Device};
use crate::matrix::filled;
use crate::numeric::{Element, Maxima, Operation, large_residual};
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

    /// The tolerance, unless rounding alone would miss that.
    pub fn limit(&self) -> f64 {
        self.tolerance.max(self.floor)
    }

    /// Whether an answer could pass only by the second denominator.
    pub fn excuses(&self, measures: &Maxima) -> bool {
        measures.strict > self.limit()
    }

    /// Whether an answer misses the tolerance in a way that better factors or more iterations could mend.
    pub fn wants_more(&self, measures: &Maxima) -> bool {
        let error = measures.componentwise;
        measures.right_side.is_finite() && (error.is_nan() || error > self.limit())
    }

    /// Solves for checked views of as many columns as there are `measures`, as accurately as these factors allow.
    pub fn solve<T: Element>(
        &self,
        engine: &mut Engine<T>,
        operation: Operation,
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Maxima],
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
        let fgmres = self.most_steps.is_none() && !engine.is_mixed() && measures.iter().any(|m| self.wants_more(m));
        if fgmres {
            self.iterate(engine, operation, b, x, measures, Self::wants_more)?;
        }
        Ok(Effort { refinement_steps, fgmres })
    }

    /// Runs FGMRES on the columns of x that fall `short`, which is [`Self::wants_more`] or [`Self::excuses`].
    pub fn iterate<T: Element>(
        &self,
        engine: &mut Engine<T>,
        operation: Operation,
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Maxima],
        short: fn(&Self, &Maxima) -> bool,
    ) -> Result<()> {
        let (mut fgmres, target) = (Fgmres::new(engine, operation)?, self.refine_above.max(self.floor));
        for (col, measures) in measures.iter_mut().enumerate().filter(|(_, measures)| short(self, measures)) {
            let (b, mut x) = (b.part(col..col + 1).to_vec()?, x.part(col..col + 1));
            let mut solution = x.shared().to_vec()?;
            if self.wants_more(measures) {
                *measures = fgmres.improve(&b, &mut solution, target)?;
            }
            let nearly_right = !self.wants_more(measures) || measures.unexplained() <= large_residual::<T>();
            if short(self, measures) && nearly_right {
                *measures = fgmres.sharpen(&b, &mut solution, target, self.limit())?.unwrap_or(*measures);
            }
            x.write(&solution)?;
            if short(self, measures) {
                // One failure is enough to give these factors up.
                break;
            }
        }
        Ok(())
    }

    /// Solves, then refines while the error is too large and falling. It returns the number of steps.
    fn refine<T: Element>(
        &self,
        engine: &mut Engine<T>,
        operation: Operation,
        b: Columns<'_, T>,
        x: &mut ColumnsMut<'_, T>,
        measures: &mut [Maxima],
    ) -> Result<u32> {
        let (mut best, mut stalls, most_steps) = (f64::INFINITY, 0, self.most_steps.unwrap_or(MOST_STEPS));
        for steps in 0..=most_steps {
            engine.solve((operation, Pass::checked(steps)), b, x, measures)?;
            let error = worst(measures.iter().map(|m| m.componentwise));
            stalls = if error <= best / 2.0 { 0 } else { stalls + 1 };
            best = best.min(error);
            // An answer that only the second denominator lets pass may still be wrong in its small unknowns.
            let excused = steps == 0 && self.doubtful && measures.iter().any(|m| self.excuses(m));
            // Nor are factors in single precision to be blamed for a residual that they would still reduce.
            let loose = engine.is_mixed()
                && measures.iter().any(|m| self.excuses(m) || m.unexplained() > large_residual::<T>());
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
