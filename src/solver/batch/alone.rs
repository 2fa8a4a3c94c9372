//! Solving one instance of a batch by itself, with the whole accuracy ladder.

use super::Solved;
use crate::Result;
use crate::device::{Columns, ColumnsMut, SparseContext, SparseMatrix};
use crate::matrix::MatrixView;
use crate::numeric::Element;
use crate::solver::{Options, Solver};

/// What every part of a batch is made from.
#[derive(Clone)]
pub struct Problem<T> {
    pub context: SparseContext,
    pub matrix: SparseMatrix<T>,
    pub options: Options,
}

/// A solver that is made when the first instance needs it, and takes values slot by slot.
pub struct Alone<T>(Option<Solver<T>>);

impl<T: Element> Alone<T> {
    pub fn new() -> Self {
        Self(None)
    }

    pub fn bytes(&self) -> u64 {
        self.0.as_ref().map_or(0, |solver| solver.report().memory_bytes)
    }

    /// The instance's own result, with NaN in x if that is an error. Only the device or the callback fails the call.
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
                let options = Options { monitor: problem.options.monitor.nested(), ..problem.options.clone() };
                empty.insert(Solver::with_options(context, &context.upload(view)?, options)?)
            }
        };
        let (rows, cols) = (b.shape.rows, b.shape.cols);
        let b = b.to_vec()?;
        match solver.refactor(values).and_then(|()| solver.solve(Columns::new(&b, rows, cols))) {
            Ok(solution) => x.write(&solution).map(|()| Ok(Solved::from_report(solver.report()))),
            Err(error) if error.is_transient() => Err(error),
            Err(error) => x.write(&vec![T::from_complex(f64::NAN.into()); rows * cols]).map(|()| Err(error)),
        }
    }
}
