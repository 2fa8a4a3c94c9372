//! Lending NumPy's arrays to the solver.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sparsefront::{Columns, MatrixView, Operation, SparseIndex, Symmetry};

use crate::options::choice;
use crate::typed::Number;

/// A matrix in Fortran order.
pub struct Dense<'py, T: Number>(PyReadonlyArray2<'py, T>);

impl<'py, T: Number> Dense<'py, T> {
    pub fn new(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        let array: PyReadonlyArray2<T> = array.extract()?;
        if !array.is_fortran_contiguous() {
            return Err(PyValueError::new_err("the array is not in Fortran order"));
        }
        Ok(Self(array))
    }

    pub fn lend(&self) -> PyResult<Lent<'_, T>> {
        Ok(Lent { entries: self.0.as_slice()?, rows: self.0.shape()[0], cols: self.0.shape()[1] })
    }
}

/// The entries of a [`Dense`] matrix, which a thread can read without the GIL.
#[derive(Clone, Copy)]
pub struct Lent<'a, T> {
    pub entries: &'a [T],
    pub rows: usize,
    pub cols: usize,
}

impl<'a, T: Number> From<Lent<'a, T>> for Columns<'a, T> {
    fn from(lent: Lent<'a, T>) -> Self {
        Self::new(lent.entries, lent.rows, lent.cols)
    }
}

/// Binds each of these Python objects again, as a [`Lent`] matrix.
macro_rules! lend {
    ($($array:ident),+) => {$(
        let $array = $crate::arrays::Dense::new($array)?;
        let $array = $array.lend()?;
    )+};
}
pub(crate) use lend;

/// Hands a result to NumPy without a copy.
pub fn array<T: numpy::Element>(py: Python<'_>, entries: Vec<T>) -> Bound<'_, PyArray1<T>> {
    entries.into_pyarray(py)
}

/// The operation that SciPy's argument `trans` names.
pub fn operation(trans: &str) -> PyResult<Operation> {
    choice("trans", trans, &[("N", Operation::Plain), ("T", Operation::Transpose), ("H", Operation::Adjoint)])
}

#[derive(FromPyObject)]
enum Indices<'py> {
    Narrow(PyReadonlyArray1<'py, i32>, PyReadonlyArray1<'py, i32>),
    Wide(PyReadonlyArray1<'py, i64>, PyReadonlyArray1<'py, i64>),
}

/// The fields of the Python class `Stored`.
#[derive(FromPyObject)]
pub struct Stored<'py> {
    shape: (usize, usize),
    format: String,
    indices: Indices<'py>,
    values: Bound<'py, PyAny>,
    triangle: Option<String>,
}

impl<'py> Stored<'py> {
    pub fn values<T: Number>(&self) -> PyResult<PyReadonlyArray1<'py, T>> {
        self.values.extract()
    }

    pub fn view<'a, T: Number>(&'a self, values: &'a PyReadonlyArray1<'py, T>) -> PyResult<MatrixView<'a, T>> {
        let view = match &self.indices {
            Indices::Narrow(first, second) => self.whole(first.as_slice()?, second.as_slice()?, values.as_slice()?),
            Indices::Wide(first, second) => self.whole(first.as_slice()?, second.as_slice()?, values.as_slice()?),
        };
        let Some(triangle) = &self.triangle else { return Ok(view) };
        let symmetries = [
            ("symmetric", Symmetry::Symmetric),
            ("hermitian", Symmetry::Hermitian),
            ("skew-symmetric", Symmetry::SkewSymmetric),
        ];
        Ok(view.triangle(choice("triangle", triangle, &symmetries)?))
    }

    fn whole<'a, T: Number, I: SparseIndex>(
        &self,
        first: &'a [I],
        second: &'a [I],
        values: &'a [T],
    ) -> MatrixView<'a, T> {
        let (rows, cols) = self.shape;
        match self.format.as_str() {
            "csr" => MatrixView::csr(rows, cols, first, second, values),
            "csc" => MatrixView::csc(rows, cols, first, second, values),
            _ => MatrixView::triplets(rows, cols, first, second, values),
        }
    }
}

/// Binds each of these [`Stored`] matrices again, as a `MatrixView`.
macro_rules! view {
    ($($matrix:ident),+) => {$(
        let values = $matrix.values()?;
        let $matrix = $matrix.view(&values)?;
    )+};
}
pub(crate) use view;
