//! The solver behind `Factorization`.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use sparsefront::{Factor, Places};

use crate::arrays::{Stored, array, lend, operation, view};
use crate::guarded::Guarded;
use crate::options::{Analysis, Settings, choice};
use crate::reports;
use crate::typed::{Family, Number, Typed, for_dtype, with_solver};

#[pyclass(frozen)]
pub struct Solver(Typed<Self>);

impl Family for Solver {
    type Of<T: Number> = sparsefront::Solver<T>;
}

#[pymethods]
impl Solver {
    #[new]
    fn new(py: Python<'_>, dtype: char, a: Stored<'_>, keywords: &Bound<'_, PyDict>) -> PyResult<Self> {
        let settings = Settings::new(keywords)?;
        Ok(Self(for_dtype!(dtype, |T| {
            view!(a);
            Guarded::new(py, settings, |context, options| {
                sparsefront::Solver::<T>::with_options(context, &context.upload(a)?, options)
            })?
        })))
    }

    fn analyse(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| Analysis(solver.run(py, |solver| solver.analyse())?))
    }

    fn estimate(&self, py: Python<'_>, columns: usize) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| reports::estimate(py, &solver.run(py, |solver| solver.estimate(columns))?)?)
    }

    fn factorize(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| { solver.run(py, |solver| solver.factorize())? })
    }

    fn refactor(&self, py: Python<'_>, values: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            lend!(values);
            solver.run(py, |solver| solver.refactor(values))?
        })
    }

    /// It also returns the unknown at which the matrix is near singular.
    fn solve(&self, py: Python<'_>, b: &Bound<'_, PyAny>, trans: &str) -> PyResult<Py<PyAny>> {
        let operation = operation(trans)?;
        with_solver!(py, self.0, |solver| {
            lend!(b);
            let (x, unknown) =
                solver.run(py, |solver| Ok((solver.solve_as(operation, b)?, solver.report().near_singular)))?;
            (array(py, x), unknown)
        })
    }

    fn solve_entries(&self, py: Python<'_>, b: Stored<'_>, wanted: Vec<usize>, trans: &str) -> PyResult<Py<PyAny>> {
        let operation = operation(trans)?;
        with_solver!(py, self.0, |solver| {
            view!(b);
            array(py, solver.run(py, |solver| solver.solve_entries(operation, b, &wanted))?)
        })
    }

    fn solve_with(&self, py: Python<'_>, name: &str, b: &Bound<'_, PyAny>, trans: &str) -> PyResult<Py<PyAny>> {
        let (factor, operation) = (factor(name)?, operation(trans)?);
        with_solver!(py, self.0, |solver| {
            lend!(b);
            array(py, solver.run(py, |solver| solver.solve_with(factor, operation, b))?)
        })
    }

    fn multiply_by(&self, py: Python<'_>, name: &str, x: &Bound<'_, PyAny>, trans: &str) -> PyResult<Py<PyAny>> {
        let (factor, operation) = (factor(name)?, operation(trans)?);
        with_solver!(py, self.0, |solver| {
            lend!(x);
            array(py, solver.run(py, |solver| solver.multiply_by(factor, operation, x))?)
        })
    }

    fn factor(&self, py: Python<'_>, name: &str) -> PyResult<Py<PyAny>> {
        let factor = factor(name)?;
        with_solver!(py, self.0, |solver| {
            let matrix = solver.run(py, |solver| solver.factor(factor))?;
            let indices = (array(py, matrix.row_indices), array(py, matrix.col_indices));
            (array(py, matrix.values), indices, (matrix.rows, matrix.cols))
        })
    }

    fn sample(&self, py: Python<'_>, seed: u64, count: usize) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| array(py, solver.run(py, |solver| solver.sample(seed, count))?))
    }

    fn inverse_diagonal(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.inverse(py, Places::Diagonal)
    }

    fn inverse_on_pattern(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        self.inverse(py, Places::Pattern)
    }

    fn inverse_at(&self, py: Python<'_>, rows: Vec<usize>, cols: Vec<usize>) -> PyResult<Py<PyAny>> {
        self.inverse(py, Places::At(&rows.into_iter().zip(cols).collect::<Vec<_>>()))
    }

    fn gradient(
        &self,
        py: Python<'_>,
        b: &Bound<'_, PyAny>,
        x: &Bound<'_, PyAny>,
        dx: &Bound<'_, PyAny>,
    ) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            lend!(b, x, dx);
            let gradient = solver.run(py, |solver| solver.gradient(b, x, dx))?;
            (array(py, gradient.values), array(py, gradient.b))
        })
    }

    fn log_determinant_gradient(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| array(py, solver.run(py, |solver| solver.log_determinant_gradient())?))
    }

    fn inertia(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            let inertia = solver.run(py, |solver| solver.inertia())?;
            (inertia.positive, inertia.negative, inertia.zero)
        })
    }

    fn determinant(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            let determinant = solver.run(py, |solver| solver.determinant())?;
            (determinant.sign, determinant.log_modulus)
        })
    }

    fn null_space(&self, py: Python<'_>, trans: &str) -> PyResult<Py<PyAny>> {
        let operation = operation(trans)?;
        with_solver!(py, self.0, |solver| array(py, solver.run(py, |solver| solver.null_space_as(operation))?))
    }

    fn reciprocal_condition(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| solver.run(py, |solver| solver.reciprocal_condition())?)
    }

    fn save_factors(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| {
            let saved = solver.run(py, |solver| {
                let mut saved = Vec::new();
                solver.save_factors(&mut saved).map(|()| saved)
            })?;
            PyBytes::new(py, &saved)
        })
    }

    fn load_factors(&self, py: Python<'_>, saved: &[u8]) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| solver.run(py, |solver| solver.load_factors(saved))?)
    }

    fn report(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| reports::report(py, &solver.run(py, |solver| Ok(solver.report().clone()))?)?)
    }
}

impl Solver {
    fn inverse(&self, py: Python<'_>, places: Places<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.0, |solver| array(py, solver.run(py, |solver| solver.inverse(places))?))
    }
}

fn factor(name: &str) -> PyResult<Factor> {
    let factors = [
        ("row-scaling", Factor::RowScaling),
        ("row-permutation", Factor::RowPermutation),
        ("lower", Factor::Lower),
        ("diagonal", Factor::Diagonal),
        ("upper", Factor::Upper),
        ("column-permutation", Factor::ColumnPermutation),
        ("column-scaling", Factor::ColumnScaling),
        ("left", Factor::Left),
        ("right", Factor::Right),
    ];
    choice("the factor", name, &factors)
}
