//! Views of whole matrices. The entries keep the order of each matrix's own value array.

#[cfg(feature = "nalgebra-sparse")]
mod nalgebra;
#[cfg(feature = "sprs")]
mod sprs;

use super::{MatrixView, Triplets};
use crate::numeric::Element;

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
