//! Views of nalgebra-sparse's matrices.

use nalgebra_sparse::{CooMatrix, CscMatrix, CsrMatrix};

use crate::matrix::MatrixView;
use crate::numeric::Element;

impl<'a, T: Element> From<&'a CsrMatrix<T>> for MatrixView<'a, T> {
    fn from(a: &'a CsrMatrix<T>) -> Self {
        Self::csr(a.nrows(), a.ncols(), a.row_offsets(), a.col_indices(), a.values())
    }
}

impl<'a, T: Element> From<&'a CscMatrix<T>> for MatrixView<'a, T> {
    fn from(a: &'a CscMatrix<T>) -> Self {
        Self::csc(a.nrows(), a.ncols(), a.col_offsets(), a.row_indices(), a.values())
    }
}

impl<'a, T: Element> From<&'a CooMatrix<T>> for MatrixView<'a, T> {
    fn from(a: &'a CooMatrix<T>) -> Self {
        Self::triplets(a.nrows(), a.ncols(), a.row_indices(), a.col_indices(), a.values())
    }
}
