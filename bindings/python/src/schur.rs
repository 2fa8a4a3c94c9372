//! The solver behind `Schur`.

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Stored, array, lend, view};
use crate::guarded::Guarded;
use crate::options::Settings;
use crate::reports;
use crate::typed::{Family, Number, Typed, for_dtype, with_solver};

#[pyclass(frozen)]
pub struct Schur(Typed<Self>);

impl Family for Schur {
    type Of<T: Number> = sparsefront::Schur<T>;
}

#[pymethods]
impl Schur {
    #[new]
    fn new(
        py: Python<'_>,
        dtype: char,
        a: Stored<'_>,
        unknowns: Vec<usize>,
        keywords: &Bound<'_, PyDict>,
    ) -> PyResult<Self> {
        let settings = Settings::new(keywords)?;
        Ok(Self(for_dtype!(dtype, |T| {
            view!(a);
            Guarded::new(py, settings, |context, options| {
                sparsefront::Schur::<T>::with_options(context, &context.upload(a)?, &unknowns, options)
            })?
        })))
    }

    fn refactor(&self, py: Python<'_>, values: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |schur| {
            lend!(values);
            schur.run(py, |schur| schur.refactor(values))?
        })
    }

    fn complement(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |schur| array(py, schur.run(py, |schur| Ok(schur.complement()?.to_vec()))?))
    }

    fn condense(&self, py: Python<'_>, b: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |schur| {
            lend!(b);
            array(py, schur.run(py, |schur| schur.condense(b))?)
        })
    }

    fn expand(&self, py: Python<'_>, b: &Bound<'_, PyAny>, chosen: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |schur| {
            lend!(b, chosen);
            array(py, schur.run(py, |schur| schur.expand(b, chosen))?)
        })
    }

    fn report(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |schur| reports::report(py, &schur.run(py, |schur| Ok(schur.report().clone()))?)?)
    }
}
