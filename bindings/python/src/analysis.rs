//! The class `Analysis`.

use std::path::PathBuf;

use numpy::PyArray1;
use pyo3::prelude::*;
use sparsefront::Device;

use crate::errors::exception;
use crate::process::Process;
use crate::stored::{Stored, matrix_view};

/// The order of the unknowns and the plan of a factorization, which other matrices of the same pattern can reuse.
#[pyclass(frozen, module = "sparsefront")]
pub struct Analysis(pub sparsefront::Analysis);

#[pymethods]
impl Analysis {
    /// The unknowns in the order of their elimination.
    #[getter]
    fn permutation<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        PyArray1::from_iter(py, self.0.permutation().into_iter().map(|unknown| unknown as i64))
    }

    /// The predicted entries of the factors.
    #[getter]
    fn factor_entries(&self) -> u64 {
        self.0.factor_entries()
    }

    /// The predicted operations of a factorization.
    #[getter]
    fn flops(&self) -> f64 {
        self.0.flops()
    }

    /// Writes a file for `load_analysis`. If that fails, an old file at the path stays whole.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        py.detach(|| self.0.save_to_file(path)).map_err(|error| exception(py, &error))
    }
}

/// Reads a saved analysis for the pattern of a matrix in `float64`.
#[pyfunction]
pub fn load_analysis(py: Python<'_>, saved: &[u8], a: Stored<'_>) -> PyResult<Analysis> {
    let process = Process::current(py)?;
    matrix_view!(a);
    let load = || {
        let context = process.context(Device::Cpu)?;
        sparsefront::Analysis::load::<f64>(&context, &context.upload(a)?, saved)
    };
    py.detach(|| process.on_threads(load)).map(Analysis).map_err(|error| exception(py, &error))
}
