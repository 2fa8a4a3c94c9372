//! The solver behind `RaggedBatch`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sparsefront::RaggedBatch;

use crate::arrays::{Stored, array, lend};
use crate::batch::solve_each;
use crate::guarded::Guarded;
use crate::options::Settings;
use crate::reports;
use crate::typed::{Family, Number, Typed, for_dtype, with_solver};

#[pyclass(frozen)]
pub struct Ragged(Typed<Self>);

impl Family for Ragged {
    type Of<T: Number> = RaggedBatch<T>;
}

#[pymethods]
impl Ragged {
    #[new]
    fn new(py: Python<'_>, dtype: char, systems: Vec<Stored<'_>>, keywords: &Bound<'_, PyDict>) -> PyResult<Self> {
        let settings = Settings::new(keywords)?;
        Ok(Self(for_dtype!(dtype, |T| {
            let values = systems.iter().map(Stored::values::<T>).collect::<PyResult<Vec<_>>>()?;
            let views = systems.iter().zip(&values).map(|(a, values)| a.view(values)).collect::<PyResult<Vec<_>>>()?;
            Guarded::new(py, settings, |context, options| RaggedBatch::with_options(context, views, options))?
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
