//! Views of other crates' matrices. The entries keep the order of each matrix's own value array.

use std::ops::Deref;

use nalgebra_sparse::{CooMatrix, CscMatrix, CsrMatrix};
use sprs::{CsMatBase, SpIndex, TriMatI};

use super::view::Coordinate;
use super::{Element, MatrixView, SparseIndex, Triplets};

impl<'a, T: Element> From<&'a Triplets<T>> for MatrixView<'a, T> {
    fn from(a: &'a Triplets<T>) -> Self {
        Self { symmetry: a.symmetry, ..Self::triplets(a.rows, a.cols, &a.row_indices, &a.col_indices, &a.values) }
    }
}

impl<'a, T: Element> From<&MatrixView<'a, T>> for MatrixView<'a, T> {
    fn from(view: &Self) -> Self {
        *view
    }
}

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

impl<'a, T: Element, I: SpIndex + SparseIndex> From<&'a TriMatI<T, I>> for MatrixView<'a, T> {
    fn from(a: &'a TriMatI<T, I>) -> Self {
        Self::triplets(a.rows(), a.cols(), a.row_inds(), a.col_inds(), a.data())
    }
}

impl<'a, T, I, O, Offsets, Indices, Values> From<&'a CsMatBase<T, I, Offsets, Indices, Values, O>> for MatrixView<'a, T>
where
    T: Element,
    I: SpIndex + SparseIndex,
    O: SpIndex + SparseIndex,
    Offsets: Deref<Target = [O]>,
    Indices: Deref<Target = [I]>,
    Values: Deref<Target = [T]>,
{
    fn from(a: &'a CsMatBase<T, I, Offsets, Indices, Values, O>) -> Self {
        let offsets = a.indptr().into_raw_storage();
        let base = offsets.first().and_then(|first| first.try_index()).unwrap_or(0);
        let compressed = Coordinate::Compressed { offsets: O::borrowed(offsets), base };
        let listed = Coordinate::Listed(I::borrowed(a.indices()));
        let (rows, cols) = if a.is_csr() { (compressed, listed) } else { (listed, compressed) };
        Self { shape: a.shape(), rows, cols, values: a.data(), symmetry: None }
    }
}
