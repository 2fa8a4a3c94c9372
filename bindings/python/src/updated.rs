//! The solver behind `UpdatedSolver`.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sparsefront::{Solver, UpdatedSolver};

use crate::arrays::{Stored, array, lend, view};
use crate::guarded::Guarded;
use crate::options::Settings;
use crate::reports;
use crate::typed::{Family, Number, Typed, for_dtype, with_solver};

#[pyclass(frozen)]
pub struct Updated(Typed<Self>);

impl Family for Updated {
    type Of<T: Number> = UpdatedSolver<T>;
}

#[pymethods]
impl Updated {
    #[new]
    fn new(py: Python<'_>, dtype: char, a: Stored<'_>, keywords: &Bound<'_, PyDict>) -> PyResult<Self> {
        let settings = Settings::new(keywords)?;
        Ok(Self(for_dtype!(dtype, |T| {
            view!(a);
            Guarded::new(py, settings, |context, options| {
                UpdatedSolver::<T>::new(Solver::with_options(context, &context.upload(a)?, options)?)
            })?
        })))
    }

    fn add(&self, py: Python<'_>, w: Stored<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            view!(w);
            solver.run(py, |solver| solver.add(w))?
        })
    }

    fn subtract(&self, py: Python<'_>, w: Stored<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            view!(w);
            solver.run(py, |solver| solver.subtract(w))?
        })
    }

    fn add_product(&self, py: Python<'_>, u: Stored<'_>, v: Stored<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            view!(u, v);
            solver.run(py, |solver| solver.add_product(u, v))?
        })
    }

    fn solve(&self, py: Python<'_>, b: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            lend!(b);
            let (x, unknown) = solver.run(py, |solver| Ok((solver.solve(b)?, solver.report().near_singular)))?;
            (array(py, x), unknown)
        })
    }

    fn report(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            reports::update_report(py, &solver.run(py, |solver| Ok(solver.report().clone()))?)?
        })
    }
}
