//! Solving one instance of a batch by itself, with all the recovery that a solver has.

use super::Solved;
use crate::Result;
use crate::device::{Columns, ColumnsMut, SparseContext, SparseMatrix};
use crate::matrix::MatrixView;
use crate::numeric::{Element, Operation};
use crate::solver::{Core, Options};

/// What every part of a batch is made from.
#[derive(Clone)]
pub struct Problem<T> {
    pub context: SparseContext,
    pub matrix: SparseMatrix<T>,
    pub options: Options,
}

/// A solver that is made when the first instance needs it, and takes values slot by slot.
#[derive(Default)]
pub struct Alone<T>(Option<Core<T>>);

impl<T: Element> Alone<T> {
    pub fn bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, |solver| solver.report.memory_bytes)
    }

    /// Solves one instance and returns its own result, with NaN in x if that is an error. The call itself fails only
    /// because of the device or the callback.
    pub fn solve(
        &mut self,
        problem: &Problem<T>,
        values: &[T],
        b: Columns<'_, T>,
        mut x: ColumnsMut<'_, T>,
    ) -> Result<Result<Solved>> {
        let solver = match &mut self.0 {
            Some(solver) => solver,
            empty => {
                let (context, pattern) = (&problem.context, &problem.matrix.host().pattern);
                let view = MatrixView::csr(pattern.rows, pattern.cols, &pattern.offsets, &pattern.indices, values);
                let mut options = problem.options.clone();
                options.monitor = options.monitor.nested();
                empty.insert(Core::new(context, &context.upload(view)?, options)?)
            }
        };
        let (rows, cols) = (b.shape.rows, b.shape.cols);
        let b = b.to_vec()?;
        let b = Columns::new(&b, rows, cols);
        match solver.refactor(values.into()).and_then(|()| solver.solve(Operation::Plain, b)) {
            Ok(solution) => x.write(&solution).map(|()| Ok(Solved::from_report(&solver.report))),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => x.write(&vec![T::from_complex(f64::NAN.into()); rows * cols]).map(|()| Err(error)),
        }
    }
}
