"""Element types, and turning callers' arrays into the columns that the native solvers take."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from ._errors import InputError

Array = NDArray[Any]

_SINGLE_MAX = np.finfo(np.float32).max


def element_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    """The solver's type for operands of these types. As in `numpy.linalg`, integers count as float64."""
    for dtype in dtypes:
        if dtype.kind not in "biufc" or dtype.char in "gG":
            raise TypeError(
                f"the solver takes integers, and real or complex numbers up to double precision: not {dtype}"
            )
    return np.result_type(np.float32, *(dtype if dtype.kind in "fc" else np.float64 for dtype in dtypes))


def is_sparse(operand: Any) -> bool:
    """As SciPy's `issparse`, whose annotation would narrow the operand to a class with no methods."""
    return scipy.sparse.issparse(operand)


def as_array(operand: Any) -> Array:
    """Any array, list or sparse matrix as a NumPy array of numbers."""
    array: Array = operand.toarray() if is_sparse(operand) else np.asarray(operand)
    element_type(array.dtype)
    return array


def cast(array: Array, dtype: np.dtype[Any], what: str, *, copy: bool = False) -> Array:
    """The array in this type and in Fortran order. No imaginary part is ever dropped."""
    if array.dtype.kind == "c" and dtype.kind != "c":
        raise TypeError(f"{what} is complex, but the solver was made for a real matrix")
    if array.dtype != dtype and dtype.char in "fF" and np.abs(array[np.isfinite(array)]).max(initial=0) > _SINGLE_MAX:
        raise InputError(f"{what} has entries that are too large for the solver's {dtype}")
    return array.astype(dtype, order="F", copy=copy or not array.flags.aligned, subok=False)


def columns(array: Array, dtype: np.dtype[Any], what: str) -> Array:
    """A vector as one column, or a matrix as its columns."""
    if array.ndim not in (1, 2):
        raise InputError(f"{what} must be a vector or a matrix, but has the shape {array.shape}")
    return cast(array[:, None] if array.ndim == 1 else array, dtype, what)


def shaped_like(entries: Array, rows: int, operand: Array) -> Array:
    """A native result with this many rows, which is a vector if the operand is."""
    return entries.reshape((rows, *operand.shape[1:]), order="F")


def apply_linear(apply: Callable[[Array], Array], operand: Any, dtype: np.dtype[Any], rows: int) -> Array:
    """Applies a native linear map, whose result has this many rows, to a vector or to columns.

    A real map takes the real and the imaginary part of a complex operand as columns of their own.
    """
    array = as_array(operand)
    if array.dtype.kind != "c" or dtype.kind == "c" or array.ndim not in (1, 2):
        return shaped_like(apply(columns(array, dtype, "the right-hand side")), rows, array)
    real, imaginary = np.hsplit(apply_linear(apply, np.column_stack([array.real, array.imag]), dtype, rows), 2)
    return shaped_like(real + 1j * imaginary, rows, array)


def natural(number: int, what: str) -> int:
    if number < 0:
        raise InputError(f"{what} must not be negative, but is {number}")
    return number


def index_list(indices: Any, what: str) -> list[int]:
    """Indices as the native solvers take them, which check the upper bound."""
    array = np.atleast_1d(indices)
    if array.ndim != 1 or (array.size and (array.dtype.kind not in "iu" or array.min() < 0)):
        raise InputError(f"{what} must be a list of integers from 0 up")
    return list(array.tolist())
