//! The solver behind `Batch`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sparsefront::{BatchSolver, ColumnsMut, Error, Result};

use crate::arrays::{Lent, Stored, array, lend, view};
use crate::guarded::Guarded;
use crate::options::Settings;
use crate::reports;
use crate::typed::{Family, Number, Typed, for_dtype, with_solver};

#[pyclass(frozen)]
pub struct Batch(Typed<Self>);

impl Family for Batch {
    type Of<T: Number> = BatchSolver<T>;
}

#[pymethods]
impl Batch {
    #[new]
    fn new(py: Python<'_>, dtype: char, a: Stored<'_>, keywords: &Bound<'_, PyDict>) -> PyResult<Self> {
        let settings = Settings::new(keywords)?;
        Ok(Self(for_dtype!(dtype, |T| {
            view!(a);
            Guarded::new(py, settings, |context, options| {
                BatchSolver::<T>::with_options(context, &context.upload(a)?, options)
            })?
        })))
    }

    fn refactor(&self, py: Python<'_>, values: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |batch| {
            lend!(values);
            batch.run(py, |batch| batch.refactor(values))?
        })
    }

    fn solve(&self, py: Python<'_>, b: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |batch| {
            lend!(b);
            let (x, results) =
                batch.run(py, |batch| Ok((solve_each(b, |x| batch.solve_into(b, x))?, batch.results().to_vec())))?;
            (array(py, x), reports::outcomes(py, &results))
        })
    }

    fn report(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |batch| reports::batch_report(
            py,
            &batch.run(py, |batch| Ok(batch.report().clone()))?
        )?)
    }
}

/// The x that `solve` writes, even if some instances fail. Those have NaN in x, and their errors in the batch's results.
pub fn solve_each<T: Number>(b: Lent<'_, T>, solve: impl FnOnce(ColumnsMut<'_, T>) -> Result<()>) -> Result<Vec<T>> {
    let mut x = vec![T::default(); b.entries.len()];
    match solve(ColumnsMut::new(&mut x, b.rows, b.cols)) {
        Ok(()) | Err(Error::Instances { .. }) => Ok(x),
        Err(error) => Err(error),
    }
}
