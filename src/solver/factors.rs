//! Solving with one set of factors, and refining the answer.

use std::sync::Arc;

use super::analysis::Strategy;
use crate::Result;
use crate::backend::{Backend, Pass, Pivoting, Request, Values};
use crate::device::{Columns, ColumnsMut, Device};
use crate::matrix::filled;
use crate::numeric::{Accuracy, Element, Kind, MOST_REFINEMENT_STEPS, Measures, Operation, Refinement};
use crate::order::Scaling;
use crate::progress::Monitor;

/// The bounds on the steps of one refinement.
#[derive(Clone, Copy)]
pub struct Steps {
    pub least: u32,
    pub most: u32,
    /// Whether to take at least one step for an answer that passes only by the relaxed measure.
    pub distrusts_relaxed: bool,
    /// Whether to go back to the best step if later ones made a failing answer worse.
    pub keeps_best: bool,
}

impl Steps {
    pub fn at_least(least: u32) -> Self {
        Self { least, most: MOST_REFINEMENT_STEPS, distrusts_relaxed: false, keeps_best: false }
    }
}

/// A back end that has factorized, with the values that it was lent.
pub struct Factors<'a, T> {
    pub backend: &'a mut dyn Backend<T>,
    pub values: &'a Values<T>,
    pub monitor: &'a Monitor,
}

impl<T: Element> Factors<'_, T> {
    /// Makes one pass. On a GPU, x is complete only after [`Backend::finish`].
    pub fn pass(&mut self, request: Request<'_, T>) -> Result<()> {
        self.monitor.poll()?;
        self.backend.solve(self.values, request)
    }

    /// Makes one pass over one column on the host.
    pub fn solve_once(&mut self, operation: Operation, pass: Pass, b: &[T], x: &mut [T]) -> Result<Measures> {
        let mut measures = [Measures::default()];
        let mut request = Request::new(operation, b.into(), x.into(), &mut measures);
        self.pass(request.again(pass))?;
        self.backend.finish(&mut request.x).map(|()| request.measures[0])
    }

    /// Solves, and refines unless the check is off. It returns the number of steps.
    pub fn refine(&mut self, accuracy: &Accuracy, steps: Steps, job: &mut Request<'_, T>) -> Result<u32> {
        let properties = self.backend.properties();
        if properties.device == Device::Cpu && !(job.b.is_on_host() && job.x.shared().is_on_host()) {
            return self.refine_on_host(accuracy, steps, job);
        }
        if !accuracy.checked {
            self.pass(job.again(Pass::Unchecked))?;
            return self.backend.finish(&mut job.x).map(|()| 0);
        }
        // The error does not always fall at once, so an answer that would be refused gets a second chance. In least
        // squares a row of huge weight can hold it near 1 for many steps while x converges.
        let mut refinement = match properties.kind {
            Kind::Qr => {
                let tolerance = accuracy.attainable(accuracy.tolerance);
                Refinement::new(Accuracy { tolerance, ..*accuracy }, steps.most, None)
            }
            _ => Refinement::new(*accuracy, steps.most, Some(2)),
        };
        refinement.least_steps = steps.least;
        let mut best = (f64::INFINITY, 0);
        let error = loop {
            self.pass(Request { last: refinement.steps == steps.most, ..job.again(Pass::checked(refinement.steps)) })?;
            let measures = &*job.measures;
            let relaxed = measures.iter().any(|measures| accuracy.needs_relaxed_measure(measures));
            if relaxed && steps.distrusts_relaxed {
                refinement.least_steps = steps.least.max(1);
            }
            // Single-precision factors are not to be blamed for a residual that more steps would still reduce.
            let large = || measures.iter().any(|measures| measures.relative_residual > accuracy.large_residual());
            let improvable = properties.kind != Kind::Qr && measures.iter().any(|m| accuracy.residual_can_shrink(m));
            let rough = improvable || (properties.single_precision && (relaxed || large()));
            let error = worst(measures.iter().map(|measures| measures.error));
            best = if error < best.0 { (error, refinement.steps) } else { best };
            if !refinement.goes_on(error, rough) {
                break error;
            }
        };
        // The same steps give the same bits, so no copy of x is needed.
        if steps.keeps_best && best.1 < refinement.steps && !accuracy.accepts(error) {
            return self.refine(accuracy, Steps { most: best.1, ..Steps::at_least(best.1) }, job);
        }
        self.backend.finish(&mut job.x)?;
        if let Some(col) = job.measures.iter().position(|measures| measures.not_finite.is_some()) {
            let b = job.b.part(col..col + 1).to_vec()?;
            job.measures[col].not_finite = b.iter().position(|b| !b.modulus().is_finite()).or(Some(0));
        }
        Ok(refinement.steps)
    }

    /// Refines through copies on the host, since recovery has left the GPU and the caller's buffers have not.
    fn refine_on_host(&mut self, accuracy: &Accuracy, steps: Steps, job: &mut Request<'_, T>) -> Result<u32> {
        let (rows, cols) = (job.x.shape.rows, job.x.shape.cols);
        let (b, mut solution) = (job.b.to_vec()?, filled(T::default(), rows * cols)?);
        let (b, x) = (Columns::new(&b, job.b.shape.rows, cols), ColumnsMut::new(&mut solution, rows, cols));
        let taken = self.refine(accuracy, steps, &mut Request::new(job.operation, b, x, job.measures))?;
        if rows == 0 { Ok(taken) } else { job.x.write(&solution).map(|()| taken) }
    }

    /// Sets `to` to the scaling that equilibrates the current values. For unscaled factors it gives a unit diagonal.
    pub fn read_scaling(&self, to: &mut Scaling) -> Result<()> {
        let pattern = self.values.pattern();
        for scales in [&mut to.rows, &mut to.cols] {
            scales.clear();
            scales.resize(pattern.rows, 1.0);
        }
        if !matches!(self.backend.properties().pivoting, Pivoting::None | Pivoting::Signed) {
            return self.backend.read_scaling(to);
        }
        let values = self.values.on_host()?;
        for (k, scale) in to.rows.iter_mut().enumerate() {
            let diagonal = pattern.find(k, k).map(|slot| values[slot].modulus()).filter(|&size| size > 0.0);
            let size = diagonal.unwrap_or_else(|| values[pattern.slots(k)].iter().map(|value| value.modulus()).sum());
            *scale = if size > 0.0 { size.sqrt().recip() } else { 1.0 };
        }
        self.values.complete(&mut to.rows)?;
        to.cols.copy_from_slice(&to.rows);
        Ok(())
    }

    /// As [`Self::read_scaling`], into new arrays.
    pub fn scaling(&self) -> Result<Scaling> {
        let mut scaling = Scaling::default();
        self.read_scaling(&mut scaling).map(|()| scaling)
    }

    /// A scaling made for the current values. That of the factors may date from values far from them.
    pub fn fresh_scaling(&self) -> Result<Scaling> {
        let fresh = Strategy::new(self.backend.properties().kind, self.values, false, &self.monitor.nested())?.scaling;
        fresh.map_or_else(|| self.scaling(), |scaling| Ok(Arc::unwrap_or_clone(scaling)))
    }
}

/// The largest error, or NaN if any is.
pub fn worst(errors: impl Iterator<Item = f64>) -> f64 {
    errors.map(f64::abs).max_by(f64::total_cmp).unwrap_or(0.0)
}
