//! The solver behind `DistributedFactorization`. All but `report` must run within a call of its [`Team`].

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sparsefront::{Columns, DistributedSolver, Result};

use crate::analysis::Analysis;
use crate::errors::exception;
use crate::guarded::Guarded;
use crate::options::{Settings, operation};
use crate::process::Process;
use crate::reports;
use crate::stored::{Stored, matrix_view};
use crate::team::Team;
use crate::typed::{Family, Number, Typed, for_dtype, with_solver};
use crate::view::{View, follow_streams, lend};

#[pyclass(frozen)]
pub struct Distributed {
    solver: Typed<Self>,
    team: Py<Team>,
}

impl Family for Distributed {
    type Of<T: Number> = DistributedSolver<T>;
}

/// Runs `body` without the GIL, with `solver` bound to the solver, once all ranks have come this far.
macro_rules! together {
    ($py:expr, $self:expr, |$solver:ident| $body:expr) => {
        with_solver!($py, $self.solver, |guarded| {
            guarded.run_after($py, || $self.team.get().agree($py), |$solver| $body)?
        })
    };
}

#[pymethods]
impl Distributed {
    #[new]
    fn new(py: Python<'_>, team: Py<Team>, dtype: char, a: Stored<'_>, keywords: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (settings, process, ranks) = (Settings::new(keywords)?, Process::current(py)?, team.get().ranks());
        // A device can be missing on one rank, so it is opened before the ranks agree. The process keeps the context.
        py.detach(|| process.context_for(&settings.hardware)).map_err(|error| exception(py, &error))?;
        let solver = for_dtype!(dtype, |T| {
            matrix_view!(a);
            team.get().agree(py)?;
            Guarded::new(py, settings, |context, options| DistributedSolver::<T>::new(context, ranks, a, options))?
        });
        Ok(Self { solver, team })
    }

    fn analyse(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        together!(py, self, |solver| solver.analyse().map(Analysis))
    }

    fn factorize(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        together!(py, self, |solver| solver.factorize())
    }

    fn refactor(&self, py: Python<'_>, values: &View) -> PyResult<Py<PyAny>> {
        together!(py, self, |solver| self.lend(values, |values| solver.refactor(values)))
    }

    /// It returns the unknown at which the matrix is near singular.
    fn solve(&self, py: Python<'_>, trans: &str, b: &View, x: &View) -> PyResult<Py<PyAny>> {
        let operation = operation(trans)?;
        together!(py, self, |solver| {
            let found = self.lend(b, |b| solver.solve_as(operation, b))?;
            follow_streams([x].into_iter())?;
            x.write(&found)?;
            Ok(solver.report().near_singular)
        })
    }

    fn inertia(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        together!(py, self, |solver| solver.inertia().map(|signs| (signs.positive, signs.negative, signs.zero)))
    }

    fn determinant(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        together!(py, self, |solver| solver.determinant().map(|found| (found.sign, found.log_modulus)))
    }

    fn reciprocal_condition(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        together!(py, self, |solver| solver.reciprocal_condition())
    }

    fn report(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        with_solver!(py, self.solver, |solver| {
            reports::report(py, &solver.run(py, |solver| Ok(solver.report().clone()))?)?
        })
    }
}

impl Distributed {
    /// As [`lend`], for collective `work`. If this rank's array cannot be lent, the others learn of it within theirs.
    fn lend<T: Number, R>(&self, input: &View, work: impl FnOnce(Columns<'_, T>) -> Result<R>) -> Result<R> {
        let mut has_begun = false;
        let result = lend([input], [], |[input], []| {
            has_begun = true;
            work(input)
        });
        if has_begun { result } else { self.team.get().ranks().agree(result) }
    }
}
