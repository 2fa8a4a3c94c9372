//! The test solve of factors in single precision, by the rule of `src/cpu/fronts/single_precision.rs`.
//!
//! A second column costs less than a second pass. So if the test is still due when the caller solves for one right-hand
//! side, its random vector goes through the same passes as that second column.

use std::sync::Arc;

use super::backend::Fronts;
use super::check::residual::ColumnsArgument;
use crate::Result;
use crate::backend::Pass;
use crate::device::{DeviceBuffer, Gpu, Pointer, Shape};
use crate::numeric::{Accuracy, Element, Measures, Operation, TEST_SOLVE_STEPS};

/// How far the test of the current factors has come.
#[derive(Clone, Copy, PartialEq)]
pub enum TestState {
    /// The factors need none from the host: they are in full precision, or the GPU steered their test.
    Needless,
    Due,
    /// Its next pass is this step of refinement.
    Running(u32),
    Ended {
        passed: bool,
    },
}

impl TestState {
    /// The progress after a pass that ended so many steps and left these measures.
    fn after<T: Element>(steps: u32, measures: &Measures) -> Self {
        let passed = measures.relative_residual <= Accuracy::of::<T>().large_residual();
        let goes_on = !passed && measures.relative_residual.is_finite() && steps < TEST_SOLVE_STEPS;
        if goes_on { Self::Running(steps + 1) } else { Self::Ended { passed } }
    }
}

/// Two packed columns each of b and x. The first is a copy of the caller's, and the second is the test's.
pub struct TestColumns<T> {
    b: DeviceBuffer<T>,
    x: DeviceBuffer<T>,
    /// Whether a pass over both columns has been made, so that the next allocates nothing.
    is_warm: bool,
}

impl<T: Element> TestColumns<T> {
    pub fn new(gpu: &Arc<Gpu>, size: usize) -> Result<Self> {
        Ok(Self { b: DeviceBuffer::new(gpu, 2 * size)?, x: DeviceBuffer::new(gpu, 2 * size)?, is_warm: false })
    }

    pub fn bytes(&self) -> u64 {
        self.b.bytes() + self.x.bytes()
    }
}

impl<T: Element> Fronts<T> {
    /// The test's b and x as single columns, and both pairs of columns, if the factors are in single precision.
    fn test_arguments(&self) -> Option<[[ColumnsArgument<T>; 2]; 2]> {
        let (columns, shape) = (self.test_columns.as_ref()?, Shape::packed(self.setup.plan.size(), 2));
        let [alone, b, x] =
            [self.factors.test_vector()?, &columns.b, &columns.x].map(|buffer| ColumnsArgument::new(buffer, shape));
        Some([[alone, x], [b, x]])
    }

    /// Queues a copy of one column.
    ///
    /// # Safety
    /// Both columns must be valid until the stream has run this.
    unsafe fn copy_column(&self, to: Pointer<T>, from: Pointer<T>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.gpu.stream.copy(to, (&self.gpu.stream, from), self.setup.plan.size()) }
    }

    /// Queues the whole test, which the GPU steers and whose verdict goes into the findings.
    pub(super) fn queue_test(&mut self) -> Result<()> {
        let Some([alone, _]) = self.test_arguments() else { return Ok(()) };
        for step in 0..=TEST_SOLVE_STEPS {
            let idle = self.recorder()?.idle(step);
            // SAFETY: b and x belong to this back end, which waits before it frees them.
            unsafe { self.pass((Operation::Plain, Pass::checked(step)), alone, 1, idle) }?;
            self.recorder()?.test_solve::<T>(step)?;
        }
        Ok(())
    }

    /// Says whether the factors pass. Unless a solve has carried the test to its end, this runs all of it and waits.
    pub(super) fn finish_test(&mut self) -> Result<bool> {
        let Some([alone, both]) = self.test_arguments() else { return Ok(true) };
        if self.test_columns.as_ref().is_some_and(|columns| !columns.is_warm) {
            // SAFETY: all these columns belong to this back end, which waits before it frees them.
            unsafe {
                (0..2).try_for_each(|col| self.copy_column(both[0].column(col), alone[0].data))?;
                self.pass((Operation::Plain, Pass::First), both, 2, Pointer::NULL)?;
            }
            self.test_columns.iter_mut().for_each(|columns| columns.is_warm = true);
        }
        let (mut steps, mut measures) = (0, [Measures::default()]);
        loop {
            if let TestState::Ended { passed } = self.test {
                return Ok(passed);
            }
            // SAFETY: as above.
            unsafe { self.pass((Operation::Plain, Pass::checked(steps)), alone, 1, Pointer::NULL) }?;
            self.checker.read(&mut measures)?;
            (self.test, steps) = (TestState::after::<T>(steps, &measures[0]), steps + 1);
        }
    }

    /// Makes a pass of the caller's together with one of the test, if the test needs one and can join it. It gives the
    /// measures of the caller's column if it did. The residual of that column is then where a pass of its own leaves it.
    ///
    /// # Safety
    /// The columns must be valid until the stream has run this.
    pub(super) unsafe fn pass_with_test(
        &mut self,
        (operation, pass): (Operation, Pass),
        [b, x]: [ColumnsArgument<T>; 2],
        count: usize,
    ) -> Result<Option<Measures>> {
        let steps = match (self.test, pass) {
            (TestState::Needless | TestState::Ended { .. }, _) => return Ok(None),
            (TestState::Running(steps), Pass::Refine) => Some(steps),
            (_, Pass::First) => Some(0),
            _ => None,
        };
        // Any other pass overwrites the test's residual, and so may a failure.
        self.test = TestState::Due;
        let joins = operation == Operation::Plain && count == 1;
        let (Some(steps), Some([[random, _], both])) = (steps.filter(|_| joins), self.test_arguments()) else {
            return Ok(None);
        };
        // SAFETY: the caller promises that its columns are valid, and the others belong to this back end.
        unsafe {
            if steps == 0 {
                self.copy_column(both[0].column(0), b.data)?;
                self.copy_column(both[0].column(1), random.data)?;
            }
            self.pass((operation, pass), both, 2, Pointer::NULL)?;
            self.copy_column(x.data, both[1].data)?;
        }
        let mut measures = [Measures::default(); 2];
        self.checker.read(&mut measures)?;
        self.test = TestState::after::<T>(steps, &measures[1]);
        Ok(Some(measures[0]))
    }
}
