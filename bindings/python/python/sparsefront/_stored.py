"""Callers' matrices in the three formats that the native solvers read."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._dense import Array, as_array, cast, element_type, is_sparse
from ._errors import InputError


@dataclass(frozen=True)
class Stored:
    """A matrix whose entries keep the order of the caller's `data`, duplicates included."""

    shape: tuple[int, int]
    format: str
    """One of "csr", "csc" and "coo"."""
    indices: tuple[Array, Array]
    """The offsets and the indices or, for "coo", the rows and the columns. They have one integer type."""
    values: Array
    triangle: str | None = None
    source: weakref.ref[Any] | None = None
    """The caller's sparse matrix, which SciPy may later sort in place."""

    @staticmethod
    def lent(matrix: Any, triangle: str | None = None) -> Stored:
        """Any matrix, which keeps the type of its values. It may share the caller's memory."""
        if not isinstance(triangle, str | None):
            raise TypeError("option 'triangle': it must name a symmetry, such as 'symmetric'")
        if not is_sparse(matrix):
            matrix = as_array(matrix)
        if matrix.ndim != 2:
            raise InputError(f"the matrix must have two dimensions, but has the shape {matrix.shape}")
        if isinstance(matrix, np.ndarray):
            first, second = np.nonzero(matrix)
            layout, values = "coo", matrix[first, second]
        elif matrix.format in ("csr", "csc"):
            # SciPy lets the arrays be longer than the matrix needs.
            layout, first, end = matrix.format, matrix.indptr, matrix.indptr[-1]
            second, values = matrix.indices[:end], matrix.data[:end]
        else:
            triplets = matrix.tocoo(copy=False)
            layout, first, second, values = "coo", triplets.row, triplets.col, triplets.data
        integer = np.dtype(np.int32 if first.dtype == second.dtype == np.int32 else np.int64)
        indices = cast(first, integer, "an index"), cast(second, integer, "an index")
        source = None if isinstance(matrix, np.ndarray) else weakref.ref(matrix)
        return Stored((matrix.shape[0], matrix.shape[1]), layout, indices, values, triangle, source)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The solver's type for these values."""
        return element_type(self.values.dtype)

    def with_values(self, values: Array) -> Stored:
        return Stored(self.shape, self.format, self.indices, values, self.triangle, self.source)

    def astype(self, dtype: np.dtype[Any], what: str = "the matrix") -> Stored:
        return self.with_values(cast(self.values, dtype, what))

    def owned(self) -> Stored:
        """A copy in the solver's type, which the caller's later changes do not reach."""
        indices, values = (self.indices[0].copy(), self.indices[1].copy()), self.values.astype(self.dtype)
        return Stored(self.shape, self.format, indices, values, self.triangle, self.source)

    def coordinates(self) -> tuple[Array, Array]:
        """The row and the column of each entry."""
        first, second = self.indices
        if self.format == "coo":
            return first, second
        lines = np.repeat(np.arange(len(first) - 1), np.diff(first))
        return (lines, second) if self.format == "csr" else (second, lines)

    def new_values(self, given: Any) -> Array:
        """A new array of values for this pattern, from a matrix or from an array in the order of the entries."""
        if not is_sparse(given):
            given = as_array(given)
            source = self.source() if self.source else None
            if source is not None and source.format == "dia" and given.shape == source.data.shape:
                raise InputError("the data of a DIA matrix cannot be told from a dense matrix: pass a sparse matrix")
            if given.ndim != 2:
                self.check_order()
                # The data of the block format has three dimensions.
                values = cast(given.reshape(-1), self.dtype, "the array of values", copy=True)
                if len(values) != len(self.values):
                    raise InputError(f"the matrix has {len(self.values)} entries, but {len(values)} values were given")
                return values
        other = Stored.lent(given)
        if other.shape != self.shape:
            raise InputError(f"the matrix has the shape {other.shape}, but the solver was made for {self.shape}")
        values = cast(other.values, self.dtype, "the matrix", copy=True)
        return values if self.has_entries_of(other) else self._scatter(other.coordinates(), values)

    def check_order(self) -> None:
        """Refuses an array of values once the order of the caller's `data` is no longer ours."""
        source = self.source() if self.source else None
        if source is not None and not self.has_entries_of(Stored.lent(source)):
            raise InputError(
                "the matrix's entries have moved since the solver was made, as when SciPy sorts them in place, so the "
                "order of an array of values is in doubt; call sum_duplicates() before making the solver"
            )

    def has_entries_of(self, other: Stored) -> bool:
        return other.format == self.format and all(map(np.array_equal, other.indices, self.indices))

    def _scatter(self, coordinates: tuple[Array, Array], values: Array) -> Array:
        """Adds each value to an entry of this pattern at its place. Entries that get none are zero."""
        nonzero = values != 0
        rows, cols, values = coordinates[0][nonzero], coordinates[1][nonzero], values[nonzero]
        own, places = (np.ravel_multi_index(pair, self.shape) for pair in (self.coordinates(), (rows, cols)))
        outside = np.flatnonzero(~np.isin(places, own))
        if len(outside):
            raise InputError(
                f"the pattern differs: entry ({rows[outside[0]]}, {cols[outside[0]]}) is not in the one that the "
                f"solver was made for ({len(outside)} new in all); make a new solver, or store zeros there at first"
            )
        order = np.argsort(own, kind="stable")
        result = np.zeros(len(own), values.dtype)
        np.add.at(result, order[np.searchsorted(own, places, sorter=order)], values)
        return result


def sparse_columns(operand: Any, dtype: np.dtype[Any]) -> Stored:
    """A vector as one sparse column, or a matrix as its columns."""
    if not is_sparse(operand):
        operand = as_array(operand)
    return Stored.lent(operand.reshape((-1, 1)) if operand.ndim == 1 else operand).astype(dtype, "the operand")
