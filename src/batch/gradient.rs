//! The gradients and determinants of a batch, which need other factors than its own.

use super::BatchSolver;
use crate::device::{Columns, ColumnsMut, get_or_insert};
use crate::matrix::{Gather, Index, MIRRORED, MatrixView};
use crate::numeric::Element;
use crate::ragged::RaggedBatch;
use crate::vector::{Algebra, Outer};
use crate::{Error, Result};

impl<T: Element> BatchSolver<T> {
    /// Runs `make` on the rows and the columns of the caller's entries.
    fn with_places<R>(&self, make: impl FnOnce(&[Index], &[Index]) -> Result<R>) -> Result<R> {
        let places = self.problem.matrix.host().places()?.iter();
        let (rows, cols): (Vec<_>, Vec<_>) = places.map(|&[row, col]| (row, col & !MIRRORED)).unzip();
        make(&rows, &cols)
    }

    /// A matrix of the batch's size and symmetry.
    fn view<'a>(&self, rows: &'a [Index], cols: &'a [Index], values: &'a [T]) -> MatrixView<'a, T> {
        let (host, size) = (self.problem.matrix.host(), self.problem.matrix.rows());
        let view = MatrixView::triplets(size, size, rows, cols, values);
        let is_triangle = |map: &&Gather| map.sources.iter().any(|source| source & MIRRORED != 0);
        host.gather.as_ref().filter(is_triangle).map_or(view, |map| view.triangle(map.symmetry))
    }

    /// λ solves Aᵀ conj(λ) = conj(dx).
    pub(super) fn find_gradient(
        &mut self,
        [values, x, dx]: [Columns<'_, T>; 3],
        [dvalues, db]: [ColumnsMut<'_, T>; 2],
    ) -> Result<()> {
        let (context, matrix, columns) = (self.problem.context.clone(), self.problem.matrix.clone(), x.shape.cols);
        self.results.clear();
        x.check_rows("the solution", matrix.rows())?;
        dx.check_rows("the solution's gradient", matrix.rows())?;
        Error::check_length("columns of x's gradient", columns, dx.shape.cols)?;
        let dvalues = dvalues.shaped("the values' gradient", matrix.host().given, values.shape.cols)?;
        let db = db.shaped("the right-hand side's gradient", matrix.rows(), columns)?;
        let mut kept = self.transposed.take();
        let transposed = get_or_insert(&mut kept, || {
            let mut options = self.problem.options.clone();
            options.analysis = None;
            let a =
                self.with_places(|rows, cols| context.upload(self.view(cols, rows, &vec![T::default(); rows.len()])))?;
            Self::create(&context, &a, options).map(Box::new)
        })?;
        transposed.take_values(values)?;
        let algebra = Algebra::on(&context, transposed.report.device);
        let (mut given, mut lambda) = (algebra.load(dx)?, context.zeros(matrix.rows() * columns));
        algebra.conjugate(&mut given)?;
        let solved = transposed.solve_instances(
            Columns::new(&given, matrix.rows(), columns),
            ColumnsMut::new(&mut lambda, matrix.rows(), columns),
        );
        (self.results, self.transposed) = (std::mem::take(&mut transposed.results), kept);
        if let Ok(()) | Err(Error::Instances { .. }) = solved {
            algebra.conjugate(&mut lambda)?;
            algebra.subtract_outer(
                &matrix,
                Outer { u: Columns::new(&lambda, matrix.rows(), columns), v: x, add: false },
                dvalues,
            )?;
            algebra.store(&lambda, db)?;
        }
        solved
    }

    /// A batch on fronts that has these values.
    pub(super) fn factorize_on_fronts(&mut self, values: Columns<'_, T>) -> Result<&mut RaggedBatch<T>> {
        let (context, given, count) =
            (self.problem.context.clone(), self.problem.matrix.host().given, values.shape.cols);
        values.check_rows("the array of values", given)?;
        let packed = Algebra::following(&context, values.is_on_gpu()).load(values)?;
        let kept = self.on_fronts.take().filter(|batch| batch.report().instances == count);
        let make = || {
            let (values, mut options) = (packed.as_slice()?, self.problem.options.clone());
            (options.analysis, options.origin, options.signs, options.ordering) =
                (None, None, None, Default::default());
            self.with_places(|rows, cols| {
                let views = (0..count).map(|k| self.view(rows, cols, &values[k * given..][..given]));
                RaggedBatch::with_options(&context, views, options).map(Box::new)
            })
        };
        let batch = kept.map_or_else(make, Ok)?;
        let batch = self.on_fronts.insert(batch);
        batch.refactor(&packed).map(|()| &mut **batch)
    }

    pub(super) fn find_determinant_gradient(
        &mut self,
        values: Columns<'_, T>,
        dvalues: ColumnsMut<'_, T>,
    ) -> Result<()> {
        self.results.clear();
        let dvalues = dvalues.shaped("the values' gradient", values.shape.rows, values.shape.cols)?;
        let (context, batch) = (self.problem.context.clone(), self.factorize_on_fronts(values)?);
        let mut found = context.zeros(values.shape.rows * values.shape.cols);
        let outcome = batch.log_determinant_gradient_into(&mut found);
        if let Ok(()) | Err(Error::Instances { .. }) = outcome {
            Algebra::on(&context, batch.report().device).store(&found, dvalues)?;
            self.results = batch.results().to_vec();
        }
        outcome
    }
}
