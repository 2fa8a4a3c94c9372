"""Many systems in one call."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._dense import Array, as_array, cast, columns, element_type
from ._errors import BatchError, InputError, warn_if_near_singular
from ._options import Options, for_native
from ._reports import BatchReport
from ._stored import Stored

if TYPE_CHECKING:
    from typing_extensions import Unpack


class _Systems:
    """What both kinds of batch share: the report, and the outcome of each system."""

    def __init__(self, batch: _native.Batch | _native.Ragged, options: Options) -> None:
        self._batch, self._warns = batch, not options.get("allow_singular")
        self.backward_errors: Array | None = None
        """The backward error of each system in the last solve, or NaN where none was measured."""

    @property
    def report(self) -> BatchReport:
        return BatchReport(**self._batch.report())

    def _take_outcomes(self, outcomes: _native.Outcomes, x: Array | list[Array]) -> None:
        """Keeps the backward errors, raises if a system failed, and warns if one is near singular."""
        self.backward_errors = np.array([error for _, error, _ in outcomes], dtype=float)
        errors = {system: error for system, (error, _, _) in enumerate(outcomes) if error is not None}
        if errors:
            first = min(errors)
            message = f"{len(errors)} of the batch's systems failed, first system {first}: {errors[first]}"
            failure = BatchError(message, errors[first].unknown)
            failure.errors, failure.x = errors, x
            raise failure
        doubts = [(system, unknown) for system, (_, _, unknown) in enumerate(outcomes) if unknown is not None]
        if doubts and self._warns:
            system, unknown = doubts[0]
            warn_if_near_singular(unknown, f"system {system} (the first of {len(doubts)})", stacklevel=4)


class Batch(_Systems):
    """Systems that share the pattern and the element type of A, whose own values play no part."""

    def __init__(self, A: Any, **options: Unpack[Options]) -> None:
        self._matrix = Stored.lent(A, options.get("triangle")).owned()
        self.shape, self.dtype, self._entries = self._matrix.shape, self._matrix.dtype, len(self._matrix.values)
        super().__init__(_native.Batch(self.dtype.char, self._matrix, for_native(options)), options)
        self._instances: int | None = None

    def refactor(self, values: Any) -> Batch:
        """Factorizes a row of values for each instance, in the order of A's `data`, and returns this object."""
        values = as_array(values)
        if values.ndim != 2 or values.shape[1] != self._entries:
            raise InputError(f"values must have the shape (instances, {self._entries}), not {values.shape}")
        self._matrix.check_order()
        by_instance, self._instances = cast(values.T, self.dtype, "the array of values"), len(values)
        self._batch.refactor(by_instance)
        return self

    def solve(self, B: Any) -> Array:
        """Solves and checks every instance. B and the result have a vector or a matrix of columns for each."""
        if self._instances is None:
            raise InputError("the batch has no values yet: call refactor first")
        B, size = as_array(B), self.shape[0]
        if B.ndim not in (2, 3) or B.shape[:2] != (self._instances, size):
            leading = f"{self._instances}, {size}"
            raise InputError(f"B must have the shape ({leading}) or ({leading}, columns), not {B.shape}")
        # The native batch takes the columns of one instance after another.
        by_column = np.moveaxis(B, 1, -1)
        x, outcomes = self._batch.solve(cast(by_column.reshape(-1, size).T, self.dtype, "B"))
        X = np.moveaxis(x.reshape(by_column.shape), -1, 1)
        self._take_outcomes(outcomes, X)
        return X


class RaggedBatch(_Systems):
    """Square systems of any sizes and patterns, in the element type that holds them all."""

    def __init__(self, matrices: Iterable[Any], **options: Unpack[Options]) -> None:
        lent = [Stored.lent(matrix, options.get("triangle")) for matrix in matrices]
        if not lent:
            raise InputError("the batch needs at least one matrix")
        self.dtype = element_type(*{matrix.values.dtype for matrix in lent})
        self._matrices = [matrix.astype(self.dtype).owned() for matrix in lent]
        super().__init__(_native.Ragged(self.dtype.char, self._matrices, for_native(options)), options)

    def refactor(self, matrices: Sequence[Any]) -> RaggedBatch:
        """Factorizes new values for each system, given as `Factorization.refactor` takes them."""
        self._check_count(matrices, "matrices")
        self._batch.refactor(np.concatenate(list(map(Stored.new_values, self._matrices, matrices)))[:, None])
        return self

    def solve(self, bs: Sequence[Any]) -> list[Array]:
        """Solves and checks every system, for a vector each or for the same number of columns each."""
        self._check_count(bs, "right-hand sides")
        arrays = list(map(as_array, bs))
        for system, (matrix, b) in enumerate(zip(self._matrices, arrays, strict=True)):
            if b.shape != (expected := (matrix.shape[0], *arrays[0].shape[1:])):
                raise InputError(f"the right-hand side of system {system} has the shape {b.shape}, not {expected}")
        stacked = np.concatenate(arrays)
        x, outcomes = self._batch.solve(columns(stacked, self.dtype, "a right-hand side"))
        xs = np.split(x.reshape(stacked.shape, order="F"), np.cumsum([len(b) for b in arrays[:-1]], dtype=int))
        self._take_outcomes(outcomes, xs)
        return xs

    def _check_count(self, given: Sequence[Any], what: str) -> None:
        if len(given) != len(self._matrices):
            raise InputError(f"the batch has {len(self._matrices)} systems, but {len(given)} {what} were given")
